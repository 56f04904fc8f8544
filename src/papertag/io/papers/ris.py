"""RIS, as Zotero, EndNote, Mendeley, Scopus and Web of Science write it."""

import re
from collections.abc import Callable, Iterator, Sequence

from rispy import RisParser

from papertag.data import identifiers
from papertag.data.corpus import Paper
from papertag.io import fields, prefixes
from papertag.io.papers import keywords, tagged_text
from papertag.io.papers.keywords import Syntax, Template
from papertag.io.source import InputFile
from papertag.io.tags.options import RecordPairs, WriteOptions

_PARSER = RisParser()
_LOOSELY_SPACED_TAG = re.compile(r"^([A-Z][A-Z0-9])(?:[ \t\xa0]{1,3}-|  \u2013)(?:\s|$)")
_JOINED_FILES = re.compile(r"(ER  - ?)\ufeff?(TY  - .*)")
# Links and notes, in which EBSCO, ProQuest and some publishers give the DOI.
_OTHER_DOI_TAGS = ("L3", "M3", "UR", "L1", "L2", "LK", "M1", "M2", "N1", "AN")
_EXTRA_NAMES = {"VL": "volume", "IS": "issue", "PB": "publisher", "UR": "url"}
_PREFIX_NOTE = 'papertag added the keywords that start with "{}"'
_NOTED_PREFIX = re.compile(_PREFIX_NOTE.format('([^"]+)'))  # Zotero gives it back inside <p>


def read_papers(source: InputFile) -> Iterator[Paper]:
    records = tagged_text.read_records(source, _lines(source), _split_line, "TY")
    return source.convert_records(records, lambda record: _paper(record, source))


def _lines(source: InputFile) -> Iterator[tuple[int, str]]:
    for number, line in tagged_text.lines_without_colours(source):
        if joined := _JOINED_FILES.fullmatch(line):  # the first file did not end its last line
            yield number, joined[1]
            yield number, joined[2]
        else:
            yield number, line


def _split_line(line: str) -> tuple[str | None, str]:
    regular = line if line[2:6] == "  - " else _LOOSELY_SPACED_TAG.sub(r"\1  - ", line)
    tag, value = _PARSER.parse_line(regular)
    if tag == "ER" and value:  # "ER - positive" may start a line of an abstract
        return None, line
    return tag, value


def _paper(record: tagged_text.Record, source: InputFile) -> Paper:
    values = record.checked_values()
    keyword_lines = values.take_all("KW")
    # Some databases put several keywords on one line.
    written = [keyword for line in keyword_lines for keyword in keywords.split_list(line, ";")]
    noted = _NOTED_PREFIX.findall(" ".join(values.get("N1", ())))
    doi = values.take_doi(("DO", "DI"), _OTHER_DOI_TAGS)
    paper = Paper(
        values.take_first("ID") or doi or source.made_up_id(record.number),
        values.take_text("TI", "T1", "CT", "BT"),
        values.take_text("AB", "N2"),
        language=values.take_joined("LA"),
        doi=doi,
        year=values.year("PY", "Y1", "DA"),
        venue=identifiers.venue(
            values.take_text("JF", "T2", "JO", "BT", "JA", "J2", "J1"), values.get("SN", ())
        ),
        authors=list(filter(None, map(tagged_text.author, values.take_all("AU", "A1")))),
        references=fields.distinct(map(identifiers.doi, values.take_all("CR"))),
        keywords=keywords.plain_keywords(prefixes.without_prefixed(written, noted)),
    )
    values.pop("PY", None)
    paper.extra = fields.non_empty(pages=values.take_pages("SP", "EP"), url=values.take_first("UR"))
    paper.extra |= values.take_named({"TY": "type"} | _EXTRA_NAMES)
    paper.extra |= values.take_rest()
    if source.options.keep_records:
        template = _template(record.body.text(), record.ending.text())
        template = template._replace(written=fields.distinct(written), prefixes=noted)
        keywords.keep_template(paper, SYNTAX.name, template)
    return paper


# Writing


def encode_tagged(pairs: RecordPairs, options: WriteOptions) -> Iterator[bytes]:
    """Each paper's record, with a KW line for each of its tags."""
    for paper, tagged in pairs:
        yield keywords.encode_record(paper, tagged, SYNTAX, _new_template, options.prefix)


def _escape_keyword(keyword: str) -> str:
    would_be_split = len(keywords.split_list(keyword, ";")) > 1
    return keywords.hide_separators(keyword, ";") if would_be_split else keyword


def _template(head: str, tail: str) -> Template:
    return Template(head, opening="KW  - ", separator="\nKW  - ", closing="\n", tail=tail)


def _rewrite(
    template: Template, is_unwanted: Callable[[str], bool], noted: Sequence[str]
) -> Template:
    lines = []
    missing_notes = list(noted)
    latest_tag = None
    has_lost_tag = False  # EndNote writes KW only before the first keyword
    for line in template.head.removesuffix("\n").split("\n"):
        tag, value = _split_line(line)
        latest_tag = tag or latest_tag
        note = _NOTED_PREFIX.fullmatch(value.removeprefix("<p>").removesuffix("</p>"))
        if tag == "N1" and note:
            if note[1] not in missing_notes:
                continue
            missing_notes.remove(note[1])
        elif latest_tag == "KW" and value.strip():
            written = keywords.split_list(value, ";")
            kept = [keyword for keyword in written if not is_unwanted(keyword)]
            if not "".join(kept).strip():
                has_lost_tag = has_lost_tag or tag is not None
                continue
            if kept != written or (has_lost_tag and not tag):
                line = "KW  - " + ";".join(kept).strip()
            has_lost_tag = False
        lines.append(line)
    lines += ["N1  - " + _PREFIX_NOTE.format(prefix) for prefix in missing_notes]
    return template._replace(head="\n".join(lines) + "\n")


SYNTAX = Syntax("ris", _escape_keyword, _rewrite)


def _new_template(paper: Paper) -> Template:
    first_page, _, last_page = (keywords.detail(paper, "pages") or "").partition("-")
    values = [
        ("TY", keywords.work_type(paper).ris),
        ("ID", paper.id),
        ("TI", paper.title),
        *(("AU", f"{family}, {given}") for family, given in keywords.author_names(paper)),
        ("PY", paper.year),
        ("T2", paper.venue.name if paper.venue else None),
        ("SN", keywords.issn(paper)),
        *((tag, keywords.detail(paper, name)) for tag, name in _EXTRA_NAMES.items()),
        ("LA", paper.language),
        ("SP", first_page),
        ("EP", last_page.lstrip("-")),
        ("DO", paper.doi),
        ("AB", paper.abstract),
    ]
    head = "".join(f"{tag}  - {keywords.one_line(str(value))}\n" for tag, value in values if value)
    return _template(head, "ER  - \n\n")
