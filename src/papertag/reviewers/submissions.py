"""Reading submissions: as papers in any format, OpenReview's notes, or HotCRP's JSON.

What conference systems say beyond a paper's fields stays in its `extra`, under the headings of the
export. The functions at the end find it there.
"""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from papertag.data import identifiers
from papertag.data.corpus import Corpus, Paper, frame_of
from papertag.errors import InputError, PapertagError, format_count, format_examples
from papertag.io import fields, folders, json_records
from papertag.io.cleaning import clean_paper
from papertag.io.inputs import PapersLike, as_corpus
from papertag.io.papers import cells as paper_cells
from papertag.io.reading import read_papers
from papertag.io.source import PaperOptions, PathLike, ReadOptions, check_input_path, open_source
from papertag.io.tables import fold_heading
from papertag.reviewers import openreview, tables
from papertag.reviewers.people import EMAIL, check_distinct, loose_key, people_in
from papertag.reviewers.tables import DIGITS, WORDS, Cells, Headerless, TableKind

log = logging.getLogger(__name__)

_AUTHORS = TableKind(
    "authors",
    required=[["submission"], ["name", "first", "last", "email"]],
    optional=["affiliation"],
    sheet="author",
    has_tracks=True,
    rule_fields=["affiliation", "email"],
)
_TOPICS = TableKind(
    "topics",
    required=[["submission"], ["topics", "keywords"]],
    may_be_empty=["topics"],
    numbered=["topics", "keywords"],
    sheet="topic",
    has_tracks=True,
    headerless=[Headerless({"submission": DIGITS, "topics": WORDS})],
)
_NO_TOPIC = "<none>"  # HotCRP's
_DECLARED = "pc_conflicts"  # HotCRP's key for the committee members whom the authors named
_ABOUT_OTHERS = re.compile("review|chair|editor")  # in a heading
# A folded status. A remark may follow, as in "Withdrawn by the authors".
_NOT_UNDER_REVIEW = re.compile("(?:withdrawn|deleted|deskreject).*|draft|inprogress")
_MADE_UP_ID = re.compile(r".*:\d+#[\da-f]+")
_OUTER_BRACKETS = re.compile(r"\(((?:[^()]|\([^()]*+\))*+)\)")


def as_submissions(
    submissions: PapersLike | PathLike, options: ReadOptions | None = None
) -> Corpus:
    """One or more papers with distinct ids. A lone string is the name of a file."""
    if isinstance(submissions, str | os.PathLike):
        options = options or ReadOptions()
        corpus = read_submissions(
            submissions, encoding=options.encoding, columns=options.columns, labels=options.labels
        )
    else:
        corpus = as_corpus(submissions)
    if not len(corpus):
        raise PapertagError("there are no submissions")
    check_distinct(frame_of(corpus)["id"].to_list(), "submission")
    return corpus


def read_submissions(path: PathLike, **options: Unpack[PaperOptions]) -> Corpus:
    """Read papers in any format, HotCRP's JSON, or OpenReview's notes."""
    # A name such as "bids.reviewer" is for another table.
    columns = options.get("columns", {})
    options["columns"] = {field: columns[field] for field in columns if "." not in field}
    read_options = ReadOptions(**options)
    location = check_input_path(path, read_options.encoding)
    if location and (location / "archives").is_dir():
        names = ("submissions", "submissions.jsonl", "submissions.json")
        location = openreview.first_inside(location, *names)
        if (location / "archives").is_dir():
            raise InputError(location, "there are archives in it, but no submissions")

    if location:
        files = folders.paper_files(location) if location.is_dir() else [location]
        if files and files[0].is_file() and openreview.holds_notes(files[0], read_options):
            notes = (openreview.read_notes(file, read_options) for file in files)
            return Corpus(paper for papers in notes for paper in papers)
    if location and location.is_file():
        return _read_hotcrp(location, read_options) or read_papers(location, **options)
    # A pipe can be read only once, so notes in it are recognised afterwards.
    return Corpus(map(openreview.unwrap_note, read_papers(location or path, **options)))


def _read_hotcrp(file: Path, options: ReadOptions) -> Corpus | None:
    """None if the file is in another format."""
    with open_source(file, options) as source:
        first = json_records.peek_first_record(source)
        if "pid" not in first or "id" in first:
            return None
        return Corpus(json_records.read_json_records(source, _hotcrp_paper))


def _hotcrp_paper(record: dict[str, Any]) -> Paper:
    def text(author: dict[str, Any], *keys: str) -> str:
        return fields.text(next(filter(None, map(author.get, keys)), None), keys[0]) or ""

    def names(value: Any, field: str) -> list[str]:
        """HotCRP writes a set as a list, or as an object whose values are not false."""
        if isinstance(value, dict):
            value = [name for name, flag in value.items() if flag and flag != "none"]
        return fields.texts(value, field)

    paper = Paper(
        fields.required(record.get("pid"), "pid"),
        fields.text(record.get("title"), "title"),
        fields.text(record.get("abstract"), "abstract"),
        keywords=names(record.get("topics"), "topics"),
        extra=fields.non_empty(status=fields.text(record.get("status"), "status")),
    )
    if declared := names(record.get(_DECLARED), _DECLARED):
        paper.extra[_DECLARED] = declared
    authors = [
        {
            "name": text(author, "name"),
            "first": text(author, "given_name", "first"),
            "last": text(author, "family_name", "last"),
            "email": text(author, "email"),
            "affiliation": text(author, "affiliation"),
        }
        for key in ("authors", "contacts")
        for author in fields.mappings(record.get(key), key)
    ]
    return clean_paper(_with_authors(paper, authors))


