"""Writing MARC records again, each with a subject field and a provenance field (883) for a tag.

A record that stays in its syntax keeps every byte of its fields, and so its character set too. One
that changes its syntax is written in UTF-8.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from lxml import etree

from papertag.data.corpus import Paper
from papertag.data.suggestions import Tag
from papertag.errors import Option, PapertagError, format_count, format_examples
from papertag.io.papers import marc_fields, marc_syntax, subjects
from papertag.io.papers.keywords import one_line
from papertag.io.papers.marc import KeptRecord, KeptRecords
from papertag.io.papers.marc_syntax import TextField, TextRecord
from papertag.io.papers.subjects import Heading, Subject, SubjectMatcher
from papertag.io.source import KEPT_RECORD
from papertag.io.tags.options import RecordPairs, WriteOptions
from papertag.io.xml_records import Element
from papertag.version import __version__

log = logging.getLogger(__name__)

_TOPIC, _PLACE, _FREE_TERM, _GENRE, _PROVENANCE = "650", "651", "653", "655", "883"
_SUBJECT_FIELDS = re.compile(r"64[78]|65[0135]|69\d")  # those that need only a term in $a
_INDICATORS = {code: indicator for indicator, code in marc_fields.THESAURI.items()}
# The organisation whose code stands before a thesaurus's numbers in $0.
_ORGANISATIONS = {"mesh": "DNLM", "lcsh": "DLC", "fast": "OCoLC", "gnd": "DE-588", "stw": "DE-STW"}
_YSO_LANGUAGES = {"fi": "fin", "sv": "swe", "en": "eng", "se": "sme"}
# The tops of MeSH's trees Z (places) and V (types of publication).
_FIELD_BELOW = {"D005842": _PLACE} | dict.fromkeys(
    ("D052180", "D052181", "D052182", "D052288"), _GENRE
)


def encode_binary(pairs: RecordPairs, options: WriteOptions) -> Iterator[bytes]:
    editor = _Editor(options)
    full_records, without_room = [], 0
    for paper, tagged in pairs:
        kept = _kept_records(paper)
        record = _parse(kept["record"])
        additions = editor.additions(record, tagged.likely_tags)
        removed = editor.removals(record, paper.rejected)
        try:
            data, added = _binary(kept["record"], record, additions, removed)
        except PapertagError as error:
            raise _unwritable(paper, error, ".xml") from error
        if added < len(additions):
            full_records.append(paper.id)
            without_room += len(additions) - added
        yield from _unchanged(kept["before"], paper, as_xml=False)
        yield data
        yield from _unchanged(kept["after"], paper, as_xml=False)
    editor.report(without_room)
    if full_records:
        log.warning(
            "Binary MARC has no room for all the tags of %s: %s. A .xml file has no such limit.",
            format_count(len(full_records), "record"),
            format_examples(full_records),
        )


def encode_xml(pairs: RecordPairs, options: WriteOptions) -> Iterator[bytes]:
    editor = _Editor(options)
    yield b'<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f'<collection xmlns="{marc_syntax.NAMESPACE}">\n'.encode()
    for paper, tagged in pairs:
        kept = _kept_records(paper)
        record = _parse(kept["record"])
        additions = editor.additions(record, tagged.likely_tags)
        removed = editor.removals(record, paper.rejected)
        try:
            data = _xml(kept["record"], record, additions, removed)
        except PapertagError as error:
            raise _unwritable(paper, error, ".mrc") from error
        yield from _unchanged(kept["before"], paper, as_xml=True)
        yield data
        yield from _unchanged(kept["after"], paper, as_xml=True)
    yield b"</collection>\n"
    editor.report()


def _kept_records(paper: Paper) -> KeptRecords:
    originals = paper.extra.get(KEPT_RECORD)
    if type(originals) is not dict or "marc" not in originals:
        raise PapertagError(
            f"MARC is written only by adding to MARC records, and paper {paper.id!r} was not read "
            "from one, or its record was not kept. Write another format, such as .ris or .csv"
        )
    return originals["marc"]


def _unwritable(paper: Paper, error: PapertagError, other_extension: str) -> PapertagError:
    cause = (f"cannot write the record {paper.id!r}: ", *error.message)
    return PapertagError(*cause, f". Write a {other_extension} file instead")


# What changes in a record


class _Addition(NamedTuple):
    subject: TextField
    provenance: TextField


class _Editor:
    """Decides which fields each record gains and loses."""

    def __init__(self, options: WriteOptions) -> None:
        if options.subject_field and not _SUBJECT_FIELDS.fullmatch(options.subject_field):
            raise PapertagError(
                Option("subject_field"),
                f" must be 647, 648, 650, 651, 653, 655 or 690 to 699 for MARC, "
                f"not {options.subject_field!r}",
            )
        for name in ("thesaurus", "agency"):
            code = getattr(options, name)
            if code is not None and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9/:._-]{0,40}", code):
                raise PapertagError(Option(name), f" must be a code, and {code!r} is none")
        self._options = options
        self._matcher = SubjectMatcher(options.vocabulary, options.thesaurus)
        self._today = date.today().strftime("%Y%m%d")
        self._fields: dict[str, str] = {}  # the field for each label id
        self._offered = self._added = self._unspecified = 0

    def additions(self, record: TextRecord, tags: Sequence[Tag]) -> list[_Addition]:
        """The fields for the tags that the record lacks, in the order of the tags."""
        if not tags:
            return []
        candidates = [self._matcher.subject(tag.id, tag.name) for tag in tags]
        headings = [heading for field in record.fields for heading in self._headings(field)]
        present = self._matcher.find(candidates, headings)
        last_link = max(map(_last_link, record.fields), default=0)
        additions: list[_Addition] = []
        for tag, subject in zip(tags, candidates, strict=True):
            if subject in present:
                continue
            link = f"{last_link + len(additions) + 1}\\p"
            field = self._subject_field(subject, link)
            additions.append(_Addition(field, self._provenance_field(tag, link)))
            present |= self._matcher.find(candidates, self._headings(field))
        self._offered += len(tags)
        self._added += len(additions)
        return additions

    def removals(self, record: TextRecord, rejected: Sequence[str]) -> set[int]:
        """The positions of the headings that a person rejected, and of their provenance."""
        if not rejected:
            return set()
        unwanted = self._matcher.rejected(rejected)
        removed = set()
        for position, field in enumerate(record.fields):
            headings = self._headings(field)
            if headings and all(self._matcher.find(unwanted, [heading]) for heading in headings):
                removed.add(position)
        links = [set(marc_fields.field_links(field.parse())) for field in record.fields]
        unused = set().union(*(links[position] for position in removed))
        for position, field in enumerate(record.fields):
            if position not in removed and field.tag != _PROVENANCE:
                unused -= links[position]
        for position, field in enumerate(record.fields):
            if field.tag == _PROVENANCE and links[position] and links[position] <= unused:
                removed.add(position)
        return removed

    def report(self, without_room: int = 0) -> None:
        added, offered = self._added - without_room, self._offered - without_room
        subjects.report_additions(added, offered, self._options.output_name)
        if self._unspecified:
            log.warning(
                "The ids of %s do not show their vocabulary, so the fields say that the source is "
                "not specified. To name it, give %s, or its code if it has one.",
                format_count(self._unspecified, "new heading"),
                Option("thesaurus", "local"),
            )

    def _headings(self, text_field: TextField) -> list[Heading]:
        """Machine-made ones count too. Free terms count only if the tags become such terms."""
        tag = text_field.tag
        if not tag.startswith("6") or (tag == _FREE_TERM and self._options.subject_field != tag):
            return []
        field = text_field.parse()
        thesaurus = marc_fields.thesaurus_of(field)
        ids = [written.removeprefix("(uri)").strip() for written in field.get_subfields("0")]
        terms = field.get_subfields("a")
        if len(terms) > 1:
            return [Heading(ids, term, thesaurus) for term in terms]
        return [Heading(ids, marc_fields.heading_name(field, thesaurus), thesaurus)]

    def _subject_field(self, subject: Subject, link: str) -> TextField:
        tag = self._options.subject_field or self._usual_field(subject)
        if tag == _FREE_TERM:
            return marc_syntax.data_field(tag, " 0", [("8", link), ("a", subject.name)])
        code = subject.thesaurus
        parts = subject.name.split("--") if code == "lcsh" else [subject.name]
        main, *subdivisions = map(str.strip, parts)
        subfields = [("8", link), ("a", main), *(("x", part) for part in subdivisions)]
        if code is None:
            self._unspecified += 1
            indicator = "4"
        elif code in _INDICATORS:
            indicator = _INDICATORS[code]
        else:
            indicator = "7"
            subfields.append(("2", self._source_code(code)))
        if number := _control_number(subject):
            subfields.append(("0", number))
        return marc_syntax.data_field(tag, " " + indicator, subfields)

    def _usual_field(self, subject: Subject) -> str:
        if subject.thesaurus == "lcgft":
            return _GENRE
        return self._mesh_field(subject.id) if subject.thesaurus == "mesh" else _TOPIC

    def _mesh_field(self, label_id: str) -> str:
        """MeSH's taxonomy shows which labels are places, and which are types of publication."""
        if label_id not in self._fields:
            vocabulary = self._options.vocabulary
            is_known = vocabulary is not None and label_id in vocabulary
            parents = vocabulary[label_id].parents if vocabulary and is_known else ()
            above = (field for field in map(self._mesh_field, parents) if field != _TOPIC)
            descriptor = label_id.rpartition("/")[2]
            self._fields[label_id] = _FIELD_BELOW.get(descriptor) or next(above, _TOPIC)
        return self._fields[label_id]

    def _source_code(self, code: str) -> str:
        """Finnish catalogues add the language of the term, as in "yso/fin"."""
        vocabulary = self._options.vocabulary
        if code == "yso" and vocabulary and vocabulary.language in _YSO_LANGUAGES:
            return f"yso/{_YSO_LANGUAGES[vocabulary.language]}"
        return code

    def _provenance_field(self, tag: Tag, link: str) -> TextField:
        subfields = [("8", link), ("a", f"papertag {__version__}")]
        if 0 <= tag.score <= 1:
            subfields.append(("c", f"{tag.score:.3f}"))
        subfields.append(("d", self._today))
        if self._options.agency:
            subfields.append(("q", self._options.agency))
        method = "1" if subjects.was_reviewed(tag) else "0"  # partly or wholly by a machine
        return marc_syntax.data_field(_PROVENANCE, method + " ", subfields)


