"""Conflicts of interest, found from authorship, recent co-authorship and shared institutions."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache
from itertools import chain, product
from typing import NamedTuple

from papertag.data import identifiers
from papertag.data.corpus import Corpus, Paper
from papertag.data.identifiers import Entity
from papertag.data.works import near_copy_numbers
from papertag.errors import Option, PapertagError, format_count, format_examples
from papertag.reviewers.institutions import colleagues
from papertag.reviewers.pairs import Marks, Pair
from papertag.reviewers.people import UNSTROKED, Reviewer, spellings
from papertag.reviewers.submissions import author_addresses, declared_conflicts

log = logging.getLogger(__name__)

DEFAULT_COAUTHOR_YEARS = 3
# The kinds of conflict, which are also the marks in a table of scores.
AUTHOR, DECLARED, COAUTHOR, COLLEAGUE = "author", "declared", "coauthor", "colleague"

_USUAL_COLLEAGUES = 0.25  # of all pairs. With more, the conference is likely one institution's.
_OPENREVIEW_ID = re.compile(r"~(\D+)\d+")
# `written_author` leaves out a degree only at the very end of a name.
_DEGREE = re.compile(r",?\s+(?:Ph\.?D|D\.?Phil|M\.?Sc)\b\.?")


class Conflict(NamedTuple):
    submission: str
    reviewer: str
    cause: str


class Finding(NamedTuple):
    kind: str
    cause: str


def find_conflicts(
    submissions: Sequence[Paper],
    reviewers: Sequence[Reviewer],
    coauthor_years: int,
    allow_colleagues: bool = False,
) -> dict[Pair, Finding]:
    """The strongest cause for each pair that has a conflict.

    A joint paper counts if it is at most `coauthor_years` older than the submission, or undated.
    With 0, none counts.
    """
    committee = _PersonIndex(map(_reviewer_as_person, reviewers))
    authors = [
        _Author(row, _person(author))
        for row, paper in enumerate(submissions)
        for author in [*paper.authors, *map(Entity, author_addresses(paper))]
    ]
    works = _known_works(submissions, reviewers)
    found = {
        AUTHOR: _as_authors(authors, works, committee),
        DECLARED: _as_declared(submissions, committee),
    }
    if coauthor_years:
        first_years = [(paper.year or date.today().year) - coauthor_years for paper in submissions]
        found[COAUTHOR] = _as_coauthors(authors, works, committee, first_years)
    if not allow_colleagues:
        found[COLLEAGUE] = colleagues(submissions, reviewers)

    findings: dict[tuple[int, int], Finding] = {}
    for kind, causes in found.items():
        for row, column, cause in causes:
            findings.setdefault((row, column), Finding(kind, cause))
    return {
        (submissions[row].id, reviewers[column].id): finding
        for (row, column), finding in sorted(findings.items())
    }


def checked_conflicts(
    submissions: Sequence[Paper],
    reviewers: Sequence[Reviewer],
    coauthor_years: int,
    allow_colleagues: bool,
) -> dict[Pair, Finding]:
    """`find_conflicts`, with warnings about those for whom it may miss some."""
    if coauthor_years < 0:
        raise PapertagError(Option("coauthor_years"), f" must be 0 or more, not {coauthor_years}")
    if anonymous := [paper.id for paper in submissions if not paper.authors]:
        log.warning(
            "Conflicts may be missed for %s with no authors: %s",
            format_count(len(anonymous), "submission"),
            format_examples(anonymous),
        )
    # An OpenReview id spells a name.
    if nameless := [r.id for r in reviewers if not r.name and not r.id.startswith("~")]:
        log.warning(
            "Conflicts may be missed for %s with no name: %s",
            format_count(len(nameless), "reviewer"),
            format_examples(nameless),
        )
    findings = find_conflicts(submissions, reviewers, coauthor_years, allow_colleagues)
    count = sum(finding.kind == COLLEAGUE for finding in findings.values())
    if count > _USUAL_COLLEAGUES * len(submissions) * len(reviewers):
        log.warning(
            "A shared affiliation or e-mail domain bars %s. If that is no conflict here, give %s.",
            format_count(count, "pair"),
            Option("allow_colleagues", True),
        )
    return findings


def conflict_marks(submissions: Sequence[Paper], findings: dict[Pair, Finding]) -> Marks | None:
    """The marks for a table of scores, or None if nothing could be checked.

    They name no author, since scores are passed around.
    """
    if not findings and not any(paper.authors for paper in submissions):
        return None
    return {pair: finding.kind for pair, finding in findings.items()}


# People and their names


class _Person(NamedTuple):
    shown: str  # in a message
    id: str | None  # only if it says more than the name does
    orcid: str | None
    given_names: tuple[str, ...] = ()  # the spellings of the first given name, or its initial
    family_words: frozenset[str] = frozenset()
    later_words: frozenset[str] = frozenset()  # the spellings of all after the first given name
    sorted_words: str | None = None  # the whole name, with its words in alphabetical order
    email: str | None = None  # a reviewer's. An author's address is a person of its own.

    def ids(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.id, self.orcid, self.email))))

    def name_keys(self) -> list[str]:
        """Two people who may be the same by name have one of these in common."""
        initials = {name[:1] for name in self.given_names}
        words = self.later_words | self.family_words
        keys = [f"{word} {initial}" for word in words for initial in initials]
        return [*keys, self.sorted_words] if self.sorted_words else keys

    def may_be(self, other: "_Person") -> bool:
        """By name, "J. Li" and "Li Jun" may be "Jun Li", but "Jie Li" is not."""
        if self.orcid and other.orcid:
            return self.orcid == other.orcid
        if self.sorted_words == other.sorted_words:
            return True
        if not (self._is_family_of(other) or other._is_family_of(self)):
            return False
        return any(
            first.startswith(second) or second.startswith(first)
            for first, second in product(self.given_names, other.given_names)
        )

    def _is_family_of(self, other: "_Person") -> bool:
        """A family name may be any part of the other's, as "Garcia" is of "Maria Garcia Lopez"."""
        other_words = other.later_words | other.family_words
        return bool(self.family_words) and self.family_words <= other_words


