"""The second half of `taxoclass`: its classifier, and the two stages in which that is trained."""

import papertag.neural  # noqa: F401 (it names the missing extra, before torch is imported)

# isort: split

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import nn
from torch.nn import functional

from papertag.errors import format_count
from papertag.neural import batching, loop, weights
from papertag.neural.devices import device, tensor
from papertag.neural.loop import LoopSettings
from papertag.neural.pretrained import TokenizedText, piece_counts
from papertag.neural.text_encoder import TextEncoder
from papertag.settings import (
    between,
    trained_layers_setting,
)
from papertag.storage.state import Sizes, State
from papertag.tagging.published import taxoclass_mining as mining
from papertag.tagging.published.taxoclass_mining import Taxonomy

log = logging.getLogger(__name__)

_GRAPH_LAYERS = 2
_LOGIT_SCALE = 10.0  # from a cosine to a logit
_BIAS_SAMPLE = 256  # the papers from which the starting bias is set
_REFRESH_EVERY = 25  # batches of self-training
_SCORING_BATCH_SIZE = 1024  # papers
_OFFSET_ITERATIONS = 10
_ENCODER_SLOWDOWN, _HEAD_SLOWDOWN = 50, 8  # in self-training, as in the paper's learning rates


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(LoopSettings):
    epochs: int = between(1, 100_000, default=4)
    batch_size: int = between(1, 100_000, default=64)
    trained_layers: int = trained_layers_setting(2)
    head_learning_rate: float = between(0, 1, default=1e-3)
    all_ancestors: bool = True  # of a core class are positive, and not only its parents
    keep_shares: bool = True  # self-training leaves each class its expected number of papers
    check_self_training: bool = True  # and is undone if it ranks held-out core classes worse


