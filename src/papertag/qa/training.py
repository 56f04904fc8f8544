"""Training an `Answerer`: on questions with their answers, or first on plain text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from papertag.data.corpus import Paper
from papertag.encoders.origin import find_encoder
from papertag.errors import PapertagError
from papertag.io.dataframes import is_dataframe
from papertag.io.inputs import PapersLike, as_papers
from papertag.io.source import PathLike
from papertag.qa.answerer import Answerer, method_of, method_settings
from papertag.qa.graph import KnowledgeGraph, NumberedGraph
from papertag.qa.questions import Question, as_questions, with_answers
from papertag.runtime import limit_torch
from papertag.settings import check_seed
from papertag.storage.checkpoints import checkpoints_in

# The methods need torch, so the functions import them: the public names resolve without it.
if TYPE_CHECKING:
    from papertag.qa.dragon import Dragon
    from papertag.qa.extractive import Extractor
    from papertag.qa.greaselm import GreaseLm


def train_qa(
    questions: Iterable[Question],
    graph: KnowledgeGraph | None = None,
    *,
    encoder: PathLike | None = None,
    start: Answerer | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    checkpoints: PathLike | None = None,
    threads: int | None = None,
) -> Answerer:
    """Train a model on questions whose answers are known. It needs the extra `neural`.

    Args:
        questions: They all have choices, or they all have a passage to quote from. Those with no
            right answer are reported and left out.
        graph: A knowledge graph, for questions with choices. With it, the method is GreaseLM.
        encoder: The hub name or the folder of the language model to fine-tune. The default is
            all-MiniLM-L6-v2.
        start: A model from `pretrain_qa` to start from. It brings its encoder and its graph, and
            stays as it is.
        settings: Changes to the method's settings, which docs/reference/settings.md lists.
        seed: The seed of all that is random.
        checkpoints: A folder in which progress is kept, so that an interrupted run can resume.
        threads: The most threads to use. By default, all the cores are used.

    >>> graph = papertag.KnowledgeGraph([("fox", "lives in", "den"), ("owl", "lives in", "tree")])
    >>> asked = papertag.Question("1", "Where does a fox live?", ["den", "tree"], answers=["den"])
    >>> papertag.train_qa([asked], graph)  # doctest: +SKIP
    <Answerer, greaselm>
    """
    from papertag.neural.devices import seeded
    from papertag.qa.backbone import Backbone
    from papertag.qa.extractive import Extractor
    from papertag.qa.greaselm import GreaseLm

    questions, seed = with_answers(as_questions(questions)), check_seed(seed)
    if not isinstance(start, Answerer | None):
        raise PapertagError("start must be a model, such as pretrain_qa or load_qa gives")
    numbered_graph = None if graph is None else NumberedGraph.of(graph)
    has_choices = _have_choices(questions)
    if not has_choices and (graph or start):
        raise PapertagError("answers are quoted from the passage alone, with no graph and no start")
    if start and (graph or encoder is not None):
        raise PapertagError("a pre-trained start brings its encoder and its graph, so name neither")

    method: GreaseLm | Extractor
    with limit_torch(threads), seeded(seed):
        if start:
            method = _greaselm_from(start, settings or {})
        elif has_choices:
            chosen = method_settings("greaselm", settings or {})
            backbone = Backbone.new(find_encoder(encoder), numbered_graph, chosen)
            method = GreaseLm.new(backbone, chosen)
        else:
            chosen = method_settings("extractive", settings or {})
            method = Extractor.new(find_encoder(encoder), chosen)
    return _train(method, questions, seed, checkpoints, threads)


def pretrain_qa(
    texts: PapersLike,
    graph: KnowledgeGraph,
    *,
    encoder: PathLike | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    checkpoints: PathLike | None = None,
    threads: int | None = None,
) -> Answerer:
    """Pre-train by DRAGON, for a `start` to give to `train_qa`. It needs the extra `neural`.

    Args:
        texts: Strings, dicts, `Paper` objects, a `Corpus` or a DataFrame. Of a paper, the title
            and the abstract are read. They should name the graph's entities.
        graph: The knowledge graph, which the model keeps.
        encoder: The hub name or the folder of the language model to start from. The default is
            all-MiniLM-L6-v2.
        settings: Changes to the method's settings, which docs/reference/settings.md lists.
        seed: The seed of all that is random.
        checkpoints: A folder in which progress is kept, so that an interrupted run can resume.
        threads: The most threads to use. By default, all the cores are used.

    >>> graph = papertag.KnowledgeGraph([("fox", "lives in", "den"), ("owl", "lives in", "tree")])
    >>> papertag.pretrain_qa(["The fox left its den."], graph)  # doctest: +SKIP
    <Answerer, dragon>
    """
    from papertag.neural.devices import seeded
    from papertag.qa.dragon import Dragon

    chosen, seed = method_settings("dragon", settings or {}), check_seed(seed)
    plain_texts = _plain_texts(texts)
    with limit_torch(threads), seeded(seed):
        method = Dragon.new(find_encoder(encoder), NumberedGraph.of(graph), chosen)
    return _train(method, plain_texts, seed, checkpoints, threads)


def _have_choices(questions: list[Question]) -> bool:
    """Whether the questions all have choices. If not, they must all have a passage."""
    have_choices = bool(questions[0].choices)
    for question in questions:
        if bool(question.choices) != have_choices or not (question.choices or question.passage):
            raise PapertagError(
                f"question {question.id} has no {'choices' if have_choices else 'passage'}. "
                "The questions must all have choices, or all a passage"
            )
    return have_choices


def _plain_texts(texts: PapersLike) -> list[str]:
    """Strings stay as they are, since cleaning would drop line breaks, which end sentences."""

    def text_of(paper: Paper) -> str:
        return f"{paper.title or ''}\n{paper.abstract or ''}"

    if not isinstance(texts, Iterable) or isinstance(texts, str | Mapping) or is_dataframe(texts):
        return list(map(text_of, as_papers(texts)))
    plain_texts: list[str] = []
    for are_strings, run in groupby(texts, lambda entry: isinstance(entry, str)):
        entries = list(run)
        plain_texts += map(str, entries) if are_strings else map(text_of, as_papers(entries))
    return plain_texts


def _greaselm_from(start: Answerer, changes: Mapping[str, object]) -> "GreaseLm":
    """An untrained head on a copy of a pre-trained backbone, whose architecture cannot change."""
    from papertag.qa.backbone import ArchitectureSettings, Backbone
    from papertag.qa.greaselm import GreaseLm, GreaseLmSettings

    pretrained = method_of(start)
    if pretrained.name != "dragon":
        raise PapertagError("the start must be a model from: papertag qa pretrain")
    names = [setting.name for setting in fields(ArchitectureSettings)]
    architecture = {name: getattr(pretrained.settings, name) for name in names}
    # A preset changes how it is trained, and leaves the architecture as it was pre-trained.
    settings = GreaseLmSettings().changed({**architecture, **changes})
    for name, value in architecture.items():
        if getattr(settings, name) != value:
            raise PapertagError(f"the start was pre-trained with {name}={value}, which stays")
    return GreaseLm.new(Backbone.from_state(pretrained.to_state(), {}, settings=settings), settings)


def _train(
    method: "GreaseLm | Dragon | Extractor",
    examples: Sequence[Any],
    seed: int,
    checkpoints: PathLike | None,
    threads: int | None,
) -> Answerer:
    def inputs() -> Iterator[bytes]:
        """All that the run depends on, whose digest names its checkpoints."""
        return _as_bytes(method.to_state(), method.settings, seed, examples)

    with limit_torch(threads), checkpoints_in(checkpoints, inputs):
        method.train(examples, seed)
    return Answerer(method)


def _as_bytes(*values: object) -> Iterator[bytes]:
    for value in values:
        if isinstance(value, dict):
            yield from _as_bytes(*value.values())
        elif isinstance(value, np.ndarray):
            yield value.tobytes()
        else:
            yield repr(value).encode()
