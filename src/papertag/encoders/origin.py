"""Where a pretrained model's files come from: a commit on the hub, or a copy of a folder.

Only weights, tokenizers and configurations are taken from either, and never code.
"""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Self

import numpy as np

from papertag.encoders.usage import (
    MODULES_FILE,
    POOLING_FILE,
    USAGE_FILE,
    UnsupportedError,
    Usage,
    usage_from_card,
    usage_from_files,
)
from papertag.errors import InputError, MissingExtraError, PapertagError
from papertag.settings import DEFAULT_ENCODER, NO_ENCODER, has_neural_extra
from papertag.storage.state import Sizes, State, array, count, require

_SMALL_FILES = ["*.json", "*.txt", "*.model", "version"]
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]  # only the first kind that is there
_MODULE_FOLDERS = "[1-9]*_*"  # of sentence-transformers, such as 1_Pooling and 2_Dense

UNKNOWN_POOLING = (
    "the hub cannot be reached, and the cache lacks the files that say how it is pooled. "
    "Run the command once with access to the hub"
)


def require_neural_extra() -> None:
    """Raise `MissingExtraError` unless encoders can be run here."""
    if not has_neural_extra():
        raise MissingExtraError("An encoder or a neural method", "neural")


@dataclass(frozen=True)
class PoolingSample:
    """A text with the unit vector that was stored for it, which shows the pooling that was used."""

    text: str
    length: int  # the word pieces that were read
    vector: np.ndarray  # float16


@dataclass(frozen=True)
class Origin:
    """All that a model or an index stores of an encoder, and all that is needed to load it.

    A hub model has a `revision`. One from a folder has its `files`, since the folder may move.
    """

    name: str
    revision: str | None = None
    files: dict[str, bytes] = field(default_factory=dict, repr=False)  # by their relative paths
    # The known fields of its `Usage`. They are stored, so that knowing more later changes no model.
    usage: dict[str, Any] = field(default_factory=dict, repr=False)
    # Why it cannot give vectors of texts. A method that takes only its network may still use it.
    refusal: str | None = field(default=None, repr=False)
    # Whether the pooling is still to be found: from the `sample` if any, or else from the files.
    is_pooling_open: bool = field(default=False, repr=False)
    sample: PoolingSample | None = field(default=None, repr=False, compare=False)

    @classmethod
    def find(cls, name: str) -> Self:
        """The encoder in a folder, or else under a hub name with an optional `@revision`."""
        require_neural_extra()
        if not name.strip():  # as a path, it would be the current folder
            raise PapertagError("the encoder's name is empty")
        if Path(name).expanduser().is_dir():
            return cls.of_folder(Path(name).expanduser())
        repository, _, revision = name.partition("@")
        snapshot = _download(repository, revision or None)
        origin = cls(repository, snapshot.name, usage=usage_from_card(repository))
        if not origin.knows_pooling(snapshot):
            return replace(origin, refusal=UNKNOWN_POOLING)
        return origin._with_usage_from(snapshot)

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        """Read a folder's files into memory."""
        if not _weights_in(folder):
            raise InputError(folder, "no model.safetensors or pytorch_model.bin is in this folder")
        paths = _model_files_in(folder)
        for subfolder in folder.glob(_MODULE_FOLDERS):
            if subfolder.is_dir() and _is_module_folder(subfolder.name):
                paths += _model_files_in(subfolder)
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(paths)}
        return cls(folder.resolve().name, files=files)._with_usage_from(folder)

    @classmethod
    def written_by(cls, name: str, save: Callable[[Path], None]) -> Self:
        """The files that `save` puts in a folder, such as those of a network just trained."""
        with tempfile.TemporaryDirectory() as folder:
            save(Path(folder))
            return replace(cls.of_folder(Path(folder)), name=name)

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """A folder with the files, which may be gone after this block."""
        if not self.files:
            yield _download(self.name, self.revision)
            return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for name, content in self.files.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_bytes(content)
            yield Path(folder)

    def knows_pooling(self, folder: Path) -> bool:
        """False for a hub cache that may lack files, as one that `transformers` filled does."""
        if self.files or "pooling" in usage_from_card(self.name):
            return True
        return _is_complete(self.name, folder)

    def to_state(self) -> State:
        """The files' contents go under their numbers, since a key may hold no dot."""
        state: State = {"name": self.name, "revision": self.revision, "files": list(self.files)}
        for number, content in enumerate(self.files.values()):
            state[str(number)] = np.frombuffer(content, np.uint8)
        optional = {
            "usage": self.usage,
            "refusal": self.refusal,
            "is_pooling_open": self.is_pooling_open,
            "sample": dict(vars(self.sample)) if self.sample else None,
        }
        return state | {key: value for key, value in optional.items() if value}

    @classmethod
    def from_state(cls, state: State, sizes: Sizes, **given: Any) -> Self:
        """Needs no torch, and asks the hub for nothing."""
        files = {}
        for number, name in enumerate(state["files"]):
            require(_may_be_stored(name), "the encoder has a stray file")
            files[name] = array(state, str(number), np.uint8).tobytes()
        usage = dict(state.get("usage", {}))
        Usage().changed(usage)  # refuses unknown fields and values
        sample = None
        if stored := state.get("sample"):
            vector = array(stored, "vector", np.float16)
            sample = PoolingSample(str(stored["text"]), count(stored, "length"), vector)
        return cls(
            str(state["name"]),
            state["revision"],
            files,
            usage,
            refusal=state.get("refusal"),
            is_pooling_open=bool(state.get("is_pooling_open")),
            sample=sample,
        )

    def _with_usage_from(self, folder: Path) -> Self:
        try:
            return replace(self, usage=usage_from_files(folder, self.name) | self.usage)
        except UnsupportedError as error:
            advice = f"Choose another, or say how to read it in a {USAGE_FILE} in its folder"
            return replace(self, refusal=f"{error}. {advice}")


