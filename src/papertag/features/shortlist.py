"""The few labels that are worth a slow scorer's time, found from the vocabulary's own words."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from papertag.core import state as stored
from papertag.core.corpus import Corpus
from papertag.core.rows import Rows
from papertag.core.state import State
from papertag.core.tables import Sizes, Tables
from papertag.core.vocabulary import Vocabulary, frame_of
from papertag.features.bm25 import Bm25
from papertag.features.names import NameIndex
from papertag.features.products import best_sums, heads, values_at
from papertag.features.words import Words

_MIDDLING = 10  # the BM25 score that is squashed to a half


@dataclass(frozen=True)
class Shortlist(Tables):
    """`language` is that of the stemmer, and must be the same in `of` and in `find`."""

    names: NameIndex
    texts: Bm25  # a document for each label: its names, synonyms and description

    @classmethod
    def of(cls, vocabulary: Vocabulary, language: str) -> Self:
        translations = pl.col("names").list.eval(pl.element().struct["name"])
        parts = pl.concat_list("name", translations, "synonyms", "description")
        text = parts.list.unique(maintain_order=True).list.join(" ")
        words = Words(frame_of(vocabulary).select(text).to_series(), language)
        return cls(NameIndex.of(vocabulary, language), Bm25.of([words.stems]))

    @classmethod
    def from_state(cls, state: State, sizes: Sizes) -> Self:
        shortlist = super().from_state(state, sizes)
        stored.require(sizes["documents"] == sizes["labels"], "the label texts have other labels")
        return shortlist

    def find(self, papers: Corpus, language: str, top: int, allowed: np.ndarray) -> Rows:
        """Each paper's `allowed` labels that it names, and the `top` by BM25, best first.

        Named labels score over a half and the others under it, each kind in the order of BM25.
        """
        words, width = Words.of_papers(papers, language), len(allowed)
        mentions = self.names.mentions(words)
        each = self.names.labels.take(mentions.phrases)
        named = Rows.of_entries(
            each.spread(mentions.texts // 2), each.columns, 1, (len(papers), width)
        )
        named = named.where(allowed[named.columns])
        terms, weights = self.texts.terms(words.stems.merged(2)), self.texts.weights
        texts = Bm25(self.texts.keys, weights.where(allowed[weights.columns]))
        found = best_sums([named, texts.best(terms, top)], width)
        scores = texts.scores(terms, found)
        return heads(
            found.valued((values_at(named, found) + scores / (scores + _MIDDLING)) / 2), width
        )
