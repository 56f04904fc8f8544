"""The sheets of Excel's three formats: xlsx, the XML of Excel 2003, and the binary xls."""

import io
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from papertag.io.tables import number_formats
from papertag.io.tables.number_formats import Formatter
from papertag.io.tables.sheets import (
    BLOCK_SIZE,
    MAX_COLUMNS,
    Archive,
    Attributes,
    Cells,
    Sheet,
    SingleDocumentParser,
    SizeLimit,
    SparseRows,
    XmlParser,
    by_local_name,
    local_name,
)

_ESCAPE = re.compile(r"_x((?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})_")  # a character that XML cannot hold
_XML_TRUE = ("1", "true")


# xlsx


def xlsx_sheets(archive: Archive, keep_errors: bool = False) -> Iterator[Sheet]:
    paths_by_id, paths_by_type = {}, {}
    for _, link in _ElementParser("Relationship").parse(archive.read("xl/_rels/workbook.xml.rels")):
        path = posixpath.normpath(posixpath.join("/xl", link["Target"])).lstrip("/")
        if path in archive:
            paths_by_id[link["Id"]] = path
            paths_by_type[posixpath.basename(link["Type"])] = path
    elements = list(_ElementParser("workbookPr", "sheet").parse(archive.read("xl/workbook.xml")))
    from_1904 = any(attributes.get("date1904") in _XML_TRUE for _, attributes in elements)
    strings, styles = [], {}
    if "sharedStrings" in paths_by_type:
        strings = list(_WorksheetParser([], {}).parse(archive.read(paths_by_type["sharedStrings"])))
    if "styles" in paths_by_type:
        styles = _read_styles(archive.read(paths_by_type["styles"]), from_1904)
    for name, attributes in elements:
        if name == "sheet" and attributes.get("id"):  # a sheet of macros may have no part
            part = paths_by_id[attributes["id"]]
            is_visible = attributes.get("state", "visible") == "visible"
            rows = _WorksheetParser(strings, styles, keep_errors).parse(archive.read(part))
            yield Sheet(attributes["name"], is_visible, rows, part)


def _read_styles(blocks: Iterable[bytes], from_1904: bool) -> dict[str, Formatter]:
    """The formatter of each cell style, by the style's number as cells spell it."""
    codes = dict(number_formats.BUILT_IN)
    formatter = cache(number_formats.formatter)
    styles: dict[str, Formatter] = {}
    sections = ("numFmts", "cellStyleXfs", "cellXfs", "dxfs")
    section = ""
    for name, attributes in _ElementParser("numFmt", "xf", *sections).parse(blocks):
        if name in sections:
            section = name
        elif (section, name) == ("numFmts", "numFmt"):
            codes[int(attributes["numFmtId"])] = attributes.get("formatCode", "")
        elif (section, name) == ("cellXfs", "xf"):
            code = codes.get(int(attributes.get("numFmtId", 0)), "")
            styles[str(len(styles))] = formatter(code, from_1904)
    return styles


class _ElementParser(XmlParser[tuple[str, Attributes]]):
    """Gives the name and the attributes of each element with one of the `names`."""

    def __init__(self, *names: str) -> None:
        super().__init__()
        self._names = names

    def start(self, name: str, attributes: Attributes) -> None:
        self.depth += 1
        if local_name(name) in self._names:
            self.output.append((local_name(name), by_local_name(attributes)))


class _WorksheetParser(XmlParser[Any]):
    """Gives a sheet's numbered rows, or the shared strings, which are marked up alike.

    A cell <c> holds a value <v> or an inline string <is>. That, like a shared string <si>, holds
    runs of text <t>, and perhaps a guide to their pronunciation <rPh>.
    """

    def __init__(
        self, shared_strings: list[str], styles: dict[str, Formatter], keep_errors: bool = False
    ) -> None:
        super().__init__()
        self._shared_strings, self._styles = shared_strings, styles
        self._keep_errors = keep_errors
        self._row, self._column = 0, -1
        self._cells: Cells = {}
        self._cell: Attributes = {}
        self._runs: list[str] = []
        self._is_phonetic = False

    def start(self, name: str, attributes: Attributes) -> None:
        self.depth += 1
        if ":" in name:
            name = local_name(name)
        if name in ("v", "t"):
            self.text_pieces.clear()
        elif name == "c":
            self._cell = attributes
            if address := attributes.get("r"):
                self._column = column_number(address.rstrip("0123456789"))
            else:
                self._column += 1
        elif name == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), -1
        elif name == "rPh":
            self._is_phonetic = True

    def end(self, name: str) -> None:
        self.depth -= 1
        if name == "c":
            return
        if ":" in name:
            name = local_name(name)
        if name == "v":
            if text := self._cell_text("".join(self.text_pieces)):
                self._cells[self._column] = text
        elif name == "t":
            if not self._is_phonetic:
                self._runs += self.text_pieces
        elif name == "si":
            self.output.append(self._pop_string())
        elif name == "is":
            if text := self._pop_string():
                self._cells[self._column] = text
        elif name == "row" and self._cells:
            self.output.append((self._row, self._cells))
            self._cells = {}
        elif name == "rPh":
            self._is_phonetic = False

    def _cell_text(self, value: str) -> str:
        cell_type = self._cell.get("t", "n")
        if not value or (cell_type == "e" and not self._keep_errors):  # an error, such as #N/A
            return ""
        if cell_type == "s":
            return self._shared_strings[int(value)]
        if cell_type == "n":
            with suppress(ValueError):
                formatter = self._styles.get(self._cell.get("s", "0"), number_formats.plain)
                return formatter(float(value))
        if cell_type == "b":
            return str(value in _XML_TRUE)
        return _unescape(value)

    def _pop_string(self) -> str:
        text = _unescape("".join(self._runs))
        self._runs.clear()
        return text


