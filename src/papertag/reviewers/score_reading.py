"""Reading a table of scores or ratings as `PairScores`.

There may be many millions of pairs, so a file is read in blocks, by polars.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from papertag.errors import Option, PapertagError
from papertag.io import fields
from papertag.io.source import (
    MAX_RECORD_SIZE,
    TOO_LARGE,
    InputFile,
    PathLike,
    ReadOptions,
    check_input_path,
    open_source,
    reading_task,
)
from papertag.io.tables import delimited, fold_heading
from papertag.io.tables.headers import HEADER_WITHIN
from papertag.reviewers.cells import Cells, marks_conflict, parse_number
from papertag.reviewers.layouts import known_keys
from papertag.reviewers.pairs import PairScores, check_size

ScoresLike = PairScores | Mapping[str, Mapping[str, float]] | PathLike

_BLOCK_SIZE = 8_000_000  # characters
_USUAL_ID_HEADING = re.compile("(?:submission|paper|reviewer)(?:id)?")
_COLUMN_BY_HEADING = {
    **{key: name for name in ("submission", "reviewer", "conflict") for key in known_keys(name)},
    "affinity": "score",
    "expertise": "rating",
    "relevance": "rating",
}


def as_pair_scores(scores: ScoresLike, encoding: str | None, name: str = "score") -> PairScores:
    """Scores from a file or a mapping. `name` is the heading of a file's numbers."""
    if isinstance(scores, str | os.PathLike):
        return read_scores(scores, encoding, name)
    return scores if isinstance(scores, PairScores) else PairScores.of(scores)


def read_scores(path: PathLike, encoding: str | None = None, name: str = "score") -> PairScores:
    """Read a table whose numbers have the heading `name`. A column `conflict` holds the marks."""
    file = check_input_path(path, encoding)
    with (
        reading_task(f"{name}s", [file]) as advance,
        open_source(file, ReadOptions(encoding=encoding), advance) as source,
    ):
        blocks = _text_blocks(source)
        _, text = next(blocks)
        layout = _find_layout(source, text, ["submission", "reviewer", name], ["conflict"])
        if not layout.header_lines and "conflict" in layout.positions:
            raise source.error("there are four columns, and no header to say what they hold")
        reader = _ScoreReader(source, layout, name)
        below_header = "".join(text.split("\n", layout.header_lines)[layout.header_lines :])
        reader.add(layout.header_lines, below_header)
        for lines_above, text in blocks:
            reader.add(lines_above, text)
        return reader.finish()


class _Layout(NamedTuple):
    """Where a table of scores has its columns. OpenReview's has no header."""

    header: list[str]
    separator: str
    header_lines: int  # before the first row; 0 if there is no header
    positions: dict[str, int]  # by the name of the column

    def rows(
        self, source: InputFile, lines: Iterator[tuple[int, str]], lines_above: int
    ) -> Iterator[tuple[int, Cells]]:
        """The line and the cells of each row in `lines`."""
        rows = delimited.rows_under(source, lines, self.separator, self.header, lines_above)
        for line, cells in rows:
            yield line, {name: cells[position] for name, position in self.positions.items()}


def _find_layout(
    source: InputFile, text: str, required: Sequence[str], optional: Sequence[str] = ()
) -> _Layout:
    """The layout of the table that starts with `text`."""
    line_limit = 4 * HEADER_WITHIN
    lines = text.split("\n", line_limit)[:line_limit]
    layout = _layout_by_header(source, lines, required, optional)
    layout = layout or _layout_without_header(lines, required, optional)
    if layout:
        return layout
    cause = f"there is no header with the columns {', '.join(required)}"
    if "\0" in text:
        raise source.error((f"{cause}. If it is text, name its ", Option("encoding")))
    raise source.error(cause)


