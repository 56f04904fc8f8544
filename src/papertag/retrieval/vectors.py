"""The nearest neighbours among dense unit vectors.

`nearest_vectors` compares a batch of queries with every vector. `VectorIndex` answers one query at
a time under a filter, and beyond a given size searches approximately, with an inverted file of
faiss. faiss never reads a file: its index is filled from arrays that were checked.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from math import isqrt
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from papertag import progress, runtime
from papertag.errors import MissingExtraError
from papertag.sparse.products import nearest, top_k
from papertag.sparse.rows import Rows
from papertag.storage.state import Below, Floats, Sizes, State, Stored, require

log = logging.getLogger(__name__)

_LARGEST_COMPONENT = 1.01  # of a unit vector, with room for rounding
_SAMPLE_PER_CELL = 64  # vectors that k-means is trained on
_TRIAL_QUERIES = 512
_TRIAL_NEIGHBOURS = 10
_TRIAL_RECALL = 0.99  # above the floor of 0.95, since text queries lie further from the papers
_SPARSE_SHARE = 0.5  # of the share of papers that a filter allows in the whole index
_COSINES_AT_ONCE = 2**24

_faiss_threads: ContextVar[int | None] = ContextVar("faiss_threads", default=None)


def unit(vectors: np.ndarray) -> np.ndarray:
    """The vectors scaled to length 1. Zeros stay zeros."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def nearest_vectors(queries: np.ndarray, vectors: np.ndarray, count: int) -> Rows:
    """Each query's `count` largest cosines above 0, best first: (queries, vectors).

    `queries` and `vectors` have a unit vector in each row. The search is exact.
    """
    return top_k(nearest(queries, vectors, count), count)


@dataclass(frozen=True)
class IvfIndex(Stored):
    """An inverted file: vectors are grouped into cells, and a query visits only the nearest."""

    centroids: Annotated[Floats, "cells", "dimensions"]
    assignments: Annotated[NDArray[np.int32], "papers", Below("cells")]
    min_visited: int  # the number of papers that a query must visit to reach the wanted recall

    @classmethod
    def fit(cls, vectors: np.ndarray) -> Self:
        """Group n vectors into sqrt(n) cells by spherical k-means."""
        with _faiss() as faiss:
            k_means = faiss.Kmeans(
                vectors.shape[1],
                isqrt(len(vectors)),
                niter=10,
                spherical=True,
                seed=0,
                min_points_per_centroid=1,
                max_points_per_centroid=_SAMPLE_PER_CELL,
            )
            k_means.train(vectors)
            centroids = np.asarray(k_means.centroids)
            assignments = k_means.assign(vectors)[1].astype(np.int32)
        return cls(centroids, assignments, _estimate_min_visited(vectors, centroids, assignments))

    def check(self, sizes: Sizes) -> None:
        largest = np.abs(self.centroids).max(initial=0)
        require(largest < _LARGEST_COMPONENT, "a centroid is out of range")


