"""Keywords in RIS and BibTeX: reading lists of them, and writing tags as a record's keywords.

Tags are written through a `Template`. It is the text of the record that a paper was read from, if
that was kept, and otherwise a new record that the format's module makes from the paper's fields.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from papertag.data import identifiers
from papertag.data.corpus import Paper
from papertag.data.identifiers import Entity
from papertag.data.labels import main_heading
from papertag.data.placeholders import TAG_PREFIX
from papertag.data.suggestions import TaggedPaper
from papertag.errors import Option, PapertagError
from papertag.io import fields
from papertag.io.prefixes import has_prefix
from papertag.io.source import KEPT_RECORD

# Zotero splits BibTeX's keywords at every comma and semicolon, whatever braces or escapes protect
# it. So inside a keyword they are written as characters that look the same.
_LOOKALIKES = {",": "\u201a", ";": "\ufe54"}
_COMMA_LOOKALIKE = re.compile(r"\u201a(?![^\u201a\u2018]*+\u2018)")  # not a German opening quote
_LIST_MARK = re.compile(
    r"""[{},;\n]
    # A separator does not count in an entity, in an escape, in brackets, or in Ovid's "/ae, to [".
    |\\?&\#?\w{2,8}; | \\. | \([^(){}]*+\) | \[[^\[\]{}]*+\] | /[a-z]{2}(?:,\ ?[a-z]{2})++(?=\ \[)
    """,
    re.VERBOSE,
)
# Headings on one line are set apart by a star, by Ovid's qualifiers, or by a qualifier and a comma.
_NEXT_HEADING = re.compile(r",? (?=\*[A-Z][a-z])(?<!/ )|, (?=\*[A-Z])|(?<=[a-z]{3}\]),? (?=[*A-Z])")
_AFTER_QUALIFIER = re.compile(r"(/\*?[a-z][a-z &]++), (?=[A-Z])")
# What may be a star or a qualifier, and not a part of "A*", "*-algebra" or "Physics/Chemistry".
_STAR_OR_QUALIFIER = re.compile(
    r"""^\*[\w("]|/ ?\*|[a-z]{3}\*$|\]$|^[^A-Z/]*+[A-Z].*/ ?(?:[a-z]{4}|$)"""
)


def split_list(text: str, separator: str) -> list[str]:
    """Split a list of keywords at a comma, a semicolon or a line feed that is outside braces."""
    if separator not in text:
        return [text]
    parts, start, depth = [], 0, 0
    for mark in _LIST_MARK.finditer(text):
        if mark[0] == "{":
            depth += 1
        elif mark[0] == "}":
            depth = max(0, depth - 1)
        elif mark[0] == separator and depth == 0:
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [*parts, text[start:]]


def plain_keywords(written: Iterable[str]) -> list[str]:
    """Distinct keywords, with their commas and semicolons, and without stars and qualifiers."""
    headings = []
    for keyword in written:
        headings += _split_headings(_restore_separators(keyword.strip()))
    return fields.distinct(headings)


def hide_separators(keyword: str, separators: str) -> str:
    """The keyword with a lookalike in place of each of `separators`."""
    for separator in separators:
        keyword = keyword.replace(separator, _LOOKALIKES[separator])
    return keyword


def _restore_separators(keyword: str) -> str:
    if keyword.isascii():
        return keyword
    return _COMMA_LOOKALIKE.sub(",", keyword).replace(_LOOKALIKES[";"], ";")


def _split_headings(keyword: str) -> list[str]:
    """The plain headings in "*Rain/ae [Adverse Effects] *Soil". Any other keyword stays whole."""
    if ("*" not in keyword and "/" not in keyword and "[" not in keyword) or "://" in keyword:
        return [keyword]
    if "*" in keyword:
        parts = _NEXT_HEADING.split(_AFTER_QUALIFIER.sub(r"\1, *", keyword))
    elif "/" in keyword:
        parts = _NEXT_HEADING.split(keyword)
    else:
        parts = [keyword]
    return [main_heading(part) if _STAR_OR_QUALIFIER.search(part) else part for part in parts]


# Writing tags as keywords

_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufeff]+")


