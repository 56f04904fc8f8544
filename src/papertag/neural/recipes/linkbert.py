"""LinkBERT: masked language modelling on pairs of segments, and predicting how they are related.

A pair's second segment follows its first, or is from a random paper, or is from a cited one.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
import scipy.sparse as sp
import torch
from torch import nn
from torch.nn import functional

from papertag.data.corpus import WHOLE_TEXT, frame_of
from papertag.errors import PapertagError, format_count
from papertag.neural import batching, devices, loop
from papertag.neural.masking import NEW_HEAD_RATE, Masking
from papertag.neural.pretrained import Pretrained, TokenizedText, piece_counts
from papertag.neural.recipes.data import (
    RecipeData,
    RecipeSettings,
    Save,
    draw_excluding,
    links_among,
)
from papertag.neural.text_encoder import TextEncoder
from papertag.settings import between, length_setting
from papertag.sparse.rows import columns_of

log = logging.getLogger(__name__)

_PAIRS_PER_ANCHOR = 6
_MOST_HELD_OUT = 200
_PIECES_PER_WORD = 4 / 3
_WORD = r"[^\s\x1c-\x1f]+"  # as `str.split` finds them


@dataclass(frozen=True, kw_only=True)
class LinkBertSettings(RecipeSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        **RecipeSettings.paper_preset,
        "learning_rate": 3e-4,
        "batch_size": 2048,
    }

    learning_rate: float = between(0, 1, default=1e-4)
    # Many small steps, since comparing two segments is new to most encoders.
    batch_size: int = between(1, 100_000, default=16)
    length: int = length_setting(64)


class Relation(IntEnum):
    CONTIGUOUS = 0
    RANDOM = 1
    LINKED = 2


class SegmentPair(NamedTuple):
    first: str
    second: str
    relation: Relation


class SegmentSampler:
    """Draws pairs of segments whose lengths do not give their relation away.

    `is_usable` marks the papers that can be cut in two, and `has_link` those that cite one such.
    """

    def __init__(self, texts: pl.Series, citations: sp.csr_array, max_words: int) -> None:
        """`max_words` is the longest that a segment may be."""
        self._texts = texts
        self._max_words = max_words
        self.is_usable = (texts.str.count_matches(_WORD) > 1).to_numpy()
        self._usable = np.flatnonzero(self.is_usable)
        self._citations = links_among(citations, self.is_usable)
        self._neighbours = (self._citations + self._citations.T).tocsr()
        self._times_cited = np.bincount(self._citations.indices, minlength=len(texts))
        self.has_link = np.diff(self._citations.indptr) > 0

    @classmethod
    def of(cls, data: RecipeData) -> Self:
        texts = frame_of(data.papers).select(WHOLE_TEXT).to_series()
        return cls(texts, data.citations, int(data.settings.length / 2 / _PIECES_PER_WORD))

    def draw(
        self, anchors: np.ndarray, count: int, random: np.random.Generator
    ) -> list[SegmentPair]:
        """Up to `count` pairs that start in the `anchors`, with each relation equally often.

        If no anchor cites a paper, there are only two relations.
        """
        eligible = {Relation.CONTIGUOUS: anchors, Relation.RANDOM: anchors}
        citing = anchors[self.has_link[anchors]]
        if len(citing):
            eligible[Relation.LINKED] = citing
        relations = list(eligible)
        queues = {
            relation: np.resize(random.permutation(papers), count)
            for relation, papers in eligible.items()
        }
        pairs = []
        for number in range(count):
            turn, place = divmod(number, len(relations))
            relation = relations[place]
            anchor = int(queues[relation][turn])
            partner = self.draw_partner(anchor, relation, random)
            if partner is None:
                continue
            first, following = self._cut(anchor, random)
            _, foreign = self._cut(partner, random)
            second = following if relation == Relation.CONTIGUOUS else foreign
            second = second[: min(len(following), len(foreign))]
            pairs.append(SegmentPair(" ".join(first), " ".join(second), relation))
        return pairs

    def draw_partner(
        self, anchor: int, relation: Relation, random: np.random.Generator
    ) -> int | None:
        """A cited paper for a linked pair, and otherwise one with no link to the anchor.

        A cited paper is drawn the more often, the fewer papers cite it.
        """
        if relation == Relation.LINKED:
            cited = columns_of(self._citations, anchor)
            weights = 1 / self._times_cited[cited]
            return int(random.choice(cited, p=weights / weights.sum()))
        linked = np.append(columns_of(self._neighbours, anchor), anchor)
        return draw_excluding(self._usable, linked, random)

    def _cut(self, paper: int, random: np.random.Generator) -> tuple[list[str], list[str]]:
        """The words on both sides of a random cut, which lies away from the ends."""
        words = self._texts[paper].split()
        margin = min(self._max_words, max(1, len(words) // 3))
        cut = int(random.integers(margin, len(words) - margin + 1))
        return words[:cut][-self._max_words :], words[cut:][: self._max_words]


class Examples(NamedTuple):
    """Tokenized pairs of segments, and the `Relation` of each."""

    inputs: Sequence[TokenizedText]
    relations: np.ndarray

    @classmethod
    def draw(
        cls, model: Pretrained, sampler: SegmentSampler, anchors: np.ndarray, data: RecipeData
    ) -> Self:
        pairs = sampler.draw(anchors, _PAIRS_PER_ANCHOR * len(anchors), data.random)
        inputs = model.tokenize([(pair.first, pair.second) for pair in pairs], data.settings.length)
        return cls(inputs, np.array([pair.relation for pair in pairs], np.int64))

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples([self.inputs[row] for row in rows], self.relations[rows])


class LinkBert(nn.Module):
    """A masked language model, with a classifier of the relation on its [CLS] state."""

    def __init__(self, model: Pretrained) -> None:
        super().__init__()
        self.headless = replace(model, network=model.network.base_model)
        self.masking = Masking(model)
        self.encoder = self.headless.network
        self.head = self.masking.head
        self.relation = nn.Linear(model.width, len(Relation), device=devices.device())

    def losses(
        self, examples: Examples, random: np.random.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The loss of the hidden pieces, and that of the relations."""
        masked, targets = self.masking.hide(examples.inputs, random)
        states = self._states(masked)
        logits = self.relation(states[:, 0]).float()
        relation_loss = functional.cross_entropy(logits, devices.tensor(examples.relations))
        return self.masking.loss(states, targets), relation_loss

    @torch.no_grad()
    def accuracy(self, examples: Examples) -> float:
        """The share of the relations that it predicts rightly."""
        correct = 0
        for rows in batching.by_length(piece_counts(examples.inputs)):
            batch = examples.take(rows)
            predicted = self.relation(self._states(batch.inputs)[:, 0]).argmax(1)
            correct += np.sum(predicted.cpu().numpy() == batch.relations)
        return correct / len(examples.inputs)

    def _states(self, inputs: Sequence[TokenizedText]) -> torch.Tensor:
        output, _ = self.headless.run(inputs)
        return output.last_hidden_state


