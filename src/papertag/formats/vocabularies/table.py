"""papertag's own format for vocabularies: a table with one label a row."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import polars as pl

from papertag.core.errors import PapertagError, some
from papertag.core.vocabulary import Label, Vocabulary, frame_of
from papertag.formats import fields, tables
from papertag.formats.sheets import signatures
from papertag.formats.source import Source, name_of

log = logging.getLogger(__name__)

_Rows = Iterable[tuple[int | None, list[str]]]

_COLUMNS = ("id", "name", "synonyms", "parents", "level", "description")
_TRANSLATION = "name_"
_RETIRED = dict.fromkeys(("true", "yes", "y", "x", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0", ""), False
)
_LIST_ITEM = re.compile(r"(?:\\[\\|]|[^|])+")
_ESCAPE = re.compile(r"\\([\\|])")


def read_labels(source: Source) -> Iterator[Label]:
    for table in _tables(source):
        if table is None or not _is_header(table[0]):
            raise source.error("no header names the columns id and name")
        yield from _labels(source, *table)


def _tables(source: Source) -> Iterable[tuple[list[str], _Rows] | None]:
    if not signatures.is_workbook(source):
        return [tables.read(source, _is_header)]
    from papertag.formats.sheets import excel

    return ((sheet.header, sheet.rows) for sheet in excel.read(source, _is_header))


def _labels(source: Source, header: list[str], rows: _Rows) -> Iterator[Label]:
    columns = [_column(name) for name in header]
    if repeated := {name for name in columns if name and columns.count(name) > 1}:
        raise source.error(f"the header repeats {some(sorted(repeated))}")
    translations = [name for name in columns if name.startswith(_TRANSLATION)]
    if unknown := [
        name for name in columns if name not in (*_COLUMNS, *translations, "retired", "")
    ]:
        known = ", ".join((*_COLUMNS, "retired", "name_<language>"))
        log.warning(
            "%s: ignored the columns %s. Known are: %s",
            name_of(source.path),
            some(unknown, 10),
            known,
        )
    for number, cells in rows:
        try:
            yield _label(dict(zip(columns, cells, strict=False)), translations)
        except PapertagError as error:
            raise source.error(str(error), number) from error


def encode_labels(vocabulary: Vocabulary) -> Iterator[bytes]:
    frame = frame_of(vocabulary)
    codes = frame["names"].list.eval(pl.element().struct["language"]).explode().drop_nulls()
    languages = codes.unique(maintain_order=True).to_list()
    any_retired = frame["retired"].any()

    def row(label: Label) -> list[str]:
        cells = [label.id, label.name, _joined(label.synonyms), _joined(label.parents)]
        cells += [str(label.level), label.description or ""]
        cells += [label.names.get(code, "") for code in languages]
        return [*cells, "true" if label.retired else ""] if any_retired else cells

    header = [*_COLUMNS, *(_TRANSLATION + code for code in languages)] + ["retired"] * any_retired
    return tables.encode(chain([header], map(row, vocabulary)), "\t")


def _column(name: str) -> str:
    """Lower case, though "Name_pt-BR" keeps the spelling of its language."""
    start, joint, language = name.partition("_")
    return start.lower() + joint + (language.lower() if language.isupper() else language)


def _is_header(cells: list[str]) -> bool:
    columns = list(map(_column, cells))
    return "id" in columns and any(name.partition("_")[0] == "name" for name in columns)


def _label(row: dict[str, str], translations: list[str]) -> Label:
    retired = row.get("retired", "")
    if retired.lower() not in _RETIRED:
        raise fields.wrong("retired", "true, false or empty", retired)
    return Label(
        fields.required(row["id"], "id"),
        row.get("name", ""),
        names={name.removeprefix(_TRANSLATION): row[name] for name in translations if row[name]},
        synonyms=_split(row.get("synonyms", "")),
        description=row.get("description") or None,
        parents=_split(row.get("parents", "")),
        level=fields.level(row.get("level", "")),
        retired=_RETIRED[retired.lower()],
    )


def _split(cell: str) -> list[str]:
    parts = cell.split("|")
    if "\\" in cell:
        parts = [_ESCAPE.sub(r"\1", part) for part in _LIST_ITEM.findall(cell)]
    return list(filter(None, map(str.strip, parts)))


def _joined(values: Iterable[str]) -> str:
    return "|".join(value.replace("\\", "\\\\").replace("|", "\\|") for value in values)
