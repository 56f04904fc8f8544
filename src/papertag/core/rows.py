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

    @classmethod
    def of_entries(
        cls, rows: np.ndarray, columns: np.ndarray, values: Any, shape: tuple[int, int]
    ) -> "Rows":
        """From entries whose `rows` ascend."""
        starts = np.searchsorted(rows, np.arange(shape[0] + 1))
        values = np.broadcast_to(values, len(rows)).astype(np.float32)
        return cls(starts, columns.astype(np.uint32), values, shape[1])

    @classmethod
    def beside(cls, parts: Sequence["Rows"]) -> "Rows":
        """One to the right of the other."""
        return cls.of(sp.hstack([part.to_scipy() for part in parts], format="csr"))

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def rows(self) -> np.ndarray:
        """The row of each entry."""
        return np.repeat(np.arange(self.height), self.lengths)

    @property
    def places(self) -> np.ndarray:
        """Each entry's place in its row, from 0."""
        return np.arange(len(self.columns)) - self.spread(self.starts[:-1])

    def spread(self, by_row: np.ndarray) -> np.ndarray:
        """A value for each row, repeated for each of its entries."""
        return np.repeat(by_row, self.lengths)

    def sums(self) -> np.ndarray:
        return np.bincount(self.rows, self.values, self.height).astype(np.float32)

    def column_counts(self) -> np.ndarray:
        return np.bincount(self.columns, minlength=self.width).astype(np.float32)

    def valued(self, values: Any) -> "Rows":
        """The same entries with other values, or with one value for all."""
        if np.ndim(values) == 0:
            values = np.full(len(self.columns), values, np.float32)
        return self._replace(values=np.require(values, np.float32, ["C", "W"]))

    def times(self, by_column: np.ndarray) -> "Rows":
        return self.valued(self.values * by_column.take(self.columns))

    def over(self, by_row: np.ndarray) -> "Rows":
        return self.valued(self.values / self.spread(by_row))

    def where(self, keep: np.ndarray) -> "Rows":
        """Only the entries marked in `keep`."""
        entries = np.flatnonzero(keep)
        starts = np.searchsorted(entries, self.starts)
        return Rows(starts, self.columns.take(entries), self.values.take(entries), self.width)

    def take(self, chosen: np.ndarray) -> "Rows":
        starts, entries = gather(self.starts, chosen)
        return Rows(starts, self.columns.take(entries), self.values.take(entries), self.width)

    def transposed(self) -> "Rows":
        return Rows.of(self.to_scipy().T)

    def part(self, first: int, last: int) -> "Rows":
        starts = self.starts[first : last + 1]
        entries = slice(starts[0], starts[-1])
        return Rows(starts - starts[0], self.columns[entries], self.values[entries], self.width)

    def to_scipy(self) -> sp.csr_array:
        small = self.starts[-1] < 2**31
        starts = self.starts.astype(np.int32) if small else self.starts
        arrays = (self.values, self.columns.view(np.int32), starts)
        return sp.csr_array(arrays, shape=(self.height, self.width))


def gather(starts: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the `chosen` lists laid end to end: their new starts, and their entries' old places."""
    firsts = starts[:-1][chosen]
    lengths = starts[1:][chosen] - firsts
    new_starts = np.append(0, np.cumsum(lengths))
    return new_starts, np.repeat(firsts - new_starts[:-1], lengths) + np.arange(new_starts[-1])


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
