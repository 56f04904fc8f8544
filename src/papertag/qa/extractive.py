"""Extractive question answering, as BERT does it on SQuAD (Devlin et al., 2019).

A passage is read in overlapping windows, each after the question. The model scores every word piece
as the start and as the end of the answer, and the best span of any window is quoted. A question
without a passage is answered from the abstracts that a search index finds for it.
"""

import papertag.neural  # noqa: F401 (it names the missing extra, before torch is imported)

# isort: split

import logging
import re
import string
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from scipy.special import log_softmax, logsumexp
from torch.nn import functional

from papertag.encoders.origin import Origin
from papertag.errors import Option, PapertagError, format_count, format_examples
from papertag.neural import batching, devices, loop, unpadded
from papertag.neural.loop import LoopSettings
from papertag.neural.masking import NEW_HEAD_RATE
from papertag.neural.pretrained import Pretrained, TokenizedText, piece_counts
from papertag.qa.answerer import AnswerRequest
from papertag.qa.questions import Answer, Question, Quote
from papertag.settings import Settings, between
from papertag.storage.state import Sizes, State

log = logging.getLogger(__name__)

_MAX_ANSWER_PIECES = 30
_MAX_HELD_OUT = 200  # passages
_NO_ANSWER = (0, 0)  # the start and end in a window without the answer: its [CLS] token

_ARTICLES = re.compile(r"\b(a|an|the)\b")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)

Pair = tuple[str, str]  # a question's text and a passage


@dataclass(frozen=True, kw_only=True)
class ExtractiveSettings(LoopSettings):
    batch_size: int = between(1, 100_000, default=16)
    learning_rate: float = between(0, 1, default=1e-4)
    length: int = between(16, 8192, default=384)  # word pieces of a question and a window


class Passage(NamedTuple):
    """A text that may be quoted, with the id and the title of its paper, if it has one."""

    text: str
    paper: str | None = None
    title: str | None = None


class Example(NamedTuple):
    """A training question, with the characters of its passage that answer it."""

    question: Question
    span: range


class Window(NamedTuple):
    """A question with a stretch of its passage, as the network reads them."""

    pair: int  # the number of the question and passage that it was cut from
    pieces: TokenizedText
    positions: np.ndarray  # (passage pieces,): where the passage's pieces stand among all
    offsets: np.ndarray  # (passage pieces, 2): where each starts and ends, in characters


class ScoredQuote(NamedTuple):
    quote: Quote
    # The probability that the answer overlaps it. Doubt over where exactly an answer starts and
    # ends lowers the quote's own probability, and not this.
    score: float


