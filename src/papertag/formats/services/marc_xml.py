"""MARCXML: a collection, one record, or records inside an OAI-PMH or SRU reply."""

from collections.abc import Iterator

from pymarc import Field, Indicators, Record, Subfield

from papertag.core.paper import Paper
from papertag.formats import fields
from papertag.formats.services import marc, oai_pmh
from papertag.formats.source import Source
from papertag.formats.xml_records import Element, text

LABELS = marc.LABELS


def read_papers(source: Source) -> Iterator[Paper]:
    # Some systems leave the namespace out, or use that of ISO 25577.
    namespaces = ("http://www.loc.gov/MARC21/slim", "info:lc/xmlns/marcxchange-v1", "")
    return oai_pmh.read(source, [f"{{{space}}}record" for space in namespaces], _paper)


def _paper(element: Element, identifier: str, made_up_id: str) -> Paper:
    parts = element.iterchildren("{*}controlfield", "{*}datafield")
    return marc.paper_of(identifier or made_up_id, Record(fields=list(map(_field, parts))))


def _field(element: Element) -> Field:
    subfields = element.iterchildren("{*}subfield")
    return Field(
        fields.required(element.get("tag"), "tag"),
        Indicators(element.get("ind1", " "), element.get("ind2", " ")),
        [Subfield(subfield.get("code", ""), text(subfield)) for subfield in subfields],
        data=element.text or "",
    )
