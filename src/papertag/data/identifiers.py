"""Ids under which the same venue, author or work is found, whichever file it came from.

A work's is its DOI in a normal form. A venue's is its ISSN, or else its folded name. An author's is
the ORCID, or else the family name and first initial.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote

from papertag.data import placeholders
from papertag.data.markup import plain_text

_WORD = re.compile(r"\w+")
_ACCENTS_AND_JOINERS = re.compile("[\u0300-\u036f'\u2019\u2010-]")
_ISSN = re.compile(r"(?<![\d-])(\d{4})-?(\d{3}[\dX])(?![\d-])")
_ORCID = re.compile(r"(?<!\d)(\d{4})-?(\d{4})-?(\d{4})-?(\d{3}[\dX])(?!\d)")
_DOI = re.compile(r"10\.\d{1,9}+(?:\.\d{1,9}+){0,9}+/\S*[^\s.,;]")
_WHOLE_DOI = re.compile(
    r"(?:doi:?\s*+)?(?:(?:https?://)?(?:dx\.|www\.)?doi\.org/)?10\.[\d.]++(?:/|%2f)\S++", re.I
)
_ESCAPED_BRACKET = re.compile(r"&(?:amp;)*+(lt|gt);")
_URL_QUERY = re.compile(r"\?\w+=.*")

# Anything but letters, spaces and the punctuation of names shows that a name may have notes.
_UNUSUAL = re.compile(r"[^A-Za-z .,'\-\u00c0-\u024f\u0400-\u04ff]")
_BRACKETED = re.compile(r"\([^()]*+\)|\[[^\[\]]*+\]|<[^<>]*+>")
_NOTES = re.compile(
    r"\(.*"  # an affiliation that was cut short
    r"|(?<!\S)[^\s@]++@\S++"
    r"|[*\u2217\u2020\u2021\u00a7\u00b6\u2709\u00b9\u00b2\u00b3\u2070-\u2079]"  # footnote marks
    r"|(?<!\S)(?:(?:b|d|ca|fl)\. ?\d{3,4}\??(?:[-\u2013]\d{0,4})?"
    r"|\d{4}\??[-\u2013]\d{0,4}|-\d{4})\.?(?![^\s,])"
    r"|(?<=,) ?\d{1,4}\.?(?![^,])"
)
_MAX_BRACKET_DEPTH = 3
# In these letter cases only, since "DR" and "MS" are initials.
_HONORIFICS = re.compile(
    r"(?:(?:Prof|Professor|Dr|Mr|Mrs|Ms|Mx|Sir|Rev|Dipl|Assoc|Asst|Univ)(?:\.[ -]*+| ++)"
    r"(?:(?:Ing|med|phil|rer|nat|habil)\. *+|(?<=-)Ing ++)*+|(?:PROF|prof|dr)\. *+)++"
)
_DEGREES = frozenset({"PhD", "Ph.D", "DPhil", "MSc", "M.Sc", "BSc", "B.Sc", "PharmD", "Esq"})
_DEGREES_OR_INITIALS = frozenset({"MD", "M.D.", "MPH", "MS", "MA", "MBA", "RN", "DDS", "DVM"})
_ROLES = ("editor", "editors", "author", "translator", "compiler", "illustrator", "contributor")
# What may follow a comma and is no given name. "Ed" is one.
_NOT_GIVEN_NAMES = _DEGREES | {
    *_ROLES,
    *map(str.capitalize, _ROLES),
    *("", "ed", "eds", "Eds", "Hrsg", "et al", "Jr", "jr", "JR", "Sr", "sr", "SR"),
}
# The shape of up to four initials, where "A" is any capital letter and "a" any small one.
_INITIALS = re.compile(r"(?:A(?:a\.-?|[.-]{0,2})){1,4}")
_JOINED_INITIALS = re.compile(r"((?:[^\W\d_]\.-?){1,4})([^\W\d_]{2}[^.]*)")
_PARTICLE_LIST = "da das de del della den der di do dos du la le ten ter van von zu"
_PARTICLES = frozenset(_PARTICLE_LIST.split())
_SUFFIXES = frozenset({"jr", "sr", "2nd", "3rd", "4th", "ii", "iii"})


@dataclass(frozen=True, slots=True, init=False)
class Entity:
    """A venue or an author.

    Args:
        id: What models recognise it by, such as an ISSN or an ORCID.
        name: The name to show. A model also tries it if the id is unknown.

    >>> Entity("0959-8138", "BMJ").name
    'BMJ'
    """

    id: str
    name: str | None = None

    def __init__(self, id: str, name: str | None = None) -> None:
        # Readers make one for every author, and a frozen dataclass sets its fields more slowly.
        _set_id(self, id)
        _set_name(self, name)


_set_id = vars(Entity)["id"].__set__
_set_name = vars(Entity)["name"].__set__


def name_key(name: str) -> str:
    """A name without case, accents or punctuation: "Müller-Lyer, FC" is "mullerlyer fc"."""
    if name.isascii() and name.isalpha():
        return name.lower()
    plain = _ACCENTS_AND_JOINERS.sub("", unicodedata.normalize("NFKD", name))
    return " ".join(_WORD.findall(plain.casefold()))


def doi(written: str | None) -> str | None:
    """The DOI in a text or URL, in lower case."""
    if not written:
        return None
    written = written.lower()
    if not written.startswith("10.") and ("doi.org/" in written or "http" in written[:20]):
        written = unquote(_URL_QUERY.sub("", written)).lower()
    if "&" in written:  # older DOIs hold angle brackets, which exports escape
        written = _ESCAPED_BRACKET.sub(lambda found: "<" if found[1] == "lt" else ">", written)
    match = _DOI.search(written)
    return match[0] if match else None


def whole_doi(written: str) -> str | None:
    """The DOI, if the text is nothing but a DOI or its URL."""
    return doi(written) if _WHOLE_DOI.fullmatch(written) else None


def reference(written: str) -> str:
    """The id of a cited work: a DOI in its normal form, and any other id as it is written."""
    if "10." not in written:  # the usual case, made quick
        return written
    return whole_doi(written) or written


def venue(name: str | None, issns: Iterable[str | None] = ()) -> Entity | None:
    """A venue, or None if nothing identifies it.

    Its id is the first valid ISSN, so give the linking one first, and then the printed one.
    """
    name = plain_text(name) if name else None
    if name in placeholders.VENUES:
        name = None
    for written in issns:
        if written and (issn := _ISSN.search(written.upper())):
            return Entity("-".join(issn.groups()), name or None)
    key = venue_key(name or "")
    return Entity(key, name) if key else None


def venue_key(name: str) -> str:
    """The id of a venue that has no ISSN: "The Soil & Water" is "soil water"."""
    words = name_key(plain_text(name).replace("-", " ")).split()
    return " ".join(word for word in words if word not in ("the", "and"))


def author(family: str | None, given: str | None = None, orcid: str | None = None) -> Entity | None:
    """An author from the parts of a name, or None if nothing identifies them.

    The id is the ORCID, or the family name and first initial, which every format has. An
    organisation has only a `family` name.
    """
    family, given = family or "", given or ""
    name = f"{given} {family}" if given and family else given or family
    if _UNUSUAL.search(name):
        family, given = plain_text(family), _without_notes(given)
        if given:  # an organisation's brackets are part of its name
            family = _without_notes(family) or family
        name = f"{given} {family}".strip()
    if honorifics := _HONORIFICS.match(given):
        given = given[honorifics.end() :]
        name = f"{given} {family}".strip()
    if name in placeholders.AUTHORS:
        family = given = name = ""
    if orcid and (match := _ORCID.search(orcid.upper())):
        return Entity("-".join(match.groups()), name or None)
    key = _author_key(family, given)
    return Entity(key, name) if key else None


def _author_key(family: str, given: str) -> str:
    key = name_key(family)
    if " " in key or key in _SUFFIXES:
        words = [word for word in key.split() if word not in _SUFFIXES]
        # Files disagree on whether "van" belongs to the family name.
        key = " ".join([word for word in words if word not in _PARTICLES] or words)
    if given:
        initial = given[0].lower() if "A" <= given[0] <= "Z" else name_key(given)[:1]
        key = f"{key} {initial}".strip()
    return key


def written_author(name: str | None, orcid: str | None = None) -> Entity | None:
    """An author from a whole name: "Smith, John A.", "John A. Smith" or "Smith JA".

    Affiliations, addresses, footnote marks, honorifics, degrees, roles and dates are left out.
    """
    name = (name or "").strip()
    if name not in placeholders.AUTHORS and _UNUSUAL.search(name):
        name = _without_notes(name) or plain_text(name)
    if name in placeholders.AUTHORS:
        return author(None, None, orcid)
    first, *rest = name.removesuffix(" et al.").removesuffix(" et al").split(",")
    if honorifics := _HONORIFICS.match(first):
        remainder = first[honorifics.end() :]
        if remainder and not _are_initials(remainder):  # in "Sir Y" it is the family name
            first = remainder
    for part in rest:
        given = part.strip()
        if given in _DEGREES_OR_INITIALS and _has_degrees(first, rest):
            break
        if given.rstrip(".") not in _NOT_GIVEN_NAMES and not _HONORIFICS.fullmatch(given):
            return author(first.strip(), given, orcid)
    return author(*_family_and_given(first.split()), orcid)


def _has_degrees(first: str, rest: list[str]) -> bool:
    """Whether "MD" after a comma is a degree. In "Garcia Lopez, MD" it may well be initials."""
    words = first.split()
    has_initial = any(len(word) == 2 and word.endswith(".") for word in words)
    has_second_degree = any(
        part in _DEGREES_OR_INITIALS or part.rstrip(".") in _DEGREES
        for part in map(str.strip, rest[1:])
    )
    return len(words) > 1 and (has_initial or has_second_degree)


def _without_notes(name: str) -> str:
    """A name without markup, or anything in brackets (full-width ones too), or other notes."""
    name = plain_text(name).replace("\uff08", "(").replace("\uff09", ")").replace("\uff0c", ",")
    for _ in range(_MAX_BRACKET_DEPTH):
        name = _BRACKETED.sub(" ", name)
    return " ".join(_NOTES.sub("", name).split())


def _family_and_given(words: list[str]) -> tuple[str, str]:
    """The two parts of a name that is written without a comma."""
    if len(words) > 2 and (words[-1].rstrip(".") in _DEGREES or name_key(words[-1]) in _SUFFIXES):
        words = words[:-1]
    if len(words) == 1 and (joined := _JOINED_INITIALS.fullmatch(words[0])):
        return joined[2], joined[1]
    # Initials at the end, as in "Smith JA".
    cut = len(words)
    while cut > 1 and _are_initials(words[cut - 1]):
        cut -= 1
    if cut < len(words) and "." not in words[0]:
        return " ".join(words[:cut]), " ".join(words[cut:])
    # Or else the family name comes last, with its particles.
    cut = len(words) - 1
    while cut > 1 and words[cut - 1].lower() in _PARTICLES:
        cut -= 1
    return " ".join(words[cut:]), " ".join(words[:cut])


def _are_initials(word: str) -> bool:
    """As in "JA", "J.-P." and "Yu.A.", in any script that has capital letters."""
    if word.isalpha():
        return len(word) <= 4 and word.isupper()
    if word[1:-1].islower() and word.count(".") == 1:  # "Wei Li." ends a sentence
        return False
    shape = "".join(map(_letter_shape, unicodedata.normalize("NFC", word)))
    return _INITIALS.fullmatch(shape) is not None


def _letter_shape(character: str) -> str:
    if character.isupper():
        return "A"
    return "a" if character.islower() else character
