"""The tables in xlsx, ods, xls and Excel 2003 XML workbooks.

Rows are sparse and the XML is streamed, so time and memory follow the cells that are filled,
however far apart they lie. Libraries that build a sheet's whole grid take gigabytes for two cells.
"""

import logging
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, repeat
from xml.parsers import expat

from xlsxwriter.utility import xl_col_to_name

from papertag.errors import InputError, format_count, format_examples
from papertag.io.source import MAX_RECORD_SIZE, TOO_LARGE, InputFile, input_name
from papertag.io.tables import delimited, excel, ods
from papertag.io.tables.headers import HEADER_WITHIN, ScoreHeader, find_header_row
from papertag.io.tables.sheets import ROW_OVERHEAD, Archive, Cells, Sheet, SizeLimit, SparseRows
from papertag.io.tables.table import OLD_OFFICE_START, ZIP_START, Table

log = logging.getLogger(__name__)

_NEAR_COLUMNS = 256  # further to the right, a column with no heading is no part of the table
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, struct.error, expat.ExpatError, EOFError, OSError),
    *(LookupError, ValueError, OverflowError),  # a missing part, or nonsense in an attribute
    RuntimeError,  # zipfile's, for a password or an unknown feature
)


def read(
    source: InputFile, score_header: ScoreHeader, keep_errors: bool = False
) -> Iterator[Table]:
    """A table for each visible sheet with a header. If none has one, the first one's headings."""
    content = b"".join(source.blocks)
    limit = SizeLimit(source, len(content))
    has_table = False
    skipped: dict[str, list[str]] = {}  # the likeliest headings, by the name of the sheet
    for sheet in _checked_sheets(source, content, limit, keep_errors):
        start = list(islice(sheet.rows, HEADER_WITHIN))
        if not start:
            continue
        top_rows = [cells for _, cells in start]
        filled = sorted(set(chain.from_iterable(top_rows)))
        position = _header_position(top_rows, score_header)
        if position is None or not sheet.is_visible:
            skipped[sheet.name] = list(max(top_rows, key=len).values())
            continue
        has_table = True
        headings = top_rows[position]
        near_width = max((column + 1 for column in filled if column < _NEAR_COLUMNS), default=0)
        columns = sorted({*range(near_width), *headings})
        below = sheet._replace(rows=chain(start[position + 1 :], sheet.rows))
        header = [headings.get(column, "") for column in columns]
        yield Table(header, _dense_rows(source, below, columns, limit), sheet.name)
    if skipped and not has_table:
        yield Table(next(iter(skipped.values())), is_guess=True)
    if skipped:
        message = "%s: passed over the sheets that are hidden or have no known header: %s"
        log.warning(message, input_name(source.path), format_examples(skipped, 10))


def header_row_of(rows: Iterable[tuple[int, Cells]], score_header: ScoreHeader) -> int | None:
    """The number of the row that `read` takes for the header of a sheet."""
    start = list(islice(rows, HEADER_WITHIN))
    position = _header_position([cells for _, cells in start], score_header)
    return None if position is None else start[position][0]


def _header_position(top_rows: list[Cells], score_header: ScoreHeader) -> int | None:
    filled = sorted(set(chain.from_iterable(top_rows)))
    dense_rows = [[cells.get(column, "") for column in filled] for cells in top_rows]
    return find_header_row(dense_rows, score_header)


def _dense_rows(
    source: InputFile, sheet: Sheet, columns: list[int], limit: SizeLimit
) -> delimited.Rows:
    """The cells in the table's `columns`. A warning counts the stray cells outside them."""
    inside = set(columns)
    strays, first_stray = 0, ""
    for number, cells in sheet.rows:
        limit.count_text(len(columns))
        if not inside.issuperset(cells):
            outside = cells.keys() - inside
            strays += len(outside)
            first_stray = first_stray or f"{xl_col_to_name(min(outside))}{number}"
            if len(outside) == len(cells):
                continue
        yield number, list(map(cells.get, columns, repeat("")))
    if strays:
        log.warning(
            "%s: passed over %s with no heading in the sheet %r, the first at %s",
            input_name(source.path),
            format_count(strays, "cell"),
            sheet.name,
            first_stray,
        )


def _checked_sheets(
    source: InputFile, content: bytes, limit: SizeLimit, keep_errors: bool
) -> Iterator[Sheet]:
    """The sheets, with any damage or excess of size raised as an `InputError`."""

    def checked(rows: SparseRows) -> SparseRows:
        with explain_damage(source):
            for number, cells in rows:
                size = sum(map(len, cells.values()))
                if size > MAX_RECORD_SIZE:
                    raise source.error(TOO_LARGE, number)
                limit.count_text(size + ROW_OVERHEAD)
                yield number, cells

    with explain_damage(source):
        for sheet in _sheets(source, content, limit, keep_errors):
            yield sheet._replace(rows=checked(sheet.rows))


def _sheets(
    source: InputFile, content: bytes, limit: SizeLimit, keep_errors: bool
) -> Iterator[Sheet]:
    if content.startswith(OLD_OFFICE_START):
        return excel.xls_sheets(content, keep_errors)
    if not content.startswith(ZIP_START):
        return excel.xml_2003_sheets(content, limit)
    archive = Archive(content, limit)
    if "content.xml" in archive:
        return ods.sheets(archive, limit)
    if "xl/workbook.bin" in archive:
        raise source.error("this is a binary workbook (.xlsb). Save it as .xlsx or CSV")
    return excel.xlsx_sheets(archive, keep_errors)


@contextmanager
def explain_damage(source: InputFile, *library_errors: type[Exception]) -> Iterator[None]:
    """Word a failure as damage to the workbook. `library_errors` count as such too."""
    failures: tuple[type[Exception], ...] = (*_DAMAGE, *library_errors)
    try:
        yield
    except InputError:
        raise
    except failures as error:
        cause = f"this workbook is damaged, cut short or locked with a password ({error})"
        raise source.error(cause) from error
