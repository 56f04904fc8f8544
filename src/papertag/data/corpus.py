"""Papers: one as a `Paper`, and many in columns as a `Corpus`."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeAlias, overload

import numpy as np
import orjson
import polars as pl

from papertag.data import identifiers
from papertag.data.frames import PREVIEW_ROWS, DataFrame, Tabular, html_table
from papertag.data.identifiers import Entity
from papertag.data.mapped_texts import with_mapped_texts
from papertag.errors import PapertagError, checked_count, format_count, format_examples

BATCH_SIZE = 2048  # papers
BATCH_TEXT = 4_000_000  # bytes. Analysing a text takes some 30 times its size in memory.
FEW_PAPERS = 32  # Python is done with so few before polars has started
METADATA = ("venue", "authors", "references")  # the kinds that a tagger may use beside the text

ENTITY = pl.Struct({"id": pl.String, "name": pl.String})
SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "doi": pl.String(),
        "title": pl.String(),
        "abstract": pl.String(),
        "body": pl.String(),
        "language": pl.String(),
        "year": pl.Int32(),
        "venue": ENTITY,
        "authors": pl.List(ENTITY),
        "references": pl.List(pl.String),
        "keywords": pl.List(pl.String),
        "labels": pl.List(pl.String),
        "rejected": pl.List(pl.String),
        "partly_reviewed": pl.Boolean(),
        "extra": pl.String(),  # JSON text, since its keys differ from paper to paper
    }
)
LIST_FIELDS = ("authors", "references", "keywords", "labels", "rejected")
TEXT_FIELDS = ("title", "abstract", "body")
WHOLE_TEXT = pl.concat_str("title", "abstract", separator=" ", ignore_nulls=True)

_TEXT_TYPES = (str, type(None))
_LIST_TYPES = (list, tuple)
_MEMBER_TYPES = frozenset({str, Entity})


@dataclass(slots=True, init=False)
class Paper:
    """A paper. Everything but the id may be missing.

    Values may be numpy's, and NaN counts as missing.

    Args:
        id: What the paper is known by, in results and in other papers' references.
        title: The title, as plain text.
        abstract: The abstract, as plain text.
        body: The full text, as plain text with its line breaks.
        language: The language of the text, as a code or a name, such as "de", "ger" or "German".
        doi: The DOI, bare or as a URL.
        year: The year of publication.
        venue: The journal or conference. A string serves as both its id and its name.
        authors: The authors in their order, each given like the venue.
        references: The ids or DOIs of the papers that it cites.
        keywords: The authors' free words, which need not be labels of any vocabulary.
        labels: Its true labels. None says "not tagged yet", and an empty list "has no tags".
        rejected: Labels that a person found to be wrong for it. If `labels` is None, they make
            the paper partly reviewed.
        partly_reviewed: Whether only `labels` and `rejected` are decided, so that any other label
            may be true or false. Such a paper's `labels` is never None.
        extra: Any other fields, as JSON values.

    >>> paper = Paper("1", "Lung cancer in smokers", venue="BMJ", authors=["Richard Doll"])
    >>> paper.authors[0].name
    'Richard Doll'
    >>> paper = Paper("2", "Gout in men", rejected=["Asthma"])
    >>> paper.labels, paper.partly_reviewed
    ([], True)
    """

    id: str
    title: str | None = None
    abstract: str | None = None
    _: KW_ONLY
    body: str | None = None
    language: str | None = None
    doi: str | None = None
    year: int | None = None
    venue: Entity | None = None
    authors: Sequence[Entity] = ()
    references: Sequence[str] = ()
    keywords: Sequence[str] = field(default_factory=list)
    labels: Sequence[str] | None = None
    rejected: Sequence[str] = field(default_factory=list)
    partly_reviewed: bool = False
    extra: dict[str, Any] = field(default_factory=dict)

    def __init__(
        self,
        id: str,
        title: str | None = None,
        abstract: str | None = None,
        *,
        body: str | None = None,
        language: str | None = None,
        doi: str | None = None,
        year: int | None = None,
        venue: Entity | str | None = None,
        authors: Sequence[Entity | str] | str = (),
        references: Sequence[str] = (),
        keywords: Sequence[str] | None = None,
        labels: Sequence[str] | None = None,
        rejected: Sequence[str] | None = None,
        partly_reviewed: bool = False,
        extra: dict[str, Any] | None = None,
    ) -> None:
        # Readers make millions of papers, so a quick test of its type guards each conversion.
        self.id = id if type(id) is str else _as_id(id)
        self.title = title if type(title) in _TEXT_TYPES else plain_value(title)
        self.abstract = abstract if type(abstract) in _TEXT_TYPES else plain_value(abstract)
        self.body = body if body is None else plain_value(body)
        self.language = language if type(language) in _TEXT_TYPES else plain_value(language)
        self.doi = doi if type(doi) in _TEXT_TYPES else plain_value(doi)
        self.year = year if year is None or type(year) is int else _whole_number(year)
        self.venue = venue if venue is None or type(venue) is Entity else _as_entity(venue)
        self.authors = _as_entities(authors)
        self.references = references if type(references) in _LIST_TYPES else _as_list(references)
        self.keywords = keywords if type(keywords) is list else _as_list(keywords)
        self.labels = labels if labels is None or type(labels) is list else plain_value(labels)
        self.rejected = [] if rejected is None else _as_list(rejected)
        self.partly_reviewed = False if partly_reviewed is False else _as_flag(partly_reviewed)
        self.extra = {} if extra is None else extra
        if self.rejected or self.partly_reviewed:
            settle_review(self)


PaperLike: TypeAlias = Paper | str | Mapping[str, Any]
PapersLike: TypeAlias = PaperLike | Iterable[PaperLike] | DataFrame


class Corpus(Tabular):
    """Papers in columns. Iterate for `Paper` objects; index with a slice, positions or a mask.

    DOIs, among the references too, are put in their normal form: bare and in lower case.

    Args:
        papers: Strings, dicts or `Paper` objects, or a pandas or polars DataFrame. A string is a
            paper's whole text. Keys and columns are named as in files of papers, and are cleaned
            and checked like them. A missing id becomes the DOI, or else the position from 0.

    >>> corpus = Corpus([{"title": "Lung cancer in smokers", "labels": ["D008175"]}, "Any text"])
    >>> corpus[0].title, corpus[1].id
    ('Lung cancer in smokers', '1')
    """

    _frame: pl.DataFrame

    def __init__(self, papers: PapersLike = ()) -> None:
        # Dicts and DataFrames are read by the rules for files, which live a layer above.
        from papertag.io.inputs import as_batches

        frames = with_mapped_texts((batch._frame for batch in as_batches(papers)), TEXT_FIELDS)
        self._frame = pl.concat(frames) if frames else pl.DataFrame(schema=SCHEMA)

    def __len__(self) -> int:
        return self._frame.height

    def __iter__(self) -> Iterator[Paper]:
        return map(_paper_from_row, self._frame.iter_rows(named=True))

    @overload
    def __getitem__(self, rows: int) -> Paper: ...
    @overload
    def __getitem__(self, rows: slice | list[int] | np.ndarray) -> "Corpus": ...
    def __getitem__(self, rows: int | slice | list[int] | np.ndarray) -> "Paper | Corpus":
        if isinstance(rows, int | np.integer):
            return _paper_from_row(self._frame.row(range(len(self))[rows], named=True))
        if not isinstance(rows, slice):
            rows = np.arange(len(self))[rows]
            if len(rows) == len(self) and (rows[1:] > rows[:-1]).all():
                return self  # a corpus never changes, and a copy of a large one takes gigabytes
        return from_frame(self._frame[rows])

    def __repr__(self) -> str:
        return f"<Corpus of {len(self):,} papers>"

    def _repr_html_(self) -> str:
        preview = self._frame.head(PREVIEW_ROWS).select(
            "id",
            pl.coalesce(TEXT_FIELDS).alias("title or text"),
            "year",
            pl.coalesce(pl.col("venue").struct["name"], pl.col("venue").struct["id"]).alias(
                "venue"
            ),
            "labels",
        )
        caption = f"Corpus of {format_count(len(self), 'paper')}"
        return html_table(caption, preview.columns, preview.rows(), len(self))

    def batches(self, size: int = BATCH_SIZE) -> Iterator["Corpus"]:
        """Consecutive parts of the corpus.

        Args:
            size: The most papers in a part. Papers with long texts make smaller parts.

        >>> [len(batch) for batch in Corpus(["a", "b", "c"]).batches(2)]
        [2, 1]
        """
        size = checked_count(size, "size")
        return (from_frame(self._frame[rows]) for rows in batch_slices(self, size))

    def to_polars(self) -> pl.DataFrame:
        """A row for each paper, and a column for each field of `Paper`. `Corpus` reads it back.

        A venue or an author is a struct of `id` and `name`, and `extra` is JSON text.

        >>> Corpus([Paper("1", year=1950)]).to_polars().select("id", "year").rows()
        [('1', 1950)]
        """
        return self._frame.clone()


# The functions below are for papertag's own code. As methods they would be public API.


def frame_of(corpus: Corpus) -> pl.DataFrame:
    """The columns of `SCHEMA`."""
    return corpus._frame


def from_frame(frame: pl.DataFrame) -> Corpus:
    """Wrap columns of `SCHEMA` that have been checked before."""
    corpus = Corpus.__new__(Corpus)
    corpus._frame = frame
    return corpus


def settle_review(paper: Paper) -> None:
    """Make a paper partly reviewed, in place, if it has been reviewed and yet has no labels."""
    if paper.labels is None and (paper.rejected or paper.partly_reviewed is True):
        paper.labels, paper.partly_reviewed = [], True


def with_defaults(frame: pl.DataFrame) -> pl.DataFrame:
    """Complete some columns of `SCHEMA`, and fill in their missing values as `Paper` does."""
    missing = {name: pl.lit(None, dtype) for name, dtype in SCHEMA.items() if name not in frame}
    rejects_only = pl.col("labels").is_null() & (pl.col("rejected").list.len() > 0)
    labels = pl.col("labels")
    return (
        frame.with_columns(**missing)
        .with_columns(pl.col("authors", "references", "keywords", "rejected").fill_null([]))
        .with_columns(pl.col("partly_reviewed").fill_null(False) | rejects_only)
        .with_columns(pl.when("partly_reviewed").then(labels.fill_null([])).otherwise(labels))
        .select(SCHEMA.names())
    )


def replace_lists(
    column: pl.Series, rows: list[int], lists: Sequence[list[str] | None]
) -> pl.Series:
    """The column with these lists in these rows."""
    # JSON is polars' quickest way in for nested values.
    records = orjson.dumps([{"texts": texts} for texts in lists])
    added = pl.read_json(records, schema={"texts": pl.List(pl.String)}).to_series()
    sources = np.arange(len(column))
    sources[rows] = len(column) + np.arange(len(rows))
    return pl.concat([column, added.alias(column.name)]).gather(sources)


def batch_slices(papers: Corpus, size: int) -> Iterator[slice]:
    """The rows of each batch. One ends at `size` papers, or once it has `BATCH_TEXT` of text."""
    if len(papers) == 1:  # as in most requests to a server, which a call of polars would delay
        yield slice(0, 1)
        return
    text_length = pl.sum_horizontal(pl.col(TEXT_FIELDS).str.len_bytes().cast(pl.Int64))
    text_ends = papers._frame.select(text_length.cum_sum()).to_series().to_numpy()
    start = 0
    while start < len(papers):
        text_before = text_ends[start - 1] if start else 0
        stop = min(start + size, int(text_ends.searchsorted(text_before + BATCH_TEXT)) + 1)
        yield slice(start, stop)
        start = stop


def collect_batches(papers: Iterable[Paper], size: int) -> Iterator[Corpus]:
    """Gather a stream of papers into batches, under the same limits as in `batch_slices`."""
    batch, text_length = [], 0
    for paper in papers:
        batch.append(paper)
        for text in (paper.title, paper.abstract, paper.body):
            if isinstance(text, str):
                text_length += len(text)
        if len(batch) == size or text_length >= BATCH_TEXT:
            yield from_frame(papers_to_frame(batch))
            batch, text_length = [], 0
    if batch:
        yield from_frame(papers_to_frame(batch))


def metadata_kinds(use: Sequence[str] | None, usable: tuple[str, ...]) -> tuple[str, ...]:
    """The kinds of metadata that the user chose, in the order of `usable`. None chooses all."""
    if use is None:
        return usable
    wanted = {use} if isinstance(use, str) else set(use)
    if unknown := sorted(wanted - set(usable)):
        raise PapertagError(
            f"cannot use {format_examples(unknown)}. Choose from: {', '.join([*usable, 'none'])}"
        )
    return tuple(kind for kind in usable if kind in wanted)


def metadata_ids(batch: Corpus, kind: str) -> list[list[str]]:
    """Each paper's ids for one kind of `METADATA`."""
    if kind == "references":
        return batch._frame[kind].to_list()
    return [
        [entity["id"] for entity in paper_entities if entity["id"] is not None]
        for paper_entities in entities(batch, kind)
    ]


