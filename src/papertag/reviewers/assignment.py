"""Assigning reviewers to submissions: who takes part, which pairs are barred, and the result."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from itertools import chain

import numpy as np
import polars as pl

from papertag import progress
from papertag.data.frames import Tabular
from papertag.errors import MissingExtraError, Option, PapertagError, format_count, format_examples
from papertag.io import writing
from papertag.io.inputs import PapersLike
from papertag.io.source import PathLike
from papertag.io.tables import delimited
from papertag.reviewers.committee import as_reviewers
from papertag.reviewers.conflicts import (
    COAUTHOR,
    COLLEAGUE,
    DEFAULT_COAUTHOR_YEARS,
    Conflict,
    Finding,
    checked_conflicts,
)
from papertag.reviewers.constraints import Constraints, PairsLike
from papertag.reviewers.fairness import fairest, worst_mean_bound
from papertag.reviewers.flows import FORBIDDEN, Problem, best_total, whole_numbers
from papertag.reviewers.layouts import Columns
from papertag.reviewers.pairs import Pair, PairScores, write_pairs
from papertag.reviewers.people import Reviewer, loose_key
from papertag.reviewers.rules import Load, Rules, feasible_pairs, lowest_max_load
from papertag.reviewers.score_reading import ScoresLike, as_pair_scores
from papertag.reviewers.submissions import as_submissions
from papertag.reviewers.tables import output_target, table_options

log = logging.getLogger(__name__)

OBJECTIVES = ("total", "fair")
DEFAULT_BID_WEIGHT = 1.0

_LARGEST_BID_WEIGHT = 100


@dataclass(frozen=True)
class Assignment(Tabular):
    """Who reviews what, as `assign_reviewers` gives it.

    Attributes:
        reviewers: For each submission, its reviewers with their scores, best first. A score
            includes what a bid adds to it.
        total: The sum of those scores.
        worst: The lowest mean score of a submission.
        worst_bound: No assignment's `worst` is above this.
        conflicts: Those that were found or marked, each as submission, reviewer and cause.

    >>> assignment = papertag.assign_reviewers({"p": {"ada": 0.9, "bo": 0.4}}, per_paper=1)
    >>> assignment.reviewers
    {'p': {'ada': 0.9}}
    >>> assignment.to_polars().rows(named=True)
    [{'submission': 'p', 'reviewer': 'ada', 'score': 0.9}]
    """

    reviewers: dict[str, dict[str, float]] = field(repr=False)
    total: float
    worst: float
    worst_bound: float
    conflicts: list[Conflict] = field(repr=False)

    def to_polars(self) -> pl.DataFrame:
        """A row for each review, with the columns submission, reviewer and score."""
        schema = {"submission": pl.String, "reviewer": pl.String, "score": pl.Float64}
        return pl.DataFrame(list(self._reviews()), schema, orient="row")

    def write(self, path: PathLike | None) -> int:
        """Write the reviews as CSV, in the layout of scores. Returns their number.

        Args:
            path: A name that ends in .csv or .csv.gz, or None for standard output.

        >>> papertag.assign_reviewers({"p": {"ada": 0.9}}, per_paper=1).write("assignment.csv")
        1
        """
        return write_pairs(self.to_polars(), path)

    def write_conflicts(self, path: PathLike | None) -> None:
        """Write the conflicts with their causes as CSV, which `conflicts=` can read again.

        Args:
            path: A name that ends in .csv or .csv.gz, or None for standard output.

        >>> papertag.assign_reviewers({"p": {"ada": 0.9}}, per_paper=1).write_conflicts("coi.csv")
        """
        rows = chain([Conflict._fields], self.conflicts)
        writing.save(delimited.encode(rows, ","), output_target(path), "conflicts")

    def _reviews(self) -> Iterator[tuple[str, str, float]]:
        for submission, scores in self.reviewers.items():
            for reviewer, score in scores.items():
                yield submission, reviewer, score


def assign_reviewers(
    scores: ScoresLike,
    *,
    per_paper: int = 3,
    max_load: int | None = None,
    min_load: int = 0,
    loads: Mapping[str, Load] | PathLike | None = None,
    demands: Mapping[str, int] | PathLike | None = None,
    bids: PairsLike | None = None,
    bid_weight: float = DEFAULT_BID_WEIGHT,
    forced: PairsLike | None = None,
    conflicts: PairsLike | None = None,
    ignore_conflicts: PairsLike | None = None,
    submissions: PapersLike | PathLike | None = None,
    reviewers: Iterable[Reviewer] | PathLike | None = None,
    coauthor_years: int | None = None,
    allow_colleagues: bool = False,
    missing_score: float | None = None,
    objective: str = "total",
    columns: Columns | None = None,
    encoding: str | None = None,
) -> Assignment:
    """Give each submission its reviewers, under loads and conflicts of interest.

    It needs the `reviewers` extra, and raises `NoAssignmentError` if the rules cannot be met.

    Args:
        scores: What `score_reviewers` gave, a file, or scores by submission and then by reviewer.
        per_paper: The number of reviews for each submission.
        max_load: The most papers for a reviewer. By default it is the lowest that works.
        min_load: The fewest papers for a reviewer.
        loads: Exceptions, as a file or as `(min, max)` by reviewer. None leaves the general number.
        demands: Exceptions to `per_paper`, as a file or by submission.
        bids: Files, or rows of a submission, a reviewer and a bid such as "yes", "maybe" or "no".
        bid_weight: How much bids count. At 1, a "yes" lifts an average reviewer about as high as a
            submission's best. At 0, only the conflicts among the bids count.
        forced: Pairs of a submission and a reviewer, or files of them, that must be assigned.
        conflicts: Such pairs or files that must not be assigned, besides those that the scores
            mark.
        ignore_conflicts: Such pairs or files whose found or marked conflicts are false.
        submissions: The papers with their authors, as for `score_reviewers`. With `reviewers`,
            they serve to find more conflicts.
        reviewers: `Reviewer` objects, or a file or folder that `read_reviewers` reads.
        coauthor_years: With those two, for how long a joint paper is a conflict: by default 3. If
            it is given, it takes the place of the scores' marks for co-authors.
        allow_colleagues: Whether a shared affiliation or e-mail domain is no conflict.
        missing_score: The score of pairs that have none. By default they are not assigned.
        objective: "total" for the highest sum of scores, or "fair" to lift the submissions with
            the lowest mean score.
        columns: Headings that are not recognised, as in `{"bids.reviewer": "Who"}`.
        encoding: That of the files, if it is not UTF-8.

    >>> scores = {"p": {"ada": 0.9, "bo": 0.8}, "q": {"ada": 0.7, "bo": 0.1}}
    >>> papertag.assign_reviewers(scores, per_paper=1, max_load=1).reviewers
    {'p': {'bo': 0.8}, 'q': {'ada': 0.7}}
    """
    policy = Policy(per_paper, min_load, max_load, objective, bid_weight)
    policy.check()
    _check_conflict_arguments(submissions is not None, reviewers is not None, coauthor_years)
    options = table_options(encoding, columns)

    findings: dict[Pair, Finding] = {}
    people: list[Reviewer] = []
    if submissions is not None and reviewers is not None:
        papers = list(as_submissions(submissions, options))
        people = as_reviewers(reviewers, options)
        years = DEFAULT_COAUTHOR_YEARS if coauthor_years is None else coauthor_years
        findings = checked_conflicts(papers, people, years, allow_colleagues)
        table = _with_everyone(
            as_pair_scores(scores, encoding),
            [paper.id for paper in papers],
            [person.id for person in people],
        )
    else:
        table = as_pair_scores(scores, encoding)
    table = _fill_or_drop_unscored(table, missing_score)
    _warn_of_like_ids(table.reviewers)
    for pair, mark in (table.conflicts or {}).items():
        is_replaced = mark == COAUTHOR and coauthor_years is not None
        if not is_replaced and not (mark == COLLEAGUE and allow_colleagues):
            findings.setdefault(pair, Finding(mark, f"is marked in the scores ({mark})"))

    known = {person.id: person for person in people}
    committee = [known.get(key) or Reviewer(key) for key in table.reviewers]
    constraints = Constraints(table.submissions, committee, options)
    constraints.read(
        bids=bids,
        conflicts=conflicts,
        ignore_conflicts=ignore_conflicts,
        forced=forced,
        loads=loads,
        demands=demands,
    )
    if table.conflicts is None and submissions is None:
        _warn_of_unchecked_conflicts(has_list=bool(constraints.conflicts))
    found = upheld_conflicts(findings, constraints)
    return solve(table, constraints, found, policy)[0]


@dataclass(frozen=True)
class Policy:
    """The general choices of an assignment, under the names of `assign_reviewers`' arguments."""

    per_paper: int
    min_load: int
    max_load: int | None
    objective: str
    bid_weight: float

    def check(self) -> None:
        if not find_spec("ortools"):
            raise MissingExtraError("Assigning reviewers", "reviewers")
        if self.objective not in OBJECTIVES:
            choices = ", ".join(OBJECTIVES)
            raise PapertagError(f"unknown objective {self.objective!r}. Choose from: {choices}")
        if not 0 <= self.bid_weight <= _LARGEST_BID_WEIGHT:
            cause = f" must be from 0 to {_LARGEST_BID_WEIGHT}, not {self.bid_weight}"
            raise PapertagError(Option("bid_weight"), cause)
        self.rules().check()

    def rules(self) -> Rules:
        """With no `max_load`, they hold the lowest that may be tried."""
        max_load = max(self.min_load, 1) if self.max_load is None else self.max_load
        return Rules(self.per_paper, self.min_load, max_load, {}, {})