def find_encoder(encoder: str | os.PathLike[str] | None) -> Origin:
    """Find the encoder that the argument `encoder` names, or the default one."""
    if encoder == NO_ENCODER:
        raise PapertagError("an encoder is needed here, so it cannot be none")
    return Origin.find(DEFAULT_ENCODER if encoder is None else os.fspath(encoder))


def cause_of(error: Exception) -> str:
    """The first sentence of a library's error. The rest would advise loading files unsafely."""
    return re.split(r"\.\s|\n", str(error).strip())[0] or "a file is cut short"


def _weights_in(folder: Path) -> list[Path]:
    for pattern in _WEIGHTS:
        if paths := list(folder.glob(pattern)):
            return paths
    return []


def _model_files_in(folder: Path) -> list[Path]:
    small_files = [path for path in folder.iterdir() if _matches(path.name, _SMALL_FILES)]
    return [path for path in [*_weights_in(folder), *small_files] if path.is_file()]


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _is_module_folder(name: str) -> bool:
    return re.fullmatch(r"[1-9]\d*_\w+", name) is not None


def _may_be_stored(path: str) -> bool:
    """Whether a relative path names no code, and stays inside its folder on every system."""
    subfolder, slash, name = path.rpartition("/")
    if slash and not _is_module_folder(subfolder):
        return False
    return "\\" not in name and ":" not in name and _matches(name, [*_SMALL_FILES, *_WEIGHTS])


def _download(name: str, revision: str | None) -> Path:
    """A hub model's folder in the hub's cache. The folder is named for the commit."""
    require_neural_extra()
    import huggingface_hub as hub

    if revision and (snapshot := _cached_commit(name, revision)):
        return snapshot
    module_weights = [f"{_MODULE_FOLDERS}/{weights}" for weights in _WEIGHTS]
    try:
        for weights in _WEIGHTS:
            patterns = [*_SMALL_FILES, weights, *module_weights]
            # The hub's client would show a download even when it only checks the cache.
            is_new = hub.try_to_load_from_cache(name, "config.json", revision=revision) is None
            with nullcontext() if is_new else hub.utils.disable_progress_bars():
                folder = hub.snapshot_download(name, revision=revision, allow_patterns=patterns)
            if _weights_in(Path(folder)):
                return Path(folder)
    except (OSError, ValueError, hub.errors.HfHubHTTPError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise PapertagError(
            f"the encoder {name!r} is no folder, and could not be had from the model hub: {cause}"
        ) from error
    raise PapertagError(f"the hub model {name!r} has no weights for torch")


def _cached_commit(name: str, revision: str) -> Path | None:
    """A commit never changes, so a complete copy in the cache needs no request to the hub."""
    import huggingface_hub as hub

    if not re.fullmatch("[0-9a-f]{40}", revision):
        return None
    config = hub.try_to_load_from_cache(name, "config.json", revision=revision)
    if not isinstance(config, str):
        return None
    snapshot = Path(config).parent
    return snapshot if _weights_in(snapshot) and _is_complete(name, snapshot) else None


def _is_complete(name: str, snapshot: Path) -> bool:
    """Whether a cached commit is known to have all its configurations and modules."""
    import huggingface_hub as hub

    try:
        listing = hub.get_cached_repo_tree(name, revision=snapshot.name)
    except hub.errors.CachedRepoTreeNotFoundError:
        # Another library filled the cache. If it asked for the modules, it took them all.
        modules = hub.try_to_load_from_cache(name, MODULES_FILE, revision=snapshot.name)
        hub_has_no_modules = modules is not None and not isinstance(modules, str)
        return hub_has_no_modules or (snapshot / POOLING_FILE).exists()
    for file in listing:
        path = snapshot / file.path
        if path.suffix == ".json" and not path.exists():
            return False
        is_module_weights = _is_module_folder(path.parent.name) and _matches(path.name, _WEIGHTS)
        if is_module_weights and not _weights_in(path.parent):
            return False
    return True
