"""Conflicts of interest, found from authorship and recent co-authorship."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from papertag.core import identity
from papertag.core.paper import Entity, Paper
from papertag.core.reviewer import Reviewer
from papertag.reviewers.profiles import work_names

_OPENREVIEW_ID = re.compile(r"~(\D+)\d+")
# Letter case tells the title "Dr" from the initials in "Smith DR".
_TITLES = re.compile(
    r"(?:^|(?<=,))\s*(?:(?:Dr(?:\.-Ing)?|Prof|Professor|Assoc|Asst|Mrs?|Ms|Mx|Sir)[.\s]+)+"
    r"|,?\s+(?:Ph\.?D|D\.?Phil|M\.?Sc)\b\.?"
)


class Conflict(NamedTuple):
    submission: str
    reviewer: str
    cause: str


class _Person(NamedTuple):
    shown: str
    id: str | None  # only if it says more than the name does
    orcid: str | None
    key: str | None  # the family name and first initial
    given: str  # the first given name, or its initial


@dataclass
class _Work:
    paper: Paper
    year: int | None = None
    people: dict[_Person, None] = field(default_factory=dict)


class _People:
    """Finds the entries of whoever may be the same person."""

    def __init__(self) -> None:
        self._by_id: dict[str | None, list[int]] = defaultdict(list)
        self._by_key: dict[str | None, list[tuple[_Person, int]]] = defaultdict(list)
        self._found: dict[_Person, list[int]] = {}

    def add(self, person: _Person, entry: int) -> None:
        if person.id:
            self._by_id[person.id].append(entry)
        if person.key:
            self._by_key[person.key].append((person, entry))

    def find(self, person: _Person) -> list[int]:
        """Call it only after the last `add`."""
        if person not in self._found:
            namesakes = self._by_key.get(person.key, ())
            alike = (entry for other, entry in namesakes if _may_be(person, other))
            self._found[person] = list(dict.fromkeys([*self._by_id.get(person.id, ()), *alike]))
        return self._found[person]


def find_conflicts(
    submissions: Sequence[Paper], reviewers: Sequence[Reviewer], years: int
) -> list[Conflict]:
    """One for each pair, with its strongest cause. A paper with no year counts as recent."""
    committee, authors = _People(), _People()
    for column, reviewer in enumerate(reviewers):
        committee.add(_person(Entity(reviewer.id, reviewer.name)), column)
    signed = [(row, _person(own)) for row, paper in enumerate(submissions) for own in paper.authors]
    causes: dict[tuple[int, int], str] = {}
    for entry, (row, person) in enumerate(signed):
        authors.add(person, entry)
        for column in committee.find(person):
            causes.setdefault((row, column), f"may be its author {person.shown}")
    for pair in _own_submissions(submissions, reviewers):
        causes.setdefault(pair, "has it among their own papers")
    this_year = date.today().year
    for work in _works(submissions, reviewers) if years else ():
        columns = dict.fromkeys(chain.from_iterable(map(committee.find, work.people)))
        entries = dict.fromkeys(chain.from_iterable(map(authors.find, work.people)))
        for row, person in (signed[entry] for entry in entries if columns):
            if work.year is None or work.year >= (submissions[row].year or this_year) - years:
                named = f"{work.paper.title or work.paper.id!r} ({work.year or 'no year'})"
                cause = f"wrote {named} with its author {person.shown}"
                for column in columns:
                    causes.setdefault((row, column), cause)
    return [
        Conflict(submissions[row].id, reviewers[column].id, cause)
        for (row, column), cause in sorted(causes.items())
    ]


def _own_submissions(
    submissions: Sequence[Paper], reviewers: Sequence[Reviewer]
) -> Iterator[tuple[int, int]]:
    """A preprint gives away the authors even of an anonymous submission."""
    rows = defaultdict(list)
    for row, paper in enumerate(submissions):
        for name in work_names(paper):
            rows[name].append(row)
    for column, reviewer in enumerate(reviewers):
        for name in chain.from_iterable(map(work_names, reviewer.papers)):
            yield from ((row, column) for row in rows.get(name, ()))


def _works(submissions: Sequence[Paper], reviewers: Sequence[Reviewer]) -> list[_Work]:
    """Every known paper with its people: its authors, and the reviewers who list it."""
    works: list[_Work] = []
    by_name: dict[str, _Work] = {}
    owned = ((paper, [Entity(own.id, own.name)]) for own in reviewers for paper in own.papers)
    for paper, owners in chain(owned, ((paper, []) for paper in submissions)):
        names = work_names(paper)
        work = next((by_name[name] for name in names if name in by_name), None)
        if work is None:
            works.append(work := _Work(paper))
        by_name.update(dict.fromkeys(names, work))
        work.year = max(work.year or 0, paper.year or 0) or None
        work.people.update(dict.fromkeys(map(_person, chain(owners, paper.authors))))
    return works


@lru_cache(maxsize=2**18)
def _person(entity: Entity) -> _Person:
    name = _TITLES.sub("", entity.name or entity.id)
    if profile := _OPENREVIEW_ID.fullmatch(name):
        name = profile[1].replace("_", " ")
    # An id such as "r17" or an address is no name, but a lone family name is one.
    named = identity.written_author(name) if entity.name or " " in name else None
    key = named.id if named else None
    registered = identity.author(None, None, entity.id)
    orcid = registered.id if registered else None
    own_id = orcid or (None if entity.id == key else entity.id.casefold())
    return _Person(entity.name or entity.id, own_id, orcid, key, _given(named) if named else "")


def _given(named: Entity) -> str:
    first = (named.name or named.id).split()[0]
    plain = identity.name_key(first).replace(" ", "")
    return plain[:1] if "." in first or (first.isupper() and len(plain) <= 4) else plain


def _may_be(one: _Person, other: _Person) -> bool:
    """For two of the same family name and initial. "J. Li" may be "Jun Li", but "Jie Li" is not."""
    if one.orcid and other.orcid:
        return one.orcid == other.orcid
    return one.given.startswith(other.given) or other.given.startswith(one.given)
