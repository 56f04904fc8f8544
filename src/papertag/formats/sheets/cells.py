"""The values that people and databases put in one cell."""

import ast
import re
from contextlib import suppress
from typing import Any

from papertag.core import identity
from papertag.core.errors import PapertagError
from papertag.formats import fields

_MISSING = re.compile(r"#?N/?A|n/a|NaN|nan|NULL|null|None|\[No [\w ]{1,20} available\]")
_SEMICOLON = re.compile(r";(?!2-[\dA-Za-z#]\b)|\n")  # some DOIs end in ";2-X"
_SERVICE = re.compile(r"^https?://(?:openalex\.org|pubmed\.ncbi\.nlm\.nih\.gov)/")
_WHOLE = re.compile(r"(\d+)[.,]0")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d+")
_URIS = re.compile(r"<?https?://[^\s;|]+(?:\s+<?https?://[^\s;|]+)*")
_AND = re.compile(r",? (?:and|&) ")
_INITIALS = re.compile(r"(?:[A-ZÀ-Þ][. -]{0,2}){1,4}")
_AFTER_NAME = re.compile(r" \(\d+\)$|(?<= [A-Z]{2})\.$")  # Scopus's id, PubMed's full stop


def text(cell: Any, field: str) -> str | None:
    """None also for what programs write in place of a missing value. Lists are joined."""
    if type(cell) is list:
        return " ".join(filter(None, (text(part, field) for part in cell))) or None
    written = fields.text(cell, field)
    return None if written is None or _MISSING.fullmatch(written) else written


def prose(cell: Any, field: str) -> str | None:
    """A title or an abstract, without the markup that databases leave in some."""
    written = text(cell, field)
    return fields.prose(written, field) if written and "</" in written else written


def identifier(cell: Any, field: str) -> str | None:
    """An id, without its service's address or the ".0" that a paper's number may gain."""
    written = fields.text(cell, field)
    if written is None:
        return None
    if _ROUNDED.fullmatch(written):
        raise PapertagError(
            f'a spreadsheet has rounded "{field}" to {written}. Format that column as text'
        )
    whole = _WHOLE.fullmatch(written) if field in ("id", "references") else None
    return whole[1] if whole else _SERVICE.sub("", written)  # a label may be the class 250.0


def parts(cell: Any, field: str) -> list[str | None]:
    """A list's items, with None in its gaps, so that the lists of one row stay in step."""
    if type(cell) is str and cell.startswith(("['", '["', "[]")):  # as pandas writes a list
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            cell = list(ast.literal_eval(cell))
    if type(cell) is not list:
        written = text(cell, field) or ""
        cell = written.split("|") if "|" in written else _SEMICOLON.split(written)
    return [text(part, field) for part in cell]


def ids(cell: Any, field: str) -> list[str]:
    """Labels or other ids, once each. Annif's URIs stand between spaces, in optional brackets."""
    items = list(filter(None, parts(cell, field)))
    if len(items) == 1 and _URIS.fullmatch(items[0]):
        items = [uri.strip("<>") for uri in items[0].split()]
    return list(dict.fromkeys(filter(None, (identifier(item, field) for item in items))))


def labels(cell: Any, field: str) -> list[str] | None:
    """An empty cell says "not tagged yet", and an empty list "has no tags"."""
    return ids(cell, field) or ([] if cell in ([], "[]") else None)


def names(cell: Any) -> list[str | None]:
    """Authors' names. Without a semicolon or a bar, "and" or commas may stand between them."""
    found = parts(cell, "authors")
    if len(found) == 1 and found[0] and type(cell) is str and not cell.startswith("["):
        found = [name for run in _AND.split(found[0]) for name in _between_commas(run)]
    return [name and _AFTER_NAME.sub("", name) for name in found]


def references(cell: Any) -> tuple[list[str], bool]:
    """The ids of the cited works, and whether that is all that the cell says."""
    items = ids(cell, "references")
    are_ids = not any(" " in item for item in items)
    found = (identity.doi(item) or (item if are_ids else None) for item in items)
    return list(dict.fromkeys(filter(None, found))), are_ids


def _between_commas(run: str) -> list[str]:
    """Keeps "Li, Xia" whole, and splits "Li X, Ng J." and "Li, X., Ng, J."."""
    pieces = [piece.strip() for piece in run.split(",") if piece.strip() not in ("", "Jr.", "Jr")]
    if len(pieces) % 2 == 0 and all(map(_INITIALS.fullmatch, pieces[1::2])):
        return [", ".join(pair) for pair in zip(pieces[::2], pieces[1::2], strict=True)]
    if len(pieces) == 2 and not all(" " in piece for piece in pieces):
        return [run]
    return pieces
