"""One score from words, meaning and citations.

BM25 and the cosine are each scaled for the query, so that the average paper has 0 and the best has
1. That suits any encoder, however close its cosines lie. The scales are those of the whole index,
so a filter changes no score.
"""

from typing import NamedTuple

import numpy as np

from papertag.search.citations import Ties
from papertag.search.space import Space

_SHORTLIST = 200  # papers from each kind of evidence, where not all vectors are compared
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


def best(
    clues: Clues, space: Space | None, weights: Weights, allowed: np.ndarray, top: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best papers and their scores. A paper is left out if nothing speaks for it."""
    others = np.ones_like(allowed) if clues.ties is None else ~clues.ties.itself
    if not (allowed := allowed & others).any():
        return np.empty(0, np.int64), np.empty(0)
    vector = clues.vector if clues.vector is not None and clues.vector.any() else None
    share = 0.0 if space is None or vector is None else weights.meaning
    scores = (1 - share) * clues.words.astype(np.float64) / (clues.words[others].max() or 1)
    if ties := clues.ties:
        scores += weights.linked * ties.linked
        # The root, since one shared work says much, and each further one less.
        scores += weights.coupled * np.sqrt(ties.coupled) + weights.cocited * np.sqrt(ties.cocited)
    rows = np.flatnonzero(allowed & (scores > 0))
    if space is not None and vector is not None:
        count = top + _SHORTLIST
        chosen = np.zeros_like(allowed)
        chosen[space.nearest(vector, allowed & space.readable, count)] = True
        chosen[_largest(rows, scores[rows], count)] = True
        rows = np.flatnonzero(chosen)
        scores[rows] += share * _nearness(vector, space, rows, others)
    scores = scores.round(_DECIMALS)
    rows = _largest(rows, scores[rows], top)
    return rows, scores[rows]


def _nearness(vector: np.ndarray, space: Space, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    usual = space.mean @ vector
    highest = space.cosines(vector, space.nearest(vector, others & space.readable, 1)).max(
        initial=-1
    )
    return (space.cosines(vector, rows) - usual) / max(highest - usual, 1e-3) * space.readable[rows]


def _largest(rows: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Best first. Of equals, the earlier row goes first."""
    if len(rows) > count:
        kept = values >= np.partition(values, -count)[-count]
        rows, values = rows[kept], values[kept]
    return rows[np.argsort(-values, kind="stable")[:count]]
