"""What a trained part stores: nested dictionaries of arrays and JSON values.

The readers below check what comes back from a file, before compiled code may index with it.
"""

from typing import Any

import numpy as np

State = dict[str, Any]


class DamagedStateError(ValueError):
    """Stored data contradicts itself."""


def require(condition: object, what: str) -> None:
    if not condition:
        raise DamagedStateError(what)


def array(state: State, name: str, dtype: type, *shape: int | None) -> np.ndarray:
    """An array of finite values. `shape` defaults to one axis; None allows any length."""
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
    require(not value.size or 0 <= value.min() <= value.max() < limit, f"{name} is out of range")
    return value


def starts(state: State, name: str, total: int, parts: int | None = None) -> np.ndarray:
    """The offsets that divide `total` entries into `parts`."""
    value = indices(state, name, np.int64, total + 1, None if parts is None else parts + 1)
    whole = len(value) and value[0] == 0 and value[-1] == total and (np.diff(value) >= 0).all()
    require(whole, f"{name} is out of order")
    return value


def count(state: State, name: str) -> int:
    value = state[name]
    require(type(value) is int and 0 <= value < 2**31, f"{name} is not a count")
    return value
