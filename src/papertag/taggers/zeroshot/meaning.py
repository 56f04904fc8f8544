"""Evidence from an encoder: how near a paper's vector lies to that of a label's name.

Only a model that has an encoder imports this module, and with it torch.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from papertag.core import progress
from papertag.core import state as stored
from papertag.core.corpus import Corpus
from papertag.core.errors import PapertagError
from papertag.core.rows import Rows
from papertag.core.state import State
from papertag.encoders.origin import Origin
from papertag.encoders.text import TextEncoder
from papertag.features.products import values_at
from papertag.taggers.auto.sources.opinion import Grounds, Measures, Opinion
from papertag.taggers.protocol import Request
from papertag.taggers.zeroshot.wording import texts_of

_NEAREST = 40  # labels proposed for a paper
_NAMES_AT_ONCE = 8192
_COSINES_AT_ONCE = 2**24


@dataclass(frozen=True)
class Meaning:
    origin: Origin
    length: int
    labels: np.ndarray  # a unit vector for each name, in float32 but as exact as float16

    @classmethod
    def fit(cls, encoder: str, names: pl.Series, length: int) -> Self:
        blank = cls(origin := Origin.find(encoder), length, np.empty((0, 0), np.float32))
        return cls(origin, length, blank._name_vectors(names))

    def under(self, before: pl.Series, after: pl.Series) -> Self:
        """For labels whose names were `before`. Only new and changed ones are encoded."""
        added = len(after) - len(before)
        changed = after.ne_missing(before.extend_constant(None, added)).arg_true()
        labels = np.pad(self.labels, [(0, added), (0, 0)])
        if len(changed):
            labels[changed.to_numpy()] = self._name_vectors(after.gather(changed))
        return replace(self, labels=labels)

    def consider(self, papers: Corpus, request: Request) -> Opinion:
        vectors = self._encoder.vectors(texts_of(papers).to_list(), self.length)
        nearest, allowed_nearest = self._nearest(vectors, request)

        def measure(pairs: Rows) -> Measures:
            return {"cosine": self._dots(vectors, pairs)}

        def cite(pairs: Rows) -> Grounds:
            return [[] for _ in pairs.columns]  # no word stands for a cosine

        return Opinion([nearest], measure, cite, lambda _: allowed_nearest)

    def overlap(self, likely: Rows, pairs: Rows) -> np.ndarray:
        """A label's mean cosine with the paper's other likely labels, whose echo it may be."""
        own = values_at(likely, pairs)
        others = pairs.spread(likely.sums()) - own
        return (self._dots(likely.to_scipy() @ self.labels, pairs) - own) / (others + 0.3)

    def state(self) -> State:
        return {"encoder": self.origin.state(), "labels": self.labels.astype(np.float16)}

    @classmethod
    def from_state(cls, state: State, label_count: int, length: int) -> Self:
        labels = stored.array(state, "labels", np.float16, label_count, None).astype(np.float32)
        meaning = cls(Origin.from_state(state["encoder"]), length, labels)
        if meaning.origin.files:  # damage shows now, while the hub is asked only for papers
            _ = meaning._encoder
        return meaning

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.origin, self.length, self.labels)  # and no network

    @cached_property
    def _encoder(self) -> TextEncoder:
        encoder = TextEncoder.load(self.origin)
        if self.labels.size and encoder.model.width != self.labels.shape[1]:
            raise PapertagError(f"the encoder {self.origin.name!r} does not fit the label vectors")
        return encoder

    def _name_vectors(self, names: pl.Series) -> np.ndarray:
        parts = []
        with progress.task("Encoding the labels", len(names)) as advance:
            for first in range(0, len(names), _NAMES_AT_ONCE):
                own = names.slice(first, _NAMES_AT_ONCE).to_list()
                parts.append(self._encoder.vectors(own, self.length).astype(np.float16))
                advance(len(own))
        return np.concatenate(parts, dtype=np.float32)

    def _nearest(self, vectors: np.ndarray, request: Request) -> tuple[Rows, Rows]:
        """Among all labels, and among the allowed ones, from one pass over the label vectors."""
        step, overall, allowed = max(1, _COSINES_AT_ONCE // len(self.labels)), [], []
        count = max(request.top, _NEAREST)
        is_plain = count == _NEAREST and request.allowed.all()
        for first in range(0, len(vectors), step):
            cosines = vectors[first : first + step] @ self.labels.T
            overall.append(_largest(cosines, _NEAREST))
            allowed.append(overall[-1] if is_plain else _largest(cosines * request.allowed, count))
        return Rows.stack(overall), Rows.stack(allowed)

    def _dots(self, vectors: np.ndarray, pairs: Rows) -> np.ndarray:
        spans = zip(vectors, pairwise(pairs.starts.tolist()), strict=True)
        return np.concatenate([self.labels[pairs.columns[a:b]] @ own for own, (a, b) in spans])


def _largest(cosines: np.ndarray, count: int) -> Rows:
    """Each row's largest values above 0, in no order."""
    count = min(count, cosines.shape[1])
    # Row by row, since the order of a whole block would take twice the block's memory.
    columns = np.concatenate([np.argpartition(own, -count)[-count:].copy() for own in cosines])
    rows = np.repeat(np.arange(len(cosines)), count)
    largest = Rows.of_entries(rows, columns, cosines[rows, columns], (len(cosines), len(cosines.T)))
    return largest.where(largest.values > 0)
