"""CSV and TSV, as spreadsheets save and open them.

A spreadsheet runs a cell that starts with =, +, - or @ as a formula. Writing puts an apostrophe
before such text, and reading takes it away.
"""

import codecs
import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, product, repeat
from typing import NamedTuple

from papertag.io.source import MAX_RECORD_SIZE, InputFile
from papertag.io.tables.headers import (
    HEADER_WITHIN,
    ScoreHeader,
    filled_width,
    find_data_rows,
    is_another_header,
    is_surely_header,
)

Rows = Iterator[tuple[int, list[str]]]  # each row's cells, after the number of its first line
# From a row and the header to the row with each cell under its heading.
AlignRow = Callable[[list[str], list[str]], list[str]]

SEPARATORS = "\t,;"

_LINES_SEARCHED = 2 * HEADER_WITHIN + 1  # for the header. Every other line may be blank.
_ROWS_ENCODED_AT_ONCE = 1024

QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
_FORMULA = re.compile(r"'*[=+\-@]")
# A spreadsheet that expects another separator starts a cell here, whatever the quotes say.
_INNER_FORMULA = re.compile(r"""([,;\t\n])(?='*+[ "]*+[=+\-@])""")
_INNER_ESCAPE = re.compile(r"""([,;\t\n])'(?='*+[ "]*+[=+\-@])""")
_ANY_ESCAPE = re.compile(r"""'[ "]*+[=+\-@]""")  # much faster to look for in an abstract
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # how EBSCO keeps the leading zeros of an ISSN


class Header(NamedTuple):
    headings: list[str]
    separator: str
    last_line: int  # counted from 1. A heading may be wrapped over several lines.


def read(
    source: InputFile,
    score_header: ScoreHeader,
    *,
    joined: bool = False,
    align_row: AlignRow | None = None,
) -> tuple[list[str], Rows] | None:
    """The headings and the rows under them, or None if no line is a header.

    Titles above the header are passed over. See `rows_under` for the options.
    """
    header, below = locate_header(source.lines(), score_header)
    if header is None:
        return None
    above = header.last_line
    rows = rows_under(
        source, below, header.separator, header.headings, above, joined=joined, align_row=align_row
    )
    return header.headings, rows


# Finding the header


def locate_header(
    lines: Iterator[tuple[int, str]], score_header: ScoreHeader
) -> tuple[Header | None, Iterator[tuple[int, str]]]:
    """The header, with the number that its last line has among `lines`, and the lines below it."""
    filled_lines = ((number, line) for number, line in lines if line.strip())
    start = list(islice(filled_lines, 1))
    start += islice(lines, _LINES_SEARCHED - 1)
    header = find_header([line for _, line in start], score_header)
    if header is None:
        return None, lines
    last_line, _ = start[header.last_line - 1]
    return header._replace(last_line=last_line), chain(start[header.last_line :], lines)


def header_of(source: InputFile, score_header: ScoreHeader) -> Header | None:
    """The header that `read` would find. It looks at `source.head`, and consumes nothing."""
    return find_header(_first_lines(source), score_header)


def has_header(source: InputFile, score_header: ScoreHeader) -> bool:
    return header_of(source, score_header) is not None


def could_be_table(source: InputFile) -> bool:
    """False for a file that starts as binary data, XML, JSON or source code does."""
    is_binary = "\0" in source.head[:20]
    return not is_binary and not source.head.startswith(("<", "{", "[", "```", "//"))


def guess_headings(source: InputFile) -> list[str]:
    """The first row, if the text looks like a table. This serves where no heading is known.

    It does if its first rows are equally wide, or if its name ends in .csv or .tsv.
    """
    if not could_be_table(source):
        return []
    lines = _first_lines(source)
    is_named_as_table = source.path is not None and {".csv", ".tsv"} & set(source.path.suffixes)
    widest: list[str] = []
    for separator in SEPARATORS:
        with suppress(csv.Error):
            rows = list(islice(filter(None, csv.reader(lines, delimiter=separator)), 5))
            is_even = len(rows) > 1 and len(set(map(len, rows))) == 1 and len(rows[0]) > 1
            if rows and (is_even or is_named_as_table) and not rows[0][0].isdigit():
                widest = max(widest, rows[0], key=len)
    return [cell.strip() for cell in widest]


