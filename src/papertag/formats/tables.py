"""Tables with a header, as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, product

from papertag.formats.source import MAX_RECORD_SIZE, Source

Rows = Iterator[tuple[int, list[str]]]
Fit = Callable[[list[str]], int]  # how much a row looks like the header; 0 is not at all

SEPARATORS = "\t,;"
HEADER_WITHIN = 21  # rows that are not empty

_FORMULA = re.compile(r"'*[=+\-@]")


def read(source: Source, fit: Fit) -> tuple[list[str], Rows] | None:
    """The header and the numbered rows under it, each as wide as it. None if no line is a header.

    The line and separator that fit best make the header. Titles above that line are passed over.
    """
    lines = source.lines()
    start = list(islice((entry for entry in lines if entry[1].strip()), 1))
    start += islice(lines, 2 * HEADER_WITHIN)
    found = find_header([line for _, line in start], fit)
    if found is None:
        return None
    header, separator, used = found
    below = chain(start[used:], lines)
    return header, rows_under(source, below, separator, header, start[used - 1][0])


def find_header(lines: list[str], fit: Fit) -> tuple[list[str], str, int] | None:
    """The header, its separator, and the number of lines up to its end."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_SIZE))
    best, found = 0, None
    filled = (place for place, line in enumerate(lines) if line.strip())
    for place, separator in product(islice(filled, HEADER_WITHIN), SEPARATORS):
        # A heading may be wrapped over several lines.
        text = (line + " " for line in lines[place:])
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            header = [cell.strip() for cell in next(reader)]
            if (score := fit(header)) > best:
                best, found = score, (header, separator, place + reader.line_num)
    return found


def encode(rows: Iterable[Sequence[str]], separator: str) -> Iterator[bytes]:
    """A cell that a spreadsheet would run as a formula gains an apostrophe; `read` removes it."""
    stream = iter(rows)
    while batch := list(islice(stream, 1024)):
        buffer = io.StringIO(newline="\n")
        writer = csv.writer(buffer, delimiter=separator, lineterminator="\n")
        writer.writerows(map(protected, row) for row in batch)
        yield buffer.getvalue().encode()


def rows_under(
    source: Source, lines: Iterator[tuple[int, str]], separator: str, header: list[str], above: int
) -> Rows:
    width = max(place for place, name in enumerate(header, 1) if name)
    for number, row in _split(source, lines, separator, len(header), above):
        cells = [unprotected(cell) if "'" in cell else cell.strip() for cell in row]
        if any(cells[width:]):
            cause = (
                f"this row has more cells than the header's {width}. "
                f"Put quotes around a cell that contains {separator!r}"
            )
            source.reject(cause, number)
        elif any(cells) and cells != header:  # joined files repeat their header
            yield number, cells + [""] * (len(header) - len(cells))


def _split(
    source: Source, lines: Iterator[tuple[int, str]], separator: str, width: int, above: int
) -> Rows:
    latest = ""
    text = ((latest := line) + "\n" for _, line in lines)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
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
            if separator == "\t" and latest.count("\t") == width - 1 and not latest.count('"') % 2:
                yield number, latest.split("\t")
            else:
                source.reject(cause, number)


def protected(cell: str) -> str:
    cell = cell.strip().replace("\r\n", "\n").replace("\r", "\n")
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unprotected(cell: str) -> str:
    cell = cell.strip()
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
