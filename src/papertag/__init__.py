"""Tag scientific papers with topics, from their text, venue, authors and references.

The names in `__all__` are the public API. The subpackages are internal.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `papertag --help` loads neither numba nor polars.
_HOMES = {
    "Corpus": "core.corpus",
    "Entity": "core.paper",
    "Evaluation": "api.evaluation",
    "Label": "core.vocabulary",
    "LabelTrees": "trees.estimator",
    "Model": "api.model",
    "Paper": "core.paper",
    "PapertagError": "core.errors",
    "Suggestions": "core.suggestions",
    "Vocabulary": "core.vocabulary",
    "evaluate": "api.evaluation",
    "evaluate_tags": "api.evaluation",
    "load": "api.model",
    "read_papers": "formats",
    "read_tags": "formats",
    "read_vocabulary": "formats",
    "stream_papers": "formats",
    "train": "api.training",
    "write_papers": "formats",
    "write_tags": "formats",
    "write_vocabulary": "formats",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'papertag' has no attribute {name!r}")
    return getattr(import_module(f"papertag.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
