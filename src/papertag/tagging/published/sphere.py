"""Spherical text embedding (Meng et al., 2019), on which MATCH's pre-training and JoSH build.

Vectors have length 1. They are learnt by a margin ranking loss with negative sampling, in
Riemannian gradient steps along the sphere.
"""

from typing import Any

import numba
import numpy as np

from papertag.retrieval.vectors import unit
from papertag.sparse.compilation import inlined, scramble

# Sums in any order let the compiler use vector instructions.
_vectorised = numba.njit(_nrt=False, fastmath=True, error_model="numpy", no_cpython_wrapper=True)
_NOISE_TABLE_SIZE = 1 << 20


def random_points(count: int, width: int, random: np.random.Generator) -> np.ndarray:
    """(count, width): points drawn uniformly from the unit sphere."""
    return unit(random.standard_normal((count, width), np.float32))


def noise_table(occurrences: np.ndarray) -> np.ndarray:
    """A table from which uniform draws give each value by its frequency to the power of 0.75."""
    cumulative = np.cumsum(np.bincount(occurrences) ** 0.75)
    size = min(_NOISE_TABLE_SIZE, 100 * len(occurrences))
    quantiles = (np.arange(size) + 0.5) * cumulative[-1] / size
    return np.searchsorted(cumulative, quantiles).astype(np.int32)


def new_random_state(random: np.random.Generator) -> np.ndarray:
    """The one word of state that `random_below` advances."""
    return random.integers(2**63, size=1, dtype=np.uint64)


@inlined
def random_below(limit: int, random_state: np.ndarray) -> Any:
    """A random whole number from 0 to `limit` - 1, inside a kernel."""
    random_state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = scramble(random_state[0]) >> np.uint64(32)
    return np.int64(bits * np.uint64(limit) >> np.uint64(32))


@_vectorised
def dot(left: np.ndarray, right: np.ndarray) -> np.float32:
    total = np.float32(0)
    for axis in range(len(left)):
        total += left[axis] * right[axis]
    return total


@_vectorised
def normalise(vector: np.ndarray) -> None:
    scale = np.float32(1) / np.sqrt(dot(vector, vector))
    for axis in range(len(vector)):
        vector[axis] *= scale


@_vectorised
def margin_step(
    anchor: np.ndarray, positive: np.ndarray, negative: np.ndarray, margin: float, rate: float
) -> None:
    """Move all three vectors by one step on max(0, margin - anchor.positive + anchor.negative).

    The step lengths are those of the authors' released code.
    """
    to_positive, to_negative = dot(anchor, positive), dot(anchor, negative)
    gap = to_positive - to_negative
    if gap >= margin:
        return
    pull, push = np.float32(rate * (1 - to_positive)), np.float32(rate * 2 * to_negative)
    anchor_rate = np.float32(rate * (1 - to_positive + to_negative))
    for axis in range(len(anchor)):
        here, near, far = anchor[axis], positive[axis], negative[axis]
        positive[axis] = near + pull * (here - to_positive * near)
        negative[axis] = far + push * (to_negative * far - here)
        anchor[axis] = here + anchor_rate * (near - far - gap * here)
    normalise(anchor)
    normalise(positive)
    normalise(negative)
