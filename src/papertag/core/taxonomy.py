"""Graph work on a taxonomy, with labels as positions. Everything here takes linear time."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph


def parent_matrix(links: np.ndarray, size: int) -> sp.csr_array:
    """The matrix of (child, parent) `links`."""
    marks = np.ones(len(links), np.float32)
    return sp.csr_array((marks, (links[:, 0], links[:, 1])), shape=(size, size))


def depths(parents: sp.csr_array) -> np.ndarray:
    """Each label's shortest distance from a top label, which has depth 1."""
    return _distances(parents, np.flatnonzero(np.diff(parents.indptr) == 0)).astype(np.int32) + 1


def within(parents: sp.csr_array, tops: np.ndarray) -> np.ndarray:
    """Mark the `tops` and all the labels below them."""
    return np.isfinite(_distances(parents, tops))


def links_closing_cycles(links: np.ndarray, size: int) -> np.ndarray:
    """Mark the links to cut so that no cycle is left.

    Inside a cycle, a link stays only if it leads to a label nearer the top.
    """
    child, parent = links.T
    parents = parent_matrix(links, size)
    _, group = csgraph.connected_components(parents, connection="strong")
    on_cycle = group[child] == group[parent]
    if not on_cycle.any():
        return on_cycle
    # A cycle with no way up has no top label, so its first member becomes one.
    groups, first_members = np.unique(group, return_index=True)
    tops = first_members[~np.isin(groups, group[child[~on_cycle]])]
    rank = _distances(parents, tops) * size + np.arange(size)
    return on_cycle & (rank[parent] >= rank[child])


def _distances(parents: sp.csr_array, tops: np.ndarray) -> np.ndarray:
    return csgraph.dijkstra(sp.csr_matrix(parents.T), indices=tops, unweighted=True, min_only=True)
