"""The models and indexes being served, which are loaded again when their files are replaced.

Each version of a file is one object, so a request keeps the version that it began with.
"""

import asyncio
import logging
import reprlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

import polars as pl

from papertag.data.corpus import Paper
from papertag.data.identifiers import Entity
from papertag.data.vocabulary import frame_of
from papertag.errors import (
    InputError,
    MissingExtraError,
    PapertagError,
    format_examples,
    format_message,
)
from papertag.qa import asking
from papertag.review.versions import likely_score
from papertag.runtime import thread_count
from papertag.search.index import Index, load_index
from papertag.server.batching import Batcher
from papertag.server.bodies import HttpError
from papertag.server.labels import LabelCatalogue
from papertag.settings import has_neural_extra
from papertag.tagging.base import tagger_class
from papertag.tagging.model import Model, load
from papertag.text.languages import name_codes

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Served = TypeVar("Served")

_POLL_SECONDS = 1.0


class ServedModel:
    """One version of a model, warmed up, with its queue and its searchable labels."""

    def __init__(self, path: Path, *, cite_papers: bool = False) -> None:
        self.name = path.stem
        self.path = path.absolute()
        self.model = load(path, cite_papers=cite_papers)
        self.modified = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        explains = tagger_class(self.model.options.method).explains
        _warm_up(self.model, explains)
        self.info = {
            "name": self.name,
            "explains": explains,
            **self.model.info(),
            "likely_score": likely_score(self.model),
        }
        self.labels = LabelCatalogue(self.model.vocabulary)
        self.languages = _label_languages(self.model)
        self.batcher = Batcher(self.model)


def _warm_up(model: Model, explains: bool) -> None:
    """Tag a paper that has every field, so that no request waits for kernels to load."""
    text = " ".join(frame_of(model.vocabulary)["name"].head(20))
    someone = Entity("Ann Other", "Ann Other")
    paper = Paper("warm-up", text, text, venue=someone, authors=[someone], references=["other"])
    list(model.tag([paper], threads=1))
    if explains:
        list(model.tag([paper], explain=True, threads=1))


def _label_languages(model: Model) -> list[str]:
    """The languages of the labels' names, with the one that is shown first. English by default."""
    languages = name_codes(model.vocabulary)
    shown = model.vocabulary.language
    return sorted(languages, key=lambda language: language != shown) or ["en"]


class ServedIndex:
    """One version of an index, warmed up, with threads of its own."""

    def __init__(self, path: Path) -> None:
        self.name = path.stem
        self.index = load_index(path)
        facts = self.index.info()
        counts = {key: facts[key] for key in ("papers", "with_references", "with_tags")}
        self.info = {"name": self.name, **counts, "can_ask": has_neural_extra()}
        # So that no request waits for the encoder or the kernels to load.
        self.index.search(["warm up"])
        self.index.related([Paper("warm-up", "warm up", references=["other"])])
        self._threads = ThreadPoolExecutor(thread_count(None), "searching")

    async def run(self, search: Callable[[], Result]) -> Result:
        """Run a search on the index's threads, so that many searches hold up no other route."""
        return await asyncio.wrap_future(self._threads.submit(search))


class ServedAnswerer:
    """The model that answers questions to all the indexes, one question at a time.

    It has a thread of its own, since a question takes seconds and must hold up no search. A named
    model is loaded at once. The default waits for a question, as most servers never get one.
    """

    def __init__(self, name: str | None) -> None:
        self._model = None if name is None else asking.load_quoting_model(name)
        self._thread = ThreadPoolExecutor(1, "answering")

    async def ask(self, index: Index, question: str, **options: Any) -> asking.PaperAnswers:
        """As `papertag.ask`."""
        return await asyncio.wrap_future(self._thread.submit(self._ask, index, question, options))

    def _ask(self, index: Index, question: str, options: dict[str, Any]) -> asking.PaperAnswers:
        try:
            asking.require_extra()
            model = asking.load_quoting_model(self._model)
        except MissingExtraError as error:
            log.warning("%s", error)  # its command has a path, which is not for clients
            raise HttpError(501, "the server needs the 'neural' extra to answer") from error
        except PapertagError as error:  # not the request's fault, so not status 400
            log.warning("Questions cannot be answered: %s", error)
            cause = "the model that answers questions could not be loaded"
            raise HttpError(500, f"{cause}. The server's log has the cause") from error
        return asking.ask(index, question, model=model, **options)


@dataclass
class _WatchedFile:
    path: Path
    last_seen: tuple[int, ...] | None  # its signature at the last poll
    last_tried: tuple[int, ...] | None  # its signature at the last attempt to load it
    problem: str | None = None  # why that attempt failed


class WatchedFiles(Generic[Served]):
    """The current version of each model, or of each index, by the stem of its file."""

    def __init__(self, paths: Sequence[Path], load: Callable[[Path], Served], noun: str) -> None:
        self._load = load
        self._noun = noun
        self._files: dict[str, _WatchedFile] = {}
        for path in map(Path, paths):
            if other := self._files.get(path.stem):
                cause = f"{other.path} and {path} would both be served as {path.stem!r}"
                raise PapertagError(f"{cause}. Rename one of them")
            signature = _signature(path)
            self._files[path.stem] = _WatchedFile(path, signature, signature)
        self._served = {name: load(file.path) for name, file in self._files.items()}

    def __iter__(self) -> Iterator[Served]:
        return iter(self._served.values())

    def get(self, name: str) -> Served:
        """The current version. An unknown name raises an error with the status 404."""
        if name in self._served:
            return self._served[name]
        names = format_examples(self._served, 10)
        advice = f"Served are: {names}" if names else "None is served"
        raise HttpError(404, f"no {self._noun} is named {reprlib.repr(name)}. {advice}")

    @property
    def problems(self) -> dict[str, str]:
        """For each file whose newest version cannot be loaded, the cause."""
        problems = {name: file.problem for name, file in self._files.items()}
        return {name: cause for name, cause in problems.items() if cause}

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Poll the files from a thread, inside this block."""
        stop = threading.Event()

        def poll() -> None:
            while not stop.wait(_POLL_SECONDS):
                self.refresh()

        threading.Thread(target=poll, name="watching", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def refresh(self) -> None:
        """Load each file that has changed, and has then stayed the same since the last call."""
        for name, file in self._files.items():
            signature = _signature(file.path)
            is_stable = signature == file.last_seen
            file.last_seen = signature
            if is_stable and signature != file.last_tried:
                file.last_tried = signature
                self._reload(name, file)

    def _reload(self, name: str, file: _WatchedFile) -> None:
        try:
            self._served[name] = self._load(file.path)
        except (Exception, pl.exceptions.PanicException) as error:
            # Anyone may read the health route, so the cause is kept without the file's path.
            if isinstance(error, InputError):
                cause = format_message(error.cause)
            else:
                cause = type(error).__name__
            if cause != file.problem:
                log.warning("Still serving the earlier version of %s: %s", name, error)
            file.problem = cause
        else:
            file.problem = None
            log.info("Now serving the new %s.", file.path)


def _signature(path: Path) -> tuple[int, ...] | None:
    """Numbers that change when the file is written or replaced. None if it is missing."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
