"""The step after every reader of papers: it removes markup and placeholders, and settles ids.

Cleaning a clean paper changes nothing. Most values need no work, so a quick test guards each rule.
"""

import logging
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set

from papertag.data import identifiers, placeholders
from papertag.data.corpus import Paper, settle_review
from papertag.data.identifiers import Entity
from papertag.data.markup import plain_lines, plain_text
from papertag.data.works import COMPARED_LENGTH
from papertag.errors import format_count, format_examples
from papertag.io.formats import IdScope
from papertag.io.source import InputFile, input_name

log = logging.getLogger(__name__)

MAX_REMEMBERED_IDS = 500_000  # of one file, which bounds the memory for finding repeated ones

_UNKNOWN_YEARS = (0, 9999)
_NOT_COMPARED = re.compile(r"[\W_]+")
_ASCII_NOT_COMPARED = bytes(code for code in range(128) if not chr(code).isalnum())
_EXAMPLES_KEPT = 4  # one more than a message shows, so that it can end in "..."


def clean_papers(papers: Iterable[Paper], source: InputFile, ids: IdScope) -> Iterator[Paper]:
    """Clean the papers of one file in place. `ids` is that of the file's `Format`."""
    if ids == "exact":
        return map(clean_paper, papers)
    cleaned = _with_usable_ids(map(clean_exported_paper, papers), source)
    return _with_distinct_ids(cleaned, source) if ids == "local" else cleaned


def clean_paper(paper: Paper) -> Paper:
    """Clean a paper in place, and return it. Its id, labels and other ids stay as they are."""
    _clean_texts(paper)
    if paper.language in placeholders.IDS:
        paper.language = None
    if paper.doi or "10." in paper.id:
        _clean_doi(paper)
    if paper.year in _UNKNOWN_YEARS:
        paper.year = None
    venue = paper.venue
    name = venue.name if venue else None
    if venue and name and (name in placeholders.VENUES or "&" in name or "<" in name):
        paper.venue = _clean_entity(venue, placeholders.VENUES)
    for author in paper.authors:
        name = author.name
        if name and (name in placeholders.AUTHORS or "&" in name or "<" in name):
            paper.authors = _clean_authors(paper.authors)
            break
    if paper.references and "/" in "".join(paper.references):
        paper.references = _clean_references(paper.references)
    if paper.keywords:
        paper.keywords = clean_keywords(paper.keywords)
    if paper.rejected or paper.partly_reviewed:
        settle_review(paper)
    return paper


def clean_exported_paper(paper: Paper) -> Paper:
    """Like `clean_paper`, for a format in which labels and other ids may be placeholders."""
    if paper.labels:
        paper.labels = clean_labels(paper.labels)
    if paper.rejected:
        paper.rejected = clean_labels(paper.rejected) or []
    clean_paper(paper)
    if paper.references and not placeholders.IDS.isdisjoint(paper.references):
        paper.references = [key for key in paper.references if key not in placeholders.IDS]
    if paper.venue and paper.venue.id in placeholders.IDS:
        paper.venue = identifiers.venue(paper.venue.name)
    for author in paper.authors:
        if author.id in placeholders.IDS:
            paper.authors = list(filter(None, map(_with_usable_key, paper.authors)))
            break
    thesauri = paper.extra.get("thesauri")
    if type(thesauri) is dict:
        for code, labels in thesauri.items():
            if type(labels) is list and all(type(label) is str for label in labels):
                thesauri[code] = clean_labels(labels) or []
    return paper


def clean_keywords(keywords: Sequence[str]) -> list[str]:
    """The keywords without markup, placeholders and papertag's earlier tags."""
    return _clean_terms(keywords, placeholders.KEYWORDS)


def clean_labels(labels: Sequence[str]) -> list[str] | None:
    """Like `clean_keywords`, but None if all were placeholders: that paper is not tagged yet."""
    if not labels:
        return []
    return _clean_terms(labels, placeholders.MISSING) or None


def _clean_terms(terms: Sequence[str], placeholders_if_alone: frozenset[str]) -> list[str]:
    """A term such as "None" is a placeholder only in a list that has no real term."""
    joined = "".join(terms)
    if "<" in joined or "&" in joined or not placeholders.NEVER_REAL.isdisjoint(terms):
        plain_terms = dict.fromkeys(map(plain_text, terms))
        terms = [term for term in plain_terms if term and term not in placeholders.NEVER_REAL]
    if ":" in joined:
        terms = [term for term in terms if not term.lower().startswith(placeholders.TAG_PREFIX)]
    return [] if placeholders_if_alone.issuperset(terms) else list(terms)


def _clean_texts(paper: Paper) -> None:
    title, abstract = paper.title, paper.abstract
    if title and ("<" in title or "&" in title or title in placeholders.TITLES):
        title = plain_text(title)
        paper.title = title if title and title not in placeholders.TITLES else None
    if abstract and (
        "<" in abstract or "&" in abstract or len(abstract) <= placeholders.MAX_LENGTH
    ):
        abstract = plain_text(abstract)
        paper.abstract = None if not abstract or placeholders.is_no_abstract(abstract) else abstract
    if paper.body is not None:
        body = plain_lines(paper.body)
        paper.body = None if not body or placeholders.is_no_abstract(body) else body


