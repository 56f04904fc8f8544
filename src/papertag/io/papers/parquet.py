"""A Parquet file whose columns are already a corpus's, read without a `Paper` for each row.

This is only a shortcut: the result equals that of `table.read_papers` and the cleaning step. The
rows that those might change go through them, and so does any file in which more is in doubt.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from papertag.data.corpus import SCHEMA, TEXT_FIELDS, Corpus, frame_of, from_frame, with_defaults
from papertag.errors import PapertagError
from papertag.io.cleaning import clean_exported_paper
from papertag.io.dataframes import has_member, may_need_cleaning
from papertag.io.papers import cells, table
from papertag.io.source import InputFile, open_source
from papertag.io.tables import parquet

# A cell that may stand for a missing value, as "#NA" and "[No title available]" do.
_MAYBE_MISSING = r"^[\[#]"
# An id that `cells` may shorten, split or refuse.
_MAYBE_REWRITTEN_ID = (
    rf"(?s){_MAYBE_MISSING}|^https?://(?:openalex\.|pubmed\.|.*[\s\x1c-\x1f>])"
    r"|^\d+[.,]0$|^\d.*[Ee]\+\d+$"
)
# What the reader of tables leaves in `extra` for an empty list, as JSON.
_EMPTY_LISTS = {
    "authors": '"authors.id":[],"authors.name":[]',
    "references": '"references":[]',
    "keywords": '"keywords":[]',
}


def read_corpus(source: InputFile) -> Corpus | None:
    """The file's cleaned papers, or None if it has to be read row by row.

    `source` itself is left unread. So a bad record is reported, with its number, by that reading.
    """
    if source.options.columns or not (source.path and source.path.is_file()):
        return None
    options = replace(source.options, skip_bad=False)
    with suppress(PapertagError), open_source(source.path, options) as reopened:
        corpus = _read_columns(reopened)
        if corpus is not None:
            source.unused_columns = reopened.unused_columns
        return corpus
    return None


def _read_columns(source: InputFile) -> Corpus | None:
    batches = []
    for batch in parquet.read_frames(source):
        if not _has_corpus_columns(batch.schema):
            return None
        batches.append(batch)
    if not batches:
        return None
    stored = pl.concat(batches)
    if "year" in stored.columns and not stored["year"].is_between(1000, 2999).all():
        return None
    frame = with_defaults(stored).cast(SCHEMA)
    if not _has_final_ids(frame["id"], source):
        return None

    needs_reading = frame.select(may_need_cleaning() | _may_need_parsing()).to_series()
    frame = frame.with_columns(extra=_empty_lists_as_extra(stored))
    rows = needs_reading.arg_true().to_numpy()
    if len(rows) == 0:
        return from_frame(frame)
    papers = map(clean_exported_paper, table.papers_from_frame(stored[rows], source))
    read_rows = frame_of(Corpus(papers))
    if not read_rows["id"].equals(frame["id"].gather(rows)):
        return None
    order = np.arange(len(frame))
    order[rows] = len(frame) + np.arange(len(rows))
    return from_frame(pl.concat([frame, read_rows])[order])


def _has_corpus_columns(schema: pl.Schema) -> bool:
    """Whether there are ids and texts, and every column has the name and type of a field."""
    if "id" not in schema or schema.keys().isdisjoint(TEXT_FIELDS):
        return False
    return all(
        name in SCHEMA and (dtype == SCHEMA[name] or (name in ("id", "year") and dtype == pl.Int64))
        for name, dtype in schema.items()
    )


def _has_final_ids(ids: pl.Series, source: InputFile) -> bool:
    """Whether no id needs a number or a hash, which depend on the rest of the file."""
    made_up_prefix = source.made_up_id(0).removesuffix("0")
    if ids.has_nulls() or ids.str.starts_with(made_up_prefix).any():
        return False
    return ids.n_unique() == len(ids)


def _may_need_parsing() -> pl.Expr:
    """Marks every row whose cells the reader of tables would change, and some more."""
    member = pl.element()

    def has_odd_part(entity: pl.Expr) -> pl.Expr:
        has_odd_id = entity.struct["id"].str.contains(_MAYBE_REWRITTEN_ID)
        return has_odd_id | entity.struct["name"].str.contains(_MAYBE_MISSING)

    tests = [
        pl.col("id") == "id",  # perhaps a repeated header
        pl.col("id").str.contains(_MAYBE_REWRITTEN_ID),
        pl.col("title", "body", "language").str.contains(_MAYBE_MISSING),
        pl.col("body").str.contains(cells.NO_BODY),
        has_odd_part(pl.col("venue")),
        has_member("authors", has_odd_part(member)),
        has_member("references", member.str.contains("[ %]")),  # a citation in words, or a link
    ]
    for name in ("references", "keywords", "labels", "rejected"):
        tests.append(has_member(name, member.str.contains(_MAYBE_REWRITTEN_ID)))
        tests.append(pl.col(name).list.n_unique() < pl.col(name).list.len())
    return pl.any_horizontal(tests).fill_null(False)


def _empty_lists_as_extra(stored: pl.DataFrame) -> pl.Expr:
    members = [
        pl.when(stored[name].list.len() == 0).then(pl.lit(_EMPTY_LISTS[name]))
        for name in stored.columns
        if name in _EMPTY_LISTS
    ]
    joined = pl.concat_str(pl.lit(None, pl.String), *members, separator=",", ignore_nulls=True)
    return pl.when(joined != "").then("{" + joined + "}")
