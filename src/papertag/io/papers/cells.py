"""Parsing the values that people and databases put in one cell: ids, lists, names, references.

A cell is text, or a JSON value if it comes from Parquet. `field` names it in an error.
"""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from papertag.data import identifiers
from papertag.errors import PapertagError
from papertag.io import fields

_MISSING = frozenset(
    ["", "NA", "N/A", "#NA", "#N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "None"]
)
_NOT_AVAILABLE = re.compile(r"\[No [\w ]{1,20} available\]")
# Under "Full text", some exports say where it is, or whether there is one. polars runs this too.
NO_BODY = (
    r"(?i)^(?:(?:https?|ftp|file)://\S*|.{1,250}\.pdf|yes|no|y|n|true|false|0|1|pdf|available)$"
)
_NO_BODY = re.compile(NO_BODY)

# Ids
_SERVICE_PREFIX = re.compile(r"^https?://(?:openalex\.org|pubmed\.ncbi\.nlm\.nih\.gov)/")
_INTEGER_AS_FLOAT = re.compile(r"(\d+)[.,]0")
_SCIENTIFIC_NOTATION = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d+")
_URIS = re.compile(r"<?https?://[^\s;|]+(?:\s+<?https?://[^\s;|]+)*")
_DIMENSIONS_ID = re.compile(r"\|(pub\.\d+)")

# Lists
_BAR = re.compile(r"\|")
_SEMICOLON = re.compile(r";(?!2-[\dA-Za-z#]\b)|\n")  # some DOIs end in ";2-X"
_COMMA = re.compile(r",(?!\d)")  # but not that of 1,2-dichloroethane
_BRACKETS = re.compile(r"\([^()\n]*\)|\[[^\[\]\n]*\]")
_MAX_BRACKET_DEPTH = 4
_HTML_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|nbsp|#x?[\dA-Fa-f]{1,6});")
_PYTHON_LIST_START = re.compile(r"""\[(?:['"\]]|\d+[,\]])""")
_NUMPY_ARRAY_GAP = re.compile(r"""(?<=[^\s,\[]['"])\s+(?=['"])""")
_DSPACE_AUTHORITY = re.compile(r"::[^:]*+(?::[^:]++)*+::-?\d+$")  # with its confidence
_INVERTED_TERM = re.compile(r"[^,]+, [^,a-z][^,]*")  # such as "Models, Biological"
_EMTREE_SUBHEADINGS = re.compile(r" \((?!topic\))[^()]*\)$")

# Authors
_AND = re.compile(r",? (?:and|&) ")
_LEADING_AND = re.compile(r"^(?:and|&) ")
_LINE_WRAP = re.compile(r"\n(?=(?:and|&)\s)|(?<=\sand)\n|(?<=[,&])\n")
_INITIALS = re.compile(r"(?:[A-ZÀ-Þ][. -]{0,2}){1,4}")
_INITIALS_AND_FULL_STOP = re.compile(r" [A-Z]{2}\.")
# PubMed's full stop, an affiliation that is never closed, and RefWorks's missing given name.
_AFTER_NAME = re.compile(r"(?<= [A-Z]{2})\.$| \(.*|,null$|,? et al\.?$")
_AFFILIATION = re.compile(r"\([^\W\d]")  # unlike Scopus's ids in brackets
_NOT_NAMES = frozenset(["", "Jr.", "Jr", "...", "…", "et al", "et al.", "others"])
_NAME_PREFIXES = frozenset(["Mc", "Mac", "De", "Del", "Di", "Du", "La", "Le", "Van", "Fitz"])


def text(cell: Any, field: str) -> str | None:
    """A cell's text, or None for what programs write for a missing value. A list is joined."""
    if type(cell) is str:
        stripped = cell.strip()
        if stripped in _MISSING or (stripped[0] == "[" and _NOT_AVAILABLE.fullmatch(stripped)):
            return None
        return stripped
    if type(cell) is list:
        return " ".join(filter(None, (text(part, field) for part in cell))) or None
    return None if cell is None else fields.text(cell, field)


def body(cell: Any) -> str | None:
    """A full text, or None if the cell holds something else, such as a link to one."""
    return text(cell, "body") if type(cell) is str and not _NO_BODY.match(cell.strip()) else None


def language(cell: Any) -> str | None:
    """A language as it is written, or several between semicolons. None for any other value."""
    names = cell if type(cell) is list else [cell]
    if not all(type(name) is str for name in names):
        return None
    return "; ".join(filter(None, (text(name, "language") for name in names))) or None


def identifier(cell: Any, field: str) -> str | None:
    """An id, without its service's address or the ".0" that a paper's number may gain."""
    value = fields.text(cell, field)
    if value is None:
        return None
    if not value[0].isdigit():
        return _SERVICE_PREFIX.sub("", value) if value[0] == "h" else value
    if _SCIENTIFIC_NOTATION.fullmatch(value):
        raise PapertagError(
            f'a spreadsheet has rounded "{field}" to {value}. Format that column as text'
        )
    # Only papers' ids lose the ".0", since a label may be the class 250.0.
    if field in ("id", "references") and (integer := _INTEGER_AS_FLOAT.fullmatch(value)):
        return integer[1]
    return value


# Lists


def parts(cell: Any, field: str) -> list[str | None]:
    """The parts of a list, with None in its gaps, so that the lists of one row stay in step.

    They stand between bars, or else between semicolons or line breaks.
    """
    if cell is None:
        return []
    cell = _parse_python_list(cell)
    if type(cell) is list:
        return [text(part, field) for part in cell]
    joined = text(cell, field) or ""
    masked = joined if field == "references" else _mask_brackets(joined)
    pieces = _split_unmasked(joined, masked, _BAR if "|" in masked else _SEMICOLON)
    if "[No " in joined:
        return [text(piece, field) for piece in pieces]
    return [None if piece in _MISSING else piece for piece in map(str.strip, pieces)]


def ids(cell: Any, field: str) -> list[str]:
    """Labels or other ids, once each. Annif's URIs stand between spaces, in optional brackets."""
    values = list(filter(None, parts(cell, field)))
    if len(values) == 1 and _URIS.fullmatch(values[0]):
        values = [uri.strip("<>") for uri in values[0].split()]
    joined = "".join(values)
    if "." in joined or "," in joined or "+" in joined:  # or else `identifier` changes nothing
        values = list(filter(None, (identifier(value, field) for value in values)))
    return list(dict.fromkeys(values))


def labels(cell: Any, field: str) -> list[str] | None:
    """None for an empty cell, which says "not tagged yet". An empty list says "has no tags"."""
    if label_ids := ids(cell, field):
        return label_ids
    return [] if cell in ([], "[]") else None


def rejected(cell: Any) -> list[str] | None:
    """The rejected labels, or None if the cell says whether the paper itself was rejected."""
    return None if fields.is_flag(cell) else ids(cell, "rejected")


def keywords(cell: Any) -> list[str]:
    """Like `ids`, but commas separate keywords too if nothing else does."""
    values = ids(cell, "keywords")
    if values == [cell] and "," in cell and not _INVERTED_TERM.fullmatch(cell):
        return ids(split_at_commas(cell), "keywords")
    return values


def references(cell: Any) -> tuple[list[str], bool]:
    """The ids of the cited works, and whether the cell holds nothing but ids.

    Of citations in words, only the DOIs are taken.
    """
    if cell is None:
        return [], True
    if type(cell) is str and cell.startswith("[") and "|pub." in cell:
        return _dimensions_references(cell), False
    citations = ids(cell, "references")
    joined = "".join(citations)
    are_ids = " " not in joined
    if "10." not in joined:
        return (citations if are_ids else []), are_ids
    if are_ids:
        return list(dict.fromkeys(identifiers.doi(key) or key for key in citations)), True
    return list(dict.fromkeys(filter(None, map(identifiers.doi, citations)))), False


def _dimensions_references(cell: str) -> list[str]:
    """Each starts with "[", and has its DOI and its id among the fields between bars."""
    keys = []
    for citation in cell.split(";["):
        if doi := identifiers.doi(citation.replace("|", " ")):
            keys.append(doi)
        else:
            keys += _DIMENSIONS_ID.findall(citation)
    return list(dict.fromkeys(keys))


def split_at_commas(cell: str) -> list[str]:
    return [part.strip() for part in _split_unmasked(cell, _mask_brackets(cell), _COMMA)]


def split_emtree(cell: str) -> list[str]:
    """Embase's index terms, without the subheadings that follow each in brackets."""
    return [_EMTREE_SUBHEADINGS.sub("", term) for term in split_at_commas(cell)]


def split_dspace(cell: str) -> list[str]:
    """DSpace's values, without the authority key that may follow each."""
    values = cell.split("||")
    return [_DSPACE_AUTHORITY.sub("", value) if "::" in value else value for value in values]


def _parse_python_list(cell: Any) -> Any:
    """The list that pandas wrote as text, or else the cell. A NumPy array's text has no commas."""
    if type(cell) is str and cell[:1] == "[" and _PYTHON_LIST_START.match(cell):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return list(ast.literal_eval(_NUMPY_ARRAY_GAP.sub(", ", cell)))
    return cell


def _mask_brackets(cell: str) -> str:
    """With "_" for each character in brackets or in an HTML entity, where nothing separates."""
    if "&" in cell:
        cell = _HTML_ENTITY.sub(_underscores, cell)
    return _replace_brackets(cell, _underscores)


def _underscores(match: re.Match[str]) -> str:
    return "_" * len(match[0])


def _replace_brackets(cell: str, replacement: str | Callable[[re.Match[str]], str]) -> str:
    """Replace each pair of brackets with what it holds, from the innermost outwards."""
    for _ in range(_MAX_BRACKET_DEPTH):
        if "(" not in cell and "[" not in cell:
            break
        cell = _BRACKETS.sub(replacement, cell)
    return cell


def _split_unmasked(cell: str, masked: str, separator: re.Pattern[str]) -> list[str]:
    """Split a cell where its masked copy has the separator, which is one character."""
    masked_pieces = separator.split(masked)
    if masked is cell:
        return masked_pieces
    pieces, start = [], 0
    for piece in masked_pieces:
        pieces.append(cell[start : start + len(piece)])
        start += len(piece) + 1
    return pieces


# Authors


def author_names(cell: Any) -> list[str | None]:
    """Authors' names. Without a semicolon or a bar, "and" or commas may stand between them.

    Affiliations and ids in brackets, which may hold any of those, are left out.
    """
    cell = _parse_python_list(cell)
    if type(cell) is not str:
        return parts(cell, "authors")
    if "\n" in cell:
        cell = _LINE_WRAP.sub(" ", "\n".join(map(str.strip, cell.split("\n"))))
    if "(" in cell or "[" in cell or "*" in cell:
        words = _replace_brackets(cell, "").replace("*", "").split(" ")
        cell = " ".join(filter(None, words))
    names = parts(cell, "authors")
    last = names.pop() if names else None
    if last and not names:
        for run in _AND.split(last):
            names += _split_names_at_commas(run)
    elif last and "|" not in cell:
        last = _LEADING_AND.sub("", last)
        pair = _AND.split(last)
        is_two_people = all(" " in name for name in pair)  # unlike "Food and Drug Administration"
        names += pair if is_two_people else [last]
    else:
        names.append(last)
    names = [None if name in _NOT_NAMES else name for name in names]
    if "(" in cell or "null" in cell or "et al" in cell or _INITIALS_AND_FULL_STOP.search(cell):
        return [name and _AFTER_NAME.sub("", name) for name in names]
    return names


def has_affiliations(cell: Any) -> bool:
    """Whether authors are written as conference systems do: "Ada Byron (Engine Works)"."""
    return type(cell) is str and "(" in cell and _AFFILIATION.search(cell) is not None


def split_springer_authors(cell: str) -> list[str] | str:
    """Springer writes nothing between names, as in "Xia LiJo Ng"."""
    if "," in cell or ";" in cell:
        return cell
    names = []
    name_start = word_start = 0
    has_two_words = False
    before_last_word = cell.rpartition(" ")[0]  # the last name has two words too
    for position, letter in enumerate(before_last_word):
        if letter in " -":
            word_start = position + 1
            has_two_words = has_two_words or letter == " "
        elif (
            has_two_words
            and letter.isupper()
            and cell[position - 1].islower()
            and cell[word_start:position] not in _NAME_PREFIXES
        ):
            names.append(cell[name_start:position])
            name_start = word_start = position
            has_two_words = False
    return [*names, cell[name_start:]]


def _split_names_at_commas(run: str) -> list[str]:
    """Keeps "Li, Xia" whole, and splits "Li X, Ng J." and "Li, X., Ng, J."."""
    pieces = [piece for piece in map(str.strip, run.split(",")) if piece not in _NOT_NAMES]
    family_names, given_names = pieces[::2], pieces[1::2]
    if _are_inverted_names(family_names, given_names):
        return [", ".join(pair) for pair in zip(family_names, given_names, strict=True)]
    names: list[str] = []
    for piece in pieces:
        if names and _INITIALS.fullmatch(piece) and not _has_initials(names[-1]):
            names[-1] += f", {piece}"
        else:
            names.append(piece)
    return names


def _are_inverted_names(family_names: list[str], given_names: list[str]) -> bool:
    """Whether pieces between commas do alternate between family names and given names."""
    if len(family_names) != len(given_names):
        return False
    if all(map(_INITIALS.fullmatch, given_names)):  # Li, X., Ng, J.
        return True
    is_one_person = len(family_names) == 1
    if is_one_person and " " not in given_names[0]:  # Garcia Lopez, Ana
        return True
    if all(map(_is_family_name, family_names)) and (is_one_person or " " in "".join(given_names)):
        return True  # Li, Xia Mei, van der Berg, Jan
    # Garcia Lopez, Ana M.
    return not any(map(_has_initials, family_names)) and all(map(_ends_in_initial, given_names))


def _is_family_name(piece: str) -> bool:
    """One word, after any particles such as "van der"."""
    is_lower_case_phrase = " " in piece and piece.islower()
    return not is_lower_case_phrase and all(word.islower() for word in piece.split()[:-1])


def _has_initials(piece: str) -> bool:
    return any(map(_INITIALS.fullmatch, piece.split()))


def _ends_in_initial(piece: str) -> bool:
    return _INITIALS.fullmatch(piece.split()[-1]) is not None


def pair_up(values: list[Any], partners: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Lists of unequal length cannot be paired safely, so then each value's partner is None."""
    if len(partners) != len(values):
        partners = [None] * len(values)
    return zip(values, partners, strict=True)
