"""DataFrames of any library as polars frames, and those of papers as a `Corpus`, in columns.

A frame whose columns are already a corpus's needs no `Paper` objects. Only the rows that the
cleaning step might change or refuse are read one by one, so no rule of cleaning is repeated here.
"""

from collections.abc import Callable, Iterator
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import orjson
import polars as pl

from papertag.data import placeholders
from papertag.data.corpus import (
    ENTITY,
    LIST_FIELDS,
    SCHEMA,
    Corpus,
    Paper,
    from_frame,
    papers_to_frame,
    with_defaults,
)
from papertag.data.markup import SIGN_OF_MARKUP
from papertag.errors import PapertagError
from papertag.io.tables.in_memory import as_json_values

_CHUNK_ROWS = 16_384
# Markup, an entity, space at either end, or nothing at all.
_UNTIDY_TEXT = r"[<&]|^[\s\x1c-\x1f]|[\s\x1c-\x1f]$|^$"
_UNTIDY_BODY = rf"{SIGN_OF_MARKUP}|\r|^[\s\x1c-\x1f]|[\s\x1c-\x1f]$"
_NORMAL_DOI = r"^10\.[0-9]{1,9}/[a-z0-9._()/-]*[a-z0-9]$"


def is_dataframe(value: object) -> bool:
    """Whether narwhals knows it as a frame. Lists and streams are told without importing that."""
    if not hasattr(type(value), "columns"):
        return False
    import narwhals as nw

    try:
        return isinstance(nw.from_native(value, pass_through=True), nw.DataFrame | nw.LazyFrame)
    except nw.exceptions.DuplicateError as error:
        raise PapertagError(f"the DataFrame repeats a heading. {error}") from error


def polars_chunks(dataframe: Any) -> Iterator[pl.DataFrame]:
    """Consecutive parts of a DataFrame. A column of mixed values holds them as objects.

    This does not need pyarrow. A pandas index that has a name counts as a column.
    """
    if isinstance(dataframe, pl.LazyFrame):
        yield from dataframe.collect_batches(chunk_size=_CHUNK_ROWS)
        return
    if isinstance(dataframe, pl.DataFrame):
        yield from dataframe.iter_slices(_CHUNK_ROWS)
        return
    import narwhals as nw

    frame = nw.from_native(dataframe)
    index = nw.maybe_get_index(frame)
    if index is not None and all(name and name not in frame.columns for name in index.names):
        frame = nw.from_native(dataframe.reset_index())
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    for start in range(0, len(frame), _CHUNK_ROWS):
        chunk = frame[start : start + _CHUNK_ROWS]
        yield pl.DataFrame(
            [_polars_column(str(column.name), column.to_list()) for column in chunk.iter_columns()]
        )


def columnar_corpus(
    chunk: pl.DataFrame, first_row: int, read_row: Callable[[dict[str, Any], int], Paper]
) -> Corpus | None:
    """The papers of a chunk, or None if its columns are not a corpus's.

    `read_row` makes a paper of a row that needs a closer look, given its position. `first_row` is
    the position of the chunk's first.
    """
    if not set(chunk.columns) <= set(SCHEMA):
        return None
    columns = {"id": pl.int_range(first_row, first_row + len(chunk), eager=True).cast(pl.String)}
    needs_reading = pl.repeat(False, len(chunk), eager=True)
    for column in chunk.iter_columns():
        converted = _as_field(column)
        if converted is None:
            return None
        columns[column.name] = converted
        if column.name == "year":  # the cast may have cut off a fraction
            needs_reading |= column.cast(pl.Float64).ne_missing(converted.cast(pl.Float64))
    frame = with_defaults(pl.DataFrame(columns))
    if "id" not in chunk.columns:
        frame = frame.with_columns(id=pl.coalesce("doi", "id"))

    needs_reading |= frame.select(may_need_cleaning()).to_series()
    rows = needs_reading.arg_true().to_list()
    if rows:
        records = chunk[rows].iter_rows(named=True)
        papers = map(read_row, records, (first_row + row for row in rows))
        sources = np.arange(len(frame))
        sources[rows] = len(frame) + np.arange(len(rows))
        frame = pl.concat([frame, papers_to_frame(list(papers))])[sources]
    return from_frame(frame)


