"""Web of Science exports: plain text, and the same tags as the columns of a table."""

import re
from collections import Counter
from collections.abc import Iterator

from rispy import WokParser

from papertag.data import identifiers
from papertag.data.corpus import Paper
from papertag.data.identifiers import Entity
from papertag.errors import PapertagError
from papertag.io import fields, signatures
from papertag.io.papers import tagged_text
from papertag.io.papers.tagged_text import TagValues
from papertag.io.source import InputFile
from papertag.io.tables import delimited

_PARSER = WokParser()
_TAGGED_LINE = re.compile(r"(?!FN|VR|EF)[A-Z][A-Z0-9](?: |$)")  # those three frame the file
_CITED_DOI = re.compile(r"\bDOI \[?(?:DOI )*(\S+)")
# In a table, "; " parts the values that plain text gives a line each. A DOI may hold a bare ";".
_ONE_VALUE_A_LINE = ("AU", "AF", "CA", "GP", "CR")
_EXTRA_NAMES = {
    "DT": "type",
    "VL": "volume",
    "IS": "issue",
    "PU": "publisher",
    "PM": "pmid",
    "TC": "times_cited",
}


def read_papers(source: InputFile) -> Iterator[Paper]:
    made_up_ids = source.made_up_ids()
    if match := re.match(signatures.WOS_TABLE_HEADER, source.head):
        header, rows = _read_table(source, match["header"])
        return source.convert_records(
            rows, lambda row: _paper(next(made_up_ids), _row_values(header, row))
        )
    lines = tagged_text.lines_without_colours(source)
    records = tagged_text.read_records(source, lines, _split_line, "PT")
    return source.convert_records(
        records, lambda record: _paper(next(made_up_ids), record.checked_values())
    )


def _split_line(line: str) -> tuple[str | None, str]:
    return _PARSER.parse_line(line) if _TAGGED_LINE.match(line) else (None, line)


def _read_table(source: InputFile, header_line: str) -> tuple[list[str], delimited.Rows]:
    if "\t" in header_line and '"' not in header_line:
        header = _split_cells(header_line)
        return header, _rows_below(header, source)
    # A spreadsheet has saved it again.
    if table := delimited.read(source, lambda cells: {"PT", "TI"} <= set(map(str.upper, cells))):
        return table
    raise source.error("the header of this Web of Science table cannot be read")


def _rows_below(header: list[str], source: InputFile) -> delimited.Rows:
    """Not read as CSV: the export quotes nothing, and a title may start with a quote."""
    is_below_header = False
    for number, line in source.lines():
        cells = _split_cells(line)
        if cells == header:
            is_below_header = True
        elif is_below_header and any(cells):
            yield number, cells


def _split_cells(line: str) -> list[str]:
    return [delimited.unquote(cell.strip()) for cell in line.split("\t")]


def _row_values(header: list[str], row: list[str]) -> TagValues:
    if any(row[len(header) :]) or "UT" in header[len(row) :]:
        raise PapertagError(f"this row has {len(row)} cells, but the header has {len(header)}")
    values = TagValues()
    for tag, cell in zip(map(str.upper, header), row, strict=False):
        for value in cell.split("; ") if tag in _ONE_VALUE_A_LINE else [cell]:
            values.add(tag, value)
    if not values.keys() & {"TI", "UT", "DI"}:
        raise PapertagError("this row has no TI, UT or DI. Is it a total or a note?")
    return values


def _paper(made_up_id: str, values: TagValues) -> Paper:
    doi = identifiers.doi(values.take_first("DI"))
    cited = filter(None, map(_CITED_DOI.search, values.take_all("CR")))
    issns = values.take_all("SN") + values.take_all("EI")
    extra = values.take_named(_EXTRA_NAMES) | fields.non_empty(
        pages=values.take_pages("BP", "EP"),
        keywords_plus=_take_list(values, "ID"),
        categories=_take_list(values, "WC"),
        subjects=_take_list(values, "SC"),
    )
    return Paper(
        values.take_first("UT") or doi or made_up_id,
        values.take_text("TI"),
        values.take_text("AB"),
        language=values.take_joined("LA"),
        doi=doi,
        year=values.year("PY", "PD", "EA"),
        venue=identifiers.venue(values.take_text("SO"), issns),
        authors=_authors(values),
        references=fields.distinct(identifiers.doi(match[1].rstrip("]")) for match in cited),
        keywords=_take_list(values, "DE"),
        extra=extra,
    )


def _take_list(values: TagValues, tag: str) -> list[str]:
    """A list with semicolons, which may run over several lines."""
    return fields.distinct((values.take_text(tag) or "").split(";"))


def _authors(values: TagValues) -> list[Entity]:
    """ORCIDs come in a list of their own, so one is used only if its name fits a single author."""
    people = list(filter(None, map(identifiers.written_author, values.take_all("AF", "AU"))))
    people_per_key = Counter(person.id for person in people)
    orcid_by_key = {}
    for entry in _take_list(values, "OI"):
        name, _, orcid = entry.partition("/")
        by_name = identifiers.written_author(name)
        if by_name and people_per_key[by_name.id] == 1:
            by_orcid = identifiers.written_author(name, orcid)
            if by_orcid:
                orcid_by_key[by_name.id] = by_orcid.id
    people = [Entity(orcid_by_key.get(person.id, person.id), person.name) for person in people]
    groups = filter(None, map(identifiers.author, values.take_all("CA", "GP")))
    return [*people, *groups]
