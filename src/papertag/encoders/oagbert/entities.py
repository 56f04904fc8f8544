"""The words that stand for a paper and its entities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from papertag.core.corpus import WHOLE_TEXT, Corpus, frame_of, metadata_ids
from papertag.core.state import State
from papertag.encoders.oagbert.layout import Kind

Span = tuple[Kind, str]

_KINDS = {"venue": Kind.VENUE, "authors": Kind.AUTHOR}


@dataclass(frozen=True)
class Entities:
    """The frequent venues and authors. Each keeps one spelling, whatever later files call it."""

    names: dict[str, dict[str, str]]  # by kind of metadata, then by id

    @classmethod
    def fit(cls, papers: Corpus, use: Sequence[str], min_papers: int) -> Self:
        return cls({kind: _frequent(papers, kind, min_papers) for kind in _KINDS if kind in use})

    def spans(self, papers: Corpus) -> list[list[Span]]:
        """Each paper's title and abstract as one span, then its venue, then each author."""
        spans = [
            [(Kind.TEXT, own or "")] for own in frame_of(papers).select(WHOLE_TEXT).to_series()
        ]
        for kind, names in self.names.items():
            for own, ids in zip(spans, metadata_ids(papers, kind), strict=True):
                own += [(_KINDS[kind], names[key]) for key in ids if key in names]
        return spans

    def state(self) -> State:
        return {kind: list(names.items()) for kind, names in self.names.items()}

    @classmethod
    def from_state(cls, state: State, use: Sequence[str]) -> Self:
        kinds = [kind for kind in _KINDS if kind in use]
        return cls({kind: {key: str(name) for key, name in state[kind]} for kind in kinds})


def _frequent(papers: Corpus, kind: str, min_papers: int) -> dict[str, str]:
    items = frame_of(papers).select(kind).with_row_index("paper")
    items = (items if kind == "venue" else items.explode(kind)).unnest(kind).drop_nulls("id")
    name = pl.col("name").filter(pl.col("name") != "").first()
    found = items.group_by("id", maintain_order=True).agg(name, pl.col("paper").n_unique())
    frequent = found.filter(pl.col("paper") >= min_papers)
    return dict(frequent.select("id", name=pl.coalesce("name", "id")).iter_rows())
