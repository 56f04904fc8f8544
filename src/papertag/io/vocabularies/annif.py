"""Annif's subject files: TSV with no header, and CSV with a column for each language."""

from collections.abc import Iterator

from papertag.data.labels import bare_label
from papertag.data.vocabulary import Label
from papertag.errors import PapertagError
from papertag.io import fields, signatures
from papertag.io.source import InputFile
from papertag.io.tables import Table, delimited, read_table
from papertag.io.vocabularies import languages

_NAME_PREFIX = "label_"  # before the code of a language


def read_labels(source: InputFile) -> Iterator[Label]:
    """A subject with no name is retired."""
    if signatures.is_annif_vocabulary_tsv(source):
        lines = ((number, line) for number, line in source.lines() if line.strip())
        yield from source.convert_records(lines, _label_from_line)
    else:
        for table in read_table(source, _is_csv_header):
            yield from _labels_in_csv(table, source)


def _label_from_line(line: str) -> Label:
    """A URI, a name and perhaps a notation. Annif also takes a space after the URI."""
    cells = line.strip(" ").split("\t") if "\t" in line else line.split(None, 1)
    uri, name, notation, *_ = map(str.strip, [*cells, "", ""])
    if ":" not in uri:
        raise PapertagError(f"expected a URI, a tab and a name, not {line[:80]!r}")
    name = delimited.unquote(name)
    label_id = bare_label(uri.strip('"'))
    return Label(label_id, name, retired=not name, notation=notation.strip('"') or None)


def _is_csv_header(row: list[str]) -> bool:
    headings = [cell.lower() for cell in row]
    return "uri" in headings and any(heading.startswith(_NAME_PREFIX) for heading in headings)


def _labels_in_csv(table: Table, source: InputFile) -> Iterator[Label]:
    if table.is_guess:
        raise source.error("no header names the columns uri and label_<language>")
    headings = [heading.lower() for heading in table.header]
    uri_column = headings.index("uri")
    notation_column = headings.index("notation") if "notation" in headings else None
    name_columns = {
        heading.removeprefix(_NAME_PREFIX): column
        for column, heading in enumerate(headings)
        if heading.startswith(_NAME_PREFIX)
    }
    rows = list(table.rows)
    ranked_codes = languages.rank_languages(
        code for _, cells in rows for code, column in name_columns.items() if cells[column]
    )

    def convert(cells: list[str]) -> Label:
        names = {code: name for code in ranked_codes if (name := cells[name_columns[code]])}
        notation = "" if notation_column is None else cells[notation_column]
        label_id = bare_label(fields.required(cells[uri_column], "uri"))
        return Label(label_id, names=names, retired=not names, notation=notation or None)

    return source.convert_records(rows, convert)
