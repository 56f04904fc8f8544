"""What the cells of a chair's table mean: names, topics, ids, counts and marks of conflict."""

import re
from typing import Any

from papertag.data.identifiers import name_key
from papertag.errors import PapertagError
from papertag.io import fields
from papertag.io.papers import cells as paper_cells
from papertag.io.tables import fold_heading

Cells = dict[str, str]  # one row, with a text for each field that the table has a column for
PERSON = ("reviewer", "email", "name", "first", "last")  # the fields that say who is meant
DASHES = ("-", "--", "\u2013", "\u2014")  # which people type for "nothing"
_ROUND_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]000")
_TOTAL = re.compile(
    r"(?i)(?:(?:grand |sub-?)?totals?|sum|count|average|gesamt|summe|totaal|totale)"
    r"(?: of)?(?: (?:reviewers|members|papers|submissions|reviews|load|max))?"
    r"[\s:=(]*+(?:\d[\d.,]*+(?: \w+)?\)?)?"
    r"|\d+ (?:reviewers|members|people|papers|submissions)(?: in total)?"
)


def cell_text(value: Any) -> str:
    """Parquet's cells may be numbers and lists."""
    if isinstance(value, list):
        return "; ".join(map(cell_text, value))
    return "" if value is None else str(value).strip()


def full_name(cells: Cells) -> str:
    """The person's name in a row, or an empty text."""
    name, first, last = (cells.get(field, "") for field in ("name", "first", "last"))
    # Beside only "Surname", or only "First name", the column "Name" may hold the other half.
    half = first or last
    if ("first" in cells) != ("last" in cells) and not _words(half) <= _words(name):
        return " ".join(filter(None, [first, name, last]))
    return name or f"{first} {last}".strip()


def _words(name: str) -> set[str]:
    return set(name_key(name).split())


def topics_in(cells: Cells) -> list[str]:
    """The topics and keywords in a row. A system's topic may have a comma in it."""
    topics = paper_cells.ids(cells.get("topics"), "topics")
    for line in cells.get("keywords", "").split("\n"):
        keywords = paper_cells.ids(line, "keywords")
        # Unlike a catalogue's "Models, Biological", a chair's "Vision, Robotics" is two topics.
        if keywords == [line]:
            keywords = paper_cells.ids(paper_cells.split_at_commas(line), "keywords")
        topics += keywords
    return topics


def words_in(cell: str) -> list[str]:
    """The entries of a list in which even a space separates, such as one of domains."""
    return list(filter(None, re.split(r"[\s;,|]+", cell)))


def marks_conflict(cell: str) -> bool:
    """Whether a cell in the column `conflict` holds anything but a way to say no."""
    if fields.is_flag(cell):
        return fields.flag(cell, "conflict")
    if cell in DASHES or fold_heading(cell) in ("no", "none", "noconflict", "noconflicts"):
        return False
    return paper_cells.text(cell, "conflict") is not None


def is_total(cell: str) -> bool:
    """Whether a cell is the label of a row of totals, such as "Total" or "Sum: 40"."""
    return _TOTAL.fullmatch(cell) is not None


def plain_id(cell: str) -> str:
    """A number without the "#" that people put before it, or the ".0" of a spreadsheet."""
    number = re.fullmatch(r"#?(\d+)(?:[.,]0)?", cell)
    return number[1] if number else cell


def parse_number(cell: str, name: str) -> float:
    """A finite number. A spreadsheet may have saved it with a decimal comma."""
    number = fields.number_in(cell)
    if number is None:
        raise PapertagError(f"the {name} must be a number, not {cell!r}")
    return number


def parse_count(cell: str, name: str) -> int:
    if _ROUND_THOUSANDS.fullmatch(cell):
        raise PapertagError(
            f"the {name} {cell!r} may mean {cell[:-4]} or {cell[:-4]}000. Write one of those"
        )
    value = parse_number(cell, name)
    if value < 0 or not value.is_integer():
        raise PapertagError(f"the {name} must be a whole number, 0 or more, not {cell!r}")
    return int(value)
