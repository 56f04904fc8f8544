"""The Transformer of the MAPLE study (Zhang et al., 2023), which is BertXML (Xun et al., 2020).

1. A paper is a sequence of tokens: its items of metadata, a separator, and then its words.
2. A small Transformer, which starts from word vectors, reads it after several [CLS] tokens.
3. The [CLS] states, concatenated, give a logit for each label. The loss is binary cross-entropy.

Training keeps the weights with the best NDCG@5 on validation papers. The network is
`papertag.neural.multicls`. See docs/methods/transformer.md.
"""

import papertag.neural  # noqa: F401 (it names the missing extra, before torch is imported)

# isort: split

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from torch.nn import functional

from papertag.data.corpus import Corpus
from papertag.data.vocabulary import Vocabulary
from papertag.errors import InputError, PapertagError, format_count
from papertag.io.vectors import read_vectors
from papertag.neural import batching, loop, weights, word_vectors
from papertag.neural.devices import device_name, inference, seeded, tensor
from papertag.neural.loop import LoopSettings
from papertag.neural.multicls import MultiCls
from papertag.retrieval.vectors import unit
from papertag.settings import Settings, between, length_setting
from papertag.sparse.keys import KeyCounter, KeyLists, KeyTable, chain, count_rows, hash_strings
from papertag.sparse.rows import Rows
from papertag.storage.state import GIVEN, Below, Keys, Sizes, State, Stored
from papertag.tagging.base import Tagger, TagRequest, TrainingOptions
from papertag.tagging.metrics import RankingMetrics
from papertag.text.bags import bag, metadata_keys

log = logging.getLogger(__name__)

UNKNOWN, SEPARATOR, FIRST_TOKEN = 1, 2, 3  # token 0 pads

_MAX_TOKENS = 500_000
_MAX_VALIDATION_PAPERS = 100_000
_SCORING_BATCH_SIZE = 256  # papers
_MAX_PAPERS_FOR_VECTORS = 200_000
_EMBEDDING_DEVIATION = 0.5  # of the entries of a starting vector
_MOST_EPOCHS = 25  # unless the user sets more

Penalty = Callable[[torch.Tensor], torch.Tensor | float]  # of a batch's logits


