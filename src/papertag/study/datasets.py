"""MAPLE datasets from any corpus: one for a field of study, or one for each value of a column."""

import logging
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from papertag.data import taxonomy, works
from papertag.data import vocabulary as vocabularies
from papertag.data.corpus import frame_of
from papertag.data.gold import gold_labels, without_partial_reviews
from papertag.data.labels import LabelResolver, bare_label
from papertag.data.vocabulary import Label, Vocabulary
from papertag.errors import (
    Message,
    Option,
    PapertagError,
    checked_count,
    format_count,
    format_examples,
)
from papertag.io import PathLike
from papertag.io.inputs import PapersLike, as_corpus
from papertag.storage.atomic import creating_folder
from papertag.study import columns, dataset_folders, venues

log = logging.getLogger(__name__)

MAX_FOLDERS = 1000


class _Rule(NamedTuple):
    """A condition on the papers of a dataset."""

    description: str  # follows their number, as in "120 of the field"
    condition: pl.Expr
    advice: Message  # for when no paper meets it


def build_dataset(
    papers: PapersLike,
    vocabulary: Vocabulary,
    field: str,
    out: PathLike,
    *,
    infer_field: bool = False,
    top_venues: int | Literal["all"] | None = 100,
    exclude_venues: Sequence[str] = (),
    years: tuple[int, int] | Literal["all"] | None = (1981, 2020),
    test_from: int = 2016,
    seed: int = 0,
) -> dict[str, Any]:
    """Write the MAPLE folder of one field of study, and return its statistics.

    A paper qualifies if it is tagged with the field and with a label below it, is in one of the
    field's top venues by h-index, and is from the `years`.

    Args:
        papers: Tagged papers: dicts, `Paper` objects, a `Corpus` or a DataFrame.
        vocabulary: The labels, with their parents.
        field: The id or name of the field's label. The labels below it are the dataset's.
        out: A new or empty folder.
        infer_field: Whether a label below the field is enough, without the field's own.
        top_venues: How many venues count. With "all" or None, a paper may have any venue or none.
        exclude_venues: Names or ids of top venues to leave out, as preprint servers always are.
        years: The first and the last year. With "all" or None, a paper may have any year or none.
        test_from: The first year of the test papers.
        seed: Decides which of the earlier papers are for validation.

    Example:
        >>> from papertag import Label, Vocabulary
        >>> vocabulary = Vocabulary([Label("b", "Biology"), Label("m", "Mosses", parents=["b"])])
        >>> papers = [
        ...     {"title": "Bog moss", "year": 2010, "venue": "Lindbergia", "labels": ["b", "m"]},
        ...     {"title": "Roof moss", "year": 2018, "venue": "Lindbergia", "labels": ["b", "m"]},
        ... ]
        >>> statistics = papertag.build_dataset(papers, vocabulary, "Biology", "Biology")
        >>> statistics["train_papers"], statistics["test_papers"]
        (1, 1)
    """
    venue_count = None if top_venues == "all" else top_venues
    year_range = None if years == "all" else years
    _check_options(year_range, seed, venue_count)
    if venue_count is None and exclude_venues:
        raise PapertagError(
            "venues can be excluded only from the top ones: give ", Option("top_venues")
        )
    root, labels = _field_and_descendants(vocabulary, field)
    with creating_folder(out) as folder:
        frame = _with_label_ids(_distinct_works(papers, vocabulary), vocabulary)
        label_ids = [label.id for label in labels]
        frame = frame.with_columns(
            venues.citation_counts(frame),
            has_field=pl.col("labels").list.contains(root.id),
            labels=pl.col("labels").list.filter(pl.element().is_in(label_ids)),
        )
        has_descendant = pl.col("labels").list.len() > 0
        is_in_field = pl.col("has_field") | (has_descendant & infer_field)
        rules = [
            _Rule(
                f"with a label below {root.name!r}",
                has_descendant,
                ("Check ", Option("vocabulary"), " and ", Option("labels")),
            ),
            _Rule(
                "of the field",
                is_in_field,
                ("To infer it from its descendants, pass ", Option("infer_field", True)),
            ),
        ]
        best_venues = []
        if venue_count is not None:
            best_venues = venues.top_venues(frame.filter(is_in_field), venue_count, exclude_venues)
            rules.append(_venue_rule(best_venues))
        if year_range is not None:
            rules.append(_year_rule(year_range))
        frame, selection = _apply_rules(frame, rules)
        description = {
            "name": root.name,
            "field": root.id,
            "infer_field": infer_field,
            "years": year_range,
            "selection": selection,
            "top_venues": best_venues,
        }
        frame = frame.drop("citations", "has_field")
        return dataset_folders.save(folder, frame, labels, description, test_from, seed)


