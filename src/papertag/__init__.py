"""Tag scientific papers with topics, from their text, venue, authors and references.

The names in `__all__` are the public API. The subpackages are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from papertag.core.version import __version__ as __version__

# Imported on first use, so that `papertag --help` loads neither numba nor polars.
_HOMES = {
    "Answer": "core.question",
    "Answerer": "api.answerer",
    "Assignment": "reviewers.assignment",
    "Corpus": "core.corpus",
    "Entity": "core.paper",
    "Evaluation": "api.evaluation",
    "Evidence": "core.suggestions",
    "Hit": "search.hits",
    "Index": "api.index",
    "KnowledgeGraph": "core.knowledge",
    "Label": "core.vocabulary",
    "LabelTrees": "trees.estimator",
    "Model": "api.model",
    "NoAssignmentError": "reviewers.shortfall",
    "Paper": "core.paper",
    "PapertagError": "core.errors",
    "Question": "core.question",
    "Reviewer": "core.reviewer",
    "ReviewerScores": "reviewers.scores",
    "Suggestions": "core.suggestions",
    "Tag": "core.suggestions",
    "TaggedPaper": "core.suggestions",
    "Vocabulary": "core.vocabulary",
    "assign_reviewers": "api.reviewing",
    "build_dataset": "study.datasets",
    "build_index": "api.index",
    "embed_papers": "api.embedding",
    "embed_shards": "batch.embedding",
    "evaluate": "api.evaluation",
    "evaluate_reviewers": "api.reviewing",
    "evaluate_tags": "api.evaluation",
    "fetch_openalex": "sources",
    "fetch_pubmed": "sources",
    "find_topics": "api.topics",
    "load": "api.model",
    "load_index": "api.index",
    "load_qa": "api.answerer",
    "pretrain_qa": "api.answering",
    "read_graph": "formats.graphs",
    "read_papers": "formats",
    "read_questions": "formats.questions",
    "read_reviewers": "formats.reviewers",
    "read_tags": "formats",
    "read_vocabulary": "formats",
    "read_xmc": "formats.xmc",
    "run_study": "study.running",
    "score_reviewers": "api.reviewing",
    "split_corpus": "study.datasets",
    "stream_papers": "formats",
    "tag_shards": "batch.tagging",
    "train": "api.training",
    "train_encoder": "api.encoding",
    "train_qa": "api.answering",
    "write_papers": "formats",
    "write_tags": "formats",
    "write_vocabulary": "formats",
    "write_xmc": "formats.xmc",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from papertag.api.answerer import Answerer as Answerer
    from papertag.api.answerer import load_qa as load_qa
    from papertag.api.answering import pretrain_qa as pretrain_qa
    from papertag.api.answering import train_qa as train_qa
    from papertag.api.embedding import embed_papers as embed_papers
    from papertag.api.encoding import train_encoder as train_encoder
    from papertag.api.evaluation import Evaluation as Evaluation
    from papertag.api.evaluation import evaluate as evaluate
    from papertag.api.evaluation import evaluate_tags as evaluate_tags
    from papertag.api.index import Index as Index
    from papertag.api.index import build_index as build_index
    from papertag.api.index import load_index as load_index
    from papertag.api.model import Model as Model
    from papertag.api.model import load as load
    from papertag.api.reviewing import assign_reviewers as assign_reviewers
    from papertag.api.reviewing import evaluate_reviewers as evaluate_reviewers
    from papertag.api.reviewing import score_reviewers as score_reviewers
    from papertag.api.topics import find_topics as find_topics
    from papertag.api.training import train as train
    from papertag.batch.embedding import embed_shards as embed_shards
    from papertag.batch.tagging import tag_shards as tag_shards
    from papertag.core.corpus import Corpus as Corpus
    from papertag.core.errors import PapertagError as PapertagError
    from papertag.core.knowledge import KnowledgeGraph as KnowledgeGraph
    from papertag.core.paper import Entity as Entity
    from papertag.core.paper import Paper as Paper
    from papertag.core.question import Answer as Answer
    from papertag.core.question import Question as Question
    from papertag.core.reviewer import Reviewer as Reviewer
    from papertag.core.suggestions import Evidence as Evidence
    from papertag.core.suggestions import Suggestions as Suggestions
    from papertag.core.suggestions import Tag as Tag
    from papertag.core.suggestions import TaggedPaper as TaggedPaper
    from papertag.core.vocabulary import Label as Label
    from papertag.core.vocabulary import Vocabulary as Vocabulary
    from papertag.formats import read_papers as read_papers
    from papertag.formats import read_tags as read_tags
    from papertag.formats import read_vocabulary as read_vocabulary
    from papertag.formats import stream_papers as stream_papers
    from papertag.formats import write_papers as write_papers
    from papertag.formats import write_tags as write_tags
    from papertag.formats import write_vocabulary as write_vocabulary
    from papertag.formats.graphs import read_graph as read_graph
    from papertag.formats.questions import read_questions as read_questions
    from papertag.formats.reviewers import read_reviewers as read_reviewers
    from papertag.formats.xmc import read_xmc as read_xmc
    from papertag.formats.xmc import write_xmc as write_xmc
    from papertag.reviewers.assignment import Assignment as Assignment
    from papertag.reviewers.scores import ReviewerScores as ReviewerScores
    from papertag.reviewers.shortfall import NoAssignmentError as NoAssignmentError
    from papertag.search.hits import Hit as Hit
    from papertag.sources import fetch_openalex as fetch_openalex
    from papertag.sources import fetch_pubmed as fetch_pubmed
    from papertag.study.datasets import build_dataset as build_dataset
    from papertag.study.datasets import split_corpus as split_corpus
    from papertag.study.running import run_study as run_study
    from papertag.trees.estimator import LabelTrees as LabelTrees


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'papertag' has no attribute {name!r}")
    return getattr(import_module(f"papertag.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