def _clean_doi(paper: Paper) -> None:
    written = paper.doi
    doi = identifiers.doi(written)
    if written and not doi and written not in placeholders.IDS:
        paper.extra.setdefault("invalid_doi", written)
    # References to an id that is a DOI are normalised, and must still find the paper.
    paper.doi = doi or identifiers.whole_doi(paper.id)


def _clean_authors(authors: Sequence[Entity]) -> list[Entity]:
    cleaned = (_clean_entity(author, placeholders.AUTHORS) for author in authors)
    return list(filter(None, cleaned))


def _clean_entity(entity: Entity, placeholder_names: Set[str]) -> Entity | None:
    """An entity whose name is a placeholder keeps its id, unless that is only the name again."""
    if entity.name is None:
        return entity
    name = plain_text(entity.name)
    if name and name not in placeholder_names:
        return Entity(entity.id, name)
    return None if entity.id == entity.name else Entity(entity.id)


def _with_usable_key(author: Entity) -> Entity | None:
    return identifiers.written_author(author.name) if author.id in placeholders.IDS else author


def _clean_references(references: Sequence[str]) -> list[str]:
    keys = [
        identifiers.reference(key) if "10." in key and not _is_normal_doi(key) else key
        for key in references
        if key not in placeholders.NEVER_REAL
    ]
    # Two spellings of one DOI are one reference.
    return keys if keys == references else list(dict.fromkeys(keys))


def _is_normal_doi(key: str) -> bool:
    return key.startswith("10.") and key[-1] not in ".,;" and "&" not in key and key == key.lower()


# The papers' own ids


def _with_usable_ids(papers: Iterable[Paper], source: InputFile) -> Iterator[Paper]:
    """Replace an id that is a placeholder, and add a hash of the record to a made-up one."""
    made_up_prefix = source.made_up_id(0).removesuffix("0")
    for number, paper in enumerate(papers, 1):
        if paper.id in placeholders.IDS:
            paper.id = paper.doi or source.made_up_id(number + source.skipped)
        if paper.id.startswith(made_up_prefix) and paper.id[len(made_up_prefix) :].isdecimal():
            paper.id += f"#{_checksum(paper):08x}"
        yield paper


def _checksum(paper: Paper) -> int:
    """A hash that leaves out keywords and labels, so that a paper keeps its id once tagged."""
    first_author = paper.authors[0].id if paper.authors else None
    text = f"{paper.title}\n{paper.abstract}\n{paper.year}\n{first_author}"
    if paper.body and not (paper.title or paper.abstract):
        text += paper.body
    return zlib.crc32(text.encode(errors="replace"))


def _with_distinct_ids(papers: Iterable[Paper], source: InputFile) -> Iterator[Paper]:
    """Add a number to the id of a paper if another work in the file had that id before it.

    Two records are the same work if they have the same title or the same DOI. Only the hashes of
    those are remembered.
    """
    first_works: dict[str, tuple[int, int]] = {}  # the hashes of the title and the DOI, by id
    new_ids: dict[tuple[str, int], str] = {}  # by the written id and either of those hashes
    repeats = Counter[str]()
    examples: list[str] = []
    renamed = 0
    for paper in papers:
        written_id = paper.id
        title_hash = hash(title_key(paper))
        doi_hash = hash(paper.doi) if paper.doi else title_hash
        first_title, first_doi = first_works.get(written_id, (title_hash, doi_hash))
        has_room = len(first_works) < MAX_REMEMBERED_IDS
        if first_title != title_hash and first_doi != doi_hash:
            new_id = new_ids.get((written_id, title_hash)) or new_ids.get((written_id, doi_hash))
            if new_id is None:
                new_id = written_id
                while new_id in first_works:
                    repeats[written_id] += 1
                    new_id = f"{written_id}-{repeats[written_id] + 1}"
                renamed += 1
                if len(examples) < _EXAMPLES_KEPT:
                    examples.append(new_id)
            if has_room:
                new_ids[written_id, title_hash] = new_ids[written_id, doi_hash] = new_id
            paper.id = new_id
            paper.extra["written_id"] = written_id
        if has_room:
            first_works.setdefault(paper.id, (title_hash, doi_hash))
        yield paper
    if renamed:
        log.warning(
            "%s has %s with a key used before, so the id gains a number: %s",
            input_name(source.path),
            format_count(renamed, "record"),
            format_examples(examples),
        )


def title_key(paper: Paper) -> str:
    """The letters and digits at the start of the title, abstract or else body, in lower case.

    It equals `data.works.TITLE_KEY` for one paper of a stream, where polars would be too slow.
    """
    for text in (paper.title, paper.abstract, paper.body):
        start = (text or "")[:COMPARED_LENGTH]
        if start.isascii():
            key = start.encode().translate(None, _ASCII_NOT_COMPARED).lower().decode()
        else:
            key = _NOT_COMPARED.sub("", unicodedata.normalize("NFKD", start).lower())
        if key:
            return key
    return ""
