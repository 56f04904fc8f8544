"""Annif's full texts: one document a .txt file, with its subjects in a .tsv or .key file."""

from collections.abc import Iterator

from papertag.core.labelling import bare
from papertag.core.paper import Paper
from papertag.formats import folders
from papertag.formats.research import beside
from papertag.formats.source import MAX_RECORD_SIZE, TOO_LARGE, Source, opened

LABELS = "subjects"


def read_papers(source: Source) -> Iterator[Paper]:
    assert source.path, "only a file is recognised as such a document"
    paper = Paper(source.path.stem, None, whole_text(source).strip() or None)
    if path := folders.subject_file(source.path):
        with opened(path, source.options) as subjects:
            rows = [list(filter(str.strip, row)) for _, row in beside.rows(subjects)]
        paper.labels = [bare(row[0]) for row in rows]
        if names := {bare(row[0]): row[1].strip() for row in rows if len(row) > 1}:
            paper.extra["label_names"] = names
    yield paper


def whole_text(source: Source) -> str:
    text = ""
    for chunk in source.chunks():
        if len(text := text + chunk) > MAX_RECORD_SIZE:
            raise source.error(TOO_LARGE)
    return text
