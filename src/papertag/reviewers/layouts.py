"""Which sheets and columns of a chair's file hold a table's fields.

A `TableKind` says which fields a table has. Its columns are found by the headings that EasyChair,
CMT and HotCRP give them, by the user's `columns`, or by their order where a system writes no
header.
"""

import logging
import re
import string
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, dropwhile, takewhile
from typing import NamedTuple

from papertag.errors import Option, PapertagError, format_examples
from papertag.io.source import InputFile, input_name
from papertag.io.tables import Table, delimited, fold_heading, is_parquet, is_workbook, read_table
from papertag.io.tables.headers import HEADER_WITHIN
from papertag.reviewers.cells import cell_text

log = logging.getLogger(__name__)

Columns = Mapping[str, str | Sequence[str]]  # the user's headings, by "FIELD" or "TABLE.FIELD"
Positions = dict[str, list[int]]  # the columns of each field

# Patterns of cells, by which a table with no header is recognised.
ANY, DIGITS, NUMBER = r".*", r"\d+(?:\.0)?", r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?"
ADDRESS, WORDS = r"[^\s@]++@\S++", r"(?=.*[^\W\d])[^@]++"
# Each field's headings, the best first. Letter case, spaces and punctuation do not count.
_HEADINGS = {
    "submission": "submission id, paper id, submission number, paper number, pid, submission, "
    "paper",
    "reviewer": "reviewer id, member id, member, reviewer, pc member",
    "id": "id, #",
    "email": "reviewer email, member email, email, email address, author email, user email, mail",
    "name": "reviewer name, member name, name, full name, author name",
    "first": "first name, first, given name, reviewer first name, forename",
    "last": "last name, last, family name, reviewer last name, surname",
    "affiliation": "affiliation, organization, organisation, institution, university, company",
    "domains": "domain conflicts, conflict domains, domains",
    "orcid": "orcid, orcid id",
    "openalex": "openalex, openalex id, openalex author id",
    "candidate": "candidate",
    "chosen": "chosen",
    "role": "role, roles",
    "topics": "topic, primary subject area, secondary subject areas, subject area, subject areas",
    "keywords": "keywords, keyword, topics, expertise, interests, research interests, "
    "areas of expertise",
    "title": "paper title, title",
    "abstract": "abstract",
    "year": "year, publication year",
    "doi": "doi",
    "authors": "authors, author names",
    "author": "author, authors, author names",
    "bid": "bid, preference, pref, bid value, reviewer bid",
    "conflict": "conflict, conflicts, coi",
    "cause": "cause, conflict type, reason, why, note, comment",
    "constraint": "constraint",
    "action": "action",
    "max": "max, maximum, max load, maximum load, max papers, max reviews, load, quota",
    "min": "min, minimum, min load, minimum load, min papers, min reviews",
    "reviews": "reviews, number of reviews, reviews needed",
}
SPREAD_FIELDS = ("topics", "keywords")  # all their columns count, and not only the best
_ONE_CELL = re.compile(r"[^,;\t]*+[,;\s]*+")
# A form of address or a post, such as "Prof. Dr.", "PhD student" or "Senior Lecturer".
_RANK = (
    r"(?:dr|doctor|prof|professor|mrs?|ms|mx|miss|sir|ph\.?d|lecturer|reader|fellow|student"
    r"|post-?doc(?:toral)?|researcher|scientist|engineer|director|head|dean|chair)"
)
_BESIDE_RANK = (
    r"(?:assoc|associate|asst|assistant|full|adjunct|visiting|emerit(?:us|a)|senior|junior|chief"
    r"|principal|staff|research|software|data|doctoral|graduate|candidate|ing|med|rer|nat|habil)"
)
_PERSONAL_TITLE = re.compile(
    rf"(?i)(?:{_BESIDE_RANK}[\s./-]++)*+{_RANK}(?:[\s./-]++(?:{_RANK}|{_BESIDE_RANK})\b)*+\.?"
    r"(?:(?:(?<=professor)|(?<=lecturer)) (?:of|in) .*)?"  # but "MS in pregnancy" is a paper
)
_TOPIC_COLUMN = re.compile(r"(?i)topic:\s*(.+)")  # HotCRP's, with the interest as a number


class Headerless(NamedTuple):
    """A table that a system writes with no header."""

    patterns: Mapping[str, str]  # that its first row matches, by field, in the order of columns
    file_name: str = ANY  # a pattern, where the cells cannot show which column is which


