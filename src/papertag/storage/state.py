"""Stored state: what a trained object keeps in a file, and the checks on what comes back.

State is nested dictionaries of arrays and JSON values. A dataclass that inherits from `Stored`
declares its state by its annotations, and needs no code to store, load or check it:

    @dataclass(frozen=True)
    class Votes(Stored):
        vocabulary: Annotated[Vocabulary, GIVEN]
        by_term: Annotated[Rows, "terms", "labels"]
        idf: Annotated[Floats, "terms"]
        best_label: Annotated[NDArray[np.int32], "terms", Below("labels")]

The strings name axes. Axes of one name must have one size, in nested objects too. Compiled code
checks no bounds, so an array of positions must say what it points into, by `Below` or `Offsets`.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Self, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

State = dict[str, Any]
Sizes = dict[str, int]  # by the name of the axis

Floats = NDArray[np.float32]
Keys = NDArray[np.uint64]

GIVEN = object()  # marks a field that is not stored: `from_state` takes it as an argument


@dataclass(frozen=True)
class Below:
    """Marks an array of positions on the axis `axis`. `lowest` is -1 where that means "none"."""

    axis: str
    lowest: int = 0


@dataclass(frozen=True)
class Offsets:
    """Marks an int64 array that divides the axis `entries` into a list for each of `lists`."""

    lists: str
    entries: str


class DamagedStateError(ValueError):
    """Stored data contradicts itself."""


@dataclass(frozen=True)
class Stored:
    """The base of dataclasses whose fields are stored as their annotations say.

    A field may be an array, a number, a string, a boolean, a list, tuple or dictionary of fields,
    or an object with `to_state` and `from_state(state, sizes, **given)`. Any may be optional. An
    `int` with an axis is the size of that axis, and a list with an axis has that length. The
    members of a container may have axes too, as in `dict[str, Annotated[Floats, "labels"]]`.
    """

    def to_state(self) -> State:
        return {
            field.name: _to_state(getattr(self, field.name))
            for field in _declared_fields(type(self))
            if not field.is_given
        }

    @classmethod
    def from_state(cls, state: State, sizes: Sizes, **given: Any) -> Self:
        """Rebuild and check the object. `sizes` has the axes known so far, and gains the others.

        `given` has the values of the fields marked `GIVEN`, here and in nested objects.
        """
        values: dict[str, Any] = {}
        for field in _declared_fields(cls):
            if field.is_given:
                values[field.name] = given[field.name]
            else:
                values[field.name] = _from_state(state[field.name], field, sizes, given)
        # Last, since an array may point into an axis that a later field has.
        for field in _declared_fields(cls):
            if not field.is_given:
                _check_positions(values[field.name], field, sizes)
        loaded = cls(**values)
        loaded.check(sizes)
        return loaded

    def check(self, sizes: Sizes) -> None:
        """Override this to `require` of a loaded object what its annotations cannot say."""

    def pad(self, axis: str, size: int) -> Self:
        """A copy in which every array on `axis` is filled up to `size` with zeros.

        Sparse rows and `Offsets` gain empty rows, and an `int` on the axis becomes `size`.
        """
        padded = {
            field.name: _padded(getattr(self, field.name), field, axis, size)
            for field in _declared_fields(type(self))
            if not field.is_given
        }
        return replace(self, **padded)


def rename_keys(state: State | None, **old_names: str) -> None:
    """`rename_keys(state, new="old")` moves a value. Keys that `state` lacks are passed over."""
    if state:
        moved = {new: state.pop(old) for new, old in old_names.items() if old in state}
        state.update(moved)


def require(condition: object, what: str) -> None:
    """Refuse damaged state. `what` says what is wrong if `condition` is false."""
    if not condition:
        raise DamagedStateError(what)


# The checks of single values, for the classes that kernels take and that cannot be dataclasses.


def array(state: State, name: str, dtype: type, *shape: int | None) -> np.ndarray:
    """`state[name]`, checked to be an array of finite values, in a layout that kernels can read.

    `shape` defaults to one axis. None in it allows any length.
    """
    value = state[name]
    shape = shape or (None,)
    require(isinstance(value, np.ndarray) and value.dtype == dtype, f"{name} has the wrong type")
    require(
        value.ndim == len(shape)
        and all(wanted in (None, found) for wanted, found in zip(shape, value.shape, strict=True)),
        f"{name} has the wrong shape",
    )
    require(value.dtype.kind != "f" or np.isfinite(value).all(), f"{name} is not finite")
    return np.require(value, requirements=["C", "A", "W"])


def indices(state: State, name: str, dtype: type, limit: int, *shape: int | None) -> np.ndarray:
    """An array of positions below `limit`."""
    value = array(state, name, dtype, *shape)
    _require_range(value, name, 0, limit)
    return value


def starts(
    state: State, name: str, total: int, parts: int | None = None, dtype: type = np.int64
) -> np.ndarray:
    """The offsets that divide `total` entries into `parts`."""
    value = array(state, name, dtype, None if parts is None else parts + 1)
    _require_offsets(value, name, total)
    return value


def count(state: State, name: str) -> int:
    """A whole number from 0 that fits 32 bits."""
    value = state[name]
    require(type(value) is int and 0 <= value < 2**31, f"{name} is not a count")
    return value


class _Field(NamedTuple):
    """What an annotation says of a field, or of the members of a container."""

    name: str
    kind: Any  # the type, without None
    is_optional: bool = False
    marks: tuple[Any, ...] = ()  # what `Annotated` adds

    @classmethod
    def of(cls, name: str, annotation: Any) -> "_Field":
        if hasattr(get_origin(annotation), "__value__"):  # an alias, as NDArray is from NumPy 2.5
            annotation = get_origin(annotation).__value__[get_args(annotation)]
        if get_origin(annotation) is Annotated:
            kind, *marks = get_args(annotation)
            if GIVEN in marks:
                return cls(name, kind, marks=(GIVEN,))
            return cls.of(name, kind)._replace(marks=tuple(marks))
        if get_origin(annotation) in (Union, UnionType):
            [kind] = (option for option in get_args(annotation) if option is not NoneType)
            return cls.of(name, kind)._replace(is_optional=True)
        return cls(name, annotation)

    @property
    def axes(self) -> list[str]:
        return [mark for mark in self.marks if isinstance(mark, str)]

    @property
    def is_given(self) -> bool:
        return GIVEN in self.marks

    @property
    def is_plain(self) -> bool:
        """Whether the value is a single JSON value, with no axis."""
        return self.kind in _SCALARS and not self.marks

    @property
    def container(self) -> Any:
        """`np.ndarray`, `list`, `tuple` or `dict`, or None for any other type."""
        return get_origin(self.kind)

    @property
    def member(self) -> "_Field":
        """The declaration of a list's or tuple's members, or of a dictionary's values."""
        arguments = [argument for argument in get_args(self.kind) if argument is not Ellipsis]
        if self.container is tuple and len(set(arguments)) > 1:
            raise TypeError(f"the members of {self.name} must have one type")
        return _Field.of(self.name, arguments[-1])


