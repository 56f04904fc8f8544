"""Reading the rows of a programme chair's tables, and naming the tables that are written."""

import logging
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

from papertag.errors import Option, PapertagError, format_examples
from papertag.io import writing
from papertag.io.papers import cells as paper_cells
from papertag.io.source import (
    InputFile,
    PathLike,
    ReadOptions,
    check_input_path,
    input_name,
    open_source,
)
from papertag.io.tables.table import is_formula_error
from papertag.reviewers.cells import DASHES, PERSON, Cells, cell_text, is_total, parse_number
from papertag.reviewers.layouts import (
    SPREAD_FIELDS,
    ColumnFinder,
    Columns,
    Positions,
    TableKind,
    find_tables,
)

log = logging.getLogger(__name__)

CSV = (".csv",)
JSON_LINES = (".jsonl", ".ndjson")

_TABLE_NAMES = (
    *("reviewers", "profiles", "authors", "topics", "bids"),
    *("conflicts", "ignore_conflicts", "forced", "loads", "demands"),
)
# A lookup that finds nothing gives "#N/A". In these fields, reading it as empty would lose a rule.
_NOT_FOUND = "#N/A"
_DECIDING_FIELDS = (
    *("submission", "reviewer", "max", "min", "reviews"),
    *("bid", "conflict", "constraint", "action"),
)


def table_options(encoding: str | None, columns: Columns | None) -> ReadOptions:
    """The options for reading all of a chair's tables."""
    for key in columns or {}:
        table, dot, _ = key.partition(".")
        if dot and table not in _TABLE_NAMES:
            choices = ", ".join(_TABLE_NAMES)
            raise PapertagError(
                Option("columns"), f": there is no table {table!r}. The tables are {choices}"
            )
    return ReadOptions(encoding=encoding, columns=columns or {})


def read_rows(
    path: PathLike, kind: TableKind, options: ReadOptions, add: Callable[[Cells], None]
) -> None:
    """Give each row of a file to `add`, whose errors gain the file and the line."""
    with open_source(check_input_path(path, options.encoding), options) as source:
        add_rows(source, kind, add)


def add_rows(source: InputFile, kind: TableKind, add: Callable[[Cells], None]) -> None:
    """As `read_rows`, for a file that is open."""
    finder = ColumnFinder(kind, source.options.columns)
    list_fields = {*SPREAD_FIELDS, *(set(kind.numbered) - finder.chosen.keys())}
    is_empty = True
    never_filled = set(kind.may_be_empty)
    for table, positions in find_tables(source, finder):
        sheet = f"in the sheet {table.sheet!r}, " if table.sheet else ""
        topic_columns = finder.topic_columns(table.header)
        for line, row in table.rows:
            if row == table.header or _is_spare_row(row, positions):
                continue
            if kind.lists_people and _is_total_row(row, positions):
                filled = format_examples(filter(None, map(cell_text, row)))
                log.warning("%s: passed over a row of totals: %s", input_name(source.path), filled)
                continue
            is_empty = False
            try:
                cells = {
                    field: _cell(row, columns, field, is_list=field in list_fields)
                    for field, columns in positions.items()
                }
                if topic_columns:
                    chosen = [name for name, column in topic_columns if _is_interest(row[column])]
                    cells["topics"] = "\n".join([cells.get("topics", ""), *chosen])
                for group in kind.required:
                    if any(map(cells.get, group)):
                        never_filled.discard(group[0])
                    elif group[0] not in kind.may_be_empty:
                        filled = format_examples(filter(None, map(cell_text, row)))
                        raise PapertagError(
                            f"the cell for {group[0]} is empty. The row has {filled}"
                        )
                add(cells)
            except PapertagError as error:
                raise source.error((sheet, *error.message), line) from error
    if is_empty:
        log.warning("%s has no rows.", input_name(source.path))
    elif never_filled:
        log.warning("%s: every cell for %s is empty.", input_name(source.path), min(never_filled))


def output_target(path: PathLike | None, extensions: tuple[str, ...] = CSV) -> Path | None:
    """The file to write, unless its name promises another format. Call it before long work, too."""
    target = writing.check_output_path(path)
    writing.output_extension(target, extensions)
    return target


def _is_total_row(row: list[Any], positions: Positions) -> bool:
    """It starts with such a word and names nobody, since "Sum" is a name and "Total" a company."""
    if not is_total(next(filter(None, map(cell_text, row)), "")):
        return False
    names = (cell_text(row[column]) for field in PERSON for column in positions.get(field, ()))
    return all(is_total(name) or not any(map(str.isalpha, name)) for name in names)


def _is_spare_row(row: list[Any], positions: Positions) -> bool:
    """Formulas that were filled down past the end of a table leave rows of errors."""
    if not all(is_formula_error(text) for text in map(cell_text, row) if text):
        return False
    read = chain.from_iterable(positions.values())
    return all(cell_text(row[column]) in ("", _NOT_FOUND) for column in read)


def _cell(row: list[Any], columns: list[int], field: str, is_list: bool) -> str:
    """A field's text, without what people and programs write for a missing value."""
    texts = [cell_text(row[column]) for column in columns]
    for error in filter(is_formula_error, texts):
        if error != _NOT_FOUND or field in _DECIDING_FIELDS:
            raise PapertagError(
                f"the cell for {field} holds the spreadsheet error {error}. Correct it, or clear it"
            )
    texts = [text for text in texts if text != _NOT_FOUND]
    if field != "conflict":  # where an empty cell need not mean "no"
        texts = [text for text in texts if text not in DASHES]
    # "Nan" and "NA" are names too.
    if field not in ("submission", "reviewer", "first", "last", "conflict"):
        texts = [paper_cells.text(text, field) or "" for text in texts]
    return ("\n" if is_list else " ").join(filter(None, texts))


def _is_interest(value: Any) -> bool:
    text = cell_text(value)
    return bool(text) and parse_number(text, "interest in a topic") > 0