def split_corpus(
    papers: PapersLike,
    column: str,
    out: PathLike,
    *,
    vocabulary: Vocabulary | None = None,
    min_papers: int = 1,
    years: tuple[int, int] | Literal["all"] | None = None,
    test_from: int = 2016,
    seed: int = 0,
) -> list[dict[str, Any]]:
    """Write a MAPLE folder under `out` for each value of a column, and return their statistics.

    A paper with several values goes into each of their folders, with all its labels.

    Args:
        papers: Dicts, `Paper` objects, a `Corpus` or a DataFrame.
        column: "year", "venue", "labels", or the name of an extra column of the papers.
        out: A new or empty folder.
        vocabulary: Gives the labels their names and parents. A folder gets those that its papers
            have, and their ancestors.
        min_papers: A value that is on fewer papers gets no folder.
        years: The first and the last year. With "all" or None, a paper may have any year or none.
        test_from: The first year of the test papers.
        seed: Decides which of the earlier papers are for validation.

    Example:
        >>> papers = [
        ...     {"title": "Bog moss", "venue": "Lindbergia", "labels": ["Mosses"]},
        ...     {"title": "Land snails", "venue": "Malacologia", "labels": ["Snails"]},
        ... ]
        >>> [part["folder"] for part in papertag.split_corpus(papers, "venue", "by_venue")]
        ['Lindbergia', 'Malacologia']
    """
    year_range = None if years == "all" else years
    _check_options(year_range, seed)
    with creating_folder(out) as folder:
        frame = _distinct_works(papers, vocabulary)
        if year_range is not None:
            frame, _ = _apply_rules(frame, [_year_rule(year_range)])
        frame = _with_label_ids(frame, vocabulary)
        rows_by_value = _rows_by_value(columns.values(frame, column), column, min_papers)
        statistics = []
        for value, name in dataset_folders.folder_names(rows_by_value).items():
            (folder / name).mkdir()
            part = frame[rows_by_value[value]]
            labels = _labels_in_use(part, vocabulary)
            description = {"name": value, "folder": name, "column": column, "years": year_range}
            statistics.append(
                dataset_folders.save(folder / name, part, labels, description, test_from, seed)
            )
        return statistics


def _check_options(years: tuple[int, int] | None, seed: int, top_venues: int | None = None) -> None:
    if years and years[0] > years[1]:
        raise PapertagError(f"the first year, {years[0]}, is after the last, {years[1]}")
    if not 0 <= seed < 2**63:
        raise PapertagError(f"the seed must be 0 or more, and below 2**63, not {seed}")
    if top_venues is not None:
        checked_count(top_venues, "the number of top venues")


def _distinct_works(papers: PapersLike, vocabulary: Vocabulary | None) -> pl.DataFrame:
    """The last record of each work, since a repeated one would count twice in an h-index."""
    corpus = as_corpus(papers)
    if not corpus:
        raise PapertagError("there are no papers to make a dataset from")
    corpus, _ = gold_labels(corpus, vocabulary)
    latest, _ = works.latest_records(corpus)
    if replaced := len(corpus) - len(latest):
        log.info("Left out %s of works that come again later.", format_count(replaced, "record"))
    return frame_of(without_partial_reviews(latest))


def _field_and_descendants(vocabulary: Vocabulary, field: str) -> tuple[Label, list[Label]]:
    """The field's label, and the labels below it, with their levels counted from it."""
    table = vocabularies.frame_of(vocabulary)
    position = LabelResolver(vocabulary).find(field)
    if position is None:
        tops = format_examples(table.filter(pl.col("parents").list.len() == 0)["name"], 20)
        raise PapertagError(f"the vocabulary has no label {field!r}. Its top labels are {tops}")
    root = vocabulary[table["id"][position]]
    is_below = taxonomy.within(vocabularies.children_of(vocabulary), np.array([position]))
    is_below[position] = False
    if not is_below.any():
        raise PapertagError(f"{root.name!r} is no field: no label has it among its parents")
    ids_below = table["id"].filter(is_below).implode()
    descendants = table.filter(is_below).with_columns(
        pl.col("parents").list.filter(pl.element().is_in(ids_below)),
        (pl.col("level") - root.level).clip(lower_bound=1),
    )
    return root, list(vocabularies.from_frame(descendants))


