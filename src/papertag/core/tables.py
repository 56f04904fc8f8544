"""Dataclasses of arrays whose shapes are declared, so that storing and checking are written once.

    @dataclass(frozen=True)
    class Votes(Tables):
        by_term: Annotated[Rows, "terms", "labels"]
        idf: Annotated[Floats, "terms"]

Axes of the same name must have the same size. A field with no axes stores and checks itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Self, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from papertag.core import state as stored
from papertag.core.rows import Rows
from papertag.core.state import State

Floats = NDArray[np.float32]
Keys = NDArray[np.uint64]
Sizes = dict[str, int]

_DTYPES: dict[Any, type] = {Floats: np.float32, Keys: np.uint64}


@dataclass(frozen=True)
class Tables:
    def state(self) -> State:
        state = {}
        for name, kind, axes in self._layout():
            value = getattr(self, name)
            state[name] = value._asdict() if kind is Rows else value if axes else value.state()
        return state

    @classmethod
    def from_state(cls, state: State, sizes: Sizes) -> Self:
        """`sizes` gives the axes known so far, and gains the others."""
        values: dict[str, Any] = {}
        for name, kind, axes in cls._layout():
            shape: tuple[int, ...] = ()
            if kind is Rows:
                values[name] = rows = _checked_rows(state[name])
                shape = (rows.height, rows.width)
            elif axes:
                values[name] = stored.array(state, name, _DTYPES[kind], *[None] * len(axes))
                shape = values[name].shape
            elif issubclass(kind, Tables):
                values[name] = kind.from_state(state[name], sizes)
            else:
                values[name] = kind.from_state(state[name])
            for axis, size in zip(axes, shape, strict=True):
                stored.require(sizes.setdefault(axis, size) == size, f"{name} has other {axis}")
        return cls(**values)

    def grown(self, axis: str, size: int) -> Self:
        """A copy in which `axis` has been filled up to `size` with zeros."""
        changes: dict[str, Any] = {}
        for name, kind, axes in self._layout():
            value = getattr(self, name)
            if isinstance(value, Tables):
                changes[name] = value.grown(axis, size)
            elif kind is Rows:
                more = (axes[0] == axis) * (size - value.height)
                width = size if axes[1] == axis else value.width
                starts = np.pad(value.starts, (0, more), "edge")
                changes[name] = value._replace(starts=starts, width=width)
            elif axis in axes:
                shape = zip(axes, value.shape, strict=True)
                changes[name] = np.pad(value, [(0, (own == axis) * (size - n)) for own, n in shape])
        return replace(self, **changes)

    @classmethod
    def _layout(cls) -> Iterator[tuple[str, Any, list[Any]]]:
        for field in fields(cls):
            declared = get_origin(field.type) is Annotated
            kind, *axes = get_args(field.type) if declared else [field.type]
            yield field.name, kind, axes


def _checked_rows(state: State) -> Rows:
    width = stored.count(state, "width")
    columns = stored.indices(state, "columns", np.uint32, width)
    values = stored.array(state, "values", np.float32, len(columns))
    return Rows(stored.starts(state, "starts", len(columns)), columns, values, width)