# Tables that say more about the submissions


def add_authors(papers: Sequence[Paper], path: PathLike, options: ReadOptions) -> list[Paper]:
    """The submissions, with the authors from a table that has one in each row."""
    return _add_rows(papers, path, _AUTHORS, options, _with_authors)


def add_topics(papers: Sequence[Paper], path: PathLike, options: ReadOptions) -> list[Paper]:
    """The submissions, with the topics in a table among their keywords."""
    return _add_rows(papers, path, _TOPICS, options, _with_topics)


def _add_rows(
    papers: Sequence[Paper],
    path: PathLike,
    kind: TableKind,
    options: ReadOptions,
    extend: Callable[[Paper, list[Cells]], Paper],
) -> list[Paper]:
    rows_by_key: dict[str, list[Cells]] = defaultdict(list)
    tables.read_rows(
        path, kind, options, lambda cells: rows_by_key[loose_key(cells["submission"])].append(cells)
    )
    known = {loose_key(paper.id) for paper in papers}
    unknown = [key for key in rows_by_key if key not in known]
    examples = format_examples(unknown, 10)
    if len(unknown) == len(rows_by_key):
        ids = format_examples(paper.id for paper in papers)
        cause = f"it names none of the submissions, such as {ids}. It has {examples or 'no rows'}"
        raise InputError(path, cause)
    if unknown:
        count = format_count(len(unknown), "unknown submission")
        log.warning("%s: passed over %s: %s", path, count, examples)
    return [extend(paper, rows_by_key[loose_key(paper.id)]) for paper in papers]


def _with_authors(paper: Paper, rows: list[Cells]) -> Paper:
    authors = filter(
        None, (identifiers.written_author(name) for row in rows for name in _names_in(row))
    )
    extra = dict(paper.extra)
    for key, field in (("author_emails", "email"), ("author_affiliations", "affiliation")):
        earlier = paper_cells.parts(extra.get(key), key)
        if values := fields.distinct([*earlier, *(row.get(field) for row in rows)]):
            extra[key] = values
    return replace(paper, authors=list(dict.fromkeys([*paper.authors, *authors])), extra=extra)


def _names_in(row: Cells) -> list[str]:
    """A column of whole names may list several authors in one cell."""
    name = tables.full_name(row)
    return people_in(name) if name == row.get("name") else [name]


def _with_topics(paper: Paper, rows: list[Cells]) -> Paper:
    topics = [topic for row in rows for topic in tables.topics_in(row) if topic != _NO_TOPIC]
    return replace(paper, keywords=fields.distinct([*paper.keywords, *topics]))


# What an export says of a submission


def author_addresses(submission: Paper) -> list[str]:
    return [address for cell in _cells(submission, "mail") for address in EMAIL.findall(cell)]


def author_affiliations(submission: Paper) -> list[str]:
    """From a column of their own, and from authors written as "Ada Byron (Engine Works)"."""
    names = _cells(submission, "^(?:extra)?author(?:s|names)?$")
    in_brackets = [found for cell in names for found in _OUTER_BRACKETS.findall(cell)]
    return [*_cells(submission, "affiliation|organi[sz]ation|institution"), *in_brackets]


def conflict_domains(submission: Paper) -> list[str]:
    """The e-mail domains that the authors named as conflicts, as CMT lets them."""
    cells = _cells(submission, "^(?:conflict)?domains$|^domainconflicts$")
    return [domain for cell in cells for domain in tables.words_in(cell)]


def declared_conflicts(submission: Paper) -> list[str]:
    """The addresses or names of the committee members whom the authors named as conflicts."""
    people = (
        person for cell in _cells(submission, "^(?:pc)?conflicts$") for person in people_in(cell)
    )
    # A number may be a count of the conflicts, and not a reviewer's id.
    return [person for person in people if not person.isdecimal()]


def reason_to_leave_out(submission: Paper) -> str | None:
    """Such as "withdrawn", for a submission that needs no reviews."""
    if _is_total(submission):
        return "a total"
    for status in _cells(submission, "^(?:status|decision)$"):
        if _NOT_UNDER_REVIEW.fullmatch(fold_heading(status)):
            return status.lower()
    for word in ("deleted", "withdrawn"):
        for cell in _cells(submission, f"^{word}$"):
            if cell == "\u2714" or (fields.is_flag(cell) and fields.flag(cell, word)):
                return word
    return None


def _is_total(submission: Paper) -> bool:
    """A row of totals has its label for an id or a title, and no other words."""
    texts = [submission.id, submission.title or "", submission.abstract or ""]
    if _MADE_UP_ID.fullmatch(submission.id):
        del texts[0]
    worded = [text for text in texts if any(map(str.isalpha, text))]
    has_no_number = not submission.id.isdecimal()
    return has_no_number and bool(worded) and all(map(tables.is_total, worded))


def _cells(submission: Paper, heading_pattern: str) -> Iterator[str]:
    for heading, value in submission.extra.items():
        key = fold_heading(heading)
        if re.search(heading_pattern, key) and not _ABOUT_OTHERS.search(key):
            yield from map(str, value if isinstance(value, list) else [value])
