"""PubMed XML, as the yearly baseline, the update files and E-utilities give it."""

import logging
from collections.abc import Iterator
from typing import Any

from lxml import etree

from papertag.core import identity
from papertag.core.errors import counted
from papertag.core.paper import Entity, Paper
from papertag.formats import fields, xml_records
from papertag.formats.source import Source, name_of
from papertag.formats.xml_records import Element, text

log = logging.getLogger(__name__)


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
_VENUE_ID = _Paths("*/MedlineJournalInfo/NlmUniqueID")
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
_REFERENCES = _Paths("*/ReferenceList//ArticleId[@IdType = 'pubmed' or not(@IdType)]")
_HEADINGS = _Paths("*/MeshHeadingList/MeshHeading/DescriptorName")


def read_papers(source: Source) -> Iterator[Paper]:
    deleted = 0
    tags = ("PubmedArticle", "PubmedBookArticle", "DeleteCitation", "DeleteDocument")
    for record in xml_records.read(source, tags):
        if record.tag.startswith("Delete"):
            deleted += len(record)
        elif pmid := _PMID.text(record):
            yield _paper(pmid, record)
        else:
            raise source.error("this record has no PMID", record.sourceline)
    if deleted:
        log.warning(
            "%s lists %s as deleted from PubMed. Copies in other files are still read.",
            name_of(source.path),
            counted(deleted, "paper"),
        )


def _paper(pmid: str, record: Element) -> Paper:
    # Files from before 2015 name their headings but give no UI.
    headings = {(each.get("UI") or text(each)): text(each) for each in _HEADINGS.all(record)}
    return Paper(
        pmid,
        _TITLE.text(record),
        " ".join(filter(None, map(text, _ABSTRACT.all(record)))) or None,
        doi=_DOI.text(record),
        year=fields.year_in(_DATE.text(record) or ""),
        venue=_venue(record),
        authors=list(filter(None, map(_author, _AUTHORS.all(record)))),
        references=list(filter(None, map(text, _REFERENCES.all(record)))),
        labels=list(headings) or None,
        extra={"label_names": headings} if headings else {},
    )


def _venue(record: Element) -> Entity | None:
    name = _VENUE_NAME.text(record)
    key = _VENUE_ID.text(record) or identity.name_key(name or "")
    return Entity(key, name) if key else None


def _author(author: Element) -> Entity | None:
    """The key is the family name with initials, since older records have no forenames."""
    if author.get("ValidYN") == "N":
        return None
    parts = {part.tag: text(part) for part in author if part.tag != "AffiliationInfo"}
    family = parts.get("LastName") or parts.get("CollectiveName", "")
    given = parts.get("ForeName", "")
    initials = parts.get("Initials") or "".join(word[0] for word in given.replace("-", " ").split())
    key = identity.name_key(f"{family} {initials}")
    return Entity(key, f"{given or initials} {family}".strip()) if key else None
