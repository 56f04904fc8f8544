"""Papers from BibTeX and BibLaTeX."""

import logging
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator

from bibtexparser.middlewares.names import split_multiple_persons_names

from papertag.core import identity
from papertag.core.errors import counted, some
from papertag.core.paper import Entity, Paper
from papertag.formats.exports import common, keywords, latex
from papertag.formats.exports.bibtex_entries import Entries, Entry, split
from papertag.formats.exports.keywords import Template
from papertag.formats.source import Source, name_of

log = logging.getLogger(__name__)

LABELS = "keywords"
MAX_CROSSREF_DISTANCE = 50_000  # entries

_INHERITED = ("author", "booktitle", "journal", "journaltitle", "year", "date", "issn", "publisher")
_NOT_LATEX = ("doi", "url", "file", "eprint", "pages", "biburl", "crossref")
_KEYWORDS = ("keywords", "keyword", "author_keywords", "author-keywords")


def read_papers(source: Source) -> Iterator[Paper]:
    uses, repeated = Counter[str](), []
    for number, entry in enumerate(_inheriting(Entries(source), source), 1):
        paper = _paper(entry, source.made_up_id(number))
        key, paper.id = paper.id, common.unused(paper.id, uses)
        if paper.id != key:
            repeated.append(paper.id)
        if source.options.keep_records:
            keywords.keep(paper, "bibtex", _template(entry))
        yield paper
    _warn(source, "%s has %s with a key used before, so the id gains a number: %s", repeated)


def _warn(source: Source, message: str, keys: list[str]) -> None:
    if keys:
        log.warning(message, name_of(source.path), counted(len(keys), "record"), some(keys))


def _inheriting(entries: Iterable[Entry], source: Source) -> Iterator[Entry]:
    """In file order. An entry waits for the one that its crossref names, which often comes last."""
    parents: dict[str, dict[str, list[str]]] = {}
    recent, waiting, orphans = deque[str](), deque[Entry](), []

    def released() -> Entry:
        entry = waiting.popleft()
        if (parent := _parent(entry)) in parents:
            entry.values = parents[parent] | entry.values
        elif parent:
            orphans.append(entry.key)
        return entry

    for entry in entries:
        if (key := entry.key.lower()) not in parents:
            parents[key] = _passed_on(entry)
            recent.append(key)
        waiting.append(entry)
        while waiting and (
            len(waiting) > MAX_CROSSREF_DISTANCE or (_parent(waiting[0]) or key) in parents
        ):
            yield released()
        if len(recent) > 2 * MAX_CROSSREF_DISTANCE:
            del parents[recent.popleft()]
    while waiting:
        yield released()
    _warn(source, "%s has %s whose crossref was not found: %s", orphans)


def _parent(entry: Entry) -> str:
    return entry.values.get("crossref", [""])[0].strip().lower()


def _passed_on(entry: Entry) -> dict[str, list[str]]:
    """An entry's title is the title of the book that its parts are in."""
    inherited = {name: entry.values[name] for name in _INHERITED if name in entry.values}
    return {"booktitle": entry.values.get("title", [])} | inherited


def _paper(entry: Entry, made_id: str) -> Paper:
    values = common.Values()
    for name, written in entry.values.items():
        if name not in ("author", "label_names", *_KEYWORDS):
            for value in written:
                plain = re.sub(r"[{}]|\\(?=[_%&#])", "", value) if name in _NOT_LATEX else None
                values.add(name, plain or latex.decode(value))
    links = [url for url in values.get("url", ()) if "doi.org/" in url]
    doi = next(filter(None, map(identity.doi, values.all("doi") + links)), None)
    names = split_multiple_persons_names(" and ".join(entry.values.get("author", ())))
    paper = Paper(
        entry.key or doi or made_id,
        ": ".join(filter(None, [values.first("title"), values.first("subtitle")])) or None,
        values.text("abstract"),
        doi=doi,
        year=values.year("year", "date"),
        venue=identity.venue(
            values.first("journal", "journaltitle", "booktitle"),
            values.get("issn", []) + values.get("eissn", []),
        ),
        authors=list(filter(None, map(_author, names))),
        references=_references(entry),
        labels=_keywords(entry, *_KEYWORDS) or None,
    )
    values.all("cited-references")
    if paper.year:
        values.all("year")
    paper.extra = {"type": entry.kind} | values.named({"number": "issue", "type": "genre"})
    paper.extra |= values.named({name: name for name in values})
    if "pages" in paper.extra:
        paper.extra["pages"] = paper.extra["pages"].replace("--", "-")
    return paper


def _author(name: str) -> Entity | None:
    if name == "others":
        return None
    parts = split(name, ",")
    if len(parts) == 1:
        *first, last = split(" ".join(name.split()), " ")
        if not last.startswith("{") or not last.endswith("}"):
            return identity.written_author(latex.decode(name))
        parts = [last, " ".join(first)]  # braces hold a family name or an organisation together
    family, *rest = map(latex.decode, parts)
    # BibTeX's order is "Family, Jr, Given", but Scopus puts the suffix last.
    given = [part for part in rest if identity.name_key(part) not in ("", "jr", "sr", "ii", "iii")]
    return identity.author(family, (given or rest)[-1])


def _references(entry: Entry) -> list[str]:
    """Web of Science lists them one a line."""
    cited = "\n".join(entry.values.get("cited-references", ())).splitlines()
    return common.distinct(identity.doi(re.sub(r"[{}\\]|\]\.?$", "", line)) for line in cited)


def _separator(written: str) -> str:
    return ";" if len(split(written, ";")) > 1 else ","


def _keywords(entry: Entry, *names: str) -> list[str]:
    lists = (written for name in names for written in entry.values.get(name, ()))
    if "unique-id" in entry.values:  # Web of Science, which may double the braces around a value
        lists = (re.sub(r"[{}]", "", each) for each in lists)
    return common.distinct(
        latex.decode(keyword) for each in lists for keyword in split(each, _separator(each))
    )


def _template(entry: Entry) -> Template:
    cut, opening, separator, closing = entry.end, ",\n  keywords = {", ", ", "}"
    if "keywords" in entry.spans:
        start, cut = entry.spans["keywords"]
        written = entry.values["keywords"][-1].strip()
        separator = "; " if "unique-id" in entry.values else _separator(written) + " "
        opening = separator if written and not written.endswith(separator[0]) else ""
        if entry.text.endswith(("}", '"'), start, cut):
            cut, closing = cut - 1, ""
        else:  # a macro, or nothing
            opening = (" # {" if cut > start else "{") + opening
    existing = _keywords(entry, "keywords", "keyword")
    return Template(entry.text[:cut], opening, separator, closing, entry.text[cut:], existing)
