"""A trained tagger together with its vocabulary: what one model file holds."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from papertag import __version__
from papertag.core import modelfile
from papertag.core import state as stored
from papertag.core import vocabulary as vocabularies
from papertag.core.corpus import METADATA, Corpus, frame_of, in_batches
from papertag.core.errors import InputError, PapertagError
from papertag.core.paper import Paper
from papertag.core.parallel import thread_count, thread_map
from papertag.core.releases import VocabularyChanges, merge_release
from papertag.core.state import State
from papertag.core.suggestions import Suggestions, concat
from papertag.core.vocabulary import Vocabulary
from papertag.taggers import METHODS, tagger_class
from papertag.taggers.protocol import Recipe, Request, Tagger


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """Get one from `papertag.train` or `papertag.load`. It never changes, so threads may share it.

    >>> model = papertag.load("mesh.papertag")  # doctest: +SKIP
    >>> model.tag([Paper("1", "Lung cancer in smokers")], top=3)[0].tags  # doctest: +SKIP
    """

    vocabulary: Vocabulary
    _recipe: Recipe
    _tagger: Tagger
    _papers: int
    _papers_per_label: np.ndarray
    _trained_by: str = __version__

    def __repr__(self) -> str:
        return f"<Model: {self._recipe.method}, {len(self.vocabulary):,} labels>"

    def tag(
        self,
        papers: Iterable[Paper],
        *,
        top: int = 10,
        min_score: float = 0.0,
        threads: int | None = None,
    ) -> Suggestions:
        """Each paper's best `top` tags, of those that score `min_score` or more."""
        batches = self.stream(papers, top=top, min_score=min_score, threads=threads)
        return concat(list(batches), self.vocabulary)

    def stream(
        self,
        papers: Iterable[Paper],
        *,
        top: int = 10,
        min_score: float = 0.0,
        threads: int | None = None,
    ) -> Iterator[Suggestions]:
        """Like `tag`, a batch at a time, in memory that does not grow with the input."""
        if top < 1:
            raise PapertagError(f"top must be 1 or more, not {top}")
        if not 0 <= min_score <= 1:
            raise PapertagError(f"the minimum score must be from 0 to 1, not {min_score}")
        request = Request(top, ~vocabularies.frame_of(self.vocabulary)["retired"].to_numpy())

        def tag_batch(batch: Corpus) -> Suggestions:
            ranking = self._tagger.tag(batch, request)
            untagged = np.flatnonzero(np.diff(ranking.starts) == 0)
            reasons = dict(zip(untagged.tolist(), map(self._reason, batch[untagged]), strict=True))
            ids = frame_of(batch)["id"].to_list()
            return Suggestions(ids, ranking, self.vocabulary, reasons).above(min_score)

        return thread_map(tag_batch, in_batches(papers), thread_count(threads))

    def update(self, vocabulary: Vocabulary) -> tuple["Model", VocabularyChanges]:
        """This model under a new release of its vocabulary, without training, and what changed.

        Labels that the release lacks are retired.
        """
        merged, changes = merge_release(self.vocabulary, vocabulary)
        tagger = type(self._tagger).from_state(self._tagger.state(), merged, self._recipe)
        counts = np.pad(self._papers_per_label, (0, len(changes.added)))
        return replace(self, vocabulary=merged, _tagger=tagger, _papers_per_label=counts), changes

    def info(self) -> dict[str, Any]:
        """How the model was trained, as JSON values."""
        return {
            "method": self._recipe.method,
            "settings": asdict(self._recipe.settings),
            "use": list(self._recipe.use),
            "seed": self._recipe.seed,
            "papers": self._papers,
            "labels": len(self.vocabulary),
            "trained_labels": int(np.count_nonzero(self._papers_per_label)),
            "calibrated": False,
            "format": modelfile.FORMAT_VERSION,
            "papertag": self._trained_by,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. A file already there stays whole until the new one is."""
        state = {
            "papertag": self._trained_by,
            "recipe": asdict(self._recipe),
            "papers": self._papers,
            "papers_per_label": self._papers_per_label,
            "vocabulary": vocabularies.to_bytes(self.vocabulary),
            "tagger": self._tagger.state(),
        }
        modelfile.write_state(path, state)

    def _reason(self, paper: Paper) -> str:
        fields = ["title", "abstract", *self._recipe.use]
        if present := [field for field in fields if getattr(paper, field)]:
            return f"the model found no evidence for a label in the paper's {_listed(present)}"
        return f"the paper has no {_listed(fields)}"


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file. It holds only data, so loading one runs no code from it."""
    try:
        return _from_state(modelfile.read_state(path), path)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(path, f"the model is damaged: {error}") from error


def training_counts(model: Model) -> tuple[int, np.ndarray]:
    """The number of training papers, and how many of them carried each label."""
    return model._papers, model._papers_per_label


def _from_state(state: State, path: str | os.PathLike[str]) -> Model:
    method, use = state["recipe"]["method"], tuple(state["recipe"]["use"])
    if method not in METHODS:
        raise InputError(path, f"the model uses the method {method!r}. Upgrade papertag to use it")
    stored.require(set(use) <= set(METADATA), "it uses unknown metadata")
    settings = tagger_class(method).settings_class().changed(state["recipe"]["settings"])
    recipe = Recipe(method, settings, use, state["recipe"]["seed"])
    vocabulary = vocabularies.from_bytes(stored.array(state, "vocabulary", np.uint8))
    return Model(
        vocabulary,
        recipe,
        tagger_class(method).from_state(state["tagger"], vocabulary, recipe),
        stored.count(state, "papers"),
        stored.array(state, "papers_per_label", np.int64, len(vocabulary)),
        state["papertag"],
    )


def _listed(words: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