def upheld_conflicts(findings: Mapping[Pair, Finding], constraints: Constraints) -> list[Conflict]:
    """The found conflicts that the user has not lifted. No forced pair may have a conflict."""
    upheld = {
        pair: finding.cause for pair, finding in findings.items() if pair not in constraints.ignored
    }
    for pair in sorted(constraints.forced):
        start = f"the reviewer {pair[1]!r} is forced on the submission {pair[0]!r}, but "
        if pair in constraints.conflicts:
            raise PapertagError(f"{start}{constraints.conflicts[pair]}. Take one of the rows out")
        if pair in upheld:
            advice = ". If that is no conflict, list the pair in "
            raise PapertagError(start, upheld[pair], advice, Option("ignore_conflicts"))
    if listed := sorted(constraints.ignored & constraints.conflicts.keys()):
        message = "%s lifts only found conflicts, so these listed ones stay: %s"
        log.warning(message, Option("ignore_conflicts"), format_examples(listed))
    return [Conflict(*pair, cause) for pair, cause in upheld.items()]


def _check_conflict_arguments(
    has_submissions: bool, has_reviewers: bool, coauthor_years: int | None
) -> None:
    both = (Option("submissions"), " and ", Option("reviewers"))
    if has_submissions != has_reviewers:
        raise PapertagError("to find conflicts, give both ", *both)
    if coauthor_years is not None and not has_submissions:
        raise PapertagError(
            Option("coauthor_years"), " needs ", *both, " here. Or give it when scoring"
        )


