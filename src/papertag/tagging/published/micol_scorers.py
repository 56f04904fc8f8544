"""The two scorers of `micol`, and their contrastive training on pairs of papers."""

import papertag.neural  # noqa: F401 (it names the missing extra, before torch is imported)

# isort: split

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from papertag.encoders.base import encode_in_batches
from papertag.neural import batching, devices, loop
from papertag.neural.pretrained import TokenizedText, piece_counts
from papertag.neural.text_encoder import TextEncoder
from papertag.tagging.base import TrainingOptions

_TEMPERATURE = 0.05  # of the Bi-Encoder's loss
_VALIDATION_SHARE, _MAX_VALIDATION_PAIRS = 0.1, 1000
# For `train_protected`.
_PROJECTION_STEPS, _PROJECTION_BATCH_SIZE, _PROJECTION_RATE = 100, 64, 1e-3
_LAST_LAYER_SPEED_UP = 5  # its learning rate, over that of a whole encoder

Inputs = Sequence[TokenizedText]


class BiEncoder(nn.Module):
    """Scores two texts by the cosine of their vectors, after a fixed `projection` if it has one."""

    def __init__(
        self, encoder: TextEncoder, trained: nn.Module, projection: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.trained = trained  # the part of the encoder's network that learns
        self.projection = projection or nn.Identity()

    def tokenize(self, texts: Sequence[str], length: int) -> list[TokenizedText]:
        return self.encoder.model.tokenize(self.encoder.as_papers(texts), length)

    def loss(self, anchors: Inputs, positives: Inputs) -> torch.Tensor:
        vectors = torch.stack([self.encoder.embed(anchors), self.encoder.embed(positives)])
        # Cosines need more than the 8 bits of mixed precision.
        with torch.autocast(vectors.device.type, enabled=False):
            return info_nce(self.projection(functional.normalize(vectors.float(), dim=2)))


def info_nce(vectors: torch.Tensor) -> torch.Tensor:
    """Each anchor must pick its positive from all the positives. The shape is (2, pairs, width)."""
    anchors, positives = functional.normalize(vectors, dim=2)
    return -(anchors @ positives.T / _TEMPERATURE).log_softmax(dim=1).diagonal().mean()


class CrossEncoder(nn.Module):
    """Scores two texts by a linear function of the [CLS] state, when they are read as one."""

    def __init__(self, encoder: TextEncoder, head: np.ndarray) -> None:
        super().__init__()
        self.model = encoder.model
        self.network = encoder.model.network  # so that its weights are this module's
        self.head = nn.Parameter(devices.tensor(head.astype(np.float32)))

    def tokenize(self, texts: Sequence[str], length: int) -> list[TokenizedText]:
        """Each text cut short enough that any two fit the network."""
        return self.model.tokenize(texts, self.model.max_length(2 * length) // 2)

    def forward(self, firsts: Inputs, seconds: Inputs) -> torch.Tensor:
        """(pairs,): the logits of one batch."""
        output, _ = self.model.run(list(map(join_pair, firsts, seconds)))
        return (output.last_hidden_state[:, 0] * self.head).sum(dim=1)

    def loss(self, anchors: Inputs, positives: Inputs, negatives: Inputs) -> torch.Tensor:
        """Each anchor must score higher with its positive than with its negative."""
        with_positive, with_negative = self([*anchors, *anchors], [*positives, *negatives]).chunk(2)
        return functional.softplus(with_negative - with_positive).mean()

    def scores(self, firsts: Inputs, seconds: Inputs) -> np.ndarray:
        """(pairs,): the sigmoids of any number of pairs' logits, without gradients."""
        scores = np.empty(len(firsts), np.float32)
        batches = list(batching.by_length(piece_counts(firsts) + piece_counts(seconds)))
        if not batches:
            return scores
        with devices.inference():
            logits = [
                self(batching.take(firsts, batch), batching.take(seconds, batch))
                for batch in batches
            ]
            scores[np.concatenate(batches)] = torch.cat(logits).sigmoid().cpu().numpy()
        return scores


def join_pair(first: TokenizedText, second: TokenizedText) -> TokenizedText:
    """`[CLS] first [SEP] second [SEP]`, so that no text is tokenised once for each pair."""
    ids = np.concatenate([first.ids, second.ids[1:]])
    segments = (np.arange(len(ids)) >= len(first.ids)).astype(np.int8)
    return TokenizedText(ids, segments, first.is_readable or second.is_readable)


def train_protected(
    encoder: TextEncoder, examples: dict[str, list[str]], options: TrainingOptions
) -> None:
    """Train an encoder that already compares texts, without undoing that.

    The quickest way to lower the loss is to drop what the papers have in common, which is just
    what tells a fitting label from a stray name. So a linear projection is fitted to do that
    first, the encoder's last layer learns beneath it, and the projection is discarded. The layer
    ends halfway between its trained weights and those that it started from.
    """
    settings = options.settings
    last_layer = encoder.model.freeze_all_but_last(1)
    start = copy.deepcopy(last_layer.state_dict())
    projection = _fit_projection(encoder, examples, options)
    faster = replace(settings, learning_rate=min(_LAST_LAYER_SPEED_UP * settings.learning_rate, 1))
    scorer = BiEncoder(encoder, last_layer, projection)
    train_scorer(scorer, examples, replace(options, settings=faster))
    for name, weight in last_layer.named_parameters():
        weight.data.lerp_(start[name], 0.5)


def _fit_projection(
    encoder: TextEncoder, examples: dict[str, list[str]], options: TrainingOptions
) -> nn.Module:
    """A frozen linear layer that centres the encoder's vectors, and lowers the loss on them."""
    texts = np.array([examples["anchors"], examples["positives"]], object)
    distinct, places = np.unique_inverse(texts)
    inputs, length = encoder.as_papers(distinct), options.settings.length
    vectors = encode_in_batches(encoder, inputs, length, what="papers", dtype=np.float32)
    mean = devices.tensor(vectors.mean(axis=0))
    pairs = devices.tensor(vectors[places]) - mean
    with devices.seeded(options.seed, 2) as random:
        projection = nn.Linear(len(mean), len(mean), device=mean.device)
    nn.init.eye_(projection.weight)
    optimiser = torch.optim.Adam([projection.weight], _PROJECTION_RATE)
    for _ in range(_PROJECTION_STEPS):
        batch = random.permutation(pairs.shape[1])[:_PROJECTION_BATCH_SIZE]
        optimiser.zero_grad()
        info_nce(pairs[:, batch] @ projection.weight.T).backward()
        optimiser.step()
    projection.requires_grad_(False)
    projection.bias.copy_(-projection.weight @ mean)
    return projection


def train_scorer(
    scorer: BiEncoder | CrossEncoder, examples: dict[str, list[str]], options: TrainingOptions
) -> None:
    """Leave `scorer` with the weights whose loss was lowest on the last examples, held out."""
    settings = options.settings
    inputs = {role: scorer.tokenize(texts, settings.length) for role, texts in examples.items()}
    count = len(inputs["anchors"])
    training_count = count - min(int(_VALIDATION_SHARE * count), _MAX_VALIDATION_PAIRS)
    held_out = np.arange(training_count, count)

    def loss(batch: np.ndarray, _: object = None) -> torch.Tensor:
        by_role = {role: batching.take(pieces, batch) for role, pieces in inputs.items()}
        return scorer.loss(**by_role)

    def validate() -> float:
        batches = np.split(held_out, range(settings.batch_size, len(held_out), settings.batch_size))
        with devices.mixed_precision(settings.mixed_precision):
            return -float(sum(loss(batch) * len(batch) for batch in batches)) / len(held_out)

    task = loop.Task(
        name="Learning from pairs",
        lengths=piece_counts(inputs["anchors"][:training_count]),
        loss=loss,
        validate=validate if len(held_out) > 1 else None,
    )
    loop.train(scorer, task, settings, options.seed)
