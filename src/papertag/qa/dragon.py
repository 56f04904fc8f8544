"""DRAGON (Yasunaga et al., 2022: "Deep Bidirectional Language-Knowledge Graph Pretraining").

It pre-trains GreaseLM's backbone on plain text and a knowledge graph:

1. Cut the texts into segments, and retrieve the subgraph of each.
2. Mask some of a segment's words, and hold out some of its subgraph's edges.
3. Minimise the sum of two losses: masked language modelling, and link prediction, in which a
   held-out edge must outscore edges with a corrupted head or tail.
"""

import papertag.neural  # noqa: F401 (it names the missing extra, before torch is imported)

# isort: split

import logging
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from papertag.encoders.origin import Origin
from papertag.errors import Option, PapertagError, format_count
from papertag.neural import batching, devices, loop
from papertag.neural.masking import Masking
from papertag.neural.pretrained import TokenizedText, piece_counts
from papertag.qa.answerer import AnswerRequest
from papertag.qa.backbone import Backbone, BackboneSettings
from papertag.qa.gnn import first_entity_nodes
from papertag.qa.graph import HEAD, RELATION, TAIL, NumberedGraph
from papertag.qa.questions import Answer, Question
from papertag.qa.subgraphs import Statement, Subgraph
from papertag.settings import Settings, between, one_of
from papertag.storage.state import Sizes, State

log = logging.getLogger(__name__)

_TARGET_SHARE, _MAX_TARGETS = 0.15, 100  # of a subgraph's edges, those that are to be predicted
_REMOVED_SHARE = 0.9  # of the targets, those that are taken out of the input
_NEGATIVES = 64  # for each target: half of them replace the head, and half the tail
_MARGIN, _REGULARISER = 6.0, 0.01

_MAX_HELD_OUT = 500  # segments
_WORDS_PER_PIECE = 0.7
_CHOICE_WORDS = 3
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n")


@dataclass(frozen=True, kw_only=True)
class DragonSettings(BackboneSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        **BackboneSettings.paper_preset,
        "frozen_epochs": 3,
        "epochs": 30,
        "budget": 10**15,
    }

    batch_size: int = between(1, 100_000, default=32)
    scorer: str = one_of("distmult", "transe", "rotate")
    check_every: int = between(1, 10**9, default=200)
    budget: int = between(1, 10**15, default=500_000)  # word pieces read in the whole run


@dataclass(frozen=True)
class Dragon:
    """The `Method` that is only pre-trained: a start for GreaseLM, which cannot answer yet.

    The heads for words and for links serve only in pre-training, and are not kept.
    """

    name: ClassVar[str] = "dragon"
    settings_class: ClassVar[type[Settings]] = DragonSettings

    backbone: Backbone
    settings: DragonSettings

    @classmethod
    def new(cls, encoder: Origin, graph: NumberedGraph, settings: DragonSettings) -> Self:
        return cls(Backbone.new(encoder, graph, settings, "AutoModelForMaskedLM"), settings)

    @property
    def encoder_name(self) -> str:
        return self.backbone.encoder_name

    @property
    def graph(self) -> NumberedGraph | None:
        return self.backbone.graph

    def train(self, texts: Sequence[str], seed: int) -> None:
        """Some segments are held out. They choose the weights, and show what was learnt."""
        settings = self.settings
        with devices.seeded(seed, 2):
            network = PretrainingNetwork(self.backbone, settings)
        segments = _sample_segments(texts, settings, seed)
        statements = list(map(as_statement, segments))
        inputs = self.backbone.model.tokenize(statements, settings.length)
        network.masking.start_at_frequencies(inputs)
        subgraphs = network.grounding.subgraphs(statements, settings.mixed_precision)
        _report_edges(subgraphs)
        held_count = loop.held_out_count(len(segments), _MAX_HELD_OUT)

        def losses(batch: np.ndarray, random: np.random.Generator) -> torch.Tensor:
            batch_inputs = batching.take(inputs, batch)
            return network.losses(batch_inputs, batching.take(subgraphs, batch), random)

        def held_out_losses() -> list[float]:
            random = np.random.default_rng(seed)  # so that every check masks the same
            batch_count = math.ceil(held_count / settings.batch_size)
            batches = np.array_split(np.arange(held_count), batch_count)
            with torch.no_grad(), devices.mixed_precision(settings.mixed_precision):
                by_batch = torch.stack([losses(batch, random) for batch in batches])
                return by_batch.mean(dim=0).tolist()

        graph_rates = dict.fromkeys(["fusion", "links"], settings.graph_learning_rate)
        task = loop.Task(
            name="Pre-training",
            lengths=piece_counts(inputs[held_count:]),
            loss=lambda batch, random: losses(held_count + batch, random).sum(),
            validate=(lambda: -sum(held_out_losses())) if held_count else None,
            rates=graph_rates | network.masking.rates,
            frozen_epochs={"encoder": settings.frozen_epochs},
            budget=settings.budget,
        )
        initial = held_out_losses() if held_count else []
        loop.train(network, task, settings, seed)
        if held_count:
            final = held_out_losses()
            for target, before, after in zip(("words", "edges"), initial, final, strict=True):
                log.info("The held-out loss on %s went from %.3f to %.3f.", target, before, after)

    def check(self, questions: Sequence[Question], request: AnswerRequest) -> None:
        _refuse_to_answer()

    def answer(self, questions: Sequence[Question], request: AnswerRequest) -> list[Answer]:
        _refuse_to_answer()

    def metrics(self, questions: Sequence[Question], answers: Sequence[Answer]) -> dict[str, Any]:
        _refuse_to_answer()

    def to_state(self) -> State:
        return self.backbone.to_state()

    @classmethod
    def from_state(cls, state: State, sizes: Sizes, **given: Any) -> Self:
        return cls(Backbone.from_state(state, sizes, **given), given["settings"])


