"""A number for each pair of a submission and a reviewer: in memory, and written as CSV.

There may be many millions of pairs, so a file is written in blocks, by polars.
"""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress
from numbers import Real

import numpy as np
import polars as pl

from papertag import progress
from papertag.data.frames import Tabular
from papertag.errors import PapertagError
from papertag.io import writing
from papertag.io.source import PathLike
from papertag.io.tables import delimited
from papertag.reviewers.tables import output_target

MAX_PAIRS = 400_000_000
DECIMALS = 6

Pair = tuple[str, str]  # a submission and a reviewer
Marks = Mapping[Pair, str]  # the kind of each conflict

_HEADER = b"submission,reviewer,score\n"
_HEADER_WITH_MARKS = b"submission,reviewer,score,conflict\n"
_PAIRS_AT_ONCE = 500_000


@dataclass(frozen=True, eq=False)
class PairScores(Tabular):
    """`values` has a row for each submission and a column for each reviewer. NaN is no score.

    `conflicts` marks the pairs that must not be assigned, and is None if nobody has checked.
    """

    submissions: Sequence[str] = field(repr=False)
    reviewers: Sequence[str] = field(repr=False)
    values: np.ndarray = field(repr=False)
    conflicts: Marks | None = field(default=None, repr=False, kw_only=True)

    @staticmethod
    def of(scores: Mapping[str, Mapping[str, float]]) -> "PairScores":
        """From scores by submission, and then by reviewer."""
        reviewers = list(dict.fromkeys(chain.from_iterable(scores.values())))
        check_size(len(scores), len(reviewers))
        column_by_id = {reviewer: column for column, reviewer in enumerate(reviewers)}
        values = np.full((len(scores), len(reviewers)), np.nan)
        for row, (submission, by_reviewer) in enumerate(scores.items()):
            numbers = list(by_reviewer.values())
            if not all(isinstance(number, Real) and math.isfinite(number) for number in numbers):
                raise PapertagError(f"the values for {submission!r} must be finite numbers")
            values[row, [column_by_id[reviewer] for reviewer in by_reviewer]] = numbers
        if not values.size:
            raise PapertagError("there are no pairs of a submission and a reviewer")
        return PairScores(list(scores), reviewers, values)

    def to_polars(self) -> pl.DataFrame:
        """A row for each pair that has a score, with each submission's best first.

        The columns are submission, reviewer, score and conflict, which is null if none is known.
        """
        submissions = pl.Series(self.submissions, dtype=pl.String)
        reviewers = pl.Series(self.reviewers, dtype=pl.String)
        blocks = _ranked_blocks(self, submissions, reviewers, top=None, with_conflicts=True)
        return pl.concat(pairs for pairs, _ in blocks)

    def including(self, submissions: Sequence[str], reviewers: Sequence[str]) -> "PairScores":
        """The scores with these ids too, unscored if they are new."""
        submissions = list(dict.fromkeys([*self.submissions, *submissions]))
        reviewers = list(dict.fromkeys([*self.reviewers, *reviewers]))
        check_size(len(submissions), len(reviewers))
        new_rows = len(submissions) - len(self.submissions)
        new_columns = len(reviewers) - len(self.reviewers)
        if not new_rows and not new_columns:
            return self
        values = np.pad(self.values, [(0, new_rows), (0, new_columns)], constant_values=np.nan)
        return PairScores(submissions, reviewers, values, conflicts=self.conflicts)

    def without_unscored(self) -> "PairScores":
        """The scores without the submissions and reviewers that have none at all."""
        is_missing = np.isnan(self.values)
        kept_rows, kept_columns = ~is_missing.all(axis=1), ~is_missing.all(axis=0)
        if kept_rows.all() and kept_columns.all():
            return self
        return PairScores(
            list(compress(self.submissions, kept_rows)),
            list(compress(self.reviewers, kept_columns)),
            self.values[np.ix_(kept_rows, kept_columns)],
            conflicts=self.conflicts,
        )


def check_size(submissions: int, reviewers: int) -> None:
    if submissions * reviewers > MAX_PAIRS:
        raise PapertagError(
            f"{submissions:,} submissions and {reviewers:,} reviewers make more than the limit "
            f"of {MAX_PAIRS:,} pairs. Work on one track at a time"
        )


# Writing


