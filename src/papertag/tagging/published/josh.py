"""JoSH (Meng et al., 2020: "Hierarchical Topic Mining via Joint Spherical Tree and Text
Embedding"). It needs a taxonomy and papers, and no tags.

Terms, papers and categories (our labels) are unit vectors on one sphere.

1. Spherical text embedding draws a term towards its neighbours in the text, and towards its paper.
2. After a few epochs of that, each category starts amid its seed terms, which are its names.
3. Spherical tree embedding joins in. Intra-category coherence draws a category and its terms
   together. Recursive local tree embedding puts a category nearer its parent than its siblings.
4. After each epoch, a category's terms are its seeds and one more of its closest than before.

`find_topics` reports the closest terms, as the paper does. The tagger scores the categories by
their closeness to a paper's terms. The terms are in `josh_terms`, and the steps in `josh_kernels`.
docs/methods/josh.md names the settings that are not the published ones.
"""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
import scipy.sparse as sp

from papertag import progress
from papertag.data.corpus import Corpus
from papertag.data.vocabulary import Vocabulary, frame_of
from papertag.errors import PapertagError, format_count, format_examples
from papertag.io.inputs import PapersLike, as_corpus
from papertag.io.vectors import read_vectors
from papertag.retrieval.vectors import unit
from papertag.runtime import thread_count
from papertag.settings import Settings, between, check_seed
from papertag.sparse.keys import KeyLists, count_rows, stack
from papertag.sparse.rows import Rows
from papertag.storage.state import GIVEN, Floats, Sizes, Stored, require
from papertag.tagging.base import Tagger, TagRequest, TrainingOptions
from papertag.tagging.published.josh_kernels import (
    CategoryTree,
    Objective,
    Vectors,
    closest_terms,
    rank_categories,
    train_on_papers,
)
from papertag.tagging.published.josh_terms import LabelNames, Terms
from papertag.tagging.published.sphere import new_random_state, noise_table, random_points
from papertag.text.analyzer import DEFAULT_FIELDS, Analyzer, AnalyzerSettings
from papertag.text.weighting import smooth_idf

log = logging.getLogger(__name__)

_SUBSAMPLING = 1e-3  # word2vec's threshold: terms more frequent than this are often skipped
_EPOCH_TERMS, _MAX_PASSES = 500_000, 4  # an epoch reads a small corpus again, up to these
_BATCH_SIZE = 512  # papers that are read at one learning rate
_MAX_PAIRS = 5_000_000_000  # of a category and a term, all of which every epoch compares
_MAX_TOPIC_TERMS = 1000


@dataclass(frozen=True, kw_only=True)
class JoshSettings(AnalyzerSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        "passes": 1,
        "margin": 0.25,
        "category_margin": 0.9,
    }

    min_count: int = between(1, 1_000_000, default=5)  # of a term
    width: int = between(2, 4096, default=100)
    vectors: str = ""  # a file of starting word vectors
    epochs: int = between(2, 1000, default=10)
    text_epochs: int = between(1, 999, default=2)  # the first ones, which have no categories
    passes: int = between(0, 10_000, default=0)  # in an epoch; 0 chooses by the corpus's size
    learning_rate: float = between(0, 1, default=0.025)
    margin: float = between(0, 2, default=0.5)
    category_margin: float = between(0, 1, default=0.5)
    tree_weight: float = between(0, 100, default=1.0)
    sharpness: float = between(0.1, 100, default=7.0)  # of the softmax that tags
    parent_share: float = between(0, 1, default=0.9)  # of a score, which a label's parent gains

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.text_epochs >= self.epochs:
            raise PapertagError(
                f"the setting text_epochs ({self.text_epochs}) must be below epochs ({self.epochs})"
            )