@dataclass(frozen=True)
class Extractor:
    """The `Method` that quotes its answers."""

    name: ClassVar[str] = "extractive"
    settings_class: ClassVar[type[Settings]] = ExtractiveSettings
    graph: ClassVar[None] = None

    encoder_name: str  # of the encoder that it started from
    model: Pretrained
    settings: ExtractiveSettings

    @classmethod
    def new(cls, encoder: Origin, settings: ExtractiveSettings) -> Self:
        """With the encoder's own head for answers if it has one, and else with a random one."""
        model = Pretrained.load(encoder, "AutoModelForQuestionAnswering")
        return cls(encoder.name, model, settings)

    @classmethod
    def pretrained(cls, name: str) -> Self:
        """A model of `transformers` that was trained to answer, by its folder or its hub name."""
        extractor = cls.new(Origin.find(name), ExtractiveSettings())
        if not extractor._has_trained_head:
            raise PapertagError(
                f"{name!r} was not trained to answer. Give it to papertag qa train as ",
                Option("encoder"),
            )
        return extractor

    def train(self, questions: Sequence[Question], seed: int) -> None:
        """Whole passages are held out, and their token F1 chooses the weights."""
        examples, held_out = _split_by_passage(_examples(questions), seed)
        windows = list(self._windows(_pairs(example.question for example in examples)))
        targets = [_answer_positions(window, examples[window.pair].span) for window in windows]
        fitting = {
            window.pair
            for window, target in zip(windows, targets, strict=True)
            if target != _NO_ANSWER
        }
        if too_long := len(examples) - len(fitting):
            unfit = format_count(too_long, "question")
            log.warning("The answers of %s fit no window. Raise length.", unfit)
        log.info("Learning from %s.", format_count(len(examples), "question"))

        def loss(batch: np.ndarray, _: object) -> torch.Tensor:
            logits = self._logits(batching.take(windows, batch))
            positions = np.array(batching.take(targets, batch))
            return functional.cross_entropy(logits.mT, devices.tensor(positions))

        def validate() -> float:
            quotes = self.best_quotes(_pairs(held_out), self.settings.mixed_precision)
            scores = [
                token_f1(scored.quote.text if scored else None, question.answers)
                for scored, question in zip(quotes, held_out, strict=True)
            ]
            return float(np.mean(scores))

        task = loop.Task(
            name="Learning to answer",
            lengths=piece_counts([window.pieces for window in windows]),
            loss=loss,
            validate=validate if held_out else None,
            rates={} if self._has_trained_head else {"qa_outputs": NEW_HEAD_RATE},
        )
        f1 = loop.train(self.model.network, task, self.settings, seed)
        if held_out:
            tested = format_count(len(held_out), "held-out question")
            log.info("Token F1 is %.3f on %s.", f1, tested)

    def check(self, questions: Sequence[Question], request: AnswerRequest) -> None:
        for question in questions:
            if question.choices:
                raise PapertagError(
                    f"question {question.id} has choices, but this model quotes a text"
                )
            if question.passage is None and request.index is None:
                raise PapertagError(f"question {question.id} has no passage. Give one, or an index")

    def answer(self, questions: Sequence[Question], request: AnswerRequest) -> list[Answer]:
        to_read = list(zip(questions, _passages(questions, request), strict=True))
        pairs = []
        for question, passages in to_read:
            pairs += [(question.text, passage.text) for passage in passages]
        best_quotes = iter(self.best_quotes(pairs))
        answers = []
        for question, passages in to_read:
            quotes = []
            for passage in passages:
                if scored := next(best_quotes):
                    quotes.append(replace(scored.quote, paper=passage.paper, title=passage.title))
            quotes.sort(key=lambda quote: -quote.margin)
            answers.append(Answer(question.id, quotes[0].text if quotes else None, quotes=quotes))
        return answers

    def metrics(self, questions: Sequence[Question], answers: Sequence[Answer]) -> dict[str, Any]:
        f1, exact = [], []
        for question, answer in zip(questions, answers, strict=True):
            f1.append(token_f1(answer.text, question.answers))
            exact.append(exact_match(answer.text, question.answers))
        means = {"f1": float(np.mean(f1)), "exact_match": float(np.mean(exact))}
        return {"questions": len(questions), **means}

    def to_state(self) -> State:
        return {"encoder": Origin.written_by(self.encoder_name, self.model.save).to_state()}

    @classmethod
    def from_state(cls, state: State, sizes: Sizes, **given: Any) -> Self:
        return cls.new(Origin.from_state(state["encoder"], sizes), given["settings"])

    @property
    def _has_trained_head(self) -> bool:
        architectures = self.model.network.config.architectures or ()
        return any("QuestionAnswering" in name for name in architectures)

    def best_quotes(
        self, pairs: Sequence[Pair], mixed_precision: bool = False
    ) -> list[ScoredQuote | None]:
        """The best span of each pair's passage, or None if the passage has no word piece."""
        windows = list(self._windows(pairs))
        best: list[ScoredQuote | None] = [None] * len(pairs)
        lengths = piece_counts([window.pieces for window in windows])
        batch_pieces = unpadded.BATCH_PIECES if devices.device().type == "cpu" else None
        for numbers in batching.by_length(lengths, batch_pieces):
            batch = batching.take(windows, numbers)
            with devices.inference(), devices.mixed_precision(mixed_precision):
                batch_logits = self._logits(batch).cpu().numpy()
            for window, logits in zip(batch, batch_logits, strict=True):
                _, passage = pairs[window.pair]
                scored, best_so_far = _best_in_window(window, logits, passage), best[window.pair]
                if best_so_far is None or scored.quote.margin > best_so_far.quote.margin:
                    best[window.pair] = scored
        return best

    def _windows(self, pairs: Sequence[Pair]) -> Iterator[Window]:
        for pair, encodings in enumerate(self.model.windows(pairs, self.settings.length)):
            for encoding in encodings:
                positions = np.flatnonzero([side == 1 for side in encoding.sequence_ids])
                if len(positions):
                    ids = np.array(encoding.ids, np.int32)
                    pieces = TokenizedText(ids, np.array(encoding.type_ids, np.int8), True)
                    yield Window(pair, pieces, positions, np.array(encoding.offsets)[positions])

    def _logits(self, windows: Sequence[Window]) -> torch.Tensor:
        """(windows, 2, pieces): the logit of each piece as the answer's start, and as its end."""
        output, mask = self.model.run([window.pieces for window in windows])
        logits = torch.stack([output.start_logits, output.end_logits], dim=1).float()
        return logits.masked_fill(~mask[:, None], -torch.inf)


def _passages(questions: Sequence[Question], request: AnswerRequest) -> Iterator[list[Passage]]:
    """For each question, its own passage, or else the papers that the index finds for it."""
    index = request.index
    queries = [question.text for question in questions if question.passage is None]
    hit_lists = iter(index.search(queries, top=request.top) if index is not None else ())
    for question in questions:
        if question.passage is not None:
            yield [Passage(question.passage)]
            continue
        assert index is not None
        papers = [index.paper(hit.id) for hit in next(hit_lists)]
        yield [
            Passage(paper.abstract or paper.title or "", paper.id, paper.title)
            for paper in papers
            if paper is not None
        ]


