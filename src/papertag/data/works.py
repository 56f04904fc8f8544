"""When two records are the same work, and when they are near copies of each other.

Two records are the same work if they have the same DOI, or if both their ids and their titles
agree. An id alone proves nothing, since many files number their papers from 1. Near copies, such
as a preprint and its article, are different works with the same title or the same abstract.
"""

import numpy as np
import polars as pl
import scipy.sparse as sp

from papertag.data.corpus import TEXT_FIELDS, Corpus, frame_of, from_frame, replace_lists
from papertag.sparse.rows import row_ranges

COMPARED_LENGTH = 200  # characters of a title or an abstract
_SHORTEST_TITLE = 20  # with a shorter one, such as "Editorial", the first author must agree too
_TELLING_WORDS = 4  # of a title that names a paper with no help from its authors
_SHORTEST_ABSTRACT = 100  # a shorter one may be a stock phrase that many papers share
_REVIEW_FIELDS = ("labels", "rejected", "partly_reviewed")


def _folded(text: pl.Expr) -> pl.Expr:
    """The start of a text, without case, accents, spaces or punctuation; null if that is empty."""
    plain = text.str.head(COMPARED_LENGTH).str.normalize("NFKD").str.to_lowercase()
    return plain.str.replace_all(r"[\W_\x{300}-\x{36f}]+", "").replace("", None)


# Each key is an expression over a corpus's columns. A key that is null matches nothing.
# A record with no title, as in Annif's corpora, is known by the start of its text.
TITLE_KEY = pl.coalesce(_folded(pl.col(field)) for field in TEXT_FIELDS)
ID_AND_TITLE_KEY = pl.concat_str("id", TITLE_KEY.fill_null(""), separator="\n")
WORK_KEYS = [pl.col("doi"), ID_AND_TITLE_KEY]
_FIRST_AUTHOR = pl.col("authors").list.first().struct["id"]
NEAR_COPY_KEYS = [
    pl.when(TITLE_KEY.str.len_bytes() >= _SHORTEST_TITLE)
    .then(TITLE_KEY)
    .otherwise(pl.concat_str(TITLE_KEY, _FIRST_AUTHOR.fill_null(""), separator="\n")),
    pl.when(pl.col("abstract").str.len_chars() >= _SHORTEST_ABSTRACT).then(
        _folded(pl.col("abstract"))
    ),
]


def work_numbers(papers: Corpus) -> np.ndarray:
    """A number from 0 for each paper, shared by the records of one work."""
    return _group_numbers(papers, WORK_KEYS)


def near_copy_numbers(papers: Corpus) -> np.ndarray:
    """A number from 0 for each paper, shared by the records of one work and its near copies."""
    return _group_numbers(papers, [*WORK_KEYS, *NEAR_COPY_KEYS])


def same_title_numbers(papers: Corpus) -> np.ndarray:
    """A number from 0 for each of one person's papers, shared by those of one work or one title.

    A short title needs the same abstract too.
    """
    words = pl.col("title").str.to_lowercase().str.extract_all(r"\w+")
    telling_title = pl.when(words.list.len() >= _TELLING_WORDS).then(words.list.join(" "))
    with_abstract = pl.concat_str(pl.col("title").fill_null(""), "abstract", separator="\n")
    return _group_numbers(papers, [*WORK_KEYS, telling_title, with_abstract])


def latest_records(papers: Corpus) -> tuple[Corpus, np.ndarray]:
    """The last record of each work, and the positions of those records, ascending.

    It has what is known of the work's labels after all its records: see `with_merged_reviews`.
    """
    works = pl.Series("work", work_numbers(papers))
    is_last = works.is_last_distinct()
    positions = is_last.arg_true().to_numpy().astype(np.int64)
    if len(positions) == len(papers):
        return papers, positions
    merged = with_merged_reviews(frame_of(papers).with_columns(works))
    return from_frame(merged.drop("work").filter(is_last)), positions


def with_merged_reviews(records: pl.DataFrame) -> pl.DataFrame:
    """The records, of which the last of each `work` has the decisions of all that work's records.

    A record with complete labels replaces what came before it, and an untagged one changes nothing.
    A partly reviewed one adds the labels that it accepts and removes those that it rejects, and a
    work whose labels were complete stays so.
    """
    row = pl.int_range(pl.len())
    is_tagged = pl.col("labels").is_not_null()
    is_partial = pl.col("partly_reviewed")
    numbered = records.select("work", *_REVIEW_FIELDS, row=row)
    first_counted = pl.coalesce(
        pl.when(is_tagged & ~is_partial).then("row").max().over("work"),
        pl.when(is_partial).then("row").min().over("work"),
        "row",
    )
    numbered = numbered.with_columns(first=first_counted, last=pl.col("row").max().over("work"))
    merged = numbered.select(pl.col(_REVIEW_FIELDS).gather("first"))

    later_reviews = numbered.filter(is_partial & (pl.col("row") > pl.col("first")))
    labels: dict[int, list[str]] = {}  # by the work's last row
    rejected: dict[int, list[str]] = {}
    for last, accepts, rejects in later_reviews["last", "labels", "rejected"].iter_rows():
        if last not in labels:
            labels[last], rejected[last], _ = merged.row(last)
        labels[last] = _without(labels[last] + accepts, rejects)
        rejected[last] = _without(rejected[last], accepts + rejects) + rejects
    if labels:
        merged = merged.with_columns(
            replace_lists(merged["labels"], list(labels), list(labels.values())),
            replace_lists(merged["rejected"], list(rejected), list(rejected.values())),
        )
    return records.with_columns(merged)


def _without(labels: list[str], removed: list[str]) -> list[str]:
    """The distinct labels that are not among `removed`, in their order."""
    unwanted = set(removed)
    return [label for label in dict.fromkeys(labels) if label not in unwanted]


def without_ambiguous_references(papers: Corpus) -> Corpus:
    """The papers, which must be distinct works, without references to an id that several have.

    That happens when files that each number their papers from 1 are joined.
    """
    frame = frame_of(papers)
    ambiguous = frame["id"].filter(frame["id"].is_duplicated()).unique()
    if ambiguous.is_empty():
        return papers
    references = pl.col("references").list.filter(~pl.element().is_in(ambiguous.to_list()))
    return from_frame(frame.with_columns(references))


def _group_numbers(papers: Corpus, keys: list[pl.Expr]) -> np.ndarray:
    """Number the groups of papers that are joined by having any one key in common."""
    size = len(papers)
    # The keys of a large corpus would take gigabytes, so only their hashes are kept.
    hashes = {
        str(number): pl.when(key.is_not_null()).then(key.hash()) for number, key in enumerate(keys)
    }
    parts = (frame_of(papers)[first:last] for first, last in row_ranges(size))
    frame = pl.concat(part.lazy().select(**hashes).collect() for part in parts)
    # Link each paper to the first that shares each of its keys, and find the graph's components.
    row = pl.col("row")
    first_with_key = frame.with_row_index("row").select(
        pl.when(pl.col(name).is_null()).then(row).otherwise(row.min().over(name)).alias(name)
        for name in frame.columns
    )
    links = (np.arange(size).repeat(len(keys)), first_with_key.to_numpy().ravel())
    graph = sp.coo_array((np.ones(size * len(keys), bool), links), shape=(size, size))
    return sp.csgraph.connected_components(graph, directed=False)[1]
