"""What the headings of a table mean."""

import re
from collections.abc import Mapping

from papertag.core.errors import PapertagError, some

_NOT_LETTERS = re.compile(r"[\W_]+")


def key(heading: str) -> str:
    """A heading without case, spaces or punctuation."""
    return _NOT_LETTERS.sub("", heading.casefold())


def _keys(headings: Mapping[str, str]) -> dict[str, list[str]]:
    return {field: list(map(key, names.split(","))) for field, names in headings.items()}


# Each field's headings. The first that a table has is used.
PAPERS = _keys(
    {
        "id": "id, paper id, document id, work id, openalex id, EID, UT (Unique WOS ID), "
        "UT (Unique ID), key, record id, article id, PMID",
        "doi": "DOI, ids.doi, DOI link",
        "title": "title, document title, article title, paper title, primary title, item title, "
        "display_name",
        "abstract": "abstract, abstract note, abstract text, text, summary, description",
        "year": "year, publication year, pub year, year published",
        "date": "publication date, date, date published, published, issued",
        "venue": "venue, venue.name, journal, source title, publication title, journal/book, "
        "journal name, journal title, primary_location.source.display_name, "
        "primary_location_display_name, host_venue_display_name, container title, source",
        "issn": "primary_location.source.issn_l, primary_location_issn_l, host_venue_issn_l, "
        "ISSN-L, ISSN",
        "eissn": "eISSN",
        "authors": "author full names, authors, author, author(s), authors.name, author names, "
        "authorships.author.display_name, creator, creators",
        "orcids": "authorships.author.orcid, author_orcids, authors.orcid, ORCID",
        "references": "references, referenced_works, cited references",
        "labels": "labels, labels.id, label, subject_uris, tags",
        "topics": "topics.id, topic ids, topics, topic, primary_topic.id, "
        "primary_topic.display_name",
        "concepts": "concepts.id, concept ids, concepts",
        "keywords": "keywords, author keywords, keyword, manual tags, keywords.display_name",
        "automatic_keywords": "automatic tags",
        "mesh": "mesh.descriptor_ui, mesh, mesh terms, mesh headings",
        "subjects": "subjects, subject, index keywords, IEEE terms, keywords plus",
        "categories": "categories, category, WoS categories",
    }
)
TAGS = _keys(
    {
        "id": "paper id, id, paper, document id",
        "rank": "rank",
        "tag": "tag id, label id, tag, label",
        "name": "tag name, label name, name",
        "score": "score",
        "reason": "reason",
    }
)
_PAPER_KEYS = frozenset(name for names in PAPERS.values() for name in names)
_TEXT_KEYS = frozenset(PAPERS["title"] + PAPERS["abstract"])
# papertag's own keys, spelt exactly so. Scopus's "Author(s) ID" would match no other format.
_OWN_KEYS = {"venue_key": "venue.id", "author_keys": "authors.id"}


def paper_fit(row: list[str], chosen: Mapping[str, str]) -> int:
    """The number of known headings, in a row that has a text column or one that the user named."""
    keys, named = _row_keys(row), set(map(key, chosen.values()))
    return len(keys & (_PAPER_KEYS | named)) if keys & (_TEXT_KEYS | named) else 0


def tag_fit(row: list[str]) -> int:
    keys = _row_keys(row)
    return not (keys.isdisjoint(TAGS["id"]) or keys.isdisjoint(TAGS["tag"]))


def paper_columns(header: list[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """The heading that serves for each field. The user's choices come first."""
    by_key = {key(heading): heading for heading in reversed(header)}
    listed = some(filter(None, header), 100)
    mapped = {}
    for written, heading in chosen.items():
        field = "abstract" if written.lower() == "text" else written.lower()
        if field not in PAPERS:
            known = ", ".join(PAPERS)
            raise PapertagError(f"--column: there is no field {written!r}. The fields are {known}")
        if key(heading) not in by_key:
            raise PapertagError(f"--column: there is no heading {heading!r}. It has {listed}")
        mapped[field] = heading if heading in header else by_key[key(heading)]
    found = columns([heading for heading in header if heading not in mapped.values()], PAPERS)
    found |= {field: name for field, name in _OWN_KEYS.items() if name in header} | mapped
    if "title" not in found and "abstract" not in found:
        raise PapertagError(
            f"no column is known to hold a title or an abstract. The headings are {listed}. "
            "Name one with --column title=HEADING or --column abstract=HEADING"
        )
    return found


def columns(header: list[str], known: Mapping[str, list[str]]) -> dict[str, str]:
    by_key = {key(heading): heading for heading in reversed(header)}
    return {
        field: by_key[name]
        for field, names in known.items()
        for name in reversed(names)
        if name in by_key
    }


def _row_keys(row: list[str]) -> set[str]:
    return {key(cell) for cell in row if 0 < len(cell) < 200}
