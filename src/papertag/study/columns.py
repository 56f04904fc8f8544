"""A corpus's columns by name, whether they are fields of `Paper` or extra ones."""

import re
from collections.abc import Iterator
from typing import Any

import orjson
import polars as pl

from papertag.errors import PapertagError, format_examples
from papertag.io.label_choice import fold_field_name

_FIELDS = {
    "year": pl.concat_list(pl.col("year").cast(pl.String)),
    "venue": pl.concat_list(pl.coalesce(pl.col("venue").struct.field("name", "id"))),
    "labels": pl.col("labels"),
    "language": pl.col("language").str.split("; ").fill_null([]),
}


def extras(papers: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """Each paper's extra columns."""
    return (orjson.loads(extra or "{}") for extra in papers["extra"])


def values(papers: pl.DataFrame, column: str) -> pl.Series:
    """Each paper's list of values in a column, as text. A plain text is cut at `;` and `|`."""
    wanted = fold_field_name(column)
    if wanted in _FIELDS:
        return papers.select(_FIELDS[wanted].list.drop_nulls()).to_series()
    folded: dict[str, str] = {}  # every key that was seen
    values_by_paper = []
    for extra in extras(papers):
        paper_values = []
        for key, cell in extra.items():
            if key not in folded:
                folded[key] = fold_field_name(key)
            if folded[key] == wanted:
                paper_values += _values_in(cell, column)
        values_by_paper.append(paper_values)
    if wanted not in folded.values():
        known = format_examples([*_FIELDS, *sorted(folded.keys() - {"label_names"})], 30)
        raise PapertagError(f"the papers have no column {column!r}. They have: {known}")
    return pl.Series(values_by_paper, dtype=pl.List(pl.String))


def _values_in(cell: Any, column: str) -> list[str]:
    if isinstance(cell, str):
        parts = re.split("[;|]", cell)
    elif isinstance(cell, list):
        parts = cell
    else:
        parts = [cell]
    if any(isinstance(part, dict | list) for part in parts):
        raise PapertagError(f"the column {column!r} holds objects, not text or numbers")
    texts = [str(part).strip() for part in parts if part is not None]
    return [text for text in texts if text]
