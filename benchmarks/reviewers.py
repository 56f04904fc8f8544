"""The reviewer loss on reviewer_gold, over its 10 draws of profiles.

    python benchmarks/reviewers.py DATA [--encoder NAME] [--mixed-precision] [--cache FILE]

Intervals come from resampling the reviewers, the same way for every system.
"""

import argparse
import gzip
import json
from collections.abc import Sequence
from copy import copy
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from corpora import row

from papertag import Corpus, Paper, Reviewer
from papertag.encoders.base import Text, load_encoder
from papertag.encoders.origin import Origin
from papertag.reviewers.methods import METHODS, Profiles
from papertag.settings import DEFAULT_ENCODER
from papertag.tagging.metrics import reviewer_costs

DRAWS, RESAMPLES, LENGTH = 10, 10_000, 256
TEXT = {"citation": 0, "labels": 0}


class System(NamedTuple):
    method: str
    has_encoder: bool
    settings: dict[str, Any]


SYSTEMS = {
    "blend, text": System("blend", True, TEXT),
    "blend, with references": System("blend", True, {"labels": 0}),
    "blend, no encoder, text": System("blend", False, TEXT),
    "blend, no encoder, with references": System("blend", False, {"labels": 0}),
    "unipr": System("unipr", True, {}),
    "unipr, chain": System("unipr", True, {"chain": True}),
    "tpms": System("tpms", False, {}),
}


class CachingEncoder:
    """An encoder that reads each text once, and at most `LENGTH` word pieces of it."""

    def __init__(self, name: str, mixed_precision: bool, cache_file: Path | None) -> None:
        self.encoder = load_encoder(Origin.find(name))
        self.mixed_precision = mixed_precision
        self.key_prefix = name
        self.cache_file = cache_file
        self.vector_by_key: dict[str, np.ndarray] = {}
        if cache_file and cache_file.exists():
            keys, vectors = np.load(cache_file).values()
            self.vector_by_key = dict(zip(keys, vectors, strict=True))
        self.width, self.usage = self.encoder.width, self.encoder.usage
        self.has_factors, self.paper_texts = self.encoder.has_factors, self.encoder.paper_texts

    def for_factor(self, factor: str) -> Self:
        other = copy(self)
        other.encoder = self.encoder.for_factor(factor)
        other.key_prefix = f"{self.key_prefix} {factor}"
        return other

    def vectors(
        self, texts: Sequence[Text], length: int, mixed_precision: bool, unit: bool
    ) -> np.ndarray:
        known = self.vector_by_key
        keys = [sha256(f"{self.key_prefix} {text}".encode()).hexdigest() for text in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
        if new:
            vectors = self.encoder.vectors(list(new.values()), LENGTH, self.mixed_precision, False)
            known.update(zip(new, vectors, strict=True))
            if self.cache_file:
                np.savez(self.cache_file, list(known), list(known.values()))
        vectors = np.array([known[key] for key in keys])
        norms = np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
        return vectors / norms if unit else vectors


def arguments(description: str | None) -> tuple[Path, CachingEncoder]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--mixed-precision", action="store_true")
    parser.add_argument("--cache", type=Path, help="an .npz file in which to keep the vectors")
    given = parser.parse_args()
    return given.data, CachingEncoder(given.encoder, given.mixed_precision, given.cache)


def scored(
    system: System,
    papers: Corpus,
    reviewers: Sequence[Reviewer],
    encoder: CachingEncoder,
) -> np.ndarray:
    method = METHODS[system.method]
    settings = method.settings().changed(system.settings)
    used_encoder = encoder if system.has_encoder else None
    return method.build(papers, Profiles.of(reviewers), used_encoder, settings).scores(1)


def records(file: Path) -> list[dict[str, Any]]:
    with gzip.open(file) as lines:
        return list(map(json.loads, lines))


def table(file: Path) -> pl.DataFrame:
    return pl.read_csv(file, separator="\t", schema_overrides={"reviewer": pl.String})


class Ratings(NamedTuple):
    people: list[dict[str, Any]]
    table: pl.DataFrame
    submissions: Corpus
    rows: np.ndarray  # of each rating, among the submissions
    columns: np.ndarray  # and among the people


def read_ratings(folder: Path, papers: dict[str, Paper]) -> Ratings:
    people, ratings = records(folder / "reviewers.jsonl.gz"), table(folder / "ratings.tsv.gz")
    ids, rows = np.unique(ratings["paper"].to_list(), return_inverse=True)
    submissions = Corpus(papers[paper_id] for paper_id in ids)
    names = [person["id"] for person in people]
    columns = np.array([names.index(name) for name in ratings["reviewer"]])
    return Ratings(people, ratings, submissions, rows, columns)


def read_gold_papers(folder: Path) -> dict[str, Paper]:
    return {
        record["id"]: Paper(
            record["id"], record["title"], record["abstract"], references=record["references"]
        )
        for record in records(folder / "papers.jsonl.gz")
    }


def committee(ratings: Ratings, papers: dict[str, Paper], draw: int) -> list[Reviewer]:
    """The people, each with the papers of one draw."""
    return [
        Reviewer(person["id"], None, [papers[key] for key in person["profiles"][draw]])
        for person in ratings.people
    ]


def print_losses(scores: dict[str, list[np.ndarray]], ratings: Ratings) -> None:
    """`scores` has each system's score of each rating, by draw. The first system is the base."""
    count, expertise = len(ratings.people), ratings.table["expertise"].to_numpy()
    samples = np.random.default_rng(0).integers(count, size=(1 + RESAMPLES, count))
    samples[0] = np.arange(count)  # the set itself
    losses = {}
    for name, by_draw in scores.items():
        costs = sum(reviewer_costs(ratings.columns, expertise, values) for values in by_draw)
        losses[name] = np.divide(*costs[samples].sum(axis=1).T)
    base = next(iter(losses))
    row("System", "Loss", f"`{base}` less this")
    for name, loss in losses.items():
        row(name, interval(loss), interval(losses[base] - loss))


def main() -> None:
    data, encoder = arguments(__doc__)
    folder = data / "reviewer_gold"
    papers = read_gold_papers(folder)
    ratings = read_ratings(folder, papers)
    draws = [committee(ratings, papers, draw) for draw in range(DRAWS)]
    scores = {
        name: [
            scored(system, ratings.submissions, reviewers, encoder)[ratings.rows, ratings.columns]
            for reviewers in draws
        ]
        for name, system in SYSTEMS.items()
    }
    published = table(folder / "published_scores.tsv.gz")
    for (name, _), part in published.group_by("system", "draw", maintain_order=True):
        joined = ratings.table.join(part, ["reviewer", "paper"], "left", maintain_order="left")
        scores.setdefault(f"published {name}", []).append(joined["score"].to_numpy())
    print_losses(scores, ratings)


def interval(samples: np.ndarray) -> str:
    low, high = np.quantile(samples[1:], [0.025, 0.975])
    return f"{samples[0]:.3f} ({low:.3f} to {high:.3f})"


if __name__ == "__main__":
    main()
