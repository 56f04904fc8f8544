"""papertag's own records, in one JSON array instead of one a line."""

from collections.abc import Iterator

from papertag.core.paper import Paper
from papertag.formats import json_records, papers_jsonl
from papertag.formats.source import Source


def read_papers(source: Source) -> Iterator[Paper]:
    return json_records.read(source, papers_jsonl.paper_of)
