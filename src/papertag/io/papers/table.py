"""Papers from a table with one paper a row, in a file or in memory.

`headings` finds the columns for each field, and `cells` parses their values. A cell that fills no
field stays in the paper's `extra`, under its heading.
"""

import logging
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import polars as pl

from papertag.data import identifiers, placeholders
from papertag.data.corpus import Paper
from papertag.data.identifiers import Entity
from papertag.errors import format_count
from papertag.io import fields
from papertag.io.label_choice import AUTHOR_KEYWORDS, GENERATED_KEYWORDS
from papertag.io.papers import cells, databases, headings, subjects
from papertag.io.papers.headings import ChosenHeadings, ColumnGroup
from papertag.io.source import InputFile, input_name
from papertag.io.tables import (
    Row,
    RowConverter,
    Table,
    fold_heading,
    in_memory,
    read_table,
)
from papertag.io.tables.reading import convert_tables
from papertag.storage import scratch

log = logging.getLogger(__name__)

LABELS = "labels"

# The first column of these fields that is not empty throughout gives the labels.
_LABEL_FIELDS = (LABELS, "topics", "concepts", "mesh", "subjects", "categories")
# Few of IEEE Xplore's papers have MeSH terms, and all have IEEE's.
_IEEE_LABEL_FIELDS = (LABELS, "topics", "concepts", "subjects", "mesh", "categories")
_LIST_FIELDS = frozenset(
    {*_LABEL_FIELDS, "keywords", "automatic_keywords", "authors", "references", "rejected"}
)
# These say more than the paper's fields do, so they stay in `extra` too.
_KEPT_IN_EXTRA = frozenset({"date", "issn", "eissn", "number"})
# These are used, though they fill no field themselves.
_AUXILIARY_COLUMNS = (
    *databases.OPENALEX_NAME_COLUMNS.values(),
    "concepts.score",
    "mesh.is_major_topic",
    "abstract_inverted_index",
)
_EMBASE_DATE = ". Date of Publication:"
_EMBASE_ISSUE = re.compile(r" \(\d{4}\).*")
_EMBASE_FIELD_A_ROW = re.compile(
    r'^"?TITLE"?[,;\t].*\n(?:.*\n){0,3}"?(?:AUTHOR NAMES|SOURCE|ABSTRACT)"?[,;\t]', re.M
)
_HELD_IN_MEMORY = 16_000_000  # bytes

# A row's labels in each of the layout's `label_columns`, or None where it has none.
_LabelLists = list[list[str] | None]


class _PendingPaper(NamedTuple):
    """A paper, before it is known which of its table's columns gives the labels."""

    layout: "_Layout"
    paper: Paper
    label_lists: _LabelLists


def read_papers(source: InputFile) -> Iterator[Paper]:
    if _EMBASE_FIELD_A_ROW.search(source.head, 0, 20_000):
        raise source.error(
            'this Embase export has one field a row. Export it with "Fields by column", or as RIS'
        )

    def score_header(row: list[str]) -> int:
        return headings.score_header(row, source.options.columns)

    tables = read_table(source, score_header, joined=True, align_row=databases.align_scopus_row)
    yield from _papers_in(tables, source)


def papers_from_frame(frame: pl.DataFrame, source: InputFile) -> Iterator[Paper]:
    """The papers in some rows of a Parquet file."""
    return _papers_in([in_memory.table_of_frame(frame)], source)


def papers_from_table(table: Table, made_up_id: Callable[[int], str]) -> Iterator[Paper]:
    """The papers in a table that is in no file, such as a DataFrame. They are not cleaned yet.

    `made_up_id` takes the number of a row, from 1, that has neither an id nor a DOI.

    >>> table = in_memory.table_of_mappings([{"Article Title": "Roots", "Tags": "soil; maize"}])
    >>> [(paper.id, paper.title, paper.labels) for paper in papers_from_table(table, str)]
    [('1', 'Roots', ['soil', 'maize'])]
    """
    layout = _Layout(table.header, {}, None, made_up_id)
    yield from _assign_labels(in_memory.convert_table(table, lambda _: layout.convert), layout)
    _warn_of_bad_dates([layout], "The table")


def _papers_in(tables: Iterable[Table], source: InputFile) -> Iterator[Paper]:
    layouts: list[_Layout] = []

    def make_converter(header: list[str]) -> RowConverter[_PendingPaper]:
        options = source.options
        layouts.append(_Layout(header, options.columns, options.labels, source.made_up_id))
        return layouts[-1].convert

    pending = convert_tables(source, tables, make_converter)
    for layout, group in groupby(pending, lambda pending_paper: pending_paper.layout):
        yield from _assign_labels(group, layout)
    unused = chain.from_iterable(layout.unused_columns() for layout in layouts)
    source.unused_columns = list(dict.fromkeys([*source.unused_columns, *unused]))
    _warn_of_bad_dates(layouts, input_name(source.path))