@dataclass(frozen=True)
class TableKind:
    """What is read from one kind of table.

    Attributes:
        name: The argument that names the file, which is also its prefix in `columns`.
        required: Groups of fields. A table has one of each group, and so has each row.
        optional: The other fields.
        may_be_empty: Required fields that a row may leave empty.
        numbered: Fields that may go on in more columns, as in "Reviewer 1" and "Reviewer 2".
        sheet: A pattern of the names of its sheets, in a workbook that has several tables.
        other_sheet: A pattern of the names that match `sheet`, but are another table's.
        has_tracks: Whether sheets with the same header are parts of one table.
        lists_people: Whether it may have a row of totals, and "Dr" under the heading "Title".
        unwanted: A field that shows a table to be of another kind.
        rule_fields: Optional fields whose rules would be lost under an unknown heading.
        headerless: The forms with no header.
    """

    name: str
    required: Sequence[Sequence[str]]
    optional: Sequence[str] = ()
    may_be_empty: Sequence[str] = ()
    numbered: Sequence[str] = ()
    sheet: str = ""
    other_sheet: str | None = None
    has_tracks: bool = False
    lists_people: bool = False
    unwanted: str | None = None
    rule_fields: Sequence[str] = ()
    headerless: Sequence[Headerless] = ()

    @property
    def fields(self) -> list[str]:
        return [*chain.from_iterable(self.required), *self.optional]

    def has_sheet(self, name: str) -> bool:
        if self.other_sheet and re.search(self.other_sheet, name, re.IGNORECASE):
            return False
        return re.search(self.sheet, name, re.IGNORECASE) is not None


class ColumnFinder:
    """Finds a kind's fields in a header, by the user's headings and then by the known ones."""

    def __init__(self, kind: TableKind, columns: Columns) -> None:
        self.kind = kind
        self.chosen: dict[str, Sequence[str]] = {}
        for key, headings in columns.items():
            table, _, field = key.partition(".")
            if table != kind.name or not field:
                continue
            if field not in kind.fields:
                cause = f": {table} has no field {field!r}. Its fields are {', '.join(kind.fields)}"
                raise PapertagError(Option("columns"), cause)
            self.chosen[field] = [headings] if isinstance(headings, str) else headings

    def positions(self, header: list[str]) -> Positions:
        keys = list(map(fold_heading, header))
        positions: Positions = {}
        for field, headings in self.chosen.items():
            wanted = [key for key in map(fold_heading, headings) if key in keys]
            if wanted:
                positions[field] = list(map(keys.index, wanted))
        taken = {keys[column] for columns in positions.values() for column in columns}
        for field in self.kind.fields:
            present = [key for key in known_keys(field) if key in keys and key not in taken]
            if present and field not in positions:
                used = present if field in SPREAD_FIELDS else present[:1]
                positions[field] = [column for column, key in enumerate(keys) if key in used]
            if field in self.kind.numbered and field not in self.chosen:
                for column, key in enumerate(keys):
                    stem = key.rstrip(string.digits)
                    if stem != key and stem in known_keys(field) and key not in taken:
                        positions.setdefault(field, []).append(column)
        return positions

    def topic_columns(self, header: list[str]) -> list[tuple[str, int]]:
        if "topics" not in self.kind.fields:
            return []
        matches = enumerate(map(_TOPIC_COLUMN.fullmatch, header))
        return [(match[1], column) for column, match in matches if match]

    def missing_field(self, positions: Positions) -> str | None:
        groups = self.kind.required
        return next((group[0] for group in groups if positions.keys().isdisjoint(group)), None)

    def is_unwanted(self, header: list[str], positions: Positions) -> bool:
        """Such as a table of authors, given as the committee."""
        if not self.kind.unwanted or "abstract" in positions or self.chosen:
            return False
        return not set(known_keys(self.kind.unwanted)).isdisjoint(map(fold_heading, header))

    def score_header(self, row: list[str]) -> int:
        if any(re.fullmatch(ADDRESS, cell) for cell in row):  # data, whose role may be "Reviewer"
            return 0
        positions = self.positions(row)
        if self.missing_field(positions) or self.is_unwanted(row, positions):
            return 0
        return len(positions)


@cache
def known_keys(field: str) -> list[str]:
    """A field's folded headings, the best first."""
    return [fold_heading(heading) for heading in _HEADINGS[field].split(", ")]


def find_tables(source: InputFile, finder: ColumnFinder) -> list[tuple[Table, Positions]]:
    if is_workbook(source) or is_parquet(source):
        sheets = read_table(source, finder.score_header, keep_errors=True)
        tables = [replace(sheet, rows=list(sheet.rows)) for sheet in sheets]
    elif not source.head:
        return []
    elif table := _read_headerless(source, finder.kind):
        return [(table, {field: [column] for column, field in enumerate(table.header)})]
    elif delimited.has_header(source, finder.score_header) or source.file_type:
        tables = [next(read_table(source, finder.score_header))]
    else:
        first_row = delimited.header_of(source, lambda row: len(list(filter(None, row))))
        tables = [Table(first_row.headings if first_row else [], is_guess=True)]
    chosen = _choose_sheets(source, tables, finder.kind)
    if finder.kind.lists_people:  # whose titles are read twice
        chosen = [replace(table, rows=list(table.rows)) for table in chosen]
    return [(table, _checked_positions(source, table, finder)) for table in chosen]


