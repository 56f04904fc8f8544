"""Sparse rows in the one layout that the kernels read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from papertag.core.compiled import kernel


class Rows(NamedTuple):
    """A CSR matrix with fixed types, so that each kernel compiles once. Columns are unsorted."""

    starts: np.ndarray  # int64
    columns: np.ndarray  # uint32
    values: np.ndarray  # float32
    width: int

    @classmethod
    def of(cls, matrix: Any) -> "Rows":
        """From a valid scipy sparse matrix, sharing its arrays where the types allow."""
        matrix = matrix.tocsr()
        return cls(
            np.require(matrix.indptr, np.int64, ["C", "W"]),
            np.require(matrix.indices, np.int32, ["C", "W"]).view(np.uint32),
            np.require(matrix.data, np.float32, ["C", "W"]),
            int(matrix.shape[1]),
        )

    @classmethod
    def stack(cls, parts: Sequence["Rows"]) -> "Rows":
        """One under the other."""
        lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        columns = np.concatenate([part.columns for part in parts])
        values = np.concatenate([part.values for part in parts])
        return cls(np.cumsum(lengths), columns, values, parts[0].width)

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    def part(self, first: int, last: int) -> "Rows":
        starts = self.starts[first : last + 1]
        entries = slice(starts[0], starts[-1])
        return Rows(starts - starts[0], self.columns[entries], self.values[entries], self.width)

    def to_scipy(self) -> sp.csr_array:
        small = self.starts[-1] < 2**31
        starts = self.starts.astype(np.int32) if small else self.starts
        arrays = (self.values, self.columns.view(np.int32), starts)
        return sp.csr_array(arrays, shape=(self.height, self.width))


def unit_rows(rows: Rows, *, floor: float = 0.0, bias: bool = False) -> Rows:
    """Rows scaled to length 1, less their zeros and entries under `floor` times their largest.

    `bias` then appends a column of ones.
    """
    size = len(rows.values) + bias * rows.height
    unit = Rows(
        np.zeros(rows.height + 1, np.int64),
        np.empty(size, np.uint32),
        np.empty(size, np.float32),
        rows.width + bias,
    )
    _scale(rows, float(floor), unit)
    return unit.part(0, unit.height)


@kernel
def _scale(rows: Rows, floor: float, unit: Rows) -> None:
    filled = 0
    for row in range(len(rows.starts) - 1):
        largest = squares = 0.0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            largest = max(largest, abs(rows.values[entry]))
        first = filled
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            value = np.float64(rows.values[entry])
            kept = abs(value) > floor * largest
            unit.columns[filled] = rows.columns[entry]
            unit.values[filled] = value
            squares += kept * value * value
            filled += int(kept)
        scale = 1 / np.sqrt(squares)
        for entry in range(first, filled):
            unit.values[entry] *= scale
        if unit.width > rows.width:
            unit.columns[filled] = rows.width
            unit.values[filled] = 1
            filled += 1
        unit.starts[row + 1] = filled
