"""Mistakes that the user can put right, and the wording that messages about them share.

A message that suggests an option holds it as an `Option`, between its pieces of text:

    raise PapertagError("this is not UTF-8. Name its encoding with ", Option("encoding"))

`str` words the option as a Python argument. The command line words it as a flag, and the review
page as one of its controls. An `Option` among the arguments of a log call is worded likewise.
"""

import json
import logging
import re
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real


@dataclass(frozen=True)
class Option:
    """An option by the name of its Python argument, with the value to give it, if one is known."""

    name: str
    value: object = None

    def __str__(self) -> str:
        if self.value is None:
            return f"`{self.name}`"
        return f"{self.name}={_literal(self.value)}"


def _literal(value: object) -> str:
    """A value as Python source, with double quotes as in the manual."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, list):
        return "[" + ", ".join(map(_literal, value)) + "]"
    if isinstance(value, Mapping):
        pairs = (f"{_literal(key)}: {_literal(member)}" for key, member in value.items())
        return "{" + ", ".join(pairs) + "}"
    return repr(value)


Message = tuple[str | Option, ...]
WordOption = Callable[[Option], str]


def format_message(message: Message, word_option: WordOption = str) -> str:
    """The text of a message, with its options as `word_option` words them."""
    return "".join(word_option(part) if isinstance(part, Option) else part for part in message)


class PapertagError(ValueError):
    """Bad input, settings or files. The message is written for the user.

    Args:
        *message: Pieces of text, and between them any `Option` that the message mentions.

    Example:
        >>> try:
        ...     papertag.read_papers("absent.ris")
        ... except papertag.PapertagError as error:
        ...     print("absent.ris" in str(error))
        True
    """

    def __init__(self, *message: str | Option) -> None:
        super().__init__(*message)
        self.message: Message = message

    def __str__(self) -> str:
        return format_message(self.message)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle without a call of `__init__`, whose arguments differ among the subclasses."""
        return _new_error, (type(self), self.message), vars(self)

    @property
    def options(self) -> list[Option]:
        """The options that the message mentions."""
        return [part for part in self.message if isinstance(part, Option)]


def _new_error(kind: type[PapertagError], message: Message) -> PapertagError:
    return kind.__new__(kind, *message)


class InputError(PapertagError):
    """A fault in an input file, with the place where it stands."""

    def __init__(
        self, file: object, cause: str | Message, line: int | None = None, record: int | None = None
    ) -> None:
        self.file, self.line, self.record = str(file), line, record
        self.cause: Message = (cause,) if isinstance(cause, str) else cause
        place = self.file
        if line:
            place += f", line {line}"
        if record:
            place += f", record {record}"
        super().__init__(f"{place}: ", *self.cause)


class MissingExtraError(PapertagError):
    """A feature needs packages that the core install leaves out."""

    def __init__(self, feature: str | Option, extra: str) -> None:
        # This Python's pip adds the extra to the papertag that it has, whether that came from a
        # folder, a wheel or git. Another pip on the PATH would look for the name on PyPI.
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        command = f'{python} -m pip install "papertag[{extra}]"'
        super().__init__(feature, f" needs the {extra!r} extra. Run: {command}")


def format_log_record(record: logging.LogRecord, word_option: WordOption = str) -> str:
    """A record's text, with the options in its arguments as `word_option` words them.

    An argument may be an `Option`, or a `PapertagError` that mentions some.
    """
    if not record.args or not isinstance(record.args, tuple):
        return record.getMessage()

    def worded(argument: object) -> object:
        if isinstance(argument, Option):
            return word_option(argument)
        if isinstance(argument, PapertagError):
            return format_message(argument.message, word_option)
        return argument

    return str(record.msg) % tuple(map(worded, record.args))


class OncePerHour(logging.Filter):
    """Passes each kind of message from the library once an hour, as every batch may cause it.

    Messages that differ only in their numbers are of one kind. The server's own always pass.
    """

    def __init__(self) -> None:
        super().__init__()
        self._muted_until: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("papertag.server."):
            return True
        kind = re.sub(r"[\d,]+", "", str(record.msg))
        now = time.monotonic()
        if now < self._muted_until.get(kind, now):
            return False
        self._muted_until = {muted: end for muted, end in self._muted_until.items() if end > now}
        self._muted_until[kind] = now + 3600
        return True


def checked_count(value: int, name: str | Option) -> int:
    """An argument that must be a whole number from 1 up."""
    if not isinstance(value, Integral):
        raise PapertagError(name, f" must be a whole number, not {value!r}")
    if value < 1:
        raise PapertagError(name, f" must be 1 or more, not {value}")
    return int(value)


def check_share(value: float, name: str | Option) -> None:
    """Refuse an argument that is not a number from 0 to 1."""
    if not isinstance(value, Real) or not 0 <= value <= 1:
        shown = value if isinstance(value, Real) else repr(value)
        raise PapertagError(name, f" must be from 0 to 1, not {shown}")


def format_list(words: Sequence[str], conjunction: str) -> str:
    """As in "title, abstract or venue"."""
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def format_examples(values: Iterable[object], limit: int = 3) -> str:
    """The first few values, quoted, as examples in a message."""
    quoted = [repr(value) for value in islice(values, limit + 1)]
    if len(quoted) > limit:
        quoted[limit] = "..."
    return ", ".join(quoted)


def format_count(number: int, noun: str) -> str:
    """`format_count(1200, "paper")` is "1,200 papers"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def format_percent(share: float) -> str:
    """A share in whole percent, which rounding never turns into none or all.

    >>> [format_percent(share) for share in (0, 0.001, 0.5, 0.999, 1)]
    ['0%', '<1%', '50%', '>99%', '100%']
    """
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"
