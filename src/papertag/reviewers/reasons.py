"""An assignment as tables for a person to check, with names, titles and reasons; and as a workbook.

The scores in these tables are those of expertise alone. A bid stands beside its score.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from xlsxwriter import Workbook

from papertag.data.corpus import Paper
from papertag.errors import format_count
from papertag.io.tables.sheets import MAX_CELL
from papertag.io.tables.xlsx_writing import MAX_ROWS, encode_workbook, write_cell
from papertag.reviewers.assignment import Assignment
from papertag.reviewers.constraints import Constraints
from papertag.reviewers.methods import TOPIC_PREFIX
from papertag.reviewers.pairs import Pair
from papertag.reviewers.people import Reviewer, topic_key
from papertag.reviewers.rules import Rules
from papertag.reviewers.scoring import ReviewerScores, explain_columns

_PAPERS_CITED = 2  # in one reason
_EXPERTS_NAMED = 3  # for one submission

_NUMBER_TYPES = {"score": pl.Float64, "best score": pl.Float64} | dict.fromkeys(
    ["load", "max", "as expert", "wanted", "unwanted", "known papers", "known topics"], pl.Int64
)
_WIDTHS = {"title": 50, "reason": 80, "cause": 80, "item": 36, "value": 80}
_WIDTHS |= dict.fromkeys(["reviewer", "name", "email", "affiliation"], 26)
_WIDTHS |= dict.fromkeys(["reviewers", "submissions"], 36)
_NARROW = 14


@dataclass(frozen=True)
class Outcome:
    """An assignment with all that went into it. `scores` is None if nobody could be scored."""

    papers: Sequence[Paper]
    people: Sequence[Reviewer]
    scores: ReviewerScores | None
    expert_score: float | None
    constraints: Constraints
    rules: Rules
    assignment: Assignment

    def reviews(self) -> pl.DataFrame:
        columns = ["submission", "title", "reviewer", "name", "email", "score", "expert", "bid"]
        rows = [review for row in range(len(self.papers)) for review in self._reviews_of(row)]
        return _table([*columns, "reason"], rows)

    def loads(self) -> pl.DataFrame:
        rows = []
        for column, person in enumerate(self.people):
            assigned = self._rows_by_reviewer[person.id]
            ids = [self.papers[row].id for row in assigned]
            bids = [self._bids.get((submission, person.id), 0) for submission in ids]
            rows.append(
                [
                    *(person.id, person.name, person.email, person.affiliation),
                    *(len(assigned), self.rules.load_of(person.id)[1]),
                    sum(self._is_expert(row, column) for row in assigned),
                    *(sum(bid > 0 for bid in bids), sum(bid < 0 for bid in bids)),
                    *(len(person.papers), len(person.topics), ", ".join(ids)),
                ]
            )
        columns = ["reviewer", "name", "email", "affiliation", "load", "max", "as expert"]
        columns += ["wanted", "unwanted", "known papers", "known topics", "submissions"]
        return _table(columns, rows)

    def lacking_experts(self) -> pl.DataFrame:
        """The submissions with no expert among their reviewers, the worst served first."""
        rows = []
        for row, paper in enumerate(self.papers):
            columns = self._assigned_columns(row)
            if not columns or any(self._is_expert(row, column) for column in columns):
                continue
            known = [score for column in columns if (score := self._score(row, column)) is not None]
            names = "; ".join(map(self._name, columns))
            rows.append([paper.id, paper.title, max(known, default=None), names, self._lack(row)])
        table = _table(["submission", "title", "best score", "reviewers", "reason"], rows)
        return table.sort("best score", maintain_order=True)

    def conflicts(self) -> pl.DataFrame:
        row_by_id = {paper.id: row for row, paper in enumerate(self.papers)}
        rows = []
        for row, column, cause in sorted(
            (row_by_id[submission], self._column_by_id[reviewer], cause)
            for (submission, reviewer), cause in self._causes.items()
        ):
            paper, person = self.papers[row], self.people[column]
            rows.append([paper.id, paper.title, person.id, person.name, cause])
        return _table(["submission", "title", "reviewer", "name", "cause"], rows)

    # Reasons

    def _reviews_of(self, row: int) -> Iterator[list[Any]]:
        paper, columns = self.papers[row], self._assigned_columns(row)
        scored = [column for column in columns if self._score(row, column) is not None]
        explained = explain_columns(self.scores, row, scored) if self.scores else []
        evidence = {column: why["papers"] for column, why in zip(scored, explained, strict=True)}
        for column in columns:
            person, score = self.people[column], self._score(row, column)
            bid = self.constraints.bids.get((paper.id, person.id))
            expert = "unknown" if score is None else "yes" if self._is_expert(row, column) else "no"
            yield [
                *(paper.id, paper.title, person.id, person.name, person.email, score, expert),
                bid.written if bid else None,
                " ".join(self._reasons(row, column, evidence.get(column, []))),
            ]

    def _reasons(self, row: int, column: int, evidence: list[dict[str, Any]]) -> Iterator[str]:
        paper, person = self.papers[row], self.people[column]
        bid = self._bids.get((paper.id, person.id), 0)
        is_forced = (paper.id, person.id) in self.constraints.forced
        if is_forced:
            yield "You forced this pair."
        if bid > 0:
            yield "Bid for it."
        elif bid < 0:
            yield "Assigned against their bid."
        score = self._score(row, column)
        if self.scores is None or score is None:
            has_text = not self.scores or paper.id not in self.scores.unscored_submissions
            yield "No papers or topics of theirs are known." if has_text else "It has no text."
        else:
            scores = self.scores.values[row]
            if self._is_expert(row, column) or evidence:
                rank, count = (scores > score).sum() + 1, np.isfinite(scores).sum()
                yield f"Ranks {rank} of {count} by score."
            yield from _describe_evidence(paper, person, evidence)
        if not (is_forced or bid > 0 or self._is_expert(row, column)):
            yield "Fills a place that is left."

    def _lack(self, row: int) -> str:
        """Why a submission has no expert."""
        paper = self.papers[row]
        if self.scores is None or self.expert_score is None:
            return "No reviewer has papers or topics to be scored from."
        if reason := self.scores.unscored_submissions.get(paper.id):
            return f"It has {reason}."
        scores = self.scores.values[row]
        ranked = np.argsort(-scores, kind="stable")[:_EXPERTS_NAMED].tolist()
        experts = [column for column in ranked if self._is_expert(row, column)]
        if not experts:
            closest = f"{self._name(ranked[0])}, at {scores[ranked[0]]:.3f}"
            return f"Nobody on the committee is an expert on it. The closest is {closest}."
        return " ".join(
            f"{self._name(column)} is an expert, but {self._obstacle(paper.id, column)}."
            for column in experts
        )

    def _obstacle(self, submission: str, column: int) -> str:
        reviewer = self.people[column].id
        if cause := self._causes.get((submission, reviewer)):
            return cause
        if self._bids.get((submission, reviewer), 0) < 0:
            return "bid against it"
        if len(self._rows_by_reviewer[reviewer]) >= self.rules.load_of(reviewer)[1]:
            return "has a full load"
        return "its places went to others, by their bids, minimum loads or forced pairs"

    # Looking things up

    def _score(self, row: int, column: int) -> float | None:
        if self.scores is None or np.isnan(self.scores.values[row, column]):
            return None
        return float(self.scores.values[row, column])

    def _is_expert(self, row: int, column: int) -> bool:
        score = self._score(row, column)
        if score is None or self.expert_score is None:
            return False
        return score > 0 and score >= self.expert_score

    def _name(self, column: int) -> str:
        return self.people[column].name or self.people[column].id

    def _assigned_columns(self, row: int) -> list[int]:
        return [self._column_by_id[key] for key in self.assignment.reviewers[self.papers[row].id]]

    @cached_property
    def _column_by_id(self) -> dict[str, int]:
        return {person.id: column for column, person in enumerate(self.people)}

    @cached_property
    def _rows_by_reviewer(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, paper in enumerate(self.papers):
            for reviewer in self.assignment.reviewers[paper.id]:
                rows[reviewer].append(row)
        return rows

    @cached_property
    def _bids(self) -> dict[Pair, float]:
        return self.constraints.bid_values()

    @cached_property
    def _causes(self) -> dict[Pair, str]:
        found = {conflict[:2]: conflict.cause for conflict in self.assignment.conflicts}
        return self.constraints.conflicts | found


def _describe_evidence(
    paper: Paper, person: Reviewer, evidence: list[dict[str, Any]]
) -> Iterator[str]:
    terms = {topic_key(term) for term in [*paper.keywords, *(paper.labels or ())]}
    shared = [topic for topic in person.topics if topic_key(topic) in terms]
    topics = [past["title"] for past in evidence if past["id"].startswith(TOPIC_PREFIX)]
    works = [past for past in evidence if not past["id"].startswith(TOPIC_PREFIX)]
    if cited := [f"\u201c{past['title'] or past['id']}\u201d" for past in works[:_PAPERS_CITED]]:
        yield f"Closest {'papers' if len(cited) > 1 else 'paper'}: {' and '.join(cited)}."
    if shared:
        yield f"Shares the {'topics' if len(shared) > 1 else 'topic'} {'; '.join(shared)}."
    elif topics:
        yield f"Closest topic: {topics[0]}."
    if not evidence:
        yield "Nothing in their papers or topics is like it."


def summary_table(
    outcome: Outcome, reviews: pl.DataFrame, lacking: pl.DataFrame, left_out: Mapping[str, str]
) -> pl.DataFrame:
    """The counts that show at a glance whether the files were understood."""
    loads = Counter(reviews["reviewer"])
    counts = [loads[person.id] for person in outcome.people]
    unscored = outcome.scores.unscored_reviewers if outcome.scores else outcome.people
    bids = outcome.constraints.bid_values()
    honoured = [bids.get(pair, 0) for pair in reviews["submission", "reviewer"].iter_rows()]
    expert_score = outcome.expert_score
    items = {
        "Submissions": len(outcome.papers),
        "Reviewers": len(outcome.people),
        "Reviewers with no papers or topics": len(unscored),
        "Reviews": len(reviews),
        "Loads": f"from {min(counts)} to {format_count(max(counts), 'paper')}",
        "Lowest score of an expert": "none" if expert_score is None else f"{expert_score:.3f}",
        "Reviews by an expert": (reviews["expert"] == "yes").sum(),
        "Submissions that lack an expert": len(lacking),
        "Bids": len(bids),
        "Reviews that were bid for": sum(bid > 0 for bid in honoured),
        "Reviews against a bid": sum(bid < 0 for bid in honoured),
        "Forced pairs": len(outcome.constraints.forced),
        "Conflicts that were listed": len(outcome.constraints.conflicts),
        "Conflicts that were found": len(outcome.assignment.conflicts),
    }
    items |= {item: ", ".join(ids) for item, ids in outcome.constraints.passed_over.items()}
    items |= {f"Left out: submission {key}": reason for key, reason in left_out.items()}
    return _table(["item", "value"], [[item, str(value)] for item, value in items.items()])


def _table(columns: list[str], rows: Sequence[Sequence[Any]]) -> pl.DataFrame:
    schema = {column: _NUMBER_TYPES.get(column, pl.String) for column in columns}
    return pl.DataFrame(rows, schema, orient="row")


# The workbook


def encode_sheets(tables: Mapping[str, pl.DataFrame]) -> bytes:
    """A sheet for each table. Rows that do not fit on one go on in another."""

    def fill(book: Workbook) -> None:
        for name, table in tables.items():
            parts = list(table.iter_slices(MAX_ROWS - 1)) or [table]
            for number, part in enumerate(parts, 1):
                _write_sheet(book, name if number == 1 else f"{name} {number}", part)

    return encode_workbook(fill)


def _write_sheet(book: Workbook, name: str, table: pl.DataFrame) -> None:
    sheet = book.add_worksheet(name)
    text_format = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
    for column, (heading, dtype) in enumerate(table.schema.items()):
        digits = "0.000" if dtype == pl.Float64 else "General"
        number_format = book.add_format({"num_format": digits, "valign": "top", "align": "center"})
        cell_format = number_format if dtype.is_numeric() else None
        sheet.set_column(column, column, _WIDTHS.get(heading, _NARROW), cell_format)
    sheet.write_row(0, 0, table.columns, book.add_format({"bold": True}))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), table.width - 1)
    for line, row in enumerate(table.iter_rows(), 1):
        for column, cell in enumerate(row):
            if cell is not None:
                shown = cell[: MAX_CELL // 2] if isinstance(cell, str) else cell
                write_cell(sheet, line, column, shown, text_format)
