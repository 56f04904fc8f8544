"""Vocabularies as tables with one label a row: papertag's own format, and publishers'."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import polars as pl

from papertag.data.vocabulary import Label, Vocabulary, frame_of
from papertag.errors import InputError, Option, PapertagError, format_examples
from papertag.io import fields
from papertag.io.source import InputFile, input_name
from papertag.io.tables import Table, delimited, is_workbook, read_table
from papertag.io.tables.table import Record
from papertag.io.vocabularies import headings, openalex, outlines
from papertag.io.vocabularies.headings import NAME_PREFIX, ChosenHeadings, Columns

log = logging.getLogger(__name__)

_FIELDS = ("id", "name", "synonyms", "parents", "level", "description")
_OPTIONAL_FIELDS = ("retired", "notation", "replaced_by", "former_ids", "grouping")
_LIST_FIELDS = ("synonyms", "parents", "replaced_by", "former_ids")
# A list has bars between its members. A backslash escapes a bar or a backslash.
_LIST_MEMBER = re.compile(r"(?:\\[\\|]|[^|])+")
_ESCAPE = re.compile(r"\\([\\|])")
_NO_HEADER = (
    "no header names the columns id and name. Map other headings with: "
    "papertag vocab FILE --column id=HEADING --column name=HEADING --out labels.tsv"
)


# Reading


def has_header(source: InputFile) -> bool:
    """Whether a text has a header that is known as a vocabulary's."""
    return delimited.has_header(source, lambda row: _score_header(row, {}))


def read_labels(source: InputFile) -> Iterator[Label]:
    chosen = headings.check_chosen(source.options.columns)
    in_workbook = is_workbook(source)

    def score_header(row: list[str]) -> int:
        score = _score_header(row, chosen)
        # As text, a single column of names is a format of its own, which `outlines` reads.
        if not score and in_workbook and not chosen and _is_single_name_column(row):
            return 1
        return score

    for table in read_table(source, score_header):
        if table.is_guess and not in_workbook:
            raise _no_header_error(source, chosen)
        if not chosen and openalex.is_topic_header(table.header):
            lineages = _convert(source, table, openalex.topic_converter(table.header))
            yield from openalex.distinct_labels(lineages)
            continue
        columns = _checked_columns(source, table.header, chosen)
        converter = _RowConverter(table.header, columns)
        if columns.tiers:
            yield from outlines.build_hierarchy(_convert(source, table, converter.path_and_label))
        elif "id" in columns.by_field:
            yield from _convert(source, table, converter.label)
        else:
            yield from _merge_repeats(_convert(source, table, converter.label))


def _score_header(row: list[str], chosen: ChosenHeadings) -> int:
    if not chosen and openalex.is_topic_header(row):
        return len(row)
    return headings.score_header(row, chosen)


def _is_single_name_column(row: list[str]) -> bool:
    filled = list(filter(None, row))
    return len(filled) == 1 and outlines.NAME_HEADING.fullmatch(filled[0]) is not None


def _no_header_error(source: InputFile, chosen: ChosenHeadings) -> InputError:
    if not chosen:
        return source.error(_NO_HEADER)
    wanted = format_examples(chain.from_iterable(chosen.values()), 10)
    return source.error((Option("columns"), f": no header has {wanted}"))


def _checked_columns(source: InputFile, header: list[str], chosen: ChosenHeadings) -> Columns:
    """Refuses a header that cannot serve, and warns of the columns that are ignored."""
    listed = format_examples(filter(None, header), 20)
    if missing := headings.missing_headings(header, chosen):
        cause = f": the header has no {format_examples(missing)}. It has {listed}"
        raise source.error((Option("columns"), cause))
    if not chosen and _is_single_name_column(header):
        chosen = {"name": list(filter(None, header))}
    columns = headings.assign_columns(header, chosen)
    if not columns.has_names or not headings.score_header(header, chosen):
        raise source.error(f"its headings are {listed}, and {_NO_HEADER}")
    if repeated := headings.repeated_headings(header, columns):
        raise source.error(f"the header repeats {format_examples(repeated)}")
    used = columns.used
    if unused := [name for column, name in enumerate(header) if name and column not in used]:
        log.warning(
            "%s: ignored the columns %s. papertag vocab --column maps one to: %s",
            input_name(source.path),
            format_examples(unused, 10),
            headings.FIELD_LIST,
        )
    return columns


def _convert(
    source: InputFile, table: Table, convert: Callable[[list[str]], Record]
) -> Iterator[Record]:
    for line, cells in table.rows:
        try:
            yield convert(cells if table.is_text else list(map(_format_cell, cells)))
        except PapertagError as error:
            raise source.error(error.message, line) from error


