"""Tags as tab-separated text."""

from collections.abc import Iterable, Iterator

from papertag.core.suggestions import TaggedPaper
from papertag.formats import tables
from papertag.formats.sheets import tag_rows


def encode_tags(tagged: Iterable[TaggedPaper]) -> Iterator[bytes]:
    return tables.encode(tag_rows.as_text(tagged), "\t")
