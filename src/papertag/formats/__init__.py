"""Papers, vocabularies and tags in files: one module a format, listed in `registry`."""

from papertag.formats.reading import read_papers, read_tags, stream_papers
from papertag.formats.source import PathLike
from papertag.formats.vocabulary_reading import find_vocabulary, read_vocabulary
from papertag.formats.writing import write_papers, write_tags, write_vocabulary

__all__ = [
    "PathLike",
    "find_vocabulary",
    "read_papers",
    "read_tags",
    "read_vocabulary",
    "stream_papers",
    "write_papers",
    "write_tags",
    "write_vocabulary",
]
