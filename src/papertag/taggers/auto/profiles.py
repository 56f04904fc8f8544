"""Papers as sparse rows: all that the sources of evidence read. Labels play no part here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
import polars as pl

from papertag.core import progress
from papertag.core.corpus import METADATA, Corpus, frame_of
from papertag.core.paper import Entity
from papertag.core.parallel import thread_map
from papertag.core.rows import Rows
from papertag.core.tables import Keys, Tables
from papertag.features.bags import item_keys, metadata_keys, work_keys
from papertag.features.keys import KeyCounter, KeyLists, KeyTable, count_rows
from papertag.features.names import Mentions, NameIndex
from papertag.features.words import Words
from papertag.taggers.protocol import Recipe

_PAPERS_PER_PAIR = 3  # that a pair of stems must occur in


class Profiles(NamedTuple):
    """A row of counts for each paper in each matrix."""

    stems: Rows  # the title counts twice
    pairs: Rows
    venue: Rows
    authors: Rows
    references: Rows
    works: Rows  # the paper itself, in the columns of `references`
    title_grams: Rows
    title_phrases: Rows
    phrases: Rows

    def take(self, papers: np.ndarray) -> "Profiles":
        return Profiles(*(rows.take(papers) for rows in self))


class Query(NamedTuple):
    """A batch to be tagged."""

    papers: Corpus
    words: Words
    mentions: Mentions
    profiles: Profiles
    reader: "Reader"

    @property
    def titles(self) -> np.ndarray:
        """Each paper's title among the texts of `words`. Its abstract is the next text."""
        return 2 * np.arange(len(self.papers))

    def items(self, kind: str) -> tuple[np.ndarray, np.ndarray, list[Entity]]:
        """The venues, authors or references that training met: paper, column and entity of each."""
        own = frame_of(self.papers).select(pl.row_index("paper"), item=kind)
        own = own if kind == "venue" else own.explode("item")
        own = own.select("paper", id="item") if kind == "references" else own.unnest("item")
        own = own.drop_nulls("id")
        columns = self.reader.tables[kind].find(item_keys(own["id"], kind))
        own = own.filter(columns >= 0)
        entities = [Entity(*fields) for fields in own.drop("paper").iter_rows()]
        return own["paper"].to_numpy(), columns[columns >= 0], entities


@dataclass(frozen=True)
class Reader(Tables):
    """The columns of the profiles."""

    names: NameIndex
    stems: Annotated[Keys, "stems"]
    pairs: Annotated[Keys, "pairs"]
    venue: Annotated[Keys, "venue"]
    authors: Annotated[Keys, "authors"]
    references: Annotated[Keys, "works"]

    @classmethod
    def fit(
        cls, papers: Corpus, names: NameIndex, recipe: Recipe, threads: int
    ) -> tuple[Self, Profiles]:
        """Give a column to all that the papers hold. Also returns their profiles."""

        def cut(batch: Corpus) -> tuple[list[KeyLists], list[Rows]]:
            words = Words.of_papers(batch, recipe.settings.language)
            return _keys(batch, words, recipe.use), _fixed(words, names.mentions(words), names)

        counters, fixed = [KeyCounter() for _ in range(5)], []
        with progress.task("Reading words and names", len(papers)) as advance:
            for keys, rows in thread_map(cut, papers.batches(), threads):
                for counter, lists in zip(counters, keys, strict=False):
                    counter.add(lists)
                fixed.append(rows)
                advance(rows[0].height)
        counters[-1].add(_works(papers, recipe.use))
        limits = [1, _PAPERS_PER_PAIR, 1, 1, 1]
        columns, counts = zip(*map(KeyCounter.finish, counters, limits), strict=True)
        size = len(papers)
        cited = [counts[-1].part(0, size), counts[-1].part(size, 2 * size)]
        others = map(Rows.stack, zip(*fixed, strict=True))
        return cls(names, *columns), Profiles(*counts[:-1], *cited, *others)

    def read(self, papers: Corpus, recipe: Recipe) -> Query:
        words = Words.of_papers(papers, recipe.settings.language)
        mentions = self.names.mentions(words)
        counts = map(KeyTable.counts, self.tables.values(), _keys(papers, words, recipe.use))
        works = self.tables["references"].counts(_works(papers, recipe.use))
        profiles = Profiles._make([*counts, works, *_fixed(words, mentions, self.names)])
        return Query(papers, words, mentions, profiles, self)

    @cached_property
    def tables(self) -> dict[str, KeyTable]:
        return {name: KeyTable(getattr(self, name)) for name in ("stems", "pairs", *METADATA)}


def years(papers: Corpus) -> np.ndarray:
    """NaN where a paper has none."""
    return frame_of(papers)["year"].to_numpy().astype(np.float32)


def _keys(papers: Corpus, words: Words, use: Sequence[str]) -> list[KeyLists]:
    title_twice = (2 * np.arange(len(papers))[:, None] + [0, 0, 1]).ravel()
    text = [lists.take(title_twice).merged(3) for lists in (words.stems, words.pairs)]
    return text + [metadata_keys(papers, k) if k in use else _none(papers) for k in METADATA]


def _works(papers: Corpus, use: Sequence[str]) -> KeyLists:
    return work_keys(papers) if "references" in use else _none(papers)


def _none(papers: Corpus) -> KeyLists:
    return KeyLists(np.zeros(len(papers) + 1, np.int64), np.empty(0, np.uint64))


def _fixed(words: Words, mentions: Mentions, names: NameIndex) -> list[Rows]:
    """The matrices whose columns do not depend on the training papers."""
    titles = np.arange(0, len(words.stems.starts), 2)
    starts, width = np.searchsorted(mentions.texts, titles), len(names.phrase_keys)
    in_titles = np.where(mentions.texts % 2, np.int32(-1), mentions.phrases)
    phrases = [count_rows(starts, numbers, width) for numbers in (in_titles, mentions.phrases)]
    return [words.grams(titles[:-1]), *phrases]
