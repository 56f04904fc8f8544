"""From a path to a vocabulary, whatever its format."""

import logging
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from papertag.core.errors import InputError, PapertagError, counted, some
from papertag.core.vocabulary import Label, Vocabulary
from papertag.formats import folders
from papertag.formats.options import Options
from papertag.formats.records import file_records
from papertag.formats.source import PathLike, located, name_of

log = logging.getLogger(__name__)


def read_vocabulary(
    path: PathLike, *, encoding: str = "utf-8", language: str | None = None
) -> Vocabulary:
    """Read a vocabulary table, a MAPLE label file or the labels of a MAPLE folder."""
    options = Options(encoding=encoding, language=language)
    file = located(path, encoding)
    if file and file.is_dir() and not (file := folders.maple_labels(file)):
        raise InputError(path, "this folder has no labels.txt. Name the vocabulary file itself")
    try:
        with closing(file_records("labels", file, options)) as labels:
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
