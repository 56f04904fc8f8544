"""Reading submissions: as papers in any format, OpenReview's notes, or HotCRP's JSON.

What conference systems say beyond a paper's fields stays in its `extra`, under the headings of the
export. The functions at the end find it there.
"""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Unpack

from papertag.data import identifiers
from papertag.data.corpus import Corpus, Paper, frame_of
from papertag.errors import InputError, PapertagError, format_count, format_examples
from papertag.io import fields, folders, formats, json_records
from papertag.io.cleaning import clean_paper
from papertag.io.inputs import PapersLike, as_corpus
from papertag.io.papers import cells as paper_cells
from papertag.io.papers import headings
from papertag.io.reading import ReadSummary, read_papers, shard_papers
from papertag.io.source import PaperOptions, PathLike, ReadOptions, check_input_path, open_source
from papertag.io.tables import fold_heading
from papertag.reviewers import openreview, tables
from papertag.reviewers.cells import Cells, full_name, is_total, topics_in, words_in
from papertag.reviewers.layouts import DIGITS, WORDS, Headerless, TableKind
from papertag.reviewers.people import EMAIL, SubmissionLookup, check_distinct, people_in

log = logging.getLogger(__name__)

_AUTHORS = TableKind(
    "authors",
    required=[["submission"], ["name", "author", "first", "last", "email"]],
    optional=["affiliation"],
    numbered=["name", "author", "email", "affiliation"],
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
_TABLE_FORMATS = ("CSV and TSV", "Excel and ODS")
_NO_TOPIC = "<none>"  # HotCRP's
_DECLARED = "pc_conflicts"  # HotCRP's key for the committee members whom the authors named
# Patterns of the folded headings that are read from a submission's `extra`.
_ADDRESSES = "mail"
_AFFILIATIONS = r"affiliation|organi[sz]ation|institution|^(?:author\d*)?(?:university|company)\d*$"
_AUTHOR_LISTS = "^(?:extra)?author(?:s|names)?$"
_DOMAINS = "^(?:conflict)?domains$|^domainconflicts$"
_CONFLICTS = "^(?:pc)?conflicts$"
_STATUS = "^(?:status|decision)$"
_FLAGS = ("deleted", "withdrawn")
_ALL_READ = "|".join(
    [_ADDRESSES, _AFFILIATIONS, _AUTHOR_LISTS, _DOMAINS, _CONFLICTS, _STATUS]
    + [f"^{flag}$" for flag in _FLAGS]
)
_ABOUT_OTHERS = "review|chair|editor"
# As in "Author 2", "Co-authors", "Author 2 last name" and "Last name 2".
_AUTHOR_COLUMN = re.compile(
    r"(?P<role>(?:co|corresponding|contact|presenting|lead|main|other|additional"
    r"|first|second|third|fourth|fifth|last|\d+(?:st|nd|rd|th))?authors?)?(?P<before>\d*)"
    r"(?:(?P<first>firstname|givenname|forename)|(?P<last>lastname|familyname|surname)"
    r"|(?P<name>(?:full)?names?))?(?P<after>\d*)"
)
# A folded status. A remark may follow, as in "Withdrawn by the authors".
_NOT_UNDER_REVIEW = re.compile("(?:withdrawn|deleted|deskreject).*|draft|inprogress")
_MADE_UP_ID = re.compile(r".*:\d+#[\da-f]+")
_BRACKETED_EMAIL = re.compile(rf"[(<]?{EMAIL.pattern}[)>]?")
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
        corpus = _with_author_columns(as_corpus(submissions))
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
        corpus = _read_hotcrp(location, read_options) or _read_table(location, read_options)
        return corpus or _with_author_columns(read_papers(location, **options))
    # A pipe can be read only once, so notes in it are recognised afterwards.
    papers = map(openreview.unwrap_note, read_papers(location or path, **options))
    return _with_author_columns(papers)


def _read_table(file: Path, options: ReadOptions) -> Corpus | None:
    """None if the file is no table. The report counts the columns that only this module reads."""
    with open_source(file, options) as source:
        file_format = formats.recognise("papers", source)
        if not file_format or file_format.name not in _TABLE_FORMATS:
            return None
        papers = _with_author_columns(shard_papers(file, options))
        extra_headings = dict.fromkeys(heading for paper in papers for heading in paper.extra)
        source.unused_columns = [heading for heading in extra_headings if not _is_read(heading)]
        summary = ReadSummary()
        corpus = Corpus(summary.counting(papers, source))
    if len(corpus):
        log.info("%s", summary)
    return corpus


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
    lookup = SubmissionLookup(paper.id for paper in papers)
    rows_by_id: dict[str, list[Cells]] = defaultdict(list)
    unknown: dict[str, None] = {}

    def add(cells: Cells) -> None:
        if found := lookup.find(cells["submission"]):
            rows_by_id[found].append(cells)
        else:
            unknown[cells["submission"]] = None

    tables.read_rows(path, kind, options, add)
    examples = format_examples(unknown, 10)
    if not rows_by_id:
        ids = format_examples(paper.id for paper in papers)
        cause = f"it names none of the submissions, such as {ids}. It has {examples or 'no rows'}"
        raise InputError(path, cause)
    if unknown:
        count = format_count(len(unknown), "unknown submission")
        log.warning("%s: passed over %s: %s", path, count, examples)
    return [extend(paper, rows_by_id[paper.id]) for paper in papers]


def _with_author_columns(papers: Iterable[Paper]) -> Corpus:
    """The papers, with the authors in columns such as "Author 1" and "Author 2"."""
    extended = []
    for paper in papers:
        rows: dict[str, Cells] = defaultdict(dict)
        for heading, value in paper.extra.items():
            if (column := _author_column(heading)) and isinstance(value, str):
                author, field = column
                while field in rows[author]:  # the heading is repeated for each author
                    author += "+"
                # "Corresponding author" may say yes or no.
                text = None if fields.is_flag(value) else paper_cells.text(value, heading)
                rows[author][field] = text or ""
        if rows.get("author", {}).keys() == {"last"}:  # so a column "Name" has the other half
            rows["author"]["name"] = " ".join(_cells(paper, "^name$"))
        extended.append(_with_authors(paper, list(rows.values())) if rows else paper)
    return Corpus(extended)


@lru_cache(maxsize=1024)
def _author_column(heading: str) -> tuple[str, str] | None:
    """Which author a column is about, and its field: "first", "last", "name" or a list, "names"."""
    match = _AUTHOR_COLUMN.fullmatch(headings.group_key(heading))
    if not match or headings.is_known(heading):
        return None
    number = match["before"] + match["after"]
    field = "first" if match["first"] else "last" if match["last"] else "name"
    if field == "name" and not (match["role"] or (match["name"] and number)):
        return None
    if field == "name" and ((match["role"] or "").endswith("s") or match["name"] == "names"):
        field = "names"
    return (match["role"] or "author") + number, field


def _with_authors(paper: Paper, rows: list[Cells]) -> Paper:
    names: list[str | None] = []
    emails = [row.get("email") for row in rows]
    affiliations = [row.get("affiliation") for row in rows]
    for row in rows:
        written = full_name(row) or row.get("author") or row.get("names", "")
        emails += EMAIL.findall(written)
        written = _BRACKETED_EMAIL.sub("", written).strip()
        affiliations += _OUTER_BRACKETS.findall(written)
        if row.get("first") or row.get("last"):
            names.append(written)
        else:
            names += paper_cells.author_names(written) if "names" in row else _names_in(written)
    authors = filter(None, map(identifiers.written_author, names))
    extra = dict(paper.extra)
    for key, added in (("author_emails", emails), ("author_affiliations", affiliations)):
        earlier = paper_cells.parts(extra.get(key), key)
        if values := fields.distinct([*earlier, *added]):
            extra[key] = values
    return replace(paper, authors=list(dict.fromkeys([*paper.authors, *authors])), extra=extra)


def _names_in(cell: str) -> list[str | None]:
    """A cell may list several authors. "Garcia Lopez, Maria Jose" counts as one and as two."""
    names = paper_cells.author_names(cell)
    may_be_one = len(names) == 2 and _OUTER_BRACKETS.sub("", cell).count(",") == 1
    return [*names, cell] if may_be_one and not re.search("[;\n]", cell) else names


def _with_topics(paper: Paper, rows: list[Cells]) -> Paper:
    topics = [topic for row in rows for topic in topics_in(row) if topic != _NO_TOPIC]
    return replace(paper, keywords=fields.distinct([*paper.keywords, *topics]))


# What an export says of a submission


def author_addresses(submission: Paper) -> list[str]:
    return [address for cell in _cells(submission, _ADDRESSES) for address in EMAIL.findall(cell)]


def author_affiliations(submission: Paper) -> list[str]:
    """From a column of their own, and from authors written as "Ada Byron (Engine Works)"."""
    names = _cells(submission, _AUTHOR_LISTS)
    in_brackets = [found for cell in names for found in _OUTER_BRACKETS.findall(cell)]
    return [*_cells(submission, _AFFILIATIONS), *in_brackets]


def conflict_domains(submission: Paper) -> list[str]:
    """The e-mail domains that the authors named as conflicts, as CMT lets them."""
    cells = _cells(submission, _DOMAINS)
    return [domain for cell in cells for domain in words_in(cell)]


def declared_conflicts(submission: Paper) -> list[str]:
    """The addresses or names of the committee members whom the authors named as conflicts."""
    people = (person for cell in _cells(submission, _CONFLICTS) for person in people_in(cell))
    # A number may be a count of the conflicts, and not a reviewer's id.
    return [person for person in people if not person.isdecimal()]


def reason_to_leave_out(submission: Paper) -> str | None:
    """Such as "withdrawn", for a submission that needs no reviews."""
    if _is_total(submission):
        return "a total"
    for status in _cells(submission, _STATUS):
        if _NOT_UNDER_REVIEW.fullmatch(fold_heading(status)):
            return status.lower()
    for word in _FLAGS:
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
    return has_no_number and bool(worded) and all(map(is_total, worded))


def _cells(submission: Paper, heading_pattern: str) -> Iterator[str]:
    for heading, value in submission.extra.items():
        if _has_pattern(heading, heading_pattern):
            yield from map(str, value if isinstance(value, list) else [value])


def _has_pattern(heading: str, pattern: str) -> bool:
    key = fold_heading(heading)
    return bool(re.search(pattern, key)) and not re.search(_ABOUT_OTHERS, key)


def _is_read(heading: str) -> bool:
    if headings.is_known(heading) or _author_column(heading):
        return True
    return _has_pattern(heading, _ALL_READ)
