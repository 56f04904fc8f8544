"""PubMed XML, as the yearly baseline, the update files and E-utilities give it."""

import logging
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from lxml import etree

from papertag.core import identity
from papertag.core.errors import PapertagError, counted
from papertag.core.paper import Entity, Paper
from papertag.formats import fields, xml_records
from papertag.formats.services.pubmed_updates import MAX_DIGITS
from papertag.formats.source import Source, name_of
from papertag.formats.xml_records import Element, text

log = logging.getLogger(__name__)

LABELS = "mesh"

# Journals and names recur, and their keys take longer to make than to look up.
_keyed_venue = lru_cache(maxsize=2**12)(identity.venue)
_keyed_author = lru_cache(maxsize=2**16)(identity.author)


class _Paths:
    """Places in a record, best first. They are exact, since cited papers have ids too."""

    def __init__(self, *paths: str) -> None:
        self._finders: list[Any] = [etree.XPath(path, regexp=False) for path in paths]

    def all(self, record: Element) -> list[Element]:
        for find in self._finders:
            if found := find(record):
                return found
        return []

    def text(self, record: Element) -> str | None:
        for find in self._finders:
            for element in find(record):
                if found := text(element):
                    return found
        return None


# A record has two parts: MedlineCitation and PubmedData, or BookDocument and PubmedBookData.
_PMID = _Paths("*/PMID")
_TITLE = _Paths(
    "*/Article/ArticleTitle[. != '[Not Available].']",
    "*/Article/VernacularTitle",
    "*/ArticleTitle",
    "*/Book/BookTitle",
)
_ABSTRACT = _Paths("*/Article/Abstract/AbstractText", "*/Abstract/AbstractText")
_DATE = _Paths(
    "*/Article/Journal/JournalIssue/PubDate/*[self::Year or self::MedlineDate]",
    "*/Book/PubDate/*[self::Year or self::MedlineDate]",
)
_ISSN = _Paths("*/MedlineJournalInfo/ISSNLinking", "*/Article/Journal/ISSN")
_VENUE_NAME = _Paths(
    "*/Article/Journal/Title", "*/MedlineJournalInfo/MedlineTA", "*/Book/BookTitle"
)
_AUTHORS = _Paths(
    "*/Article/AuthorList/Author",
    "*/AuthorList[not(@Type = 'editors')]/Author",
    "*/Book/AuthorList[not(@Type = 'editors')]/Author",
)
_DOI = _Paths(
    "*/ArticleIdList/ArticleId[@IdType = 'doi']",
    "*/*/ELocationID[@EIdType = 'doi' and not(@ValidYN = 'N')]",
)
_REFERENCES = _Paths("*/ReferenceList//ArticleIdList")
_HEADINGS = _Paths("*/MeshHeadingList/MeshHeading/DescriptorName")
_MAJOR_HEADINGS = _Paths("*/MeshHeadingList/MeshHeading[*/@MajorTopicYN = 'Y']/DescriptorName")
_KEYWORDS = _Paths("*/KeywordList/Keyword")


def read_papers(source: Source) -> Iterator[Paper]:
    return source.converted(_records(source), _paper)


def _records(source: Source) -> Iterator[tuple[int, Element]]:
    deleted = 0
    tags = ("PubmedArticle", "PubmedBookArticle", "DeleteCitation", "DeleteDocument")
    for record in xml_records.read(source, tags):
        if record.tag.startswith("Delete"):
            deleted += len(record)
        else:
            yield record.sourceline, record
    if deleted:
        count = counted(deleted, "paper")
        log.warning("%s lists %s as deleted from PubMed.", name_of(source.path), count)


def _paper(record: Element) -> Paper:
    pmid = _PMID.text(record)
    if not pmid:
        raise PapertagError("this record has no PMID")
    if not pmid.isdecimal() or len(pmid) > MAX_DIGITS:
        raise fields.wrong("PMID", f"a number of at most {MAX_DIGITS} digits", pmid)
    headings = _names(_HEADINGS.all(record))
    extra: dict[str, Any] = {}
    if headings:
        extra = {"major_mesh": list(_names(_MAJOR_HEADINGS.all(record))), "label_names": headings}
    if keywords := list(filter(None, map(text, _KEYWORDS.all(record)))):
        extra["keywords"] = keywords
    return Paper(
        pmid,
        _TITLE.text(record),
        " ".join(filter(None, map(text, _ABSTRACT.all(record)))) or None,
        doi=identity.doi(_DOI.text(record)),
        year=fields.year_in(_DATE.text(record) or ""),
        venue=_keyed_venue(_VENUE_NAME.text(record), (_ISSN.text(record),)),
        authors=list(filter(None, map(_author, _AUTHORS.all(record)))),
        references=list(filter(None, map(_reference, _REFERENCES.all(record)))),
        labels=list(headings) or None,
        extra=extra,
    )


def _names(descriptors: list[Element]) -> dict[str, str]:
    """Files from before 2015 name their headings but give no UI."""
    return {each.get("UI") or name: name for each in descriptors if (name := text(each))}


def _reference(ids: Element) -> str | None:
    doi = None
    for each in ids:
        kind = each.get("IdType", "pubmed")
        if kind == "pubmed" and (pmid := (each.text or "").strip()).isdecimal():
            return pmid
        if kind == "doi":
            doi = each.text
    return identity.doi(doi)


def _author(author: Element) -> Entity | None:
    if author.get("ValidYN") == "N":
        return None
    family = given = orcid = None
    for part in author:
        tag = part.tag
        if tag in ("LastName", "CollectiveName"):
            family = text(part)
        elif tag == "ForeName" or (tag == "Initials" and not given):
            given = text(part)
        elif tag == "Identifier" and part.get("Source") == "ORCID":
            orcid = part.text
    return _keyed_author(family, given, orcid)
