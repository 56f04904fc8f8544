"""Parabel as the MAPLE study runs it: tf-idf of words and metadata into binary label trees."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp

from papertag.core import progress
from papertag.core import state as stored
from papertag.core.corpus import Corpus
from papertag.core.errors import PapertagError
from papertag.core.parallel import thread_map
from papertag.core.settings import Settings, between
from papertag.core.state import State
from papertag.core.suggestions import Ranking
from papertag.core.vocabulary import Vocabulary
from papertag.features.bags import bag
from papertag.features.tfidf import Tfidf
from papertag.taggers.protocol import Recipe, Request, Tagger
from papertag.trees.forest import Forest
from papertag.trees.growing import grow_forest
from papertag.trees.search import search
from papertag.trees.settings import ParabelTreeSettings


@dataclass(frozen=True, kw_only=True)
class ParabelSettings(ParabelTreeSettings):
    min_papers: int = between(1, 1_000_000, default=5)  # that a word or item must occur in


@dataclass(frozen=True)
class Parabel(Tagger):
    settings_class: ClassVar[type[Settings]] = ParabelSettings

    recipe: Recipe
    tfidf: Tfidf
    forest: Forest

    @classmethod
    def fit(
        cls,
        papers: Corpus,
        targets: sp.csr_array,
        vocabulary: Vocabulary,
        recipe: Recipe,
        threads: int,
    ) -> Self:
        settings: ParabelSettings = recipe.settings
        with progress.task("Counting words"):
            bags = thread_map(lambda batch: bag(batch, recipe.use), papers.batches(), threads)
            tfidf, counts = Tfidf.fit(bags, settings.min_papers)
        if not tfidf.idf.any():
            raise PapertagError(
                f"nothing tells the papers apart: no word occurs in {settings.min_papers} or more "
                "of them without occurring in all. Add papers, or use --set min_papers=1"
            )
        forest = grow_forest(tfidf.weighted(counts), targets, settings, recipe.seed, threads)
        return cls(recipe, tfidf, forest)

    def tag(self, papers: Corpus, request: Request) -> Ranking:
        features = self.tfidf.weighted(self.tfidf.counts(bag(papers, self.recipe.use)))
        beam = self.recipe.settings.beam
        ranking = search(self.forest, features, request.top, beam, request.allowed)
        # Without a feature, the biases alone would suggest the most frequent labels.
        has_evidence = np.asarray(features.to_scipy().sum(axis=1)) > 0
        return ranking.where(has_evidence[ranking.rows])

    def state(self) -> State:
        return {"tfidf": self.tfidf.state(), "forest": self.forest.state()}

    @classmethod
    def from_state(cls, state: State, vocabulary: Vocabulary, recipe: Recipe) -> Self:
        tfidf, forest = Tfidf.from_state(state["tfidf"]), Forest.from_state(state["forest"])
        stored.require(forest.feature_count == len(tfidf), "the trees have other features")
        stored.require(forest.label_count <= len(vocabulary), "the trees have other labels")
        return cls(recipe, tfidf, forest)
