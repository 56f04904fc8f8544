"""A table as every kind of file gives it, and the first bytes that tell those kinds apart."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

from papertag.io.source import InputFile

Record = TypeVar("Record")
Row = dict[str, Any]  # the cells that are not empty, by heading
RowConverter = Callable[[Row, int], Record]  # takes a row and its number, counted from 1

PARQUET_START = b"PAR1"
ZIP_START = b"PK\x03\x04"  # xlsx and ods
OLD_OFFICE_START = b"\xd0\xcf\x11\xe0"  # xls
_EXCEL_2003 = re.compile(r"<(?:\w+:)?Workbook\s[^>]*urn:schemas-microsoft-com:office:spreadsheet")
# What a formula that has failed shows, in Excel, LibreOffice and Google Sheets.
_FORMULA_ERROR = re.compile(
    r"#(?:N/A|NAME\?|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|ERROR)!)|Err:\d{3}"
)


@dataclass(frozen=True)
class Table:
    """A header and the rows under it, which can be read once.

    Attributes:
        header: The headings, as written.
        rows: Each row's line number, or None where there are no lines, and its cells.
        sheet: The name of the sheet, in a workbook.
        is_text: Whether all cells are text. If not, as in Parquet, they are JSON values.
        is_guess: Whether no row scored as a header. The likeliest stands in, with no rows under it.
    """

    header: list[str]
    rows: Iterable[tuple[int | None, list[Any]]] = ()
    sheet: str | None = None
    is_text: bool = True
    is_guess: bool = False


def filled_values(header: list[str], cells: list[Any]) -> Row:
    """A row of JSON values by heading, without the empty ones. 0 and [] are not empty."""
    pairs = zip(header, cells, strict=False)
    return {heading: cell for heading, cell in pairs if cell not in ("", None)}


def is_formula_error(cell: str) -> bool:
    return _FORMULA_ERROR.fullmatch(cell) is not None


def is_parquet(source: InputFile) -> bool:
    return _first_block(source).startswith(PARQUET_START + b"\x15")


def is_workbook(source: InputFile) -> bool:
    """Word's and PowerPoint's files start as workbooks do, so this looks further."""
    start = _first_block(source)
    if start.startswith(ZIP_START):
        return b"xl/" in start or b"opendocument.spreadsheet" in start
    if source.head.startswith("<"):
        return _EXCEL_2003.search(source.head, 0, 2000) is not None
    if not start.startswith(OLD_OFFICE_START):
        return False
    could_be_xls = source.path is None or ".xls" in source.path.name.lower()
    return could_be_xls or "Workbook".encode("utf-16-le") in start


def _first_block(source: InputFile) -> bytes:
    """The first bytes of the file, which stay to be read."""
    block = next(source.blocks, b"")
    source.blocks = chain([block], source.blocks)
    return block
