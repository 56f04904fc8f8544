"""Asking an index a question: search, read the papers that fit, and keep the confident answers.

Nothing here imports torch until a model is loaded.
"""

import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import polars as pl

from papertag import progress
from papertag.data.frames import Tabular
from papertag.errors import MissingExtraError, Option, PapertagError, check_share, checked_count
from papertag.io import json_records, writing
from papertag.io.source import PathLike
from papertag.qa.answerer import Answerer, load_qa, method_of
from papertag.qa.paper_quotes import quote_papers
from papertag.runtime import limit_torch
from papertag.search import files
from papertag.search.filters import Years
from papertag.search.index import Index
from papertag.settings import has_neural_extra

if TYPE_CHECKING:
    from papertag.qa.extractive import Extractor

# It learnt from SQuAD 2.0, so it can find that a text has no answer. `MIN_SCORE` was chosen for
# this commit, and a fixed commit is also loaded from the cache without asking the hub.
DEFAULT_MODEL = "deepset/tinyroberta-squad2@12b287c9df677e28b07f0a023850dba68c997dbf"
MIN_SCORE = 0.1
MAX_QUESTION_LENGTH = 300  # characters. The model reads about 400 before it cuts a question.
_SPARE_HITS = 20  # since a paper that does not fit may rank high for a word such as "which"

# The columns of a table of answers, in a DataFrame and in a file.
_SCHEMA = pl.Schema(
    {
        "question": pl.String(),
        "rank": pl.Int64(),
        "answer": pl.String(),
        "score": pl.Float64(),
        "sentence": pl.String(),
        "paper_id": pl.String(),
        "title": pl.String(),
        "year": pl.Int64(),
        "venue": pl.String(),
        "doi": pl.String(),
    }
)

_default_model_lock = threading.Lock()


@dataclass(frozen=True, slots=True)
class PaperAnswer:
    """An answer that is quoted from a paper's title or abstract.

    Args:
        text: The words that answer the question.
        score: How sure the model is that the sentence answers it, from 0 to 1.
        sentence: The sentence that holds the words, or the sentences if they span several.
        start: The position of their first character in `sentence`.
        paper_id: The paper's id in the index.
        title: Its title.
        year: The year in which it appeared.
        venue: The name of its venue, or else the venue's id.
        doi: Its DOI.
    """

    text: str
    score: float
    sentence: str
    start: int
    paper_id: str
    title: str | None = None
    year: int | None = None
    venue: str | None = None
    doi: str | None = None


class PaperAnswers(list[PaperAnswer], Tabular):
    """The answers to one question, best first. It is a list, with `to_polars` and `to_pandas`.

    It is empty if the papers hold no answer.

    Args:
        answers: The answers.
        question: The question.
        papers_read: How many papers fitted the question and were read. It is 0 if none fitted.
    """

    def __init__(
        self, answers: Iterable[PaperAnswer] = (), question: str = "", papers_read: int = 0
    ) -> None:
        super().__init__(answers)
        self.question = question
        self.papers_read = papers_read

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        if isinstance(key, slice):
            return PaperAnswers(found, self.question, self.papers_read)
        return found

    def to_polars(self) -> pl.DataFrame:
        """A row for each answer, with the question, its rank (from 1), its sentence and paper."""
        rows = [
            {**asdict(answer), "question": self.question, "rank": rank, "answer": answer.text}
            for rank, answer in enumerate(self, 1)
        ]
        return pl.DataFrame(rows, _SCHEMA)


