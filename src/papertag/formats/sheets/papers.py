"""Papers from a table with one a row."""

import logging
from collections.abc import Iterator
from typing import Any

from papertag.core import identity
from papertag.core.errors import counted
from papertag.core.paper import Entity, Paper
from papertag.formats import fields
from papertag.formats.sheets import cells, headings, opening
from papertag.formats.sheets.opening import Row
from papertag.formats.source import Source, name_of

log = logging.getLogger(__name__)

LABELS = "labels"

# Without a column of labels, the first of these that the table has serves as one.
_CANDIDATES = ("topics", "concepts", "keywords", "mesh", "subjects", "categories")
_KEPT = ("date", "issn", "eissn")  # these say more than the paper's fields do
# OpenAlex gives the names of labels in columns of their own.
_NAMES = {
    "topics.id": "topics.display_name",
    "primary_topic.id": "primary_topic.display_name",
    "concepts.id": "concepts.display_name",
    "mesh.descriptor_ui": "mesh.descriptor_name",
    "labels.id": "labels.name",
}


def read_papers(source: Source) -> Iterator[Paper]:
    undated: list[str] = []
    textless = 0
    for paper in opening.read(
        source,
        lambda row: headings.paper_fit(row, source.options.columns),
        lambda header: _Layout(header, source, undated).paper,
    ):
        textless += not (paper.title or paper.abstract)
        yield paper
    if textless:  # such as a total or a note under the table
        message = "%s: no title or abstract in %s"
        log.warning(message, name_of(source.path), counted(textless, "row"))
    if undated:
        log.warning(
            "%s: found no four-digit year for %s, the first in %r",
            name_of(source.path),
            counted(len(undated), "paper"),
            undated[0],
        )


class _Layout:
    """Makes papers of the rows under one header, and notes the dates that it cannot read."""

    def __init__(self, header: list[str], source: Source, undated: list[str]) -> None:
        self._columns = headings.paper_columns(header, source.options.columns)
        self._undated = undated
        self._made_up_id = source.made_up_id
        self._usual = next((f for f in (LABELS, *_CANDIDATES) if f in self._columns), LABELS)
        self._used = {heading for field, heading in self._columns.items() if field not in _KEPT}
        # The column that --labels names goes to `extra` as a list, whatever else it serves for.
        wanted = headings.key(source.options.labels or LABELS)
        self._wanted = [name for name in header if headings.key(name) == wanted != LABELS]

    def paper(self, row: Row, number: int) -> Paper:
        own = {field: row[heading] for field, heading in self._columns.items() if heading in row}
        extra = {heading: cell for heading, cell in row.items() if heading not in self._used}
        doi = identity.doi(cells.text(own.get("doi"), "doi"))
        references, are_ids = cells.references(own.get("references"))
        year = self._year(own)
        for field, understood in (("references", are_ids), ("year", year), ("doi", doi)):
            if field in own and not understood:
                extra[self._columns[field]] = own[field]
        extra |= {name: cells.labels(row[name], name) for name in self._wanted if name in row}
        candidates = _label_lists(own | _scored_concepts(row))
        extra |= {field: found for field, found in candidates.items() if field != LABELS}
        extra |= _openalex_labels(row)
        return Paper(
            cells.identifier(own.get("id"), "id") or doi or self._made_up_id(number),
            cells.prose(own.get("title"), "title"),
            cells.prose(own.get("abstract"), "abstract")
            or fields.uninverted(extra.pop("abstract_inverted_index", None)),
            doi=doi,
            year=year,
            venue=_venue(own),
            authors=_authors(own),
            references=references,
            labels=candidates.get(self._usual),
            extra=fields.extra(extra),
        )

    def _year(self, own: Row) -> int | None:
        dates = list(filter(None, (cells.text(own.get(f), f) for f in ("year", "date"))))
        for date in dates:
            if year := fields.year_in(date[:4] if len(date) == 8 and date.isdigit() else date):
                return year
        self._undated += dates[:1]
        return None


def _label_lists(own: Row) -> dict[str, list[str]]:
    lists = {
        field: found
        for field in (LABELS, *_CANDIDATES)
        if field in own and (found := cells.labels(own[field], field)) is not None
    }
    if more := cells.ids(own.get("automatic_keywords"), "keywords"):
        lists["keywords"] = list(dict.fromkeys(lists.get("keywords", []) + more))
    return lists


def _scored_concepts(row: Row) -> Row:
    """In OpenAlex, a score of zero marks a mere ancestor of a concept that was found."""
    if "concepts.id" not in row:
        return {}
    pairs = _in_step(cells.ids(row["concepts.id"], "concepts"), _values(row, "concepts.score"))
    return {"concepts": [concept for concept, score in pairs if score not in ("0", "0.0")]}


def _values(row: Row, heading: str) -> list[str]:
    """A list of numbers or of flags, as text in lower case."""
    cell = row.get(heading, [])
    return [str(value).lower() for value in (cell if type(cell) is list else str(cell).split("|"))]


def _openalex_labels(row: Row) -> dict[str, Any]:
    names = {
        cells.identifier(label, ids): name
        for ids, written in _NAMES.items()
        if ids in row
        for label, name in _in_step(cells.parts(row[ids], ids), cells.parts(row.get(written), ids))
        if label and name
    }
    found: dict[str, Any] = {"label_names": names} if names else {}
    if flags := _values(row, "mesh.is_major_topic"):
        pairs = _in_step(cells.parts(row.get("mesh.descriptor_ui"), "mesh"), flags)
        major = (label for label, flag in pairs if label and flag == "true")
        found["major_mesh"] = list(dict.fromkeys(major))
    return found


def _venue(own: Row) -> Entity | None:
    name = cells.text(own.get("venue"), "venue")
    if key := cells.identifier(own.get("venue_key"), "venue.id"):
        return Entity(key, name)
    issns = (cells.text(own.get(field), field) or "" for field in ("issn", "eissn"))
    # A spreadsheet takes an ISSN with no hyphen for a number, and drops its leading zeros.
    return identity.venue(name, (issn.zfill(8) if issn.isdigit() else issn for issn in issns))


def _authors(own: Row) -> list[Entity]:
    names = cells.names(own.get("authors"))
    if any(keys := cells.parts(own.get("author_keys"), "authors.id")):
        return [Entity(key, name) for key, name in _in_step(keys, names) if key]
    pairs = _in_step(names, cells.parts(own.get("orcids"), "orcids"))
    return [author for name, orcid in pairs if (author := identity.written_author(name, orcid))]


def _in_step(items: list[Any], partners: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Lists of unequal length cannot be paired safely, so then no item has a partner."""
    fits = len(partners) == len(items)
    return zip(items, partners if fits else [None] * len(items), strict=True)
