"""The sheets of an OpenDocument spreadsheet."""

import re
from collections.abc import Iterator
from contextlib import suppress

from papertag.io.tables import number_formats
from papertag.io.tables.sheets import (
    MAX_COLUMNS,
    ROW_OVERHEAD,
    Archive,
    Attributes,
    Sheet,
    SingleDocumentParser,
    SizeLimit,
    by_local_name,
    local_name,
)
from papertag.io.tables.table import is_formula_error

_CELLS = ("table-cell", "covered-table-cell")
_PARAGRAPHS = ("p", "h")
_SPACES = {"s": " ", "tab": " ", "line-break": "\n"}


def sheets(archive: Archive, limit: SizeLimit) -> Iterator[Sheet]:
    return _ContentParser(limit).sheets(archive.read("content.xml"))


class _ContentParser(SingleDocumentParser):
    def __init__(self, limit: SizeLimit) -> None:
        super().__init__(limit)
        self._style = ""
        self._hidden_styles: set[str] = set()
        self._row_repeats = 1
        self._cell: Attributes = {}
        self._cell_depth = 0
        self._paragraphs: list[str] = []

    def start(self, name: str, attributes: Attributes) -> None:
        self.depth += 1
        name, attributes = local_name(name), by_local_name(attributes)
        if name in _CELLS:
            self._cell, self._cell_depth, self._paragraphs = attributes, self.depth, []
        elif name in _PARAGRAPHS:
            self.text_pieces.clear()
        elif name in _SPACES:
            self.text_pieces.append(_SPACES[name])
        elif name == "table-row":
            self._row_repeats = int(attributes.get("number-rows-repeated", 1))
        elif name == "table":
            is_hidden = attributes.get("style-name") in self._hidden_styles
            self.start_sheet(attributes.get("name", ""), not is_hidden)
        elif name == "style":
            self._style = attributes.get("name", "")
        elif name == "table-properties" and attributes.get("display") == "false":
            self._hidden_styles.add(self._style)

    def end(self, name: str) -> None:
        self.depth -= 1
        name = local_name(name)
        if name in _PARAGRAPHS and self.depth == self._cell_depth:  # deeper ones are comments
            self._paragraphs.append("".join(self.text_pieces))
            self.text_pieces.clear()
        elif name in _CELLS:
            self._end_cell()
        elif name == "table-row":
            self.end_row(self._row_repeats)

    def _end_cell(self) -> None:
        end = self.column + max(1, int(self._cell.get("number-columns-repeated", 1)))
        if text := _cell_text(self._cell, "\n".join(self._paragraphs).strip()):
            columns = range(self.column, min(end, MAX_COLUMNS))
            self.limit.count_text(ROW_OVERHEAD * max(0, len(columns) - 1))
            self.cells.update(dict.fromkeys(columns, text))
        self.column = end


def _cell_text(cell: Attributes, shown: str) -> str:
    """A number is read as it is shown, unless that rounds it or groups its thousands."""
    if "date-value" in cell:
        return cell["date-value"]
    if "boolean-value" in cell:
        return cell["boolean-value"].capitalize()
    if not cell.get("value") or is_formula_error(shown):  # an error may be stored as 0
        return shown or cell.get("string-value", "")
    number, shown = float(cell["value"]), shown.replace(",", ".")
    with suppress(ValueError):
        if float(re.sub(r"[^\d.]", "", shown)) == number and not re.search(r"\d\s\d", shown):
            return shown
    return number_formats.plain(number)
