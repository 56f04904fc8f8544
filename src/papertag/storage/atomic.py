"""Writing a file or a folder so that it is either whole or unchanged."""

import filecmp
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from papertag.errors import PapertagError
from papertag.storage import file_kinds
from papertag.storage.file_kinds import FileKind


@contextmanager
def replacing(
    path: str | os.PathLike[str],
    kind: FileKind | None = None,
    is_empty: Callable[[], bool] = lambda: False,
) -> Iterator[BinaryIO]:
    """Open a file beside `path`, and rename it into place only if the block succeeds.

    `kind` is the kind of the output, and an existing file of another kind is refused. Leave it out
    only for a path that the user did not choose. `is_empty` is called after the block: a result
    with nothing in it does not replace an earlier one.
    """
    check_writable(path, kind)
    if is_pipe_or_device(path):
        with Path(path).open("wb") as device:  # a pipe or /dev/null must not be renamed over
            yield device
        return
    target = Path(path).resolve()
    partial = _partial_path(target)
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            check_writable(path, kind)  # it may have appeared during hours of work
            if is_empty():
                _check_nothing_lost(path, partial)
            shutil.copymode(target, partial)
        partial.replace(target)
        if kind:
            file_kinds.leave_receipt(target, kind)
    except OSError as error:
        if error.filename not in (None, str(partial)):
            raise
        raise PapertagError(f"could not write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)


def is_pipe_or_device(path: str | os.PathLike[str]) -> bool:
    """Whether something is there that is no ordinary file. `check_writable` refuses a folder."""
    return Path(path).exists() and not Path(path).is_file()


def check_writable(path: str | os.PathLike[str], kind: FileKind | None = None) -> None:
    """Refuse an impossible output path, or a file of another `kind`. Call it before long work."""
    target = Path(path)
    if target.is_dir():
        raise PapertagError(f"cannot write {path}: it is a folder")
    if not target.parent.is_dir():
        raise PapertagError(f"cannot write {path}: there is no folder {target.parent}")
    # A rename would replace a file that its owner has made read-only.
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise PapertagError(f"cannot write {path}: no permission")
    if kind:
        file_kinds.check_replaceable(path, kind)


@contextmanager
def creating_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Make a folder beside `path`, and rename it into place only if the block succeeds."""
    check_new_folder(path)
    target = Path(os.path.realpath(path))
    partial = _partial_path(target)
    try:
        partial.mkdir()
        yield partial
        if target.exists():
            target.rmdir()
        partial.rename(target)
    except OSError as error:
        raise PapertagError(f"could not write {path}: {error.strerror}") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def check_new_folder(path: str | os.PathLike[str]) -> None:
    """Refuse a path at which `creating_folder` would fail. Call it before long work."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise PapertagError(f"cannot write {path}: there is no folder {target.parent}")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise PapertagError(f"cannot write {path}: it exists. Name a new or empty folder")
    if not os.access(target.parent, os.W_OK):
        raise PapertagError(f"cannot write {path}: no permission")


def _partial_path(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.part")


def _check_nothing_lost(path: str | os.PathLike[str], empty_result: Path) -> None:
    """An empty result may only replace an empty file, or the same empty result."""
    if file_kinds.has_content(path) and not filecmp.cmp(path, empty_result, shallow=False):
        raise PapertagError(
            f"the result is empty, so {path} was left as it is. "
            "Check the input and the options, or choose another name"
        )
