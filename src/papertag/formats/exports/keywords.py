"""Tags as keywords: a record with a gap for them, and what a new record says about a paper."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from papertag.core import identity
from papertag.core.paper import Entity, Paper
from papertag.core.suggestions import TaggedPaper

_KEPT = "original_record"
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufeff]+")
_MOST_GIVEN_NAMES = 6

# Kinds of work: the type in RIS and in BibTeX, and a pattern for its names in other formats.
_KINDS = [
    ("CHAP", "incollection", r"(?i)chap|incollection|inbook|book.?section"),
    ("CONF", "inproceedings", r"(?i)conf|cpaper|proceedings"),
    ("THES", "phdthesis", r"(?i)thes|dissertation"),
    ("RPRT", "techreport", r"(?i)^(rprt|(tech)?report)$"),
    ("BOOK", "book", r"(?i)^(book|monograph)$"),
]


class Template(NamedTuple):
    """A record's text, cut where new keywords go. `keywords` are those that it has already."""

    head: str
    opening: str
    separator: str
    closing: str
    tail: str
    keywords: list[str]

    def filled(self, names: Iterable[str], escape: Callable[[str], str]) -> bytes:
        known = {one_line(keyword).casefold() for keyword in self.keywords} | {""}
        new = []
        for name in map(one_line, names):
            if name.casefold() not in known:
                known.add(name.casefold())
                new.append(escape(name))
        added = self.opening + self.separator.join(new) + self.closing if new else ""
        return (self.head + added + self.tail).encode()


def keep(paper: Paper, syntax: str, template: Template) -> None:
    paper.extra[_KEPT] = {syntax: list(template)}


def kept(paper: Paper, syntax: str) -> Template | None:
    """The record that the paper was read from, if it was kept and is in this syntax."""
    with suppress(KeyError, TypeError):  # another file's field may have the same name
        template = Template(*paper.extra[_KEPT][syntax])
        if all(type(part) is str for part in (*template[:-1], *template.keywords)):
            return template
    return None


def one_line(text: str) -> str:
    return _BLANKS.sub(" ", text).strip()


def tag_names(tagged: TaggedPaper) -> list[str]:
    return [tag.name or tag.id for tag in tagged.tags]


def own_keywords(paper: Paper) -> list[str]:
    names = paper.extra.get("label_names", {})
    others = paper.extra.get("keywords")
    labels = [names.get(label, label) for label in paper.labels or ()]
    return labels + (list(map(str, others)) if type(others) is list else [])


def detail(paper: Paper, name: str) -> str | None:
    value = paper.extra.get(name)
    return str(value) if type(value) in (str, int) else None


def issn(paper: Paper) -> str | None:
    """The venue's key, if that is an ISSN."""
    key = paper.venue.id if paper.venue else ""
    return key if re.fullmatch(r"\d{4}-\d{3}[\dX]", key) else None


def kind(paper: Paper) -> tuple[str, str]:
    """The paper's type in RIS and in BibTeX."""
    for ris, bibtex, pattern in _KINDS:
        if re.search(pattern, detail(paper, "type") or ""):
            return ris, bibtex
    return ("JOUR", "article") if paper.venue else ("GEN", "misc")


def names(paper: Paper) -> list[tuple[str, str]]:
    """Each named author's family and given names. An organisation has no given name."""
    return [
        _parts(author) or _parts(identity.written_author(name)) or (name, "")
        for author in paper.authors
        if (name := one_line(author.name or ""))
    ]


def _parts(author: Entity | None) -> tuple[str, str] | None:
    """A name does not show where its family name starts, but the key that was made from it does."""
    words = one_line(author.name or "").split() if author else []
    for cut in range(min(len(words), _MOST_GIVEN_NAMES)):
        family, given = " ".join(words[cut:]), " ".join(words[:cut])
        if author and (guess := identity.author(family, given)) and guess.id == author.id:
            return family, given
    return None