class Template(NamedTuple):
    """A record's text, cut where new keywords go. Papers store its fields in this order."""

    head: str  # the text before the cut
    opening: str  # before the new keywords, if there are any
    separator: str  # between them
    closing: str  # after them
    tail: str  # the text after the cut
    written: Sequence[str] = ()  # the keywords that the record has already, as it has them
    prefixes: Sequence[str] = ()  # those of which it has a note

    def fill(self, keywords: Iterable[str], escape: Callable[[str], str]) -> bytes:
        """The record, with those of the keywords that it lacks in any letter case."""
        seen = {"", *map(_comparable, [*self.written, *plain_keywords(self.written)])}
        new_keywords = []
        for keyword in map(one_line, keywords):
            key = _comparable(keyword)
            if key not in seen:
                seen.add(key)
                new_keywords.append(escape(keyword))
        if not new_keywords:
            return (self.head + self.tail).encode()
        added = self.opening + self.separator.join(new_keywords) + self.closing
        return (self.head + added + self.tail).encode()


class Syntax(NamedTuple):
    """How a format's records are changed.

    Attributes:
        name: The key under which a paper keeps its record.
        escape: From a keyword to its text in a record.
        rewrite: From a record to one without the keywords that a function picks, and with a note
            of just the given prefixes. It changes only the template's text.
    """

    name: str
    escape: Callable[[str], str]
    rewrite: Callable[[Template, Callable[[str], bool], Sequence[str]], Template]


def keep_template(paper: Paper, syntax: str, template: Template) -> None:
    """Store a paper's record with the paper. `syntax` is "ris" or "bibtex"."""
    paper.extra[KEPT_RECORD] = {syntax: list(template)}


def kept_template(paper: Paper, syntax: str) -> Template | None:
    with suppress(KeyError, TypeError):  # another file's field may have the same name
        template = Template(*paper.extra[KEPT_RECORD][syntax])
        *texts, written, prefixes = template
        if all(type(part) is str for part in (*texts, *written, *prefixes)):
            return template
    return None


def encode_record(
    paper: Paper,
    tagged: TaggedPaper,
    syntax: Syntax,
    new_template: Callable[[Paper], Template],
    prefix: str | None,
) -> bytes:
    """A paper's kept or new record, with its likely tags among the keywords.

    They replace the earlier tags with the same prefix. A kept record loses its rejected keywords.
    """
    names = [one_line(tag.name or tag.id) for tag in tagged.likely_tags]
    template = kept_template(paper, syntax.name)
    paper_keywords = [] if template else _paper_keywords(paper)
    template = template or new_template(paper)
    if rejected := set(map(_comparable, paper.rejected)):

        def is_rejected(keyword: str) -> bool:
            headings = set(map(_comparable, plain_keywords([keyword])))
            return _comparable(keyword) in rejected or (bool(headings) and headings <= rejected)

        template = _rewritten(template, syntax, is_rejected, template.prefixes)
    if prefix:
        if has_prefix(prefix, [TAG_PREFIX, *template.prefixes]):
            template = _rewritten(template, syntax, _starting_with([prefix]), template.prefixes)
        else:
            _check_prefix_is_free(prefix, [*template.written, *paper_keywords], paper)
            if names:
                noted = [*template.prefixes, prefix.rstrip()]
                template = _rewritten(template, syntax, _starting_with([]), noted)
        names = [prefix + name for name in names]
    return template.fill(paper_keywords + names, syntax.escape)


def without_tags(template: Template, syntax: Syntax, prefixes: Sequence[str]) -> Template:
    """A record without the keywords that have these prefixes, and without its notes of them."""
    noted = [prefix for prefix in template.prefixes if not has_prefix(prefix, prefixes)]
    return _rewritten(template, syntax, _starting_with(prefixes), noted)


