"""Reading the committee and its profiles: from tables, JSON lines, or OpenReview's archives.

The committee says who reviews. A profile adds to what is known of one of them, such as a past paper
or a topic. Both come in the same formats, and a table may have many rows for one person.
"""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import orjson

from papertag.data import identifiers
from papertag.data.corpus import Paper
from papertag.errors import InputError, PapertagError, format_count, format_examples
from papertag.io import fields, folders, json_records
from papertag.io.cleaning import clean_paper
from papertag.io.papers import cells as paper_cells
from papertag.io.papers import jsonl
from papertag.io.source import PathLike, ReadOptions, check_input_path, input_name, open_source
from papertag.reviewers import openreview, tables
from papertag.reviewers.cells import (
    PERSON,
    Cells,
    full_name,
    parse_count,
    plain_id,
    topics_in,
    words_in,
)
from papertag.reviewers.layouts import ADDRESS, ANY, DIGITS, WORDS, Columns, Headerless, TableKind
from papertag.reviewers.people import (
    Reviewer,
    ReviewerLookup,
    address_in,
    check_distinct,
    id_key,
    share_a_word,
    written_name,
    written_reviewer,
)

log = logging.getLogger(__name__)

Paths = PathLike | Iterable[PathLike]

_EASYCHAIR_REVIEWERS = Headerless({"reviewer": DIGITS, "name": ANY, "email": ADDRESS, "role": ANY})
_COMMITTEE = TableKind(
    "reviewers",
    required=[[*PERSON, "orcid", "openalex"]],
    optional=[
        *("id", "affiliation", "domains", "topics", "keywords", "role", "max"),
        *("title", "abstract", "year", "doi", "authors"),
    ],
    numbered=["topics", "keywords", "affiliation"],
    sheet="committee|reviewer|member|^pc$",
    other_sheet="(?<!down)(?<!up)load|quota",
    has_tracks=True,
    lists_people=True,
    unwanted="submission",
    headerless=[_EASYCHAIR_REVIEWERS],
)
_PROFILES = replace(
    _COMMITTEE,
    name="profiles",
    optional=[*_COMMITTEE.optional, "candidate", "chosen"],
    sheet="profile|committee|reviewer|member|^pc|papers|publications",
    other_sheet=None,
    headerless=[_EASYCHAIR_REVIEWERS, Headerless({"reviewer": DIGITS, "topics": WORDS})],
)
_TEXT_KEYS = ("name", "email", "affiliation", "orcid")
_LIST_KEYS = ("topics", "domains", "openalex")


def read_reviewers(
    path: PathLike,
    *,
    profiles: Paths = (),
    columns: Columns | None = None,
    encoding: str | None = None,
) -> list[Reviewer]:
    r"""Read a committee, with its past papers and its topics.

    Args:
        path: A table of reviewers, as EasyChair, CMT or HotCRP export it. Or a file with a line
            `{"id", "name", "papers"}` for each. Or OpenReview's archives: a folder with a file of
            papers for each, such as `~Ada_Byron1.jsonl`.
        profiles: Files in the same formats that say more about those reviewers, such as a table
            with a past paper or a topic in each row.
        columns: Headings that are not recognised, as in `{"reviewers.email": "Contact"}`.
        encoding: That of the files, if it is not UTF-8.

    >>> from pathlib import Path
    >>> _ = Path("pc.csv").write_text("Name,E-mail,Keywords\nAda Byron,ada@mill.example,engines")
    >>> _ = Path("past.csv").write_text("Reviewer,Title\nAda Byron,Bernoulli numbers")
    >>> [ada] = papertag.read_reviewers("pc.csv", profiles="past.csv")
    >>> ada.id, ada.topics, ada.papers[0].title
    ('ada@mill.example', ('engines',), 'Bernoulli numbers')
    """
    return as_reviewers(path, tables.table_options(encoding, columns), profiles)


def as_reviewers(
    reviewers: Iterable[Reviewer] | PathLike,
    options: ReadOptions | None = None,
    profiles: Paths = (),
) -> list[Reviewer]:
    """One or more reviewers with distinct ids, with what the `profiles` add to them."""
    options = options or ReadOptions()
    if isinstance(reviewers, str | os.PathLike):
        reviewers = _read_committee(reviewers, options)
    people = list(reviewers)
    if not people or not all(isinstance(person, Reviewer) and person.id for person in people):
        raise PapertagError("expected one or more of Reviewer, each with an id")
    check_distinct([person.id for person in people], "reviewer")
    for path in [profiles] if isinstance(profiles, str | os.PathLike) else profiles:
        people = _with_profiles(people, path, options)
    return people