def _layout_by_header(
    source: InputFile, lines: list[str], required: Sequence[str], optional: Sequence[str]
) -> _Layout | None:
    names = [*required, *optional]

    def known_headings(header: list[str]) -> int:
        columns = set(map(_column_of, header))
        return len(columns.intersection(names)) if columns.issuperset(required) else 0

    found = delimited.find_header(lines, known_headings)
    if not found:
        return None
    header, separator, header_lines = found
    columns = [_column_of(heading) for heading in header]
    # Beside "submission", a column such as "paper number" only says more about it.
    is_usual = [_USUAL_ID_HEADING.fullmatch(fold_heading(heading)) for heading in header]
    settled = set(compress(columns, is_usual))
    columns = [
        name if usual or name not in settled else ""
        for name, usual in zip(columns, is_usual, strict=True)
    ]
    for name in names:
        if columns.count(name) > 1:
            raise source.error(f"more than one column stands for {name!r}", header_lines)
    positions = {name: columns.index(name) for name in names if name in columns}
    return _Layout(header, separator, header_lines, positions)


def _layout_without_header(
    lines: list[str], required: Sequence[str], optional: Sequence[str]
) -> _Layout | None:
    """The columns are in the order of their names."""
    names = [*required, *optional]
    widths = range(len(required), len(names) + 1)
    filled_lines = [line for line in lines if line.strip()]
    found = delimited.find_header(filled_lines[:1], lambda row: int(len(row) in widths))
    if not found:
        return None
    row, separator, _ = found
    if fields.number_in(row[-1]) is None or any(_column_of(cell) in names for cell in row):
        return None
    names = names[: len(row)]
    return _Layout(names, separator, 0, {name: position for position, name in enumerate(names)})


def _column_of(heading: str) -> str:
    key = fold_heading(heading)
    return _COLUMN_BY_HEADING.get(key, key)


def _text_blocks(source: InputFile) -> Iterator[tuple[int, str]]:
    """Blocks of whole lines, each after the number of lines above it. There is at least one."""
    lines_above = size = 0
    chunks: list[str] = []
    for chunk in source.chunks():
        chunks.append(chunk)
        size += len(chunk)
        if size >= _BLOCK_SIZE and "\n" in chunk:
            end, _, rest = chunk.rpartition("\n")
            text = "".join([*chunks[:-1], end, "\n"])
            yield lines_above, text
            lines_above += text.count("\n")
            chunks, size = [rest], len(rest)
        elif size > _BLOCK_SIZE + MAX_RECORD_SIZE:
            raise source.error(TOO_LARGE, lines_above + "".join(chunks).count("\n") + 1)
    yield lines_above, "".join(chunks)


class _ParsedBlock(NamedTuple):
    lines: Sequence[int]  # the line of each row
    frame: pl.DataFrame  # its ids are categories, and still guarded against formulas


