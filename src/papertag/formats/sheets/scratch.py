"""Temporary files, for the formats that cannot be read or written from start to end."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from papertag.formats.source import BLOCK_SIZE


@contextmanager
def folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="papertag-", ignore_cleanup_errors=True) as name:
        yield Path(name)


def blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(BLOCK_SIZE):
            yield block
