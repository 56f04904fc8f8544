"""The Atom feeds of arXiv's API, and its OAI-PMH formats arXiv and arXivRaw.

A paper's labels are its categories.
"""

import re
from collections.abc import Iterable, Iterator

from papertag.data import identifiers
from papertag.data.corpus import Paper
from papertag.data.identifiers import Entity
from papertag.errors import PapertagError
from papertag.io import fields, xml_records
from papertag.io.papers import oai_pmh
from papertag.io.source import InputFile
from papertag.io.xml_records import Element, text, texts

_PREFIX_OR_VERSION = re.compile(r"^.*arxiv\.org/abs/|^oai:arXiv\.org:|v\d+$")
# Authors' own MSC and ACM classes, such as "68T05" or "I.2.6", stand among arXiv's categories.
_CATEGORY = re.compile(r"[a-z-]{2,}(\.[A-Za-z-]+)?")
_CLASS = re.compile(r"\b(?:\d\d[A-Z-](?:\d\d|xx|XX)|[A-K]\.[\dm](?:\.(?:\d+|m))?)\b")


def read_papers(source: InputFile) -> Iterator[Paper]:
    entries = xml_records.read_elements(source, ["{*}entry"])
    return source.convert_records(((entry.sourceline, entry) for entry in entries), _paper)


def _paper(entry: Element) -> Paper:
    def child_text(tag: str) -> str:
        return next(map(text, entry.iterchildren("{*}" + tag)), "")

    url = fields.required(child_text("id"), "id")
    if "/api/errors" in url:
        raise PapertagError(f"arXiv answered with an error: {child_text('summary')}")
    categories = entry.iterchildren("{*}primary_category", "{*}category")
    terms = dict.fromkeys(filter(None, (category.get("term") for category in categories)))
    author_names = map(text, entry.iterfind("{*}author/{*}name"))
    return Paper(
        _PREFIX_OR_VERSION.sub("", url),
        child_text("title") or None,
        child_text("summary") or None,
        doi=identifiers.doi(child_text("doi")),
        year=fields.year_in(child_text("published") or child_text("updated")),
        authors=list(filter(None, map(identifiers.written_author, author_names))),
        labels=list(filter(_CATEGORY.fullmatch, terms)) or None,
        extra=fields.non_empty(
            url=url,
            journal_ref=child_text("journal_ref"),
            comment=child_text("comment"),
            subjects=_classes(term for term in terms if not _CATEGORY.fullmatch(term)),
        ),
    )


def _classes(written_lists: Iterable[str]) -> list[str]:
    """Each class in texts such as "14J60 (Primary) 14F05, 14J26". A text with none stays whole."""
    classes = []
    for written in written_lists:
        for part in re.split("[,;]", written) if _CLASS.search(written) else [written]:
            classes += _CLASS.findall(part) or [part]
    return fields.distinct(classes)


# OAI-PMH

_YEAR_IN_ID = re.compile(r"(?:^|/)(\d\d)(?:0[1-9]|1[0-2])(?:\.\d{4,5}|\d{3})$")
_FIRST_YEAR = 1991
_TEX_LETTER = r"""\\(?:["'`^~=.]|[cvuHkr](?=[ {])) ?(?:\{\\?[A-Za-z]\}|\\?[A-Za-z])"""
_TEX_ACCENT = re.compile(rf"\{{(?:{_TEX_LETTER}|\\(?:ss|[oOlL]|ae|AE|aa|AA|i))\}}|{_TEX_LETTER}")
_AFFILIATION = re.compile(r"\([^()]*+\)")
_MAX_BRACKET_DEPTH = 3
_BETWEEN_AUTHORS = re.compile(r"[,;]|\sand\s|\s&\s")
_NAME_SUFFIX = re.compile(r"(?:Jr|Sr|II|III|IV|et al)\.?")


def read_harvest(source: InputFile) -> Iterator[Paper]:
    records = oai_pmh.records(source, ["{*}arXiv", "{*}arXivRaw"])
    return source.convert_records(records, _harvested_paper)


def _harvested_paper(record: oai_pmh.Metadata) -> Paper:
    def child_text(tag: str) -> str:
        return next(iter(texts(record.element, "{*}" + tag)), "")

    arxiv_id = _PREFIX_OR_VERSION.sub(
        "", fields.required(child_text("id") or record.identifier, "id")
    )
    return Paper(
        arxiv_id,
        _with_accents(child_text("title")) or None,
        _with_accents(child_text("abstract")) or None,
        doi=identifiers.doi(child_text("doi")),
        year=_year_of_id(arxiv_id) or fields.year_in(child_text("created")),
        authors=list(filter(None, _harvested_authors(record.element))),
        labels=fields.distinct(child_text("categories").split()) or None,
        extra=fields.non_empty(
            oai_identifier=record.identifier,
            journal_ref=child_text("journal-ref"),
            comment=child_text("comments"),
            subjects=_classes([child_text("msc-class"), child_text("acm-class")]),
        ),
    )


def _year_of_id(arxiv_id: str) -> int | None:
    """The id has the year of the first version, whereas `created` may be the date of the last."""
    digits = _YEAR_IN_ID.search(arxiv_id)
    return _FIRST_YEAR + (int(digits[1]) - _FIRST_YEAR) % 100 if digits else None


def _harvested_authors(metadata: Element) -> Iterator[Entity | None]:
    """arXivRaw has one text, as the submitter typed it."""
    if authors := metadata.findall("{*}authors/{*}author"):
        for author in authors:
            family, given = (" ".join(texts(author, tag)) for tag in ("{*}keyname", "{*}forenames"))
            yield identifiers.author(_with_accents(family), _with_accents(given))
        return
    listed = _with_accents(" ".join(texts(metadata, "{*}authors")))
    for _ in range(_MAX_BRACKET_DEPTH):
        listed = _AFFILIATION.sub(" ", listed)
    for name in map(str.strip, _BETWEEN_AUTHORS.split(listed)):
        if name and not _NAME_SUFFIX.fullmatch(name):
            yield identifiers.written_author(name)


def _with_accents(written: str) -> str:
    """Accented letters in place of their TeX. Formulas stay, as they do in the Atom feeds."""
    if "\\" not in written:
        return written
    from papertag.io.papers.bibtex_syntax import from_latex  # here, as it is slow to load

    return _TEX_ACCENT.sub(lambda accent: from_latex(accent[0]), written)
