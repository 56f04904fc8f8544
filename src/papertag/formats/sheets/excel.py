"""Workbooks: xlsx, xls and ods are read, and xlsx is written."""

import io
import logging
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import xlsxwriter
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from papertag.core.errors import PapertagError, some
from papertag.core.suggestions import TaggedPaper
from papertag.formats import tables
from papertag.formats.sheets import scratch, tag_rows
from papertag.formats.sheets.table import Table
from papertag.formats.sheets.tag_rows import TagRow
from papertag.formats.source import Source, name_of

log = logging.getLogger(__name__)

MAX_ROWS = 1_048_576
MAX_CELL = 32_767  # UTF-16 units, of which a character takes one or two
_WIDTHS = (24, 7, 18, 44, 8, 30, 100)


def read(source: Source, fit: tables.Fit) -> Iterator[Table]:
    """Every visible sheet that has a header. If none has, the first, to show its headings."""
    passed: dict[str, list[str]] = {}
    found = False
    for sheet, visible in _sheets(source):
        rows = _rows(sheet)
        start = list(islice(rows, tables.HEADER_WITHIN))
        if not start:
            continue
        place, (_, header) = max(enumerate(start), key=lambda entry: fit(entry[1][1]))
        if visible and fit(header):
            found = True
            yield Table(header, chain(start[place + 1 :], rows), f"in the sheet {sheet.name!r}, ")
        else:
            passed[sheet.name] = max((row for _, row in start), key=lambda r: sum(map(bool, r)))
    if passed and not found:
        yield Table(next(iter(passed.values())), [])
    if passed:
        message = "%s: passed over the sheets that are hidden or have no known header: %s"
        log.warning(message, name_of(source.path), some(passed, 10))


def encode_tags(tagged: Iterable[TaggedPaper]) -> Iterator[bytes]:
    """Rows that do not fit on a sheet go on in another."""
    with scratch.folder() as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        with xlsxwriter.Workbook(folder / "tags.xlsx", options) as book:
            as_text = book.add_format({"num_format": "@"})  # so that editing keeps 007 whole
            sheet, line = _new_sheet(book), 0
            for row in tag_rows.rows(tagged):
                line += 1
                if line == MAX_ROWS:
                    sheet, line = _new_sheet(book), 1
                for column, cell in enumerate(_fitted(row)):
                    _write(sheet, line, column, cell, as_text)
        if len(book.worksheets()) > 1:
            log.warning("The tags fill %d sheets, as Excel limits rows", len(book.worksheets()))
        yield from scratch.blocks(folder / "tags.xlsx")


def _sheets(source: Source) -> Iterator[tuple[CalamineSheet, bool]]:
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(b"".join(source.blocks))) as book:
            for about in book.sheets_metadata:
                yield book.get_sheet_by_name(about.name), about.visible == SheetVisibleEnum.Visible
    except (CalamineError, OSError) as error:
        cause = f"this workbook is damaged, cut short or locked with a password ({error})"
        raise source.error(cause) from error


def _rows(sheet: CalamineSheet) -> tables.Rows:
    for number, row in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        if any(cells := list(map(_text, row))):
            yield number, cells


def _text(cell: object) -> str:
    """Excel stores 1984 as a float, and keeps 15 digits of it."""
    return f"{cell:.15g}" if type(cell) is float else str(cell).strip()


def _new_sheet(book: Any) -> Any:
    count = len(book.worksheets())
    sheet = book.add_worksheet(f"Tags {count + 1}" if count else "Tags")
    for column, (name, width) in enumerate(zip(TagRow._fields, _WIDTHS, strict=True)):
        shown = book.add_format({"num_format": "0.000"}) if name == "score" else None
        sheet.set_column(column, column, width, shown)
    sheet.write_row(0, 0, TagRow._fields, book.add_format({"bold": True}))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, MAX_ROWS - 1, len(TagRow._fields) - 1)
    return sheet


def _fitted(row: TagRow) -> list[object]:
    """Evidence that is too long for its cell goes on in the cells to the right."""
    for name, cell in zip(row._fields[:-1], row, strict=False):
        if type(cell) is str and len(cell.encode("utf-16-le")) > 2 * MAX_CELL:
            raise PapertagError(
                f"the {name} that starts {cell[:40]!r} is longer than the {MAX_CELL:,} characters "
                "of an Excel cell. Write .csv, .parquet or .jsonl instead"
            )
    evidence, step = row.evidence or "", MAX_CELL // 2
    return [*row[:-1], *(evidence[at : at + step] for at in range(0, len(evidence), step))]


def _write(sheet: Any, line: int, column: int, cell: object, as_text: Any) -> None:
    if not isinstance(cell, str):
        sheet.write(line, column, cell)
    elif cell.startswith("<r>") and cell.endswith("</r>"):  # XlsxWriter would take it for markup
        sheet.write_rich_string(line, column, cell[0], cell[1], cell[2:], as_text)
    else:
        sheet.write_string(line, column, cell, as_text)
