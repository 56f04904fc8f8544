"""The plain answer: which method and which metadata to use for a field."""

from collections.abc import Sequence
from dataclasses import dataclass

from papertag.study.report.cells import DECIDING, Cell, Change, Use, compare


@dataclass(frozen=True)
class Advice:
    """`best` has the top score; `chosen` needs less metadata if that is about as good.

    `rival` is the best cell of any other method, and `lead` is how far `chosen` is above it.
    """

    chosen: Cell
    best: Cell
    rival: Cell | None
    lead: Change | None

    @property
    def choice(self) -> str:
        return f"{self.chosen.method} with {in_words(self.chosen.use)}"

    @property
    def reasons(self) -> list[str]:
        reasons = []
        if self.chosen.changes:
            reasons.append(f"{_points(self.chosen.changes[DECIDING])} over text alone.")
        if self.best is not self.chosen:
            gap = 100 * (_score(self.best) - _score(self.chosen))
            more = in_words(self.best.use)
            reasons.append(f"With {more} it is {gap:.2f} points higher, which could be chance.")
        if self.rival and self.lead:
            close = "" if self.lead.by_papers else ": too close to call"
            reasons.append(f"{_points(self.lead)} over the best {self.rival.method}{close}.")
        return reasons

    def __str__(self) -> str:
        return f"use {self.choice} (NDCG@5 {_score(self.chosen):.4f})"


def advise(cells: Sequence[Cell]) -> Advice:
    """From the cells of one field. Metadata must earn its place on the test papers."""
    best = max(cells, key=_score)
    simpler = [
        cell for cell in cells if cell.method == best.method and len(cell.use) < len(best.use)
    ]
    simpler.sort(key=lambda cell: (len(cell.use), -_score(cell)))
    chosen = next((own for own in simpler if not compare(best, own)[DECIDING].by_papers), best)
    rival = max((cell for cell in cells if cell.method != best.method), key=_score, default=None)
    return Advice(chosen, best, rival, compare(chosen, rival)[DECIDING] if rival else None)


def in_words(use: Use) -> str:
    return " and ".join(filter(None, [", ".join(use[:-1]), use[-1]])) if use else "text alone"


def _score(cell: Cell) -> float:
    return float(cell.means[DECIDING])


def _points(change: Change) -> str:
    return f"{100 * change.size:+.2f} points ({100 * change.low:+.2f} to {100 * change.high:+.2f})"
