"""Keys under which the same venue, author or work is found, whichever file it came from."""

import html
import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import unquote

from papertag.core.paper import Entity

_WORD = re.compile(r"\w+")
_ACCENTS_AND_JOINERS = re.compile("[\u0300-\u036f'\u2019\u2010-]")
_ISSN = re.compile(r"(?<![\d-])(\d{4})-?(\d{3}[\dX])(?![\d-])")
_ORCID = re.compile(r"(?<!\d)(\d{4})-?(\d{4})-?(\d{4})-?(\d{3}[\dX])(?!\d)")
_DOI = re.compile(r"10\.\d+(?:\.\d+)*/\S+")
_INITIALS = re.compile(r"(?:[A-ZÀ-Þ][.-]{0,2}){1,4}")
_PARTICLES = frozenset(
    [
        "da",
        "das",
        "de",
        "del",
        "della",
        "den",
        "der",
        "di",
        "do",
        "dos",
        "du",
        "la",
        "le",
        "ten",
        "ter",
        "van",
        "von",
        "zu",
    ]
)
_SUFFIXES = frozenset({"jr", "sr", "2nd", "3rd", "4th", "ii", "iii"})


def name_key(name: str) -> str:
    """A name without case, accents or punctuation: "Müller-Lyer, FC" is "mullerlyer fc"."""
    plain = _ACCENTS_AND_JOINERS.sub("", unicodedata.normalize("NFKD", name))
    return " ".join(_WORD.findall(plain.casefold()))


def doi(written: str | None) -> str | None:
    """The DOI in a text or URL, in lower case."""
    if written and written.lstrip().startswith("http"):
        written = unquote(written)
    return match[0].lower().rstrip(".,;") if (match := _DOI.search(written or "")) else None


def venue(name: str | None, issns: Iterable[str | None] = ()) -> Entity | None:
    """The key is the first ISSN, so give the linking one first, and then the printed one."""
    found = (_ISSN.search(written.upper()) for written in issns if written)
    key = "-".join(match.groups()) if (match := next(filter(None, found), None)) else None
    key = key or venue_key(name or "")
    return Entity(key, name or None) if key else None


def venue_key(name: str) -> str:
    words = name_key(html.unescape(name).replace("-", " ")).split()
    return " ".join(word for word in words if word not in ("the", "and"))


def author(family: str | None, given: str | None = None, orcid: str | None = None) -> Entity | None:
    """The key is the ORCID, or the family name and first initial, which every format has.

    An organisation has only a `family` name.
    """
    name = " ".join(filter(None, (given, family)))
    if match := _ORCID.search((orcid or "").upper()):
        return Entity("-".join(match.groups()), name or None)
    words = [word for word in name_key(family or "").split() if word not in _SUFFIXES]
    # Files disagree on whether "van" belongs to the family name.
    kept = [word for word in words if word not in _PARTICLES] or words
    key = " ".join(filter(None, [*kept, name_key(given or "")[:1]]))
    return Entity(key, name) if key else None


def written_author(name: str | None, orcid: str | None = None) -> Entity | None:
    """From "Smith, John A.", "John A. Smith" or "Smith JA"."""
    parts = [part.strip() for part in (name or "").split(",")]
    parts[1:] = [part for part in parts[1:] if part and name_key(part) not in ("jr", "sr")]
    if len(parts) > 1:
        return author(parts[0], parts[1], orcid)
    words = parts[0].split()
    if len(words) > 2 and name_key(words[-1]) in _SUFFIXES:
        words.pop()
    cut = len(words)
    while cut > 1 and _INITIALS.fullmatch(words[cut - 1]):
        cut -= 1
    if cut < len(words) and "." not in words[0]:
        return author(" ".join(words[:cut]), " ".join(words[cut:]), orcid)
    cut = len(words) - 1
    while cut > 1 and words[cut - 1].lower() in _PARTICLES:
        cut -= 1
    return author(" ".join(words[cut:]), " ".join(words[:cut]), orcid)