class _RowConverter:
    """Makes labels of the rows under one header, which it must get in their order."""

    def __init__(self, header: list[str], columns: Columns) -> None:
        self._tiers = columns.tiers
        self._previous_names: list[str] = []  # in the tiers
        self._first_columns = {field: group[0] for field, group in columns.by_field.items()}
        self._name_fields = [field for field in columns.by_field if field.startswith(NAME_PREFIX)]
        self._has_optional_fields = not columns.by_field.keys().isdisjoint(_OPTIONAL_FIELDS)
        # The fields that are not written as papertag writes them: those in several columns, and
        # lists under a publisher's heading, in which semicolons and line breaks separate too.
        self._irregular_fields = {
            field: group
            for field, group in columns.by_field.items()
            if len(group) > 1 or (field in _LIST_FIELDS and header[group[0]].lower() != field)
        }

    def label(self, cells: list[str]) -> Label:
        values = {field: cells[column] for field, column in self._first_columns.items()}
        for field, group in self._irregular_fields.items():
            filled = [cells[column] for column in group if cells[column]]
            if field in _LIST_FIELDS:
                values[field] = re.sub("[;\n]", "|", "|".join(filled))
            else:
                values[field] = " ".join(filled)
        name = values.get("name", "")
        names = {
            field.removeprefix(NAME_PREFIX): values[field]
            for field in self._name_fields
            if values[field]
        }
        if self._tiers:
            label_id = values.get("id", "")
        elif "id" in values:
            label_id = fields.required(values["id"], "id")
        else:
            label_id = fields.required(name or next(iter(names.values()), ""), "name")
        label = Label(
            label_id,
            name,
            names=names,
            synonyms=_parse_list(values.get("synonyms")),
            description=values.get("description") or None,
            parents=_parse_list(values.get("parents")),
            level=fields.level(values.get("level", "")),
        )
        if self._has_optional_fields:
            label.retired = fields.flag(values.get("retired"), "retired")
            label.notation = values.get("notation") or None
            label.replaced_by = _parse_list(values.get("replaced_by"))
            label.former_ids = _parse_list(values.get("former_ids"))
            label.grouping = fields.flag(values.get("grouping"), "grouping")
        return label

    def path_and_label(self, cells: list[str]) -> tuple[outlines.NamePath, Label]:
        """The names in the tiers, and the label. Empty cells on the left repeat the row above."""
        names = [cells[column] for column in self._tiers]
        first = next((depth for depth, name in enumerate(names) if name), None)
        if first is None:
            raise PapertagError("this row has no name in any level column")
        if self._previous_names:
            names[:first] = self._previous_names[:first]
        self._previous_names = names
        return tuple(filter(None, names)), self.label(cells)


def _merge_repeats(labels: Iterable[Label]) -> Iterable[Label]:
    """A table with no ids lists a name once for each of its parents. Any row may add to it."""
    merged: dict[str, Label] = {}
    for label in labels:
        first = merged.setdefault(label.id, label)
        if first is not label:
            first.parents = [*first.parents, *label.parents]
            first.synonyms = list(dict.fromkeys([*first.synonyms, *label.synonyms]))
            first.names = {**label.names, **first.names}
            first.description = first.description or label.description
            first.notation = first.notation or label.notation
            first.retired = first.retired or label.retired
            first.grouping = first.grouping or label.grouping
            first.replaced_by = fields.distinct([*first.replaced_by, *label.replaced_by])
            first.former_ids = fields.distinct([*first.former_ids, *label.former_ids])
    return merged.values()


def _parse_list(cell: str | None) -> list[str]:
    if not cell:
        return []
    if "\\" in cell:
        members = [_ESCAPE.sub(r"\1", member) for member in _LIST_MEMBER.findall(cell)]
    else:
        members = cell.split("|")
    return list(filter(None, map(str.strip, members)))


# Writing


def encode_labels(vocabulary: Vocabulary) -> Iterator[bytes]:
    """TSV with a column for each language, and for each optional field that some label has."""
    frame = frame_of(vocabulary)
    codes = frame["names"].list.eval(pl.element().struct["language"]).explode().drop_nulls()
    languages = codes.unique(maintain_order=True).to_list()
    optional_fields = [field for field in _OPTIONAL_FIELDS if _has_values(frame[field])]

    def row(label: Label) -> list[str]:
        return [
            label.id,
            label.name,
            _format_list(label.synonyms),
            _format_list(label.parents),
            str(label.level),
            label.description or "",
            *(label.names.get(code, "") for code in languages),
            *(_format_cell(getattr(label, field)) for field in optional_fields),
        ]

    header = [*_FIELDS, *(NAME_PREFIX + code for code in languages), *optional_fields]
    return delimited.encode(chain([header], map(row, vocabulary)), "\t")


def _has_values(column: pl.Series) -> bool:
    if column.dtype == pl.Boolean:
        return column.any()
    if column.dtype == pl.String:
        return column.count() > 0
    return column.list.len().sum() > 0


def _format_cell(value: object) -> str:
    if value is None or value is False:
        return ""
    if isinstance(value, list):
        return _format_list(map(_format_cell, value))
    return "true" if value is True else str(value)


def _format_list(members: Iterable[str]) -> str:
    return "|".join(member.replace("\\", "\\\\").replace("|", "\\|") for member in members)
