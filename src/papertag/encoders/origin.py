"""A pretrained model's files: named on the hub, or held whole. No code is ever taken from them."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any, Self

import huggingface_hub
import numpy as np

from papertag.core import state as stored
from papertag.core.errors import InputError, PapertagError
from papertag.core.state import State
from papertag.encoders.usage import POOLING_FILE, Usage, published

_SMALL_FILES = ["*.json", "*.txt", "*.model", "version"]
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]  # the first kind that is there


@dataclass(frozen=True)
class Origin:
    """A hub model has a `revision`. One from a folder has `files`, since the folder may move."""

    name: str
    revision: str | None = None
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    # What its name tells of its `Usage`. Stored, so that knowing more later changes no old model.
    usage: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def find(cls, name: str) -> Self:
        """A folder, or else a hub name with an optional `@revision`."""
        if not name.strip():  # as a path, it would be the current folder
            raise PapertagError("the encoder's name is empty")
        if Path(name).expanduser().is_dir():
            return cls.of_folder(Path(name).expanduser())
        repository, _, revision = name.partition("@")
        return cls(
            repository, _download(repository, revision or None).name, {}, published(repository)
        )

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        weights = _weights_in(folder)
        if not weights:
            raise InputError(folder, "no model.safetensors or pytorch_model.bin is in this folder")
        small = [own for own in folder.iterdir() if any(fnmatch(own.name, p) for p in _SMALL_FILES)]
        paths = [own for own in sorted([*weights, *small, folder / POOLING_FILE]) if own.is_file()]
        files = {own.relative_to(folder).as_posix(): own.read_bytes() for own in paths}
        return cls(folder.resolve().name, files=files)

    @classmethod
    def written_by(cls, name: str, save: Callable[[Path], None]) -> Self:
        """The files that `save` puts in a folder."""
        with tempfile.TemporaryDirectory() as folder:
            save(Path(folder))
            return cls(name, files=cls.of_folder(Path(folder)).files)

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """The files on disk, to be read inside this block."""
        if not self.files:
            yield _download(self.name, self.revision)
            return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for name, content in self.files.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_bytes(content)
            yield Path(folder)

    def state(self) -> State:
        contents = {
            str(n): np.frombuffer(own, np.uint8) for n, own in enumerate(self.files.values())
        }
        named = {"name": self.name, "revision": self.revision, "files": list(self.files)}
        return named | contents | ({"usage": self.usage} if self.usage else {})

    @classmethod
    def from_state(cls, state: State) -> Self:
        files = {}
        for number, name in enumerate(state["files"]):
            plain = name == POOLING_FILE or (
                PurePosixPath(name).name == name and not set(name) & {*"\\:"}
            )
            wanted = any(fnmatch(name, pattern) for pattern in [*_SMALL_FILES, *_WEIGHTS])
            stored.require(plain and wanted, "the encoder has a stray file")
            files[name] = stored.array(state, str(number), np.uint8).tobytes()
        Usage().changed(usage := dict(state.get("usage", {})))
        return cls(str(state["name"]), state["revision"], files, usage)


def cause_of(error: Exception) -> str:
    """The first sentence. The rest of the libraries' messages advises loading files unsafely."""
    return re.split(r"\.\s|\n", str(error).strip())[0] or "a file is cut short"


def _weights_in(folder: Path) -> list[Path]:
    return next(filter(None, (list(folder.glob(pattern)) for pattern in _WEIGHTS)), [])


def _cached(name: str, revision: str) -> Path | None:
    """A commit never changes, so a copy at hand needs no word with the hub."""
    if not re.fullmatch("[0-9a-f]{40}", revision):
        return None
    config = huggingface_hub.try_to_load_from_cache(name, "config.json", revision=revision)
    return (
        Path(config).parent
        if isinstance(config, str) and _weights_in(Path(config).parent)
        else None
    )


def _bars_only_if_new(name: str, revision: str | None) -> AbstractContextManager:
    """The hub's client would show a download even when it only checks the cache."""
    is_new = huggingface_hub.try_to_load_from_cache(name, "config.json", revision=revision) is None
    return nullcontext() if is_new else huggingface_hub.utils.disable_progress_bars()


def _download(name: str, revision: str | None) -> Path:
    """The hub's cache keeps each revision in a folder of that name."""
    if revision and (cached := _cached(name, revision)):
        return cached
    try:
        for weights in _WEIGHTS:
            wanted = [*_SMALL_FILES, weights]
            with _bars_only_if_new(name, revision):
                found = huggingface_hub.snapshot_download(
                    name, revision=revision, allow_patterns=wanted
                )
            if _weights_in(folder := Path(found)):
                return folder
    except (OSError, ValueError, huggingface_hub.errors.HfHubHTTPError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise PapertagError(
            f"the encoder {name!r} is no folder, and could not be had from the model hub: {cause}"
        ) from error
    raise PapertagError(f"the hub model {name!r} has no weights for torch")
