"""GreaseLM (Zhang et al., 2022: "Graph REASoning Enhanced Language Models").

It answers multiple-choice questions. For each choice:

1. Retrieve the subgraph around the entities of the question and the choice (`subgraphs`).
2. Encode the text and the subgraph together, with modality interaction (`backbone`).
3. Give a logit from the first token, the interaction node and the attention-pooled entities.

Training minimises the cross-entropy across a question's choices. Beyond the paper, held-out
questions calibrate the probabilities, and an answer comes with the paths that it rests on.
"""

import papertag.neural  # noqa: F401 (it names the missing extra, before torch is imported)

# isort: split

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from torch import nn

from papertag.errors import PapertagError, format_count
from papertag.neural import batching, devices, loop, weights
from papertag.neural.masking import NEW_HEAD_RATE
from papertag.neural.pretrained import TokenizedText, piece_counts
from papertag.qa.answerer import AnswerRequest
from papertag.qa.backbone import Backbone, BackboneSettings
from papertag.qa.gnn import GraphBatch, grouped_softmax
from papertag.qa.graph import NumberedGraph
from papertag.qa.questions import Answer, GraphPath, Question
from papertag.qa.subgraphs import Subgraph
from papertag.settings import Settings, between
from papertag.storage.state import Sizes, State, require

log = logging.getLogger(__name__)

_POOLING_HEADS = 2
_COSINE_SCALE = 15.0  # from a cosine to a logit, at the start
_MAX_HELD_OUT = 500  # questions
_MIN_TO_CALIBRATE = 50  # held-out questions
_MAX_PATHS_TRIED, _MAX_PATHS_SHOWN = 24, 5
_MIN_PATH_WEIGHT = 0.01

# The paper's analysis tells these kinds of question apart.
_MANY_ENTITIES = 10  # a question with more has many
_NEGATION = re.compile(
    r"\b(no|not|never|nothing|nobody|none|neither|nor|nowhere|without|cannot|unlikely)\b"
    r"|n['\u2019]t\b"
)
_HEDGING = re.compile(
    r"\b(sometimes|maybe|perhaps|probably|possibly|likely|might|may|often|usually|typically"
    r"|generally|seems?|could)\b"
)


@dataclass(frozen=True, kw_only=True)
class GreaseLmSettings(BackboneSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        **BackboneSettings.paper_preset,
        "residual": False,
        "compare_means": False,
        "epochs": 30,
        "frozen_epochs": 4,
    }

    epochs: int = between(1, 100_000, default=1)
    compare_means: bool = True  # whether the head also reads how alike question and choice are
    check_every: int = between(1, 10**9, default=600)


class Choice(NamedTuple):
    """A question with one of its choices, as the network reads it."""

    pieces: TokenizedText
    subgraph: Subgraph | None  # None if the model has no graph


class ChoiceHead(nn.Module):
    """The logit of a choice: linear in the text, the pooled entities and the interaction node."""

    def __init__(self, backbone: Backbone, settings: GreaseLmSettings) -> None:
        super().__init__()
        text_width = backbone.model.width
        node_width = settings.width if backbone.fusion else 0
        self.text = nn.Linear(text_width, text_width)
        self.dropout = nn.Dropout(settings.dropout)
        self.logit = nn.Linear(text_width + 2 * node_width, 1)
        self.cosine_weight = nn.Parameter(torch.ones(1)) if settings.compare_means else None
        if backbone.fusion:
            self.query = nn.Linear(text_width, node_width)
            self.entities = nn.Linear(node_width, 2 * node_width)  # keys and values

    def forward(
        self,
        inputs: Sequence[TokenizedText],
        tokens: torch.Tensor,
        nodes: torch.Tensor | None = None,
        graphs: GraphBatch | None = None,
    ) -> torch.Tensor:
        """(choices,), from the backbone's last states."""
        text = self.text(tokens[:, 0]).tanh()
        features = [text]
        if nodes is not None and graphs is not None:
            features += [self._pool_entities(text, nodes, graphs), nodes[: graphs.size]]
        with torch.autocast(tokens.device.type, enabled=False):
            logits = self.logit(self.dropout(torch.cat(features, dim=1).float()))[:, 0]
            if self.cosine_weight is None:
                return logits
            return logits + _COSINE_SCALE * self.cosine_weight * _cosine_of_parts(inputs, tokens)

    def _pool_entities(
        self, text: torch.Tensor, nodes: torch.Tensor, graphs: GraphBatch
    ) -> torch.Tensor:
        """Attention over each subgraph's entities, with its text as the query. Zeros for none."""
        subgraph_of = graphs.subgraph_of[graphs.size :]
        entities = self.entities(nodes[graphs.size :]).float()
        keys, values = entities.unflatten(1, (2, _POOLING_HEADS, -1)).unbind(1)
        queries = self.query(text).float().unflatten(1, (_POOLING_HEADS, -1))
        scores = (queries.index_select(0, subgraph_of) * keys).sum(dim=2) / keys.shape[2] ** 0.5
        attention = grouped_softmax(scores, subgraph_of, graphs.size)[..., None]
        pooled = values.new_zeros(graphs.size, nodes.shape[1])
        return pooled.index_add(0, subgraph_of, (attention * values).flatten(1))