class _PersonIndex:
    """Finds, in a list of people, the positions of whoever may be a given person."""

    def __init__(self, people: Iterable[_Person]) -> None:
        self._people = list(people)
        self._by_id: dict[str, list[int]] = defaultdict(list)
        self._by_name_key: dict[str, list[int]] = defaultdict(list)
        self._cache: dict[_Person, list[int]] = {}
        for position, person in enumerate(self._people):
            for key in person.ids():
                self._by_id[key].append(position)
            for key in person.name_keys():
                self._by_name_key[key].append(position)

    def find(self, person: _Person) -> list[int]:
        """Those with the same id first, and then those with a like name."""
        if person not in self._cache:
            namesakes: set[int] = set()
            for key in person.name_keys():
                namesakes.update(self._by_name_key.get(key, ()))
            alike = sorted(other for other in namesakes if person.may_be(self._people[other]))
            same = [other for key in person.ids() for other in self._by_id.get(key, ())]
            self._cache[person] = list(dict.fromkeys([*same, *alike]))
        return self._cache[person]

    def find_any(self, people: Iterable[_Person]) -> list[int]:
        return list(dict.fromkeys(chain.from_iterable(map(self.find, people))))


@lru_cache(maxsize=2**18)
def _person(entity: Entity) -> _Person:
    name = _DEGREE.sub("", entity.name or entity.id)
    if profile := _OPENREVIEW_ID.fullmatch(name):
        name = profile[1].replace("_", " ")
    # An id such as "r17" or an address is no name, but a lone family name is one.
    parsed = identifiers.written_author(name) if entity.name or " " in name else None

    shown = entity.name or entity.id
    if registered := identifiers.author(None, None, entity.id):
        person = _Person(shown, id=registered.id, orcid=registered.id)
    elif parsed and entity.id == parsed.id:  # the id was made from the name
        person = _Person(shown, id=None, orcid=None)
    else:
        person = _Person(shown, id=entity.id.casefold(), orcid=None)
    if parsed is None:
        return person

    first, _, rest = (parsed.name or parsed.id).partition(" ")
    given_names = tuple(spelling.replace(" ", "") for spelling in spellings(first))
    is_initials = "." in first or (first.isupper() and len(given_names[0]) <= 4)
    later_words = " ".join([*spellings(rest), *spellings(rest.replace("-", " "))]).split()
    return person._replace(
        given_names=(given_names[0][:1],) if is_initials else given_names,
        family_words=frozenset(parsed.id.translate(UNSTROKED).split()[:-1]),
        later_words=frozenset(word for word in later_words if len(word) > 1),
        sorted_words=" ".join(sorted(spellings(f"{first} {rest}")[0].split())),
    )