def _control_number(subject: Subject) -> str | None:
    """$0 holds a URI, or a number after the code of its source in brackets."""
    label_id = one_line(subject.id)
    if re.match(r"https?://|urn:|\([\w-]+\)\S", label_id):
        return label_id
    if subject.thesaurus is None or label_id == subject.name:
        return None
    code = subject.thesaurus.partition("/")[0]
    number = re.sub(f"(?i)^{re.escape(code)}:", "", label_id)
    return f"({_ORGANISATIONS.get(code, code)}){number}"


def _last_link(field: TextField) -> int:
    return max(map(int, re.findall(r"\x1f8\s*(\d{1,9})", field.content)), default=0)


def _arrange(
    record: TextRecord, additions: Sequence[_Addition], removed: set[int]
) -> list[int | TextField]:
    """The record's fields by their positions, with the new ones among them.

    New subjects follow the old ones, since cataloguers put the most important first.
    """
    tags = {place: field.tag for place, field in enumerate(record.fields) if place not in removed}

    def last_between(low: str, high: str, default: int) -> int:
        return max((place for place, tag in tags.items() if low <= tag <= high), default=default)

    last_subject = last_between("600", "699", last_between("000", "599", -1))
    last_provenance = max(last_subject, last_between("700", _PROVENANCE, -1))
    arranged: list[int | TextField] = []
    for position in [-1, *tags]:
        if position >= 0:
            arranged.append(position)
        if position == last_subject:
            arranged += [addition.subject for addition in additions]
        if position == last_provenance:
            arranged += [addition.provenance for addition in additions]
    return arranged


