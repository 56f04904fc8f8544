"""The headings by which the parts of a paper are found in running text, in several languages.

Each function takes one line. A heading may stand alone, or run into its text as in "Abstract. We".
"""

import re
from typing import NamedTuple


def _any_of(words: str) -> str:
    """A pattern for any of some comma-separated words, whose letters may be spaced out."""
    spaced = (" ?".join(word.replace(" ", "")) for word in words.split(","))
    return f"(?i:{'|'.join(sorted(spaced, key=len, reverse=True))})"


_ENGLISH_ABSTRACT = _any_of("abstract, structured abstract, summary, executive summary, synopsis")
_OTHER_ABSTRACT = _any_of(
    "zusammenfassung, kurzfassung, kurzzusammenfassung, résumé, resumé, resume, resumen, resumo, "
    "resum, riassunto, sommario, samenvatting, sammanfattning, sammendrag, tiivistelmä, "
    "streszczenie, abstrakt, abstrak, souhrn, povzetek, sažetak, rezumat, özet, öz, kivonat, "
    "аннотация, реферат, резюме, анотація, περίληψη, 摘要, 要旨, 概要, 抄録, 초록, 요약"
)
_KEYWORDS = _any_of(
    "keywords and phrases, additional keywords and phrases, keywords, keyword, key-words, "
    "author keywords, index terms, indexing terms, schlüsselwörter, schlagwörter, schlagworte, "
    "stichworte, mots-clés, mots clés, mots-clefs, palabras clave, palabras claves, "
    "palavras-chave, parole chiave, trefwoorden, nyckelord, avainsanat, słowa kluczowe, "
    "klíčová slova, anahtar kelimeler, kata kunci, ключевые слова, 关键词, 關鍵詞, キーワード"
)
_INTRODUCTION = _any_of(
    "introduction, einleitung, einführung, introducción, introdução, introduzione, inleiding, "
    "wstęp, giriş, pendahuluan, введение, 引言, はじめに, main text, contents, table of contents, "
    "inhaltsverzeichnis, acknowledgements, acknowledgments"
)
_REFERENCES = _any_of(
    "references, references and notes, references cited, bibliography, literature cited, "
    "works cited, literatur, literaturverzeichnis, références, bibliographie, referencias, "
    "referências, bibliografía, bibliografia, литература, список литературы, 参考文献"
)
_NUMBER = r"(?:(?:\d{1,2}|[IVX]{1,4})\.?[ |]*+)?"
_DASH = r"[.:\uff1a|\u2013\u2014\u3011\]-]"
_AFTER_HEADING = rf"(?: ?{_DASH}++ ?|$| (?![a-z\xdf-\xff]))"

_ABSTRACT_HEADING = re.compile(
    rf"[\[\u3010\u25a0]? ?(?:(?P<english>{_ENGLISH_ABSTRACT})|{_OTHER_ABSTRACT}){_AFTER_HEADING}"
)
_KEYWORDS_HEADING = re.compile(rf"[\[\u3010]?{_KEYWORDS}(?: ?{_DASH}++ ?|$| )")
_SENTENCE_ON_KEYWORDS = re.compile(r"Key ?words (?:are|were|have|can|may|of|for|that|such) ")
_INTRODUCTION_HEADING = re.compile(
    rf"\W{{0,2}}{_NUMBER}{_INTRODUCTION}(?: ?{_DASH}|$| [A-Z][a-z]* [a-z]| (?i:and) )"
)
_REFERENCES_HEADING = re.compile(rf"\W{{0,2}}{_NUMBER}{_REFERENCES}:?")
# What publishers print after an abstract.
_NOTICE = re.compile(
    r"(?i:ccs concepts|categories and subject desc|general terms|acm reference format|"
    r"(?:\d{4} |ams )?(?:math\w*\.? )?subject classif|"
    r"(?:jel|msc|pacs|ocis)\W{0,2}(?:classif|codes?|numbers?|nos?\b|:|\d{4})|"
    r"(?:how )?to cite this|cite this|please cite|citation:|doi\b ?[:1]|https?://(?:dx\.)?doi|"
    r"\u00a9|\u24d2|c ?\u20dd|\(c\) ?\d{4}|(?:crown )?copyright\W+(?:\d|c\b|the auth)|"
    r"\(?(?:manuscript )?(?:received|accepted|published online)\W+"
    r"(?:on )?(?:\d\d? )?\w+ [\d, ]*\d{4}|"
    r"\W?correspond(?:ence|ing author)(?::| to)|e-?mail(?: address(?:es)?)?:|abbreviations?:|"
    r"(?:author summary|highlights|significance|graphical abstract|article info)$)"
)
# The parts of a structured abstract.
_PART = re.compile(
    r"(?i:(?:background|context|introduction|importance|rationale|motivation|objectives?|aims?|"
    r"purpose|goals?|scope|(?:study |research )?design|settings?|participants|patients|subjects|"
    r"materials?|methods?|methodology|approach|interventions?|(?:main )?outcomes?|measures|"
    r"measurements|(?:main |key )?results?|(?:principal |main )?findings|discussion|"
    r"(?:main )?conclusions?|interpretation|significance|relevance|implications|limitations|"
    r"funding|availability|implementation|originality|value|case (?:presentation|report)|"
    r"(?:clinical )?trial registration|data sources)(?:,? and | ?[/&,] ?)?){1,4}"
    rf"(?: ?{_DASH}|$| (?=[A-Z]))"
)
_PAGE_NUMBER = re.compile(r"[. ]*+(?:\d++|[ivx]++)")  # as in a table of contents
_WORD_COUNT = re.compile(r"\(\D{0,15}\d+\D{0,15}\):?")
_BETWEEN_KEYWORDS = (
    r"[;\uff1b]",
    r"[\u00b7\u2022\u2219\u22c5|]| [\u2013\u2014] ",
    r"[,\uff0c\u3001]",
    r"\. | / ",
)
_MAX_KEYWORD_LENGTH = 80