def metadata_items(batch: Corpus, kind: str) -> pl.DataFrame:
    """A row for each venue, author or reference with an id: its paper's `row`, `id` and `name`."""
    items = batch._frame.lazy().select(kind).with_row_index("row")
    if kind != "venue":
        items = items.explode(kind)
    if kind == "references":
        items = items.select("row", id=kind, name=pl.lit(None, pl.String))
    else:
        items = items.unnest(kind)
    return items.drop_nulls("id").collect()


def entities(batch: Corpus, kind: str) -> list[list[dict[str, Any]]]:
    """Each paper's "authors", or its "venue" as a list of at most one, with `id` and `name`."""
    values = batch._frame[kind].to_list()
    if kind == "venue":
        return [[venue] if venue else [] for venue in values]
    return values


def count_with_metadata(corpus: Corpus, kind: str) -> int:
    """The number of papers that have some of one kind of `METADATA`."""
    column = corpus._frame[kind]
    if kind == "venue":
        return column.struct["id"].count()
    return int((column.list.len() > 0).sum())


def papers_to_frame(papers: Sequence[Paper]) -> pl.DataFrame:
    """The columns of `SCHEMA` for a batch of papers, whose fields are checked."""
    # Building the nested columns without JSON takes some 25 times as long for a single paper.
    try:
        rows = orjson.dumps(list(map(_row_from_paper, papers)), option=orjson.OPT_SERIALIZE_NUMPY)
        return pl.read_json(rows, schema=SCHEMA)
    except (TypeError, pl.exceptions.PolarsError) as error:
        raise PapertagError(f"a paper has a field of the wrong type: {error}") from error


