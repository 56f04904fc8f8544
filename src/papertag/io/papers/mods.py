"""MODS 3, alone, in a collection, or in an OAI-PMH or SRU reply.

A subject with an authority or a URI is a label. Any other is a keyword, as MARC's field 653 is.
"""

import re
from collections.abc import Iterator

from papertag.data import identifiers
from papertag.data.corpus import Paper
from papertag.data.identifiers import Entity
from papertag.io import fields
from papertag.io.papers import keywords, oai_pmh, subjects
from papertag.io.papers.subjects import Heading
from papertag.io.source import InputFile
from papertag.io.xml_records import XML_LANGUAGE, Element, text, texts

# By relator code, URI or term.
_AUTHOR_ROLE = re.compile(r"(?i)(?:.*/)?(?:aut|cre|dis)\b|author|creator|dissertant|aut[eo]|verf")
_DATES = (
    "{*}originInfo/{*}dateIssued",
    "{*}part/{*}date",
    "{*}relatedItem[@type='host']/{*}part/{*}date",
    "{*}originInfo/{*}copyrightDate",
    "{*}originInfo/{*}dateCreated",
    "{*}relatedItem[@type='host']/{*}originInfo/{*}dateIssued",
    "{*}originInfo/{*}dateOther",
)
_TERMS = ("{*}topic", "{*}geographic", "{*}temporal", "{*}name", "{*}titleInfo", "{*}occupation")


def read_papers(source: InputFile) -> Iterator[Paper]:
    return source.convert_records(oai_pmh.records(source, ["{*}mods"]), _paper)


def _paper(record: oai_pmh.Metadata) -> Paper:
    mods = record.element
    doi = _doi(mods)
    headings, free_words = _subjects(mods)
    labels, label_details = subjects.as_labels(headings)
    dates = (date for path in _DATES for date in texts(mods, path))
    # A date may be run together, as in 20190304.
    years = (fields.year_in(date[:4]) or fields.year_in(date) for date in dates)
    record_ids = texts(mods, "{*}recordInfo/{*}recordIdentifier")
    return Paper(
        record.identifier or next(iter(record_ids), doi) or mods.get("ID") or record.made_up_id,
        _title(mods),
        _abstract(mods),
        doi=doi,
        year=next(filter(None, years), None),
        venue=_venue(mods),
        authors=list(filter(None, map(_author, mods.iterfind("{*}name")))),
        keywords=keywords.plain_keywords(free_words),
        labels=labels,
        language=_language(mods),
        extra=label_details
        | fields.non_empty(
            type=next(iter(texts(mods, "{*}genre")), None),
            categories=texts(mods, "{*}classification"),
            url=next(iter(texts(mods, "{*}location/{*}url")), None),
        ),
    )


def _title(item: Element) -> str | None:
    """The primary title, or else the first that is not an abbreviated, translated or other form."""

    def preference(title_info: Element) -> tuple[bool, bool]:
        return title_info.get("usage") != "primary", title_info.get("type") is not None

    titles = map(_title_text, sorted(item.iterfind("{*}titleInfo"), key=preference))
    return next(filter(None, titles), None)


def _title_text(title_info: Element) -> str:
    article = "".join(texts(title_info, "{*}nonSort"))
    if article and not article.endswith(("'", "\u2019", "-")):
        article += " "
    parts = title_info.iterchildren("{*}title", "{*}subTitle", "{*}partNumber", "{*}partName")
    return article + ": ".join(filter(None, (text(part).rstrip(" :/") for part in parts)))


def _abstract(mods: Element) -> str | None:
    """All the abstracts in the language of the first one."""
    abstracts = [element for element in mods.iterfind("{*}abstract") if text(element)]
    languages = [element.get("lang") or element.get(XML_LANGUAGE) for element in abstracts]
    pairs = zip(abstracts, languages, strict=True)
    parts = fields.distinct(text(part) for part, language in pairs if language == languages[0])
    return " ".join(parts) or None


def _language(mods: Element) -> str | None:
    """Some programs put the name straight into `language`."""
    for path in ("{*}language/{*}languageTerm[@type='code']", "{*}language/{*}languageTerm"):
        if terms := texts(mods, path):
            return terms[0]
    return next(
        (text(element) for element in mods.iterfind("{*}language") if not len(element)), None
    )


def _identifiers(item: Element, kind: str) -> list[str]:
    return [
        text(element)
        for element in item.iterfind("{*}identifier")
        if kind in element.get("type", "").lower() and element.get("invalid") != "yes"
    ]


def _doi(mods: Element) -> str | None:
    links = _identifiers(mods, "uri") + texts(mods, "{*}location/{*}url")
    written = _identifiers(mods, "doi") + [link for link in links if "doi.org/" in link]
    return next(filter(None, map(identifiers.doi, written)), None)


def _venue(mods: Element) -> Entity | None:
    hosts = mods.iterfind("{*}relatedItem[@type='host']")
    venues = (identifiers.venue(_title(host), _identifiers(host, "issn")) for host in hosts)
    return next(filter(None, venues), None)


def _author(name: Element) -> Entity | None:
    roles = texts(name, "{*}role/{*}roleTerm")
    if roles and not any(map(_AUTHOR_ROLE.match, roles)):
        return None
    whole = [text(part) for part in name.iterfind("{*}namePart") if part.get("type") is None]
    whole = whole or texts(name, "{*}displayForm")
    if name.get("type") in ("corporate", "conference"):
        return identifiers.author(" ".join(whole))
    orcids = [
        text(element)
        for element in name.iterfind("{*}nameIdentifier")
        if "orcid" in (element.get("type", "") + text(element)).lower()
    ]
    uri = name.get("valueURI", "")
    orcid = next(iter(orcids), uri if "orcid" in uri else None)
    if family := " ".join(texts(name, "{*}namePart[@type='family']")):
        return identifiers.author(
            family, " ".join(texts(name, "{*}namePart[@type='given']")), orcid
        )
    return identifiers.written_author(", ".join(whole), orcid)


def _subjects(mods: Element) -> tuple[list[Heading], list[str]]:
    """The controlled headings and the free words. A subject's later terms subdivide its first."""
    headings, free_words = [], []
    for subject in mods.iterfind("{*}subject"):
        terms = [term for term in subject.iterchildren(*_TERMS) if _term_text(term)]
        if not terms and not subject.get("valueURI"):
            continue  # it gives only a genre or coordinates
        names = list(map(_term_text, terms))
        first = terms[0] if terms else subject
        authority = _authority(subject) or _authority(first)
        uri = subject.get("valueURI") or first.get("valueURI")
        heading = subjects.written_heading(" -- ".join(names), authority, uri)
        if heading is None:
            free_words += [word for name in names for word in keywords.split_list(name, ";")]
        elif heading.thesaurus == "lcsh" or subject.get("valueURI"):
            headings.append(heading)
        elif all(term.get("valueURI") for term in terms):  # then each is a heading by itself
            for term, name in zip(terms, names, strict=True):
                scheme = _authority(term) or authority
                headings += filter(
                    None, [subjects.written_heading(name, scheme, term.get("valueURI"))]
                )
        else:
            headings.append(
                heading._replace(name=names[0]) if heading.thesaurus == "mesh" else heading
            )
    return headings, free_words


def _authority(element: Element) -> str | None:
    return element.get("authority") or element.get("authorityURI")


def _term_text(term: Element) -> str:
    if term.tag.endswith("titleInfo"):
        return _title_text(term)
    return " ".join(texts(term, "{*}namePart")) if len(term) else text(term)
