"""Training an encoder on triples, by a triplet loss or by a softmax over the batch.

A loss takes the vectors of a batch's queries, positives and negatives, of shape (3, triples,
width), and the mask (triples, 2 * triples) of the positives and negatives that suit each query.
"""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from papertag.errors import PapertagError, format_count
from papertag.neural import batching, devices, loop
from papertag.neural.pretrained import TokenizedText, piece_counts
from papertag.neural.recipes.data import RecipeData, RecipeSettings, Save
from papertag.neural.recipes.triples import Triples
from papertag.neural.text_encoder import TextEncoder
from papertag.settings import one_of

log = logging.getLogger(__name__)

_COSINE_SCALE = 20.0  # the inverse of the softmax's temperature
_MOST_HELD_OUT = 192
_CPU_TOKENS_PADDED_TOGETHER = 1024

Loss = Callable[[torch.Tensor, np.ndarray], torch.Tensor]


@dataclass(frozen=True, kw_only=True)
class ContrastiveSettings(RecipeSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        **RecipeSettings.paper_preset,
        "pooling": "first",
    }

    pooling: str = one_of("own", "first", "mean")  # an encoder without its own gets "first"


def dot_loss(vectors: torch.Tensor, is_relevant: np.ndarray) -> torch.Tensor:
    """Each query must pick its positive from all the batch's positives and negatives."""
    queries, candidates = vectors[0], vectors[1:].flatten(0, 1)
    logits = queries @ candidates.T
    is_target = np.eye(*is_relevant.shape) > 0
    logits = logits.masked_fill(devices.tensor(is_relevant & ~is_target), -torch.inf)
    return -logits.log_softmax(dim=1).diagonal().mean()


def cosine_loss(vectors: torch.Tensor, is_relevant: np.ndarray) -> torch.Tensor:
    """`dot_loss` on scaled cosines."""
    return dot_loss(functional.normalize(vectors, dim=2) * _COSINE_SCALE**0.5, is_relevant)


def softmax_loss(encoder: TextEncoder) -> Loss:
    return dot_loss if encoder.usage.measure == "dot" else cosine_loss


def starting_encoder(data: RecipeData, measure: str | None = None) -> TextEncoder:
    """The encoder to train, without factors, and with the usage that it is to have.

    By default its `measure` is the dot product for [CLS] vectors, and else the cosine.
    """
    start = TextEncoder.load(data.start, pooling="first")
    pooling = start.usage.pooling if data.settings.pooling == "own" else data.settings.pooling
    measure = measure or ("dot" if pooling == "first" else "cosine")
    usage = replace(start.usage, pooling=pooling, measure=measure, separator=True, factors="none")
    if start.has_factors:
        log.warning("Starting from %s without its %s.", data.start.name, start.usage.factors)
    return replace(start.with_usage(usage), factors=None)


def train_on_triples(
    encoder: TextEncoder, triples: Sequence[Triples], loss_function: Loss, data: RecipeData
) -> Save:
    """Each batch holds one factor. The weights kept are those that do best on held-out queries."""
    settings: ContrastiveSettings = data.settings
    datasets = [_TokenizedTriples(encoder, of_factor, loss_function, data) for of_factor in triples]
    examples = np.concatenate([dataset.training for dataset in datasets])
    if not len(examples):
        raise PapertagError("too few of the papers have words that the encoder knows")
    counts = [len(dataset.training) for dataset in datasets]
    dataset_of_example = np.repeat(np.arange(len(datasets)), counts)
    for dataset in datasets:
        drawn = format_count(len(dataset.training), "triple")
        log.info("Drew %s for the %s factor.", drawn, dataset.factor)
    validated = [dataset for dataset in datasets if len(dataset.held_out)]

    def loss(batch: np.ndarray, _: np.random.Generator) -> torch.Tensor:
        return datasets[dataset_of_example[batch[0]]].loss(examples[batch])

    def validate() -> float:
        with devices.mixed_precision(settings.mixed_precision):
            return -float(np.mean([dataset.held_out_loss() for dataset in validated]))

    task = loop.Task(
        name="Training the encoder",
        lengths=np.concatenate([dataset.training_lengths for dataset in datasets]),
        groups=dataset_of_example,
        loss=loss,
        validate=validate if validated else None,
        budget=settings.budget,
    )
    network = nn.ModuleList([encoder.model.network])
    if encoder.factors is not None:
        network.append(encoder.factors)
    with torch.no_grad():
        before = validate() if validated else None
    after = loop.train(network, task, settings, data.seed)
    if before is not None:
        log.info("The loss on held-out triples went from %.3f to %.3f.", -before, -after)
    return encoder.save


class _TokenizedTriples:
    """One factor's triples with the word pieces of their texts, split for training and checks."""

    def __init__(
        self, encoder: TextEncoder, triples: Triples, loss_function: Loss, data: RecipeData
    ) -> None:
        self.loss_function = loss_function
        self.encoder = encoder.for_factor(triples.factor)
        self.factor = triples.factor
        self.is_relevant = triples.is_relevant
        self.batch_size = data.settings.batch_size

        numbers = np.unique(triples.rows)
        is_paper = numbers < len(data.papers)
        texts = encoder.paper_texts(data.papers[numbers[is_paper]])
        for number in numbers[~is_paper]:
            extra = triples.extra_texts[number - len(data.papers)]
            if isinstance(extra, str):
                texts.append(encoder.query_text(extra))
            else:
                texts.append(encoder.paper_text(*extra))
        inputs = encoder.tokenize(texts, data.settings.length)
        self.inputs: dict[int, TokenizedText] = dict(zip(numbers.tolist(), inputs, strict=True))

        readable = numbers[[text.is_readable for text in inputs]]
        rows = triples.rows[np.isin(triples.rows, readable).all(axis=1)]
        if lost := len(triples.rows) - len(rows):
            cause = "in which a text has no word that the encoder knows"
            log.warning("Left out %s %s.", format_count(lost, f"{self.factor} triple"), cause)

        # The anchors came in random order. A query is held out with all its triples.
        queries = rows[:, 0]
        is_held_out = np.isin(queries, queries[: loop.held_out_count(len(rows), _MOST_HELD_OUT)])
        self.held_out, self.training = rows[is_held_out], rows[~is_held_out]
        self.training_lengths = piece_counts(inputs)[np.searchsorted(numbers, self.training)].sum(
            axis=1
        )

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        """The loss of a batch of triples. A text that is in several is encoded once."""
        numbers, places = np.unique(rows.T, return_inverse=True)
        inputs = [self.inputs[number] for number in numbers]
        tokens = _CPU_TOKENS_PADDED_TOGETHER if devices.device().type == "cpu" else None
        batches = list(batching.by_length(piece_counts(inputs), tokens))
        parts = [self.encoder.embed(batching.take(inputs, batch)) for batch in batches]
        unsorting = np.argsort(np.concatenate(batches))
        vectors = torch.cat(parts)[devices.tensor(unsorting[places])]
        with torch.autocast(vectors.device.type, enabled=False):  # scores need more than 8 bits
            is_relevant = self.is_relevant(rows[:, 0], rows[:, 1:].T.ravel())
            return self.loss_function(vectors.float(), is_relevant)

    def held_out_loss(self) -> float:
        """The batches are strided, which spreads one query's triples over them."""
        count = math.ceil(len(self.held_out) / self.batch_size)
        losses = [float(self.loss(self.held_out[start::count])) for start in range(count)]
        return float(np.mean(losses))