def encode_reviewers(reviewers: Iterable[Reviewer]) -> Iterator[bytes]:
    """A line of JSON for each, which `read_reviewers` reads."""
    for reviewer in reviewers:
        record = {key: getattr(reviewer, key) for key in ("id", *_TEXT_KEYS, *_LIST_KEYS)}
        record = fields.non_empty(**record)
        if reviewer.max_load is not None:
            record["max_load"] = reviewer.max_load
        record["papers"] = list(map(orjson.loads, jsonl.encode_papers(reviewer.papers)))
        yield json_records.encode_json_line(record)


def _read_committee(path: PathLike, options: ReadOptions) -> list[Reviewer]:
    parts_by_id: dict[str, list[Reviewer]] = {}
    id_by_address: dict[str, str] = {}
    roles: Counter[str] = Counter()

    def add(part: Reviewer, cells: Cells) -> None:
        # Tables may spell an address in any letter case. JSON's ids are exact.
        key = id_key(part.id) if cells else part.id
        if key in parts_by_id and not cells:
            raise PapertagError(f"the reviewer {part.id!r} is listed twice")
        if key in parts_by_id:
            _check_same_person(parts_by_id[key][0], part)
        elif cells.get("role"):
            roles[cells["role"]] += 1
        if cells and part.email and id_by_address.setdefault(part.email.casefold(), key) != key:
            raise PapertagError(f"an earlier row gives {part.email!r} another id. Keep one of them")
        parts_by_id.setdefault(key, []).append(part)

    _read_parts(path, _COMMITTEE, options, add)
    if not parts_by_id:
        raise InputError(_file_name(path), "there are no reviewers in it")
    if len(roles) > 1:
        counts = ", ".join(f"{role} ({count})" for role, count in roles.most_common(10))
        log.warning("%s: everyone in it counts as a reviewer, whatever the role: %s", path, counts)
    people = list(map(_merged, parts_by_id.values()))
    # Such a row is often no person, but a remark.
    if id_by_address and (others := [person.id for person in people if not person.email]):
        count, examples = format_count(len(others), "reviewer"), format_examples(others, 10)
        log.warning("%s: check the %s with no address: %s", path, count, examples)
    # One person who is listed under two addresses could review a submission twice.
    if namesakes := ReviewerLookup(people).with_shared_names():
        message = "%s: these share a name, and count as different people: %s"
        log.warning(message, path, format_examples(namesakes, 10))
    return people


def _check_same_person(first: Reviewer, later: Reviewer) -> None:
    if first.email and later.email and first.email.casefold() != later.email.casefold():
        raise PapertagError(f"an earlier row gives {later.id!r} the address {first.email!r}")
    if first.name and later.name and not share_a_word(first.name, later.name):
        raise PapertagError(f"an earlier row gives {later.id!r} the name {first.name!r}")
    affiliations = fields.distinct([first.affiliation, later.affiliation])
    if later.id == later.name and not later.email and len(affiliations) > 1:
        raise PapertagError(
            f"an earlier row has {later.id!r} at {first.affiliation!r}. "
            "To tell namesakes apart, add a column of addresses"
        )


def _with_profiles(people: list[Reviewer], path: PathLike, options: ReadOptions) -> list[Reviewer]:
    lookup = ReviewerLookup(people)
    parts_by_id = {person.id: [person] for person in people}
    strangers: dict[str, None] = {}

    def add(part: Reviewer, _: Cells) -> None:
        # A table's own numbering, under "#" or "id", need not be the committee's.
        cells = {"reviewer": part.id, "email": part.email or "", "name": part.name or ""}
        if found := lookup.find(cells):
            parts_by_id[found].append(part)
        else:
            strangers[part.id] = None

    _read_parts(path, _PROFILES, options, add)
    examples = format_examples(strangers, 10)
    if all(len(parts) == 1 for parts in parts_by_id.values()):
        cause = f"nobody in it is on the committee. It has {examples or 'no rows'}"
        raise InputError(_file_name(path), cause)
    if strangers:
        count = format_count(len(strangers), "reviewer")
        log.warning("%s: passed over %s not on the committee: %s", path, count, examples)
    return list(map(_merged, parts_by_id.values()))


def _file_name(path: PathLike) -> str:
    return input_name(check_input_path(path, None))


