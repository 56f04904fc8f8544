"""A .txt file of running text, as one paper.

Such a file has no signature, so it is told from exports, tables, lists and logs by its sentences.
"""

import re
from collections.abc import Iterator
from itertools import dropwhile, takewhile
from pathlib import Path

from papertag.data.corpus import Paper
from papertag.io import folders
from papertag.io.papers import headings, sections
from papertag.io.signatures import COLOUR_CODE
from papertag.io.source import InputFile
from papertag.io.tables import delimited

_SAMPLE_LENGTH = 20_000  # characters that are looked at to recognise the format
_MIN_LETTERS = 30
_MIN_LETTER_SHARE = 0.6
_MAX_SENTENCE_LENGTH = 1000  # characters, on average
_FRONT_LINES = 150
_MAX_TITLE_LENGTH = 300
_MAX_TITLE_LINES = 3
_MAX_ABSTRACT_LENGTH = 5000
_MAX_KEYWORDS_LENGTH = 500

_NOT_A_PAPER = re.compile(
    r"(?i)(?:read_?me|licen[cs]e|copying|copyright|notice|changelog|changes|authors|manifest|"
    r"requirements|todo|notes?|log)(?:[._-]\w+)?\.txt"
)
_CONTROL = re.compile(rf"{COLOUR_CODE}|[\0-\x08\x0e-\x1f]")
_SENTENCE_END = re.compile(r"[\w)\]%\"\u201d][.?!](?:\s|$)|[\u3002\u0964]")
# How a line starts or goes on in an export's tagged text, a table, a log, or a program.
_STRUCTURED = re.compile(
    r"[A-Z][A-Z0-9]{1,3} {1,3}- |[A-Z][A-Z0-9] \S|[%=@]\w|\w+ ?= ?\S|\[?\d{4}-\d\d-\d\d|.*\S\t+\S"
)
_LABELLED_TITLE = re.compile(r"(?i)^(?:title ?:|#+ )\s*")
_DOI_LINE = re.compile(r"(?i)(?:doi:? *|https?://(?:dx\.)?doi\.org/)+(10\.\S+)")


def is_plain_text(source: InputFile) -> bool:
    """Whether a file is called .txt, and holds sentences."""
    name = folders.plain_name(source.path)
    if not source.path or not name.lower().endswith(".txt") or source.options.columns:
        return False
    if not source.was_named and (_NOT_A_PAPER.fullmatch(name) or _is_beside_pdf(source.path)):
        return False
    sample = source.head[:_SAMPLE_LENGTH]
    if not delimited.could_be_table(source) or not _is_prose(sample):
        return False  # it starts as XML, JSON or source code does
    lines = [line for line in sample.split("\n") if line.strip()]
    if 2 * sum(1 for line in lines if _STRUCTURED.match(line)) > len(lines):
        return False
    return not _is_table(source, lines)


def _is_beside_pdf(path: Path) -> bool:
    """Whether it is the text of a PDF that is read too, as in DSpace's "paper.pdf.txt"."""
    pdfs = [path.with_suffix(".pdf"), path.with_suffix(".PDF"), path.with_suffix("")]
    return any(pdf.suffix.lower() == ".pdf" and pdf.is_file() for pdf in pdfs)


def _is_prose(sample: str) -> bool:
    printed = len("".join(sample.split()))
    letters = sum(map(str.isalpha, sample))
    if letters < max(_MIN_LETTERS, _MIN_LETTER_SHARE * printed):
        return False
    # A few control characters are left in most text that was copied out of a PDF.
    if len(_CONTROL.findall(sample)) > 2 + printed / 100:
        return False
    return len(_SENTENCE_END.findall(sample)) * _MAX_SENTENCE_LENGTH > printed


def _is_table(source: InputFile, lines: list[str]) -> bool:
    """Whether it has a row of known headings, or a first row of short cells above even rows."""
    if headings.is_known(lines[0].strip('" ')):
        # "Title" or "Abstract" may also head a paper, but no column has wrapped lines.
        has_sections = any(map(sections.is_abstract_heading, lines[1:]))
        is_wrapped = any(line[0].islower() for line in lines[1:])
        return not (has_sections or (is_wrapped and sections.is_abstract_heading(lines[0])))
    if delimited.has_header(source, lambda row: max(headings.score_header(row, {}) - 1, 0)):
        return True
    cells = delimited.guess_headings(source)
    return bool(cells) and all(len(cell.split()) <= 3 for cell in cells)


