"""From papers to an encoder's folder."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from papertag.api.training import metadata_kinds
from papertag.core.checkpoints import kept_in
from papertag.core.corpus import Corpus, frame_of
from papertag.core.errors import PapertagError
from papertag.core.paper import Paper
from papertag.core.settings import check_seed


def train_encoder(
    papers: Iterable[Paper],
    out: str | os.PathLike[str],
    *,
    recipe: str,
    encoder: str | os.PathLike[str] | None = None,
    use: Sequence[str] | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    checkpoints: str | os.PathLike[str] | None = None,
) -> None:
    """Adapt a pretrained `encoder` to the papers, which need no labels, and save it as `out`.

    That folder must be new or empty. It appears only when it is whole, and `train` then takes it
    as its `encoder`. The other arguments are as for `train`.
    """
    from papertag.encoders.origin import Origin
    from papertag.encoders.recipes import recipe_named

    method = recipe_named(recipe)
    chosen = method.settings_class().changed(settings or {})
    use, seed = metadata_kinds(use, method.metadata), check_seed(seed)
    _check_free(Path(out))
    corpus = papers if isinstance(papers, Corpus) else Corpus(papers)
    if not corpus:
        raise PapertagError("there are no papers to train on")
    start = Origin.find(method.encoder if encoder is None else os.fspath(encoder))

    def inputs() -> Iterator[bytes]:
        yield from (repr((recipe, start, use, chosen, seed)).encode(), *start.files.values())
        yield from (frame_of(batch).write_ndjson().encode() for batch in corpus.batches())

    with kept_in(checkpoints, inputs):
        _write(Path(out), method.train(corpus, start, use, chosen, seed))


def _check_free(out: Path) -> None:
    parent = out.resolve().parent
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise PapertagError(f"cannot write {out}: it exists. Name a new or an empty folder")
    if not parent.is_dir():
        raise PapertagError(f"cannot write {out}: there is no folder {out.parent}")
    if not os.access(parent, os.W_OK):
        raise PapertagError(f"cannot write {out}: no permission")


def _write(out: Path, save: Callable[[Path], None]) -> None:
    target = out.resolve()
    try:
        with tempfile.TemporaryDirectory(".part", f".{target.name[:40]}.", target.parent) as aside:
            (folder := Path(aside, "encoder")).mkdir()  # with the usual permissions, unlike `aside`
            save(folder)
            if target.exists():
                target.rmdir()
            folder.rename(target)
    except OSError as error:
        raise PapertagError(f"could not write {out}: {error.strerror}") from error