def _merged(parts: Sequence[Reviewer]) -> Reviewer:
    """One reviewer from several records. A second address counts for its domain."""
    if len(parts) == 1:
        return parts[0]
    first_address, *other_addresses = [part.email for part in parts if part.email] or [""]
    other_domains = {address.rpartition("@")[2].lower() for address in other_addresses}
    other_domains.discard(first_address.rpartition("@")[2].lower())
    loads = [part.max_load for part in parts if part.max_load is not None]
    return Reviewer(
        parts[0].id,
        next((part.name for part in parts if part.name), None),
        [paper for part in parts for paper in part.papers],
        topics=[topic for part in parts for topic in part.topics],
        email=first_address,
        affiliation="; ".join(fields.distinct(part.affiliation for part in parts)) or None,
        domains=[*(domain for part in parts for domain in part.domains), *sorted(other_domains)],
        orcid=next((part.orcid for part in parts if part.orcid), None),
        openalex=[author for part in parts for author in part.openalex],
        max_load=min(loads, default=None),
    )


# Formats


def _read_parts(
    path: PathLike, kind: TableKind, options: ReadOptions, add: Callable[[Reviewer, Cells], None]
) -> None:
    """Give `add` each record as a reviewer, with its cells if it is a row of a table."""
    location = check_input_path(path, options.encoding)
    if location and location.is_dir():
        for file in openreview.archive_files(openreview.first_inside(location, "archives")):
            papers = list(openreview.read_notes(file, options))
            add(Reviewer(Path(folders.plain_name(file)).stem, None, papers), {})
        return
    with open_source(location, options) as source:
        if source.head.startswith(("{", "[")):
            list(json_records.read_json_lines(source, lambda line: add(_from_json(line), {})))
        else:
            spare_ids = source.made_up_ids()
            tables.add_rows(source, kind, lambda row: add(_from_row(row, kind, spare_ids), row))


def _from_json(record: dict[str, Any]) -> Reviewer:
    fields.normalise_keys(record, {"id", "papers", "max_load", *_TEXT_KEYS, *_LIST_KEYS})
    reviewer_id = fields.required(record.get("id"), "id")
    if "papers" not in record and ("content" in record or "title" in record):
        raise PapertagError(
            'this is a paper, not a reviewer with "papers". For archives, name the folder'
        )
    papers = [
        openreview.paper_or_note(paper, f"{reviewer_id}:{number}")
        for number, paper in enumerate(fields.mappings(record.get("papers"), "papers"), 1)
    ]
    details: dict[str, Any] = {key: fields.text(record.get(key), key) for key in _TEXT_KEYS}
    details |= {key: fields.texts(record.get(key), key) for key in _LIST_KEYS}
    if max_load := fields.text(record.get("max_load"), "max_load"):
        details["max_load"] = parse_count(max_load, "max_load")
    return Reviewer(reviewer_id, papers=papers, **details)


def _from_row(cells: Cells, kind: TableKind, spare_ids: Iterator[str]) -> Reviewer:
    # In a plain list of people, "Title" holds "Dr" or "Professor".
    has_papers = not cells.keys().isdisjoint(["abstract", "doi", "authors"]) or (
        "title" in cells and ("year" in cells or (kind is _PROFILES and "affiliation" not in cells))
    )
    address = address_in(cells)
    name = full_name(cells) or written_name(cells.get("reviewer", ""))
    own_id = "" if has_papers or kind is _PROFILES else plain_id(cells.get("id", ""))
    cells = cells | {"email": cells.get("email") or address or ""}
    openalex = words_in(cells.get("openalex", ""))
    if fields.flag(cells.get("chosen"), "chosen"):
        openalex.append(cells.get("candidate", ""))
    papers = _papers_in(cells, spare_ids) if has_papers else []
    reviewer = Reviewer(
        own_id or written_reviewer(cells) or cells.get("orcid") or cells["openalex"],
        name,
        papers,
        topics=topics_in(cells | {"keywords": ""} if papers else cells),
        email=cells["email"],
        affiliation=cells.get("affiliation") or None,
        domains=words_in(cells.get("domains", "")),
        orcid=cells.get("orcid"),
        openalex=openalex,
        max_load=parse_count(cells["max"], "max") if cells.get("max") else None,
    )
    return replace(reviewer, id=address) if address and "@" in reviewer.id else reviewer


def _papers_in(cells: Cells, spare_ids: Iterator[str]) -> list[Paper]:
    if not (cells.get("title") or cells.get("abstract")):
        if cells.get("doi"):
            raise PapertagError("a past paper needs a title or an abstract, and not only a DOI")
        return []
    authors = map(identifiers.written_author, paper_cells.author_names(cells.get("authors")))
    doi = identifiers.doi(cells.get("doi"))
    paper = Paper(
        doi or next(spare_ids),
        cells.get("title") or None,
        cells.get("abstract") or None,
        doi=doi,
        year=fields.year(cells.get("year"), "year"),
        authors=list(filter(None, authors)),
        keywords=topics_in(cells | {"topics": ""}),
    )
    return [clean_paper(paper)]
