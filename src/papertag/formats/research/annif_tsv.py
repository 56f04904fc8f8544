"""Annif's short texts: one a line, then a tab and the URIs of its subjects."""

from collections.abc import Iterator

from papertag.core.errors import PapertagError
from papertag.core.paper import Paper
from papertag.formats import folders
from papertag.formats.source import Source

LABELS = "subjects"


def read_papers(source: Source) -> Iterator[Paper]:
    name = folders.plain_name(source.path) or "stdin"
    lines = ((number, line) for number, line in source.lines() if line.strip())
    records = ((number, (f"{name}:{n}", line)) for n, (number, line) in enumerate(lines, 1))
    return source.converted(records, lambda record: _paper(*record))


def _paper(key: str, line: str) -> Paper:
    text, tab, subjects = line.partition("\t")
    if '""' in text and text[0] == text[-1] == '"':  # as a spreadsheet saves quotes
        text = text[1:-1].replace('""', '"')
    uris = subjects.replace("<", " ").replace(">", " ").split()
    if stray := [uri for uri in uris if ":" not in uri and f"<{uri}>" not in subjects]:
        raise PapertagError(f"only URIs may follow the first tab, not {stray[0][:40]!r}")
    return Paper(key, None, text.strip() or None, labels=uris if tab else None)
