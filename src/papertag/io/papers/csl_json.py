"""CSL-JSON, as Zotero, Pandoc and DOI resolvers give it, and its dialect in Crossref's works."""

from collections.abc import Iterator
from typing import Any

from papertag.data import identifiers
from papertag.data.corpus import Paper
from papertag.data.identifiers import Entity
from papertag.io import fields, json_records
from papertag.io.papers.keywords import split_list
from papertag.io.source import InputFile

_DATE_FIELDS = ("issued", "published", "published-print", "published-online", "posted")


def read_csl(source: InputFile) -> Iterator[Paper]:
    made_up_ids = source.made_up_ids()
    return json_records.read_json_records(source, lambda record: _paper(record, next(made_up_ids)))


def read_crossref(source: InputFile) -> Iterator[Paper]:
    """Works from Crossref's REST API and data files. Their subjects are their labels."""

    def convert(work: dict[str, Any]) -> Paper:
        paper = _paper(work, fields.required(work.get("DOI"), "DOI"))
        paper.labels = paper.extra.pop("subjects", None)
        return paper

    return json_records.read_json_records(source, convert)


def _paper(record: dict[str, Any], fallback_id: str) -> Paper:
    get = record.get
    doi = identifiers.doi(fields.text(get("DOI") or get("doi"), "DOI"))
    titles = filter(None, (_first_text(record, "title"), _first_text(record, "subtitle")))
    extra = fields.non_empty(
        cited_by_count=get("is-referenced-by-count"),
        pmid=fields.text(get("PMID"), "PMID"),
        type=fields.text(get("type"), "type"),
        url=fields.text(get("URL"), "URL"),
        subjects=fields.texts(get("subject"), "subject"),
        categories=fields.texts(get("categories"), "categories"),
    )
    cited_dois = [cited.get("DOI") for cited in fields.mappings(get("reference"), "reference")]
    return Paper(
        fields.text(get("id"), "id") or doi or fallback_id,
        ": ".join(titles) or None,
        fields.prose(get("abstract"), "abstract"),
        language=fields.text(get("language"), "language"),
        doi=doi,
        year=_year(record),
        venue=_venue(record),
        authors=list(filter(None, map(_author, fields.items(get("author"), "author")))),
        references=list(filter(None, map(identifiers.doi, fields.ids(cited_dois, "reference")))),
        keywords=_keywords(get("keyword") or get("keywords")),
        extra=extra,
    )


def _first_text(record: dict[str, Any], field: str) -> str | None:
    """Crossref has a list where CSL has one text."""
    texts = fields.texts(record.get(field), field)
    return fields.prose(texts[0], field) if texts else None


def _keywords(value: Any) -> list[str]:
    if type(value) is str:
        separator = ";" if len(split_list(value, ";")) > 1 else ","
        value = [keyword for line in value.split("\n") for keyword in split_list(line, separator)]
    return fields.texts(value, "keyword")


def _year(record: dict[str, Any]) -> int | None:
    """The year of the first date that has one. A date is usually {"date-parts": [[2020, 5]]}."""
    for field in _DATE_FIELDS:
        date = record.get(field)
        if type(date) is dict:
            date = date.get("date-parts") or date.get("raw") or date.get("literal")
        while type(date) is list:
            date = date[0] if date else None
        if year := fields.year_in(fields.text(date, field) or ""):
            return year
    return None


def _venue(record: dict[str, Any]) -> Entity | None:
    typed_issns = fields.mappings(record.get("issn-type"), "issn-type")
    printed = [issn.get("value") for issn in typed_issns if issn.get("type") == "print"]
    issns = fields.ids(printed, "issn-type") + fields.texts(record.get("ISSN"), "ISSN")
    name = _first_text(record, "container-title") or _first_text(record, "event-title")
    return identifiers.venue(name, issns)


def _author(value: Any) -> Entity | None:
    if type(value) is not dict:
        return identifiers.written_author(fields.text(value, "author[]"))
    family = fields.text(value.get("family"), "author.family")
    given = fields.text(value.get("given"), "author.given")
    particle = fields.text(value.get("non-dropping-particle"), "author.non-dropping-particle")
    literal = fields.text(value.get("literal"), "author.literal")
    orcid = fields.text(value.get("ORCID"), "author.ORCID")
    if family and not given and "," in family:
        return identifiers.written_author(family, orcid)
    if family and particle:
        family = f"{particle} {family}"
    organisation = literal or fields.text(value.get("name"), "author.name")
    return identifiers.author(family or organisation, given, orcid)
