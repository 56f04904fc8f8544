"""What the chair and the reviewers ask of an assignment: bids, conflicts, forced pairs and loads.

Each comes from a table or from Python, and may name a reviewer by id, address or name. Here it is
brought under the ids of those who take part.
"""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple, TypeVar

from papertag.errors import Option, PapertagError, format_count, format_examples
from papertag.io import fields
from papertag.io.source import PathLike, ReadOptions
from papertag.io.tables import fold_heading
from papertag.reviewers import tables
from papertag.reviewers.cells import PERSON, Cells, marks_conflict, parse_count, parse_number
from papertag.reviewers.layouts import ADDRESS, ANY, DIGITS, NUMBER, WORDS, Headerless, TableKind
from papertag.reviewers.pairs import Pair
from papertag.reviewers.people import Reviewer, ReviewerLookup, SubmissionLookup, written_reviewer
from papertag.reviewers.rules import Load

log = logging.getLogger(__name__)

Key = TypeVar("Key")
Value = TypeVar("Value")
# A file, or a list of files, or rows that start with a submission and a reviewer.
PairsLike = PathLike | Iterable[PathLike | Sequence[object]]

# The words of EasyChair, CMT and OpenReview, from 1 for a wish to -1 for a refusal.
_BID_WORDS = {
    1.0: ("yes", "eager", "very high"),
    0.5: ("maybe", "willing", "high"),
    0.0: ("no bid", "not entered", "neutral"),
    -0.5: ("in a pinch", "low"),
    -1.0: ("no", "not willing", "very low"),
}
_BID_BY_WORD = {fold_heading(word): bid for bid, words in _BID_WORDS.items() for word in words}
_CONFLICT_WORDS = ("conflict", "coi")
_CONFLICT_PREFERENCE = -100  # in HotCRP, this or less
_NUMBERED_WORD = re.compile(r"^\d+\s*[-:.]\s*(?=[^\W\d])")  # as in "3 - Willing"
_WITH_EXPERTISE = re.compile(r"(?i)(?<=\d)[xyz]$")  # HotCRP's "10X"
_REVIEW_ACTION = re.compile(r"(?:primary|secondary|pc|optional)(?:review)?|review")

_BETWEEN_SUBMISSIONS = re.compile(r"[,;\n]")
_GROUPED_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3})+")

# In the name of a sheet of conflicts that are not to count. "Not allowed" is one of real conflicts.
_LIFTED_SHEET = "ignore|false|overrid|^allow"
_PAIR = [["submission"], PERSON]
_BY_ADDRESS = Headerless({"submission": ANY, "email": ADDRESS})


def _easychair_pairs(name: str) -> Headerless:
    """Two numbers could stand in either order, so only EasyChair's own file may lack a header."""
    return Headerless({"reviewer": DIGITS, "submission": DIGITS}, rf"{name}\b.*")


_BIDS = TableKind(
    "bids",
    required=_PAIR,
    optional=["bid", "conflict", "title"],
    sheet="bid|pref",
    other_sheet="forbid",
    has_tracks=True,
    headerless=[
        Headerless({"submission": ANY, "reviewer": ANY, "bid": NUMBER}),
        Headerless({"reviewer": DIGITS, "submission": DIGITS, "bid": WORDS}),
    ],
)
_CONFLICTS = TableKind(
    "conflicts",
    required=_PAIR,
    optional=["conflict", "constraint", "cause", "bid", "title"],
    numbered=["reviewer"],
    sheet="conflict|forbid|coi",
    other_sheet=_LIFTED_SHEET,
    rule_fields=["conflict"],
    headerless=[
        Headerless({"submission": ANY, "reviewer": ANY, "constraint": NUMBER}),
        _easychair_pairs("conflict"),
        _BY_ADDRESS,
    ],
)
_FORCED = TableKind(
    "forced",
    required=_PAIR,
    optional=["action", "title"],
    numbered=["reviewer"],
    sheet="force|assign",
    other_sheet="conflict|forbid|never|(?:not|n.t|(?<![a-z])(?:no|un)).?assign",
    headerless=[_easychair_pairs("assignment"), _BY_ADDRESS],
)
_IGNORED = replace(
    _FORCED,
    name="ignore_conflicts",
    optional=["cause", "title"],
    sheet=_LIFTED_SHEET,
    other_sheet=None,
    headerless=[_BY_ADDRESS],
)
_LOADS = TableKind(
    "loads",
    required=[PERSON],
    optional=["max", "min"],
    sheet="load|quota",
    rule_fields=["max", "min"],
    headerless=[Headerless({"reviewer": ANY, "max": NUMBER})],
)
_DEMANDS = TableKind(
    "demands",
    required=[["submission"], ["reviews"]],
    may_be_empty=["reviews"],
    sheet="demand",
    headerless=[Headerless({"submission": ANY, "reviews": NUMBER})],
)