class Heading(NamedTuple):
    """An abstract's heading, and the text that follows it on the same line."""

    rest: str
    is_english: bool
    is_bare: bool  # with no punctuation after it


def abstract_heading(line: str) -> Heading | None:
    """The heading of an abstract, if the line starts with one.

    >>> abstract_heading("Abstract\\u2014We study moss.").rest
    'We study moss.'
    >>> abstract_heading("Abstract algebra is old.") is None
    True
    """
    found = _ABSTRACT_HEADING.match(line)
    if not found:
        return None
    word, rest = found[0].strip(), line[found.end() :]
    # Small capitals may arrive in lower case, but then the heading stands alone.
    if (word[0].islower() and (rest or word.endswith("."))) or _PAGE_NUMBER.fullmatch(rest):
        return None
    if _WORD_COUNT.fullmatch(rest):
        rest = ""
    return Heading(rest, is_english=found["english"] is not None, is_bare=word[-1].isalpha())


def is_abstract_heading(line: str) -> bool:
    """Like `abstract_heading`, but false where a title may start so, as "Abstract Art" does."""
    heading = abstract_heading(line)
    return heading is not None and not (heading.rest and heading.is_bare)


def after_keywords_heading(line: str) -> str | None:
    """The rest of a line that starts with "Keywords" or the like, or None for any other line."""
    found = _KEYWORDS_HEADING.match(line)
    if not found or _SENTENCE_ON_KEYWORDS.match(line):
        return None
    word = found[0].strip()
    may_be_prose = word[0].islower() or word.lower() in ("keyword", "key word")
    if may_be_prose and not word.endswith(":"):
        return None
    rest = line[found.end() :]
    return "" if _WORD_COUNT.fullmatch(rest) else rest


def split_keywords(text: str) -> list[str]:
    """The entries of a printed list, parted at the strongest separator that it has.

    >>> split_keywords("Moss; roofs, slate; rain.")
    ['Moss', 'roofs, slate', 'rain']
    """
    separator = next((one for one in _BETWEEN_KEYWORDS if re.search(one, text)), "\n")
    entries = (" ".join(entry.split()).strip(".,\u3002 ") for entry in re.split(separator, text))
    return [entry for entry in entries if 0 < len(entry) <= _MAX_KEYWORD_LENGTH]


def is_introduction(line: str) -> bool:
    """Whether a line is a heading that comes only after the front matter."""
    return not line[:1].islower() and _INTRODUCTION_HEADING.match(line) is not None


def is_references_heading(line: str) -> bool:
    return not line[:1].islower() and _REFERENCES_HEADING.fullmatch(line) is not None


def starts_other_section(line: str) -> bool:
    """Whether a line starts the keywords, a publisher's notice or the body."""
    is_heading = is_introduction(line) or after_keywords_heading(line) is not None
    return is_heading or _NOTICE.match(line) is not None


def part_of_abstract(line: str) -> str | None:
    """The name of the part of a structured abstract that a line starts, such as "methods"."""
    found = _PART.match(line)
    if found and (line[0].isupper() or (found[0] == line and line[-1].isalpha())):
        return found[0].lower().strip(" .:")
    return None
