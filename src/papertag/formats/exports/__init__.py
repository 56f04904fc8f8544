"""What reference managers and databases export as tagged text."""

from papertag.formats.reader import Reader

# Lines about the export may stand above its first record. A table's cells, JSON and XML may hold
# the same text as a record, so those lines must not start as JSON or XML do, or open a quoted cell.
_ABOVE = r'(?![{\[]\s*["{\[]|<[?!a-zA-Z])(?:(?:[^"\n]*+"[^"\n]*+")*+[^"\n]*+\n){0,40}?'
_RIS = _ABOVE + r"TY[ \t\xa0]{1,3}-\s"
_MEDLINE = _ABOVE + r"(?:PMID- *\d|PMC - PMC\d|OWN - [A-Z])"
_WOS_PLAIN = _ABOVE + r"(?:FN .*\s+VR \d|PT [A-Z] *\n+[A-Z][A-Z0-9] )"
WOS_HEADER = _ABOVE + (
    r'(?i:(?=.*\bPT\b)(?=.*\bTI\b)(?P<header>(?:[ "]*+(?:[A-Z][A-Z0-9][ "]*+)?[\t,;]){3}.*))'
)
_BIBTEX_BLOCK = r"[ \t]*@(?i:(?:string|comment|preamble)\s*[{(]|[a-z]+\s*[{(][^,\n]*\s*[,}])"
_BIBTEX = rf"(?:%.*+\s*+)*+{_ABOVE}{_BIBTEX_BLOCK}"

READERS = [
    Reader("RIS", "exports.ris", _RIS),
    Reader("MEDLINE text", "exports.medline", _MEDLINE),
    Reader("Web of Science text", "exports.wos", f"{_WOS_PLAIN}|{WOS_HEADER}"),
    Reader("BibTeX", "exports.bibtex", _BIBTEX),
]

# These have `encode_keywords`, which takes each paper along with its tags.
TAG_WRITERS = {".ris": "exports.ris", ".bib": "exports.bibtex_writing"}
