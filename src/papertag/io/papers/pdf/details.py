"""What else the first page of a PDF says of the paper: its DOI, year, venue and keywords.

Each is left out where the page is unclear, since a wrong DOI or year is worse than none.
"""

import re
from collections import Counter
from collections.abc import Iterator

from papertag.io.papers import sections
from papertag.io.papers.pdf.document import Document
from papertag.io.papers.pdf.layout import Hyphenation, Line, Page, letters_of, words_of

_MAX_KEYWORD_LINES = 12
_CONTEXT_LINES = 4

_DOI = re.compile(r"(?<![\d.])10\.\d{4,9}/[^\s\"]{0,200}")
_DOI_START = re.compile(r"(?<![\d.])10\.(?:\d{4}|$)")
# A line may break after a DOI's punctuation. A bare full stop more often ends the citation.
_BREAK_IN_DOI = re.compile(
    r"(\b10\.(?:\d{4,9}/?\S{0,200}?)?)(?:(?<=[/_(-]) ?\n(?=\w)|(?<=\d\.\d{4}) ?\n(?=/)"
    r"|(?<=\.) ?\n(?=[a-z]\S*\d|\d[\d.]*[\w/-]{2}\S*+(?! [A-Z]\w+,? [A-Z])))"
)
# Those of data sets and funders, of a paper's figures, and the blanks in templates.
_OTHER_DOI = re.compile(
    r"10\.(?:5061|6084|17632|7910|13039|0000)/|x{4}|n{4}|0{7}$|1122445|\.[gts]\d{3}$|supplement"
)
_NAMES_THIS_PAPER = re.compile(
    r"(?i)cite this|citation:|cite as|\u00a9|copyright|published|received|accepted|licen[cs]e|"
    r"\bis[sb]n\b|digital object identifier|reference format|link to this|preprint doi"
)
# Some journals give the DOI only after the references.
_HOW_TO_CITE = re.compile(r"(?is)(?:\ndoi:\S+ ?\n)?(?:how to )?cite this article.{0,400}")
_NAMES_ANOTHER_WORK = re.compile(
    r"(?i)(?:correction|erratum|corrigendum|reply|response) to|comment(?:ary)? on|refers to|"
    r"original (?:article|version) (?:can|is)|related (?:article|paper)|\bsee\b(?! front)|"
    r"data (?:are|is|availab)|deposited|(?:earlier|preliminary|previous) version"
)
_CITATION = re.compile(r"^\[?\d{1,3}[\].]? ?[A-Z]|\bet al\b|\b[A-Z]\.,? .*\b(?:19|20)\d\d\b")

_YEAR = r"((?:19|20)\d\d)\b"
# The most trusted come first.
_YEAR_PATTERNS = (
    re.compile(
        rf"\d \({_YEAR}\),? ?\d|\({_YEAR}\),? \d+ ?[:(,]|\b{_YEAR}[;,] ?(?:Vol\. ?)?\d+ ?[:(,]"
    ),
    re.compile(rf"(?i)(?:\u00a9|\u24d2|copyright)\D{{0,30}}{_YEAR}"),
    re.compile(rf"(?i)(?:published|available online)\b.{{0,30}}?\b{_YEAR}"),
    re.compile(rf"(?i)\bvol(?:ume|\.) ?\d.{{0,40}}?\b{_YEAR}"),
)
_ARXIV_STAMP = re.compile(r"arXiv:(\S+?)(?:v\d+)? +\[[\w.-]+\] +\d+ \w+ (\d{4})")
_DATE_LINE = re.compile(
    rf"(?i)\(?(?:dated?: )?(?:\d\d?\.? )?[^\W\d]{{3,9}}\.?(?: \d\d?)?,? {_YEAR}\)?"
)
_JOURNAL_IN_SUBJECT = re.compile(r"([^\d,;:|(]{3,100}?)[ ,.(]*(?:\d|doi\b)")


def dois_in(text: str) -> list[str]:
    """The DOIs in printed text, in lower case, without the punctuation after them.

    >>> dois_in("(doi:10.1000/A(1)2), and https://doi.org/10.1000/\\nb.")
    ['10.1000/a(1)2', '10.1000/b']
    """
    dois = []
    for written in _DOI.findall(_BREAK_IN_DOI.sub(r"\1", text)):
        doi = written.lower().rstrip(".,;:'\u201d")
        for opening, closing in ("()", "[]", "<>"):
            if doi.count(closing) > doi.count(opening):
                doi = doi.rpartition(closing)[0].rstrip(".,;")
        if not doi.endswith(("/", "-")):
            dois.append(doi)
    return dois