def _read_headerless(source: InputFile, kind: TableKind) -> Table | None:
    lines = source.head.split("\n", HEADER_WITHIN)[:HEADER_WITHIN]
    # A title has one cell. Anything wider may be a header that is not known, and is never skipped.
    titles = list(takewhile(_ONE_CELL.fullmatch, lines))
    first_lines = lines[len(titles) :][:1]
    file_name = source.path.name if source.path else ""
    for form in kind.headerless:
        header = list(form.patterns)

        def fits(row: list[str], patterns: Sequence[str] = tuple(form.patterns.values())) -> bool:
            cells = row[: len(patterns)]
            is_as_wide = len(cells) == len(patterns) and not any(row[len(patterns) :])
            return is_as_wide and all(map(re.fullmatch, patterns, cells))

        found = delimited.find_header(first_lines, fits)
        if found and re.fullmatch(form.file_name, file_name, re.IGNORECASE):
            log.info("%s has no header, so it is read as %s.", source.path, ", ".join(header))
            below = dropwhile(lambda line: _ONE_CELL.fullmatch(line[1]), source.lines())
            first = next(below)
            numbered = chain([first], below)
            rows = delimited.rows_under(source, numbered, found.separator, header, first[0] - 1)
            return Table(header, rows)
    return None


def _choose_sheets(source: InputFile, tables: list[Table], kind: TableKind) -> list[Table]:
    """One workbook may hold conflicts and assignments, under the same headings."""
    if len(tables) < 2:
        return tables
    if named := [table for table in tables if kind.has_sheet(table.sheet or "")]:
        if others := [table.sheet for table in tables if not kind.has_sheet(table.sheet or "")]:
            log.warning(
                "%s: read the sheets %s for %s, and passed over %s.",
                input_name(source.path),
                format_examples((table.sheet for table in named), 10),
                Option(kind.name),
                format_examples(others, 10),
            )
        return named
    if kind.has_tracks and all(table.header == tables[0].header for table in tables):
        return tables
    names = format_examples((table.sheet for table in tables), 10)
    word = kind.sheet.partition("|")[0]
    raise source.error(
        f"any of the sheets {names} could be meant. Put {word!r} in the name of the right one"
    )


def _checked_positions(source: InputFile, table: Table, finder: ColumnFinder) -> Positions:
    header, kind, name = table.header, finder.kind, input_name(source.path)
    positions = finder.positions(header)
    if table.is_guess and "\0" in source.head and not source.file_type:
        raise source.error(("there is no header. If it is text, name its ", Option("encoding")))
    found = format_examples(filter(None, header), 30)
    if finder.is_unwanted(header, positions):
        raise source.error(f"this table is about submissions, not the committee. It has {found}")
    if table.is_guess or finder.missing_field(positions):
        field = finder.missing_field(positions) or kind.fields[0]
        needed = ", ".join(group[0] for group in kind.required)
        advice = Option("columns", {f"{kind.name}.{field}": "HEADING"})
        cause = f"there is no header with the columns {needed}. The likeliest row has {found}. "
        raise source.error((cause, "Add a header, or name a column with ", advice))

    keys = list(map(fold_heading, header))
    for field, columns in positions.items():
        is_repeated = len({keys[column] for column in columns}) < len(columns)
        if is_repeated and field not in (*SPREAD_FIELDS, *finder.chosen):
            raise source.error(f"more than one column stands for {field!r}")
    for heading in chain.from_iterable(finder.chosen.values()):
        if fold_heading(heading) not in keys:
            log.warning("%s has no heading %r, which %s names.", name, heading, Option("columns"))
    may_be_personal = kind.lists_people and positions.keys().isdisjoint(["abstract", "doi"])
    if may_be_personal and "title" in positions and "title" not in finder.chosen:
        column = positions["title"][0]
        if _are_personal_titles([cell_text(row[column]) for _, row in table.rows]):
            del positions["title"]
    topic_columns = (column for _, column in finder.topic_columns(header))
    _report_unread(name, header, chain(topic_columns, *positions.values()), kind, positions)
    return positions


def _are_personal_titles(cells: list[str]) -> bool:
    """No list has every post, so the known ones decide for their whole column."""
    filled = list(filter(None, cells))
    known = sum(_PERSONAL_TITLE.fullmatch(title) is not None for title in filled)
    return known > 0 and known >= len(filled) / 4


def _report_unread(
    name: str, header: list[str], used: Iterable[int], kind: TableKind, positions: Positions
) -> None:
    read = set(used)
    unread = [heading for column, heading in enumerate(header) if heading and column not in read]
    absent = [field for field in kind.rule_fields if field not in positions]
    if unread and absent:
        message = "%s: passed over the columns %s. None is headed %s."
        log.warning(message, name, format_examples(unread, 10), " or ".join(absent))
    elif unread:
        log.info("%s: passed over the columns %s.", name, format_examples(unread, 10))
