"""From a CSV, TSV, workbook or Parquet file to its tables, and from those to records."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import compress
from typing import Any, NamedTuple

from papertag.errors import Message, PapertagError, format_examples
from papertag.io.source import KEPT_RECORD, InputFile, input_name
from papertag.io.tables import delimited
from papertag.io.tables.headers import ScoreHeader, is_another_header
from papertag.io.tables.table import (
    Record,
    RowConverter,
    Table,
    filled_values,
    is_parquet,
    is_workbook,
)

log = logging.getLogger(__name__)


class Place(NamedTuple):
    """Where a row stands in its file: its sheet, if it is in a workbook, and its first line."""

    sheet: str | None
    line: int


def place_in(cells: Mapping[str, Any]) -> Place:
    """With `keep_records`, a row has its place among its cells, and so a paper in its `extra`."""
    return Place(*cells[KEPT_RECORD]["table"])


def read_table(
    source: InputFile,
    score_header: ScoreHeader,
    *,
    joined: bool = False,
    align_row: delimited.AlignRow | None = None,
    keep_errors: bool = False,
) -> Iterator[Table]:
    """The table in a file, or in a workbook that of each visible sheet with a header.

    The header is the row near the top that `score_header` rates highest, so titles may stand
    above it. If no row scores, one table comes with the likeliest headings and no rows, so that
    the caller's error can show them. A table's rows must be read before the next table.

    `joined` and `align_row` apply to text. See `delimited.rows_under`. With `keep_errors`, a
    formula that has failed in xlsx or xls gives its error, such as "#REF!", and not an empty cell.
    """
    # The modules for the binary formats are slow to import.
    if is_parquet(source):
        from papertag.io.tables import parquet

        yield from parquet.read(source)
    elif is_workbook(source):
        from papertag.io.tables import workbooks

        yield from workbooks.read(source, score_header, keep_errors)
    elif found := delimited.read(source, score_header, joined=joined, align_row=align_row):
        yield Table(*found)
    else:
        yield Table(delimited.guess_headings(source), is_guess=True)


def read_records(
    source: InputFile,
    score_header: ScoreHeader,
    make_converter: Callable[[list[str]], RowConverter[Record]],
) -> Iterator[Record]:
    """A record for each row that `read_table` finds.

    `make_converter` takes a header, and returns the function that makes a record of a row under
    it. It is called for each sheet, and again wherever another export was pasted under the first.
    Either function may raise a `PapertagError`, to which this adds the file, sheet and line.
    """
    tables = read_table(source, score_header, joined=True)
    return convert_tables(source, tables, make_converter)


def convert_tables(
    source: InputFile,
    tables: Iterable[Table],
    make_converter: Callable[[list[str]], RowConverter[Record]],
) -> Iterator[Record]:
    """As `read_records`, for tables that were taken from `source` already."""
    number = 0
    for table in tables:
        header = table.header
        headings, convert = _prepare(source, table, header, make_converter)
        for line, cells in table.rows:
            if cells == header:
                continue
            if table.is_text and is_another_header(cells, header):
                header = cells
                headings, convert = _prepare(source, table, header, make_converter)
                continue
            number += 1
            if table.is_text:
                row = dict(compress(zip(headings, cells, strict=False), cells))
            else:
                row = filled_values(headings, cells)
            if source.options.keep_records and line:
                row[KEPT_RECORD] = {"table": [table.sheet, line]}
            try:
                record = convert(row, number)
            except PapertagError as error:
                source.reject(_with_sheet(error.message, table), line, number)
            else:
                yield record


def _prepare(
    source: InputFile,
    table: Table,
    header: list[str],
    make_converter: Callable[[list[str]], RowConverter[Record]],
) -> tuple[list[str], RowConverter[Record]]:
    headings = _distinct_headings(header, source)
    try:
        return headings, make_converter(headings)
    except PapertagError as error:
        raise source.error(_with_sheet(error.message, table)) from error


def _distinct_headings(header: list[str], source: InputFile) -> list[str]:
    """Name a column by its position if it has no heading, or that of an earlier column."""
    headings, renamed = [], []
    seen: set[str] = set()
    for position, heading in enumerate(header, 1):
        if not heading:
            headings.append(f"column {position}")
        elif heading in seen:
            headings.append(f"{heading} column {position}")
            renamed.append(headings[-1])
        else:
            headings.append(heading)
            seen.add(heading)
    if renamed:
        message = "%s: repeated headings are read as %s"
        log.warning(message, input_name(source.path), format_examples(renamed))
    return headings


def _with_sheet(cause: Message, table: Table) -> Message:
    return cause if table.sheet is None else (f"in the sheet {table.sheet!r}, ", *cause)
