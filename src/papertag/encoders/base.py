"""The `Encoder` protocol, the function that loads an encoder, and the loop that runs one."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from importlib import import_module
from typing import Protocol, Self

import numpy as np

from papertag import progress
from papertag.data.corpus import Corpus
from papertag.encoders.origin import Origin
from papertag.encoders.usage import Usage

Text = str | tuple[str, str]  # one input: a text, or a pair that is read with [SEP] between


class Encoder(Protocol):
    """A loaded network that turns texts into vectors. Threads may share it.

    Each method that ends in `vectors` returns a float32 array of shape (texts, width). It reads
    the first `length` word pieces of a text, and gives zeros to a text with no word that it knows.
    The rows have length 1 unless `unit` is false.
    """

    @property
    def usage(self) -> Usage:
        """How it reads text: its pooling, its prompts and the measure it was trained with."""

    @property
    def width(self) -> int:
        """The number of dimensions of a vector."""

    @property
    def has_factors(self) -> bool:
        """Whether each factor gives other vectors, which cannot be compared with each other."""

    def for_factor(self, factor: str) -> Self:
        """The same network, set to one of `settings.FACTORS`. It starts at "topic"."""

    def paper_vectors(
        self, papers: Corpus, length: int, mixed_precision: bool = False, unit: bool = True
    ) -> np.ndarray:
        """The vectors of the papers' titles and abstracts."""

    def query_vectors(self, texts: Sequence[str], length: int) -> np.ndarray:
        """The vectors of searches. One with no letter or digit gets zeros."""

    def vectors(
        self, texts: Sequence[Text], length: int, mixed_precision: bool = False, unit: bool = True
    ) -> np.ndarray:
        """The vectors of inputs that already have their prompts, from the methods below."""

    def paper_texts(self, papers: Corpus) -> list[Text]:
        """The input for each paper."""

    def paper_text(self, title: str | None, abstract: str | None) -> Text:
        """A title and its abstract, or a name and its definition, as one input."""

    def as_queries(self, texts: Iterable[str]) -> list[str]:
        """Names of labels or other short texts, each after the prompt for queries."""

    def as_papers(self, texts: Iterable[str]) -> list[str]:
        """Whole texts of papers, each after the prompt for documents."""


def load_encoder(origin: Origin) -> Encoder:
    """Load an encoder onto the device. Without the `neural` extra, raise `MissingExtraError`."""
    encoder: Encoder = import_module("papertag.neural.text_encoder").TextEncoder.load(origin)
    return encoder


def encode_in_batches(
    encoder: Encoder,
    inputs: Corpus | Sequence[Text],
    length: int,
    *,
    what: str | None,
    mixed_precision: bool = False,
    unit: bool = True,
    dtype: type = np.float16,
    batch_size: int = 2048,
) -> np.ndarray:
    """The vectors of any number of papers or prompted texts, of shape (inputs, width).

    The progress is shown as "Encoding the `what`", or not at all for None. Texts are sorted by
    length within a batch, so `batch_size` changes the rounding of the result, and nothing else.
    """
    vectors: np.ndarray = np.empty((len(inputs), encoder.width), dtype)
    task = progress.task(f"Encoding the {what}", len(inputs)) if what else nullcontext()
    with task as advance:
        for start in range(0, len(inputs), batch_size):
            batch = inputs[start : start + batch_size]
            texts = encoder.paper_texts(batch) if isinstance(batch, Corpus) else batch
            rows = slice(start, start + len(texts))
            vectors[rows] = encoder.vectors(texts, length, mixed_precision, unit)
            if advance:
                advance(len(texts))
    return vectors