def read_papers(source: InputFile) -> Iterator[Paper]:
    text = _CONTROL.sub("", source.whole_text())
    lines = [" ".join(line.split()) for line in text.strip().split("\n")]
    if lines[0].lower() in ("title", "title:"):
        lines = list(dropwhile(lambda line: not line, lines[1:]))
    front = lines[:_FRONT_LINES]
    title_lines = _title_lines(front)
    start, end = _abstract_span(front, len(title_lines))
    if start == end and sum(map(len, lines)) <= _MAX_ABSTRACT_LENGTH:
        start, end = len(title_lines), len(lines)  # a short text is its own abstract
    keywords, keyword_lines = _keywords(front, len(title_lines))
    for number in keyword_lines:  # in the text, they would give away labels taken from them
        lines[number] = ""
    abstract = " ".join(" ".join(lines[start:end]).split())
    if heading := sections.abstract_heading(abstract):
        abstract = heading.rest
    doi_lines = filter(None, map(_DOI_LINE.fullmatch, takewhile(_is_before_references, front)))
    yield Paper(
        source.made_up_id(1),
        _LABELLED_TITLE.sub("", " ".join(title_lines)) or None,
        abstract or None,
        body="\n".join(lines[end:]).strip() or None,
        doi=next((line[1] for line in doi_lines), None),
        keywords=keywords,
    )


def _keywords(lines: list[str], first: int) -> tuple[list[str], range]:
    """The first list of keywords from the line `first` on, and the numbers of its lines."""
    for start in range(first, len(lines)):
        rest = sections.after_keywords_heading(lines[start])
        if rest is None:
            continue
        end = start + 1
        if rest:  # the list may be wrapped
            while end < len(lines) and lines[end - 1][-1] in ",;" and _may_be_listed(lines[end]):
                end += 1
        else:  # it stands under its heading, perhaps after an empty line
            if end < len(lines) and not lines[end]:
                end += 1
            while end < len(lines) and _may_be_listed(lines[end]):
                end += 1
        listed = "\n".join([rest, *lines[start + 1 : end]])
        keywords = sections.split_keywords(listed)
        if keywords and (rest or len(listed) <= _MAX_KEYWORDS_LENGTH):
            return keywords, range(start, end)
    return [], range(0)


def _may_be_listed(line: str) -> bool:
    is_heading = sections.is_abstract_heading(line) or sections.starts_other_section(line)
    return bool(line) and not is_heading


def _is_before_references(line: str) -> bool:
    return not sections.is_references_heading(line)


def _title_lines(lines: list[str]) -> list[str]:
    """The lines at the top, if they are short and are not the start of a paragraph."""
    top = list(takewhile(lambda line: line and not sections.is_abstract_heading(line), lines))
    if top and _LABELLED_TITLE.match(top[0]):
        return top[:1]
    # A wrapped title goes on in lower case, where the authors or the text would not.
    title = top[:1] + list(takewhile(lambda line: line[0].islower(), top[1:]))
    text = " ".join(title)
    is_short = len(title) <= _MAX_TITLE_LINES and len(text) <= _MAX_TITLE_LENGTH
    starts_paragraph = len(top) > len(title) and (text.endswith((".", ",")) or ". " in text)
    return title if is_short and not starts_paragraph and len(title) < len(lines) else []


def _abstract_span(lines: list[str], first: int) -> tuple[int, int]:
    """The lines from an abstract's heading to its end. The span is empty if there is none."""
    numbers = range(first, len(lines))
    start = next((n for n in numbers if sections.is_abstract_heading(lines[n])), None)
    if start is None or any(map(sections.is_introduction, lines[first:start])):
        return first, first
    length = 0
    first_gap = None
    for end in range(start + 1, len(lines)):
        length += len(lines[end - 1])
        if length > _MAX_ABSTRACT_LENGTH:
            return start, first_gap or end
        if sections.starts_other_section(lines[end]) and length > _MIN_LETTERS:
            return start, end
        if not lines[end] and length > _MIN_LETTERS:
            first_gap = first_gap or end
    return start, first_gap or len(lines)