def find_doi(document: Document, pages: list[Page], title: str | None) -> str | None:
    """The paper's own DOI, from the metadata or from its first pages."""
    printed = [doi for page in pages for doi in _uncited_dois(page, title)]
    stated = dois_in(" ".join(document.metadata.values()))
    # A running footer repeats the DOI on every page.
    page_counts = Counter(doi for text in document.texts[:4] for doi in set(dois_in(text)))
    repeated = [doi for doi, count in page_counts.items() if count >= 3]
    confirmed = [doi for doi in stated if doi in page_counts]
    closing = dois_in(" ".join(_HOW_TO_CITE.findall(document.texts[-1])))
    dois = [*confirmed, *repeated, *printed, *stated, *closing]
    return next((doi for doi in dois if not _OTHER_DOI.search(doi)), None)


def _uncited_dois(page: Page, title: str | None) -> Iterator[str]:
    for line in page.lines:
        if sections.is_references_heading(line.text):
            return
        if not _DOI_START.search(line.text):
            continue
        below = page.below(line)
        dois = dois_in(f"{line.text}\n{below.text}" if below else line.text)
        if dois and _is_about_this_paper(page, line, title):
            yield dois[0]


def _is_about_this_paper(page: Page, line: Line, title: str | None) -> bool:
    """Judged from the paragraph that leads up to a DOI."""
    lines = [line]
    while len(lines) < _CONTEXT_LINES and (above := page.above(lines[0])):
        if not above.has_size(line.size) or lines[0].baseline - above.baseline > 1.5 * line.size:
            break
        lines.insert(0, above)
    context = " ".join(part.text for part in lines)
    if _NAMES_ANOTHER_WORK.search(" ".join(part.text for part in lines[-2:])):
        return False
    if _NAMES_THIS_PAPER.search(context) or (title and letters_of(title) in letters_of(context)):
        return True
    if line.baseline < 0.12 * page.height or line.text.startswith("DOI"):
        return True
    is_in_prose = sum(word.islower() for word in words_of(context)) > 14
    return not is_in_prose and not _CITATION.search(context)


def find_arxiv_id(document: Document) -> str | None:
    stamp = _ARXIV_STAMP.search(document.texts[0])
    return stamp[1] if stamp else None


def find_year(document: Document, page: Page) -> int | None:
    """The year in a running head, a copyright notice, arXiv's stamp or a date under the title."""
    margins = [line for line in page.lines if not 0.15 < line.baseline / page.height < 0.88]
    margin_text = "\n".join(line.text for line in margins)
    in_citation, *in_notices = _YEAR_PATTERNS
    found = in_citation.search(margin_text)
    for pattern in in_notices:
        found = found or pattern.search(margin_text) or pattern.search(page.text)
    if found:
        return int(next(filter(None, found.groups())))
    if stamp := _ARXIV_STAMP.search(document.texts[0]):
        return int(stamp[2])
    dates = filter(None, (_DATE_LINE.fullmatch(line.text) for line in page.from_top))
    return next((int(date[1]) for date in dates), None)


def find_venue(document: Document, page: Page) -> str | None:
    """The journal that the metadata cites, as in "Soil, 12 (2019) 1-9", if the page names it."""
    found = _JOURNAL_IN_SUBJECT.match(document.metadata["Subject"])
    is_printed = (
        found and len(letters := letters_of(found[1])) > 3 and letters in letters_of(page.text)
    )
    return found[1] if found and is_printed else None


def find_keywords(pages: list[Page], hyphenation: Hyphenation) -> tuple[list[str], list[Line]]:
    """The list after the first heading such as "Keywords" or "Index Terms", and its lines."""
    for page in pages:
        for line in page.from_top:
            rest = sections.after_keywords_heading(line.text)
            if rest is None:
                continue
            later_lines = list(_rest_of_list(page, line, bool(rest)))
            texts = [rest, *(later.text for later in later_lines)]
            # A list with no separators has one keyword a line.
            keywords = sections.split_keywords(hyphenation.mend("\n".join(texts)))
            if keywords:
                return keywords, [line, *later_lines]
    return [], []


def _rest_of_list(page: Page, heading: Line, is_run_in: bool) -> Iterator[Line]:
    last = heading
    for _ in range(_MAX_KEYWORD_LINES):
        line = page.below(last)
        if not line or sections.starts_other_section(line.text):
            return
        if sections.is_abstract_heading(line.text):
            return
        spacing = (line.baseline - last.baseline) / line.size
        if last is heading and not is_run_in:
            if spacing > 3.5:
                return
        elif spacing > 1.6 or not line.has_size(last.size) or last.text.endswith("."):
            return
        yield line
        last = line
