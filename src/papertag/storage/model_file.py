"""A `State` in one safetensors file, with its kind, a format version and a checksum.

Arrays are stored under their dotted paths. All other values form one JSON document, stored as
an array of bytes because the safetensors header has a size cap. The safetensors library would copy
every array as it reads or writes it, so it only checks the header.
"""

import hashlib
import math
import mmap
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
import orjson
import polars as pl
from safetensors import SafetensorError, safe_open

from papertag.errors import InputError, MissingExtraError, PapertagError
from papertag.storage import shared_copies
from papertag.storage.atomic import replacing
from papertag.storage.file_kinds import FileKind
from papertag.storage.migrations import migrate
from papertag.storage.state import State

FORMAT_VERSION = 2
_DOCUMENT = "json"
_METADATA = "__metadata__"
_DTYPES = {"BOOL": np.dtype(bool)} | {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind, sizes in {"i": (1, 2, 4, 8), "u": (1, 2, 4, 8), "f": (2, 4, 8)}.items()
    for size in sizes
}
_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)

Loaded = TypeVar("Loaded")


class Kind(NamedTuple):
    """What a file holds. `key` is stored in its header, and the rest is for messages."""

    key: FileKind
    noun: str
    description: str
    command: str  # the command that makes such a file


MODEL = Kind("model", "model", "a tagging model", "train")
INDEX = Kind("index", "index", "a search index", "index")
ANSWERER = Kind("qa", "model", "a question-answering model", "qa train")
_KINDS: dict[str, Kind] = {kind.key: kind for kind in (MODEL, INDEX, ANSWERER)}


def write_state(path: str | os.PathLike[str], state: State, kind: Kind = MODEL) -> None:
    """Write `state` atomically. An existing file is replaced only if it is of the same kind."""
    arrays: dict[str, np.ndarray] = {}
    document = orjson.dumps(_extract_arrays(state, (), arrays))
    arrays[_DOCUMENT] = np.frombuffer(document, np.uint8)
    header = {"papertag": str(FORMAT_VERSION), "sha256": _checksum(arrays)}
    if kind != MODEL:  # a header that names no kind is a model's
        header["kind"] = kind.key
    with replacing(path, kind.key) as file:
        _write_safetensors(file, header, arrays)


def load(path: str | os.PathLike[str], kind: Kind, from_state: Callable[[State], Loaded]) -> Loaded:
    """Open a file of this kind, and build its object. State that does not fit is refused."""
    try:
        return from_state(read_state(path, kind))
    except (InputError, MissingExtraError):
        raise
    except PapertagError as error:
        raise InputError(path, (f"the {kind.noun} is damaged: ", *error.message)) from error
    except (AttributeError, LookupError, TypeError, ValueError, *_POLARS_ERRORS) as error:
        raise InputError(path, f"the {kind.noun} is damaged: {error}") from error


def read_state(path: str | os.PathLike[str], kind: Kind = MODEL) -> State:
    """Read a whole file, or refuse it. The file may then be changed: see `shared_copies`."""
    _require_kind(path, _read_header(path, kind), kind)
    header, arrays = _parse_safetensors(shared_copies.read(path))
    _require_kind(path, header, kind)  # again, since it may have been replaced in between
    if header.get("sha256") != _checksum(arrays):
        cause = "was damaged or altered: its checksum does not match"
        raise InputError(path, f"the {kind.noun} {cause}")
    state = orjson.loads(arrays.pop(_DOCUMENT).tobytes())
    for name, array in arrays.items():
        _insert_array(state, name.split("."), array)
    migrate(state, kind.key, int(header["papertag"]))
    return state


def kind_of(path: str | os.PathLike[str]) -> Kind:
    """What a file holds, from its header alone."""
    return _kind_in_header(path, _read_header(path, MODEL), MODEL)


def format_of(path: str | os.PathLike[str]) -> int:
    """The format in which a file that opens was written."""
    return int(_read_header(path, MODEL)["papertag"])


