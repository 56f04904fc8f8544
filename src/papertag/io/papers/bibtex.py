"""BibTeX and BibLaTeX: reading papers from entries, and writing tags as their keywords."""

import logging
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from urllib.parse import quote

from bibtexparser.middlewares.names import split_multiple_persons_names

from papertag.data import identifiers
from papertag.data.corpus import Paper
from papertag.data.identifiers import Entity
from papertag.errors import format_count, format_examples
from papertag.io import fields, prefixes
from papertag.io.papers import keywords
from papertag.io.papers.bibtex_syntax import (
    Entry,
    from_latex,
    parse_entry,
    read_entries,
    split_outside_braces,
    to_latex,
)
from papertag.io.papers.keywords import Syntax, Template
from papertag.io.papers.tagged_text import TagValues
from papertag.io.source import InputFile, input_name
from papertag.io.tags.options import RecordPairs, WriteOptions

log = logging.getLogger(__name__)

MAX_CROSSREF_DISTANCE = 50_000  # entries

# What an entry inherits through its crossref. The fields in one group say the same thing.
_INHERITED = (
    ("author",),
    ("booktitle", "journal", "journaltitle"),
    ("year", "date"),
    ("issn",),
    ("publisher",),
)
_VERBATIM_FIELDS = ("doi", "url", "file", "eprint", "pages", "biburl", "crossref")
_VERBATIM_ESCAPES = re.compile(r"[{}]|\\(?=[_%&#])")
_OUTER_BRACES = re.compile(r"\A\{((?:[^{}]|\{[^{}]*+\})*+)\}")
_TAG_FIELDS = ("keywords", "keyword")  # those that reference managers read
_KEYWORD_FIELDS = (*_TAG_FIELDS, "author_keywords", "author-keywords")
_PREFIX_FIELD = "papertag-prefixes"
_NAME_SUFFIXES = ("", "jr", "sr", "ii", "iii")


def read_papers(source: InputFile) -> Iterator[Paper]:
    entries = _resolve_crossrefs(read_entries(source), source)
    for entry, made_up_id in zip(entries, source.made_up_ids(), strict=False):
        paper = _paper(entry, made_up_id)
        if source.options.keep_records:
            keywords.keep_template(paper, SYNTAX.name, _template(entry))
        yield paper


def _resolve_crossrefs(entries: Iterable[Entry], source: InputFile) -> Iterator[Entry]:
    """The entries in file order, each with the fields that it inherits through its crossref.

    An entry waits for its parent, which often comes last, and the entries after it wait too.
    """
    inheritable: dict[str, dict[str, list[str]]] = {}  # by the parent's key
    remembered_keys = deque[str]()
    waiting = deque[Entry]()
    orphans = []

    def can_release_next() -> bool:
        parent = _parent_key(waiting[0])
        return not parent or parent in inheritable or len(waiting) > MAX_CROSSREF_DISTANCE

    def release_next() -> Entry:
        entry = waiting.popleft()
        parent = _parent_key(entry)
        if parent and parent != entry.key.lower():
            if parent in inheritable:
                entry.values = _with_inherited(entry.values, inheritable[parent])
            else:
                orphans.append(entry.key)
        return entry

    for entry in entries:
        key = entry.key.lower()
        if key not in inheritable:
            inheritable[key] = _inheritable_fields(entry)
            remembered_keys.append(key)
        waiting.append(entry)
        while waiting and can_release_next():
            yield release_next()
        if len(remembered_keys) > 2 * MAX_CROSSREF_DISTANCE:
            del inheritable[remembered_keys.popleft()]
    while waiting:
        yield release_next()
    if orphans:
        log.warning(
            "%s has %s whose crossref was not found: %s",
            input_name(source.path),
            format_count(len(orphans), "record"),
            format_examples(orphans),
        )


def _parent_key(entry: Entry) -> str:
    return entry.values.get("crossref", [""])[0].strip().lower()


def _inheritable_fields(entry: Entry) -> dict[str, list[str]]:
    """An entry's title is the title of the book that its parts are in."""
    names = (name for group in _INHERITED for name in group if name in entry.values)
    inherited = {name: entry.values[name] for name in names}
    return {"booktitle": entry.values.get("title", [])} | inherited