@dataclass(frozen=True)
class VectorIndex(Stored):
    """A unit vector for each paper, or zeros for a paper with no readable text.

    The vectors are stored as float16, so they must be rounded to that before they are indexed.
    """

    vectors: Annotated[Floats, "papers", "dimensions"]
    ivf: IvfIndex | None = None

    @classmethod
    def of(cls, vectors: np.ndarray, exact_up_to: int) -> Self:
        """Index vectors, for an approximate search if there are more than `exact_up_to`."""
        if len(vectors) <= exact_up_to or not _can_approximate():
            return cls(vectors)
        with progress.task("Grouping the vectors"):
            return cls(vectors, IvfIndex.fit(vectors))

    @cached_property
    def has_vector(self) -> np.ndarray:
        """For each paper, whether its vector is not all zeros."""
        return np.asarray(self.vectors.any(axis=1))

    def candidates(self, query: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
        """Rows marked in `allowed` that include the `count` nearest, or nearly all of those."""
        allowed = allowed & self.has_vector
        if self.ivf and self._searcher:
            is_worthwhile = np.count_nonzero(allowed) > max(self.ivf.min_visited, count)
            if is_worthwhile:
                return self._searcher.candidates(query, allowed, count)
        return np.flatnonzero(allowed)

    def cosines(self, query: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if len(rows) > len(self.vectors) // 4:  # copying them out would take longer
            return (self.vectors @ query)[rows]
        return self.vectors[rows] @ query

    def mean_cosine(self, query: np.ndarray, among: np.ndarray) -> float:
        """The mean over the papers marked in `among`. It is quick if that leaves out only a few."""
        total = self._vector_sum - self.vectors[~among].sum(axis=0, dtype=np.float64)
        return float(total @ query) / max(int(np.count_nonzero(among & self.has_vector)), 1)

    def to_state(self) -> State:
        return super().to_state() | {"vectors": self.vectors.astype(np.float16)}

    @classmethod
    def from_state(cls, state: State, sizes: Sizes, **given: Any) -> Self:
        require(state["vectors"].dtype == np.float16, "vectors has the wrong type")
        widened = state | {"vectors": state["vectors"].astype(np.float32)}
        return super().from_state(widened, sizes, **given)

    def check(self, sizes: Sizes) -> None:
        largest = max(-self.vectors.min(), self.vectors.max())
        require(largest < _LARGEST_COMPONENT, "a vector is out of range")

    @cached_property
    def _vector_sum(self) -> np.ndarray:
        return self.vectors.sum(axis=0, dtype=np.float64)

    @cached_property
    def _searcher(self) -> "_IvfSearcher | None":
        if self.ivf and _can_approximate():
            return _IvfSearcher(self.ivf, self.vectors)
        return None


@contextmanager
def limit_faiss(threads: int | None) -> Iterator[None]:
    """If faiss is used inside this block, it runs on `threads` threads. None leaves its choice."""
    token = _faiss_threads.set(threads)
    try:
        yield
    finally:
        _faiss_threads.reset(token)


class _IvfSearcher:
    """An `IvfIndex` loaded into faiss. Threads may share it, since options go with each call."""

    def __init__(self, ivf: IvfIndex, vectors: np.ndarray) -> None:
        faiss = runtime.import_with_openmp("faiss")
        cell_count, dimensions = ivf.centroids.shape
        self._faiss: Any = faiss
        self._ivf = ivf
        self._cell_sizes = np.bincount(ivf.assignments, minlength=cell_count)
        self._quantizer = faiss.IndexFlatIP(dimensions)
        self._quantizer.add(ivf.centroids)
        self._index = faiss.IndexIVFScalarQuantizer(
            self._quantizer,
            dimensions,
            cell_count,
            faiss.ScalarQuantizer.QT_fp16,
            faiss.METRIC_INNER_PRODUCT,
            False,  # encode the vectors themselves, not their residuals
        )
        self._index.is_trained = True  # float16 has nothing to learn
        with _faiss():
            from faiss.contrib.ivf_tools import add_preassigned

            add_preassigned(self._index, vectors, ivf.assignments.astype(np.int64))

    def candidates(self, query: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
        """The `count` nearest allowed rows in the nearest cells.

        Only allowed papers count as visited, so a filter makes the search go further. Where a
        filter thins out the nearest cells, the best papers may be anywhere, so all the allowed
        ones are returned.
        """
        ivf = self._ivf
        cell_order = np.argsort(-(ivf.centroids @ query))
        passed = self._cell_sizes[cell_order].cumsum()
        bitmap = np.packbits(allowed, bitorder="little")  # faiss holds only a pointer to this
        if allowed.all():
            visited, selector = passed, None
        else:
            allowed_sizes = np.bincount(ivf.assignments[allowed], minlength=len(cell_order))
            visited = allowed_sizes[cell_order].cumsum()
            selector = self._faiss.IDSelectorBitmap(len(bitmap), self._faiss.swig_ptr(bitmap))
        probes = min(int(visited.searchsorted(max(ivf.min_visited, count))) + 1, len(cell_order))
        if (visited < _SPARSE_SHARE * allowed.mean() * passed)[:probes].any():
            return np.flatnonzero(allowed)
        options = self._faiss.SearchParametersIVF(nprobe=probes, sel=selector)
        with _faiss():
            _, [rows] = self._index.search(query[None], min(count, len(allowed)), params=options)
        return rows[rows >= 0]


def _estimate_min_visited(
    vectors: np.ndarray, centroids: np.ndarray, assignments: np.ndarray
) -> int:
    """With some papers as queries: how many must be visited to find an exact search's hits?"""
    with_vector = np.flatnonzero(vectors.any(axis=1))
    trials = np.random.default_rng(0).permutation(with_vector)[:_TRIAL_QUERIES]
    cell_sizes = np.bincount(assignments, minlength=len(centroids))
    step = max(1, _COSINES_AT_ONCE // len(vectors))
    needed = []
    for first in range(0, len(trials), step):
        rows = trials[first : first + step]
        for row, cosines in zip(rows, vectors[rows] @ vectors.T, strict=True):
            cosines[row] = -1
            neighbours = np.argpartition(cosines, -_TRIAL_NEIGHBOURS)[-_TRIAL_NEIGHBOURS:]
            cell_order = np.argsort(-(centroids @ vectors[row]))
            visited_by_cell = np.empty_like(cell_sizes)
            visited_by_cell[cell_order] = cell_sizes[cell_order].cumsum()
            needed.append(visited_by_cell[assignments[neighbours]])
    return int(np.quantile(needed, _TRIAL_RECALL)) if needed else 0


def _can_approximate() -> bool:
    if find_spec("faiss") is None:
        log.warning("Comparing every vector. %s", MissingExtraError("A faster search", "neural"))
        return False
    return True


@contextmanager
def _faiss() -> Iterator[Any]:
    """The module, under the limit on threads. OpenMP keeps a limit for each calling thread."""
    faiss = runtime.import_with_openmp("faiss")
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(runtime.safe_threads(_faiss_threads.get() or before))
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(before)
