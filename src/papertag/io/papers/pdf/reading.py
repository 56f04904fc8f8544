"""A PDF as one paper: its front matter, its body, and the DOIs in its list of references."""

import logging
import re
from collections import Counter
from collections.abc import Iterator

from papertag.data import identifiers
from papertag.data.corpus import Paper
from papertag.errors import InputError, PapertagError
from papertag.io.papers import sections
from papertag.io.papers.pdf import details
from papertag.io.papers.pdf.abstract import Abstract, find_abstract
from papertag.io.papers.pdf.document import Document, open_document
from papertag.io.papers.pdf.layout import Hyphenation, Line, plain_characters
from papertag.io.papers.pdf.title import Title, find_authors, find_title
from papertag.io.source import InputFile, input_name

log = logging.getLogger(__name__)

MAX_BYTES = 250_000_000

_PAGES_CHECKED = 5
_EDGE_LINES = 3  # at each end of a page's text, among which its running heads are
_MAX_STAMP_LENGTH = 300  # characters that a library prints on each page of a scan
_DIGITS = re.compile(r"\d+")
_OCR = "Add a layer of text with an OCR program, such as OCRmyPDF"


def read_papers(source: InputFile) -> Iterator[Paper]:
    try:
        with open_document(_content(source)) as document:
            paper = _paper(document, source.made_up_id(1))
            if _is_scan_with_cover(document):
                name = input_name(source.path)
                log.warning("%s is a scan but for its first page. %s.", name, _OCR)
    except PapertagError as error:
        if isinstance(error, InputError):  # the file itself could not be read
            raise
        source.reject(error.message)
    else:
        yield paper  # only now, so that a slow consumer does not keep other threads from PDFium


def _content(source: InputFile) -> bytes:
    """All the bytes, since a PDF's index is at its end."""
    blocks = []
    size = 0
    for block in source.blocks:
        size += len(block)
        if size > MAX_BYTES:
            raise PapertagError(f"this PDF is larger than the limit of {MAX_BYTES // 10**6} MB")
        blocks.append(block)
    return b"".join(blocks)


def _paper(document: Document, made_up_id: str) -> Paper:
    texts = _without_running_heads([plain_characters(text) for text in document.texts])
    _check_has_text(document, texts)
    hyphenation = Hyphenation("\n".join(texts))
    title = find_title(document, hyphenation)
    abstract = find_abstract(document, title, hyphenation)
    title_page = title.page if title else document.page(0)
    # The title's page comes first, since a cover sheet may have a DOI and a date of its own.
    front_pages = [title_page, *([abstract.page] if abstract else []), document.page(0)]
    front_pages = list(dict.fromkeys(front_pages))
    doi = details.find_doi(document, front_pages, title.text if title else None)
    keywords, keyword_lines = details.find_keywords(front_pages, hyphenation)
    _remove_front_matter(texts, title, abstract, keyword_lines)
    body, reference_list = _split_at_references("\n\n".join(filter(None, texts)))
    authors = map(identifiers.written_author, find_authors(title) if title else [])
    arxiv_id = details.find_arxiv_id(document)
    return Paper(
        made_up_id,
        title.text if title else None,
        abstract.text if abstract else None,
        body=hyphenation.mend(body).strip() or None,
        doi=doi,
        year=details.find_year(document, title_page),
        venue=identifiers.venue(details.find_venue(document, title_page)),
        authors=list(filter(None, authors)),
        references=[
            cited for cited in dict.fromkeys(details.dois_in(reference_list)) if cited != doi
        ],
        keywords=keywords,
        extra={"arxiv_id": arxiv_id} if arxiv_id else {},
    )


def _check_has_text(document: Document, texts: list[str]) -> None:
    """Refuse a scan, even one with a library's stamp on it, and fonts that cannot be read."""
    printed = "".join("".join(document.texts[:_PAGES_CHECKED]).split())
    if len(printed) > _MAX_STAMP_LENGTH and sum(map(str.isalpha, printed)) < 0.15 * len(printed):
        raise PapertagError(f"the fonts of this PDF do not say which letters they print. {_OCR}")
    if max(map(len, texts)) < _MAX_STAMP_LENGTH and document.is_picture(len(texts) // 2):
        raise PapertagError(f"this PDF is a scan, with pictures of pages and no text. {_OCR}")
    if not any(character.isalpha() for text in texts for character in text):
        raise PapertagError(f"this PDF has no text, so it is blank or a scan. {_OCR}")


def _is_scan_with_cover(document: Document) -> bool:
    """Whether only the first page has text, as where an archive has put a cover sheet on a scan."""
    later = document.texts[1:]
    return bool(later) and max(map(len, later)) < _MAX_STAMP_LENGTH and document.is_picture(1)


def _without_running_heads(texts: list[str]) -> list[str]:
    """The pages without the lines at their edges that recur, but for their numbers."""
    pages = [[line.strip() for line in text.split("\n") if line.strip()] for text in texts]
    counts = Counter(
        pattern
        for lines in pages
        for pattern in {
            _DIGITS.sub("0", line) for line in lines[:_EDGE_LINES] + lines[-_EDGE_LINES:]
        }
    )
    # Left and right pages often have different heads.
    recurring = {pattern for pattern, count in counts.items() if count >= max(3, len(pages) / 3)}
    return [
        "\n".join(line for line in lines if _DIGITS.sub("0", line) not in recurring)
        for lines in pages
    ]


def _remove_front_matter(
    texts: list[str], title: Title | None, abstract: Abstract | None, keyword_lines: list[Line]
) -> None:
    """Take the title and the abstract out of their pages, with the names and addresses between.

    The keywords there go too, since they would give away labels that are taken from them.
    """
    found = [part for part in (title, abstract) if part]
    taken = {line for part in found for line in part.lines}.union(keyword_lines)
    for page in {part.page for part in found}:
        on_page = [line for line in page.lines if line in taken]
        has_both = title and abstract and title.page is abstract.page
        top = abstract.lines[0].baseline - 1 if has_both and abstract else 0
        if on_page:
            kept = (line for line in page.lines if line not in taken and line.baseline > top)
            texts[page.number] = "\n".join(line.text for line in kept)


def _split_at_references(text: str) -> tuple[str, str]:
    """The text before the last heading "References", and the text after it."""
    lines = text.split("\n")
    # In the first quarter, such a line is an entry in a table of contents.
    for position in range(len(lines) - 1, len(lines) // 4, -1):
        if sections.is_references_heading(lines[position]):
            return "\n".join(lines[:position]), "\n".join(lines[position + 1 :])
    return text, ""