def find_header(lines: list[str], score_header: ScoreHeader) -> Header | None:
    """The line and the separator that score best, leaving out lines that look like data."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_SIZE))
    filled = [position for position, line in enumerate(lines) if line.strip()][:HEADER_WITHIN]
    best_score, best_header = 0, None
    for position, separator in product(filled, SEPARATORS):
        # A line break inside a heading becomes a space.
        text = (line + " " for line in lines[position:])
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            row = [cell.strip() for cell in next(reader)]
            score = score_header(row)
            if score <= best_score:
                continue
            is_first = position == filled[0]
            if is_first or is_surely_header(row, score) or not _is_data(lines, position):
                best_score = score
                best_header = Header(row, separator, position + reader.line_num)
    return best_header


def _first_lines(source: InputFile) -> list[str]:
    return source.head.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]


def _is_data(lines: list[str], position: int) -> bool:
    """Whether a line belongs to a row of a table that starts above it, under any separator."""
    for separator in SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, rows_above = [], 0
        with suppress(csv.Error):
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells):
                    rows.append(cells)
                    if reader.line_num <= position:
                        rows_above += 1
        if rows_above in find_data_rows(rows):
            return True
    return False


# Reading the rows


def rows_under(
    source: InputFile,
    lines: Iterator[tuple[int, str]],
    separator: str,
    header: list[str],
    above: int,
    *,
    joined: bool = False,
    align_row: AlignRow | None = None,
) -> Rows:
    """The rows in `lines`, which follow line number `above`. Each is as wide as the header.

    Empty rows and repeats of the header are left out. With `joined`, a row that starts another
    export is given too, and sets the width from there on. `align_row` may mend a row before it
    is rejected for being too wide.
    """
    width = filled_width(header)
    for number, row in _split_lines(source, lines, separator, len(header), above):
        # Most cells are empty or hold no formula, and are spared the call.
        cells = [
            cell and (_cell_text(cell) if "'" in cell or cell[0] == "=" else cell.strip())
            for cell in row
        ]
        if cells == header or not any(cells):
            continue
        if joined and is_another_header(cells, header):
            header, width = cells, filled_width(cells)
        elif align_row:
            cells = align_row(cells, header[:width])
        if any(cells[width:]):
            cause = (
                f"this row has more cells than the header's {width}. If the file joins exports "
                f"with different columns, give them as separate files. If a cell contains "
                f"{separator!r}, put quotes around it"
            )
            source.reject(cause, number)
        else:
            yield number, cells + [""] * (len(header) - len(cells))


def _split_lines(
    source: InputFile, lines: Iterator[tuple[int, str]], separator: str, width: int, above: int
) -> Rows:
    last_line = ""

    def text() -> Iterator[str]:
        nonlocal last_line
        for _, line in lines:
            last_line = line
            yield line + "\n"

    reader = csv.reader(text(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        number = above + reader.line_num + 1
        try:
            yield number, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            cause = (
                "a cell that starts with a quote must end with one, "
                f"and quotes inside it must be doubled ({error})"
            )
            if number < above + reader.line_num:  # skipping would lose rows without counting them
                raise source.error(cause, number) from error
            # Many programs write tab-separated text with no quoting: "Big data" in medicine.
            is_whole_row = separator == "\t" and last_line.count("\t") == width - 1
            if is_whole_row and last_line.count('"') % 2 == 0:
                yield number, last_line.split("\t")
            else:
                source.reject(cause, number)


def _cell_text(cell: str) -> str:
    formula = _TEXT_FORMULA.fullmatch(cell)
    return formula[1].strip() if formula else unescape_formulas(cell)


# Writing


def encode(rows: Iterable[Sequence[str]], separator: str) -> Iterator[bytes]:
    """The rows as UTF-8 text, in which a spreadsheet finds no formula to run."""
    remaining = iter(rows)
    while batch := list(islice(remaining, _ROWS_ENCODED_AT_ONCE)):
        lines = (separator.join(map(encode_cell, row, repeat(separator))) or '""' for row in batch)
        yield ("\n".join(lines) + "\n").encode()


def encode_for_excel(rows: Iterable[Sequence[str]], separator: str) -> Iterator[bytes]:
    """As `encode`, after a byte-order mark, without which Excel garbles accents."""
    yield codecs.BOM_UTF8
    yield from encode(rows, separator)


def encode_cell(cell: str, separator: str) -> str:
    cell = escape_formulas(cell)
    has_inner_escape = "'" in cell and _INNER_ESCAPE.search(cell)
    if separator in cell or '"' in cell or "\n" in cell or has_inner_escape:
        return '"' + cell.replace('"', '""') + '"'
    return cell


def unquote(cell: str) -> str:
    """A cell without the quotes that a spreadsheet put around it. Other quotes stay."""
    return cell[1:-1].replace('""', '"') if QUOTED_CELL.fullmatch(cell) else cell


def escape_formulas(cell: str) -> str:
    """A cell with an apostrophe before each formula: at its start, and after any separator."""
    cell = cell.strip().replace("\r\n", "\n").replace("\r", "\n")
    if _INNER_FORMULA.search(cell):
        cell = _INNER_FORMULA.sub(r"\1'", cell)
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescape_formulas(cell: str) -> str:
    """A cell without the apostrophes that writing put before its formulas."""
    cell = cell.strip()
    if _ANY_ESCAPE.search(cell):
        cell = _INNER_ESCAPE.sub(r"\1", cell)
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
