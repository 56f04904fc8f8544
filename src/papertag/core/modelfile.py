"""A `State` in one safetensors file, with a format version and a checksum.

Arrays are stored under their dotted paths. All other values form one JSON document, stored as
an array of bytes because the safetensors header has a size cap.
"""

import hashlib
import os
from pathlib import Path

import numpy as np
import orjson
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from papertag.core.atomic import replacing
from papertag.core.errors import InputError
from papertag.core.state import State

FORMAT_VERSION = 1
_DOCUMENT = "json"


def write_state(path: str | os.PathLike[str], state: State) -> None:
    arrays: dict[str, np.ndarray] = {}
    document = orjson.dumps(_set_arrays_aside(state, "", arrays))
    arrays[_DOCUMENT] = np.frombuffer(document, np.uint8)
    header = {"papertag": str(FORMAT_VERSION), "sha256": _checksum(arrays)}
    with replacing(path) as file:
        file.write(save(arrays, header))


def read_state(path: str | os.PathLike[str]) -> State:
    """Read a whole file, or refuse it. Nothing stays mapped, so the file may then be replaced."""
    if not Path(path).is_file():
        raise InputError(path, "a folder, not a model" if Path(path).is_dir() else "no such file")
    try:
        with safe_open(path, framework="numpy") as file:
            header = file.metadata() or {}
            _check_version(path, header.get("papertag", ""))
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
    except (SafetensorError, TypeError) as error:
        cause = "not a papertag model, or one that was cut short or damaged"
        raise InputError(path, f"{cause} ({error})") from error
    if header.get("sha256") != _checksum(arrays):
        raise InputError(path, "the model was damaged or altered: its checksum does not match")
    state = orjson.loads(arrays.pop(_DOCUMENT).tobytes())
    for name, array in arrays.items():
        *parents, last = name.split(".")
        holder = state
        for parent in parents:
            holder = holder[parent]
        holder[last] = array
    return state


def _check_version(path: str | os.PathLike[str], version: str) -> None:
    if not version.isdecimal() or int(version) < 1:
        raise InputError(path, "not a papertag model")
    if int(version) > FORMAT_VERSION:
        raise InputError(
            path,
            f"the model has format {version}, and this papertag reads up to format "
            f"{FORMAT_VERSION}. Upgrade papertag to use it",
        )


def _set_arrays_aside(state: State, prefix: str, arrays: dict[str, np.ndarray]) -> State:
    rest = {}
    for name, value in state.items():
        if isinstance(value, np.ndarray):
            arrays[prefix + name] = np.ascontiguousarray(value)
        elif isinstance(value, dict):
            rest[name] = _set_arrays_aside(value, f"{prefix}{name}.", arrays)
        else:
            rest[name] = value
    return rest


def _checksum(arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(orjson.dumps([name, array.dtype.str, array.shape]))
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