def _row_from_paper(paper: Paper) -> dict[str, Any]:
    if not paper.id:
        raise PapertagError(f"the paper titled {paper.title!r} has no id")
    if paper.year is not None and not (isinstance(paper.year, int) and abs(paper.year) < 2**31):
        # polars would round it, or drop it.
        raise PapertagError(
            f"paper {paper.id} has a year of the wrong type or size: {paper.year!r}"
        )
    for values in (paper.authors, paper.references, paper.keywords, paper.labels, paper.rejected):
        if isinstance(values, str):
            raise PapertagError(f"paper {paper.id}: references, keywords and labels must be lists")
        if not values or _MEMBER_TYPES.issuperset(map(type, values)):
            continue
        if any(plain_value(value) is None for value in values):
            raise PapertagError(
                f"paper {paper.id}: an author, reference, keyword or label is None or NaN"
            )
    if paper.rejected or paper.partly_reviewed is not False:
        if type(paper.partly_reviewed) is not bool:
            raise PapertagError(f"paper {paper.id}: partly_reviewed must be True or False")
        settle_review(paper)  # it may have been changed since it was made
    extra = None
    if paper.extra:
        extra = orjson.dumps(paper.extra, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return {
        "id": paper.id,
        "doi": _normal_doi(paper),
        "title": paper.title,
        "abstract": paper.abstract,
        "body": paper.body,
        "language": paper.language,
        "year": paper.year,
        "venue": paper.venue,
        "authors": paper.authors or (),
        "references": _normal_references(paper.references or ()),
        "keywords": paper.keywords or (),
        "labels": paper.labels,
        "rejected": paper.rejected or (),
        "partly_reviewed": paper.partly_reviewed,
        "extra": extra,
    }


def _normal_doi(paper: Paper) -> str | None:
    """The paper's DOI, or else its id if that is one."""
    if paper.doi:
        return identifiers.doi(str(paper.doi))
    return identifiers.whole_doi(str(paper.id)) if "10." in str(paper.id) else None


def _normal_references(references: Sequence[str]) -> Sequence[str]:
    if "10." not in "".join(map(str, references)):
        return references
    return [identifiers.reference(str(reference)) for reference in references]


def _paper_from_row(row: dict[str, Any]) -> Paper:
    row["venue"] = Entity(**row["venue"]) if row["venue"] else None
    row["authors"] = [Entity(**author) for author in row["authors"]]
    row["extra"] = orjson.loads(row["extra"] or "{}")
    return Paper(**row)


# Conversions of what users hand to `Paper`. A value that fits none is refused by `Corpus`.


def plain_value(value: Any) -> Any:
    """Python's value for numpy's number or array, and None for NaN and pandas' missing values."""
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float) and value != value:
        return None
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    return value


def _whole_number(value: Any) -> Any:
    """A column of whole numbers turns into floats once one of them is missing."""
    value = plain_value(value)
    # Past 2**53 a float has lost digits.
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value


def _as_id(value: Any) -> Any:
    value = _whole_number(value)
    return str(value) if type(value) is int else value


def _as_list(values: Any) -> Any:
    if values is not None:
        values = plain_value(values)
    return [] if values is None else values


def _as_flag(value: Any) -> Any:
    value = plain_value(value)
    return bool(value) if value in (None, 0, 1) else value


def _as_entity(value: Any) -> Any:
    value = plain_value(value)
    if isinstance(value, str):
        return Entity(value, value) if value else None
    return value


def _as_entities(values: Any) -> Any:
    if type(values) not in _LIST_TYPES:
        values = _as_list(values)
        if isinstance(values, str | Entity):
            values = [values] if values else []
        if not isinstance(values, list):
            return values
    for value in values:
        if type(value) is not Entity:
            return [_as_entity(value) for value in values]
    return values
