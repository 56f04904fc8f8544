"""Tags as comma-separated text."""

import codecs
from collections.abc import Iterable, Iterator

from papertag.core.suggestions import TaggedPaper
from papertag.formats import tables
from papertag.formats.sheets import tag_rows


def encode_tags(tagged: Iterable[TaggedPaper]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # without it, Excel garbles accents
    yield from tables.encode(tag_rows.as_text(tagged), ",")
