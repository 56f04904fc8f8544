"""Reading MARC 21 bibliographic records: binary, as MARCXML, as text (.mrk) and as JSON.

`marc_syntax.py` parses each record, and `marc_fields.py` says what its fields mean. With
`keep_records`, a paper carries its record for `marc_writing.py`, and also the records beside it
that are no papers, so that none is lost on the way to the output.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypedDict, TypeVar

from lxml import etree
from pymarc import Record

from papertag.data.corpus import Paper
from papertag.errors import format_count
from papertag.io import json_records
from papertag.io.papers import marc_fields, marc_syntax, oai_pmh
from papertag.io.papers.marc_syntax import END_OF_RECORD, LEADER_LENGTH, TextField, TextRecord
from papertag.io.papers.tagged_text import LineBuffer
from papertag.io.source import KEPT_RECORD, MAX_RECORD_SIZE, TOO_LARGE, InputFile, input_name
from papertag.io.xml_records import Element

log = logging.getLogger(__name__)

Raw = TypeVar("Raw")

# The types of record (leader/06) that describe no publication.
_OTHER_RECORD_TYPES = dict.fromkeys("uvxy", "holdings record") | {
    "z": "authority record",
    "w": "classification record",
    "q": "community information record",
}
# Standard numbers, physical description, series and local data: much of a record, and never read.
_UNUSED_TAG_STARTS = ("01", "03", "040", "3", "4", "9")


class KeptRecord(TypedDict, total=False):
    """A record as it was read, in JSON's types. Its keys tell its syntax."""

    binary: str  # a character for each byte
    encoding: str | None  # of those bytes, if the user named one
    xml: str
    leader: str
    fields: list[list[str]]  # the tag and the content of each `TextField`


class KeptRecords(TypedDict):
    """A paper's record. Holdings follow their bibliographic record, and so stay with it."""

    before: list[KeptRecord]  # only the first paper of a file has any
    record: KeptRecord
    after: list[KeptRecord]


class _LeftOut(NamedTuple):
    """Stands for a record that is no paper."""

    noun: str


def _left_out(leader: str) -> _LeftOut | None:
    if leader[5:6] == "d":
        return _LeftOut("deleted record")
    noun = _OTHER_RECORD_TYPES.get(leader[6:7])
    return _LeftOut(noun) if noun else None


def _paper(text_fields: Iterable[TextField], fallback_id: str) -> Paper:
    used = [field.parse() for field in text_fields if not field.tag.startswith(_UNUSED_TAG_STARTS)]
    return marc_fields.paper_of(Record(fields=used), fallback_id)


def _read(
    source: InputFile,
    records: Iterable[tuple[int | None, Raw]],
    convert: Callable[[Raw], Paper | _LeftOut],
    keep: Callable[[Raw], KeptRecord],
) -> Iterator[Paper]:
    """The papers among the records. What was left out is logged at the end."""
    keeps_records = source.options.keep_records
    left_out: Counter[str] = Counter()
    kept: list[KeptRecord] = []  # since the latest paper, and with the bad ones that are skipped

    def keep_and_convert(raw: Raw) -> Paper | _LeftOut:
        kept.append(keep(raw))
        return convert(raw)

    held: Paper | None = None  # until the records that follow it are known
    for paper in source.convert_records(records, keep_and_convert if keeps_records else convert):
        if isinstance(paper, _LeftOut):
            left_out[paper.noun] += 1
            continue
        left_out["machine-made heading"] += len(paper.extra.get("machine_subjects", ()))
        if not keeps_records:
            yield paper
            continue
        *others, record = kept
        kept.clear()
        if held:
            yield _followed_by(held, others)
        entry = KeptRecords(before=[] if held else others, record=record, after=[])
        paper.extra[KEPT_RECORD] = {"marc": entry}
        held = paper
    if held:
        yield _followed_by(held, kept)
    _report_left_out(left_out, source, are_kept=held is not None)


def _followed_by(paper: Paper, records: list[KeptRecord]) -> Paper:
    paper.extra[KEPT_RECORD]["marc"]["after"] = records
    return paper


def _report_left_out(left_out: Counter[str], source: InputFile, are_kept: bool) -> None:
    counts = ", ".join(format_count(number, noun) for noun, number in left_out.items() if number)
    if counts and are_kept:
        log.info("%s has %s, which only MARC output keeps.", input_name(source.path), counts)
    elif counts:
        log.warning("%s: left out %s.", input_name(source.path), counts)


# The binary format

