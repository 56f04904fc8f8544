"""Converting the loosely typed values of a record to the types of a paper's fields.

Most functions take a value, usually from JSON, and the name of its field. A value of the wrong type
raises an error that names the field, and the reader adds the file and the line to it. The functions
run for every field of every paper, so each tests for the usual type first.
"""

import math
import re
import reprlib
from collections.abc import Iterable, Set
from types import NoneType
from typing import Any

import orjson

from papertag.data.markup import plain_text
from papertag.errors import PapertagError

MAX_NESTING = 100
TOO_DEEP = f"the record nests deeper than the limit of {MAX_NESTING} levels"

_FLAGS = {
    **dict.fromkeys(["true", "yes", "y", "1", "1.0", "x", "wahr", "vrai", "verdadero"], True),
    **dict.fromkeys(["false", "no", "n", "0", "0.0", "falsch", "faux", "falso"], False),
}
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")
# Catalogues write the digits that they do not know as in 19uu, 199-, [19--?] and 20XX.
_PARTIAL_YEAR = re.compile(r"\D{0,20}[12](?:\d\d[ux?_-]|\d[ux?_.-]{2}|[ux?_-]{3})\D{0,20}", re.I)


def invalid_value(field: str, expected: str, value: object) -> PapertagError:
    """The error for a value that is not what its field expects."""
    return PapertagError(f'"{field}" must be {expected}, not {reprlib.repr(value)}')


def text(value: Any, field: str) -> str | None:
    """Stripped text, or None if there is none. Whole numbers count, as tables make 1984 one."""
    if type(value) is str:
        return value.strip() or None
    if value is None:
        return None
    # Past 2**53 a float has lost digits, and would name another record.
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        return str(int(value))
    raise invalid_value(field, "text", value)


def prose(value: Any, field: str) -> str | None:
    """Text on one line, without the JATS or HTML markup that publishers deposit."""
    return " ".join(plain_text(text(value, field) or "").split()) or None


def required(value: Any, field: str) -> str:
    """Text that must be there."""
    stripped = value.strip() if type(value) is str else text(value, field)
    if not stripped:
        raise PapertagError(f'"{field}" is missing or empty')
    return stripped


def items(value: Any, field: str) -> list[Any]:
    """A list of any values. A missing one is empty."""
    if type(value) is list:
        return value
    if value is None or value == "":
        return []
    raise invalid_value(field, "a list", value)


def mapping(value: Any, field: str) -> dict[str, Any]:
    """A JSON object. A missing one is empty."""
    if type(value) is dict:
        return value
    if value is None:
        return {}
    raise invalid_value(field, "an object", value)


def mappings(value: Any, field: str) -> list[dict[str, Any]]:
    """A list of JSON objects, without its nulls."""
    return [mapping(entry, f"{field}[]") for entry in items(value, field) if entry is not None]


def ids(value: Any, field: str) -> list[str]:
    """A list of texts, stripped and without the empty ones."""
    values = value if type(value) is list else items(value, field)
    try:
        return list(filter(None, map(str.strip, values)))
    except TypeError:  # some are numbers or nulls
        return list(filter(None, (text(entry, f"{field}[]") for entry in values)))


def texts(value: Any, field: str) -> list[str]:
    """Like `ids`, for a field that may also hold one text alone."""
    if type(value) is list:
        return ids(value, field) if value else []
    stripped = value.strip() if type(value) is str else text(value, f"{field}[]")
    return [stripped] if stripped else []


def labels(value: Any, field: str) -> list[str] | None:
    """Like `ids`, but None stands for "not tagged yet", and an empty list for "has no tags"."""
    return None if value is None or value == "" else ids(value, field)


def is_flag(value: Any) -> bool:
    """Whether the value says yes or no."""
    return type(value) in (bool, int, float, str) and str(value).strip().lower() in _FLAGS


def flag(value: Any, field: str) -> bool:
    """True or false, also as spreadsheets write them. A missing one is false."""
    if value is None or value == "":
        return False
    if not is_flag(value):
        raise invalid_value(field, "true or false", value)
    return _FLAGS[str(value).strip().lower()]


def take_text(record: dict[str, Any], key: str) -> str | None:
    """Take a text out of a record. A value of another shape, such as a list of sections, stays."""
    if type(record.get(key)) in (str, NoneType):
        return text(record.pop(key, None), key)
    return None


def distinct(values: Iterable[str | None]) -> list[str]:
    """The texts, stripped and once each, in their order and without the empty ones."""
    stripped = (value.strip() for value in values if value)
    return list(dict.fromkeys(filter(None, stripped)))


def year(value: Any, field: str) -> int | None:
    """The year of a number, or of a date in any spelling that has all four digits.

    A date that is not known, such as "n.d.", "in press" or "19uu", has none.
    """
    if type(value) is int and 0 <= value <= 9999:
        return value
    if type(value) is str and len(value) == 4 and value.isdecimal():
        return int(value)
    date = text(value, field)
    if date is None:
        return None
    if len(date) <= 4 and date.isdecimal():
        return int(date)
    if full_year := year_in(date):
        return full_year
    if _PARTIAL_YEAR.fullmatch(date) or not any(map(str.isdecimal, date)):
        return None
    raise invalid_value(field, "a year, a date with a four-digit year, or null", value)


def year_in(date: str) -> int | None:
    """The first four-digit year in a text, if there is one."""
    match = _YEAR.search(date)
    return int(match[0]) if match else None


def number_in(written: str) -> float | None:
    """A finite number, which may have a decimal comma or a true minus sign. None for other text."""
    try:
        number = float(written.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def level(written: str) -> int | None:
    """A label's level, which a spreadsheet may have saved as 2.0 or 2,0."""
    if not written:
        return None
    number = number_in(written)
    if number is None or not number.is_integer() or not 0 <= number < 2**31:
        raise invalid_value("level", "a whole number", written)
    return int(number)


def abstract_from_index(index: Any) -> str | None:
    """OpenAlex's abstract, from the positions of each word, given as an object or as its JSON."""
    if not index:
        return None
    try:
        positions_by_word = orjson.loads(index) if type(index) is str else index
        words = sorted(
            (int(position), word)
            for word, positions in positions_by_word.items()
            for position in positions or ()
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise invalid_value("abstract_inverted_index", "words with positions", index) from error
    return " ".join(word for _, word in words) or None


def normalise_keys(record: dict[str, Any], known: Set[str]) -> None:
    """Rename keys such as "Title" to the known key that they mean, unless that is there too."""
    if record.keys() <= known:
        return
    for key in sorted(record.keys() - known):
        meant = key.strip().lower()
        if meant in known and meant not in record:
            record[meant] = record.pop(key)


def non_empty(**values: Any) -> dict[str, Any]:
    """The keyword arguments that are not empty, for a paper's `extra`."""
    return {key: value for key, value in values.items() if value}


def extra(record: dict[str, Any]) -> dict[str, Any]:
    """Check that what is left of a record is safe to store and to train on, and return it."""
    if not record:
        return record
    names = record.get("label_names", {})
    if type(names) is not dict or not set(map(type, names.values())) <= {str}:
        raise invalid_value("label_names", "an object that gives a name for each label id", names)
    values = [value for value in record.values() if value is not names]
    for _ in range(MAX_NESTING):
        containers = [value for value in values if type(value) in (dict, list)]
        if not containers:
            return record
        values = []
        for container in containers:
            values += container.values() if type(container) is dict else container
    raise PapertagError(TOO_DEEP)
