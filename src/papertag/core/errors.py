"""Mistakes that the user can put right, and the wording shared by messages about them."""

from collections.abc import Iterable
from itertools import islice


class PapertagError(ValueError):
    """Bad input, settings or files. The message is written for the user."""


class InputError(PapertagError):
    """A fault in an input file, with the place where it stands."""

    def __init__(
        self, file: object, cause: str, line: int | None = None, record: int | None = None
    ) -> None:
        super().__init__(file, cause, line, record)
        self.file, self.cause, self.line, self.record = str(file), cause, line, record

    def __str__(self) -> str:
        places = {"line": self.line, "record": self.record}
        place = "".join(f", {name} {number}" for name, number in places.items() if number)
        return f"{self.file}{place}: {self.cause}"


class MissingExtraError(PapertagError):
    """A feature needs packages that the core install leaves out."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)

    def __str__(self) -> str:
        feature, extra = self.args
        return (
            f"{feature} needs the {extra!r} extra. "
            f'In the papertag source folder, run: pip install ".[{extra}]"'
        )


def some(values: Iterable[object], limit: int = 3) -> str:
    """The first few values, quoted, as examples in a message."""
    first = [repr(value) for value in islice(values, limit + 1)]
    return ", ".join(first[:limit]) + (", ..." if len(first) > limit else "")


def counted(number: int, noun: str) -> str:
    """`counted(1200, "paper")` is "1,200 papers"."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