def _best_in_window(window: Window, logits: np.ndarray, passage: str) -> ScoredQuote:
    """The span whose start and end are the likeliest. `logits` has the shape (2, pieces)."""
    log_probabilities = log_softmax(logits[:, np.append(0, window.positions)], axis=1)
    no_answer = log_probabilities[:, 0].sum()
    as_start, as_end = log_probabilities[:, 1:]
    distances = np.arange(len(as_end)) - np.arange(len(as_start))[:, None]  # starts by ends
    is_span = (distances >= 0) & (distances < _MAX_ANSWER_PIECES)
    span_scores = np.where(is_span, as_start[:, None] + as_end, -np.inf)
    first, last = np.unravel_index(span_scores.argmax(), span_scores.shape)
    start, end = int(window.offsets[first, 0]), int(window.offsets[last, 1])
    text = passage[start:end].lstrip()  # some tokenizers count the space before a word
    probability = round(float(np.exp(span_scores[first, last])), 6)
    margin = round(float(span_scores[first, last] - no_answer), 6)
    overlapping = logsumexp(span_scores[: last + 1, first:])
    quote = Quote(text, probability, end - len(text), margin=margin)
    return ScoredQuote(quote, round(float(np.exp(overlapping)), 4))


def _answer_positions(window: Window, span: range) -> tuple[int, int]:
    """The positions of an answer's first and last pieces, if the window holds all of it."""
    starts, ends = window.offsets.T
    inside = window.positions[(ends > span.start) & (starts < span.stop)]
    if len(inside) and starts[0] <= span.start and span.stop <= ends[-1]:
        return inside[0], inside[-1]
    return _NO_ANSWER


def _examples(questions: Sequence[Question]) -> list[Example]:
    """The questions with an answer that stands in their passage. The others are reported."""
    examples, left_out = [], []
    for question in questions:
        if span := answer_span(question):
            examples.append(Example(question, span))
        else:
            left_out.append(question.id)
    if not examples:
        raise PapertagError("no question has an answer that stands word for word in its passage")
    if left_out:
        log.warning(
            "Left out %s whose answer is not in the passage: %s",
            format_count(len(left_out), "question"),
            format_examples(left_out),
        )
    return examples


def answer_span(question: Question) -> range | None:
    """The characters of the first answer that occurs in the passage.

    Of several occurrences, it is the nearest to `start`. Without `start`, it is the first that is
    not inside a word, if there is such a one.
    """
    passage = question.passage or ""
    for answer in question.answers:
        escaped = re.escape(answer)
        # A lookahead finds overlapping occurrences too.
        starts = [match.start() for match in re.finditer(f"(?={escaped})", passage)]
        if not starts:
            continue
        if question.start is not None:
            start = starts[np.abs(np.subtract(starts, min(question.start, len(passage)))).argmin()]
        elif whole_word := re.search(rf"(?<!\w){escaped}(?!\w)", passage):
            start = whole_word.start()
        else:
            start = starts[0]
        return range(start, start + len(answer))
    return None


def _split_by_passage(examples: list[Example], seed: int) -> tuple[list[Example], list[Question]]:
    """The examples to learn from, and the questions on the passages that are held out."""
    passages = list(dict.fromkeys(example.question.passage for example in examples))
    held_count = loop.held_out_count(len(passages), _MAX_HELD_OUT)
    order = np.random.default_rng(seed).permutation(len(passages))
    held_passages = {passages[number] for number in order[:held_count]}
    training = [example for example in examples if example.question.passage not in held_passages]
    return training, [question for question, _ in examples if question.passage in held_passages]


def _pairs(questions: Iterable[Question]) -> list[Pair]:
    return [(question.text, question.passage or "") for question in questions]


def token_f1(given: str | None, answers: Sequence[str]) -> float:
    """SQuAD's F1 of the words given, against the best of the right `answers`."""
    if given is None:
        return 0.0
    given_words, scores = _normalised_words(given), []
    for right_words in map(_normalised_words, answers):
        shared = (Counter(given_words) & Counter(right_words)).total()
        total = len(given_words) + len(right_words)
        scores.append(2 * shared / total if total else 1.0)
    return max(scores)


def exact_match(given: str | None, answers: Sequence[str]) -> bool:
    """SQuAD's exact match: whether the words given are those of one of the right `answers`."""
    return given is not None and _normalised_words(given) in map(_normalised_words, answers)


def _normalised_words(text: str) -> list[str]:
    """SQuAD compares answers without letter case, punctuation or articles."""
    return _ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()
