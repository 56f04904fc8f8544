"""Tags as a table with one tag a row: reading any kind, and writing CSV, TSV and Parquet."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import polars as pl

from papertag.data.suggestions import Tag, TaggedPaper
from papertag.errors import PapertagError, format_examples
from papertag.io import fields
from papertag.io.source import InputFile
from papertag.io.tables import (
    Row,
    RowConverter,
    Table,
    delimited,
    find_columns,
    in_memory,
    read_records,
)
from papertag.io.tables.parquet_writing import encode_frames
from papertag.io.tags.options import Pairs, WriteOptions


class TagRow(NamedTuple):
    """A row as it is written: one tag, or one paper that has none."""

    paper_id: str
    rank: int | None = None
    tag_id: str | None = None
    tag_name: str | None = None
    score: float | None = None
    reason: str | None = None
    evidence: str | None = None
    title: str | None = None
    expected_precision: float | None = None
    expected_recall: float | None = None


SCORE_COLUMNS = ("score", "expected_precision", "expected_recall")

# The headings that are read for each field, the best first.
_HEADINGS = {
    "id": ["paper id", "id", "paper", "document id"],
    "rank": ["rank"],
    "tag": ["tag id", "label id", "tag", "label"],
    "name": ["tag name", "label name", "name"],
    "score": ["score"],
    "reason": ["reason"],
    "expected_precision": ["expected precision"],
    "expected_recall": ["expected recall"],
}
_PARQUET_SCHEMA = pl.Schema(
    dict.fromkeys(TagRow._fields, pl.String)
    | {"rank": pl.Int32}
    | dict.fromkeys(SCORE_COLUMNS, pl.Float64)
)
_PARQUET_BATCH_SIZE = 100_000  # rows


# Reading


class _RankedTag(NamedTuple):
    paper: TaggedPaper  # with no tags yet
    rank: float
    tag: Tag | None


def is_tag_table(source: InputFile) -> bool:
    """Whether a text has a header with columns for a paper's id and a tag."""
    return delimited.could_be_table(source) and delimited.has_header(source, _is_header)


def read_tags(source: InputFile) -> Iterator[TaggedPaper]:
    return _group_by_paper(read_records(source, _is_header, _make_converter))


def tags_from_table(table: Table) -> Iterator[TaggedPaper]:
    """The tags in a table that is in no file, such as a DataFrame."""
    return _group_by_paper(in_memory.convert_table(table, _make_converter))


def _group_by_paper(rows: Iterable[_RankedTag]) -> Iterator[TaggedPaper]:
    """The rows may have been sorted in any way, so all are read before the first paper is given."""
    papers: list[tuple[TaggedPaper, dict[float, Tag]]] = []  # each with its tags by rank
    latest_by_id: dict[str, dict[float, Tag]] = {}
    for row in rows:
        tags = latest_by_id.get(row.paper.id)
        # Papers may share an id. A rank that comes again then starts the next one.
        if not tags or row.tag is None or row.rank in tags:
            tags = latest_by_id[row.paper.id] = {}
            papers.append((row.paper, tags))
        if row.tag:
            tags[row.rank] = row.tag
    for paper, tags in papers:
        yield replace(paper, tags=[tags[rank] for rank in sorted(tags)])


def _is_header(row: list[str]) -> bool:
    return find_columns(row, _HEADINGS).keys() >= {"id", "tag"}


def _make_converter(header: list[str]) -> RowConverter[_RankedTag]:
    if not _is_header(header):
        found = format_examples(header, 100)
        raise PapertagError(f"tags need the columns paper_id and tag_id. The headings are {found}")
    columns = find_columns(header, _HEADINGS)

    def convert(row: Row, number: int) -> _RankedTag:
        values = {field: row.get(heading) for field, heading in columns.items()}
        paper_id = fields.required(values["id"], columns["id"])
        tag = None
        if label_id := fields.text(values["tag"], columns["tag"]):
            name = fields.text(values.get("name"), "tag_name") or label_id
            tag = Tag(label_id, name, _number(values, "score") or 0)
        paper = TaggedPaper(
            paper_id,
            [],
            fields.text(values.get("reason"), "reason"),
            expected_precision=_number(values, "expected_precision"),
            expected_recall=_number(values, "expected_recall"),
        )
        rank = _number(values, "rank")
        return _RankedTag(paper, number if rank is None else rank, tag)

    return convert


def _number(values: Row, field: str) -> float | None:
    if values.get(field) is None:
        return None
    number = fields.number_in(str(values[field]))
    if number is None:
        raise fields.invalid_value(field, "a number", values[field])
    return number


# Writing


def tag_rows(pairs: Pairs) -> Iterator[TagRow]:
    for paper, tagged in pairs:
        title = paper.title if paper else None
        ending = (title, tagged.expected_precision, tagged.expected_recall)
        if not tagged.tags:
            yield TagRow(tagged.id, None, None, None, None, tagged.reason, None, *ending)
        for rank, tag in enumerate(tagged.tags, 1):
            evidence = " | ".join(map(str, tag.evidence or ())) or None
            yield TagRow(
                tagged.id, rank, tag.id, tag.name, tag.score, tagged.reason, evidence, *ending
            )


def encode_csv(pairs: Pairs, options: WriteOptions) -> Iterator[bytes]:
    return delimited.encode_for_excel(_text_rows(pairs), ",")


def encode_tsv(pairs: Pairs, options: WriteOptions) -> Iterator[bytes]:
    return delimited.encode(_text_rows(pairs), "\t")


def encode_parquet(pairs: Pairs, options: WriteOptions) -> Iterator[bytes]:
    def frames() -> Iterator[pl.DataFrame]:
        rows = tag_rows(pairs)
        while batch := list(islice(rows, _PARQUET_BATCH_SIZE)):
            yield pl.DataFrame(batch, _PARQUET_SCHEMA, orient="row")

    return encode_frames(frames(), _PARQUET_SCHEMA)


def _text_rows(pairs: Pairs) -> Iterator[list[str]]:
    """The header, and then the rows."""
    yield list(TagRow._fields)
    for row in tag_rows(pairs):
        yield ["" if cell is None else str(cell) for cell in row]
