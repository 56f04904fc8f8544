"""One score from words, meaning and citations.

BM25 is scaled for each query so that the best paper has 1. The cosine is scaled so that the
average paper has 0 and the nearest has 1, which suits any encoder, however close its cosines lie.
The scales are those of the whole index but for the example itself, so a filter changes no score.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from papertag.search.citations import Ties
from papertag.search.sentences import Sentences
from papertag.search.space import Space

_SHORTLIST = 200  # papers beyond the wanted number that get a closer look
_NARROWEST = 1e-3  # span of cosines that is scaled. Papers may all be alike, or be only one
_DECIMALS = 5


class Weights(NamedTuple):
    meaning: float  # words have the rest of 1
    linked: float = 0.0
    coupled: float = 0.0
    cocited: float = 0.0


FOR_TEXT = Weights(meaning=0.5)
FOR_EXAMPLE = Weights(meaning=0.7, linked=1.0, coupled=2.0, cocited=2.0)


class Clues(NamedTuple):
    """What is known for one query."""

    words: np.ndarray  # each paper's BM25
    vector: np.ndarray | None = None
    ties: Ties | None = None


@dataclass(frozen=True)
class Blender:
    weights: Weights
    space: Space | None
    sentences: Sentences | None = None

    def best(self, clues: Clues, allowed: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
        """The best papers and their scores. A paper is left out if nothing speaks for it."""
        others = np.ones_like(allowed) if clues.ties is None else ~clues.ties.itself
        if not (allowed := allowed & others).any():
            return np.empty(0, np.int64), np.empty(0)
        vector = clues.vector if clues.vector is not None and clues.vector.any() else None
        share = 1.0 if vector is None else 1 - self.weights.meaning
        scores = share * clues.words.astype(np.float64) / (clues.words[others].max() or 1)
        if clues.ties:
            scores += self._by_citations(clues.ties)
        rows = np.flatnonzero(allowed & (scores > 0))
        if self.space and vector is not None:
            count = min(top, len(allowed)) + _SHORTLIST
            chosen = np.zeros_like(allowed)
            chosen[self.space.nearest(vector, allowed, count)] = True
            chosen[rows[_largest(scores[rows], count)]] = True
            rows, found = self._with_meaning(self.space, vector, chosen, scores, others, count)
        else:
            found = scores[rows]
        places = _largest(found := found.round(_DECIMALS), top)
        return rows[places], found[places]

    def _by_citations(self, ties: Ties) -> np.ndarray:
        """The roots, since one shared work says much, and each further one less."""
        _, linked, coupled, cocited = self.weights
        shared = coupled * np.sqrt(ties.coupled) + cocited * np.sqrt(ties.cocited)
        return linked * ties.linked + shared

    def _with_meaning(
        self,
        space: Space,
        vector: np.ndarray,
        chosen: np.ndarray,
        scores: np.ndarray,
        others: np.ndarray,
        count: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best `count` of the chosen papers in the index's order, and their whole scores."""
        rows, usual = np.flatnonzero(chosen), space.mean_cosine(vector, others)
        highest = space.cosines(vector, space.nearest(vector, others, 1)).max(initial=-1)
        span = highest - usual
        scale = self.weights.meaning / (span if span >= _NARROWEST else 1)
        cosines = np.where(space.readable[rows], space.cosines(vector, rows), usual)
        places = np.sort(_largest(scores[rows] + scale * cosines, count))
        rows, cosines = rows[places], cosines[places]
        if self.sentences:
            nearest = self.sentences.best(vector, rows, cosines)
            cosines = np.where(space.readable[rows], (cosines + nearest) / 2, usual)
        return rows, scores[rows] + scale * (cosines - usual)


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Their places, best first. Of equals, the earlier goes first."""
    places = np.arange(len(values))
    if len(values) > count:
        places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[np.argsort(-values[places], kind="stable")[:count]]
