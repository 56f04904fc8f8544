"""Saving a dataset with its split and its statistics."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from papertag.data import works
from papertag.data.corpus import from_frame
from papertag.data.vocabulary import Label, Vocabulary
from papertag.io import write_vocabulary
from papertag.io.papers import maple

_VALID_SHARE = 0.2  # of the papers before the test years, as in MAPLE's Table 5
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def folder_names(values: Iterable[str]) -> dict[str, str]:
    """A folder's name for each value: safe on any system, and distinct even if case is ignored."""
    names = {}
    taken: set[str] = set()
    for value in values:
        stem = "_".join(re.findall(r"\w[\w-]*", value))[:60] or "part"
        name, number = stem, 1
        while name.casefold() in taken or _WINDOWS_DEVICES.fullmatch(name):
            number += 1
            name = f"{stem}_{number}"
        taken.add(name.casefold())
        names[value] = name
    return names


def save(
    folder: Path,
    papers: pl.DataFrame,
    labels: Sequence[Label],
    description: dict[str, Any],
    test_from: int,
    seed: int,
) -> dict[str, Any]:
    """Write a MAPLE folder, and return its statistics, which include the `description`."""
    splits = _assign_splits(papers, test_from, seed)
    statistics = {
        "name": description["name"],
        **_statistics_of(papers, len(labels)),
        **{f"{split}_papers": splits.count(split) for split in maple.SPLITS},
        "test_from": test_from,
        "seed": seed,
    } | description
    maple.write_folder(folder, from_frame(papers), splits, labels)
    if labels:
        write_vocabulary(Vocabulary(labels), folder / "vocab.tsv")
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    (folder / "statistics.json").write_bytes(orjson.dumps(statistics, option=options))
    return statistics


def _assign_splits(papers: pl.DataFrame, test_from: int, seed: int) -> list[str]:
    """The split of each paper: "train", "valid" or "test".

    Near copies share a split, which is "test" only if all of them are from its years.
    """
    groups = works.near_copy_numbers(from_frame(papers))
    is_earlier = (papers["year"] < test_from).fill_null(True).to_numpy()
    is_test = np.bincount(groups, weights=is_earlier) == 0
    split_of_group = np.where(is_test, "test", "train")
    earlier = np.random.default_rng(seed).permutation(np.flatnonzero(~is_test))
    split_of_group[earlier[: round(_VALID_SHARE * len(earlier))]] = "valid"
    return split_of_group[groups].tolist()


def _statistics_of(papers: pl.DataFrame, label_count: int) -> dict[str, Any]:
    """How many distinct things of each kind the papers have, and how many each has on average."""
    authors = pl.col("authors").list.eval(pl.element().struct["id"])
    references = pl.col("references")
    labels = pl.col("labels").fill_null([])
    return papers.select(
        papers=pl.len(),
        labels=label_count,
        labels_used=labels.explode().drop_nulls().n_unique(),
        venues=pl.col("venue").struct["id"].drop_nulls().n_unique(),
        authors=authors.explode().drop_nulls().n_unique(),
        references=references.explode().drop_nulls().n_unique(),
        authors_per_paper=authors.list.len().mean(),
        references_per_paper=references.list.len().mean(),
        labels_per_paper=labels.list.len().mean(),
    ).row(0, named=True)