def _with_label_ids(frame: pl.DataFrame, vocabulary: Vocabulary | None) -> pl.DataFrame:
    """Labels written as names or URIs become ids, or their successors'. Unknown ones stay."""
    ids_by_written = {written: [bare_label(written)] for written in _written_labels(frame)}
    if not ids_by_written:
        return frame
    if vocabulary is not None:
        resolver, label_ids = LabelResolver(vocabulary), vocabularies.frame_of(vocabulary)["id"]
        unknown = []
        for written in ids_by_written:
            if positions := resolver.find_all(written):
                ids_by_written[written] = [label_ids[position] for position in positions]
            else:
                unknown.append(written)
        if unknown:
            count, examples = format_count(len(unknown), "label"), format_examples(unknown)
            log.warning("The papers have %s not in the vocabulary: %s", count, examples)
    id_lists = pl.element().replace_strict(ids_by_written, return_dtype=pl.List(pl.String))
    ids = pl.col("labels").list.eval(id_lists.explode().drop_nulls())
    return frame.with_columns(ids.list.unique(maintain_order=True))


def _written_labels(frame: pl.DataFrame) -> list[str]:
    return frame["labels"].explode().drop_nulls().unique(maintain_order=True).to_list()


def _labels_in_use(frame: pl.DataFrame, vocabulary: Vocabulary | None) -> list[Label]:
    """The labels on these papers, and their ancestors."""
    used = _written_labels(frame)
    if vocabulary is None:
        names = {}
        for extra in columns.extras(frame):
            names.update(extra.get("label_names", {}))
        return [Label(key, names.get(key) or key, level=1) for key in used if key]
    table = vocabularies.frame_of(vocabulary)
    upwards = taxonomy.child_matrix(vocabularies.parents_of(vocabulary).T)
    is_kept = taxonomy.within(upwards, np.flatnonzero(table["id"].is_in(used).to_numpy()))
    return list(vocabularies.from_frame(table.filter(is_kept)))


def _venue_rule(top_venues: list[dict[str, Any]]) -> _Rule:
    kept_ids = [venue["id"] for venue in top_venues if venue["kept"]]
    return _Rule(
        "in its top venues",
        pl.col("venue").struct["id"].is_in(kept_ids),
        ("To keep any venue or none, pass ", Option("top_venues", "all")),
    )


def _year_rule(years: tuple[int, int]) -> _Rule:
    first, last = years
    return _Rule(
        f"from {first} to {last}",
        pl.col("year").is_between(first, last),
        ("To keep other years, change ", Option("years"), " or pass ", Option("years", "all")),
    )


def _apply_rules(frame: pl.DataFrame, rules: list[_Rule]) -> tuple[pl.DataFrame, dict[str, int]]:
    """The papers that meet all the rules, and how many were left after each."""
    counts = {"read": len(frame)}

    def steps() -> str:
        return ", ".join(f"{count:,} {step}" for step, count in counts.items())

    for rule in rules:
        frame = frame.filter(rule.condition)
        counts[rule.description] = len(frame)
        if frame.is_empty():
            raise PapertagError(f"no paper qualifies: {steps()}. ", *rule.advice)
    log.info("Papers: %s.", steps())
    return frame, counts


def _rows_by_value(values: pl.Series, column: str, min_papers: int) -> dict[str, list[int]]:
    """From each paper's list of values to the papers of each value that is on enough of them."""
    pairs = pl.DataFrame({"value": values}).with_row_index("row").explode("value").drop_nulls()
    groups = pairs.group_by("value").agg(pl.col("row").unique().sort()).sort("value")
    large = groups.filter(pl.col("row").list.len() >= min_papers)
    if large.is_empty():
        papers = format_count(min_papers, "paper")
        raise PapertagError(f"no value of {column!r} is on {papers} or more")
    if len(large) > MAX_FOLDERS:
        raise PapertagError(
            f"{column!r} would give {len(large):,} folders, and the limit is {MAX_FOLDERS:,}. "
            "Leave out its rare values with ",
            Option("min_papers"),
        )
    if without_value := len(values) - pairs["row"].n_unique():
        log.warning("Left out %s with no %r.", format_count(without_value, "paper"), column)
    if rare := len(groups) - len(large):
        log.info("Left out %s on fewer than %d papers.", format_count(rare, "value"), min_papers)
    return dict(large.iter_rows())