class Bid(NamedTuple):
    written: str
    value: float  # a word's is from -1 to 1, and a number's is on its reviewer's own scale
    is_number: bool


class Constraints:
    """The rules and wishes for some submissions and reviewers.

    With `is_strict`, a file is refused if none of its rows takes part. It is surely misread,
    and the assignment would look fine without it. `left_out` has the ids of the submissions that
    take no part, so that their rows do not count for others with like ids.

    Attributes:
        conflicts: The pairs that were listed as conflicts, each with a cause.
        ignored: The pairs whose found conflicts are false.
        forced: The pairs that must be assigned.
        bids: The bids, by pair.
        loads: The exceptions to the general loads, by reviewer.
        caps: The most papers that each reviewer takes, where the committee says so.
        demands: The exceptions to the general number of reviews, by submission.
        passed_over: The ids that the files name and that take no part, by a description of them.
    """

    def __init__(
        self,
        submissions: Iterable[str],
        reviewers: Sequence[Reviewer],
        options: ReadOptions,
        is_strict: bool = False,
        left_out: Iterable[str] = (),
    ) -> None:
        self.conflicts: dict[Pair, str] = {}
        self.ignored: set[Pair] = set()
        self.forced: set[Pair] = set()
        self.bids: dict[Pair, Bid] = {}
        self.loads: dict[str, Load] = {}
        self.caps = {
            person.id: person.max_load for person in reviewers if person.max_load is not None
        }
        self.demands: dict[str, int] = {}
        self.passed_over: dict[str, list[str]] = {}
        self._options = options
        self._is_strict = is_strict
        self._lookup = ReviewerLookup(reviewers)
        self._submissions = set(submissions)
        self._submission_lookup = SubmissionLookup([*self._submissions, *left_out])
        self._unknown: dict[str, dict[str, None]] = defaultdict(dict)  # by noun
        self._known_rows = self._unknown_rows = 0

    def read(
        self,
        *,
        bids: PairsLike | None,
        conflicts: PairsLike | None,
        ignore_conflicts: PairsLike | None,
        forced: PairsLike | None,
        loads: Mapping[str, Load] | PathLike | None,
        demands: Mapping[str, int] | PathLike | None,
    ) -> None:
        """Take in the arguments of `assign_reviewers` that have these names."""
        self._read_pairs(bids, _BIDS, self._add_bid)
        self._read_pairs(conflicts, _CONFLICTS, self._add_conflict)
        self._read_pairs(ignore_conflicts, _IGNORED, self._add_ignored)
        self._read_pairs(forced, _FORCED, self._add_forced)
        if isinstance(loads, str | os.PathLike):
            self._read_file(loads, _LOADS, self._add_load)
        else:
            for written, load in (loads or {}).items():
                if reviewer := self._reviewer({"reviewer": str(written)}):
                    self.loads[reviewer] = load
        self._report_unknown("loads")
        if isinstance(demands, str | os.PathLike):
            self._read_file(demands, _DEMANDS, self._add_demand)
        else:
            for written, reviews in (demands or {}).items():
                if submission := self._submission({"submission": str(written)}):
                    self.demands[submission] = reviews
        self._report_unknown("demands")

    def bid_values(self) -> dict[Pair, float]:
        """Each bid from -1 to 1. Numbers are divided by the largest that their reviewer gave."""
        largest: dict[str, float] = defaultdict(float)
        for (_, reviewer), bid in self.bids.items():
            if bid.is_number:
                largest[reviewer] = max(largest[reviewer], abs(bid.value))
        return {
            pair: bid.value / largest[pair[1]] if bid.is_number else bid.value
            for pair, bid in self.bids.items()
            if bid.value
        }

    def _read_pairs(
        self, given: PairsLike | None, kind: TableKind, add: Callable[[Cells], None]
    ) -> None:
        names = ["submission", "reviewer", *(["bid"] if kind is _BIDS else [])]
        for source in [given] if isinstance(given, str | os.PathLike) else given or ():
            if isinstance(source, str | os.PathLike):
                self._read_file(source, kind, add)
            elif len(source) < len(names):
                cause = f": each row must be ({', '.join(names)}), not {source!r}"
                raise PapertagError(Option(kind.name), cause)
            else:
                add(dict(zip(names, map(str, source), strict=False)))
        self._report_unknown(kind.name)

    def _read_file(self, path: PathLike, kind: TableKind, add: Callable[[Cells], None]) -> None:
        def add_each(cells: Cells) -> None:
            for single in self._split(cells):
                add(single)

        self._known_rows = self._unknown_rows = 0
        tables.read_rows(path, kind, self._options, add_each)
        if self._is_strict and self._unknown_rows and not self._known_rows:
            raise PapertagError(f"{path}: no row fits. {self._describe_unknown()}")

    def _split(self, cells: Cells) -> list[Cells]:
        """A row for each pair, since a cell may list several submissions or reviewers."""
        submissions = self._submissions_in(cells.get("submission", ""))
        shared = {field: cell for field, cell in cells.items() if field not in PERSON}
        return [
            shared | person | {"submission": submission}
            for submission, person in product(submissions, self._lookup.split(cells))
        ]

    def _submissions_in(self, written: str) -> list[str]:
        find = self._submission_lookup.find
        if not _BETWEEN_SUBMISSIONS.search(written) or find(written):
            return [written]
        parts = list(filter(None, map(str.strip, _BETWEEN_SUBMISSIONS.split(written)))) or [written]
        number = "".join(parts)
        if not (_GROUPED_THOUSANDS.fullmatch(written) and find(number)):
            return parts
        if all(find(part) == part for part in parts):
            advice = f"Write {number} or {'; '.join(parts)}"
            raise PapertagError(f"{written!r} may be one submission or several. {advice}")
        return [number]

    # One row of each kind

    def _add_bid(self, cells: Cells) -> None:
        if "bid" not in cells:
            advice = Option("columns", {"bids.bid": "HEADING"})
            raise PapertagError("the table needs a column bid. Name it with ", advice)
        is_conflict = marks_conflict(cells.get("conflict", ""))
        bid = None if is_conflict else _parse_bid(cells["bid"])
        if not (pair := self._pair(cells)):
            return
        if bid is None:
            self.conflicts.setdefault(pair, "has a conflict in the bids")
        elif cells["bid"] and self.bids.setdefault(pair, bid).value != bid.value:
            raise PapertagError(f"an earlier row has the bid {self.bids[pair].written!r} for them")

    def _add_conflict(self, cells: Cells) -> None:
        """Each row is a conflict, unless a column says otherwise."""
        if "bid" in cells and "conflict" in cells:  # HotCRP's preferences, with a few conflicts
            return self._add_bid(cells)
        if cells.get("bid") and _parse_bid(cells["bid"]):
            raise PapertagError(
                f"this row has the bid {cells['bid']!r}. If the table lists bids, give it as ",
                Option("bids"),
                ". If each row is a conflict, delete the column of bids",
            )
        if cells.get("conflict") == "":
            raise PapertagError(
                "the cell for conflict is empty. Write yes or no, or delete that column if each "
                "row is a conflict"
            )
        constraint = parse_number(cells.get("constraint") or "-1", "constraint")
        if constraint not in (-1, 0, 1):
            raise PapertagError(
                "the constraint must be -1 (a conflict), 0 (none) or 1 (forced), "
                f"not {cells['constraint']!r}"
            )
        if constraint == 1:
            return self._add_forced(cells)
        is_conflict = constraint and marks_conflict(cells.get("conflict", "yes"))
        if is_conflict and (pair := self._pair(cells)):
            cause = f" ({cells['cause']})" if cells.get("cause") else ""
            self.conflicts.setdefault(pair, f"is listed as a conflict{cause}")
        return None

    def _add_ignored(self, cells: Cells) -> None:
        if pair := self._pair(cells):
            self.ignored.add(pair)

    def _add_forced(self, cells: Cells) -> None:
        action = fold_heading(cells.get("action") or "review")
        if action == "clearreview":  # HotCRP's own list starts each paper with this
            return
        if not _REVIEW_ACTION.fullmatch(action):
            raise PapertagError(f"the action {cells['action']!r} assigns no review")
        pair = self._pair(cells)
        if pair is None:
            raise PapertagError(f"a forced pair cannot be assigned. {self._describe_unknown()}")
        self.forced.add(pair)

    def _add_load(self, cells: Cells) -> None:
        if "min" not in cells and "max" not in cells:
            raise PapertagError("the table needs a column max, a column min, or both")
        min_load = parse_count(cells["min"], "min") if cells.get("min") else None
        max_load = parse_count(cells["max"], "max") if cells.get("max") else None
        if min_load and max_load is not None and min_load > max_load:
            raise PapertagError(f"the min of {min_load} is above the max of {max_load}")
        if reviewer := self._counted(self._reviewer(cells)):
            _set_once(self.loads, reviewer, (min_load, max_load))

    def _add_demand(self, cells: Cells) -> None:
        reviews = parse_count(cells["reviews"], "reviews") if cells["reviews"] else None
        submission = self._counted(self._submission(cells))
        if submission and reviews is not None:
            _set_once(self.demands, submission, reviews)

    # Whom a row means

    def _pair(self, cells: Cells) -> Pair | None:
        submission, reviewer = self._submission(cells), self._reviewer(cells)
        return self._counted((submission, reviewer) if submission and reviewer else None)

    def _counted(self, found: Value | None) -> Value | None:
        """Count a row as one that takes part, or as one that does not."""
        if found is None:
            self._unknown_rows += 1
        else:
            self._known_rows += 1
        return found

    def _submission(self, cells: Cells) -> str | None:
        written = cells["submission"]
        found = written if written in self._submissions else self._submission_lookup.find(written)
        if found in self._submissions:
            return found
        self._unknown["submission"][written] = None
        return None

    def _reviewer(self, cells: Cells) -> str | None:
        found = self._lookup.find(cells)
        if not found:
            self._unknown["reviewer"][written_reviewer(cells)] = None
        return found

    def _describe_unknown(self) -> str:
        return " ".join(
            f"It names {format_count(len(ids), noun)} not taking part: {format_examples(ids, 10)}."
            for noun, ids in self._unknown.items()
        )

    def _report_unknown(self, option: str) -> None:
        """Not an error, since a submission or a reviewer may just have withdrawn."""
        for noun, ids in self._unknown.items():
            count, examples = format_count(len(ids), noun), format_examples(ids, 10)
            log.warning("%s names %s not taking part: %s", Option(option), count, examples)
            self.passed_over[f"Passed over: {noun}s in the {option}"] = list(ids)
        self._unknown.clear()


def _parse_bid(written: str) -> Bid | None:
    """None for a conflict."""
    value = fields.number_in(_WITH_EXPERTISE.sub("", written))
    if value is not None:
        return None if value <= _CONFLICT_PREFERENCE else Bid(written, value, is_number=True)
    word = fold_heading(_NUMBERED_WORD.sub("", written) or "no bid")
    if word in _CONFLICT_WORDS:
        return None
    if word not in _BID_BY_WORD:
        words = ", ".join(word for words in _BID_WORDS.values() for word in words)
        raise PapertagError(
            f"the bid must be a number or one of {words}, conflict; not {written!r}"
        )
    return Bid(written, _BID_BY_WORD[word], is_number=False)


def _set_once(values: dict[Key, Value], key: Key, value: Value) -> None:
    if values.setdefault(key, value) != value:
        raise PapertagError(f"an earlier row gives {key!r} another number")
