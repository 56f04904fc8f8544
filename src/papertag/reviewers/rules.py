"""The rules of an assignment; whether they can be met; and if not, why, and what to change.

An assignment exists just if two smaller problems can be solved (Mendelsohn and Dulmage): to serve
every paper within the maximum loads, and to give every reviewer their minimum load within the
papers' needs. In this module `allowed` (submissions, reviewers) marks the pairs that may be used.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np

from papertag.errors import (
    Message,
    Option,
    PapertagError,
    format_count,
    format_examples,
    format_message,
)
from papertag.io.tables import delimited
from papertag.reviewers.flows import Matching, can_meet, largest_matching, union

Load = tuple[int | None, int | None]  # the minimum and the maximum; None leaves the general one
Fix = dict[str, Any]  # arguments of `assign_reviewers`

_LARGEST_NUMBER = 1_000_000
_MOST_SHOWN = 20  # ids in a message, or lines of one fix


class NoAssignmentError(PapertagError):
    """No assignment meets the rules. `assign_reviewers` raises it.

    Args:
        message: The explanation, in which each fix's arguments are `Option`s.
        shortfall: How many reviews the `submissions` lack, or else how many papers the `reviewers`.
        submissions: Those that cannot all get their reviews.
        reviewers: Those who cannot all reach their minimum load.
        fixes: Each holds arguments of `assign_reviewers` with which an assignment exists.

    >>> try:
    ...     papertag.assign_reviewers({"p": {"ada": 1}, "q": {"ada": 1}}, per_paper=1, max_load=1)
    ... except papertag.NoAssignmentError as error:
    ...     print(error.shortfall, error.fixes[0])
    1 {'max_load': 2}
    """

    def __init__(
        self,
        message: Message,
        shortfall: int,
        submissions: Sequence[str],
        reviewers: Sequence[str],
        fixes: Sequence[Fix],
    ) -> None:
        super().__init__(*message)
        self.shortfall = shortfall
        self.submissions = submissions
        self.reviewers = reviewers
        self.fixes = fixes


@dataclass(frozen=True)
class Rules:
    """What the user asks of an assignment, under the names of `assign_reviewers`' arguments.

    `loads` and `demands` hold the exceptions to the three general numbers, by id. `caps` holds the
    committee's own limits, which can only lower the general load. `forced_reviews` and
    `forced_papers` count the forced pairs, by submission and by reviewer. The methods give what
    remains to be assigned beside those.
    """

    per_paper: int
    min_load: int
    max_load: int
    loads: Mapping[str, Load]
    demands: Mapping[str, int]
    caps: Mapping[str, int] = field(default_factory=dict)
    submissions: Sequence[str] = ()
    reviewers: Sequence[str] = ()
    forced_reviews: Counter[str] = field(default_factory=Counter)
    forced_papers: Counter[str] = field(default_factory=Counter)

    def check(self) -> None:
        _check_number(Option("per_paper"), self.per_paper, 1)
        _check_number(Option("min_load"), self.min_load, 0)
        _check_number(Option("max_load"), self.max_load, max(self.min_load, 1))
        for submission, reviews in self.demands.items():
            _check_number(f"the reviews of {submission!r}", reviews, 0)
        for reviewer, (min_load, max_load) in self.loads.items():
            _check_number(f"the min of {reviewer!r}", min_load or 0, 0)
            if max_load is not None:
                _check_number(f"the max of {reviewer!r}", max_load, min_load or 0)
        for reviewer, cap in self.caps.items():
            min_load, max_load = self.loads.get(reviewer, (None, None))
            if max_load is None:
                _check_number(f"the max of {reviewer!r}", cap, min_load or 0)

    def needs(self) -> np.ndarray:
        """The number of reviews for each submission."""
        needs = [self.demands.get(submission, self.per_paper) for submission in self.submissions]
        return _less(needs, self.forced_reviews, self.submissions)

    def min_loads(self) -> np.ndarray:
        loads = [self.load_of(reviewer)[0] for reviewer in self.reviewers]
        return _less(loads, self.forced_papers, self.reviewers)

    def max_loads(self) -> np.ndarray:
        loads = [self.load_of(reviewer)[1] for reviewer in self.reviewers]
        return _less(loads, self.forced_papers, self.reviewers)

    def load_of(self, reviewer: str) -> tuple[int, int]:
        """The minimum and the maximum. A number in `loads` wins over all others."""
        min_load, max_load = self.loads.get(reviewer, (None, None))
        if max_load is None:
            max_load = max(self.max_load, min_load or 0)
            max_load = min(max_load, self.caps.get(reviewer, max_load))
        if min_load is None:
            min_load = min(self.min_load, max_load)
        return min_load, max_load


def _less(numbers: list[int], forced: Counter[str], ids: Sequence[str]) -> np.ndarray:
    return (np.array(numbers, np.int64) - [forced[key] for key in ids]).clip(0)


def feasible_pairs(allowed: np.ndarray, rules: Rules) -> np.ndarray:
    """A few pairs among which there is an assignment. Raises `NoAssignmentError` if none exists."""
    needs, width = rules.needs(), allowed.shape[1]
    by_paper = largest_matching(allowed, needs, rules.max_loads())
    by_reviewer = largest_matching(allowed.T, rules.min_loads(), needs)
    if by_paper.shortfall or by_reviewer.shortfall:
        raise _no_assignment_error(allowed, rules, by_paper, by_reviewer)
    return union(
        by_paper.rows * width + by_paper.columns, by_reviewer.columns * width + by_reviewer.rows
    )


def lowest_max_load(allowed: np.ndarray, rules: Rules) -> int | None:
    """The lowest `max_load`, from that of the `rules` up, with which every paper is served."""
    needs = rules.needs()

    def is_enough(max_load: int) -> bool:
        return can_meet(allowed, needs, replace(rules, max_load=max_load).max_loads())

    too_low, high = rules.max_load - 1, rules.max_load
    while not is_enough(high):
        if high >= len(allowed):
            return None
        too_low, high = high, high + max(1, high - rules.max_load)
    return bisect_left(range(high), True, too_low + 1, key=is_enough)


def _check_number(name: str | Option, value: object, lowest: int) -> None:
    if not isinstance(value, Integral) or not lowest <= int(value) <= _LARGEST_NUMBER:
        raise PapertagError(
            name, f" must be a whole number from {lowest} to {_LARGEST_NUMBER:,}, not {value!r}"
        )


# Fixes


def _fixes_for_papers(allowed: np.ndarray, rules: Rules, by_paper: Matching) -> Iterator[Fix]:
    """Changes with which every paper is served. The last one always exists."""
    needs, max_loads = rules.needs(), rules.max_loads()
    received = np.bincount(by_paper.rows, minlength=len(needs))
    blocked = by_paper.blocked_rows
    if (allowed[blocked].sum(axis=1) >= needs[blocked]).all():  # then higher loads would do
        if max_load := lowest_max_load(allowed, rules):
            yield {"max_load": max_load}
        raised = _raised_max_loads(allowed, by_paper, needs - received, max_loads)
        loads = dict(rules.loads)
        for column in np.flatnonzero(raised > max_loads).tolist():
            reviewer = rules.reviewers[column]
            min_load, _ = loads.get(reviewer, (None, None))
            loads[reviewer] = (min_load, int(raised[column]) + rules.forced_papers[reviewer])
        yield {"loads": loads}

    def is_too_many(per_paper: int) -> bool:
        return not can_meet(allowed, replace(rules, per_paper=per_paper).needs(), max_loads)

    if per_paper := bisect_left(range(rules.per_paper), True, 1, key=is_too_many) - 1:
        yield {"per_paper": per_paper}

    demands = dict(rules.demands)
    for row in np.flatnonzero(received < needs).tolist():
        submission = rules.submissions[row]
        demands[submission] = int(received[row]) + rules.forced_reviews[submission]
    yield {"demands": demands}


def _raised_max_loads(
    allowed: np.ndarray, by_paper: Matching, lacking: np.ndarray, max_loads: np.ndarray
) -> np.ndarray:
    """Maximum loads with one more for each lacking review, from those with the lowest."""
    raised = max_loads.copy()
    # Whoever has a load of 0 is asked last.
    penalties = np.where(max_loads == 0, 1 + lacking.sum() + max_loads.max(), 0)
    for row in np.flatnonzero(lacking):
        is_available = allowed[row].copy()
        is_available[by_paper.columns[by_paper.rows == row]] = False
        columns = np.flatnonzero(is_available)
        order = np.argsort((raised + penalties)[columns], kind="stable")
        raised[columns[order[: lacking[row]]]] += 1
    return raised


def _fix_for_reviewers(allowed: np.ndarray, rules: Rules) -> Fix:
    """A change, if one is needed, with which every reviewer gets their minimum load."""
    needs = rules.needs()

    def is_too_high(min_load: int) -> bool:
        return not can_meet(allowed.T, replace(rules, min_load=min_load).min_loads(), needs)

    if not is_too_high(rules.min_load):
        return {}
    min_load = bisect_left(range(rules.min_load), True, key=is_too_high) - 1
    if min_load >= 0:
        return {"min_load": min_load}

    min_loads = rules.min_loads()
    by_reviewer = largest_matching(allowed.T, min_loads, needs)
    received = np.bincount(by_reviewer.rows, minlength=len(min_loads))
    loads = dict(rules.loads)
    for column in np.flatnonzero(received < min_loads).tolist():
        reviewer = rules.reviewers[column]
        _, max_load = loads.get(reviewer, (None, None))
        loads[reviewer] = (int(received[column]) + rules.forced_papers[reviewer], max_load)
    return {"loads": loads}


# The message


def _no_assignment_error(
    allowed: np.ndarray, rules: Rules, by_paper: Matching, by_reviewer: Matching
) -> NoAssignmentError:
    needs = rules.needs()
    lines = ["no assignment exists."]
    if rules.forced_reviews:
        lines.append("The numbers of reviews below leave out the forced pairs.")
    submissions: list[str] = []
    reviewers: list[str] = []
    first_fixes: list[Fix] = [{}]
    if by_paper.shortfall:
        submissions = [rules.submissions[row] for row in by_paper.blocked_rows]
        lines.append(_describe_shortfall(by_paper, needs, submissions, "submission", "review"))
        available = (allowed & (rules.max_loads() > 0)).sum(axis=1)
        hopeless = list(compress(rules.submissions, available < needs))
        if hopeless:
            lines.append(
                "At any load, conflicts or missing scores leave too few reviewers for "
                f"{format_examples(hopeless, _MOST_SHOWN)}."
            )
        first_fixes = list(_fixes_for_papers(allowed, rules, by_paper))
    if by_reviewer.shortfall:
        reviewers = [rules.reviewers[column] for column in by_reviewer.blocked_rows]
        min_loads = rules.min_loads()
        lines.append(_describe_shortfall(by_reviewer, min_loads, reviewers, "reviewer", "paper"))

    fixes = [fix | _fix_for_reviewers(allowed, replace(rules, **fix)) for fix in first_fixes]
    message = ("\n".join(lines), *_describe_fixes(fixes, rules))
    shortfall = by_paper.shortfall or by_reviewer.shortfall
    return NoAssignmentError(message, shortfall, submissions, reviewers, fixes)


def _describe_shortfall(
    matching: Matching, needs: np.ndarray, ids: list[str], noun: str, unit: str
) -> str:
    needed = int(needs[matching.blocked_rows].sum())
    if len(ids) == len(needs) > 1:
        who = f"All {format_count(len(ids), noun)}"
    else:
        who = f"{format_count(len(ids), noun)} ({format_examples(ids, _MOST_SHOWN)})"
    return (
        f"{who} must have {format_count(needed, unit)}, and can have only "
        f"{needed - matching.shortfall:,}: {matching.shortfall:,} short."
    )


def _describe_fixes(fixes: list[Fix], rules: Rules) -> Message:
    """The fixes that take only a few lines, or else the shortest one."""
    described = [_describe_fix(fix, rules) for fix in fixes]
    shown = [fix for fix in described if format_message(fix).count("\n") <= _MOST_SHOWN]
    if not shown:
        shown = [min(described, key=lambda fix: len(format_message(fix)))]
    heading = "Any one of these would fix it:" if len(shown) > 1 else "This would fix it:"
    message: Message = (f"\n{heading}",)
    for fix in shown:
        message += ("\n  ", *fix)
    return message


def _describe_fix(fix: Fix, rules: Rules) -> Message:
    changes: list[Message] = [
        (Option(name, value),) for name, value in fix.items() if isinstance(value, int)
    ]
    loads = [
        (reviewer, *load)
        for reviewer, load in fix.get("loads", {}).items()
        if load != rules.loads.get(reviewer)
    ]
    if loads:
        changes.append(_describe_rows("loads", ["reviewer", "min", "max"], loads))
    demands = [
        (submission, reviews)
        for submission, reviews in fix.get("demands", {}).items()
        if reviews != rules.demands.get(submission)
    ]
    if demands:
        changes.append(_describe_rows("demands", ["submission", "reviews"], demands))

    message: Message = ()
    for change in changes:
        if message:
            message += ("\n    with ",)
        message += change
    return message


def _describe_rows(option: str, header: list[str], rows: Sequence[Sequence[object]]) -> Message:
    """Rows of CSV that the user can paste into the table of an option."""
    cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
    lines = b"".join(delimited.encode([header, *cells], ",")).decode().splitlines()
    return "these rows in ", Option(option), ":" + "".join(f"\n      {line}" for line in lines)