def write_scores(
    scores: PairScores, path: PathLike | None, top: int | None = None, openreview: bool = False
) -> int:
    """Write each submission's `top` reviewers and its conflicts. Returns the number of rows.

    OpenReview's matcher takes no header, and no guard against formulas. It has no column for a
    mark, so conflicts are left out, and the matcher does not assign pairs that have no score.
    """
    submissions = _csv_cells(scores.submissions, guarded=not openreview)
    reviewers = _csv_cells(scores.reviewers, guarded=not openreview)
    with_marks = scores.conflicts is not None and not openreview
    written = 0

    def pieces() -> Iterator[bytes]:
        nonlocal written
        if not openreview:
            yield _HEADER_WITH_MARKS if with_marks else _HEADER
        with progress.task("Writing scores", len(scores.values)) as advance:
            for pairs, height in _ranked_blocks(scores, submissions, reviewers, top, with_marks):
                buffer = io.BytesIO()
                pairs.write_csv(
                    buffer, include_header=False, quote_style="never", float_precision=DECIMALS
                )
                written += len(pairs)
                yield buffer.getvalue()
                advance(height)

    writing.save(pieces(), output_target(path), "scores", lambda: not written)
    return written


def write_pairs(pairs: pl.DataFrame, path: PathLike | None) -> int:
    """Write a table of submission, reviewer and score, with all digits. Returns its length."""
    submissions = _csv_cells(pairs["submission"], guarded=True)
    reviewers = _csv_cells(pairs["reviewer"], guarded=True)
    lines = (
        f"{submission},{reviewer},{score!r}\n".encode()
        for submission, reviewer, score in zip(submissions, reviewers, pairs["score"], strict=True)
    )
    writing.save(chain([_HEADER], lines), output_target(path), "scores", pairs.is_empty)
    return len(pairs)


def _csv_cells(ids: Iterable[str], guarded: bool) -> pl.Series:
    """Each id as a cell of CSV, so that it is quoted once and not in each of its rows."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    cells = []
    for text in ids:
        writer.writerow([delimited.escape_formulas(text) if guarded else text])
        cells.append(buffer.getvalue().removesuffix("\n"))
        buffer.seek(0)
        buffer.truncate()
    return pl.Series(cells, dtype=pl.String)


def _ranked_blocks(
    scores: PairScores,
    submissions: pl.Series,
    reviewers: pl.Series,
    top: int | None,
    with_conflicts: bool,
) -> Iterator[tuple[pl.DataFrame, int]]:
    """The pairs of a few submissions at a time, as a table; and the number of those submissions.

    `submissions` and `reviewers` have the text that stands for each id.
    """
    all_marks = _mark_table(scores)
    step = max(_PAIRS_AT_ONCE // len(reviewers), 1)
    for first in range(0, len(submissions), step):
        values = scores.values[first : first + step]
        marks = all_marks.filter(pl.col("row").is_between(first, first + step - 1))
        mark_numbers = np.full(values.shape, -1, np.int32)
        marked_pairs = marks["row"].to_numpy() - first, marks["column"].to_numpy()
        mark_numbers[marked_pairs] = np.arange(len(marks))

        rows, columns = _ranked_pairs(values, mark_numbers >= 0, top, with_conflicts)
        table = {
            "submission": submissions.gather(first + rows),
            "reviewer": reviewers.gather(columns),
            "score": pl.Series(values[rows, columns]),
        }
        if with_conflicts:  # the number -1 picks the null at the end
            marks_or_null = marks["mark"].extend_constant(None, 1)
            table["conflict"] = marks_or_null.gather(mark_numbers[rows, columns])
        yield pl.DataFrame(table), len(values)


def _mark_table(scores: PairScores) -> pl.DataFrame:
    """The `row`, `column` and `mark` of each conflict."""
    row_by_id = {submission: row for row, submission in enumerate(scores.submissions)}
    column_by_id = {reviewer: column for column, reviewer in enumerate(scores.reviewers)}
    marks = [
        (row_by_id[submission], column_by_id[reviewer], mark)
        for (submission, reviewer), mark in (scores.conflicts or {}).items()
    ]
    schema = {"row": pl.Int64, "column": pl.Int64, "mark": pl.String}
    return pl.DataFrame(marks, schema, orient="row")


def _ranked_pairs(
    values: np.ndarray, is_conflict: np.ndarray, top: int | None, with_conflicts: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of each row's best pairs, in order. Conflicts do not count for `top`."""
    order = np.argsort(-values, axis=1, kind="stable")
    is_conflict = np.take_along_axis(is_conflict, order, axis=1)
    kept = ~is_conflict
    if top is not None:
        kept &= kept.cumsum(axis=1) <= top
    if with_conflicts:
        kept |= is_conflict
    kept &= np.take_along_axis(np.isfinite(values), order, axis=1)
    return kept.nonzero()[0], order[kept]
