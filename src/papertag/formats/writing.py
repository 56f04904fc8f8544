"""From papers, vocabularies and tags to files, in the format that the extension names."""

import gzip
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from papertag.core.atomic import check_writable, replacing
from papertag.core.errors import PapertagError
from papertag.core.paper import Paper
from papertag.core.suggestions import TaggedPaper
from papertag.core.vocabulary import Vocabulary
from papertag.formats import registry
from papertag.formats.source import STANDARD_STREAM, PathLike


def write_papers(papers: Iterable[Paper], path: PathLike | None) -> int:
    """Stream papers to a file, or to standard output for None or "-", and return their number.

    A name that ends in .gz is compressed. The file is replaced only once all is written.
    """
    return _write("papers", papers, path)


def write_tags(tagged: Iterable[TaggedPaper], path: PathLike | None) -> int:
    """Like `write_papers`, for each paper's tags."""
    return _write("tags", tagged, path)


def write_vocabulary(vocabulary: Vocabulary, path: PathLike | None) -> None:
    """Like `write_papers`, for a vocabulary."""
    target = _target(path)
    _save(registry.load(_module("labels", target)).encode_labels(vocabulary), target)


def _write(kind: str, records: Iterable[Any], path: PathLike | None) -> int:
    count = 0

    def counting() -> Iterator[Any]:
        nonlocal count
        for record in records:
            count += 1
            yield record

    target = _target(path)
    encode = getattr(registry.load(_module(kind, target)), f"encode_{kind}")
    _save(encode(counting()), target)
    return count


def _target(path: PathLike | None) -> Path | None:
    if path is None or os.fspath(path) == STANDARD_STREAM:
        return None
    check_writable(path)
    return Path(path)


def _module(kind: str, target: Path | None) -> str:
    modules = registry.WRITERS[kind]
    extension = Path(target.name.lower().removesuffix(".gz")).suffix if target else ""
    if extension in modules:
        return modules[extension]
    if target is None or (target.exists() and not target.is_file()):  # a pipe or a device
        return next(iter(modules.values()))
    raise PapertagError(
        f"cannot write {kind} to {target}: the name must end in {' or '.join(modules)}, "
        "with .gz after it to compress"
    )


def _save(pieces: Iterable[bytes], target: Path | None) -> None:
    if target is None:
        _print(pieces)
        return
    with replacing(target) as file:
        if target.suffix.lower() != ".gz":
            file.writelines(pieces)
            return
        # With no name or time inside, the same content gives the same bytes.
        with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
            packed.writelines(pieces)


def _print(pieces: Iterable[bytes]) -> None:
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.writelines(pieces)  # UTF-8, whatever the console's encoding
    else:  # a notebook
        sys.stdout.writelines(piece.decode() for piece in pieces)
    sys.stdout.flush()
