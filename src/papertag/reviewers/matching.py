"""From a programme chair's files to an assignment with its reasons, in one call."""

import logging
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from papertag.data.corpus import Corpus, Paper
from papertag.data.frames import Tabular
from papertag.errors import Option, PapertagError, format_count, format_examples
from papertag.io import writing
from papertag.io.inputs import PapersLike
from papertag.io.source import PathLike
from papertag.reviewers import reasons
from papertag.reviewers.assignment import (
    DEFAULT_BID_WEIGHT,
    Policy,
    solve,
    typical_scores,
    upheld_conflicts,
)
from papertag.reviewers.committee import Paths, as_reviewers
from papertag.reviewers.conflicts import DEFAULT_COAUTHOR_YEARS, checked_conflicts
from papertag.reviewers.constraints import Constraints, PairsLike
from papertag.reviewers.layouts import Columns
from papertag.reviewers.pairs import DECIMALS, PairScores, check_size
from papertag.reviewers.people import Reviewer
from papertag.reviewers.rules import Load
from papertag.reviewers.scoring import ReviewerScores, checked_settings, compute_scores
from papertag.reviewers.submissions import (
    add_authors,
    add_topics,
    as_submissions,
    author_addresses,
    author_affiliations,
    reason_to_leave_out,
)
from papertag.reviewers.systems import SYSTEMS, encode_import
from papertag.reviewers.tables import output_target, table_options

log = logging.getLogger(__name__)

WORKBOOK = (".xlsx",)


@dataclass(frozen=True, eq=False)
class ReviewerMatch(Tabular):
    """An assignment with names, titles and reasons, as `match_reviewers` gives it.

    Attributes:
        reviewers: For each submission, its `Reviewer`s, best first.
        loads: A polars table of the reviewers, with their loads and submissions.
        lacking_experts: A table of the submissions with no expert among their reviewers, and why.
        conflicts: A table of the pairs that were barred, with the causes.
        left_out: The reason for each submission that needs no reviews, such as "withdrawn".
        expert_score: The lowest score of an expert, or None if nobody could be scored.

    >>> ada = papertag.Reviewer("ada@mill.example", "Ada Byron", topics=["moss"])
    >>> match = papertag.match_reviewers(["Bog moss"], [ada], per_paper=1, encoder="none")
    >>> match.to_polars()["name", "reason"].row(0)
    ('Ada Byron', 'Ranks 1 of 1 by score. Closest topic: moss.')
    >>> match.write("assignment.xlsx")
    >>> match.write_import("hotcrp.csv", "hotcrp")
    """

    reviewers: dict[str, list[Reviewer]] = field(repr=False)
    loads: pl.DataFrame = field(repr=False)
    lacking_experts: pl.DataFrame = field(repr=False)
    conflicts: pl.DataFrame = field(repr=False)
    left_out: dict[str, str]
    expert_score: float | None
    _reviews: pl.DataFrame = field(repr=False)
    _summary: pl.DataFrame = field(repr=False)

    def to_polars(self) -> pl.DataFrame:
        """A row for each review.

        The columns are submission, title, reviewer, name, email, score, expert, bid and reason.
        """
        return self._reviews.clone()

    def write(self, path: PathLike) -> None:
        """Write a workbook with the reviews, the other tables and a summary.

        Args:
            path: A name that ends in .xlsx.
        """
        sheets = {
            "Assignment": self._reviews,
            "Loads": self.loads,
            "Lacking an expert": self.lacking_experts,
            "Conflicts": self.conflicts,
            "Summary": self._summary,
        }
        target = output_target(path, WORKBOOK)
        writing.save([reasons.encode_sheets(sheets)], target, "assignment workbook")

    def write_import(self, path: PathLike | None, system: str) -> None:
        """Write the file that a conference system imports.

        Args:
            path: A name that ends in .csv, or in .xml for CMT. None is standard output.
            system: "easychair", "cmt" or "hotcrp".
        """
        if system.lower() not in SYSTEMS:
            raise PapertagError(f"unknown system {system!r}. Choose from: {', '.join(SYSTEMS)}")
        chosen = SYSTEMS[system.lower()]
        target = output_target(path, chosen.extensions)
        writing.save(encode_import(self.reviewers, chosen), target, "assignment import")