def _with_inherited(
    values: dict[str, list[str]], parent_values: dict[str, list[str]]
) -> dict[str, list[str]]:
    """An entry with a date takes no year from its parent, since that would win over the date."""
    inherited: dict[str, list[str]] = {}
    for group in _INHERITED:
        if values.keys().isdisjoint(group):
            inherited |= {name: parent_values[name] for name in group if name in parent_values}
    return inherited | values


def _paper(entry: Entry, made_up_id: str) -> Paper:
    values = _plain_values(entry)
    doi = values.take_doi(["doi"], ["url", "ee", "howpublished", "note"])
    titles = [values.take_first("title"), values.take_first("subtitle")]
    issns = values.get("issn", []) + values.get("eissn", [])
    people = " and ".join(entry.values.get("author", ())).replace("\xa0", " ")
    written = _keywords_in(entry, _KEYWORD_FIELDS)
    paper = Paper(
        entry.key or doi or made_up_id,
        ": ".join(filter(None, titles)) or None,
        values.take_text("abstract"),
        language=values.take_joined("language", "langid"),
        doi=doi,
        year=values.year("year", "date"),
        venue=identifiers.venue(values.take_first("journal", "journaltitle", "booktitle"), issns),
        authors=list(filter(None, map(_author, split_multiple_persons_names(people)))),
        references=_references(entry),
        keywords=keywords.plain_keywords(
            prefixes.without_prefixed(written, _noted_prefixes(entry))
        ),
    )
    values.pop("cited-references", None)
    if paper.year:
        values.pop("year", None)
    paper.extra = {"type": entry.type} | values.take_named({"number": "issue", "type": "genre"})
    paper.extra |= values.take_rest()
    if "pages" in paper.extra:
        paper.extra["pages"] = paper.extra["pages"].replace("--", "-")
    return paper


def _plain_values(entry: Entry) -> TagValues:
    """The fields as plain text, but for the lists, whose braces are needed to split them."""
    values = TagValues()
    for name, written_values in entry.values.items():
        if name in ("author", "label_names", _PREFIX_FIELD, *_KEYWORD_FIELDS):
            continue
        for written in written_values:
            verbatim = _VERBATIM_ESCAPES.sub("", written) if name in _VERBATIM_FIELDS else None
            values.add(name, verbatim or from_latex(written))
    return values


def _author(name: str) -> Entity | None:
    if name == "others":
        return None
    parts = split_outside_braces(name, ",")
    if len(parts) == 1:
        *first_words, last_word = split_outside_braces(" ".join(name.split()), " ")
        if not (last_word.startswith("{") and last_word.endswith("}")):
            return identifiers.written_author(from_latex(name))
        # Braces hold a family name or an organisation together.
        parts = [last_word, " ".join(first_words)]
    family, *rest = map(from_latex, parts)
    # BibTeX's order is "Family, Jr, Given", but Scopus puts the suffix last.
    given = [part for part in rest if identifiers.name_key(part) not in _NAME_SUFFIXES]
    return identifiers.author(family, (given or rest)[-1])


def _references(entry: Entry) -> list[str]:
    """The DOIs of the cited works, which Web of Science lists one a line."""
    lines = "\n".join(entry.values.get("cited-references", ())).splitlines()
    return fields.distinct(identifiers.doi(re.sub(r"[{}\\]|\]\.?$", "", line)) for line in lines)


def _keywords_in(entry: Entry, field_names: Iterable[str]) -> list[str]:
    """The keywords in these fields, as text."""
    written_keywords = []
    for name in field_names:
        for written in entry.values.get(name, ()):
            if _is_from_web_of_science(entry):  # which may double the braces around a value
                written = _OUTER_BRACES.sub(r"\1", written)
            lines = keywords.split_list(written, "\n") if _has_one_a_line(written) else [written]
            separator = _keyword_separator(entry, written)
            for line in lines:
                written_keywords += keywords.split_list(line, separator)
    return fields.distinct(map(from_latex, written_keywords))


