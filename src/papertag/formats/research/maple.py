"""The MAPLE benchmark: papers as JSON lines, with names and labels in tables beside them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from papertag.core.errors import PapertagError
from papertag.core.paper import Entity, Paper
from papertag.core.vocabulary import Label
from papertag.formats import fields, folders, json_lines
from papertag.formats.source import Source, opened

_KEYS = frozenset(
    {"paper", "doi", "year", "venue", "author", "reference", "label"}
    | {"title", "title_raw", "abstract", "abstract_raw"}
)


def read_papers(source: Source) -> Iterator[Paper]:
    venues = _names(source, "venues.txt", column=2)
    authors = _names(source, "authors.txt", column=2)
    label_names = _names(source, "labels.txt", column=1)

    def paper(record: dict[str, Any]) -> Paper:
        fields.respell(record, _KEYS)
        take = record.pop
        venue = fields.text(take("venue", None), "venue")
        author_ids = fields.ids(take("author", None), "author")
        labels = fields.labels(take("label", None), "label")
        if label_names and labels:
            record["label_names"] = {key: label_names[key] for key in labels if key in label_names}
        return Paper(
            fields.required(take("paper", None), "paper"),
            _original(record, "title", "title_raw"),
            _original(record, "abstract", "abstract_raw"),
            doi=fields.text(take("doi", None), "doi"),
            year=fields.year(take("year", None), "year"),
            venue=Entity(venue, venues.get(venue)) if venue else None,
            authors=[Entity(key, authors.get(key)) for key in author_ids],
            references=fields.ids(take("reference", None), "reference"),
            labels=labels,
            extra=fields.extra(record),
        )

    return json_lines.read(source, paper)


def read_labels(source: Source) -> Iterator[Label]:
    """Either label file of a MeSH folder gives the headings of one with the synonyms of both."""
    labels = list(_labels(source))
    own_name = source.path.name.removesuffix(".gz") if source.path else None
    if own_name == "labels.txt":
        return _merged(labels, _labels_beside(source, "labels_mesh.txt"))
    if own_name == "labels_mesh.txt":
        return _merged(_labels_beside(source, "labels.txt"), labels)
    return iter(labels)


def _original(record: dict[str, Any], normalised: str, raw: str) -> str | None:
    fallback = record.pop(normalised, None)
    return fields.text(record.pop(raw, None), raw) or fields.text(fallback, normalised)


def _beside(source: Source, name: str) -> Path | None:
    return folders.file_in(source.path.parent, name) if source.path else None


def _rows(source: Source) -> Iterator[tuple[int, list[str]]]:
    """MAPLE's tables have tabs, and neither a header nor quoting."""
    for number, line in source.lines():
        if line := line.rstrip():
            yield number, line.split("\t")


def _names(source: Source, table: str, column: int) -> dict[str, str]:
    """Names by id, from `column` or the last one before it."""
    if not (path := _beside(source, table)):
        return {}
    with opened(path, source.options) as names:
        rows = (row[: column + 1] for _, row in _rows(names))
        return {row[0].strip(): row[-1].strip() for row in rows if len(row) > 1}


def _labels(source: Source) -> Iterator[Label]:
    """After the id and name comes a layer if most rows have one, and synonyms otherwise."""
    rows = list(_rows(source))
    layered = 2 * sum(len(row) == 3 and row[2].strip().isdecimal() for _, row in rows) >= len(rows)
    for number, row in rows:
        if len(row) < 2 or not row[0].strip() or (layered and len(row) > 3):
            expected = "id, name and layer" if layered else "id and name"
            raise source.error(f"expected a label's {expected}, with tabs between", number)
        key, name, *rest = map(str.strip, row)
        try:
            level = fields.level("".join(rest)) if layered else None
        except PapertagError as error:
            raise source.error(str(error), number) from error
        yield Label(key, name, level=level, synonyms=[] if layered else list(filter(None, rest)))


def _labels_beside(source: Source, name: str) -> list[Label]:
    if not (path := _beside(source, name)):
        return []
    with opened(path, source.options) as other:
        return list(_labels(other))


def _merged(headings: list[Label], entry_terms: list[Label]) -> Iterator[Label]:
    synonyms = {label.id: label.synonyms for label in entry_terms}
    for label in headings:
        label.synonyms = [*label.synonyms, *synonyms.pop(label.id, ())]
        yield label
    yield from (label for label in entry_terms if label.id in synonyms)