def _polars_column(name: str, cells: list[Any]) -> pl.Series:
    try:
        cells = as_json_values(cells)
    except TypeError:  # the row at fault is named when it is read
        return pl.Series(name, cells, dtype=pl.Object)
    dtype = _common_type(cells)
    if dtype is None:
        return pl.Series(name, cells, dtype=pl.Object)
    if not dtype.is_nested():
        return pl.Series(name, cells, dtype=dtype)
    # JSON is polars' quickest way in for nested values.
    records = orjson.dumps([{name: cell} for cell in cells])
    return pl.read_json(records, schema={name: dtype}).to_series()


def _common_type(values: list[Any], in_list: bool = False) -> pl.DataType | None:
    """The type that holds all of these JSON values unchanged, among those that a corpus has."""
    types = set(map(type, values)) - {NoneType}
    present = [value for value in values if value is not None]
    if types <= {str}:
        return pl.String()
    if types == {int} and max(map(abs, present)) < 2**63:
        return pl.Int64()
    if types == {bool} and not in_list:
        return pl.Boolean()
    if types == {float}:
        return pl.Float64()
    if types == {list} and not in_list:
        member_type = _common_type(list(chain.from_iterable(present)), in_list=True)
        return None if member_type is None else pl.List(member_type)
    if types == {dict} and all(entity.keys() == {"id", "name"} for entity in present):
        members = chain.from_iterable(entity.values() for entity in present)
        return ENTITY if set(map(type, members)) <= {str, NoneType} else None
    return None


def _as_field(column: pl.Series) -> pl.Series | None:
    """The column in the type of the field that it is named for, or None if it does not fit."""
    name, dtype = column.name, column.dtype
    if dtype == pl.Object:
        return None
    if dtype == SCHEMA[name]:
        return column
    if column.null_count() == len(column):
        return pl.repeat(None, len(column), dtype=SCHEMA[name], eager=True)
    if name == "year":
        return column.cast(pl.Int32, strict=False) if dtype.is_numeric() else None
    if name == "partly_reviewed":
        return None

    is_list = name in LIST_FIELDS
    if is_list:
        if not isinstance(dtype, pl.List):
            return None
        dtype = dtype.inner  # type: ignore[assignment]
    if not (dtype.is_integer() or dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null)):
        return None
    column = column.cast(pl.List(pl.String) if is_list else pl.String)
    if name == "venue":
        return column.to_frame().select(_text_as_entity(pl.col(name))).to_series()
    if name == "authors":
        return column.list.eval(_text_as_entity(pl.element()))
    return column


def _text_as_entity(text: pl.Expr) -> pl.Expr:
    return pl.when(text.is_not_null()).then(pl.struct(id=text, name=text))


def may_need_cleaning() -> pl.Expr:
    """Marks every row that `clean_paper` would change or a reader refuse, and some more."""
    every_placeholder = pl.Series(sorted(placeholders.ALL)).implode()

    def is_untidy(text: pl.Expr) -> pl.Expr:
        return text.str.contains(_UNTIDY_TEXT) | text.is_in(every_placeholder)

    def is_bad_id(text: pl.Expr) -> pl.Expr:
        return text.is_null() | is_untidy(text)

    def is_bad_entity(entity: pl.Expr) -> pl.Expr:
        return is_bad_id(entity.struct["id"]) | is_untidy(entity.struct["name"])

    member = pl.element()
    is_odd_doi = member.str.contains("10.", literal=True) & ~member.str.contains(_NORMAL_DOI)
    is_bad_term = is_bad_id(member) | member.str.contains(f"(?i)^{placeholders.TAG_PREFIX}")
    return pl.any_horizontal(
        is_bad_id(pl.col("id")),
        pl.col("doi").is_null() & pl.col("id").str.contains("10.", literal=True),
        ~pl.col("doi").str.contains(_NORMAL_DOI),
        is_untidy(pl.col("title")),
        is_untidy(pl.col("abstract")),
        pl.col("body").str.contains(_UNTIDY_BODY),
        pl.col("abstract", "body").str.len_chars() <= placeholders.MAX_LENGTH,
        is_untidy(pl.col("language")),
        ~pl.col("year").is_between(1, 9998),
        pl.col("venue").is_not_null() & is_bad_entity(pl.col("venue")),
        has_member("authors", is_bad_entity(member)),
        has_member("references", is_bad_id(member) | is_odd_doi),
        *(has_member(name, is_bad_term) for name in ("keywords", "labels", "rejected")),
        pl.col("extra").is_not_null(),
    ).fill_null(False)


def has_member(column: str, test: pl.Expr) -> pl.Expr:
    """Marks the rows whose list in `column` has a member that passes `test`."""
    return pl.col(column).list.eval(test).list.any()
