"""Tables with a header, as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from papertag.formats.source import MAX_RECORD_SIZE, Source

Rows = Iterator[tuple[int, list[str]]]

_LINES_ABOVE_HEADER = 20
_FORMULA = re.compile(r"'*[=+\-@]")


def read(source: Source, is_header: Callable[[list[str]], bool]) -> tuple[list[str], Rows] | None:
    """The header and the numbered rows under it, each as wide as it. None if no line is a header.

    The separator is the one that makes a header of a line. Titles above that line are passed over.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_SIZE))
    lines = source.lines()
    for number, line in islice(
        (entry for entry in lines if entry[1].strip()), _LINES_ABOVE_HEADER + 1
    ):
        for separator in "\t,;":
            header = [
                cell.strip()
                for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            ]
            if is_header(header):
                return header, _rows(source, lines, separator, header, number)
    return None


def encode(rows: Iterable[Sequence[str]], separator: str) -> Iterator[bytes]:
    """A cell that a spreadsheet would run as a formula gains an apostrophe; `read` removes it."""
    stream = iter(rows)
    while batch := list(islice(stream, 1024)):
        buffer = io.StringIO(newline="\n")
        writer = csv.writer(buffer, delimiter=separator, lineterminator="\n")
        writer.writerows(map(_protected, row) for row in batch)
        yield buffer.getvalue().encode()


def _rows(
    source: Source, lines: Iterator[tuple[int, str]], separator: str, header: list[str], above: int
) -> Rows:
    text = (line + "\n" for _, line in lines)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    width = max(place for place, name in enumerate(header, 1) if name)
    number = above + 1
    try:
        for row in reader:
            cells = [_unprotected(cell) if "'" in cell else cell.strip() for cell in row]
            if any(cells[width:]):
                cause = (
                    f"this row has more cells than the header's {width}. "
                    f"Put quotes around a cell that contains {separator!r}"
                )
                raise source.error(cause, number)
            if any(cells) and cells != header:  # joined files repeat their header
                yield number, cells + [""] * (len(header) - len(cells))
            number = above + reader.line_num + 1
    except csv.Error as error:
        cause = (
            "a cell that starts with a quote must end with one, "
            f"and quotes inside it must be doubled ({error})"
        )
        raise source.error(cause, number) from error


def _protected(cell: str) -> str:
    cell = cell.strip().replace("\r\n", "\n").replace("\r", "\n")
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unprotected(cell: str) -> str:
    cell = cell.strip()
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