def _assign_labels(pending: Iterable[_PendingPaper], layout: "_Layout") -> Iterator[Paper]:
    """Every paper takes its labels from the same column: the best one that is ever filled.

    So while only a lesser column has been filled, papers are held back, on disk if they are many.
    """
    pending = iter(pending)
    best = none_filled = len(layout.label_columns)
    with SpooledTemporaryFile(_HELD_IN_MEMORY) as file:
        held = 0
        for _, paper, label_lists in pending:
            filled = (position for position, labels in enumerate(label_lists) if labels)
            best = min(best, next(filled, best))
            if best == none_filled:
                yield layout.with_labels(paper, label_lists, 0) if label_lists else paper
                continue
            with scratch.explain_write_errors():
                pickle.dump((paper, label_lists), file)
            held += 1
            if best == 0:
                break
        with scratch.explain_write_errors():
            file.seek(0)
        for _ in range(held):
            paper, label_lists = pickle.load(file)
            yield layout.with_labels(paper, label_lists, best)
    for _, paper, label_lists in pending:
        yield layout.with_labels(paper, label_lists, best)
    if best != none_filled:
        layout.used_columns.update(layout.label_columns[best].group)


def _warn_of_bad_dates(layouts: list["_Layout"], origin: str) -> None:
    if affected := [layout for layout in layouts if layout.bad_dates]:
        log.warning(
            "%s: found no four-digit year for %s, the first in %r",
            origin,
            format_count(sum(layout.bad_dates for layout in affected), "paper"),
            affected[0].first_bad_date,
        )


class _LabelColumn(NamedTuple):
    field: str
    group: ColumnGroup