def match_reviewers(
    submissions: PapersLike | PathLike,
    reviewers: Iterable[Reviewer] | PathLike,
    *,
    profiles: Paths = (),
    authors: PathLike | None = None,
    topics: PathLike | None = None,
    bids: PairsLike | None = None,
    bid_weight: float = DEFAULT_BID_WEIGHT,
    forced: PairsLike | None = None,
    conflicts: PairsLike | None = None,
    ignore_conflicts: PairsLike | None = None,
    coauthor_years: int = DEFAULT_COAUTHOR_YEARS,
    allow_colleagues: bool = False,
    per_paper: int = 3,
    max_load: int | None = None,
    min_load: int = 0,
    loads: Mapping[str, Load] | PathLike | None = None,
    demands: Mapping[str, int] | PathLike | None = None,
    objective: str = "total",
    expert_score: float | None = None,
    method: str = "blend",
    encoder: PathLike | None = None,
    settings: Mapping[str, object] | None = None,
    threads: int | None = None,
    columns: Columns | None = None,
    encoding: str | None = None,
) -> ReviewerMatch:
    """Score a committee, find its conflicts, and assign it, with the reason for each pair.

    Everyone takes part: a reviewer with no papers or topics counts as an average one. It needs the
    `reviewers` extra, and raises `NoAssignmentError` if the rules cannot be met.

    Args:
        submissions: A conference system's export, or papers in any form. Those that it marks as
            withdrawn, deleted or desk-rejected are left out.
        reviewers: `Reviewer` objects, or a file or folder that `read_reviewers` reads.
        profiles: Files with the reviewers' past papers, topics or affiliations.
        authors: A table with one author of a submission in each row, which serves for conflicts.
        topics: A table of the submissions' topics.
        bids: Files, or rows of a submission, a reviewer and a bid such as "yes", "maybe" or "no".
        bid_weight: How much bids count, as for `assign_reviewers`.
        forced: Pairs of a submission and a reviewer, or files of them, that must be assigned.
        conflicts: Such pairs or files that must not be assigned, besides those that are found.
        ignore_conflicts: Such pairs or files whose found conflicts are false.
        coauthor_years: For how long a joint paper with an author is a conflict; 0 for never.
        allow_colleagues: Whether a shared affiliation or e-mail domain is no conflict.
        per_paper: The number of reviews for each submission.
        max_load: The most papers for a reviewer. By default it is the lowest that works.
        min_load: The fewest papers for a reviewer.
        loads: Exceptions, as a file or as `(min, max)` by reviewer.
        demands: Exceptions to `per_paper`, as a file or by submission.
        objective: "total" for the highest sum of scores, or "fair" to lift the worst served.
        expert_score: The lowest score of an expert. By default it lies halfway between the scores
            of a typical submission's average reviewer and its best.
        method: "blend", "unipr" or "tpms".
        encoder: A hub name, a folder, or "none", as for `score_reviewers`.
        settings: Other values for the method's settings.
        threads: How many to use. By default there are as many as cores.
        columns: Headings that are not recognised. `{"title": "Name"}` is for the submissions, and
            `{"bids.reviewer": "Who"}` for the table of another argument.
        encoding: That of the files, if it is not UTF-8.

    >>> committee = [
    ...     papertag.Reviewer("ada", "Ada Byron", topics=["engines"]),
    ...     papertag.Reviewer("bo", "Bo Lund", ["Moss on roofs"]),
    ... ]
    >>> submissions = [{"id": "1", "title": "Bog moss"}, {"id": "2", "title": "Steam engines"}]
    >>> match = papertag.match_reviewers(submissions, committee, per_paper=1, encoder="none")
    >>> match.to_polars()["title", "name"].rows()
    [('Bog moss', 'Bo Lund'), ('Steam engines', 'Ada Byron')]
    """
    policy = Policy(per_paper, min_load, max_load, objective, bid_weight)
    policy.check()
    method_settings = checked_settings(method, settings)
    if expert_score is not None and not math.isfinite(expert_score):
        raise PapertagError(Option("expert_score"), f" must be a number, not {expert_score}")

    # Every file is read and checked before the scoring, which may take minutes.
    options = table_options(encoding, columns)
    papers = list(as_submissions(submissions, options))
    _warn_of_made_up_ids(papers, submissions)
    if authors is not None:
        papers = add_authors(papers, authors, options)
    if topics is not None:
        papers = add_topics(papers, topics, options)
    papers, left_out = _under_review(papers)
    people = as_reviewers(reviewers, options, profiles)
    check_size(len(papers), len(people))
    _describe(papers, people)
    constraints = Constraints(
        (paper.id for paper in papers), people, options, is_strict=True, left_out=left_out
    )
    constraints.read(
        bids=bids,
        conflicts=conflicts,
        ignore_conflicts=ignore_conflicts,
        forced=forced,
        loads=loads,
        demands=demands,
    )
    if not allow_colleagues:
        _warn_of_unknown_institutions(papers, people)
    findings = checked_conflicts(papers, people, coauthor_years, allow_colleagues)
    found = upheld_conflicts(findings, constraints)

    scores = None
    if any(person.papers or person.topics for person in people):
        corpus = Corpus(papers)
        scores = compute_scores(corpus, people, None, method, encoder, method_settings, threads)
        expert_score = default_expert_score(scores.values) if expert_score is None else expert_score
    elif not constraints.bid_values():
        raise PapertagError(
            "there is nothing to match by, since no reviewer has papers, topics or bids. Give ",
            *(Option("profiles"), " or ", Option("bids")),
        )
    else:
        log.warning("No reviewer has papers or topics, so only the bids count.")
        expert_score = None
    assignment, rules = solve(_for_everyone(scores, papers, people), constraints, found, policy)

    outcome = reasons.Outcome(papers, people, scores, expert_score, constraints, rules, assignment)
    reviews, lacking = outcome.reviews(), outcome.lacking_experts()
    by_id = {person.id: person for person in people}
    return ReviewerMatch(
        reviewers={
            submission: [by_id[reviewer] for reviewer in chosen]
            for submission, chosen in assignment.reviewers.items()
        },
        loads=outcome.loads(),
        lacking_experts=lacking,
        conflicts=outcome.conflicts(),
        left_out=left_out,
        expert_score=expert_score,
        _reviews=reviews,
        _summary=reasons.summary_table(outcome, reviews, lacking, left_out),
    )


