"""MARC 21 bibliographic records in the binary exchange format, and what their fields mean."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

from pymarc import Field, Record
from pymarc.exceptions import PymarcException

from papertag.core import identity
from papertag.core.errors import PapertagError
from papertag.core.paper import Entity, Paper
from papertag.formats import fields
from papertag.formats.source import MAX_RECORD_SIZE, TOO_LARGE, Source

LABELS = "subjects"

_END_OF_RECORD = b"\x1d"
_PADDING = b" \r\n\0\x1a\xef\xbb\xbf"
_SUBDIVISIONS = "vxyz"
_NOT_AN_AUTHOR = re.compile(
    r"(?i).*/(edt|trl|ill|dgs|ths|dgg|pbl)$|ed|hrsg|heraus|tr|ill|d[eg]|ths|pbl|publ"
)
_MESH_ID = re.compile(r"\bD\d{6,9}")
# The punctuation that cataloguers put between subfields. A full stop stays after an initial.
_SEPARATOR = re.compile(r"(?: [/:;=]|[,;:]|(?<!\b\w)(?<!\.)\.)$")


def read_papers(source: Source) -> Iterator[Paper]:
    made_up = map(source.made_up_id, count(1))
    return source.converted(_split(source), lambda data: paper_of(next(made_up), _decoded(data)))


def paper_of(fallback_id: str, record: Record) -> Paper:
    subjects = [field for field in record.fields if field.tag[:1] == "6" and field.tag != "653"]
    names = dict(filter(all, map(_subject, subjects)))
    mesh = dict(filter(all, (_mesh(field) for field in subjects if field.indicator2 == "2")))
    links = [link for link in _values(record, "856", "u") if "doi.org/" in link]
    dois = [f.get("a") for f in record.get_fields("024") if (f.get("2") or "").lower() == "doi"]
    doi = next(filter(None, map(identity.doi, dois + links)), None)
    title = [_tidy(part) for part in _values(record, "245", "abnp")]
    dates = [_control(record, "008")[7:11], *_values(record, "264", "c")]
    dates += _values(record, "260", "c") + _values(record, "773", "g")
    creators = record.get_fields("100", "110", "111", "700", "710", "711")
    return Paper(
        _control(record, "001").strip() or doi or fallback_id,
        ": ".join(filter(None, title)) or None,
        fields.prose(" ".join(_values(record, "520", "ab")), "520"),
        doi=doi,
        year=next(filter(None, map(fields.year_in, dates)), None),
        venue=identity.venue(
            next(map(_tidy, _values(record, "773", "t")), None), _values(record, "773", "x")
        ),
        authors=list(filter(None, map(_author, creators))),
        labels=list(names) or None,
        extra=fields.present(
            language=_control(record, "008")[35:38].strip(" |"),
            keywords=list(map(_tidy, _values(record, "653", "a"))),
            mesh=list(mesh),
            categories=_values(record, "082", "a") + _values(record, "084", "a"),
            label_names={key: name for key, name in (names | mesh).items() if key != name},
        ),
    )


def _split(source: Source) -> Iterator[tuple[None, bytes]]:
    """By the end mark and not by the stated length, so that one bad record spoils no others."""
    unfinished = b""
    for block in source.blocks:
        *records, unfinished = (unfinished + block).split(_END_OF_RECORD)
        yield from ((None, data.lstrip(_PADDING) + _END_OF_RECORD) for data in records)
        if len(unfinished) > MAX_RECORD_SIZE:
            raise source.error(TOO_LARGE)
    if unfinished.strip(_PADDING):
        yield None, unfinished


def _decoded(data: bytes) -> Record:
    if not data.endswith(_END_OF_RECORD):
        raise PapertagError("the file ends in the middle of a MARC record")
    try:
        return Record(data, force_utf8=_is_utf8(data))
    except (PymarcException, ValueError, IndexError) as error:
        raise PapertagError(f"not a valid MARC 21 record ({error})") from error


def _is_utf8(data: bytes) -> bool:
    """Converted records often keep MARC-8's flag. Its accents precede ASCII, which UTF-8 bars."""
    with suppress(UnicodeDecodeError):
        return not data.decode().isascii()
    return False


def _control(record: Record, tag: str) -> str:
    return next((field.data or "" for field in record.get_fields(tag)), "")


def _values(record: Record, tag: str, codes: str) -> list[str]:
    return [value for field in record.get_fields(tag) for value in field.get_subfields(*codes)]


def _tidy(value: str) -> str:
    """U+0098 and U+009C enclose an article that is not sorted on."""
    return _SEPARATOR.sub("", " ".join(re.sub("[\x98\x9c]", "", value).split()))


def _subject(field: Field) -> tuple[str, str]:
    """The authority's id, at best a URI, or else the heading; and the heading."""
    main = _tidy(" ".join(field.get_subfields(*"abcdqt")))
    heading = " -- ".join(filter(None, [main, *map(_tidy, field.get_subfields(*_SUBDIVISIONS))]))
    ids = fields.ids(field.get_subfields("0"), "0")
    ids = [each.removeprefix("(uri)").strip() for each in ids if "://" in each] or ids
    key = ids[0] if ids else heading
    return key, heading or key


def _mesh(field: Field) -> tuple[str, str]:
    heading = _tidy(field.get("a") or "")
    match = _MESH_ID.search(" ".join(field.get_subfields("0")))
    return match[0] if match else heading, heading


def _author(field: Field) -> Entity | None:
    roles = field.get_subfields("4") or field.get_subfields("e")
    is_added = field.tag[0] == "7"
    if is_added and (field.get("t") or (roles and all(map(_NOT_AN_AUTHOR.match, roles)))):
        return None  # a related work, or an editor, translator, supervisor or publisher
    if not field.tag.endswith("00"):
        return identity.author(_tidy(" ".join(field.get_subfields("a", "b"))))
    orcid = next((each for each in field.get_subfields("0", "1") if "orcid" in each.lower()), None)
    return identity.written_author(_tidy(field.get("a") or ""), orcid)