@lru_cache(maxsize=MAX_COLUMNS)
def column_number(letters: str) -> int:
    """0 for "A", and 26 for "AA"."""
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"there is no column {letters[:20]!r}")
    number = 0
    for letter in letters.upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def _unescape(text: str) -> str:
    if "_x" in text:
        text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
    return text.strip()


# Excel 2003 XML


def xml_2003_sheets(content: bytes, limit: SizeLimit) -> Iterator[Sheet]:
    """Microsoft CMT and other services offer this XML as an .xls file."""
    blocks = (content[start : start + BLOCK_SIZE] for start in range(0, len(content), BLOCK_SIZE))
    return _Xml2003Parser(limit).sheets(blocks)


class _Xml2003Parser(SingleDocumentParser):
    def __init__(self, limit: SizeLimit) -> None:
        super().__init__(limit)
        self._style = ""
        self._styles: dict[str, Formatter] = {}
        self._cell: Attributes = {}
        self._cell_depth = 0
        self._is_number = False

    def start(self, name: str, attributes: Attributes) -> None:
        self.depth += 1
        name, attributes = local_name(name), by_local_name(attributes)
        if name == "Cell":
            self._cell, self._cell_depth = attributes, self.depth
            self.column = int(attributes.get("Index", self.column + 1)) - 1
        elif name == "Data":
            self._is_number = attributes.get("Type") == "Number"
            self.text_pieces.clear()
        elif name == "Row":
            self.row = int(attributes.get("Index", self.row))
        elif name == "Worksheet":
            self.start_sheet(attributes.get("Name", ""), is_visible=True)
        elif name == "Style":
            self._style = attributes.get("ID", "")
        elif name == "NumberFormat" and "0" in attributes.get("Format", ""):  # a code, not a name
            self._styles[self._style] = number_formats.formatter(attributes["Format"])

    def end(self, name: str) -> None:
        self.depth -= 1
        name = local_name(name)
        if name == "Data" and self.depth == self._cell_depth:  # a deeper one is a comment
            if text := "".join(self.text_pieces).strip():
                formatter = self._styles.get(self._cell.get("StyleID", ""), number_formats.plain)
                self.cells[self.column] = formatter(float(text)) if self._is_number else text
            self.text_pieces.clear()
        elif name == "Cell":
            self.column += 1 + int(self._cell.get("MergeAcross", 0))
        elif name == "Row":
            self.end_row()


# xls


def xls_sheets(content: bytes, keep_errors: bool = False) -> Iterator[Sheet]:
    import xlrd

    book = _open_xls(content)
    formatters = {}
    for key, number_format in book.format_map.items():
        code = number_formats.BUILT_IN.get(key) or number_format.format_str or ""
        formatters[key] = number_formats.formatter(code, from_1904=book.datemode == 1)

    def cell_text(cell: Any) -> str:
        if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            key = book.xf_list[cell.xf_index].format_key
            return formatters.get(key, number_formats.plain)(cell.value)
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return str(bool(cell.value))
        if cell.ctype == xlrd.XL_CELL_ERROR and keep_errors:
            return str(xlrd.error_text_from_code[cell.value])
        return str(cell.value).strip() if cell.ctype == xlrd.XL_CELL_TEXT else ""

    def rows(sheet: Any) -> SparseRows:
        for row in range(sheet.nrows):
            cells = {}
            for column, value in enumerate(sheet.row_values(row)):
                if value != "" and (text := cell_text(sheet.cell(row, column))):
                    cells[column] = text
            if cells:
                yield row + 1, cells

    for sheet in book.sheets():
        yield Sheet(sheet.name, sheet.visibility == 0, rows(sheet))


def _open_xls(content: bytes) -> Any:
    import xlrd.compdoc

    try:
        _refuse_circular_sectors(xlrd.compdoc.CompDoc(content, io.StringIO(), 0, True))
        return xlrd.open_workbook(
            file_contents=content,
            logfile=io.StringIO(),
            formatting_info=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,  # shared sectors, which some exporters write
        )
    except Exception as error:  # on damage, xlrd raises whatever its parsing trips over
        raise ValueError(str(error)) from error


def _refuse_circular_sectors(document: Any) -> None:
    """xlrd would follow a circular chain of short sectors until memory runs out."""
    next_sector = document.SSAT
    known_to_end: set[int] = set()
    for entry in document.dirlist:
        is_short_stream = entry.etype == 2 and entry.tot_size < document.min_size_std_stream
        if not is_short_stream:
            continue
        sector, chain = entry.first_SID, set()
        while 0 <= sector < len(next_sector) and sector not in known_to_end:
            if sector in chain:
                raise ValueError("its sectors form a circle")
            chain.add(sector)
            sector = next_sector[sector]
        known_to_end |= chain