@dataclass(frozen=True)
class Josh(Stored, Tagger):
    """A paper's vector is the tf-idf sum of its terms' vectors, each less the `centre`."""

    settings_class: ClassVar[type[Settings]] = JoshSettings
    supervised: ClassVar[bool] = False
    metadata: ClassVar[tuple[str, ...]] = ()

    options: Annotated[TrainingOptions, GIVEN]
    vocabulary: Annotated[Vocabulary, GIVEN]
    analyzer: Analyzer
    terms: Terms
    term_vectors: Annotated[Floats, "terms", "width"]
    label_vectors: Annotated[Floats, "labels", "width"]  # zeros for one that could not be placed
    idf: Annotated[Floats, "terms"]
    centre: Annotated[Floats, "width"]  # what all papers share, and so tells nothing

    @classmethod
    def fit(
        cls,
        papers: Corpus,
        targets: sp.csr_array,
        vocabulary: Vocabulary,
        options: TrainingOptions,
        threads: int,
    ) -> Self:
        embedding = embed(papers, vocabulary, options.settings, options.seed, threads)
        idf = smooth_idf(embedding.term_counts)
        term_weights = idf * embedding.term_counts.column_counts()
        return cls(
            options=options,
            vocabulary=vocabulary,
            analyzer=embedding.analyzer,
            terms=embedding.terms,
            term_vectors=embedding.term_vectors,
            label_vectors=embedding.label_vectors,
            idf=idf,
            centre=np.average(embedding.term_vectors, axis=0, weights=term_weights),
        )

    def tag(self, papers: Corpus, request: TagRequest) -> Rows:
        settings: JoshSettings = self.options.settings
        words = self.analyzer.paper_words(papers)
        texts = words.by_paper(self.terms.find_in(words.stems))
        weights = count_rows(texts.starts, texts.keys, len(self.idf)).multiply_columns(self.idf)
        sums = weights.to_scipy() @ self.term_vectors - weights.sums()[:, None] * self.centre
        tags = rank_categories(
            unit(sums) * np.float32(settings.sharpness),
            self.label_vectors,
            self._tree,
            settings.parent_share,
            request.allowed,
            request.top,
        )
        return tags.where(tags.repeat(weights.lengths > 0))

    def with_vocabulary(self, vocabulary: Vocabulary) -> Self:
        """A label with no vector yet is placed where training would start it."""
        trained = self.pad("labels", len(vocabulary)).label_vectors
        seeds = self.terms.seeds(LabelNames.of(vocabulary, self.analyzer))
        amid_seeds = unit(seeds.to_scipy() @ self.term_vectors)
        vectors = np.where(trained.any(axis=1, keepdims=True), trained, amid_seeds)
        tree = CategoryTree.of(vocabulary, np.flatnonzero(vectors.any(axis=1)))
        label_vectors = tree.fill_from_children(vectors)[:-1]
        return replace(self, vocabulary=vocabulary, label_vectors=label_vectors)

    def check(self, sizes: Sizes) -> None:
        require(sizes["width"] == self.options.settings.width, "the vectors have another width")

    @cached_property
    def _tree(self) -> CategoryTree:
        return CategoryTree.of(self.vocabulary, np.flatnonzero(self.label_vectors.any(axis=1)))


