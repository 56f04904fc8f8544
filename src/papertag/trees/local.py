"""A node's own rows, with columns renumbered so that its weights fit in the CPU's cache."""

import numpy as np

from papertag.core.compiled import kernel
from papertag.core.rows import Rows


def localise(rows: Rows, chosen: np.ndarray) -> tuple[Rows, np.ndarray]:
    """The `chosen` rows without unused columns, and the former number of each column, ascending."""
    starts = np.zeros(len(chosen) + 1, np.int64)
    np.cumsum(rows.starts[chosen + 1] - rows.starts[chosen], out=starts[1:])
    columns, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32)
    used = np.zeros(rows.width, np.bool_)
    _gather(rows, chosen, columns, values, used)
    former = np.flatnonzero(used)
    _renumber(columns, former, np.empty(rows.width, np.uint32))
    return Rows(starts, columns, values, len(former)), former


@kernel
def _gather(
    rows: Rows, chosen: np.ndarray, columns: np.ndarray, values: np.ndarray, used: np.ndarray
) -> None:
    filled = np.uint64(0)
    for row in chosen:
        for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            column = rows.columns[entry]
            columns[filled] = column
            values[filled] = rows.values[entry]
            used[column] = True
            filled += np.uint64(1)


@kernel
def _renumber(columns: np.ndarray, former: np.ndarray, renumbered: np.ndarray) -> None:
    for column in range(len(former)):
        renumbered[former[column]] = column
    for entry in range(len(columns)):
        columns[entry] = renumbered[columns[entry]]
