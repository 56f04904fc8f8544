"""What the readers of exports share: a record's values by tag, its lines, and its id."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from papertag.formats import fields
from papertag.formats.source import MAX_RECORD_SIZE, TOO_LARGE, Source


class Values(dict[str, list[str]]):
    """A record's values by tag. What is read is taken out, so that the rest can be kept too."""

    def add(self, tag: str, value: str) -> None:
        if value := " ".join(value.split()):
            self.setdefault(tag, []).append(value)

    def all(self, *tags: str) -> list[str]:
        """The values of the first of these tags that the record has."""
        return next((self.pop(tag) for tag in tags if tag in self), [])

    def text(self, *tags: str) -> str | None:
        """The same, as one text."""
        return " ".join(self.all(*tags)) or None

    def first(self, *tags: str) -> str | None:
        return next(iter(self.all(*tags)), None)

    def year(self, *tags: str) -> int | None:
        """The first year under these tags. A date such as "in press" has none."""
        dates = (date for tag in tags for date in self.get(tag, ()))
        return next(filter(None, map(fields.year_in, dates)), None)

    def named(self, names: Mapping[str, str]) -> dict[str, Any]:
        """The text of these tags, each under its name."""
        return {name: "; ".join(self.pop(tag)) for tag, name in names.items() if tag in self}


class Lines(list[str]):
    """Lines that are held until their record ends, up to the limit on a record's size."""

    def __init__(self, source: Source) -> None:
        self.source, self.start, self.size = source, 0, 0

    def add(self, number: int, line: str) -> None:
        self.start = self.start or number
        self.size += len(line) + 1
        if self.size > MAX_RECORD_SIZE:
            raise self.source.error(TOO_LARGE, self.start)
        self.append(line)

    def text(self) -> str:
        return "".join(line + "\n" for line in self)


def distinct(values: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, (value and value.strip() for value in values))))


def present(**extra: Any) -> dict[str, Any]:
    return {name: value for name, value in extra.items() if value}


def pages(first: str | None, last: str | None) -> str:
    return "-".join(distinct([first, last]))


def unused(key: str, uses: Counter[str]) -> str:
    """The key, with a number after it if `uses` has it in any letter case. It is then counted."""
    found = key
    while uses[found.lower()]:
        uses[key.lower()] += 1
        found = f"{key}-{uses[key.lower()]}"
    uses[found.lower()] = 1
    return found
