"""The OAI-PMH envelope, in which repositories may wrap Dublin Core or MARC records."""

import logging
from collections.abc import Callable, Iterator

from papertag.core.errors import counted
from papertag.core.paper import Paper
from papertag.formats import xml_records
from papertag.formats.source import Source, name_of
from papertag.formats.xml_records import Element, text

log = logging.getLogger(__name__)

_OAI = "{http://www.openarchives.org/OAI/2.0/}"
_ENVELOPE = [_OAI + tag for tag in ("header", "record", "error", "resumptionToken")]


def read(
    source: Source, tags: list[str], convert: Callable[[Element, str, str], Paper]
) -> Iterator[Paper]:
    """`convert` gets an element with one of `tags`, its OAI identifier or "", and a made-up id."""
    return source.converted(_records(source, tags), lambda found: convert(*found))


def _records(source: Source, tags: list[str]) -> Iterator[tuple[int, tuple[Element, str, str]]]:
    identifier, is_deleted, has_metadata, number, deleted = "", False, False, 0, 0
    for element in xml_records.read(source, tags + _ENVELOPE):
        if element.tag == _OAI + "header":
            identifier = (element.findtext(_OAI + "identifier") or "").strip()
            is_deleted, has_metadata = element.get("status") == "deleted", False
            deleted += is_deleted
        elif element.tag == _OAI + "record":
            if not (has_metadata or is_deleted):
                cause = "its metadata is neither oai_dc nor MARCXML. Harvest one of those"
                source.reject(cause, element.sourceline, number + 1)
            identifier, is_deleted, has_metadata = "", False, False
        elif element.tag in _ENVELOPE:
            _report(source, element)
        elif not (is_deleted or has_metadata):
            number += 1
            has_metadata = bool(identifier)  # what follows it is about the record, not the paper
            yield element.sourceline, (element, identifier, source.made_up_id(number))
    if deleted:
        log.warning("%s marks %s as deleted.", name_of(source.path), counted(deleted, "record"))


def _report(source: Source, notice: Element) -> None:
    if notice.tag == _OAI + "resumptionToken":
        if text(notice):
            log.info("%s is one page of a longer list.", name_of(source.path))
    elif (code := notice.get("code")) != "noRecordsMatch":
        cause = f"the repository answered with the error {code}: {text(notice)}"
        raise source.error(cause, notice.sourceline)