def _noted_prefixes(entry: Entry) -> list[str]:
    return fields.distinct(
        map(from_latex, ",".join(entry.values.get(_PREFIX_FIELD, ())).split(","))
    )


def _is_from_web_of_science(entry: Entry) -> bool:
    return "unique-id" in entry.values


def _has_one_a_line(written: str) -> bool:
    """EndNote gives each keyword a line. A wrapped list is indented, or full of separators."""
    lines = written.strip().split("\n")
    if len(lines) == 1 or any(line[:1].isspace() or line.endswith(",") for line in lines):
        return False
    with_separators = sum("," in line or ";" in line for line in lines[:-1])
    return 2 * with_separators < len(lines) or any(line.startswith("*") for line in lines[1:])


def _keyword_separator(entry: Entry, written: str) -> str:
    if _is_from_web_of_science(entry) or len(keywords.split_list(written, ";")) > 1:
        return ";"
    return ";" if _has_one_a_line(written) else ","


# Writing

_NEW_KEYWORDS_FIELD = ",\n  keywords = {"
_DELIMITED = re.compile(r'(?s)(\s*[{"])(.*)([}"]\s*)')
_VENUE_FIELDS = {"article": "journal", "phdthesis": "school", "techreport": "institution"}
_EXTRA_NAMES = {"volume": "volume", "number": "issue", "publisher": "publisher"}


def encode_tagged(pairs: RecordPairs, options: WriteOptions) -> Iterator[bytes]:
    """Each paper's entry, with its tags in the field `keywords`."""
    key_uses = Counter[str]()
    for paper, tagged in pairs:
        # A kept entry has its own key, which is counted so that no new entry takes it.
        key = _unused_key(re.sub(r"[^\w:./+-]", "_", paper.id), key_uses)
        new_template = partial(_new_template, key=key)
        yield keywords.encode_record(paper, tagged, SYNTAX, new_template, options.prefix)


def _template(entry: Entry) -> Template:
    """Tags join the last field of keywords, since Zotero lets each replace the one before it."""
    existing = _keywords_in(entry, _TAG_FIELDS), _noted_prefixes(entry)
    tag_fields = [name for name in _TAG_FIELDS if name in entry.spans]
    if not tag_fields:
        head, tail = entry.text[: entry.end], entry.text[entry.end :]
        return Template(head, _NEW_KEYWORDS_FIELD, ", ", "}", tail, *existing)
    last_field = max(tag_fields, key=lambda name: entry.spans[name])
    start, end = entry.spans[last_field]
    written = entry.values[last_field][-1].strip()
    mark = _keyword_separator(entry, written)
    separator = mark + " "
    opening = separator if written and not written.endswith(mark) else ""
    if entry.text.endswith(("}", '"'), start, end):
        cut, closing = end - 1, ""  # inside the closing delimiter
    else:  # a macro, or nothing
        cut, closing = end, "}"
        opening = (" # {" if end > start else "{") + opening
    return Template(entry.text[:cut], opening, separator, closing, entry.text[cut:], *existing)


def _rewrite(
    template: Template, is_unwanted: Callable[[str], bool], noted: Sequence[str]
) -> Template:
    entry = parse_entry(template.head + template.tail)
    for name in _TAG_FIELDS:
        if name in entry.spans:
            entry = _with_value(entry, name, _value_without(entry, name, is_unwanted))
    note = f"{{{', '.join(map(to_latex, noted))}}}" if noted else ""
    if _PREFIX_FIELD in entry.spans:
        entry = _with_value(entry, _PREFIX_FIELD, note)
    elif note:
        field = f",\n  {_PREFIX_FIELD} = {note}"
        entry = parse_entry(entry.text[: entry.end] + field + entry.text[entry.end :])
    return _template(entry)


