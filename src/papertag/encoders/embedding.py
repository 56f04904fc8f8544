"""`embed_papers`: a vector for each paper of a stream."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from papertag.data.corpus import frame_of
from papertag.encoders.base import load_encoder
from papertag.encoders.origin import Origin, find_encoder
from papertag.errors import Option, PapertagError, format_count, format_examples
from papertag.io.inputs import PapersLike, as_batches
from papertag.io.source import PathLike
from papertag.io.vectors import UNREADABLE, Vectors, write_vectors
from papertag.runtime import limit_torch
from papertag.settings import FACTORS

log = logging.getLogger(__name__)

DEFAULT_LENGTH = 512  # the word pieces that are read of a paper, by default
_SHORTEST_LENGTH = 8
_BATCH_SIZE = 512  # enough to sort by length, and few enough for a progress bar to move
_EXAMPLES_KEPT = 4  # one more than a message shows, so that it can end in "..."
# Scaling the vectors to length 1 would lose part of what an encoder learnt for these measures.
_UNSCALED_MEASURES = {"dot": "dot product", "distance": "Euclidean distance"}


def embed_papers(
    papers: PapersLike,
    *,
    encoder: PathLike | None = None,
    factor: str = "semantic",
    length: int = DEFAULT_LENGTH,
    mixed_precision: bool = False,
    threads: int | None = None,
) -> Iterator[tuple[str, np.ndarray]]:
    """Stream the id of each paper with the vector of its title and abstract, in order.

    A vector is a float32 array. It has length 1, unless the encoder was trained for dot products
    or distances. A paper with no readable text gets zeros, and a warning. Needs the `neural` extra.

    Args:
        papers: Strings, dicts, `Paper` objects, a `Corpus` or a DataFrame.
        encoder: A hub name or a folder. The default is MiniLM.
        factor: The kind of likeness, for an encoder that has several: "semantic", "topic" or
            "citation".
        length: The most word pieces to read of a paper.
        mixed_precision: Whether to compute in bfloat16, if the hardware has it.
        threads: The most cores to use. The default is all.

    Example:
        >>> papers = [{"id": "moss", "title": "Mosses of the Alps"}]
        >>> dict(papertag.embed_papers(papers))["moss"].shape  # doctest: +SKIP
        (384,)
    """
    options = EmbeddingOptions(factor, length, mixed_precision)
    with limit_torch(threads):
        embedder = PaperEmbedder(find_encoder(encoder), options)
    # Not a generator itself, so that a mistake shows before the first paper is asked for.
    return _pairs(embedder.batches(papers, threads))


def _pairs(batches: Iterator[Vectors]) -> Iterator[tuple[str, np.ndarray]]:
    for batch in batches:
        yield from zip(batch.ids, batch.rows, strict=True)


@dataclass(frozen=True)
class EmbeddingOptions:
    """What a vector depends on, besides the paper and the encoder. See `embed_papers`."""

    factor: str
    length: int
    mixed_precision: bool

    def __post_init__(self) -> None:
        if self.factor not in FACTORS:
            advice = f" takes one of {', '.join(FACTORS)}, not {self.factor!r}"
            raise PapertagError(Option("factor"), advice)
        if not isinstance(self.length, Integral) or self.length < _SHORTEST_LENGTH:
            advice = f" must be {_SHORTEST_LENGTH} or more, not {self.length!r}"
            raise PapertagError(Option("length"), advice)


class PaperEmbedder:
    """Embeds streams of papers with one loaded encoder, and reports those it cannot read."""

    def __init__(self, origin: Origin, options: EmbeddingOptions) -> None:
        encoder = load_encoder(origin)
        if options.factor != FACTORS[0] and not encoder.has_factors:
            message = "%s changes nothing, as %s has only one kind of vector."
            log.warning(message, Option("factor"), origin.name)
        measure = _UNSCALED_MEASURES.get(encoder.usage.measure)
        if measure:
            log.info("Compare the vectors of %s by %s.", origin.name, measure)
        self._encoder = encoder.for_factor(options.factor)
        self._options = options
        self._is_scaled = measure is None

    def write(self, papers: PapersLike, out: PathLike | None, threads: int | None) -> int:
        """Stream the papers' vectors into one file, and return their number."""
        return write_vectors(self.batches(papers, threads), self._encoder.width, out)

    def batches(self, papers: PapersLike, threads: int | None) -> Iterator[Vectors]:
        options = self._options
        unreadable_count = 0
        unreadable_ids: list[str] = []
        for batch in as_batches(papers, _BATCH_SIZE):
            with limit_torch(threads):
                vectors = self._encoder.paper_vectors(
                    batch, options.length, options.mixed_precision, unit=self._is_scaled
                )
            ids = frame_of(batch)["id"].to_list()
            unreadable = np.flatnonzero(~vectors.any(axis=1))
            unreadable_count += len(unreadable)
            unreadable_ids += [ids[row] for row in unreadable]
            del unreadable_ids[_EXAMPLES_KEPT:]
            yield Vectors(ids, vectors)
        if unreadable_count:
            count = format_count(unreadable_count, "paper")
            examples = format_examples(unreadable_ids)
            log.warning("Gave zeros to %s with %s: %s", count, UNREADABLE, examples)