def default_expert_score(values: np.ndarray) -> float:
    """Halfway between a typical submission's average reviewer and its best."""
    average, best = typical_scores(values)
    return round((average + best) / 2, DECIMALS)


def _under_review(papers: list[Paper]) -> tuple[list[Paper], dict[str, str]]:
    """The submissions that need reviews, and the reason for each of the others."""
    left_out = {paper.id: reason for paper in papers if (reason := reason_to_leave_out(paper))}
    for reason in dict.fromkeys(left_out.values()):
        ids = [key for key in left_out if left_out[key] == reason]
        count = format_count(len(ids), "submission")
        log.warning("Left out %s marked as %s: %s", count, reason, format_examples(ids, 20))
    if len(left_out) == len(papers):
        raise PapertagError("no submission needs any reviews")
    return [paper for paper in papers if paper.id not in left_out], left_out


def _warn_of_made_up_ids(papers: Sequence[Paper], submissions: PapersLike | PathLike) -> None:
    if not isinstance(submissions, str | os.PathLike):
        return
    start = f"{Path(submissions).name.removesuffix('.gz')}:"
    if count := sum(paper.id.startswith(start) for paper in papers):
        message = "Made up ids for %s, which no other table can know. Name their column with %s."
        log.warning(
            message, format_count(count, "submission"), Option("columns", {"id": "HEADING"})
        )


def _describe(papers: Sequence[Paper], people: Sequence[Reviewer]) -> None:
    log.info(
        "Matching %s: %d with authors' addresses, %d with their affiliations.",
        format_count(len(papers), "submission"),
        sum(bool(author_addresses(paper)) for paper in papers),
        sum(bool(author_affiliations(paper)) for paper in papers),
    )
    log.info(
        "The committee has %s: %d with papers, %d with topics, %d with an affiliation.",
        format_count(len(people), "reviewer"),
        sum(bool(person.papers) for person in people),
        sum(bool(person.topics) for person in people),
        sum(bool(person.affiliation) for person in people),
    )


def _warn_of_unknown_institutions(papers: Sequence[Paper], people: Sequence[Reviewer]) -> None:
    message = "No %s has an affiliation or an address, so colleagues cannot be found. Give %s."
    if not any(author_addresses(paper) or author_affiliations(paper) for paper in papers):
        log.warning(message, "author", Option("authors"))
    elif not any(person.email or person.affiliation or person.domains for person in people):
        log.warning(message, "reviewer", Option("profiles"))


def _for_everyone(
    scores: ReviewerScores | None, papers: Sequence[Paper], people: Sequence[Reviewer]
) -> PairScores:
    """The scores, in which a reviewer who has none is each submission's average one."""
    ids = [paper.id for paper in papers], [person.id for person in people]
    if scores is None:
        return PairScores(*ids, np.zeros((len(papers), len(people))))
    if not scores.unscored_reviewers and not scores.unscored_submissions:
        return scores
    log.info("Those with no scores are assigned all the same, by bids and loads.")
    values = scores.values.copy()
    for row in values:
        is_missing = np.isnan(row)
        row[is_missing] = 0 if is_missing.all() else np.median(row[~is_missing])
    return PairScores(*ids, values)