class EgoGraphs(NamedTuple):
    """A star for each class: the class at the centre, linked to copies of its parents and children.

    The first nodes are the centres, in the order of the classes. All the copies follow.
    """

    name_vectors: torch.Tensor  # (nodes, width)
    centre_of: torch.Tensor  # (copies,): the class in whose star each copy stands
    node_counts: torch.Tensor  # (classes, 1): the size of each star

    @classmethod
    def of(cls, taxonomy: Taxonomy, name_vectors: np.ndarray, with_neighbours: bool) -> Self:
        centre_of, copied = (taxonomy.parents + taxonomy.parents.T).nonzero()
        if not with_neighbours:
            centre_of, copied = centre_of[:0], copied[:0]
        node_counts = 1 + np.bincount(centre_of, minlength=len(taxonomy)).astype(np.float32)
        node_vectors = np.concatenate([name_vectors, name_vectors[copied]])
        return cls(tensor(node_vectors), tensor(centre_of).long(), tensor(node_counts[:, None]))

    def propagate(self, states: torch.Tensor) -> torch.Tensor:
        """A GCN's sum for each node u: over v in N(u), u included, by 1 / √(|N(u)| |N(v)|)."""
        centres, copies = self._split(states)
        link_weights = (2 * self.node_counts[self.centre_of]).rsqrt()
        to_centres = (centres / self.node_counts).index_add(
            0, self.centre_of, copies * link_weights
        )
        to_copies = copies / 2 + centres.index_select(0, self.centre_of) * link_weights
        return torch.cat([to_centres, to_copies])

    def pool(self, states: torch.Tensor) -> torch.Tensor:
        """The mean state of each star."""
        centres, copies = self._split(states)
        return centres.index_add(0, self.centre_of, copies) / self.node_counts

    def _split(self, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        class_count = len(self.node_counts)
        return states[:class_count], states[class_count:]


class MatchingHead(nn.Module):
    """The class encoder, which is a GCN, and the bilinear match of its output with a paper.

    It starts out comparing papers with names, which the text encoder has already learnt to do, and
    the GCN's output is added to the name's vector. The GCN's layers start by holding a vector's
    positive and negative parts apart, so that ReLU loses nothing.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        split_by_sign = torch.cat([torch.eye(width), -torch.eye(width)], dim=1)
        identities = [torch.eye(2 * width) for _ in range(_GRAPH_LAYERS - 1)]
        self.layers = nn.ParameterList([split_by_sign, *identities])
        self.match = nn.Parameter(torch.zeros(2 * width, width))
        self.name_weight = nn.Parameter(torch.ones(1))
        self.bias = nn.Parameter(torch.zeros(1))

    def class_vectors(self, graphs: EgoGraphs) -> torch.Tensor:
        """(classes, width): the vectors to multiply with a paper's."""
        states = graphs.name_vectors
        for layer in self.layers:
            states = graphs.propagate((states @ layer).float()).relu()
        own_names = graphs.name_vectors[: len(graphs.node_counts)]
        from_graph = (graphs.pool(states) @ self.match).float()
        return _LOGIT_SCALE * (self.name_weight * own_names + from_graph)

    def logits(self, paper_vectors: torch.Tensor, class_vectors: torch.Tensor) -> torch.Tensor:
        return (paper_vectors @ class_vectors.T).float() + self.bias

    def to_state(self) -> State:
        return weights.to_state(self)

    @classmethod
    def from_state(cls, state: State, sizes: Sizes, **given: Any) -> Self:
        return weights.from_state(partial(cls, sizes["width"]), state)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as plain arrays, since the copy may run on another device."""
        return self.from_state, (self.to_state(), {"width": self.match.shape[1]})


class Classifier(nn.Module):
    """The text encoder and the matching head, as they are trained together."""

    def __init__(self, encoder: TextEncoder, graphs: EgoGraphs, trained_layers: int) -> None:
        super().__init__()
        self.encoder, self.graphs = encoder, graphs
        self.text = encoder.model.freeze_all_but_last(trained_layers)
        self.head = MatchingHead(encoder.width).to(device())

    def paper_vectors(self, papers: Sequence[TokenizedText]) -> torch.Tensor:
        """(papers, width), of length 1. Papers are encoded in groups of like length."""
        groups = list(batching.by_length(piece_counts(papers)))
        by_group = [self.encoder.embed(batching.take(papers, group)) for group in groups]
        input_order = tensor(np.argsort(np.hstack(groups)))
        return functional.normalize(torch.cat(by_group).float())[input_order]

    def class_vectors(self) -> torch.Tensor:
        return self.head.class_vectors(self.graphs)

    def forward(self, papers: Sequence[TokenizedText]) -> torch.Tensor:
        """(papers, classes): the logits."""
        return self.head.logits(self.paper_vectors(papers), self.class_vectors())


class CoreExamples(NamedTuple):
    """Papers that have core classes."""

    papers: list[TokenizedText]
    core: sp.csr_array  # (papers, classes)
    parents: sp.csr_array  # as in `Taxonomy`
    all_ancestors: bool

    def targets(self, rows: np.ndarray | slice) -> tuple[torch.Tensor, torch.Tensor]:
        """Two (rows, classes) arrays of 0 and 1: which classes are positive, and which count."""
        positive, counted = mining.training_targets(
            self.core[rows], self.parents, self.all_ancestors
        )
        return tensor(positive).float(), tensor(counted).float()

    def loss(self, logits: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        """Binary cross-entropy over the classes that count."""
        positive, counted = self.targets(rows)
        return functional.binary_cross_entropy_with_logits(logits, positive, weight=counted)

    def mean_reciprocal_rank(self, classifier: Classifier) -> float:
        """Of the positive classes, among those that count."""
        positive, counted = self.targets(slice(None))
        logits = classifier(self.papers).masked_fill(counted == 0, -torch.inf)
        ranks = 1 + logits.argsort(dim=1, descending=True).argsort(dim=1)
        return float((positive / ranks).sum() / positive.sum())


def train_on_core_classes(
    classifier: Classifier, examples: CoreExamples, settings: ClassifierSettings, seed: int
) -> None:
    papers = examples.papers
    with torch.no_grad():  # start at the share of positives, or every weight would go to learn it
        positive, _ = examples.targets(slice(_BIAS_SAMPLE))
        log_odds = positive.mean().logit(eps=1e-6)
        classifier.head.bias.add_(log_odds - classifier(papers[:_BIAS_SAMPLE]).mean())

    task = loop.Task(
        name="Learning core classes",
        lengths=piece_counts(papers),
        loss=lambda batch, _: examples.loss(classifier(batching.take(papers, batch)), batch),
        rates={"head": settings.head_learning_rate},
    )
    loop.train(classifier, task, settings, seed)


class SelfTrainingTargets(nn.Module):
    """The paper's target distribution Q, kept as vectors in place of a papers-by-classes array.

    All of it is in buffers, so that a checkpoint holds it.
    """

    def __init__(self, papers: int, classes: int, width: int) -> None:
        super().__init__()
        self.papers = nn.Buffer(torch.zeros(papers, width))
        self.classes = nn.Buffer(torch.zeros(classes, width))
        self.offsets = nn.Buffer(torch.zeros(classes))
        self.batches = nn.Buffer(torch.zeros((), dtype=torch.int64))  # trained on so far

    def refresh(
        self, papers: torch.Tensor, classes: torch.Tensor, bias: torch.Tensor, keep_shares: bool
    ) -> None:
        """Sharpen the probabilities p that these vectors and this bias give.

        For a class, let f be the sum of p over the papers, and g that of 1 - p. The target is
        q = (p² / f) / (p² / f + (1 - p)² / g), so logit q = 2 logit p + ln g - ln f.

        That lifts a rare class above a common one that fits better. With `keep_shares`, each
        class's offset is moved until its q add up to f.
        """
        self.papers.copy_(papers)
        self.classes.copy_(2 * classes)
        log_odds = _total_log_odds(papers, classes, bias)
        self.offsets.copy_(2 * bias - log_odds)
        for _ in range(_OFFSET_ITERATIONS if keep_shares else 0):
            self.offsets.add_(log_odds - _total_log_odds(papers, self.classes, self.offsets))

    def forward(self, batch: np.ndarray) -> torch.Tensor:
        """(batch, classes): the targets of these papers."""
        return ((self.papers[tensor(batch)] @ self.classes.T).float() + self.offsets).sigmoid()


def _total_log_odds(
    papers: torch.Tensor, classes: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    """For each class, ln f - ln g: the sums over the papers of its probability, and of the rest."""
    f, g = torch.zeros(2, len(classes), device=classes.device) + torch.finfo().tiny
    for batch in papers.split(_SCORING_BATCH_SIZE):
        logits = (batch @ classes.T).float() + bias
        f, g = f + logits.sigmoid().sum(dim=0), g + (-logits).sigmoid().sum(dim=0)
    return f.log() - g.log()


def self_train(
    classifier: Classifier,
    papers: Sequence[TokenizedText],
    held_out: CoreExamples,
    settings: ClassifierSettings,
    seed: int,
) -> None:
    """One epoch. With Q held constant, cross-entropy has the gradient of the paper's KL(Q‖P)."""
    log.info("Self-training on %s.", format_count(len(papers), "paper"))
    class_count = len(classifier.graphs.node_counts)
    targets = SelfTrainingTargets(len(papers), class_count, classifier.encoder.width)
    modules = nn.ModuleDict({"text": classifier.text, "head": classifier.head, "teacher": targets})

    def loss(batch: np.ndarray, _: np.random.Generator) -> torch.Tensor:
        if targets.batches % _REFRESH_EVERY == 0:
            modules.eval()
            with torch.no_grad():
                vectors, classes = classifier.paper_vectors(papers), classifier.class_vectors()
                targets.refresh(vectors, classes, classifier.head.bias, settings.keep_shares)
            modules.train()
            torch.clear_autocast_cache()  # its copies of the weights were made without gradients
        targets.batches.add_(1)
        logits = classifier(batching.take(papers, batch))
        return functional.binary_cross_entropy_with_logits(logits, targets(batch))

    task = loop.Task(
        name="Self-training",
        lengths=piece_counts(papers),
        loss=loss,
        validate=partial(held_out.mean_reciprocal_rank, classifier) if held_out.papers else None,
        may_keep_start=True,
        rates={"head": settings.head_learning_rate / _HEAD_SLOWDOWN},
    )
    slower = replace(settings, epochs=1, learning_rate=settings.learning_rate / _ENCODER_SLOWDOWN)
    loop.train(modules, task, slower, seed)
