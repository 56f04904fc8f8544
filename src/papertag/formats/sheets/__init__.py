"""Tables of papers and of tags: CSV, TSV, Excel and Parquet."""

from papertag.formats.reader import Reader

READERS: list[Reader] = []
TAG_READERS: list[Reader] = []
TAG_WRITERS: dict[str, str] = {}