# Solving


def solve(
    table: PairScores, constraints: Constraints, found: list[Conflict], policy: Policy
) -> tuple[Assignment, Rules]:
    """The assignment, and the rules that it meets, with the `max_load` that was settled on."""
    rules = replace(
        policy.rules(),
        loads=constraints.loads,
        demands=constraints.demands,
        caps=constraints.caps,
        submissions=table.submissions,
        reviewers=table.reviewers,
        forced_reviews=Counter(submission for submission, _ in constraints.forced),
        forced_papers=Counter(reviewer for _, reviewer in constraints.forced),
    )
    rules.check()
    if not rules.needs().any() and not constraints.forced:
        raise PapertagError("no submission needs any reviews")
    forced = np.sort(_flat_positions(table, constraints.forced))
    table = _with_wishes(table, constraints, forced, policy.bid_weight)
    barred = [*constraints.conflicts, *(conflict[:2] for conflict in found)]
    with progress.task("Assigning"):
        values, unit = whole_numbers(table.values)
        forced_totals = np.zeros(len(values), np.int64)
        np.add.at(forced_totals, forced // values.shape[1], values.flat[forced])
        values.flat[_flat_positions(table, [*barred, *constraints.forced])] = FORBIDDEN
        if policy.max_load is None:
            rules = _with_lowest_max_load(values != FORBIDDEN, rules)
        pairs, bound = _choose_pairs(values, rules, policy.objective, forced_totals)
    _warn_of_forced_excess(rules)
    return _assignment_of(table, np.concatenate([pairs, forced]), bound * unit, found), rules


def typical_scores(values: np.ndarray) -> tuple[float, float]:
    """The score of an average reviewer, and that of the best, for a typical submission."""
    scored = [row[~np.isnan(row)] for row in values[:: max(len(values) // 1000, 1)]]
    figures = [(np.median(row), row.max()) for row in scored if len(row)] or [(0, 0)]
    average, best = np.median(figures, axis=0)
    return float(average), float(best)


def _flat_positions(table: PairScores, pairs: Iterable[Pair]) -> np.ndarray:
    """The positions in the flattened scores, of those pairs that take part."""
    row_by_id = {submission: row for row, submission in enumerate(table.submissions)}
    column_by_id = {reviewer: column for column, reviewer in enumerate(table.reviewers)}
    positions = [
        row_by_id[submission] * len(column_by_id) + column_by_id[reviewer]
        for submission, reviewer in pairs
        if submission in row_by_id and reviewer in column_by_id
    ]
    return np.array(positions, np.int64)


def _with_wishes(
    table: PairScores, constraints: Constraints, forced: np.ndarray, bid_weight: float
) -> PairScores:
    """The scores with the bids added, and with 0 for a forced pair that has none."""
    bids = constraints.bid_values()
    if not bids and not len(forced):
        return table
    values = table.values.copy()
    values.flat[forced] = np.nan_to_num(values.flat[forced])
    if bids:
        # Scores have no fixed scale, so a bid is measured by their spread.
        average, best = typical_scores(table.values)
        step = bid_weight * (best - average or 1)
        values.flat[_flat_positions(table, bids)] += step * np.array(list(bids.values()))
    return PairScores(table.submissions, table.reviewers, values)


def _with_lowest_max_load(allowed: np.ndarray, rules: Rules) -> Rules:
    max_load = lowest_max_load(allowed, rules)
    if max_load:
        log.info("Using %s, the lowest that serves every submission.", Option("max_load", max_load))
    # If no load would do, it must not be blamed in the error.
    return replace(rules, max_load=max_load or max(len(allowed), rules.max_load))


def _choose_pairs(
    values: np.ndarray, rules: Rules, objective: str, forced_totals: np.ndarray
) -> tuple[np.ndarray, float]:
    """The positions that are assigned beside the forced ones, and a bound on the worst mean."""
    needs = rules.needs()
    start = feasible_pairs(values != FORBIDDEN, rules)
    forced_counts = np.array([rules.forced_reviews[key] for key in rules.submissions])
    is_settled = (forced_counts > 0) & (needs == 0)
    bound = float(np.min(forced_totals[is_settled] / forced_counts[is_settled], initial=np.inf))
    if not needs.any():
        return start, bound
    problem = Problem(values, needs, rules.min_loads(), rules.max_loads())
    optimum = best_total(problem, start)
    # From here on, the mean of a row's chosen values is its mean with the forced reviews.
    for row in np.flatnonzero(forced_counts):
        is_allowed = values[row] != FORBIDDEN
        totals = values[row, is_allowed] * needs[row] + forced_totals[row]
        values[row, is_allowed] = np.rint(totals / (needs[row] + forced_counts[row]))
    pairs = fairest(problem, optimum) if objective == "fair" else optimum.pairs
    return pairs, min(bound, worst_mean_bound(problem))


def _warn_of_forced_excess(rules: Rules) -> None:
    for reviewer, count in sorted(rules.forced_papers.items()):
        if count > (max_load := rules.load_of(reviewer)[1]):
            papers = format_count(count, "forced paper")
            log.warning("%r has %s, above the load of %d.", reviewer, papers, max_load)
    for submission, count in sorted(rules.forced_reviews.items()):
        if count > (needed := rules.demands.get(submission, rules.per_paper)):
            reviews = format_count(count, "forced review")
            log.warning("%r has %s, though it needs only %d.", submission, reviews, needed)


def _assignment_of(
    table: PairScores, pairs: np.ndarray, bound: float, conflicts: list[Conflict]
) -> Assignment:
    rows, columns = np.divmod(pairs, len(table.reviewers))
    values = table.values[rows, columns]
    chosen: dict[str, dict[str, float]] = {submission: {} for submission in table.submissions}
    for review in np.argsort(-values, kind="stable"):
        submission, reviewer = table.submissions[rows[review]], table.reviewers[columns[review]]
        chosen[submission][reviewer] = float(values[review])
    worst = min(sum(scores.values()) / len(scores) for scores in chosen.values() if scores)
    # The bound comes from rounded scores.
    return Assignment(chosen, float(values.sum()), worst, max(bound, worst), conflicts)


# Who takes part


def _with_everyone(table: PairScores, submissions: list[str], reviewers: list[str]) -> PairScores:
    """The scores with all of these in them, who were given so that conflicts can be found."""
    has_marks = table.conflicts is not None
    _check_all_given(table.submissions, submissions, "submission", has_marks)
    _check_all_given(table.reviewers, reviewers, "reviewer", has_marks)
    return table.including(submissions, reviewers)


def _check_all_given(scored: Sequence[str], given: list[str], noun: str, has_marks: bool) -> None:
    missing = sorted(set(scored) - set(given))
    if not missing:
        return
    option, count = Option(f"{noun}s"), format_count(len(missing), f"scored {noun}")
    examples = format_examples(missing)
    if not has_marks:
        raise PapertagError(
            option,
            f" lacks {count}, whose conflicts cannot be checked: {examples}. "
            "Give the file that was scored, or take their rows out of the scores",
        )
    log.warning("%s lacks %s, so only their marks count: %s", option, count, examples)


def _fill_or_drop_unscored(table: PairScores, missing_score: float | None) -> PairScores:
    """Everyone, with `missing_score` for absent scores; or without it, only those with scores."""
    if missing_score is not None:
        if not np.isfinite(missing_score):
            raise PapertagError(Option("missing_score"), f" must be a number, not {missing_score}")
        return replace(table, values=np.nan_to_num(table.values, nan=missing_score))
    kept = table.without_unscored()
    _warn_of_dropped(set(table.submissions) - set(kept.submissions), "submission")
    _warn_of_dropped(set(table.reviewers) - set(kept.reviewers), "reviewer")
    return kept


def _warn_of_dropped(ids: set[str], noun: str) -> None:
    if ids:
        log.warning(
            "Left out %s with no scores, which %s would take in: %s",
            format_count(len(ids), noun),
            Option("missing_score"),
            format_examples(sorted(ids), len(ids)),
        )


def _warn_of_unchecked_conflicts(has_list: bool) -> None:
    risk = "The scores mark no conflicts, so authors may get their own submissions"
    advice = "To find the conflicts, give %s with their authors, and %s."
    both = Option("submissions"), Option("reviewers")
    if has_list:
        log.warning(f"{risk} unless %s lists them. {advice}", Option("conflicts"), *both)
    else:
        log.warning(f"{risk}. {advice}", *both)


def _warn_of_like_ids(reviewers: Sequence[str]) -> None:
    spellings = Counter(map(loose_key, reviewers))
    if alike := [reviewer for reviewer in reviewers if spellings[loose_key(reviewer)] > 1]:
        examples = format_examples(sorted(alike, key=loose_key), 6)
        log.warning("These count as different reviewers, though spelt alike: %s", examples)