def find_topics(
    papers: PapersLike,
    vocabulary: Vocabulary,
    *,
    top: int = 10,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> dict[str, list[str]]:
    """Find the terms that papers use for each label of a vocabulary, by the method `josh`.

    Args:
        papers: Strings, dicts, `Paper` objects, a `Corpus` or a DataFrame. Only titles and
            abstracts are read.
        vocabulary: The labels, with their parents.
        top: How many terms to give for each label, from 1 to 1,000.
        settings: Changes to the settings of `josh`.
        seed: The seed of all that is random.
        threads: The most threads to use. The result does not depend on it.

    Returns:
        By label id, the terms that lie closest to the label, closest first. They are in lower
        case, and none is already a name or synonym of any label. Labels that are retired, or that
        the papers never name, are left out.

    >>> vocabulary = papertag.Vocabulary([papertag.Label("a", "Stars")])
    >>> papertag.find_topics(["Stars", "Galaxies"] * 5, vocabulary)
    {'a': ['galaxies']}
    """
    if not 1 <= top <= _MAX_TOPIC_TERMS:
        raise PapertagError(f"top must be from 1 to {_MAX_TOPIC_TERMS:,}, not {top}")
    chosen = JoshSettings().changed(settings or {})
    seed, threads = check_seed(seed), thread_count(threads)
    corpus = as_corpus(papers)
    embedding = embed(corpus, vocabulary, chosen, seed, threads)
    new_terms = embedding.new_terms(top, threads)
    spellings = embedding.terms.spellings(new_terms.columns, corpus, embedding.analyzer)
    topics = {}
    for position, label in enumerate(vocabulary):
        if embedding.label_vectors[position].any() and not label.retired:
            terms = new_terms.slice_rows(position, position + 1).columns.tolist()
            topics[label.id] = [spellings[term] for term in terms]
    return topics


class Embedding(NamedTuple):
    """The result of training."""

    analyzer: Analyzer
    terms: Terms
    names: LabelNames
    term_counts: Rows  # papers by terms
    seeds: Rows  # labels by terms
    category_terms: Rows  # labels by terms: the seeds, and the terms that were mined
    term_vectors: np.ndarray
    label_vectors: np.ndarray  # zeros for a label that could not be placed

    def new_terms(self, top: int, threads: int) -> Rows:
        """Labels by terms: the `top` closest, but for a label's seeds and all labels' names."""
        named = self.terms.look_up(self.names.stems)
        unnamed = np.setdiff1d(np.arange(self.seeds.width), named).astype(np.uint32)
        seeds = Rows.of(self.seeds.to_scipy()[:, unnamed])
        closest = closest_terms(self.label_vectors, self.term_vectors[unnamed], seeds, top, threads)
        return closest._replace(columns=unnamed[closest.columns], width=self.seeds.width)


def embed(
    papers: Corpus, vocabulary: Vocabulary, settings: JoshSettings, seed: int, threads: int
) -> Embedding:
    """Choose the terms of the papers, and embed them together with the vocabulary's labels."""
    if not papers:
        raise PapertagError("josh learns from the text of papers, and none were given")
    analyzer = Analyzer.fit(papers, vocabulary, settings.language)
    names = LabelNames.of(vocabulary, analyzer)
    batches = [analyzer.paper_words(batch).stems for batch in papers.batches()]
    terms = Terms.fit(batches, names, settings.min_count)
    seeds = terms.seeds(names)
    tree = CategoryTree.of(vocabulary, np.flatnonzero(seeds.lengths))
    _check_tree(vocabulary, tree, seeds, settings.min_count)
    # Terms are found field by field, so that no phrase runs from a title into its abstract.
    texts = stack([terms.find_in(stems) for stems in batches]).merged(len(DEFAULT_FIELDS))

    random, term_count = np.random.default_rng(seed), len(terms.keys)
    vectors = Vectors(
        terms=random_points(term_count, settings.width, random),
        contexts=random_points(term_count, settings.width, random),
        papers=random_points(len(papers), settings.width, random),
        categories=random_points(len(vocabulary) + 1, settings.width, random),
    )
    if settings.vectors:
        _start_from_file(vectors, terms, analyzer, settings)
    category_terms = _train(vectors, texts, tree, seeds, settings, random, threads)
    return Embedding(
        analyzer=analyzer,
        terms=terms,
        names=names,
        term_counts=count_rows(texts.starts, texts.keys, term_count),
        seeds=seeds,
        category_terms=category_terms,
        term_vectors=vectors.terms,
        label_vectors=vectors.categories[:-1],
    )


def _train(
    vectors: Vectors,
    texts: KeyLists,
    tree: CategoryTree,
    seeds: Rows,
    settings: JoshSettings,
    random: np.random.Generator,
    threads: int,
) -> Rows:
    """Train the `vectors` in place, and return each category's terms after the last epoch."""
    paper_count, text_length = len(vectors.papers), len(texts.keys)
    passes = settings.passes or min(math.ceil(_EPOCH_TERMS / text_length), _MAX_PASSES)
    batch_count = math.ceil(paper_count / _BATCH_SIZE)
    step_count = settings.epochs * passes * batch_count
    rates = iter(np.linspace(settings.learning_rate, 0, step_count, endpoint=False))
    rarity = _SUBSAMPLING * text_length / np.maximum(np.bincount(texts.keys), 1)
    keep_probabilities = np.sqrt(rarity) + rarity
    random_state, scratch = new_random_state(random), np.empty(settings.width, np.float32)
    objective = Objective(
        noise=noise_table(texts.keys),
        text_margin=settings.margin,
        tree=tree._replace(nodes=tree.nodes[:0]),
        level_margins=np.zeros(0),
        tree_weight=settings.tree_weight,
        category_terms=seeds,
        category_margin=settings.category_margin,
    )

    with progress.task("Embedding terms and categories", step_count) as advance:

        def run_epoch(objective: Objective) -> None:
            for _ in range(passes):
                for papers in np.array_split(random.permutation(paper_count), batch_count):
                    batch = texts.take(papers)
                    is_kept = random.random(len(batch.keys)) < keep_probabilities[batch.keys]
                    batch, rate = batch.where(is_kept), next(rates)
                    train_on_papers(vectors, objective, batch, papers, rate, random_state, scratch)
                    advance(1)

        for _ in range(settings.text_epochs):
            run_epoch(objective)
        label_vectors = unit(seeds.to_scipy() @ vectors.terms)
        for mined_count in range(1, settings.epochs - settings.text_epochs + 1):
            vectors.categories[:] = tree.fill_from_children(label_vectors)
            margins = tree.level_margins(vectors.categories)
            run_epoch(objective._replace(tree=tree, level_margins=margins))
            label_vectors = vectors.categories[:-1]
            mined = closest_terms(label_vectors, vectors.terms, seeds, mined_count, threads)
            category_terms = Rows.of(seeds.to_scipy() + mined.to_scipy())
            objective = objective._replace(category_terms=category_terms)
    return objective.category_terms


def _start_from_file(
    vectors: Vectors, terms: Terms, analyzer: Analyzer, settings: JoshSettings
) -> None:
    """Start each term at the mean direction of its forms in the file of word vectors."""
    sums = np.zeros_like(vectors.terms)
    for words, word_vectors in read_vectors(settings.vectors, settings.width):
        phrases = pl.Series(words).str.replace_all("_", " ")
        word_terms = terms.look_up(analyzer.words(phrases).stems)
        is_term = word_terms >= 0
        np.add.at(sums, word_terms[is_term], unit(word_vectors[is_term]))
    is_in_file = sums.any(axis=1)
    if not is_in_file.any():
        raise PapertagError(f"{settings.vectors} has a vector for none of the papers' terms")
    vectors.terms[is_in_file] = vectors.contexts[is_in_file] = unit(sums[is_in_file])
    found, total = f"{is_in_file.sum():,}", format_count(len(sums), "term")
    log.info("Found starting vectors for %s of %s.", found, total)


def _check_tree(vocabulary: Vocabulary, tree: CategoryTree, seeds: Rows, min_count: int) -> None:
    """Refuse a tree that is empty or too large, and report labels that are not in it as given."""
    frame, node_count = frame_of(vocabulary), len(tree.nodes)
    frequent = f"found {format_count(min_count, 'time')} or more in the papers"
    if not node_count:
        raise PapertagError(
            f"no label has a name that is {frequent}. Add papers or synonyms, or lower min_count"
        )
    if node_count * seeds.width > _MAX_PAIRS:
        raise PapertagError(
            f"{node_count:,} labels times {seeds.width:,} terms is past josh's limit of "
            f"{_MAX_PAIRS:,}. Use a part of the vocabulary, or raise min_count"
        )

    def report(level: int, message: str, labels: np.ndarray) -> None:
        if labels.any():
            count, names = format_count(labels.sum(), "label"), frame["name"].filter(labels)
            log.log(level, f"{message}: %s", count, format_examples(names))

    in_tree = np.isin(np.arange(len(frame)), tree.nodes)
    no_seed = (seeds.lengths == 0) & ~frame["retired"].to_numpy()
    several_parents = frame["parents"].list.len().to_numpy() > 1
    report(logging.WARNING, f"Left out %s with no name {frequent}", no_seed & ~in_tree)
    report(logging.INFO, "Placed %s by the labels below, for want of a name", no_seed & in_tree)
    report(logging.INFO, "Kept only the first parent of %s", several_parents & in_tree)