class _NumberedBlock(NamedTuple):
    lines: Sequence[int]
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class _ScoreReader:
    """polars parses a clean block. Any other goes line by line, to be understood or refused."""

    def __init__(self, source: InputFile, layout: _Layout, name: str) -> None:
        self._source, self._layout, self._name = source, layout, name
        self._has_marks = "conflict" in layout.positions
        self._row_by_id: dict[str, int] = {}
        self._column_by_id: dict[str, int] = {}
        self._blocks: list[_NumberedBlock] = []
        self._marks: dict[tuple[str, str], str] = {}

    def add(self, lines_above: int, text: str) -> None:
        parsed = self._parse_at_once(lines_above, text) or self._parse_by_line(lines_above, text)
        frame = parsed.frame
        rows = _number_ids(frame["submission"], self._row_by_id)
        columns = _number_ids(frame["reviewer"], self._column_by_id)
        check_size(len(self._row_by_id), len(self._column_by_id))
        values = frame[self._name].to_numpy()
        self._blocks.append(_NumberedBlock(parsed.lines, rows, columns, values))
        if self._has_marks:
            marks = frame.select("submission", "reviewer", pl.col("conflict").str.strip_chars())
            written = marks["conflict"].drop_nulls().unique()
            marks = marks.filter(pl.col("conflict").is_in(list(filter(marks_conflict, written))))
            for submission, reviewer, mark in marks.iter_rows():
                pair = (
                    delimited.unescape_formulas(submission),
                    delimited.unescape_formulas(reviewer),
                )
                self._marks[pair] = mark

    def finish(self) -> PairScores:
        submissions, reviewers = list(self._row_by_id), list(self._column_by_id)
        if not submissions:
            raise self._source.error(f"there are no {self._name}s in it")
        matrix = np.full(len(submissions) * len(reviewers), np.nan)
        for lines, rows, columns, values in self._blocks:
            pairs = rows * len(reviewers) + columns
            earlier = matrix[pairs]
            matrix[pairs] = values
            # A pair may have another value later in this block, or in an earlier one.
            is_contradicted = (matrix[pairs] != values) | (abs(earlier - values) > 0)
            if is_contradicted.any():
                first = int(is_contradicted.argmax())
                pair = f"{submissions[rows[first]]!r} and {reviewers[columns[first]]!r}"
                cause = f"another row gives {pair} another {self._name}"
                raise self._source.error(cause, lines[first])
        marks = self._marks if self._has_marks else None
        table = matrix.reshape(len(submissions), -1)
        return PairScores(submissions, reviewers, table, conflicts=marks)

    def _parse_at_once(self, lines_above: int, text: str) -> _ParsedBlock | None:
        """None unless every line has two tidy ids and a finite number."""
        layout = self._layout
        types = {"submission": _id_type(), "reviewer": _id_type(), self._name: pl.Float64()}
        headings = [str(position) for position in range(len(layout.header))]
        for name, position in layout.positions.items():
            headings[position] = name
        schema = {heading: types.get(heading, pl.String()) for heading in headings}
        try:
            frame = pl.read_csv(
                text.encode(), has_header=False, separator=layout.separator, schema=schema
            )
        except pl.exceptions.PolarsError:
            return None
        values = frame[self._name]
        if values.null_count() or not values.is_finite().all():
            return None
        for ids in frame["submission", "reviewer"]:
            if not all(map(_is_tidy, ids.unique().to_list())):
                return None
        return _ParsedBlock(range(lines_above + 1, lines_above + 1 + len(frame)), frame)

    def _parse_by_line(self, lines_above: int, text: str) -> _ParsedBlock:
        # Joined files may each start with a byte-order mark.
        texts = (line.removeprefix("\ufeff") for line in text.split("\n"))
        numbered = enumerate(texts, lines_above + 1)
        lines, rows = [], []
        for line, cells in self._layout.rows(self._source, numbered, lines_above):
            if not (cells["submission"] and cells["reviewer"]):
                raise self._source.error("the submission or the reviewer is missing", line)
            try:
                value = parse_number(cells[self._name], self._name)
            except PapertagError as error:
                raise self._source.error(error.message, line) from error
            ids = (
                delimited.escape_formulas(cells["submission"]),
                delimited.escape_formulas(cells["reviewer"]),
            )
            lines.append(line)
            rows.append((*ids, value, cells.get("conflict")))
        schema = {
            "submission": pl.String,
            "reviewer": pl.String,
            self._name: pl.Float64,
            "conflict": pl.String,
        }
        frame = pl.DataFrame(rows, schema, orient="row")
        return _ParsedBlock(lines, frame.cast({"submission": _id_type(), "reviewer": _id_type()}))


def _id_type() -> pl.DataType:
    """A categorical type with its own categories, so that its codes stay small."""
    return pl.Categorical(pl.Categories.random())


def _is_tidy(cell: str | None) -> bool:
    if not cell:
        return False
    return cell == cell.strip(" \t\xa0\ufeff") and '"' not in cell


def _number_ids(ids: pl.Series, number_by_id: dict[str, int]) -> np.ndarray:
    """The number of each id, by first appearance. New ones are added to `number_by_id`.

    polars' own codes will not do, since they depend on which of its threads came first.
    """
    distinct = ids.unique(maintain_order=True)
    codes = distinct.to_physical().to_numpy()
    number_by_code = np.zeros(codes.max(initial=0) + 1, np.int32)
    number_by_code[codes] = [
        number_by_id.setdefault(delimited.unescape_formulas(cell), len(number_by_id))
        for cell in distinct
    ]
    return number_by_code[ids.to_physical().to_numpy()]
