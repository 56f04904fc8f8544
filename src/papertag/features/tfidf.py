"""Tf-idf over lists of keys, whether they stand for words, venues, authors or references."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from papertag.core import state as stored
from papertag.core.rows import Rows
from papertag.core.state import State
from papertag.features.keys import KeyLists, KeyTable, count_rows


class Tfidf:
    """A column for each key of enough training papers. Its weight is ln(N / df)."""

    def __init__(self, keys: np.ndarray, idf: np.ndarray) -> None:
        self.keys, self.idf = keys, idf
        self.table = KeyTable(keys)

    @classmethod
    def fit(cls, batches: Iterable[KeyLists], min_papers: int) -> tuple[Self, Rows]:
        """Choose the columns. Also returns the counts of the papers that were read."""
        table = KeyTable()
        parts = [count_rows(starts, table.add(keys), len(table)) for starts, keys in batches]
        papers = np.zeros(len(table), np.int64)
        for part in parts:
            papers[: part.width] += np.bincount(part.columns, minlength=part.width)
        kept = papers >= min_papers
        column = (np.cumsum(kept) - 1).astype(np.uint32)
        for number, part in enumerate(parts):
            entries = np.flatnonzero(kept.take(part.columns))
            starts = np.searchsorted(entries, part.starts)
            columns = column.take(part.columns.take(entries))
            parts[number] = Rows(starts, columns, part.values.take(entries), int(kept.sum()))
        counts = Rows.stack(parts)
        idf = np.log(counts.height / papers[kept]).astype(np.float32)
        return cls(table.keys[kept], idf), counts

    def __len__(self) -> int:
        return len(self.keys)

    def counts(self, lists: KeyLists) -> Rows:
        return count_rows(lists.starts, self.table.find(lists.keys), len(self))

    def weighted(self, counts: Rows) -> Rows:
        return counts._replace(values=counts.values * self.idf.take(counts.columns))

    def state(self) -> State:
        return {"keys": self.keys, "idf": self.idf}

    @classmethod
    def from_state(cls, state: State) -> Self:
        keys = stored.array(state, "keys", np.uint64)
        return cls(keys, stored.array(state, "idf", np.float32, len(keys)))