def _starting_with(prefixes: Sequence[str]) -> Callable[[str], bool]:
    return lambda keyword: has_prefix(keyword, prefixes)


def _rewritten(
    template: Template, syntax: Syntax, is_unwanted: Callable[[str], bool], prefixes: Sequence[str]
) -> Template:
    kept = [keyword for keyword in template.written if not is_unwanted(keyword)]
    if len(kept) == len(template.written) and list(prefixes) == list(template.prefixes):
        return template
    return syntax.rewrite(template, is_unwanted, prefixes)._replace(written=kept, prefixes=prefixes)


def _check_prefix_is_free(prefix: str, keywords: Iterable[str], paper: Paper) -> None:
    """Once the record had a note of the prefix, such a keyword would be removed with the tags."""
    if taken := next(filter(_starting_with([prefix]), keywords), None):
        raise PapertagError(
            Option("prefix", prefix),
            f": the record {paper.id!r} has the keyword {taken!r}, and no note that papertag wrote "
            "it. Choose another prefix. If they are old tags, take them out first with papertag "
            "untag, and name the prefix there",
        )


def one_line(text: str) -> str:
    """The text with one space in place of each run of blanks and control characters."""
    return _BLANKS.sub(" ", text).strip()


def _comparable(keyword: str) -> str:
    return hide_separators(one_line(keyword), ",;").casefold()


def _paper_keywords(paper: Paper) -> list[str]:
    """The keywords of a new record, before any tags: the labels' names, then the authors' words."""
    names = paper.extra.get("label_names", {})
    keywords = [names.get(label, label) for label in paper.labels or ()]
    keywords += paper.keywords
    set_aside = paper.extra.get("author_keywords")  # by `LabelChoice`
    if type(set_aside) is list:
        keywords += map(str, set_aside)
    return keywords


# The other fields of a new record

_MOST_GIVEN_NAMES = 6


class WorkType(NamedTuple):
    ris: str
    bibtex: str


# By a pattern for the type's names in any format.
_WORK_TYPES = {
    r"(?i)chap|incollection|inbook|book.?section": WorkType("CHAP", "incollection"),
    r"(?i)conf|cpaper|proceedings": WorkType("CONF", "inproceedings"),
    r"(?i)thes|dissertation": WorkType("THES", "phdthesis"),
    r"(?i)^(rprt|(tech)?report)$": WorkType("RPRT", "techreport"),
    r"(?i)^(book|monograph)$": WorkType("BOOK", "book"),
}


def work_type(paper: Paper) -> WorkType:
    for pattern, known_type in _WORK_TYPES.items():
        if re.search(pattern, detail(paper, "type") or ""):
            return known_type
    return WorkType("JOUR", "article") if paper.venue else WorkType("GEN", "misc")


def detail(paper: Paper, name: str) -> str | None:
    """An extra field such as "volume", if it is a text or a number."""
    value = paper.extra.get(name)
    return str(value) if type(value) in (str, int) else None


def issn(paper: Paper) -> str | None:
    """The venue's key, if that is an ISSN."""
    key = paper.venue.id if paper.venue else ""
    return key if re.fullmatch(r"\d{4}-\d{3}[\dX]", key) else None


def author_names(paper: Paper) -> list[tuple[str, str]]:
    """Each named author's family and given names. An organisation has no given name."""
    names = []
    for author in paper.authors:
        if name := one_line(author.name or ""):
            parts = _split_name(author) or _split_name(identifiers.written_author(name))
            names.append(parts or (name, ""))
    return names


def _split_name(author: Entity | None) -> tuple[str, str] | None:
    """A name does not show where its family name starts, but the key that was made from it does."""
    if author is None:
        return None
    words = one_line(author.name or "").split()
    for cut in range(min(len(words), _MOST_GIVEN_NAMES)):
        family, given = " ".join(words[cut:]), " ".join(words[:cut])
        guess = identifiers.author(family, given)
        if guess and guess.id == author.id:
            return family, given
    return None
