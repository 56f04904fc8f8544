"""MICoL's retrieval stage: the few labels that are worth a slow scorer's time.

A label is a candidate if the paper has its name, or if BM25 ranks its text high with the paper as
the query. Probing uses the same candidates.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from papertag.data.corpus import Corpus
from papertag.data.vocabulary import NAMES, Vocabulary, frame_of
from papertag.retrieval.terms import Bm25
from papertag.sparse.products import best_products, best_sums, top_k, values_at
from papertag.sparse.rows import Rows
from papertag.text.analyzer import Analyzer, PaperWords
from papertag.text.names import NameIndex

NAMED_SCORE = 0.5  # a label that a paper names scores at least this, and any other less


class Shortlist:
    """A vocabulary's names, and a BM25 index of each label's names, synonyms and description."""

    def __init__(self, vocabulary: Vocabulary, analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self._name_index = NameIndex.of(vocabulary, analyzer)
        parts = pl.concat_list(NAMES, "synonyms", "description").list.unique(maintain_order=True)
        label_texts = frame_of(vocabulary).select(parts.list.join(" ")).to_series()
        self._bm25 = Bm25.of([analyzer.stems_in_every_language(label_texts)])

    def candidates(self, papers: Corpus, fill_to: int, allowed: np.ndarray) -> Rows:
        """Papers by `allowed` labels: all that are named, then others until there are `fill_to`.

        Each of the two parts is in BM25's order.
        """
        words = self._analyzer.paper_words(papers)
        named = self._named_labels(words, allowed)
        weights = self._bm25.weights
        bm25 = replace(self._bm25, weights=weights.where(allowed[weights.columns]))
        terms = bm25.terms(words.paper_stems())
        pairs = best_sums([named, bm25.best(terms, fill_to)], len(allowed))
        bm25_scores = bm25.scores(terms, pairs)
        scores = (values_at(named, pairs) + bm25_scores / (1 + bm25_scores)) / 2
        ranked = top_k(pairs.with_values(scores), len(allowed))
        return ranked.where((ranked.values >= NAMED_SCORE) | (ranked.ranks < fill_to))

    def _named_labels(self, words: PaperWords, allowed: np.ndarray) -> Rows:
        """Papers by labels, with 1 where a paper has one of a label's names word for word.

        Matching by stems would double the lists, mostly with wrong labels.
        """
        mentions = self._name_index.mentions(words)
        labels_by_phrase = self._name_index.labels.with_values(1)
        phrases_by_paper = Rows.of_entries(
            words.paper_of(mentions.texts[mentions.is_exact]),
            mentions.phrases[mentions.is_exact],
            1,
            (words.paper_count, labels_by_phrase.height),
        )
        named = best_products(phrases_by_paper, labels_by_phrase, len(allowed), largest=True)
        return named.where(allowed[named.columns])