def _reviewer_as_person(reviewer: Reviewer) -> _Person:
    person = _person(Entity(reviewer.id, reviewer.name))
    return person._replace(orcid=reviewer.orcid, email=reviewer.email and reviewer.email.casefold())


# Papers and their people


class _Author(NamedTuple):
    row: int  # of the submission
    person: _Person


@dataclass
class _Work:
    """A known paper together with its near copies, which have the same authors."""

    paper: Paper
    year: int | None = None  # the latest
    people: dict[_Person, None] = field(default_factory=dict)  # an ordered set
    reviewer_columns: list[int] = field(default_factory=list)  # of those who list it
    submission_rows: list[int] = field(default_factory=list)  # of those that are copies of it


_Cause = tuple[int, int, str]  # a submission's row, a reviewer's column, and the cause


def _known_works(submissions: Sequence[Paper], reviewers: Sequence[Reviewer]) -> list[_Work]:
    """Every paper with its people: its authors, and the reviewers who list it."""
    papers: list[Paper] = []
    owners: list[int] = []
    for column, reviewer in enumerate(reviewers):
        owner = Entity(reviewer.id, reviewer.name)
        for paper in reviewer.papers:
            # Without any author, every reviewer's "Preface" would be a copy of every other's.
            papers.append(paper if paper.authors else replace(paper, authors=[owner]))
            owners.append(column)
    papers += submissions

    works: dict[int, _Work] = {}
    for position, number in enumerate(near_copy_numbers(Corpus(papers)).tolist()):
        paper = papers[position]
        work = works.setdefault(number, _Work(paper))
        if position < len(owners):
            column = owners[position]
            work.reviewer_columns.append(column)
            work.people[_reviewer_as_person(reviewers[column])] = None
        else:
            work.submission_rows.append(position - len(owners))
        work.year = max(work.year or 0, paper.year or 0) or None
        work.people.update(dict.fromkeys(map(_person, paper.authors)))
    return list(works.values())


def _as_authors(
    authors: list[_Author], works: list[_Work], committee: _PersonIndex
) -> Iterator[_Cause]:
    """Reviewers who may have written a submission."""
    for row, person in authors:
        for column in committee.find(person):
            yield row, column, f"may be its author {person.shown}"
    # A preprint gives away the authors even of an anonymous submission.
    for work in works:
        for row in work.submission_rows:
            for column in work.reviewer_columns:
                yield row, column, "has it among their own papers"
            for person in work.people:
                for column in committee.find(person):
                    yield row, column, f"may be its author {person.shown}"


def _as_declared(submissions: Sequence[Paper], committee: _PersonIndex) -> Iterator[_Cause]:
    """Reviewers whom the authors named when they submitted."""
    for row, paper in enumerate(submissions):
        for column in committee.find_any(map(_person, map(Entity, declared_conflicts(paper)))):
            yield row, column, "is named as a conflict in the submission"


def _as_coauthors(
    authors: list[_Author], works: list[_Work], committee: _PersonIndex, first_years: list[int]
) -> Iterator[_Cause]:
    """Reviewers who wrote with an author, in or after the first year of the submission."""
    author_index = _PersonIndex(author.person for author in authors)
    for work in works:
        columns = committee.find_any(work.people)
        if not columns:
            continue
        citation = f"{work.paper.title or work.paper.id!r} ({work.year or 'no year'})"
        for position in author_index.find_any(work.people):
            row, person = authors[position]
            if work.year is None or work.year >= first_years[row]:
                cause = f"wrote {citation} with its author {person.shown}"
                for column in columns:
                    yield row, column, cause
