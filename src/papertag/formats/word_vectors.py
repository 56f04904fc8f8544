"""Word vectors in GloVe's text format: a word and its values on each line."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from papertag.formats.options import Options
from papertag.formats.source import PathLike, Source, located, opened


def read_vectors(path: PathLike, width: int) -> Iterator[tuple[list[str], np.ndarray]]:
    """Batches of words, and their vectors. word2vec's first line, of two counts, may be there."""
    with opened(located(path, Options.encoding), Options()) as source:
        rows = _rows(source, width)
        while batch := list(islice(rows, 4096)):
            yield [word for word, _ in batch], np.stack([vector for _, vector in batch])


def _rows(source: Source, width: int) -> Iterator[tuple[str, np.ndarray]]:
    first = True
    for number, line in source.lines():
        cells = line.replace("\t", " ").rstrip().split(" ")
        if cells == [""] or (first and len(cells) == 2 and "".join(cells).isdecimal()):
            continue
        # Later words may hold spaces, as some of GloVe's own do.
        if len(cells) <= width or (first and len(cells) > width + 1):
            cause = f"this vector has {len(cells) - 1} values, and the setting width is {width}"
            raise source.error(cause, number)
        try:
            vector = np.asarray_chkfinite(cells[-width:], np.float32)
        except ValueError as error:
            raise source.error(f"a vector must hold finite numbers ({error})", number) from error
        first = False
        yield " ".join(cells[:-width]), vector
