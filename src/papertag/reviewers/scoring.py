"""Scoring reviewers for submissions, explaining the scores, and measuring them against ratings."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from papertag.data.corpus import Corpus, frame_of
from papertag.encoders.base import Encoder, load_encoder
from papertag.encoders.origin import Origin
from papertag.errors import Option, PapertagError, checked_count, format_count, format_examples
from papertag.io import json_records, writing
from papertag.io.inputs import PapersLike
from papertag.io.source import PathLike
from papertag.reviewers.committee import as_reviewers
from papertag.reviewers.conflicts import DEFAULT_COAUTHOR_YEARS, checked_conflicts, conflict_marks
from papertag.reviewers.methods import METHODS, Profiles
from papertag.reviewers.pairs import DECIMALS, Marks, PairScores, check_size, write_scores
from papertag.reviewers.people import Reviewer
from papertag.reviewers.score_reading import ScoresLike, as_pair_scores
from papertag.reviewers.scorer import Contributions, Scorer, nonzero_rows
from papertag.reviewers.submissions import as_submissions
from papertag.reviewers.tables import JSON_LINES, output_target
from papertag.runtime import limit_torch, thread_count
from papertag.settings import NO_ENCODER, Settings, default_encoder
from papertag.tagging import metrics

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class ReviewerScores(PairScores):
    """Every reviewer's score for every submission, as `score_reviewers` gives them.

    Attributes:
        submissions: The ids of the rows.
        reviewers: The ids of the columns.
        values: The scores (submissions, reviewers), with NaN for whoever could not be scored.
        conflicts: Maps each pair of a submission and a reviewer that must not be assigned to
            "author", "declared", "coauthor" or "colleague". It is None if no submission's authors
            are known.
        unscored_submissions: The reason for each submission that has no scores.
        unscored_reviewers: The reason for each reviewer who has no scores.

    >>> reviewers = [papertag.Reviewer("ada", papers=["Moss"]), papertag.Reviewer("bo")]
    >>> scores = papertag.score_reviewers([{"id": "s", "title": "Moss"}], reviewers, encoder="none")
    >>> scores.unscored_reviewers
    {'bo': 'no papers'}
    >>> scores.to_polars().rows(named=True)
    [{'submission': 's', 'reviewer': 'ada', 'score': 1.0, 'conflict': None}]
    """

    unscored_submissions: dict[str, str]
    unscored_reviewers: dict[str, str]
    _scorer: Scorer = field(repr=False)
    _past_papers: Sequence[tuple[str, str | None]] = field(repr=False)  # ids and titles

    def explain(self, submission: str, *, top: int | None = 10) -> list[dict[str, Any]]:
        """A submission's best reviewers, each with the factors and the papers behind the score.

        The `factors` add up to the `score`, and so do the `share`s of the `papers`. A reviewer
        who must not be assigned also has a `conflict`.

        Args:
            submission: Its id.
            top: How many reviewers to explain, or None for all.

        >>> ada = papertag.Reviewer("ada", papers=[{"id": "old", "title": "Moss"}])
        >>> scores = papertag.score_reviewers([{"id": "s", "title": "Moss"}], [ada], encoder="none")
        >>> [best] = scores.explain("s")
        >>> best["factors"], best["papers"]
        ({'topic': 1.0}, [{'id': 'old', 'title': 'Moss', 'share': 1.0}])
        """
        _check_top(top)
        row = self._row_by_id.get(submission)
        if row is None:
            raise PapertagError(f"there is no submission {submission!r}")
        scores = self.values[row]
        scored_columns = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
        columns = scored_columns[:top].tolist()
        return explain_columns(self, row, columns)

    def write(
        self, path: PathLike | None, *, top: int | None = None, openreview: bool = False
    ) -> int:
        """Write the scores as CSV, each submission's best first. Returns the number of pairs.

        Args:
            path: A name that ends in .csv or .csv.gz, or None for standard output.
            top: Write only so many reviewers for each submission. Its conflicts are marked, and
                come on top of those.
            openreview: Write for OpenReview's matcher: leave out the header and the conflicts,
                and keep ids as they are.

        >>> ada = papertag.Reviewer("ada", papers=["Moss"])
        >>> papertag.score_reviewers(["Moss", "Ferns"], [ada], encoder="none").write("scores.csv")
        2
        """
        _check_top(top)
        return write_scores(self, path, top, openreview)

    def write_explanations(self, path: PathLike | None, *, top: int | None = 10) -> None:
        """Write a line of JSON for each submission, and one for each unscored reviewer.

        Args:
            path: A name that ends in .jsonl or .jsonl.gz, or None for standard output.
            top: How many reviewers to explain for each submission, or None for all.

        >>> ada = papertag.Reviewer("ada", papers=["Moss"])
        >>> papertag.score_reviewers(["Moss"], [ada], encoder="none").write_explanations("a.jsonl")
        """
        _check_top(top)
        lines = map(json_records.encode_json_line, self._explanations(top))
        writing.save(lines, output_target(path, JSON_LINES), "explanations")

    def _explain_pair(self, row: int, column: int, behind: Contributions) -> dict[str, Any]:
        shares = np.sum(list(behind.by_factor.values()), axis=0).round(DECIMALS).tolist()
        papers = []
        for paper, share in zip(behind.papers, shares, strict=True):
            if share:
                paper_id, title = self._past_papers[paper]
                papers.append({"id": paper_id, "title": title, "share": share})
        explanation = {
            "id": self.reviewers[column],
            "score": float(self.values[row, column]),
            "factors": {
                factor: round(float(parts.sum()), DECIMALS)
                for factor, parts in behind.by_factor.items()
            },
            "papers": papers,
        }
        if mark := (self.conflicts or {}).get((self.submissions[row], self.reviewers[column])):
            explanation["conflict"] = mark
        return explanation

    def _explanations(self, top: int | None) -> Iterator[dict[str, Any]]:
        for submission in self.submissions:
            if reason := self.unscored_submissions.get(submission):
                yield {"submission": submission, "reviewers": [], "reason": reason}
            else:
                yield {"submission": submission, "reviewers": self.explain(submission, top=top)}
        for reviewer, reason in self.unscored_reviewers.items():
            yield {"reviewer": reviewer, "reason": reason}

    @cached_property
    def _row_by_id(self) -> dict[str, int]:
        return {submission: row for row, submission in enumerate(self.submissions)}


def explain_columns(scores: ReviewerScores, row: int, columns: list[int]) -> list[dict[str, Any]]:
    """As `ReviewerScores.explain`, for any scored reviewers of the submission in `row`."""
    explained = zip(columns, scores._scorer.contributions(row, columns), strict=True)
    return [scores._explain_pair(row, column, behind) for column, behind in explained]


def score_reviewers(
    submissions: PapersLike | PathLike,
    reviewers: Iterable[Reviewer] | PathLike,
    *,
    method: str = "blend",
    encoder: PathLike | None = None,
    settings: Mapping[str, object] | None = None,
    coauthor_years: int = DEFAULT_COAUTHOR_YEARS,
    allow_colleagues: bool = False,
    threads: int | None = None,
) -> ReviewerScores:
    """Score every reviewer for every submission by their papers and topics, and mark conflicts.

    A pair's score does not depend on the other submissions.

    Args:
        submissions: A list of strings, dicts or `Paper` objects, a `Corpus` or a DataFrame. A lone
            string is the name of a file.
        reviewers: `Reviewer` objects, or a file or folder that `read_reviewers` reads.
        method: "blend", "unipr" or "tpms".
        encoder: A hub name, a folder, or "none" for words alone. By default "blend" has one if
            torch is installed.
        settings: Other values for the method's settings, such as `{"citation": 0}`.
        coauthor_years: For how long a joint paper with an author is a conflict; 0 for never.
        allow_colleagues: Whether a shared affiliation or e-mail domain is no conflict.
        threads: How many to use. By default there are as many as cores.

    >>> reviewers = [
    ...     papertag.Reviewer("ada", "Ada Byron", ["Analytical engines"]),
    ...     papertag.Reviewer("bo", "Bo Lund", ["Moss on roofs"]),
    ... ]
    >>> submissions = [{"id": "s1", "title": "Bog moss", "authors": ["Ada Byron"]}]
    >>> scores = papertag.score_reviewers(submissions, reviewers, encoder="none")
    >>> scores.explain("s1")[0]["id"], scores.conflicts
    ('bo', {('s1', 'ada'): 'author'})
    """
    method_settings = checked_settings(method, settings)
    papers, people = as_submissions(submissions), as_reviewers(reviewers)
    check_size(len(papers), len(people))
    listed = list(papers)
    findings = checked_conflicts(listed, people, coauthor_years, allow_colleagues)
    marks = conflict_marks(listed, findings)
    return compute_scores(papers, people, marks, method, encoder, method_settings, threads)


def checked_settings(method: str, settings: Mapping[str, object] | None) -> Settings:
    if method not in METHODS:
        raise PapertagError(f"unknown method {method!r}. Choose from: {', '.join(METHODS)}")
    return METHODS[method].settings().changed(settings or {})


def compute_scores(
    papers: Corpus,
    people: Sequence[Reviewer],
    marks: Marks | None,
    method: str,
    encoder: PathLike | None,
    method_settings: Settings,
    threads: int | None,
) -> ReviewerScores:
    """The work of `score_reviewers`, once its inputs are read and checked."""
    workers = thread_count(threads)
    profiles = _checked_profiles(people)
    with limit_torch(threads):
        loaded_encoder = _encoder_for(method, encoder)
        scorer = METHODS[method].build(papers, profiles, loaded_encoder, method_settings)

    has_text = nonzero_rows(scorer.signals[0].submissions)
    has_papers = np.array([len(rows) > 0 for rows in scorer.papers_by_reviewer])
    if not has_text.any():
        raise PapertagError("no submission has a title or an abstract that can be read")
    if not has_papers.any():
        raise PapertagError("no reviewer's paper has a title or an abstract that can be read")
    with threadpool_limits(1, "blas"):  # each worker computes its own matrix products
        values = scorer.scores(workers)
    values.round(DECIMALS, out=values)  # as in the file, so that both give the same assignment
    values[~has_text] = np.nan
    values[:, ~has_papers] = np.nan

    ids = frame_of(papers)["id"].to_list()
    unscored_submissions = {
        ids[row]: "no readable title or abstract" for row in np.flatnonzero(~has_text)
    }
    unscored_reviewers = {
        person.id: _reason_for_no_scores(person)
        for person, is_scored in zip(people, has_papers, strict=True)
        if not is_scored
    }
    _warn_of_unscored(unscored_submissions, "submission")
    _warn_of_unscored(unscored_reviewers, "reviewer")
    return ReviewerScores(
        submissions=ids,
        reviewers=[person.id for person in people],
        values=values,
        conflicts=marks,
        unscored_submissions=unscored_submissions,
        unscored_reviewers=unscored_reviewers,
        _scorer=scorer,
        _past_papers=frame_of(profiles.papers)["id", "title"].rows(),
    )


def evaluate_reviewers(
    scores: ScoresLike,
    ratings: Mapping[str, Mapping[str, float]] | PathLike,
    *,
    k: Iterable[int] = (5, 10),
    encoding: str | None = None,
) -> dict[str, float]:
    """Measure scores against ratings of expertise.

    Returns the reviewer loss of Stelmakh et al. and, for ratings from 0 to 3, soft and hard P@k.
    Only rated pairs count, and one with no score ranks last.

    Args:
        scores: What `score_reviewers` gave, a file, or scores by submission and then by reviewer.
        ratings: A file, or ratings by submission and then by reviewer.
        k: The cut-offs of P@k.
        encoding: That of the files, if it is not UTF-8.

    >>> scores = {"p": {"ada": 0.9}, "q": {"ada": 0.2}}
    >>> papertag.evaluate_reviewers(scores, {"p": {"ada": 3}, "q": {"ada": 0}}, k=[1])
    {'loss': 0.0, 'soft P@1': 0.5, 'hard P@1': 0.5}
    """
    rated = as_pair_scores(ratings, encoding, "rating")
    scored = as_pair_scores(scores, encoding)
    rows, columns = np.nonzero(~np.isnan(rated.values))
    grades = rated.values[rows, columns]
    score_rows = _positions(rated.submissions, scored.submissions)[rows]
    score_columns = _positions(rated.reviewers, scored.reviewers)[columns]
    is_unknown = (score_rows < 0) | (score_columns < 0)
    values = np.where(is_unknown, np.nan, scored.values[score_rows, score_columns])

    is_unscored = np.isnan(values)
    if is_unscored.all():
        raise PapertagError("none of the rated pairs has a score")
    if is_unscored.any():
        pairs = format_count(is_unscored.sum(), "rated pair")
        log.warning("Ranked last, for want of a score: %s.", pairs)
    values[is_unscored] = -np.inf

    results = {}
    cost, weight = metrics.reviewer_costs(columns, grades, values).sum(axis=0)
    if weight:
        results["loss"] = float(cost / weight)
    else:
        log.warning("There is no loss, since no reviewer has two different ratings.")
    if np.isin(grades, (0, 1, 2, 3)).all():
        results |= metrics.graded_precisions(rows, grades, values, k)
    else:
        log.warning("There is no P@k, since it needs ratings of 0, 1, 2 and 3 only.")
    return results


def _checked_profiles(reviewers: Sequence[Reviewer]) -> Profiles:
    profiles = Profiles.of(reviewers)
    if not len(profiles.papers):
        raise PapertagError("no reviewer has any papers or topics to be scored from")
    if profiles.duplicates:
        duplicates = format_count(profiles.duplicates, "duplicate paper")
        log.info("Merged %s into fuller records.", duplicates)
    return profiles


def _reason_for_no_scores(reviewer: Reviewer) -> str:
    if reviewer.papers:
        return "no paper with a readable title or abstract"
    return "no readable topic" if reviewer.topics else "no papers"


def _encoder_for(method: str, name: PathLike | None) -> Encoder | None:
    is_named = name not in (None, NO_ENCODER)
    if method == "tpms":
        if is_named:
            raise PapertagError("the method tpms uses no encoder")
        return None
    if method == "unipr" and not is_named:
        raise PapertagError(
            "the method unipr needs an ",
            Option("encoder"),
            ", best one from: papertag encoder train --recipe unipr",
        )
    if name is None:
        name = default_encoder()
        if name == NO_ENCODER:
            log.info("Scoring without the semantic factor, which needs the 'neural' extra.")
    return None if name == NO_ENCODER else load_encoder(Origin.find(os.fspath(name)))


def _warn_of_unscored(reasons: Mapping[str, str], noun: str) -> None:
    ids_by_reason = defaultdict(list)
    for unscored_id, reason in reasons.items():
        ids_by_reason[reason].append(unscored_id)
    for reason, ids in ids_by_reason.items():
        count, all_ids = format_count(len(ids), noun), format_examples(ids, len(ids))
        log.warning("No scores for %s with %s: %s", count, reason, all_ids)


def _positions(ids: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """The position of each id, or -1."""
    position_by_id = {key: position for position, key in enumerate(among)}
    return np.array([position_by_id.get(key, -1) for key in ids], np.int64)


def _check_top(top: int | None) -> None:
    if top is not None:
        checked_count(top, "top")