class _Layout:
    """Makes papers of the rows under one header, and notes what it could not use.

    `label_option` is the user's `labels`. It may name any column, which then goes to `extra` as
    a list, whatever else it serves for. The step that applies that option takes it from there.
    """

    def __init__(
        self,
        header: list[str],
        chosen: ChosenHeadings,
        label_option: str | None,
        made_up_id: Callable[[int], str],
    ) -> None:
        self._header = header
        self._made_up_id = made_up_id
        self._chosen_fields = set(map(headings.field_name, chosen))
        self._columns = headings.columns_by_field(header, chosen)
        keys = {heading: headings.group_key(heading) for heading in header}

        self.label_columns: list[_LabelColumn] = []
        for field in _IEEE_LABEL_FIELDS if "ieeeterms" in keys.values() else _LABEL_FIELDS:
            groups = self._columns.pop(field, [])
            self.label_columns += [_LabelColumn(field, group) for group in groups]
        if LABELS in self._chosen_fields:
            del self.label_columns[1:]

        self._requested_name = label_option or LABELS
        requested_key = fold_heading(self._requested_name)
        self._requested_group: ColumnGroup = []
        if requested_key not in (LABELS, "keywords"):
            self._requested_group = headings.matching_headings(self._requested_name, header)
        self._requests_keywords = self._requested_group in self._columns.get("keywords", [])

        self._splitters = databases.splitters_for(keys)
        self._thesauri = databases.dspace_thesauri(keys)
        self._thesaurus_columns = set(chain.from_iterable(self._thesauri.values()))
        self._has_openalex_labels = not databases.OPENALEX_NAME_COLUMNS.keys().isdisjoint(header)
        self._has_provenance = any(name.startswith(subjects.PROVENANCE_FIELD) for name in header)
        self._keywords_aside = self._key_for_revealing_keywords()
        # Annif's corpus may have a whole text beside the abstract.
        other_abstracts = [group[0] for group in self._columns.get("abstract", [])[1:]]
        self._text_column = next((name for name in other_abstracts if keys[name] == "text"), "")

        self._filled_columns: set[str] = set()
        self.used_columns = {*self._requested_group, *_AUXILIARY_COLUMNS}
        for groups in self._columns.values():
            self.used_columns.update(*groups)
        for field, group in self.label_columns:
            if field == requested_key and field != LABELS:
                self.used_columns.update(group)
        self.bad_dates, self.first_bad_date = 0, ""

    def unused_columns(self) -> list[str]:
        """The headings that have cells under them, and fill no field."""
        unused = self._filled_columns - self.used_columns
        return [heading for heading in self._header if heading in unused]

    def convert(self, row: Row, number: int) -> _PendingPaper:
        if self._has_provenance:
            row = subjects.without_machine_subjects(row)
        self._filled_columns.update(row)
        extra = dict(row)  # what fills a field is taken out below
        if self._splitters:
            row = row | {
                heading: split(row[heading])
                for heading, split in self._splitters.items()
                if type(row.get(heading)) is str
            }
        values, origins = self._field_values(row)
        doi = identifiers.doi(cells.text(values.get("doi"), "doi"))
        references, are_plain_ids = cells.references(values.get("references"))
        venue, embase_date = _venue(values)
        year = self._year(values, embase_date)
        body = cells.body(values["body"]) if "body" in values else None
        language = cells.language(values["language"]) if "language" in values else None
        rejected = self._rejected(values, extra) if "rejected" in self._columns else None
        is_understood = {
            "references": are_plain_ids,
            "year": year,
            "doi": doi,
            "body": body,
            "language": language,
            "rejected": rejected is not None,
            "authors": not cells.has_affiliations(values.get("authors")),
        }
        for field, group in origins.items():
            if field not in _KEPT_IN_EXTRA and is_understood.get(field, True):
                for heading in group:
                    extra.pop(heading, None)
        abstract = self._abstract(values, extra)
        label_lists = self._label_lists(row, extra)
        self._add_other_labels(row, extra)
        keywords = self._keywords(values, extra)
        paper_id = (
            cells.identifier(values.get("id"), "id")
            or doi
            or cells.identifier(values.get("number"), "id")
            or self._made_up_id(number)
        )
        paper = Paper(
            paper_id,
            cells.text(values.get("title"), "title"),
            abstract,
            body=body,
            language=language,
            doi=doi,
            year=year,
            venue=venue,
            authors=_authors(values),
            references=references,
            keywords=keywords,
            extra=fields.extra(extra),
        )
        # Set afterwards, since the paper has no labels yet and would count as partly reviewed.
        if rejected:
            paper.rejected = rejected
        if "partly_reviewed" in values:
            paper.partly_reviewed = fields.flag(values["partly_reviewed"], "partly_reviewed")
        return _PendingPaper(self, paper, label_lists)

    def with_labels(self, paper: Paper, label_lists: _LabelLists, position: int) -> Paper:
        """The paper, given the labels of the label column at `position`."""
        paper.labels = label_lists[position]
        if self._thesauri and self.label_columns[position].group[0] not in self._thesaurus_columns:
            paper.extra |= paper.extra.pop("thesauri")  # they are not the labels' thesauri
        return paper

    def _key_for_revealing_keywords(self) -> str | None:
        """Where in `extra` the keywords go if, as evidence, they would give the labels away."""
        keyword_headings = set(chain.from_iterable(self._columns.get("keywords", [])))
        if any(keyword_headings.intersection(group) for _, group in self.label_columns):
            return AUTHOR_KEYWORDS
        if self._has_openalex_labels and "keywords.display_name" in keyword_headings:
            return GENERATED_KEYWORDS
        return None

    def _field_values(self, row: Row) -> tuple[Row, dict[str, ColumnGroup]]:
        """Each field's value from the first of its groups that has one, and the columns taken."""
        values, origins = {}, {}
        for field, groups in self._columns.items():
            for group in groups:
                if len(group) == 1:  # the usual case, kept quick
                    cell = row.get(group[0])
                    if cell is None or not _has_value(cell, field):
                        continue
                    values[field], origins[field] = cell, group
                    break
                filled = [name for name in group if name in row and _has_value(row[name], field)]
                if not filled:
                    continue
                if len(filled) > 1 and (field in _LIST_FIELDS or field in self._chosen_fields):
                    values[field] = _join_cells([row[name] for name in filled], field)
                else:
                    del filled[1:]  # translations or repeats, which stay in `extra`
                    values[field] = row[filled[0]]
                origins[field] = filled
                break
        return values, origins

    def _abstract(self, values: Row, extra: Row) -> str | None:
        abstract = cells.text(values.get("abstract"), "abstract")
        if abstract and self._text_column:
            text = cells.text(extra.pop(self._text_column, None), "text")
            if text:
                return text if abstract in text else f"{abstract}\n\n{text}"
        return abstract or fields.abstract_from_index(extra.pop("abstract_inverted_index", None))

    def _keywords(self, values: Row, extra: Row) -> list[str]:
        keywords = cells.keywords(values["keywords"]) if "keywords" in values else []
        if "automatic_keywords" in values:
            keywords += cells.ids(values["automatic_keywords"], "keywords")
        keywords = list(dict.fromkeys(keywords))
        if keywords and self._keywords_aside:
            extra[self._keywords_aside] = keywords
            return []
        return keywords

    def _rejected(self, values: Row, extra: Row) -> list[str] | None:
        for heading in chain.from_iterable(self._columns["rejected"]):
            if extra.get(heading) == []:
                del extra[heading]
        if "rejected" in self._chosen_fields:
            return cells.ids(values.get("rejected"), "rejected")
        return cells.rejected(values.get("rejected"))

    def _label_lists(self, row: Row, extra: Row) -> _LabelLists:
        """The labels in each label column. `extra` gains each field's first, to choose from."""
        label_lists = []
        by_field: Row = {}
        for field, group in self.label_columns:
            labels = _labels(row, group, field)
            label_lists.append(labels)
            if labels is not None and field not in by_field:
                by_field[field] = labels
                for heading in group:
                    extra.pop(heading, None)
        by_field.pop(LABELS, None)
        extra |= by_field
        return label_lists

    def _add_other_labels(self, row: Row, extra: Row) -> None:
        """Put into `extra` DSpace's thesauri, the requested column and OpenAlex's label names."""
        if self._thesauri:
            by_code = {code: _labels(row, group, code) for code, group in self._thesauri.items()}
            extra["thesauri"] = {code: labels for code, labels in by_code.items() if labels}
        if group := self._requested_group:
            requested = _labels(row, group, self._requested_name)
            if requested is not None:
                if self._requests_keywords:
                    requested = _join_cells([row.get(heading) for heading in group], "keywords")
                for heading in group:
                    extra.pop(heading, None)
                extra[self._requested_name] = requested
        if self._has_openalex_labels:
            extra |= databases.openalex_label_details(row)

    def _year(self, values: Row, embase_date: str | None) -> int | None:
        dates = [cells.text(values[field], field) for field in ("year", "date") if field in values]
        for date in filter(None, [*dates, embase_date]):
            is_compact = len(date) == 8 and date.isdigit()  # such as 19980301
            if year := fields.year_in(date[:4] if is_compact else date):
                return year
        if dates:
            self.bad_dates += 1
            self.first_bad_date = self.first_bad_date or dates[0] or ""
        return None


