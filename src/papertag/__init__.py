"""Tag scientific papers with topics, from their text, venue, authors and references.

The names in `__all__` are the public API. The subpackages are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from papertag.core.version import __version__ as __version__

# Imported on first use, so that `papertag --help` loads neither numba nor polars.
_HOMES = {
    "Corpus": "core.corpus",
    "Entity": "core.paper",
    "Evaluation": "api.evaluation",
    "Evidence": "core.suggestions",
    "Label": "core.vocabulary",
    "LabelTrees": "trees.estimator",
    "Model": "api.model",
    "Paper": "core.paper",
    "PapertagError": "core.errors",
    "Suggestions": "core.suggestions",
    "Tag": "core.suggestions",
    "TaggedPaper": "core.suggestions",
    "Vocabulary": "core.vocabulary",
    "build_dataset": "study.datasets",
    "evaluate": "api.evaluation",
    "evaluate_tags": "api.evaluation",
    "fetch_openalex": "sources",
    "fetch_pubmed": "sources",
    "find_topics": "api.topics",
    "load": "api.model",
    "read_papers": "formats",
    "read_tags": "formats",
    "read_vocabulary": "formats",
    "read_xmc": "formats.xmc",
    "run_study": "study.running",
    "split_corpus": "study.datasets",
    "stream_papers": "formats",
    "tag_shards": "batch.tagging",
    "train": "api.training",
    "train_encoder": "api.encoding",
    "write_papers": "formats",
    "write_tags": "formats",
    "write_vocabulary": "formats",
    "write_xmc": "formats.xmc",
    "Hit": "search.hits",
    "Index": "api.index",
    "build_index": "api.index",
    "load_index": "api.index",
    "embed_papers": "api.embedding",
    "embed_shards": "batch.embedding",
    "Reviewer": "core.reviewer",
    "read_reviewers": "formats.reviewers",
    "score_reviewers": "api.reviewing",
    "assign_reviewers": "api.reviewing",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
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
    from papertag.api.reviewing import score_reviewers as score_reviewers
    from papertag.api.topics import find_topics as find_topics
    from papertag.api.training import train as train
    from papertag.batch.embedding import embed_shards as embed_shards
    from papertag.batch.tagging import tag_shards as tag_shards
    from papertag.core.corpus import Corpus as Corpus
    from papertag.core.errors import PapertagError as PapertagError
    from papertag.core.paper import Entity as Entity
    from papertag.core.paper import Paper as Paper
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
    from papertag.formats.reviewers import read_reviewers as read_reviewers
    from papertag.formats.xmc import read_xmc as read_xmc
    from papertag.formats.xmc import write_xmc as write_xmc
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