# The two syntaxes


def _parse(kept: KeptRecord) -> TextRecord:
    if "binary" in kept:
        return marc_syntax.from_binary(kept["binary"].encode("latin-1"), kept["encoding"])
    if "xml" in kept:
        return marc_syntax.from_element(_element(kept["xml"]))
    return TextRecord(kept["leader"], [TextField(*field) for field in kept["fields"]])


def _element(xml: str) -> Element:
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False))


def _unchanged(records: Sequence[KeptRecord], paper: Paper, as_xml: bool) -> Iterator[bytes]:
    """The records that are no papers. A damaged one can only be copied, and not converted."""
    for kept in records:
        if as_xml and "xml" in kept:
            yield kept["xml"].encode() + b"\n"
            continue
        data = kept.get("binary", "").encode("latin-1")
        if not as_xml and data.endswith(marc_syntax.END_OF_RECORD):
            yield data
            continue
        try:
            record = _parse(kept)
            yield _xml(kept, record, [], set()) if as_xml else _binary(kept, record, [], set())[0]
        except PapertagError as error:
            template = "Left out a record beside %r: " + "%s" * len(error.message)
            log.warning(template, paper.id, *error.message)


def _binary(
    kept: KeptRecord, record: TextRecord, additions: Sequence[_Addition], removed: set[int]
) -> tuple[bytes, int]:
    """The record with as many of the additions as the format has room for, and their number."""
    original = kept.get("binary", "").encode("latin-1")
    if original:
        leader, encoding = record.leader, marc_syntax.encoding_of(original, kept["encoding"])
        old_fields = marc_syntax.split_binary(original)
    else:
        leader, encoding = marc_syntax.unicode_leader(record.leader), "UTF-8"
        old_fields = [marc_syntax.encode_field(field, encoding) for field in record.fields]
    for count in range(len(additions), -1, -1):
        if original and not count and not removed:
            break
        binary_fields = [
            old_fields[entry]
            if isinstance(entry, int)
            else marc_syntax.encode_field(entry, encoding)
            for entry in _arrange(record, additions[:count], removed)
        ]
        if data := marc_syntax.join_binary(leader, binary_fields):
            return data, count
    if original and not removed:
        return original, 0
    raise PapertagError(
        f"binary MARC holds at most {marc_syntax.MAX_RECORD_LENGTH:,} bytes in a record, "
        f"and {marc_syntax.MAX_FIELD_LENGTH:,} in a field"
    )


def _xml(
    kept: KeptRecord, record: TextRecord, additions: Sequence[_Addition], removed: set[int]
) -> bytes:
    arranged = _arrange(record, additions, removed)
    if "xml" not in kept:
        fields = [record.fields[entry] if isinstance(entry, int) else entry for entry in arranged]
        element = marc_syntax.to_element(TextRecord(record.leader, fields))
        return etree.tostring(element, encoding="utf-8") + b"\n"
    element = _element(kept["xml"])
    old_elements = marc_syntax.field_elements(element)
    previous = element.find("{*}leader")
    for entry in arranged:
        if isinstance(entry, int):
            previous = old_elements[entry]
            continue
        new_element = marc_syntax.append_field(element, entry)
        element.insert(0 if previous is None else element.index(previous) + 1, new_element)
        if previous is not None:  # the line breaks and the indentation go on as they were
            new_element.tail, previous.tail = previous.tail, element.text
        previous = new_element
    for position in removed:
        element.remove(old_elements[position])
    return etree.tostring(element, encoding="utf-8") + b"\n"