@dataclass(frozen=True, kw_only=True)
class TransformerSettings(LoopSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        "epochs": 100,
        "batch_size": 256,
        "learning_rate": 1e-3,
        "embedding_learning_rate": 1e-3,
        "constant_rate": True,
        "patience": 100,
        "average_from": 0.2,
        "validation": 0.2,
        "length": 500,
        "cls_tokens": 10,
        "inner_width": 200,
        "min_word_papers": 1,
        "random_start": True,
    }

    wanted_steps: ClassVar[int] = 500
    fewest_epochs: ClassVar[int] = 4

    epochs: int = between(0, 100_000, default=0)  # 0 chooses by the number of papers
    batch_size: int = between(1, 100_000, default=128)
    learning_rate: float = between(0, 1, default=3e-3)
    embedding_learning_rate: float = between(0, 1, default=3e-2)
    constant_rate: bool = False  # or else it warms up and decays
    average_from: float = between(0, 1, default=1.0)  # a share of the steps
    validation: float = between(0, 0.9, default=0.03)  # a share of the papers
    length: int = length_setting(128)
    cls_tokens: int = between(1, 100, default=5)
    width: int = between(2, 4096, default=100)
    layers: int = between(0, 48, default=1)
    heads: int = between(1, 64, default=2)
    inner_width: int = between(1, 16_384, default=100)
    dropout: float = between(0, 0.9, default=0.1)
    min_papers: int = between(1, 1_000_000, default=5)  # that an item of metadata must occur in
    min_word_papers: int = between(1, 1_000_000, default=3)  # that a word must occur in
    random_start: bool = False  # or else the network starts as the mean of its word vectors
    vectors: str = ""  # a file of starting word vectors

    def with_epochs_for(self, papers: int) -> Self:
        """A small corpus gets more epochs, so that it still has enough steps."""
        wanted = math.ceil(self.wanted_steps / math.ceil(papers / self.batch_size))
        return replace(
            self, epochs=self.epochs or min(max(wanted, self.fewest_epochs), _MOST_EPOCHS)
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise PapertagError(f"a width of {self.width} cannot be shared by {self.heads} heads")


@dataclass(frozen=True)
class Lexicon(Stored):
    """The words and the items of metadata that have a token, the most frequent first."""

    keys: Annotated[Keys, "tokens"]  # of the tokens from `FIRST_TOKEN` on

    @classmethod
    def fit(cls, papers: Corpus, use: Sequence[str], settings: TransformerSettings) -> Self:
        """The words, and the items of the kinds in `use`, that are on enough papers."""
        word_counter, metadata_counter = KeyCounter(), KeyCounter()
        for batch in papers.batches():
            word_counter.add(bag(batch, ()))
            metadata_counter.add(_metadata_keys(batch, use))
        # A small corpus has few words to spare.
        min_word_papers = min(settings.min_word_papers, math.ceil(len(papers) / 1000))
        word_keys, word_counts = word_counter.finish(min_word_papers)
        item_keys, item_counts = metadata_counter.finish(settings.min_papers)
        frequencies = np.hstack([word_counts.column_counts(), item_counts.column_counts()])
        most_frequent = np.argsort(-frequencies, kind="stable")[:_MAX_TOKENS]
        return cls(np.hstack([word_keys, item_keys])[most_frequent])

    def tokens(self, papers: Corpus, use: Sequence[str]) -> tuple[KeyLists, KeyLists]:
        """The tokens of each paper's known metadata, and those of all its words."""
        metadata = self._look_up(_metadata_keys(papers, use))
        return metadata.where(metadata.keys != UNKNOWN), self._look_up(bag(papers, ()))

    def sequences(
        self, papers: Corpus, use: Sequence[str], length: int, has_separator: bool
    ) -> list[np.ndarray]:
        """The network's input for each paper: from 1 to `length` tokens.

        Metadata takes at most half the length, so that it cannot push the text out.
        """
        separator = np.array([SEPARATOR] if has_separator and use else [], np.int32)
        all_metadata, all_words = self.tokens(papers, use)
        sequences = []
        for metadata, words in zip(_split(all_metadata), _split(all_words), strict=True):
            sequence = np.hstack([metadata[: length // 2], separator, words])[:length]
            sequences.append(sequence if len(sequence) else np.array([UNKNOWN]))
        return sequences

    def read_vectors(self, path: str, width: int) -> dict[int, np.ndarray]:
        """The vectors that a file has, by token. Of a word's spellings, the first counts."""
        by_token: dict[int, np.ndarray] = {}
        for words, vectors in read_vectors(path, width):
            positions = self._key_table.find(hash_strings(pl.Series(words).str.to_lowercase()))
            for row in np.flatnonzero(positions >= 0):
                by_token.setdefault(FIRST_TOKEN + int(positions[row]), vectors[row].copy())
        return by_token

    def _look_up(self, lists: KeyLists) -> KeyLists:
        positions = self._key_table.find(lists.keys)
        return KeyLists(lists.starts, np.where(positions < 0, UNKNOWN, positions + FIRST_TOKEN))

    @cached_property
    def _key_table(self) -> KeyTable:
        return KeyTable(self.keys)


def _metadata_keys(papers: Corpus, use: Sequence[str]) -> KeyLists:
    return chain([KeyLists.empty(len(papers)), *(metadata_keys(papers, kind) for kind in use)])


def _split(lists: KeyLists) -> list[np.ndarray]:
    return [lists.keys[start:end] for start, end in pairwise(lists.starts)]


class Network(MultiCls):
    """The network in the shape that the settings give it, as a field of a `Stored` tagger."""

    def __init__(self, settings: TransformerSettings, lexicon_size: int, outputs: int) -> None:
        super().__init__(
            FIRST_TOKEN + lexicon_size,
            outputs,
            length=settings.length,
            cls_tokens=settings.cls_tokens,
            width=settings.width,
            layers=settings.layers,
            heads=settings.heads,
            inner_width=settings.inner_width,
            dropout=settings.dropout,
        )

    def logits(self, sequences: list[np.ndarray]) -> torch.Tensor:
        """(papers, outputs). Papers are encoded in groups of like length, to save padding."""
        lengths = np.array([len(sequence) for sequence in sequences]) + len(self.cls)
        groups = list(batching.by_length(lengths))
        by_group = []
        for group in groups:
            by_group.append(self.encode(*batching.padded([sequences[paper] for paper in group])))
        input_order = tensor(np.argsort(np.hstack(groups)))
        return self.classify(torch.cat(by_group)[input_order])

    def rank(self, sequences: list[np.ndarray], top: int, allowed: np.ndarray) -> Rows:
        """Papers by outputs: the probabilities of the `top` of those `allowed`, best first."""
        count = min(top, allowed.sum())
        outputs = np.empty((len(sequences), count), np.int32)
        scores = np.empty((len(sequences), count), np.float32)
        for first in range(0, len(sequences), _SCORING_BATCH_SIZE):
            batch = slice(first, first + _SCORING_BATCH_SIZE)
            logits = self.logits(sequences[batch]).masked_fill(tensor(~allowed), -torch.inf)
            best = logits.topk(count)
            outputs[batch] = best.indices.cpu().numpy()
            scores[batch] = best.values.sigmoid().cpu().numpy()
        return Rows.from_padded(outputs, scores, len(allowed))

    def to_state(self) -> State:
        return weights.to_state(self)

    @classmethod
    def from_state(cls, state: State, sizes: Sizes, **given: Any) -> Self:
        build = partial(cls, given["options"].settings, sizes["tokens"], sizes["outputs"])
        return weights.from_state(build, state)


class Examples(NamedTuple):
    papers: Corpus
    targets: sp.csr_array  # (papers, outputs)


@dataclass(frozen=True)
class Transformer(Stored, Tagger):
    """MATCH extends this through `learn_embeddings` and `penalty`."""

    settings_class: ClassVar[type[Settings]] = TransformerSettings
    has_separator: ClassVar[bool] = True  # a token between the metadata and the words
    device = staticmethod(device_name)

    options: Annotated[TrainingOptions, GIVEN]
    lexicon: Lexicon
    # The network has an output for each label that is on a training paper.
    labels: Annotated[NDArray[np.int32], "outputs", Below("labels")]
    network: Network

    @classmethod
    def fit(
        cls,
        papers: Corpus,
        targets: sp.csr_array,
        vocabulary: Vocabulary,
        options: TrainingOptions,
        threads: int,
    ) -> Self:
        settings: TransformerSettings = options.settings
        labels = np.unique(targets.indices).astype(np.int32)
        lexicon = Lexicon.fit(papers, options.use, settings)
        with seeded(options.seed) as random:
            network = Network(settings, len(lexicon.keys), len(labels))
            order = random.permutation(len(papers))
        held_count = min(int(settings.validation * len(papers)), _MAX_VALIDATION_PAPERS)
        held_rows, training_rows = order[:held_count], order[held_count:]
        validation = Examples(papers[held_rows], targets[held_rows][:, labels])
        training = Examples(papers[training_rows], targets[training_rows][:, labels])

        tagger = cls(options, lexicon, labels, network)
        with torch.no_grad(), seeded(options.seed, 2):
            tagger.initialise(training)
        settings = settings.with_epochs_for(len(training_rows))
        loop.train(network, tagger._task(training, validation, vocabulary), settings, options.seed)
        return tagger

    def initialise(self, training: Examples) -> None:
        """Set the starting weights that are not random.

        Each label's bias starts at its frequency, which would otherwise take hundreds of steps.
        """
        frequencies = (training.targets.sum(axis=0) + 0.5) / (len(training.papers) + 1)
        self.network.output.bias.copy_(torch.tensor(frequencies).logit())
        settings: TransformerSettings = self.options.settings
        if not settings.random_start:
            self.network.start_as_mean_of_tokens()
        if settings.random_start and settings.vectors:
            by_token = self._read_vectors()
            self.network.embeddings[list(by_token)] = torch.tensor(np.stack([*by_token.values()]))
        self.learn_embeddings(training)

    def learn_embeddings(self, training: Examples) -> None:
        if not self.options.settings.random_start:
            counts = self.word_counts(training)
            self.start_tokens_at(self.starting_vectors(counts), counts)

    def starting_vectors(self, counts: sp.csr_array) -> np.ndarray:
        """(tokens, width): unit vectors or zeros, from the user's file or else from the papers."""
        settings: TransformerSettings = self.options.settings
        if not settings.vectors:
            random = np.random.default_rng(self.options.seed)
            return word_vectors.latent_semantic_vectors(counts, settings.width, random)
        by_token = self._read_vectors()
        vectors = np.zeros(self.network.embeddings.shape, np.float32)
        vectors[list(by_token)] = unit(np.stack([*by_token.values()]))
        return vectors

    def word_counts(self, training: Examples) -> sp.csr_array:
        """Papers by tokens, for a sample: the training papers come in random order."""
        _, words = self.lexicon.tokens(training.papers[:_MAX_PAPERS_FOR_VECTORS], ())
        words = words.where(words.keys != UNKNOWN)
        return count_rows(words.starts, words.keys, len(self.network.embeddings)).to_scipy()

    def start_tokens_at(self, vectors: np.ndarray, counts: sp.csr_array) -> None:
        """Set the embeddings that have `vectors`. Common words start short, to count for little."""
        tokens = np.flatnonzero(vectors.any(axis=1))
        lengths = word_vectors.commonness_discounts(counts)[tokens, None]
        lengths *= _EMBEDDING_DEVIATION * vectors.shape[1] ** 0.5
        self.network.embeddings[tokens] = torch.tensor(vectors[tokens] * lengths)

    def penalty(self, vocabulary: Vocabulary) -> Penalty:
        """The term that is added to a batch's summed cross-entropy."""
        return lambda logits: 0.0

    def tag(self, papers: Corpus, request: TagRequest) -> Rows:
        sequences = self._sequences(papers)
        with inference():
            best = self.network.rank(sequences, request.top, request.allowed[self.labels])
        has_evidence = np.array([sequence.max() >= FIRST_TOKEN for sequence in sequences], bool)
        best = best.where(best.repeat(has_evidence))
        labels = self.labels[best.columns].astype(np.uint32)
        return Rows(best.starts, labels, best.values, len(request.allowed))

    def _read_vectors(self) -> dict[int, np.ndarray]:
        path = self.options.settings.vectors
        by_token = self.lexicon.read_vectors(path, self.options.settings.width)
        if not by_token:
            raise InputError(path, "it has a vector for none of the papers' words")
        log.info("Starting %s from %s.", format_count(len(by_token), "word"), path)
        return by_token

    def _task(self, training: Examples, validation: Examples, vocabulary: Vocabulary) -> loop.Task:
        sequences = self._sequences(training.papers)
        held_sequences = self._sequences(validation.papers)
        penalty = self.penalty(vocabulary)

        def loss(batch: np.ndarray, _: np.random.Generator) -> torch.Tensor:
            logits = self.network.logits(batching.take(sequences, batch)).float()
            truth = tensor(training.targets[batch].toarray())
            entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="sum")
            return (entropy + penalty(logits)) / truth.numel()

        def validate() -> float:
            best = self.network.rank(held_sequences, 5, np.ones(len(self.labels), bool))
            metrics = RankingMetrics([5])
            metrics.add(best, Rows.of(validation.targets))
            return metrics.metrics()["NDCG@5"]

        settings: TransformerSettings = self.options.settings
        return loop.Task(
            name="Training the network",
            lengths=np.array([len(sequence) for sequence in sequences]),
            loss=loss,
            validate=validate if held_sequences else None,
            weight_decay=0,
            rates={"embeddings": settings.embedding_learning_rate},
            warm_up=None if settings.constant_rate else loop.WARM_UP,
            clip=None,
            average_from=settings.average_from,
        )

    def _sequences(self, papers: Corpus) -> list[np.ndarray]:
        use, length = self.options.use, self.options.settings.length
        sequences = []
        for batch in papers.batches():
            sequences += self.lexicon.sequences(batch, use, length, self.has_separator)
        return sequences
