"""The vectors of papers' sentences: stored in the index, or encoded when a search needs them."""

import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray

from papertag.data.corpus import Corpus
from papertag.sparse.rows import gather, starts_of
from papertag.storage.state import Offsets, Stored

_CACHED_PAPERS = 10_000  # about 40 MB with MiniLM
_SENTENCES_PER_PAPER = 40
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s++(?![a-z\d(\[])|(?<=[\u3002\uff01\uff1f])")


def split_sentences(title: str | None, abstract: str | None) -> list[str]:
    """A paper's first sentences. A paper of one sentence has none, as its vector says the same."""
    parts = [title or "", *_SENTENCE_BREAK.split(abstract or "", _SENTENCES_PER_PAPER)]
    sentences = [part.strip() for part in parts if part.strip()][:_SENTENCES_PER_PAPER]
    return sentences if len(sentences) > 1 else []


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and the end of each sentence."""
    start = 0
    for gap in _SENTENCE_BREAK.finditer(text):
        yield start, gap.start()
        start = gap.end()
    yield start, len(text)


def sentence_around(text: str, start: int, end: int) -> tuple[int, int]:
    """The start and the end of the whole sentences that hold `text[start:end]`."""
    spans = list(sentence_spans(text))
    first = max(first for first, _ in spans if first <= start)
    return first, next((last for _, last in spans if last >= max(end, first)), len(text))


@dataclass(frozen=True)
class SentenceVectors(Stored):
    """A vector for each sentence, since a query often asks for one thing among a paper's many.

    Paper i has `directions[starts[i]:starts[i + 1]]`, which are int8 to save room.
    """

    starts: Annotated[NDArray[np.int64], Offsets("papers", "sentences")]
    directions: Annotated[NDArray[np.int8], "sentences", "dimensions"]

    @classmethod
    def of(cls, counts: list[int], vectors: np.ndarray) -> Self:
        """From each paper's number of sentences, and their vectors (sentences, dimensions)."""
        largest = np.abs(vectors).max(axis=1, keepdims=True)
        directions = np.rint(vectors * 127 / np.maximum(largest, 1e-9)).astype(np.int8)
        return cls(starts_of(np.array(counts, np.int64)), directions)

    @classmethod
    def stack(cls, parts: Sequence["SentenceVectors"]) -> Self:
        starts = starts_of(np.concatenate([np.diff(part.starts) for part in parts]))
        return cls(starts, np.concatenate([part.directions for part in parts]))

    @property
    def paper_count(self) -> int:
        return len(self.starts) - 1

    def take(self, rows: np.ndarray) -> "SentenceVectors":
        starts, sentences = gather(self.starts, rows)
        return SentenceVectors(starts, self.directions[sentences])

    def best_cosines(self, query: np.ndarray, rows: np.ndarray, default: np.ndarray) -> np.ndarray:
        """For each of these papers, the cosine of its nearest sentence, or else its `default`."""
        chosen = self.take(rows)
        directions = chosen.directions.astype(np.float32)
        cosines = directions @ query / np.maximum(np.linalg.norm(directions, axis=1), 1)
        with_sentences = np.flatnonzero(np.diff(chosen.starts))
        best = default.copy()
        best[with_sentences] = np.maximum.reduceat(cosines, chosen.starts[with_sentences])
        return best


class SentenceCache:
    """Encodes the sentences of the papers that are asked for, and keeps the last ones used.

    Threads may share it. Two that want the same new paper at once may both encode it.
    """

    def __init__(
        self,
        papers: Corpus,
        encode: Callable[[Corpus], SentenceVectors],
        capacity: int = _CACHED_PAPERS,
    ) -> None:
        self._papers = papers
        self._encode = encode
        self._capacity = capacity
        self._lock = threading.Lock()
        self._by_row: OrderedDict[int, SentenceVectors] = OrderedDict()  # the latest is last

    def best_cosines(self, query: np.ndarray, rows: np.ndarray, default: np.ndarray) -> np.ndarray:
        """As `SentenceVectors.best_cosines`."""
        if not len(rows):
            return default
        sentences = SentenceVectors.stack(self._vectors_of(rows.tolist()))
        return sentences.best_cosines(query, np.arange(len(rows)), default)

    def _vectors_of(self, rows: list[int]) -> list[SentenceVectors]:
        with self._lock:
            found = {row: self._by_row[row] for row in rows if row in self._by_row}
        if missing := [row for row in rows if row not in found]:
            encoded = self._encode(self._papers[np.array(missing)])
            for number, row in enumerate(missing):
                found[row] = encoded.take(np.array([number]))
        with self._lock:
            for row, vectors in found.items():
                self._by_row[row] = vectors
                self._by_row.move_to_end(row)
            while len(self._by_row) > self._capacity:
                self._by_row.popitem(last=False)
        return [found[row] for row in rows]