def _value_without(entry: Entry, name: str, is_unwanted: Callable[[str], bool]) -> str:
    """A field of keywords as it was written, but for the unwanted ones. Empty if none is left."""
    whole = entry.values[name][-1]
    separator, has_one_a_line = _keyword_separator(entry, whole), _has_one_a_line(whole)

    def without(text: str, mark: str) -> str:
        kept = []
        for part in keywords.split_list(text, mark):
            rest = without(part, separator) if mark == "\n" else part
            if not part.strip() or (rest.strip() and not is_unwanted(from_latex(rest))):
                kept.append(rest)
        return mark.join(kept)

    parts = []
    for part in split_outside_braces(entry.text[slice(*entry.spans[name])], "#"):
        if delimited := _DELIMITED.fullmatch(part):
            opening, text, closing = delimited.groups()
            rest = without(text, "\n" if has_one_a_line else separator)
            if rest != text:
                part = opening + rest.lstrip() + closing if rest.strip() else ""
        parts.append(part)
    return "#".join(filter(None, parts)).strip()


def _with_value(entry: Entry, name: str, value: str) -> Entry:
    """The entry with another value in a field, or without the field if the value is empty."""
    start, end = entry.spans[name]
    if not value:
        # Back to the comma after the field before it, which ends where its value does.
        earlier_ends = [other for _, other in entry.spans.values() if other < start]
        comma = entry.text.rindex(",", max(earlier_ends, default=0), start)
        if "%" in entry.text[comma:start]:  # a comment stands between them, so the field stays
            value = "{}"
        else:
            start = comma
    return parse_entry(entry.text[:start] + value + entry.text[end:])


def _new_template(paper: Paper, key: str) -> Template:
    entry_type = keywords.work_type(paper).bibtex
    texts = {
        "title": paper.title,
        _VENUE_FIELDS.get(entry_type, "booktitle"): paper.venue.name if paper.venue else None,
        "year": paper.year,
        **{field: keywords.detail(paper, name) for field, name in _EXTRA_NAMES.items()},
        "language": paper.language,
        "issn": keywords.issn(paper),
        "abstract": paper.abstract,
    }
    pages = re.split("-+", keywords.one_line(keywords.detail(paper, "pages") or ""))
    values = {
        "author": " and ".join(_format_author(*name) for name in keywords.author_names(paper)),
        **{name: to_latex(keywords.one_line(str(text or ""))) for name, text in texts.items()},
        "pages": "--".join(map(to_latex, pages)),
        # Styles print these two as they stand, so LaTeX's escapes would spoil them.
        "doi": _format_doi(paper.doi),
        "url": quote(keywords.detail(paper, "url") or "", "/:;?&=#%+@,()<>[]"),
    }
    body = "".join(f",\n  {name} = {{{value}}}" for name, value in values.items() if value)
    return Template(f"@{entry_type}{{{key}{body}", _NEW_KEYWORDS_FIELD, ", ", "}", ",\n}\n\n")


def _unused_key(key: str, uses: Counter[str]) -> str:
    """The key, with a number after it if `uses` has it in any letter case. It is then counted."""
    unused = key
    while uses[unused.lower()]:
        uses[key.lower()] += 1
        unused = f"{key}-{uses[key.lower()]}"
    uses[unused.lower()] = 1
    return unused


def _escape_keyword(keyword: str) -> str:
    """Braces keep a lone bracket from pairing with one in another keyword."""
    latex = to_latex(keywords.hide_separators(keyword, ",;"))
    outside_brackets = re.sub(r"\([^][()]*+\)|\[[^][()]*+\]", "", keyword)
    has_lone_bracket = re.search(r"[][()]", outside_brackets)
    return f"{{{latex}}}" if has_lone_bracket else latex


SYNTAX = Syntax("bibtex", _escape_keyword, _rewrite)


def _format_doi(doi: str | None) -> str | None:
    """Only in a link can a character that BibTeX would trip on be escaped."""
    if doi and re.search(r'[{}\\"\s]', doi):
        return "https://doi.org/" + quote(doi)
    return doi


def _format_author(family: str, given: str) -> str:
    """Braces protect an organisation's name, and a part that holds a comma or "and"."""
    parts = []
    for part in filter(None, (family, given)):
        needs_braces = not given or re.search(r"(?i),|\band\b", part)
        parts.append(f"{{{to_latex(part)}}}" if needs_braces else to_latex(part))
    return ", ".join(parts)