# The values of fields


def _has_value(cell: Any, field: str) -> bool:
    if type(cell) is not str:
        return bool(cell != [])
    if field in ("id", "doi", "number") and cell in placeholders.IDS:
        return False
    return cells.text(cell, field) is not None


def _join_cells(filled: list[Any], field: str) -> Any:
    """One value from the cells of several columns."""
    if field == "authors":
        return [name for cell in filled for name in cells.author_names(cell)]
    if field == "keywords":
        return [keyword for cell in filled for keyword in cells.keywords(cell)]
    if field in _LIST_FIELDS:
        return [part for cell in filled for part in cells.parts(cell, field)]
    return cells.text(filled, field)


def _labels(row: Row, group: ColumnGroup, field: str) -> list[str] | None:
    if group == ["concepts.id"] and "concepts.id" in row:
        return databases.openalex_concepts(row)
    lists = [cells.labels(row[heading], field) for heading in group if heading in row]
    if len(lists) == 1:
        return lists[0]
    return list(dict.fromkeys(chain.from_iterable(filter(None, lists)))) or None


def _venue(values: Row) -> tuple[Entity | None, str | None]:
    """The venue, and the date that Embase writes after its name."""
    name, date = cells.text(values.get("venue"), "venue"), None
    if name and _EMBASE_DATE in name:
        name, _, date = name.partition(_EMBASE_DATE)
        name = _EMBASE_ISSUE.sub("", name)
    if key := cells.identifier(values.get("venue_key"), "venue.id"):
        return Entity(key, name), date
    issns = []
    for field in ("issn", "eissn"):
        if field in values:
            issn = cells.text(values[field], field) or ""
            # A spreadsheet takes an ISSN with no hyphen for a number, and drops its leading zeros.
            issns.append(issn.zfill(8) if issn.isdigit() else issn)
    if not name and not issns:
        return None, date
    return identifiers.venue(name, issns), date


def _authors(values: Row) -> list[Entity]:
    names = cells.author_names(values.get("authors"))
    keys = cells.parts(values.get("author_keys"), "authors.id")
    if any(keys):
        return [Entity(key, name) for key, name in cells.pair_up(keys, names) if key]
    if "orcids" not in values:
        return list(filter(None, map(identifiers.written_author, names)))
    pairs = cells.pair_up(names, cells.parts(values["orcids"], "orcids"))
    return list(filter(None, (identifiers.written_author(name, orcid) for name, orcid in pairs)))
