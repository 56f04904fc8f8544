"""The error for rules that no assignment can meet."""

from collections.abc import Sequence
from typing import Any

from papertag.core.errors import PapertagError


class NoAssignmentError(PapertagError):
    """The `submissions` lack `shortfall` reviews, or the `reviewers` that many papers.

    Each of `fixes` holds options of `assign_reviewers` with which an assignment exists.
    """

    def __init__(
        self,
        message: str,
        shortfall: int,
        submissions: Sequence[str],
        reviewers: Sequence[str],
        fixes: Sequence[dict[str, Any]],
    ) -> None:
        super().__init__(message, shortfall, submissions, reviewers, fixes)
        self.shortfall, self.submissions, self.reviewers = shortfall, submissions, reviewers
        self.fixes = fixes

    def __str__(self) -> str:
        return self.args[0]
