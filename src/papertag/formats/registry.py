"""Every file format, one line each. A format's module is imported when a file needs it.

A reading module has `read_papers`, `read_labels` or `read_tags`, from a `Source` to records.
A writing module has `encode_papers`, `encode_labels` or `encode_tags`, from records to bytes.
"""

import re
from importlib import import_module
from types import ModuleType
from typing import NamedTuple


class Reader(NamedTuple):
    """`signature` is a pattern for the start of a file's text, after any blank space."""

    name: str
    module: str
    signature: str


_HEADER_WITH_ID = r"""(?i)(.*\n){0,20}?(.*[\t,;])?[ "]*id[ "]*([\t,;]|\n)"""

# The first signature that fits wins, so the more particular ones come first.
READERS = {
    "papers": [
        Reader("PubMed XML", "pubmed_xml", r"(?s)(?=<).*?<Pubmed(Book)?Article(Set)?[\s/>]"),
        Reader("MAPLE records", "maple", r'\{(?!.*"id"\s*:).*"paper"\s*:'),
        Reader("JSON lines (one object a line)", "papers_jsonl", r"\{"),
    ],
    "labels": [
        Reader("MAPLE label files (tabs, no header)", "maple", r"[A-Z]?\d+ *\t"),
        Reader("tables with the columns id and name", "vocabulary_table", _HEADER_WITH_ID),
    ],
    "tags": [
        Reader("JSON lines (one object a line)", "tags_jsonl", r"\{"),
    ],
}

# Modules by extension. The first of each kind serves for standard output.
WRITERS = {
    "papers": {".jsonl": "papers_jsonl", ".ndjson": "papers_jsonl"},
    "labels": {".tsv": "vocabulary_table"},
    "tags": {".jsonl": "tags_jsonl", ".ndjson": "tags_jsonl"},
}


def recognise(kind: str, head: str) -> Reader | None:
    return next((reader for reader in READERS[kind] if re.match(reader.signature, head)), None)


def load(module: str) -> ModuleType:
    return import_module(f"{__package__}.{module}")
