"""From paths to papers, vocabularies and tags, whatever their format."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from papertag.core import progress
from papertag.core.corpus import Corpus
from papertag.core.errors import InputError, PapertagError, counted, some
from papertag.core.paper import Paper
from papertag.core.suggestions import TaggedPaper
from papertag.core.vocabulary import Label, Vocabulary
from papertag.formats import folders, registry
from papertag.formats.source import PathLike, Source, located, name_of, opened

log = logging.getLogger(__name__)


def stream_papers(*paths: PathLike, encoding: str = "utf-8") -> Iterator[Paper]:
    """Papers one at a time from files, folders or "-" (standard input), gzipped or not.

    The format is recognised from the content. A missing file is refused at once.
    """
    return _papers(_inputs(paths, encoding), encoding, allow_empty=True)


def read_papers(*paths: PathLike, encoding: str = "utf-8") -> Corpus:
    """All that `stream_papers` gives, in memory. An input with no papers is refused."""
    with closing(_papers(_inputs(paths, encoding), encoding, allow_empty=False)) as papers:
        return Corpus(papers)


def read_vocabulary(path: PathLike, *, encoding: str = "utf-8") -> Vocabulary:
    """Read a vocabulary table, a MAPLE label file or the labels of a MAPLE folder."""
    file = located(path, encoding)
    if file and file.is_dir() and not (file := folders.maple_labels(file)):
        raise InputError(path, "this folder has no labels.txt. Name the vocabulary file itself")
    try:
        with closing(_file_records("labels", file, encoding)) as labels:
            return Vocabulary(_noting_nameless(labels, file))
    except InputError:
        raise
    except PapertagError as error:
        raise InputError(name_of(file), str(error)) from error


def find_vocabulary(*paper_paths: PathLike) -> Path | None:
    """The label file of the MAPLE folder among the inputs, if there is exactly one."""
    files = {
        folders.maple_labels(path) for path in map(Path, paper_paths) if folders.maple_papers(path)
    }
    return files.pop() if len(files) == 1 else None


def read_tags(path: PathLike, *, encoding: str = "utf-8") -> Iterator[TaggedPaper]:
    """Stream a tags file. A paper's tags keep the file's order, whatever their scores."""
    return _file_records("tags", located(path, encoding), encoding)


# An input as it was named, and the files that it stands for. None is standard input.
_Input = tuple[Path | None, Sequence[Path | None]]


def _inputs(paths: Sequence[PathLike], encoding: str) -> list[_Input]:
    given = [located(path, encoding) for path in paths]
    if not given:
        raise PapertagError("name at least one file or folder of papers")
    if given.count(None) > 1:
        raise PapertagError("standard input (-) can be read only once")
    try:
        return [(p, folders.paper_files(p) if p and p.is_dir() else [p]) for p in given]
    except OSError as error:
        raise InputError(error.filename, f"cannot be read: {error.strerror}") from error


def _papers(inputs: list[_Input], encoding: str, allow_empty: bool) -> Generator[Paper, None, None]:
    with _task("papers", [file for _, files in inputs for file in files]) as advance:
        for given, files in inputs:
            paper, skipped = None, []
            for file in files:
                with opened(file, encoding, advance) as source:
                    if file != given and not registry.recognise("papers", source.head):
                        skipped.append(name_of(file))
                        continue
                    for paper in _records("papers", source):
                        yield paper
            if skipped:
                count = counted(len(skipped), "file")
                log.warning(
                    "Skipped %s in no known format of papers, or in another --encoding: %s",
                    count,
                    some(skipped),
                )
            if paper is None and not allow_empty:
                raise InputError(name_of(given), "there are no papers in it")


def _file_records(kind: str, file: Path | None, encoding: str) -> Generator[Any, None, None]:
    with _task(kind, [file]) as advance, opened(file, encoding, advance) as source:
        yield from _records(kind, source)


def _records(kind: str, source: Source) -> Iterator[Any]:
    if reader := registry.recognise(kind, source.head):
        return getattr(registry.load(reader.module), f"read_{kind}")(source)
    # Decoding comes first, because a wrong encoding is the more useful thing to be told.
    start = next(filter(None, map(str.strip, source.chunks())), "")
    if not start:
        return iter(())
    known = ", ".join(reader.name for reader in registry.READERS[kind])
    cause = f"it starts with {start[:40]!r}, which is no known format of {kind}. Known are: {known}"
    raise source.error(cause + (". If it is text, name its --encoding" if "\0" in start else ""))


def _noting_nameless(labels: Iterator[Label], file: Path | None) -> Iterator[Label]:
    """A label with no name is often no label at all, but a total or a note under the table."""
    nameless = []
    for label in labels:
        if not label.name and not label.names:
            nameless.append(label.id)
        yield label
    if nameless:
        count = counted(len(nameless), "label")
        log.warning(
            "%s has %s with no name, so the id serves: %s", name_of(file), count, some(nameless)
        )


def _task(kind: str, files: Sequence[Path | None]) -> AbstractContextManager[progress.Advance]:
    sizes = [file.stat().st_size for file in files if file and file.is_file()]
    return progress.task(f"Reading {kind}", sum(sizes) if len(sizes) == len(files) else None)
