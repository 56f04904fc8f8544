"""The papers of an index, in the order in which every other part numbers them."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from papertag.core import state as stored
from papertag.core.corpus import SCHEMA, Corpus, frame_of, from_frame
from papertag.core.errors import counted, some
from papertag.core.state import State
from papertag.search.hits import Hit

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change:
    """How one catalogue becomes the next: its `kept` papers, and then the `new` ones."""

    kept: np.ndarray
    new: Corpus
    twins: np.ndarray  # for each new paper, the old one with its id and text, or -1


@dataclass(frozen=True)
class Catalogue:
    papers: Corpus

    def changed(self, papers: Corpus) -> tuple["Catalogue", Change]:
        """Of the papers that share an id, the last one stays."""
        old, given = frame_of(self.papers), frame_of(papers)
        both = pl.concat([old, given.with_columns(extra=pl.lit(None, pl.String))], rechunk=True)
        stays = both["id"].is_last_distinct()
        if len(replaced := both["id"].filter(~stays)):
            count, examples = (
                counted(len(replaced), "paper"),
                some(replaced.unique(maintain_order=True)),
            )
            log.warning("Replaced %s by a later one with the same id: %s", count, examples)
        kept, both = stays[: len(old)].arg_true().to_numpy().astype(np.int64), both.filter(stays)
        new = from_frame(both[len(kept) :])
        _warn_textless(frame_of(new))
        return Catalogue(from_frame(both)), Change(kept, new, self.twins(new))

    def position(self, paper_id: str) -> int | None:
        return self._positions.get(paper_id)

    def twins(self, papers: Corpus) -> np.ndarray:
        """For each of these, the paper here with the same id, title and abstract, or -1."""
        own, texts = frame_of(self.papers), frame_of(papers)["id", "title", "abstract"]
        found = np.array([self._positions.get(key, -1) for key in texts["id"]], np.int64)
        rows = np.flatnonzero(found >= 0)
        for name in ("title", "abstract"):
            same = own[name].gather(found[rows]).eq_missing(texts[name].gather(rows)).to_numpy()
            found[rows[~same]], rows = -1, rows[same]
        return found

    def hits(self, rows: np.ndarray, scores: np.ndarray) -> list[Hit]:
        found = zip(self._headings[rows].iter_rows(), scores.tolist(), strict=True)
        return [Hit(key, title, score, year, venue) for (key, title, year, venue), score in found]

    def state(self) -> State:
        return {"lines": np.frombuffer(frame_of(self.papers).write_ndjson().encode(), np.uint8)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        lines = stored.array(state, "lines", np.uint8).tobytes()
        frame = pl.read_ndjson(lines, schema=SCHEMA).rechunk()
        stored.require(frame["id"].drop_nulls().n_unique() == len(frame), "an id is repeated")
        for lists in frame["authors", "references"]:
            gaps = lists.null_count() + lists.explode(empty_as_null=False).null_count()
            stored.require(not gaps, f"a paper's {lists.name} are missing")
        return cls(from_frame(frame))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {key: row for row, key in enumerate(frame_of(self.papers)["id"].to_list())}

    @cached_property
    def _headings(self) -> pl.DataFrame:
        venue = pl.coalesce(pl.col("venue").struct["name"], pl.col("venue").struct["id"])
        return frame_of(self.papers).select("id", "title", "year", venue)


def _warn_textless(papers: pl.DataFrame) -> None:
    has_text = pl.any_horizontal(pl.col("title", "abstract").str.contains(r"\S").fill_null(False))
    if len(ids := papers.filter(~has_text)["id"]):
        count = counted(len(ids), "paper")
        log.warning("Only citations can find %s with no title or abstract: %s", count, some(ids))