def _cosine_of_parts(inputs: Sequence[TokenizedText], tokens: torch.Tensor) -> torch.Tensor:
    """Between the mean states of a question and of its choice.

    A sentence encoder has learnt this already, while its first token has yet to learn to compare.
    """
    # RoBERTa has no segments. As in BERT, a question ends with the separator that ends the whole.
    is_choice = [np.arange(len(text.ids)) > np.argmax(text.ids == text.ids[-1]) for text in inputs]
    parts, _ = batching.padded(is_choice, fill=-1)
    question, choice = ((tokens.float() * (parts == part)[..., None]).sum(1) for part in (0, 1))
    return torch.cosine_similarity(question, choice)


@dataclass
class GreaseLm:
    """The `Method` that picks among choices.

    Without a graph it is the language model alone, with the same head on its first token.
    """

    settings_class: ClassVar[type[Settings]] = GreaseLmSettings

    backbone: Backbone
    head: ChoiceHead
    settings: GreaseLmSettings
    temperature: float = 1.0  # that the logits are divided by

    @classmethod
    def new(cls, backbone: Backbone, settings: GreaseLmSettings) -> Self:
        """With an untrained head."""
        return cls(backbone, ChoiceHead(backbone, settings).to(devices.device()), settings)

    @property
    def name(self) -> str:
        """Without a graph, the model is not what the paper describes, and has another name."""
        return "greaselm" if self.backbone.grounding else "text"

    @property
    def encoder_name(self) -> str:
        return self.backbone.encoder_name

    @property
    def graph(self) -> NumberedGraph | None:
        return self.backbone.graph

    def train(self, questions: Sequence[Question], seed: int) -> None:
        """Some questions are held out. They only choose the weights and the temperature."""
        settings, backbone = self.settings, self.backbone
        order = np.random.default_rng(seed).permutation(len(questions))
        questions = [questions[number] for number in order]
        choices = self.prepare(questions, settings.mixed_precision)
        self._warn_of_truncation(questions)
        if backbone.grounding:
            _report_linking(_subgraphs_of(list(chain.from_iterable(choices))))
        is_right = [np.isin(question.choices, question.answers) for question in questions]
        held_count = loop.held_out_count(len(questions), _MAX_HELD_OUT)
        held_choices, held_right = choices[:held_count], is_right[:held_count]
        train_choices, train_right = choices[held_count:], is_right[held_count:]
        log.info("Learning from %s.", format_count(len(train_choices), "question"))

        def loss(batch: np.ndarray, _: object) -> torch.Tensor:
            """The cross-entropy, in which all of a question's right choices count as one."""
            by_question = batching.take(train_choices, batch)
            all_logits = self._forward(list(chain.from_iterable(by_question)))
            losses = []
            counts = list(map(len, by_question))
            for number, logits in zip(batch, all_logits.split(counts), strict=True):
                right = devices.tensor(train_right[number])
                losses.append(logits.logsumexp(0) - logits[right].logsumexp(0))
            return torch.stack(losses).mean()

        def validate() -> float:
            logits = self.logits(held_choices, settings.mixed_precision)
            return float(np.mean(_right_probabilities(logits, held_right, temperature=1.0)))

        networks = nn.ModuleDict()
        networks["encoder"] = backbone.model.freeze_all_but_last(settings.trained_layers)
        if backbone.fusion:
            networks["fusion"] = backbone.fusion
        networks["head"] = self.head
        task = loop.Task(
            name="Learning to answer",
            lengths=np.array([_lengths(of_question).max() for of_question in train_choices]),
            loss=loss,
            validate=validate if held_count else None,
            rates={"fusion": settings.graph_learning_rate, "head": NEW_HEAD_RATE},
            frozen_epochs={"encoder": settings.frozen_epochs},
        )
        loop.train(networks, task, settings, seed)
        if held_count >= _MIN_TO_CALIBRATE:
            self._calibrate(self.logits(held_choices, settings.mixed_precision), held_right)
        if backbone.grounding:
            backbone.grounding.clear_vectors()

    def check(self, questions: Sequence[Question], request: AnswerRequest) -> None:
        if request.index is not None:
            raise PapertagError("this model picks among choices, so it cannot use an index")
        for question in questions:
            if not question.choices:
                raise PapertagError(
                    f"question {question.id} has no choices, which this model needs"
                )
        self._warn_of_truncation(questions)

    def answer(self, questions: Sequence[Question], request: AnswerRequest) -> list[Answer]:
        prepared = self.prepare(questions)
        answers = []
        for question, choices, logits in zip(
            questions, prepared, self.logits(prepared), strict=True
        ):
            best = int(logits.argmax())
            probabilities = softmax(logits / self.temperature).round(6).tolist()
            paths = self._explain(choices[best], logits[best]) if request.paths else []
            answers.append(Answer(question.id, question.choices[best], probabilities, paths))
        return answers

    def metrics(self, questions: Sequence[Question], answers: Sequence[Answer]) -> dict[str, Any]:
        entity_counts = None
        if grounding := self.backbone.grounding:
            texts = [question.text for question in questions]
            entity_counts = grounding.retriever.entity_counts(texts)
        return accuracy_by_kind(questions, answers, entity_counts)

    def prepare(
        self, questions: Sequence[Question], mixed_precision: bool = False
    ) -> list[list[Choice]]:
        """The network's input for each choice of each question."""
        statements = []
        for question in questions:
            statements += [(question.text, choice) for choice in question.choices]
        subgraphs: Sequence[Subgraph | None] = [None] * len(statements)
        if grounding := self.backbone.grounding:
            subgraphs = grounding.subgraphs(statements, mixed_precision)
        # A long question is cut at its start, since it asks at its end.
        inputs = self.backbone.model.tokenize(statements, self.settings.length, cut="left")
        choices = map(Choice, inputs, subgraphs)
        return [list(islice(choices, len(question.choices))) for question in questions]

    def logits(
        self, prepared: Sequence[Sequence[Choice]], mixed_precision: bool = False
    ) -> list[np.ndarray]:
        """For each question, the logit of each choice, without gradients."""
        choices = list(chain.from_iterable(prepared))
        logits = np.empty(len(choices))
        for batch in batching.by_length(_lengths(choices)):
            with devices.inference(), devices.mixed_precision(mixed_precision):
                logits[batch] = self._forward(batching.take(choices, batch)).cpu().numpy()
        return np.split(logits, np.cumsum(list(map(len, prepared)))[:-1])

    def to_state(self) -> State:
        head = weights.to_state(self.head)
        return self.backbone.to_state() | {"head": head, "temperature": self.temperature}

    @classmethod
    def from_state(cls, state: State, sizes: Sizes, **given: Any) -> Self:
        backbone, settings = Backbone.from_state(state, sizes, **given), given["settings"]
        temperature = float(state["temperature"])
        require(temperature > 0, "the temperature is not above 0")
        head = weights.from_state(partial(ChoiceHead, backbone, settings), state["head"])
        return cls(backbone, head, settings, temperature)

    def _forward(self, choices: Sequence[Choice]) -> torch.Tensor:
        backbone, inputs = self.backbone, [choice.pieces for choice in choices]
        if backbone.grounding is None or backbone.fusion is None:
            output, _ = backbone.model.run(inputs)
            return self.head(inputs, output.last_hidden_state)
        graphs = backbone.grounding.batch(_subgraphs_of(choices))
        tokens, nodes = backbone.fusion(backbone.model, inputs, graphs)
        return self.head(inputs, tokens, nodes, graphs)

    def _warn_of_truncation(self, questions: Sequence[Question]) -> None:
        model = self.backbone.model
        length = model.max_length(self.settings.length)
        longest = [(question.text, max(question.choices, key=len)) for question in questions]
        if truncated := int(np.sum(piece_counts(model.tokenize(longest, length)) >= length)):
            log.warning(
                "Only the last %d word pieces (the setting length) are read of %s.",
                length,
                format_count(truncated, "question"),
            )

    def _calibrate(self, logits: list[np.ndarray], is_right: list[np.ndarray]) -> None:
        """Temperature scaling, on the held-out questions."""

        def log_loss(temperature: float) -> float:
            probabilities = _right_probabilities(logits, is_right, temperature)
            return -float(np.log(probabilities + 1e-12).mean())

        self.temperature = float(minimize_scalar(log_loss, bounds=(0.5, 10)).x)
        hits = [right[scores.argmax()] for scores, right in zip(logits, is_right, strict=True)]
        held_out = format_count(len(hits), "held-out question")
        log.info("It is right on %.3f of %s.", np.mean(hits), held_out)

    def _explain(self, choice: Choice, logit: float) -> list[GraphPath]:
        """The paths whose removal from the subgraph lowers the choice's logit the most."""
        subgraph, graph = choice.subgraph, self.graph
        if subgraph is None or graph is None:
            return []
        paths = subgraph.paths(_MAX_PATHS_TRIED)
        if not paths:
            return []
        ablated = [choice._replace(subgraph=subgraph.without_edges(path)) for path in paths]
        falls = (logit - self.logits([ablated])[0]) / self.temperature
        names = graph.entity_names(subgraph.entities)
        explanation = []
        for number in np.argsort(-falls, kind="stable")[:_MAX_PATHS_SHOWN]:
            if falls[number] >= _MIN_PATH_WEIGHT:
                triples = [
                    (names[head], graph.relations[relation], names[tail])
                    for head, relation, tail in subgraph.edges[paths[number]]
                ]
                explanation.append(GraphPath(triples, round(float(falls[number]), 3)))
        return explanation


