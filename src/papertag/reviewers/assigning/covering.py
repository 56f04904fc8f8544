"""Whether every row can get the columns that it needs, by maximum flow."""

from typing import NamedTuple

import numpy as np
from ortools.graph.python import max_flow

from papertag.reviewers.assigning.problem import FORBIDDEN, pairs_of, shortlist, united


class Cover(NamedTuple):
    """A largest set of pairs. If it falls short, the `blocked` rows lack that many among them."""

    rows: np.ndarray
    columns: np.ndarray
    shortfall: int
    blocked: np.ndarray  # the source's side of the minimum cut


def cover(allowed: np.ndarray, needs: np.ndarray, room: np.ndarray) -> Cover:
    """Give each row up to its `needs` of allowed columns, and each column up to its `room`."""
    height, width = allowed.shape
    pairs, length = np.zeros(0, np.int64), 4 + int(needs.mean())
    found = Cover(pairs, pairs, int(needs.sum()), np.flatnonzero(needs))
    beyond = np.flatnonzero(room)
    while found.shortfall:
        # Only a pair that crosses the cut can add to the flow.
        untried = allowed.copy()
        untried[np.divmod(pairs, width)] = False
        crossing = untried[found.blocked].take(beyond, axis=1)
        if not crossing.any():
            break
        values = np.where(crossing, np.int32(0), np.int32(FORBIDDEN))
        lists = shortlist(values, (length, length))
        rows, columns = np.divmod(pairs_of(*lists), len(beyond))
        pairs = united(pairs, found.blocked[rows] * width + beyond[columns])
        found, reached = _largest_flow(*np.divmod(pairs, width), needs, room)
        beyond = np.setdiff1d(np.flatnonzero(room), reached)
        length = min(2 * length, max(height, width), 64)
    return found


def suffices(allowed: np.ndarray, needs: np.ndarray, room: np.ndarray) -> bool:
    return needs.sum() <= room.sum() and not cover(allowed, needs, room).shortfall


def _largest_flow(
    rows: np.ndarray, columns: np.ndarray, needs: np.ndarray, room: np.ndarray
) -> tuple[Cover, np.ndarray]:
    """Also the columns on the source's side of the cut."""
    height, width = len(needs), len(room)
    source, sink = height + width, height + width + 1
    solver = max_flow.SimpleMaxFlow()
    arcs = solver.add_arcs_with_capacity(rows, height + columns, np.ones(len(rows), np.int64))
    solver.add_arcs_with_capacity(np.full(height, source), np.arange(height), needs)
    solver.add_arcs_with_capacity(height + np.arange(width), np.full(width, sink), room)
    if (status := solver.solve(source, sink)) != solver.OPTIMAL:
        raise RuntimeError(f"the maximum flow ended with {status}")
    used = solver.flows(arcs) > 0
    side = np.sort(solver.get_source_side_min_cut())
    found = Cover(rows[used], columns[used], int(needs.sum() - used.sum()), side[side < height])
    return found, side[side >= height] - height
