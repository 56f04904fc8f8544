"""`embed_shards`: embedding many files of papers into a folder, with an output for each."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from papertag.cluster.outputs import extension_of, write_shards
from papertag.cluster.runner import JobError
from papertag.cluster.shards import Shard
from papertag.encoders.embedding import (
    DEFAULT_LENGTH,
    EmbeddingOptions,
    PaperEmbedder,
)
from papertag.encoders.origin import Origin, find_encoder
from papertag.errors import PapertagError
from papertag.io import vectors
from papertag.io.source import PathLike, ReadOptions


def embed_shards(
    *papers: PathLike,
    out: PathLike,
    cluster: str | None = None,
    format: str = "parquet",
    encoder: PathLike | None = None,
    factor: str = "semantic",
    length: int = DEFAULT_LENGTH,
    mixed_precision: bool = False,
    threads: int | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | list[str]] | None = None,
    skip_bad: bool = False,
) -> int:
    """Embed each file of papers into its own file in a folder, and return the number of papers.

    This is to `embed_papers` what `tag_shards` is to `Model.tag`. Needs the `neural` extra.

    Args:
        *papers: Files of papers, or folders of them.
        out: The folder for the outputs, which must lie apart from the inputs.
        cluster: A Dask scheduler's address, or "local" for a worker on each core. With None, this
            process does the work.
        format: "parquet", "npz", "jsonl" or "jsonl.gz".
        encoder: A hub name, or a folder that every worker can read. The default is MiniLM.
        factor: The kind of likeness, for an encoder that has several, as in `embed_papers`.
        length: The most word pieces to read of a paper.
        mixed_precision: Whether to compute in bfloat16, if the hardware has it.
        threads: How many threads work on each file.
        encoding: The input's text encoding, if it is not UTF-8 and does not say so itself.
        columns: A table's headings by the field that they hold, as in `read_papers`.
        skip_bad: Whether to skip the records that cannot be read, with a warning.

    Example:
        >>> _ = papertag.write_papers(["Mosses of the Alps", "Mosses on roofs"], "part1.jsonl")
        >>> papertag.embed_shards("part1.jsonl", out="vectors")  # doctest: +SKIP
        2
    """
    suffix = f".vectors{extension_of(format, vectors.WRITERS)}"
    vectors.find_vector_writer(f"shards{suffix}")  # refuses a format that cannot be compressed
    reading = ReadOptions(encoding=encoding, columns=dict(columns or {}), skip_bad=skip_bad)
    task = _embedding_task(encoder, EmbeddingOptions(factor, length, mixed_precision))
    return write_shards(
        task, papers, reading, out=out, suffix=suffix, cluster=cluster, threads=threads
    )


@dataclass(frozen=True)
class _EmbeddingTask:
    """Each worker loads the encoder itself, so its size is no burden to the scheduler."""

    encoder: str  # a name that holds on any worker
    identity: object
    options: EmbeddingOptions

    def fingerprint(self) -> object:
        return [self.identity, self.options]

    def writer(self, threads: int) -> Callable[[Shard, Path], int]:
        embedder = self._embedder
        return lambda shard, target: embedder.write(shard.papers(), target, threads)

    @cached_property
    def _embedder(self) -> PaperEmbedder:
        try:
            origin = find_encoder(self.encoder)
            if _identity(origin) != self.identity:
                raise PapertagError(f"the encoder {self.encoder} was replaced while it was in use")
            return PaperEmbedder(origin, self.options)
        except PapertagError as error:
            raise JobError(*error.message) from error


def _embedding_task(encoder: PathLike | None, options: EmbeddingOptions) -> _EmbeddingTask:
    """A hub model is pinned to its revision, or a late worker might fetch a newer one."""
    origin = find_encoder(encoder)
    if encoder is not None and origin.files:
        return _EmbeddingTask(str(Path(encoder).expanduser().resolve()), _identity(origin), options)
    return _EmbeddingTask(f"{origin.name}@{origin.revision}", _identity(origin), options)


def _identity(origin: Origin) -> object:
    """A folder's files by their digests, wherever it lies, or else a hub name and revision."""
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in origin.files.items()}
    return digests or [origin.name, origin.revision]
