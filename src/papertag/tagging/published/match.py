"""MATCH (Zhang et al., 2021: "Metadata-Aware Text Classification in A Large Hierarchy").

It is the method `transformer`, with two additions:

1. Metadata-aware embedding pre-training puts papers, labels, metadata and words on one sphere.
   The vectors of the words and the metadata are the network's starting embeddings, and those of
   the labels start its output layer.
2. Hypernymy regularisation ties each label to its parents in the taxonomy: in the parameter space,
   their output weights should be close; in the output space, a child should not be the likelier.

See docs/methods/match.md.
"""

import papertag.neural  # noqa: F401 (it names the missing extra, before torch is imported)

# isort: split

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch

from papertag import progress
from papertag.data.vocabulary import Vocabulary, parents_of
from papertag.neural import word_vectors
from papertag.neural.devices import tensor
from papertag.retrieval.vectors import unit
from papertag.settings import Settings, between
from papertag.sparse.compilation import kernel
from papertag.sparse.keys import KeyLists, count_rows
from papertag.sparse.rows import Rows
from papertag.tagging.published.sphere import (
    margin_step,
    new_random_state,
    noise_table,
    random_below,
    random_points,
)
from papertag.tagging.published.transformer import (
    FIRST_TOKEN,
    Examples,
    Penalty,
    Transformer,
    TransformerSettings,
)

log = logging.getLogger(__name__)

_MIN_COUNT = 5  # of a token that is pre-trained
_MARGIN = 0.3
_LEARNING_RATE = 0.04
_NEGATIVES = 5  # for each edge drawn
_WINDOW = 5  # words on either side
_ROUNDS = 200  # in each, every set of edges has a turn, and then the learning rate falls


@dataclass(frozen=True, kw_only=True)
class MatchSettings(TransformerSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        **TransformerSettings.paper_preset,
        "epochs": 15,
        "average_from": 4 / 15,
        "cls_tokens": 8,
        "layers": 3,
        "inner_width": 400,
        "dropout": 0.1,
        "min_papers": 1,
        "pretrain_passes": 100_000,
        "pretrain_draws": 5 * 10**9,
        "parameter_penalty": 0.0004,
        "output_penalty": 0.04,
    }

    # Pre-training has seen the labels, so the network learns the papers by heart sooner.
    wanted_steps: ClassVar[int] = 350
    fewest_epochs: ClassVar[int] = 2

    learning_rate: float = between(0, 1, default=6e-3)
    dropout: float = between(0, 0.9, default=0.05)
    pretrain: bool = True
    pretrain_passes: int = between(1, 100_000, default=50)
    pretrain_draws: int = between(1, 10**12, default=25_000_000)  # the most, whatever the passes
    parameter_penalty: float = between(0, 1e6, default=0.02)
    output_penalty: float = between(0, 1e6, default=0.01)


@dataclass(frozen=True)
class Match(Transformer):
    settings_class: ClassVar[type[Settings]] = MatchSettings
    has_separator: ClassVar[bool] = False

    def learn_embeddings(self, training: Examples) -> None:
        settings: MatchSettings = self.options.settings
        if not settings.pretrain:
            super().learn_embeddings(training)
            return
        metadata, words = self.lexicon.tokens(training.papers, self.options.use)
        counts, start = self.word_counts(training), None
        if not settings.random_start:
            start = self.starting_vectors(counts)
        embedding = embed_jointly(
            metadata,
            words,
            Rows.of(training.targets),
            width=settings.width,
            passes=settings.pretrain_passes,
            max_draws=settings.pretrain_draws,
            seed=self.options.seed,
            start=start,
        )
        if start is None:
            self.network.embeddings[embedding.tokens] = torch.tensor(embedding.token_vectors)
            return
        start[embedding.tokens] = embedding.token_vectors
        self.start_tokens_at(start, counts)
        is_tagged = training.targets.sum(axis=0)[:, None] > 0
        self.network.start_outputs_at(torch.tensor(embedding.label_vectors * is_tagged))

    def penalty(self, vocabulary: Vocabulary) -> Penalty:
        settings: MatchSettings = self.options.settings
        child_outputs, parent_outputs = parents_of(vocabulary)[self.labels][
            :, self.labels
        ].nonzero()
        children, parents = tensor(child_outputs).long(), tensor(parent_outputs).long()
        if not len(children) and (settings.output_penalty or settings.parameter_penalty):
            log.warning("No trained label has a trained parent, so MATCH's penalties do nothing.")

        def weighted_sum(logits: torch.Tensor) -> torch.Tensor | float:
            total: torch.Tensor | float = 0.0
            if scale := settings.output_penalty:
                total += scale * output_penalty(logits.sigmoid(), children, parents)
            if scale := settings.parameter_penalty:
                total += scale * parameter_penalty(self.network.output.weight, children, parents)
            return total

        return weighted_sum


def output_penalty(
    probabilities: torch.Tensor, children: torch.Tensor, parents: torch.Tensor
) -> torch.Tensor:
    """By how much children are likelier than their parents, summed over papers and links.

    `probabilities` is (papers, outputs). `children` and `parents` have an output for each link.
    """
    excess = probabilities.index_select(1, children) - probabilities.index_select(1, parents)
    return excess.relu().sum()