def _lengths(choices: Sequence[Choice]) -> np.ndarray:
    return piece_counts([choice.pieces for choice in choices])


def _subgraphs_of(choices: Sequence[Choice]) -> list[Subgraph]:
    return [choice.subgraph for choice in choices if choice.subgraph is not None]


def _report_linking(subgraphs: list[Subgraph]) -> None:
    """Say how much of the graph the questions reach, and refuse a graph that they never name."""
    if not any(len(subgraph.entities) for subgraph in subgraphs):
        raise PapertagError(
            "no question names an entity of the graph. Entities need names, not ids"
        )
    share = np.mean([len(subgraph.edges) > 0 for subgraph in subgraphs])
    level = logging.INFO if share else logging.WARNING
    log.log(level, "%.0f%% of the choices have edges in the graph.", 100 * share)


def _right_probabilities(
    logits: list[np.ndarray], is_right: list[np.ndarray], temperature: float
) -> np.ndarray:
    """For each question, the probability that the model gives to its right choices."""
    pairs = zip(logits, is_right, strict=True)
    return np.array([softmax(scores / temperature)[right].sum() for scores, right in pairs])


def question_kinds(
    questions: Sequence[Question], entity_counts: np.ndarray | None
) -> dict[str, np.ndarray]:
    """A mask over the questions for each kind. `entity_counts` is None if there is no graph."""
    texts = [question.text.lower() for question in questions]
    kinds = {
        "negation": np.array([bool(_NEGATION.search(text)) for text in texts]),
        "hedging": np.array([bool(_HEDGING.search(text)) for text in texts]),
    }
    if entity_counts is not None:
        kinds["many entities"] = entity_counts > _MANY_ENTITIES
    return kinds


def accuracy_by_kind(
    questions: Sequence[Question], answers: Sequence[Answer], entity_counts: np.ndarray | None
) -> dict[str, Any]:
    """The accuracy on all questions, and under "kinds" on each kind that occurs."""
    pairs = zip(questions, answers, strict=True)
    is_right = np.array([answer.text in question.answers for question, answer in pairs])
    kinds = question_kinds(questions, entity_counts)
    by_kind = {kind: _accuracy(is_right[mask]) for kind, mask in kinds.items() if mask.any()}
    return _accuracy(is_right) | {"kinds": by_kind}


def _accuracy(is_right: np.ndarray) -> dict[str, Any]:
    """The share of right answers, with Wilson's 95% interval."""
    count, share, z = len(is_right), float(is_right.mean()), 1.96
    shrinkage = 1 + z**2 / count
    centre = (share + z**2 / (2 * count)) / shrinkage
    radius = z * (share * (1 - share) / count + (z / (2 * count)) ** 2) ** 0.5 / shrinkage
    interval = [max(centre - radius, 0.0), min(centre + radius, 1.0)]
    return {"questions": count, "accuracy": share, "interval": interval}
