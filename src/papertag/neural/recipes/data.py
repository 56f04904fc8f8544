"""What a recipe learns from, and the settings that all recipes but `oagbert` share."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from papertag.data.corpus import WHOLE_TEXT, Corpus, frame_of
from papertag.data.vocabulary import Vocabulary
from papertag.encoders.origin import Origin
from papertag.errors import PapertagError, format_count
from papertag.neural.loop import LoopSettings
from papertag.retrieval.citations import reference_matrix
from papertag.settings import between, length_setting

log = logging.getLogger(__name__)

Save = Callable[[Path], None]  # writes an encoder's files into an empty folder

_FEWEST_PAPERS = 3
_GUESSES = 8


@dataclass(frozen=True, kw_only=True)
class RecipeSettings(LoopSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        "length": 512,
        "anchors": 10**9,
        "budget": 10**15,
    }

    epochs: int = between(1, 100_000, default=2)
    check_every: int = between(1, 10**9, default=200)
    length: int = length_setting(256)
    anchors: int = between(1, 10**9, default=20_000)  # the most papers to draw examples for
    budget: int = between(1, 10**15, default=1_500_000)  # word pieces read in the whole run


@dataclass(frozen=True)
class RecipeData:
    """The input of a recipe. A paper is known by its row in `papers`."""

    papers: Corpus
    start: Origin  # the encoder to train
    use: Sequence[str]  # the kinds of metadata
    settings: Any  # of the recipe's class
    seed: int
    labels: tuple[Vocabulary, sp.csr_array] | None = None  # with the (papers, labels) matrix

    @cached_property
    def random(self) -> np.random.Generator:
        """The one generator from which the examples are drawn."""
        return np.random.default_rng(self.seed)

    @cached_property
    def has_text(self) -> np.ndarray:
        """Mark the papers that have a title or an abstract. The others are in no example."""
        is_written = WHOLE_TEXT.str.contains(r"\S")
        has_text = frame_of(self.papers).select(is_written).to_series().to_numpy()
        if has_text.sum() < _FEWEST_PAPERS:
            raise PapertagError(
                f"this recipe needs at least {_FEWEST_PAPERS} papers with a title or an abstract, "
                f"and there are {has_text.sum()}"
            )
        if not has_text.all():
            left_out = format_count(np.sum(~has_text), "paper")
            log.warning("Left out %s without title or abstract.", left_out)
        return has_text

    @cached_property
    def references(self) -> sp.csr_array:
        """The (papers, cited works) matrix. The first of the works are the papers themselves."""
        if "references" not in self.use:
            return sp.csr_array((len(self.papers), len(self.papers)), dtype=np.float32)
        return reference_matrix(self.papers)

    @cached_property
    def citations(self) -> sp.csr_array:
        """The (citing papers, cited papers) matrix, among the papers that have a text."""
        citations = links_among(self.references[:, : len(self.papers)], self.has_text)
        citations.sort_indices()
        return citations

    def draw_anchors(self, is_eligible: np.ndarray) -> np.ndarray:
        """The papers to draw examples for, in random order: as many as the settings allow."""
        rows = np.flatnonzero(is_eligible & self.has_text)
        return self.random.permutation(rows)[: self.settings.anchors]

    def why_no_citations(self) -> str:
        """For a message, when there are no citations to learn from."""
        if "references" not in self.use:
            return "the choice of metadata leaves out the references"
        if not self.references.nnz:
            return "the papers have no references"
        return "no reference is the id or the DOI of another of these papers with a text"


def links_among(links: sp.csr_array, is_kept: np.ndarray) -> sp.csr_array:
    """A (papers, papers) matrix, emptied in the rows and columns of the papers not kept."""
    selection = sp.diags_array(is_kept.astype(np.float32), format="csr")
    kept = selection @ links @ selection
    kept.eliminate_zeros()
    return kept


def draw_excluding(
    pool: np.ndarray, excluded: np.ndarray, random: np.random.Generator
) -> int | None:
    """A random number of `pool` that is not `excluded`, or None if there is none."""
    if len(pool):  # a few guesses usually spare a pass over a large pool
        for guess in random.choice(pool, _GUESSES):
            if guess not in excluded:
                return int(guess)
    allowed = np.setdiff1d(pool, excluded)
    return int(random.choice(allowed)) if len(allowed) else None
