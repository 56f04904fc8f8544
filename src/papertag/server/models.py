"""The models being served, kept up to date with their files."""

import logging
import reprlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from papertag.api.model import Model, load
from papertag.core.errors import InputError, PapertagError, some
from papertag.core.paper import Entity, Paper
from papertag.core.vocabulary import frame_of
from papertag.server.answers import Refusal
from papertag.server.batching import Batcher
from papertag.server.labels import LabelIndex

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0


class Served:
    """One version of a model, ready to answer. A request keeps the version that it began with."""

    def __init__(self, path: Path) -> None:
        self.name, self.model = path.stem, load(path)
        self.modified = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        self.info = {"name": self.name, "explains": _warm_up(self.model), **self.model.info()}
        self.labels, self.batcher = LabelIndex(self.model.vocabulary), Batcher(self.model)
        self.languages = _languages(self.model)


class Models:
    """The current version of each model, by the stem of its file."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths: dict[str, Path] = {}
        for path in map(Path, paths):
            if other := self._paths.get(path.stem):
                cause = f"{other} and {path} would both be served as {path.stem!r}"
                raise PapertagError(f"{cause}. Rename one of them")
            self._paths[path.stem] = path
        self._seen = {name: _stamp(path) for name, path in self._paths.items()}
        self._tried = dict(self._seen)
        self._served = {name: Served(path) for name, path in self._paths.items()}
        self.problems: dict[str, str | None] = dict.fromkeys(self._paths)

    def __iter__(self) -> Iterator[Served]:
        return iter(self._served.values())

    def get(self, name: str) -> Served:
        if name not in self._served:
            cause = f"no model is named {reprlib.repr(name)}. Served are: {some(self._served, 10)}"
            raise Refusal(404, cause)
        return self._served[name]

    def refresh(self) -> None:
        """Load each file that has changed, and has then lain still since the last call."""
        for name, path in self._paths.items():
            before, self._seen[name] = self._seen[name], _stamp(path)
            if before == self._seen[name] != self._tried[name]:
                self._tried[name] = before
                self._reload(name, path)

    @contextmanager
    def watching(self) -> Iterator[None]:
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(_POLL_SECONDS):
                self.refresh()

        threading.Thread(target=watch, name="watching", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _reload(self, name: str, path: Path) -> None:
        try:
            self._served[name] = Served(path)
        except (Exception, pl.exceptions.PanicException) as error:
            # Anyone may read the health route, so the cause is kept without the file's path.
            plain = error.cause if isinstance(error, InputError) else type(error).__name__
            if plain != self.problems[name]:
                log.warning("Still serving the earlier version of %s: %s", name, error)
            self.problems[name] = plain
        else:
            self.problems[name] = None
            log.info("Now serving the new %s.", path)


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _warm_up(model: Model) -> bool:
    """Tag a paper, so that no request waits for kernels to load. Say if the model explains."""
    text = " ".join(frame_of(model.vocabulary)["name"].head(20))
    someone = Entity("Ann Other", "Ann Other")
    paper = Paper("warm-up", text, text, venue=someone, authors=[someone], references=["other"])
    list(model.tag([paper], threads=1))
    try:
        explained = model.stream([paper], explain=True, threads=1)
    except PapertagError:
        return False
    list(explained)
    return True


def _languages(model: Model) -> list[str]:
    """Those of the labels' names, that of the names shown first. English if none is known."""
    names = frame_of(model.vocabulary).select("names", shown="name").explode("names").drop_nulls()
    uses = (
        names.unnest("names")
        .group_by("language")
        .agg(uses=pl.col("name").eq(pl.col("shown")).sum())
    )
    return uses.sort("uses", "language", descending=[True, False])["language"].to_list() or ["en"]
