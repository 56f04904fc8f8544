"""What RIS, MEDLINE text, Web of Science text and BibTeX share: records of values under tags.

Here a tag is a field's code, such as TI for the title.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from papertag.data import identifiers
from papertag.data.identifiers import Entity
from papertag.errors import PapertagError
from papertag.io import fields, signatures
from papertag.io.source import MAX_RECORD_SIZE, TOO_LARGE, InputFile

# From a line to its tag, or None if it has none, and its value.
SplitLine = Callable[[str], tuple[str | None, str]]

_COLOUR_CODE = re.compile(signatures.COLOUR_CODE)
# A note that mentions a DOI among other words may speak of another work, such as an erratum.
_ONLY_A_DOI = re.compile(r"(?i)(?:doi:? ?)?(?:\S{0,40}doi\.org/\S++|10\.\d{4,9}/\S+)(?: \[doi\])?")
# After an ER line these start a record, even one that lacks its type.
_OPENING_TAGS = frozenset({"ID", "TI", "T1", "AU", "A1"})


class TagValues(dict[str, list[str]]):
    """A record's values by tag. The `take` methods remove a tag, so that the rest can be kept."""

    def add(self, tag: str, value: str) -> None:
        """Add a value, on one line, unless it is blank."""
        if value := " ".join(value.split()):
            self.setdefault(tag, []).append(value)

    def take_all(self, *tags: str) -> list[str]:
        """The values of the first of these tags that the record has."""
        for tag in tags:
            if tag in self:
                return self.pop(tag)
        return []

    def take_text(self, *tags: str) -> str | None:
        """The values of `take_all`, joined by spaces."""
        return " ".join(self.take_all(*tags)) or None

    def take_first(self, *tags: str) -> str | None:
        """The first value of `take_all`. The others are dropped."""
        return next(iter(self.take_all(*tags)), None)

    def take_doi(self, tags: Iterable[str], other_tags: Iterable[str]) -> str | None:
        """The DOI under `tags`, or else a value under `other_tags` that is nothing but a DOI."""
        others = (value for tag in other_tags for value in self.get(tag, ()))
        candidates = chain(self.take_all(*tags), filter(_ONLY_A_DOI.fullmatch, others))
        return next(filter(None, map(identifiers.doi, candidates)), None)

    def take_joined(self, *tags: str) -> str | None:
        """Like `take_all`, with semicolons between the values."""
        return "; ".join(self.take_all(*tags)) or None

    def take_named(self, names: Mapping[str, str]) -> dict[str, Any]:
        """The values of each tag in `names`, joined by semicolons, under that tag's name."""
        return {name: "; ".join(self.pop(tag)) for tag, name in names.items() if tag in self}

    def take_rest(self) -> dict[str, Any]:
        """Like `take_named`, for all that is left, under the tags themselves."""
        return self.take_named({tag: tag for tag in self})

    def take_pages(self, first_tag: str, last_tag: str) -> str:
        """A range such as "12-19", or one page, or an empty text."""
        return "-".join(fields.distinct([self.take_first(first_tag), self.take_first(last_tag)]))

    def year(self, *tags: str) -> int | None:
        """The first year under these tags, which stay. A date such as "in press" has none."""
        dates = (date for tag in tags for date in self.get(tag, ()))
        return next(filter(None, map(fields.year_in, dates)), None)


class LineBuffer(list[str]):
    """Lines that are held until their record ends, up to the limit on a record's size."""

    def __init__(self, source: InputFile) -> None:
        self._source = source
        self._size = 0
        self.first_line = 0  # its number, once there is one

    def add(self, number: int, line: str) -> None:
        self.first_line = self.first_line or number
        self._size += len(line) + 1
        if self._size > MAX_RECORD_SIZE:
            raise self._source.error(TOO_LARGE, self.first_line)
        self.append(line)

    def text(self) -> str:
        return "".join(line + "\n" for line in self)


def lines_without_colours(source: InputFile) -> Iterator[tuple[int, str]]:
    """The numbered lines, without a terminal's colour codes, which would hide a line's tag."""
    for number, line in source.lines():
        yield number, _COLOUR_CODE.sub("", line) if "\x1b" in line else line


@dataclass
class Record:
    """A record of RIS or Web of Science text, which have one tag a line and ER at the end."""

    number: int
    values: TagValues
    body: LineBuffer  # with whatever stood above the record
    ending: LineBuffer  # from the ER line on

    def checked_values(self) -> TagValues:
        """The values, or an error if the record is not complete."""
        if not self.ending:
            raise PapertagError("this record has no ER line at its end. Is the file cut short?")
        return self.values


def read_records(
    source: InputFile, lines: Iterable[tuple[int, str]], split_line: SplitLine, type_tag: str
) -> Iterator[tuple[int, Record]]:
    """Each record that ends in ER, after its line number. `type_tag` usually starts a record.

    A line with no tag is one more value of the tag above it. Ovid puts some of a record's tags
    below its ER line, and they are values of that record too.

    rispy only splits the lines, since its own loop holds a whole file in memory and drops an
    unfinished record.
    """

    def new_record(number: int) -> Record:
        return Record(number, TagValues(), LineBuffer(source), LineBuffer(source))

    record = new_record(1)
    first_line = 0  # that of the record's first tag, once it has one
    first_tag = latest_tag = ""
    for number, line in lines:
        tag, value = split_line(line)
        if record.ending:
            starts_record = tag in (type_tag, first_tag) or tag in _OPENING_TAGS
        else:
            starts_record = tag == type_tag and tag in record.values
        if starts_record:
            yield first_line, record
            record = new_record(record.number + 1)
            first_line = 0
        if record.ending or (tag == "ER" and not value):
            record.ending.add(number, line)
            if tag:
                record.values.add(tag, value)
        else:
            record.body.add(number, line)
            latest_tag = tag or latest_tag
            if tag or first_line:
                record.values.add(latest_tag, value)
        if tag and not first_line:
            first_line, first_tag = number, tag
    if first_line:
        yield first_line, record


def author(name: str) -> Entity | None:
    """An author as reference managers write one, in RIS and in EndNote's own formats."""
    if name.endswith(",") and name.count(",") == 1:  # EndNote's mark of an organisation
        return identifiers.author(name.removesuffix(","))
    return identifiers.written_author(name.replace(",,", ","))
