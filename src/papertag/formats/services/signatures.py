"""Telling the services' files apart, by their elements or by the keys of the first record."""

import re

from papertag.formats.json_records import first, is_wrapped
from papertag.formats.source import Source

_ELEMENT = r"(?s)(?=<).*?<(?:[\w-]+:)?"
MARC = r"\d{5}[a-z ]{2}.{5}\d{5}.{7}(?:\w{3}\d{9})+\x1e"  # the leader and the directory
MARC_XML = _ELEMENT + r"""(?:(?:control|data)field\s|request\s[^<>]*Prefix=["'](?i:marc))"""
DUBLIN_CORE = _ELEMENT + r"(?:OAI-PMH|dc)[\s>]"
ARXIV = _ELEMENT + r"id>\s*(?:https?://[\w.]*arxiv\.org/|oai:arXiv\.org:)"

_OPENALEX_WORK = re.compile(r"https?://openalex\.org/(works/)?W\d")
_OPENALEX_KEYS = {"authorships", "abstract_inverted_index", "primary_location", "referenced_works"}
_CROSSREF_KEYS = {"is-referenced-by-count", "reference-count", "issn-type", "deposited", "indexed"}
_CSL_KEYS = {"issued", "container-title", "citation-key", "accessed"}
_SEMANTIC_SCHOLAR_KEYS = {"paperId", "corpusId", "corpusid", "citedPaper", "citingPaper"}
_OWN_KEYS = {"labels", "venue", "authors", "references", "year", "text", "paper"}


def is_openalex(source: Source) -> bool:
    record = first(source)
    is_work = _OPENALEX_WORK.match(str(record.get("id"))) or _OPENALEX_KEYS & record.keys()
    return (bool(is_work) and _OWN_KEYS.isdisjoint(record)) or is_openalex_manifest(source)


def is_openalex_manifest(source: Source) -> bool:
    record = first(source)
    lists_files = "id" not in record and ("entries" in record or "files" in record)
    return lists_files and "s3://openalex/" in source.head


def is_crossref(source: Source) -> bool:
    record = first(source)
    has_its_shape = _CROSSREF_KEYS & record.keys() or type(record.get("title")) is list
    return "DOI" in record and "id" not in record and bool(has_its_shape)


def is_csl(source: Source) -> bool:
    record = first(source)
    has_its_shape = (
        _CSL_KEYS & record.keys()
        or type(record.get("author")) is list
        or ("type" in record and is_wrapped(source) and "doi" not in record)
        or ("DOI" in record and "id" not in record and is_wrapped(source))
    )
    return bool(has_its_shape) and _OWN_KEYS.isdisjoint(record.keys() - {"references"})


def is_semantic_scholar(source: Source) -> bool:
    record = first(source)
    return "id" not in record and not _SEMANTIC_SCHOLAR_KEYS.isdisjoint(record)


def is_json_array(source: Source) -> bool:
    if source.head.startswith("["):  # which a translated title in a table may do too
        return re.match(r'\[\s*(\{\s*["}]|\]\s*$|\[\s*[\[{])', source.head) is not None
    return is_wrapped(source)
