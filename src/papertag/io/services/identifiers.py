"""Lists of ids and DOIs, as people type, paste and save them."""

import re
from collections.abc import Callable, Iterable, Iterator

from papertag.data import identifiers
from papertag.errors import PapertagError
from papertag.io.source import PathLike, ReadOptions, check_input_path, open_source
from papertag.io.tables import delimited

# From a word to the plain form of an id that a service knows, or to None if it is no such id.
ParseId = Callable[[str], str | None]

_SPACED_PREFIX = re.compile(r"(?i)\b(doi|pmid):\s+")
_DOI = re.compile(r"(?i)(?:doi:|(?:https?://)?(?:dx\.|www\.)?doi\.org/)?10\.[\d.]+(?:/|%2f)\S")
_PMID = re.compile(r"(?i)(?:pmid:|https?://\S*pubmed[\w.]*/)?0*([1-9][0-9]{0,9})/?")
# A DOI may hold commas and semicolons, so one ends it only where another DOI or a URL starts.
_END_OF_DOI = re.compile(r'(?i)[,;](?="?(?:10\.\d+/|https?://|doi:|pmid:))')
_HEADINGS = frozenset({"id", "ids", "doi", "dois", "pmid", "pmids", "openalex id", "pubmed id"})


def collect_ids(
    ids: str | Iterable[str | int], file: PathLike | None, encoding: str | None, parse_id: ParseId
) -> list[str]:
    """The ids and DOIs in `ids` and then in `file`, in their plain forms, once each."""
    collected: list[str] = []
    for text in [ids] if isinstance(ids, str) else ids:
        collected += _ids_in_text(str(text), parse_id)
    if file is not None:
        collected += _ids_in_file(file, encoding, parse_id)
    return list(dict.fromkeys(collected))


def is_doi(identifier: str) -> bool:
    return identifier.startswith("10.")


def parse_pmid(word: str) -> str | None:
    match = _PMID.fullmatch(word)
    return match[1] if match else None


def _ids_in_file(file: PathLike, encoding: str | None, parse_id: ParseId) -> list[str]:
    ids: list[str] = []
    with open_source(check_input_path(file, encoding), ReadOptions(encoding=encoding)) as source:
        for number, line in source.lines():
            is_heading = identifiers.name_key(line.replace("_", " ")) in _HEADINGS
            if is_heading or line.lstrip().startswith("#"):
                continue
            try:
                ids += _ids_in_text(line, parse_id)
            except PapertagError as error:
                advice = ". The file must hold one column of ids, and nothing else"
                raise source.error((*error.message, advice), number) from None
        if not ids:
            raise source.error("there are no ids in it")
    return ids


def _ids_in_text(text: str, parse_id: ParseId) -> Iterator[str]:
    for word in _SPACED_PREFIX.sub(r"\1:", text).split():
        for part in map(_unquote, _END_OF_DOI.split(word)):
            if _DOI.match(part) and (doi := identifiers.doi(part)):
                yield doi
                continue
            for candidate in filter(None, map(_unquote, re.split("[,;]", part))):
                identifier = parse_id(candidate)
                if not identifier:
                    raise PapertagError(f"{candidate[:80]!r} is not a DOI or an id of this service")
                yield identifier


def _unquote(cell: str) -> str:
    """Without the quotes and empty columns that a spreadsheet adds."""
    return delimited.unquote(cell.strip(",;"))