_SCALARS = (int, float, str, bool)
_FIELDS_BY_CLASS: dict[type, list[_Field]] = {}


def _declared_fields(cls: type[Stored]) -> list[_Field]:
    if cls not in _FIELDS_BY_CLASS:
        annotations = get_type_hints(cls, include_extras=True)
        declared = [_Field.of(field.name, annotations[field.name]) for field in fields(cls)]
        _FIELDS_BY_CLASS[cls] = declared
    return _FIELDS_BY_CLASS[cls]


def _to_state(value: Any) -> Any:
    if hasattr(value, "to_state"):
        return value.to_state()
    if isinstance(value, dict):
        return {key: _to_state(member) for key, member in value.items()}
    if isinstance(value, list | tuple) and not set(map(type, value)).issubset(_SCALARS):
        return [_to_state(member) for member in value]
    return value


def _from_state(stored: Any, field: _Field, sizes: Sizes, given: dict[str, Any]) -> Any:
    """The value of one field. Its size on each of its axes is checked, or else recorded."""
    if stored is None and field.is_optional:
        return None
    name, axes = field.name, field.axes
    value: Any
    if field.container is np.ndarray:
        [dtype] = get_args(get_args(field.kind)[1])
        value = array({name: stored}, name, dtype, *[None] * len(axes))
        shape = value.shape
    elif field.container in (list, tuple):
        require(isinstance(stored, list | tuple), f"{name} is not a list")
        value = field.container(_members_from_state(stored, field.member, sizes, given))
        shape = (len(value),)
    elif field.container is dict:
        require(isinstance(stored, dict), f"{name} is not a dictionary")
        members = _members_from_state(stored.values(), field.member, sizes, given)
        value = dict(zip(stored, members, strict=True))
        shape = (len(value),)
    elif field.kind in _SCALARS:
        value = _scalar(stored, name, field.kind)
        shape = (value,)
    else:
        value = field.kind.from_state(stored, sizes, **given)
        shape = value.shape if axes else ()
    for axis, size in zip(axes, shape, strict=False):
        _require_size(sizes, axis, size, name)
    for mark in field.marks:
        if isinstance(mark, Offsets):
            _require_size(sizes, mark.lists, len(value) - 1, name)
    return value


