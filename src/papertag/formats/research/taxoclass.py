"""TaxoClass: texts in corpus.txt, and their classes in doc2labels.txt beside it."""

import logging
from collections.abc import Iterator

from papertag.core.errors import PapertagError, counted, some
from papertag.core.paper import Paper
from papertag.formats import fields, folders
from papertag.formats.research import beside
from papertag.formats.source import Source, opened

log = logging.getLogger(__name__)

LABELS = "labels"


def read_papers(source: Source) -> Iterator[Paper]:
    classes = _classes(source)
    label_file = source.path and folders.maple_labels(source.path)
    names = beside.spaced(beside.names(source, label_file, 1))
    unmatched = dict.fromkeys(classes)

    def paper(line: str) -> Paper:
        key, tab, text = line.partition("\t")
        if not tab:
            raise PapertagError("expected a document's id, a tab and its text")
        key = fields.required(key, "id")
        unmatched.pop(key, None)
        labels = classes.get(key)
        named = {label: names[label] for label in labels or () if label in names}
        extra = {"label_names": named} if named else {}
        return Paper(key, None, text.strip() or None, labels=labels, extra=extra)

    yield from source.converted(((n, line) for n, line in source.lines() if line.strip()), paper)
    if unmatched:
        count = counted(len(unmatched), "document")
        log.warning("%s lacks %s of doc2labels.txt: %s", source.path, count, some(unmatched))


def _classes(source: Source) -> dict[str, list[str]]:
    if not (path := beside.file(source, "doc2labels.txt")):
        return {}
    with opened(path, source.options) as table:
        rows = (line.replace(",", " ").split() for _, line in table.lines())
        return {row[0]: row[1:] for row in rows if row}
