"""Products of dense vectors, kept as sparse rows."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from papertag.core.rows import Rows

_PRODUCTS_AT_ONCE = 2**24


def product_blocks(vectors: np.ndarray, table: np.ndarray) -> Iterator[np.ndarray]:
    """All the products with the rows of `table`, for a few `vectors` at a time."""
    step = max(1, _PRODUCTS_AT_ONCE // len(table))
    return (vectors[first : first + step] @ table.T for first in range(0, len(vectors), step))


def largest(products: np.ndarray, count: int) -> Rows:
    """Each row's largest values above 0, in no order."""
    height, width = products.shape
    count = min(count, width)
    # Row by row, since the order of a whole block would take twice the block's memory.
    columns = np.concatenate([np.argpartition(own, -count)[-count:].copy() for own in products])
    rows = np.repeat(np.arange(height), count)
    found = Rows.of_entries(rows, columns, products[rows, columns], (height, width))
    return found.where(found.values > 0)


def nearest(vectors: np.ndarray, table: np.ndarray, count: int) -> Rows:
    return Rows.stack(largest(own, count) for own in product_blocks(vectors, table))


def dense_products_at(vectors: np.ndarray, table: np.ndarray, pairs: Rows) -> np.ndarray:
    spans = zip(vectors, pairwise(pairs.starts.tolist()), strict=True)
    return np.concatenate([table[pairs.columns[a:b]] @ own for own, (a, b) in spans])