def _members_from_state(
    stored: Collection[Any], member: _Field, sizes: Sizes, given: dict[str, Any]
) -> list[Any]:
    if member.kind is str and set(map(type, stored)) <= {str}:
        return list(stored)  # a short cut, since a list of ids may have millions
    return [_from_state(value, member, sizes, given) for value in stored]


def _scalar(stored: Any, name: str, kind: type) -> Any:
    if kind is int:
        return count({name: stored}, name)
    if kind is float:
        require(type(stored) in (int, float) and math.isfinite(stored), f"{name} is not finite")
        return float(stored)
    require(isinstance(stored, kind), f"{name} has the wrong type")
    return stored


def _check_positions(value: Any, field: _Field, sizes: Sizes) -> None:
    """Check what `Below` and `Offsets` say of a field, or of the members of a container."""
    if value is None:
        return
    if field.container in (list, tuple, dict) and not field.member.is_plain:
        for member in value.values() if field.container is dict else value:
            _check_positions(member, field.member, sizes)
    for mark in field.marks:
        if isinstance(mark, Below):
            _require_range(np.asarray(value), field.name, mark.lowest, sizes[mark.axis])
        elif isinstance(mark, Offsets):
            _require_offsets(value, field.name, sizes[mark.entries])


def _require_size(sizes: Sizes, axis: str, size: int, name: str) -> None:
    require(sizes.setdefault(axis, size) == size, f"{name} has other {axis}")


def _require_range(positions: np.ndarray, name: str, lowest: int, limit: int) -> None:
    in_range = not positions.size or lowest <= positions.min() <= positions.max() < limit
    require(in_range, f"{name} is out of range")


def _require_offsets(offsets: np.ndarray, name: str, total: int) -> None:
    is_whole = len(offsets) and offsets[0] == 0 and offsets[-1] == total
    require(is_whole and (offsets[1:] >= offsets[:-1]).all(), f"{name} is out of order")


def _padded(value: Any, field: _Field, axis: str, size: int) -> Any:
    """The value of one field, with `axis` filled up to `size`."""
    if value is None:
        return None
    if isinstance(value, Stored):
        return value.pad(axis, size)
    if field.container in (list, tuple, dict):
        return _padded_members(value, field, axis, size)
    if any(isinstance(mark, Offsets) and mark.lists == axis for mark in field.marks):
        return np.pad(value, (0, size + 1 - len(value)), "edge")
    if axis not in field.axes:
        return value
    if field.kind is int:
        return size
    added = [
        size - length if name == axis else 0
        for name, length in zip(field.axes, value.shape, strict=True)
    ]
    if isinstance(value, np.ndarray):
        return np.pad(value, [(0, extra) for extra in added])
    return value.pad_to(*(length + extra for length, extra in zip(value.shape, added, strict=True)))


def _padded_members(container: Any, field: _Field, axis: str, size: int) -> Any:
    if axis in field.axes:
        raise TypeError(f"{field.name} is no array, so it has no zeros to be filled up with")
    member = field.member
    if member.is_plain:
        return container
    if isinstance(container, dict):
        return {key: _padded(value, member, axis, size) for key, value in container.items()}
    return field.container(_padded(value, member, axis, size) for value in container)