def train_linkbert(data: RecipeData) -> Save:
    start = TextEncoder.load(data.start)
    model = Pretrained.load(data.start, "AutoModelForMaskedLM")
    # The result is read as the start was, but from the network that is trained here.
    result = replace(start, model=model, usage=replace(start.usage, factors="none"), factors=None)
    del start  # to free its network
    with devices.seeded(data.seed):
        network = LinkBert(model)
    fit(network, data)
    return result.save


def fit(network: LinkBert, data: RecipeData) -> None:
    """Train the network. The held-out pairs start in papers that start no pair in training."""
    settings: LinkBertSettings = data.settings
    sampler = SegmentSampler.of(data)
    anchors = data.draw_anchors(sampler.is_usable)
    if not sampler.has_link.any():
        log.warning("No segment is from a linked paper: %s.", data.why_no_citations())
    held_out_count = loop.held_out_count(len(anchors), _MOST_HELD_OUT)
    held_out = Examples.draw(network.headless, sampler, anchors[:held_out_count], data)
    training = Examples.draw(network.headless, sampler, anchors[held_out_count:], data)
    if not any(pair.is_readable for pair in training.inputs):
        raise PapertagError(
            "linkbert needs unlinked papers too, of two words or more that the encoder knows"
        )
    log.info("Drew %s of segments.", format_count(len(training.inputs), "pair"))
    network.masking.start_at_frequencies(training.inputs)

    def loss(batch: np.ndarray, random: np.random.Generator) -> torch.Tensor:
        masking_loss, relation_loss = network.losses(training.take(batch), random)
        return masking_loss + relation_loss

    def validate() -> float:
        random = np.random.default_rng(data.seed)  # the same masks at every check
        total = 0.0
        with devices.mixed_precision(settings.mixed_precision):
            for batch in batching.by_length(piece_counts(held_out.inputs)):
                masking_loss, relation_loss = network.losses(held_out.take(batch), random)
                total += len(batch) * float(masking_loss + relation_loss)
        return -total

    task = loop.Task(
        name="Training the encoder",
        lengths=piece_counts(training.inputs),
        loss=loss,
        validate=validate if held_out.inputs else None,
        rates={"relation": NEW_HEAD_RATE, **network.masking.rates},
        budget=settings.budget,
    )
    loop.train(network, task, settings, data.seed)
    if held_out.inputs:
        log.info(
            "The relation is right for %.3f of held-out pairs; chance is %.3f.",
            network.accuracy(held_out),
            1 / len(set(held_out.relations)),
        )
