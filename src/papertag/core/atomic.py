"""Writing a file so that it is either whole or unchanged."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from papertag.core.errors import PapertagError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file beside `path`, and rename it into place only if the block succeeds."""
    check_writable(path)
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as device:  # a pipe or /dev/null must not be renamed over
            yield device
        return
    target = Path(path).resolve()
    aside = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.part")
    try:
        with aside.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, aside)
        aside.replace(target)
    except OSError as error:
        if error.filename not in (None, str(aside)):
            raise
        raise PapertagError(f"could not write {path}: {error.strerror}") from error
    finally:
        aside.unlink(missing_ok=True)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse an impossible output path. Call it before long work, too."""
    target = Path(path)
    if target.is_dir():
        raise PapertagError(f"cannot write {path}: it is a folder")
    if not target.parent.is_dir():
        raise PapertagError(f"cannot write {path}: there is no folder {target.parent}")
    if not target.exists() and not os.access(target.parent, os.W_OK):
        raise PapertagError(f"cannot write {path}: no permission")