def _refuse_to_answer() -> NoReturn:
    raise PapertagError(
        "this model is only pre-trained. To teach it to answer, give it to papertag qa train as ",
        Option("start"),
    )


class LinkTargets(NamedTuple):
    """The edges to predict. Nodes are numbered as in the `GraphBatch` of their subgraphs."""

    edges: np.ndarray  # (targets, 3): head, relation and tail
    negatives: np.ndarray  # (targets, negatives): random nodes of the same subgraph


def hold_out_edges(
    subgraphs: Sequence[Subgraph], random: np.random.Generator
) -> tuple[list[Subgraph], LinkTargets]:
    """Draw the edges to predict, and take most of them out of the subgraphs.

    An edge's reverse is made later, from what is left, so it cannot give the edge away.
    """
    remaining, edges, negatives = [], [], []
    for subgraph, first_node in zip(subgraphs, first_entity_nodes(subgraphs), strict=True):
        count = min(_MAX_TARGETS, int(_TARGET_SHARE * len(subgraph.edges)))
        targets = random.permutation(len(subgraph.edges))[:count]
        remaining.append(subgraph.without_edges(targets[random.random(count) < _REMOVED_SHARE]))
        edges.append(subgraph.edges[targets] + np.array([first_node, 0, first_node]))
        node_count = max(len(subgraph.entities), 1)
        negatives.append(first_node + random.integers(node_count, size=(count, _NEGATIVES)))
    return remaining, LinkTargets(np.concatenate(edges), np.concatenate(negatives))