def _read_header(path: str | os.PathLike[str], wanted: Kind) -> dict[str, str]:
    """The metadata of a file whose layout is sound. `wanted` is only for the wording of errors."""
    if Path(path).is_dir():
        expected = "model" if wanted == MODEL else f"papertag {wanted.noun}"
        raise InputError(path, f"a folder, not a {expected}")
    if not Path(path).is_file():
        raise InputError(path, "no such file")
    try:
        with safe_open(path, framework="numpy") as file:
            return file.metadata() or {}
    except (SafetensorError, TypeError) as error:
        cause = f"not a papertag {wanted.noun}, or one that was cut short or damaged"
        raise InputError(path, f"{cause} ({error})") from error


def _require_kind(path: str | os.PathLike[str], header: dict[str, str], kind: Kind) -> None:
    found = _kind_in_header(path, header, kind)
    if found != kind:
        cause = f"this is {found.description}, not {kind.description}"
        raise InputError(path, f"{cause}. Make one with: papertag {kind.command}")


def _kind_in_header(path: str | os.PathLike[str], header: dict[str, str], wanted: Kind) -> Kind:
    """The kind that a header names. A format that this papertag cannot read is refused."""
    version, key = header.get("papertag", ""), header.get("kind", MODEL.key)
    if not version.isdecimal() or int(version) < 1:
        raise InputError(path, f"not a papertag {wanted.noun}")
    if key not in _KINDS:
        cause = f"not a papertag {wanted.noun}, but of the unknown kind {key!r}"
        raise InputError(path, f"{cause}. Upgrade papertag to use it")
    if int(version) > FORMAT_VERSION:
        raise InputError(
            path,
            f"the {_KINDS[key].noun} has format {version}, and this papertag reads up to format "
            f"{FORMAT_VERSION}. Upgrade papertag to use it",
        )
    return _KINDS[key]


def _write_safetensors(
    file: BinaryIO, metadata: dict[str, str], arrays: dict[str, np.ndarray]
) -> None:
    """The widest types come first, so that every array is aligned."""
    dtype_names = {dtype: name for name, dtype in _DTYPES.items()}
    ordered = sorted(arrays.items(), key=lambda item: (-item[1].itemsize, item[0]))
    layout: dict[str, Any] = {_METADATA: metadata}
    start = 0
    for name, array in ordered:
        span = [start, start + array.nbytes]
        layout[name] = {
            "dtype": dtype_names[array.dtype],
            "shape": array.shape,
            "data_offsets": span,
        }
        start += array.nbytes
    header = orjson.dumps(layout)
    header += b" " * (-len(header) % 8)
    file.write(len(header).to_bytes(8, "little") + header)
    for _, array in ordered:
        file.write(_bytes_of(array))


def _parse_safetensors(
    content: mmap.mmap | bytearray,
) -> tuple[dict[str, str], dict[str, np.ndarray]]:
    """The metadata and the arrays, which are views of `content`."""
    data_start = 8 + int.from_bytes(content[:8], "little")
    layout = orjson.loads(content[8:data_start])
    metadata, arrays = layout.pop(_METADATA), {}
    for name, place in layout.items():
        shape, start = place["shape"], data_start + place["data_offsets"][0]
        flat = np.frombuffer(content, _DTYPES[place["dtype"]], math.prod(shape), start)
        arrays[name] = flat.reshape(shape)
    return metadata, arrays


def _bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _extract_arrays(value: Any, path: tuple[str, ...], arrays: dict[str, np.ndarray]) -> Any:
    """`value` with None in place of each array, which goes into `arrays` under its dotted path."""
    if isinstance(value, np.ndarray):
        if any("." in key for key in path):
            raise ValueError(f"the keys that lead to an array may have no dots: {path}")
        arrays[".".join(path)] = np.ascontiguousarray(value)
        return None
    if isinstance(value, dict):
        return {key: _extract_arrays(member, (*path, key), arrays) for key, member in value.items()}
    if isinstance(value, list | tuple) and {dict, np.ndarray} & set(map(type, value)):
        return [
            _extract_arrays(member, (*path, str(position)), arrays)
            for position, member in enumerate(value)
        ]
    return value


def _insert_array(holder: Any, path: list[str], array: np.ndarray) -> None:
    key = int(path[0]) if isinstance(holder, list) else path[0]
    if len(path) == 1:
        holder[key] = array
    else:
        _insert_array(holder[key], path[1:], array)


def _checksum(arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(orjson.dumps([name, array.dtype.str, array.shape]))
        digest.update(_bytes_of(array))
    return digest.hexdigest()