_PADDING = b" \r\n\0\x1a\xef\xbb\xbf"


def read_binary(source: InputFile) -> Iterator[Paper]:
    made_up_ids = source.made_up_ids()
    encoding = source.options.encoding

    def convert(data: bytes) -> Paper | _LeftOut:
        made_up_id = next(made_up_ids)
        is_whole = data[:5].isdigit() and data.endswith(END_OF_RECORD)
        left_out = _left_out(data[:LEADER_LENGTH].decode("latin-1"))
        if is_whole and left_out:
            return left_out
        return _paper(marc_syntax.from_binary(data, encoding).fields, made_up_id)

    def keep(data: bytes) -> KeptRecord:
        return {"binary": data.decode("latin-1"), "encoding": encoding}

    return _read(source, ((None, data) for data in split_records(source)), convert, keep)


def split_records(source: InputFile) -> Iterator[bytes]:
    """Split at the end mark and not by the stated length, so that a bad record spoils no others."""
    unfinished = b""
    for block in source.blocks:
        *records, unfinished = (unfinished + block).split(END_OF_RECORD)
        yield from (data.lstrip(_PADDING) + END_OF_RECORD for data in records)
        if len(unfinished) > MAX_RECORD_SIZE:
            raise source.error(TOO_LARGE)
    if unfinished.strip(_PADDING):
        yield unfinished


# MARCXML: a collection, one record, or records inside an OAI-PMH or SRU reply

_RECORD_PARTS = ("{*}leader", "{*}controlfield", "{*}datafield")


def read_xml(source: InputFile) -> Iterator[Paper]:
    # Some systems leave the namespace out, or use one of ISO 25577.
    records = oai_pmh.records(source, ["{*}record"], _is_marc_element)
    return _read(source, records, _convert_xml, _keep_xml)


def _is_marc_element(record: Element) -> bool:
    """SRU and other envelopes have a `record` of their own around each MARC record."""
    return next(record.iterchildren(*_RECORD_PARTS), None) is not None


def _convert_xml(metadata: oai_pmh.Metadata) -> Paper | _LeftOut:
    element, identifier, made_up_id = metadata
    if left_out := _left_out(marc_syntax.leader_of(element)):
        return left_out
    text_fields = (
        marc_syntax.field_of_element(child)
        for child in marc_syntax.field_elements(element)
        if not child.get("tag", "").startswith(_UNUSED_TAG_STARTS)
    )
    paper = _paper(text_fields, identifier or made_up_id)
    if identifier and identifier != paper.id:
        paper.extra["oai_identifier"] = identifier
    return paper


def _keep_xml(metadata: oai_pmh.Metadata) -> KeptRecord:
    record = metadata.element
    xml = etree.tostring(record, encoding="unicode", with_tail=False)
    if record.tag == "record" and None not in record.nsmap:  # as it will be in the collection
        xml = xml.replace("<record", f'<record xmlns="{marc_syntax.NAMESPACE}"', 1)
    return {"xml": xml}


# Text and JSON


def read_text(source: InputFile) -> Iterator[Paper]:
    records = source.convert_records(_split_text(source), marc_syntax.from_lines)
    return _read_parsed(source, records)


def read_json(source: InputFile) -> Iterator[Paper]:
    return _read_parsed(source, json_records.read_json_records(source, marc_syntax.from_json))


def _split_text(source: InputFile) -> Iterator[tuple[int, list[str]]]:
    """A leader starts a record. Only where there are no leaders does a blank line end one."""
    lines = LineBuffer(source)
    has_leader = False
    for number, line in source.lines():
        is_blank = not line.strip(" \t\x1a")
        is_leader = line.startswith("=") and line[1:4] in marc_syntax.LEADER_TAGS
        if lines and ((is_leader and has_leader) or (is_blank and not has_leader)):
            yield lines.first_line, lines
            lines, has_leader = LineBuffer(source), False
        if not is_blank:
            lines.add(number, line)
            has_leader = has_leader or is_leader
    if lines:
        yield lines.first_line, lines


def _read_parsed(source: InputFile, records: Iterable[TextRecord]) -> Iterator[Paper]:
    made_up_ids = source.made_up_ids()

    def convert(record: TextRecord) -> Paper | _LeftOut:
        made_up_id = next(made_up_ids)
        return _left_out(record.leader) or _paper(record.fields, made_up_id)

    def keep(record: TextRecord) -> KeptRecord:
        return {"leader": record.leader, "fields": list(map(list, record.fields))}

    return _read(source, ((None, record) for record in records), convert, keep)