class LinkHead(nn.Module):
    """Scores triples of node states and relation vectors, by DistMult, TransE or RotatE."""

    def __init__(self, relations: int, width: int, scorer: str) -> None:
        super().__init__()
        self.scorer = scorer
        self.norm = nn.LayerNorm(width)
        if scorer == "rotate":  # a relation is an angle for each complex number of a state
            initial = torch.empty(relations, width // 2).uniform_(-torch.pi, torch.pi)
        else:
            initial = torch.empty(relations, width).uniform_(-1.0, 1.0)
        self.relations = nn.Parameter(initial)

    def scores(
        self, heads: torch.Tensor, relations: torch.Tensor, tails: torch.Tensor
    ) -> torch.Tensor:
        """A logit for each triple. Distances are scaled so that the margin suits any width."""
        scale = heads.shape[-1] ** -0.5
        if self.scorer == "distmult":
            return (heads * relations * tails).sum(dim=-1) * scale
        if self.scorer == "transe":
            moved = heads + relations
        else:
            real, imaginary = heads.chunk(2, dim=-1)
            cos, sin = relations.cos(), relations.sin()
            moved = torch.cat([real * cos - imaginary * sin, real * sin + imaginary * cos], dim=-1)
        return _MARGIN - _MARGIN * scale * (moved - tails).norm(dim=-1)

    def loss(self, nodes: torch.Tensor, targets: LinkTargets) -> torch.Tensor:
        """Self-adversarial negative sampling: a false edge weighs more if it scores higher."""
        states, edges = self.norm(nodes.float()), devices.tensor(targets.edges)
        heads = functional.embedding(edges[:, [HEAD]], states)
        tails = functional.embedding(edges[:, [TAIL]], states)
        relations = functional.embedding(edges[:, [RELATION]], self.relations)
        negatives = functional.embedding(devices.tensor(targets.negatives), states)
        false_heads, false_tails = negatives.chunk(2, dim=1)

        true_scores = self.scores(heads, relations, tails)
        with_false_head = self.scores(false_heads, relations, tails)
        with_false_tail = self.scores(heads, relations, false_tails)
        false_scores = torch.cat([with_false_head, with_false_tail], dim=1)
        false_terms = false_scores.softmax(dim=1).detach() * functional.logsigmoid(-false_scores)
        log_likelihood = functional.logsigmoid(true_scores).sum() + false_terms.sum()
        mean_loss = -log_likelihood / max(len(edges), 1)
        return mean_loss / 2 + _REGULARISER * self.relations.square().mean()


class PretrainingNetwork(nn.Module):
    """The backbone with a head for masked words and a head for links."""

    def __init__(self, backbone: Backbone, settings: DragonSettings) -> None:
        super().__init__()
        assert backbone.grounding and backbone.fusion
        self.model, self.grounding = backbone.model, backbone.grounding
        self.masking = Masking(self.model, whole_words=True)
        # The training loop sets its learning rates by the names of these four.
        self.encoder = self.model.freeze_all_but_last(settings.trained_layers)
        self.head = self.masking.head
        self.fusion = backbone.fusion
        self.links = LinkHead(len(self.grounding.graph.relations), settings.width, settings.scorer)
        self.to(devices.device()).eval()

    def losses(
        self,
        inputs: Sequence[TokenizedText],
        subgraphs: Sequence[Subgraph],
        random: np.random.Generator,
    ) -> torch.Tensor:
        """(2,): the loss on the masked words and that on the held-out edges, from one pass."""
        inputs, word_targets = self.masking.hide(inputs, random)
        subgraphs, link_targets = hold_out_edges(subgraphs, random)
        tokens, nodes = self.fusion(self.model, inputs, self.grounding.batch(subgraphs))
        word_loss = self.masking.loss(tokens, word_targets)
        return torch.stack([word_loss, self.links.loss(nodes, link_targets)])


def split_into_segments(texts: Iterable[str], max_words: int) -> Iterator[str]:
    """Runs of whole sentences of up to `max_words`. Only a longer sentence is cut."""
    for text in texts:
        words: list[str] = []
        for sentence in map(str.split, _SENTENCE_END.split(text)):
            if words and len(words) + len(sentence) > max_words:
                yield " ".join(words)
                words = []
            words += sentence
            while len(words) > max_words:
                yield " ".join(words[:max_words])
                words = words[max_words:]
        if words:
            yield " ".join(words)


def as_statement(segment: str) -> Statement:
    """A segment's last words stand for a choice, so that the answer's role and edges are learnt."""
    words = segment.split()
    cut = max(len(words) - _CHOICE_WORDS, (len(words) + 1) // 2)
    return " ".join(words[:cut]), " ".join(words[cut:])


def _sample_segments(texts: Sequence[str], settings: DragonSettings, seed: int) -> list[str]:
    """The segments of texts drawn at random, until they have a word for each piece of the budget.

    A word is at least one piece, so later segments would never be read.
    """
    order = np.random.default_rng(seed).permutation(len(texts))
    unread_texts = iter([texts[number] for number in order])
    segments, word_count = [], 0
    for segment in split_into_segments(unread_texts, int(settings.length * _WORDS_PER_PIECE)):
        segments.append(segment)
        word_count += segment.count(" ") + 1
        if word_count >= settings.budget:
            break
    if not segments:
        raise PapertagError("there is no text to learn from")
    if unread := len(list(unread_texts)):
        total = format_count(len(texts), "text")
        log.warning("The budget leaves %s of %s unread.", f"{unread:,}", total)
    return segments


def _report_edges(subgraphs: list[Subgraph]) -> None:
    with_targets = sum(_TARGET_SHARE * len(subgraph.edges) >= 1 for subgraph in subgraphs)
    log.log(
        logging.INFO if with_targets else logging.WARNING,
        "Of %s, %s have enough edges to hide one.",
        format_count(len(subgraphs), "segment"),
        f"{with_targets:,}",
    )
