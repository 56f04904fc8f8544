"""A model that answers questions, the protocol of the methods inside it, and its file."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

from papertag import progress
from papertag.errors import InputError, PapertagError, checked_count
from papertag.qa.graph import NumberedGraph
from papertag.qa.questions import Answer, Question, as_questions, with_answers
from papertag.runtime import limit_torch
from papertag.search.index import Index
from papertag.settings import Settings
from papertag.storage import model_file
from papertag.storage.state import Sizes, State
from papertag.version import __version__

_BATCH_SIZE = 256  # questions


@dataclass(frozen=True)
class AnswerRequest:
    """The options of `Answerer.answer`, which documents them."""

    index: Index | None
    top: int
    paths: bool


class Method(Protocol):
    """A trained method of question answering."""

    settings_class: ClassVar[type[Settings]]

    @property
    def name(self) -> str:
        """Its key in `METHODS`."""

    @property
    def settings(self) -> Settings: ...

    @property
    def encoder_name(self) -> str:
        """The name of the encoder that its training started from."""

    @property
    def graph(self) -> NumberedGraph | None: ...

    def check(self, questions: Sequence[Question], request: AnswerRequest) -> None:
        """Before any question is answered, refuse what cannot be, and warn of what will be cut."""

    def answer(self, questions: Sequence[Question], request: AnswerRequest) -> list[Answer]:
        """Answer one batch of the questions that passed `check`, in order."""

    def metrics(self, questions: Sequence[Question], answers: Sequence[Answer]) -> dict[str, Any]:
        """How good its `answers` are, for questions whose right answers are known."""

    def to_state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State, sizes: Sizes, **given: Any) -> Self:
        """`given` has the `settings`."""


METHODS = {
    "greaselm": "greaselm.GreaseLm",
    "text": "greaselm.GreaseLm",  # without a graph
    "dragon": "dragon.Dragon",
    "extractive": "extractive.Extractor",
}


def method_class(method: str) -> Any:
    """Import the class of a `Method` only when it is asked for, since all of them need torch."""
    module, name = METHODS[method].split(".")
    return getattr(import_module(f"{__package__}.{module}"), name)


def method_settings(method: str, changes: Mapping[str, object]) -> Any:
    """A method's default settings with `changes`. A bad one, or a missing extra, is refused."""
    return method_class(method).settings_class().changed(changes)


class Answerer:
    """A model that answers questions: by picking among choices, or by quoting a text.

    Get one from `papertag.train_qa`, `papertag.pretrain_qa` or `papertag.load_qa`.

    >>> name = "distilbert/distilbert-base-cased-distilled-squad"
    >>> model = papertag.load_qa(name)  # doctest: +SKIP
    >>> question = papertag.Question("1", "Where do foxes live?", passage="Foxes live in dens.")
    >>> model.answer([question])[0].text  # doctest: +SKIP
    'dens'
    """

    def __init__(self, method: Method, trained_by: str = __version__) -> None:
        self._method = method
        self._trained_by = trained_by  # the version of papertag

    def __repr__(self) -> str:
        return f"<Answerer, {self._method.name}>"

    def answer(
        self,
        questions: Iterable[Question],
        *,
        index: Index | None = None,
        top: int = 5,
        paths: bool = True,
        threads: int | None = None,
    ) -> list[Answer]:
        """Give one answer for each question, in order.

        Args:
            questions: They all have choices if the model picks among choices, and else none has.
            index: The papers from which a question with no choices and no passage is answered.
            top: How many of the papers that the `index` finds are read for such a question.
            paths: Whether a model with a graph also finds the paths behind each answer. Without
                them it answers several times as fast.
            threads: The most threads to use. By default, all the cores are used.
        """
        top = checked_count(top, "top")
        questions = as_questions(questions)
        if not isinstance(index, Index | None):
            raise PapertagError("index must be an Index, such as load_index gives")
        request = AnswerRequest(index, top, paths)
        self._method.check(questions, request)
        answers = []
        with limit_torch(threads), progress.task("Answering", len(questions)) as advance:
            for first in range(0, len(questions), _BATCH_SIZE):
                batch = questions[first : first + _BATCH_SIZE]
                with progress.shown_by(None):
                    answers += self._method.answer(batch, request)
                advance(len(batch))
        return answers

    def evaluate(
        self,
        questions: Iterable[Question],
        *,
        index: Index | None = None,
        top: int = 5,
        threads: int | None = None,
    ) -> dict[str, Any]:
        """Answer questions whose right answers are known, and measure the result.

        Args:
            questions: As for `answer`. Those with no right answer are reported and left out.
            index: The papers from which a question with no choices and no passage is answered.
            top: How many of the papers that the `index` finds are read for such a question.
            threads: The most threads to use. By default, all the cores are used.

        Returns:
            JSON values. For choices, the accuracy with its 95% interval, in all and by kind of
            question. For quotes, SQuAD's token F1 and exact match.
        """
        questions = with_answers(as_questions(questions))
        answers = self.answer(questions, index=index, top=top, paths=False, threads=threads)
        return self._method.metrics(questions, answers)

    def info(self) -> dict[str, Any]:
        """How the model was trained, as JSON values: its method, encoder, graph and settings."""
        method, graph_sizes = self._method, None
        if method.graph is not None:
            graph_sizes = {part: len(value) for part, value in method.graph._asdict().items()}
        return {
            "kind": model_file.ANSWERER.key,
            "method": method.name,
            "encoder": method.encoder_name,
            "graph": graph_sizes,
            "settings": asdict(method.settings),
            "format": model_file.FORMAT_VERSION,
            "papertag": self._trained_by,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with its graph, into one file that `papertag.load_qa` opens.

        Args:
            path: The file. One that is already there stays whole until the new one is.
        """
        state = {
            "papertag": self._trained_by,
            "method": self._method.name,
            "settings": asdict(self._method.settings),
            "model": self._method.to_state(),
        }
        model_file.write_state(path, state, model_file.ANSWERER)


def method_of(answerer: Answerer) -> Method:
    return answerer._method


def load_qa(name: str | os.PathLike[str]) -> Answerer:
    """Open a model that answers questions.

    Args:
        name: A file that `Answerer.save` wrote, or the folder or hub name of a model of
            `transformers` that was trained for extractive question answering.

    >>> papertag.load_qa("distilbert/distilbert-base-cased-distilled-squad")  # doctest: +SKIP
    <Answerer, extractive>
    """
    extractor_class = method_class("extractive")  # a missing extra shows before any other fault
    path = Path(name)
    looks_like_file = path.suffix == ".papertag" or os.fspath(name).startswith((".", "/"))
    if path.is_dir() or not (path.exists() or looks_like_file):
        return Answerer(extractor_class.pretrained(os.fspath(name)))

    def from_state(state: State) -> Answerer:
        method = state["method"]
        if method not in METHODS:
            cause = f"the model uses the method {method!r}. Upgrade papertag to use it"
            raise InputError(name, cause)
        settings = method_settings(method, state["settings"])
        trained = method_class(method).from_state(state["model"], {}, settings=settings)
        return Answerer(trained, str(state["papertag"]))

    return model_file.load(name, model_file.ANSWERER, from_state)
