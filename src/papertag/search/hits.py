"""What a search gives."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Hit:
    """A paper that was found. Scores compare the hits of one query, and `venue` is a name."""

    id: str
    title: str | None
    score: float
    year: int | None = None
    venue: str | None = None
