"""Tagging into a file, and into a folder with a file for each shard."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, tee
from pathlib import Path
from typing import Unpack

from safetensors import SafetensorError, safe_open

from papertag.api.model import Model, TagOptions, load
from papertag.batch.outputs import extension_of, write_shards
from papertag.batch.runner import JobError
from papertag.batch.shards import Shard
from papertag.core.errors import InputError, PapertagError
from papertag.core.paper import Paper
from papertag.formats import registry
from papertag.formats.options import Options
from papertag.formats.source import PathLike
from papertag.formats.writing import holds_papers, module_for, write_tags


def tag_shards(
    model: PathLike,
    *papers: PathLike,
    out: PathLike,
    cluster: str | None = None,
    format: str = "jsonl.gz",
    encoding: str = "utf-8",
    columns: Mapping[str, str] | None = None,
    skip_bad: bool = False,
    **options: Unpack[TagOptions],
) -> int:
    """Tag each file of papers into its own file in the folder `out`, and return their number.

    Files that are finished there are skipped. If some fail, the rest are done before the error is
    raised. `cluster` is a Dask scheduler's address or "local"; with None, this process does the
    work. `format` is an extension of `write_tags`. The `options` are those of `Model.stream`.

    >>> tag_shards("mesh.papertag", "works", out="tags", cluster="local")  # doctest: +SKIP
    """
    if unknown := options.keys() - TagOptions.__annotations__.keys():
        raise TypeError(f"tag_shards() got an unexpected keyword argument {min(unknown)!r}")
    extension = extension_of(format, registry.WRITERS["tags"])
    example = Path(f"shards{extension}")
    module_for("tags", example)
    keep = needs_records(example, options)
    reading = Options(
        encoding=encoding, columns=dict(columns or {}), skip_bad=skip_bad, keep_records=keep
    )
    threads = options.pop("threads", None)
    task = _Tagging(Path(model).resolve(), _checksum(Path(model)), options)
    return write_shards(
        task, papers, reading, out=out, suffix=f".tags{extension}", cluster=cluster, threads=threads
    )


def needs_records(out: PathLike | None, options: TagOptions) -> bool:
    """Whether papers must be read with `keep_records`, to be tagged into `out`."""
    if options.get("explain") and holds_papers(out):
        raise PapertagError(f"--explain: {out} has no place for evidence. Write a .jsonl file")
    return holds_papers(out)


def tag_into(
    out: PathLike | None, model: Model, papers: Iterable[Paper], options: TagOptions
) -> int:
    """Stream papers through a model into one file, and return their number."""
    # The writer is only a few batches behind the model, and no more papers than that are held.
    papers, records = tee(papers) if holds_papers(out) else (papers, None)
    return write_tags(chain.from_iterable(model.stream(papers, **options)), out, papers=records)


@dataclass(frozen=True)
class _Tagging:
    """Each worker reads the model from its file, so its size is no burden to the scheduler."""

    file: Path
    checksum: str
    options: TagOptions

    def fingerprint(self) -> object:
        return [self.checksum, self.options]

    def writer(self, threads: int) -> Callable[[Shard, Path], int]:
        model, options = self._model, self.options | {"threads": threads}
        return lambda shard, target: tag_into(target, model, shard.papers(), options)

    @cached_property
    def _model(self) -> Model:
        try:
            model = load(self.file)
            if _checksum(self.file) != self.checksum:
                raise InputError(self.file, "the model was replaced while it was in use")
            model.stream([], **self.options)  # refuses bad options before any output is replaced
        except PapertagError as error:
            raise JobError(str(error)) from error
        return model


def _checksum(model: Path) -> str:
    """The one in the header. Loading checks it against the content."""
    try:
        with safe_open(model, framework="numpy") as file:
            return file.metadata()["sha256"]
    except (OSError, SafetensorError, LookupError, TypeError) as error:
        load(model)  # says what is wrong with it
        raise InputError(model, "the model was replaced while it was in use") from error