def parameter_penalty(
    weights: torch.Tensor, children: torch.Tensor, parents: torch.Tensor
) -> torch.Tensor:
    """Half the squared distances between children's and parents' rows of the output layer."""
    return (weights.index_select(0, children) - weights.index_select(0, parents)).square().sum() / 2


class JointEmbedding(NamedTuple):
    tokens: np.ndarray  # those that are frequent enough to have a vector
    token_vectors: np.ndarray  # (tokens, width)
    label_vectors: np.ndarray  # (labels, width)


class _EdgeSet(NamedTuple):
    """Edges from a paper to each label, item of metadata or word that is on it, in order.

    With a `window`, an edge comes instead from another word of the paper, at most that far away.
    """

    papers: np.ndarray  # rows of the table of sources
    targets: np.ndarray  # rows of the table of targets
    noise: np.ndarray  # to draw negative targets from
    window: int


def embed_jointly(
    metadata: KeyLists,
    words: KeyLists,
    labels: Rows,
    *,
    width: int,
    passes: int,
    seed: int,
    max_draws: float = math.inf,
    start: np.ndarray | None = None,
) -> JointEmbedding:
    """Pre-train on each paper's tokens and labels.

    There are four sets of edges: paper to label, paper to metadata, paper to word, and context
    word to word. `passes` edges are drawn for each label and token on a paper, equally from all.
    `start` has a starting vector for each token, or zeros for a random one.
    """
    counts = np.bincount(np.hstack([metadata.keys, words.keys]), minlength=FIRST_TOKEN)
    token_count = len(counts)
    is_frequent = (counts >= _MIN_COUNT) & (np.arange(token_count) >= FIRST_TOKEN)
    metadata = metadata.where(is_frequent[metadata.keys])
    words = words.where(is_frequent[words.keys])

    # Both tables start with a row for each token. Then sources have papers, and targets labels.
    random = np.random.default_rng(seed)
    source_vectors = random_points(token_count + labels.height, width, random)
    target_vectors = random_points(token_count + labels.width, width, random)
    if start is not None:
        _start_from_words(source_vectors, target_vectors, start[:token_count], words, labels)
    random_state = new_random_state(random)
    tags = KeyLists(labels.starts, labels.columns + token_count)
    edge_sets = []
    for lists, window in [(tags, 0), (metadata, 0), (words, 0), (words, _WINDOW)]:
        if len(lists.keys):
            papers, targets = lists.rows + token_count, lists.keys.astype(np.int32)
            edge_sets.append(_EdgeSet(papers, targets, noise_table(lists.keys), window))

    edge_count = len(tags.keys) + len(metadata.keys) + len(words.keys)
    draws_per_round = int(min(passes * edge_count, max_draws)) // _ROUNDS
    with progress.task("Pre-training embeddings", _ROUNDS) as advance:
        for rate in np.linspace(_LEARNING_RATE, _LEARNING_RATE * 1e-4, _ROUNDS):
            for edges in edge_sets:
                draws = draws_per_round // len(edge_sets) + 1
                _train_on_edges(edges, draws, rate, source_vectors, target_vectors, random_state)
            advance(1)
    tokens = np.flatnonzero(is_frequent)
    return JointEmbedding(tokens, target_vectors[tokens], target_vectors[token_count:])


def _start_from_words(
    sources: np.ndarray, targets: np.ndarray, start: np.ndarray, words: KeyLists, labels: Rows
) -> None:
    """Put each word at its vector, each paper amid its words, and each label amid its papers."""
    counts: sp.csr_array = count_rows(words.starts, words.keys, len(start)).to_scipy()
    papers = unit(counts.sign() @ (start * word_vectors.commonness_discounts(counts)[:, None]))
    papers = unit(papers - papers.mean(axis=0))
    for table, rest in [(sources, papers), (targets, unit(labels.to_scipy().T @ papers))]:
        vectors = np.vstack([start, rest])
        np.copyto(table, vectors, where=vectors.any(axis=1, keepdims=True))


@kernel
def _train_on_edges(
    edges: _EdgeSet,
    draws: int,
    rate: float,
    source_vectors: np.ndarray,
    target_vectors: np.ndarray,
    random_state: np.ndarray,
) -> None:
    """Draw edges uniformly, and rank each one's target above a few negative ones."""
    for _ in range(draws):
        edge = random_below(len(edges.targets), random_state)
        source, target = edges.papers[edge], edges.targets[edge]
        if edges.window:
            distance = 1 + random_below(edges.window, random_state)
            direction = 2 * random_below(2, random_state) - 1
            context = edge + distance * direction
            if not 0 <= context < len(edges.targets) or edges.papers[context] != source:
                continue
            source = edges.targets[context]
        for _ in range(_NEGATIVES):
            negative = edges.noise[random_below(len(edges.noise), random_state)]
            if negative != target:
                margin_step(
                    source_vectors[source],
                    target_vectors[target],
                    target_vectors[negative],
                    _MARGIN,
                    rate,
                )
