"""The venues, authors and works that training met, so that new papers' metadata can find them."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Self, TypeVar

import numpy as np
import polars as pl

from papertag.core import identity
from papertag.core import state as stored
from papertag.core.corpus import Corpus, entities, frame_of, from_frame
from papertag.core.state import State
from papertag.features.bags import item_keys, metadata_keys, work_keys

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_ORCID = re.compile(r"\d{4}(-\d{3}[\dX]){3}$")
_FEWEST_EXPECTED = 8  # papers with known items. One paper's are often all new together
_BARELY = 0.1  # of the overlap that the training papers have with each other


@dataclass(frozen=True)
class Directory:
    """One kind of metadata."""

    kind: str
    keys: np.ndarray  # ascending
    usual_overlap: float  # the share of a training paper's items that another one has
    ids_by_name: dict[str, str]  # for names that belong to one id alone

    @classmethod
    def fit(cls, papers: Corpus, kind: str) -> Self:
        items = np.sort(metadata_keys(papers, kind).keys)
        works = work_keys(papers).keys if kind == "references" else items[:0]
        keys, counts = np.unique(np.append(items, works), return_counts=True)
        overlap = np.sum(counts[np.searchsorted(keys, items)] > 1) / max(len(items), 1)
        named = {key: _name_key(name, kind) for key, name in _named(papers, kind).items()}
        sharing = Counter(named.values())
        by_name = {name: key for key, name in named.items() if name and sharing[name] == 1}
        return cls(kind, keys, float(overlap), by_name)

    def aligned(self, papers: Corpus) -> Corpus:
        """The papers, where a venue or author with an unknown id has the id of its name.

        One file may give an ISSN or ORCID where another gives a second ISSN, or only the name.
        """
        if not (named := _named(papers, self.kind, name_keys=bool(self.ids_by_name))):
            return papers
        unknown = list(compress(named, ~self._has(item_keys(list(named), self.kind))))
        names = (_name_key(named[key], self.kind) for key in unknown)
        ids = [self.ids_by_name.get(name, name) for name in names]
        found = self._has(item_keys(ids, self.kind))
        if not found.any():
            return papers
        new_id = pl.field("id").replace(dict(compress(zip(unknown, ids, strict=True), found)))
        column = pl.col(self.kind)
        if self.kind == "venue":
            column = column.struct.with_fields(new_id)
        else:
            column = column.list.eval(pl.element().struct.with_fields(new_id))
        return from_frame(frame_of(papers).with_columns(column))

    def overlap(self, papers: Corpus) -> np.ndarray:
        """How many papers have items, how many items they have, and how many are known."""
        items = metadata_keys(papers, self.kind)
        return np.array([(items.lengths > 0).sum(), len(items.keys), self._has(items.keys).sum()])

    def state(self) -> State:
        return {
            "keys": self.keys,
            "overlap": self.usual_overlap,
            "ids": list(self.ids_by_name.items()),
        }

    @classmethod
    def from_state(cls, kind: str, state: State) -> Self:
        keys = stored.array(state, "keys", np.uint64)
        return cls(kind, keys, float(state["overlap"]), dict(state["ids"]))

    def _has(self, keys: np.ndarray) -> np.ndarray:
        return self.keys.searchsorted(keys, "right") > self.keys.searchsorted(keys)


def watched(
    results: Iterable[tuple[Result, list[np.ndarray]]], directories: Sequence[Directory]
) -> Iterator[Result]:
    """Pass on results that come with each `overlap`, and warn of strange metadata, once a kind."""
    totals = {own.kind: np.zeros(3, np.int64) for own in directories}
    for result, overlaps in results:
        for own, counts in zip(directories, overlaps, strict=True):
            if own.kind not in totals:
                continue
            papers, items, known = totals[own.kind] = totals[own.kind] + counts
            expected = items * own.usual_overlap
            if papers * own.usual_overlap >= _FEWEST_EXPECTED and known < _BARELY * expected:
                del totals[own.kind]
                log.warning(
                    f"The {own.kind.removesuffix('s')}s barely overlap the model's, and go unused: "
                    f"it knows {known:,} of the first {items:,}, against {own.usual_overlap:.0%} "
                    "in training. Are they from another field, or under another kind of id?"
                )
        yield result


def _named(papers: Corpus, kind: str, name_keys: bool = False) -> dict[str, str]:
    """The ids and names of entities that another file may know by another id.

    An author's id in some database is left alone: it tells namesakes apart on purpose.
    """
    named: dict[str, str] = {}
    for batch in papers.batches() if kind != "references" else ():
        for own in chain.from_iterable(entities(batch, kind)):
            if (key := own["id"]) is None or (name := own["name"]) is None:
                continue
            if kind == "venue" or key == name or (name_keys and " " in key) or _ORCID.match(key):
                named.setdefault(key, name)
    return named


def _name_key(name: str, kind: str) -> str:
    entity = identity.venue(name) if kind == "venue" else identity.written_author(name)
    return entity.id if entity else ""