def ask(
    index: Index,
    question: str,
    *,
    model: Answerer | PathLike | None = None,
    top: int = 10,
    min_score: float = MIN_SCORE,
    years: Years | None = None,
    venues: Sequence[str] = (),
    tags: Sequence[str] = (),
    threads: int | None = None,
) -> PaperAnswers:
    """Answer a question from the papers of an index. Each paper gives at most one answer.

    Args:
        index: The papers, from `build_index` or `load_index`.
        question: Up to 300 characters. The default model reads English.
        model: A model that quotes answers, from `load_qa`, or else its file, folder or hub name.
            The default one is downloaded at its first use, and stays in memory.
        top: The most papers to read. They are the best hits that fit the question.
        min_score: Answers with a lower score are left out.
        years: The first and the last year of a paper. None leaves an end open.
        venues: Only papers in one of these venues are read. Give ids or names.
        tags: Only papers with one of these tags are read. Give ids or names.
        threads: How many to use. By default there are as many as cores.

    >>> index = papertag.build_index(["Simvastatin lowers cholesterol"], encoder="none")
    >>> papertag.ask(index, "Which drug lowers cholesterol?")[0].text  # doctest: +SKIP
    'Simvastatin'
    """
    if not isinstance(index, Index):
        raise PapertagError("index must be an Index, such as load_index gives")
    question = checked_question(question)
    check_share(min_score, Option("min_score"))
    hit_count = checked_count(top, "top") + _SPARE_HITS
    require_extra()
    with limit_torch(threads):
        [hits] = index.search(
            [question], top=hit_count, years=years, venues=venues, tags=tags, threads=threads
        )
        extractor = _extractor_of(load_quoting_model(model))
        fitting = [hit for hit in hits if hit.fits][:top]
        to_read = [(hit, paper) for hit in fitting if (paper := index.paper(hit.id))]
        with progress.task("Reading the papers", None):
            quotes = quote_papers(extractor, question, [paper for _, paper in to_read])
    answers = [
        PaperAnswer(*quote, hit.id, hit.title, hit.year, hit.venue, paper.doi)
        for (hit, paper), quote in zip(to_read, quotes, strict=True)
        if quote and quote.score >= min_score
    ]
    answers.sort(key=lambda answer: -answer.score)
    return PaperAnswers(answers, question, len(to_read))


def checked_question(question: str) -> str:
    """The question on one line, unless it is empty, too long or not text."""
    if not isinstance(question, str):
        raise PapertagError(f"the question must be one text, not a {type(question).__name__}")
    if len(question) > MAX_QUESTION_LENGTH:
        limit = f"{MAX_QUESTION_LENGTH} characters"
        raise PapertagError(f"the question is longer than the limit of {limit}")
    if not question.strip():
        raise PapertagError("the question is empty")
    if "\0" in question:
        raise PapertagError("the question holds a NUL character, so it is not text")
    return " ".join(files.checked_query(question).split())


def require_extra() -> None:
    """Raise `MissingExtraError` unless questions can be answered here."""
    if not has_neural_extra():
        raise MissingExtraError("Asking a question", "neural")


def load_quoting_model(model: Answerer | PathLike | None) -> Answerer:
    """The model that the argument of `ask` stands for. One that cannot quote is refused."""
    if model is None:
        with _default_model_lock:
            return _default_model()
    if isinstance(model, str | os.PathLike):
        model = load_qa(model)
    _extractor_of(model)
    return model


def answers_record(answers: PaperAnswers) -> dict[str, Any]:
    """The answers as JSON values."""
    return {
        "question": answers.question,
        "answers": [asdict(answer) for answer in answers],
        "papers_read": answers.papers_read,
    }


def write_paper_answers(answers: PaperAnswers, path: PathLike | None) -> None:
    """Write a line of JSON or a table, by the file's name. None or "-" is standard output."""
    separator = files.separator_for(path, "answers")
    lines: Iterable[bytes]
    if separator is None:
        lines = [json_records.encode_json_line(answers_record(answers))]
    else:
        rows = answers.to_polars().rows() or [(answers.question,)]
        lines = files.table_lines(_SCHEMA.names(), rows, separator)
    writing.save(lines, writing.check_output_path(path), "answers", lambda: not answers)


@cache
def _default_model() -> Answerer:
    return load_qa(DEFAULT_MODEL)


def _extractor_of(model: object) -> "Extractor":
    from papertag.qa.extractive import Extractor

    if not isinstance(model, Answerer):
        raise PapertagError("model must be an Answerer, such as load_qa gives, or the name of one")
    method = method_of(model)
    if not isinstance(method, Extractor):
        raise PapertagError(f"the model's method is {method.name}, which does not quote answers")
    return method
