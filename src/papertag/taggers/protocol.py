"""What every tagging method provides."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import scipy.sparse as sp

from papertag.core.corpus import Corpus
from papertag.core.settings import Settings
from papertag.core.state import State
from papertag.core.suggestions import Ranking
from papertag.core.vocabulary import Vocabulary


@dataclass(frozen=True)
class Recipe:
    """The user's choices for a model. They are stored with it."""

    method: str
    settings: Any  # an instance of the method's `settings_class`
    use: tuple[str, ...]  # kinds of metadata
    seed: int


@dataclass(frozen=True)
class Request:
    """What to return for each paper: its best `top` labels among those marked in `allowed`."""

    top: int
    allowed: np.ndarray


class Tagger(Protocol):
    """A trained method. It never changes, so threads may share it.

    Labels are positions in the vocabulary. A new vocabulary release only appends labels and
    changes their descriptions, so `from_state` may get a longer vocabulary than `fit` did.
    """

    settings_class: ClassVar[type[Settings]]

    @classmethod
    def fit(
        cls,
        papers: Corpus,
        targets: sp.csr_array,
        vocabulary: Vocabulary,
        recipe: Recipe,
        threads: int,
    ) -> Self:
        """Learn the papers-by-labels `targets`. The result must not depend on `threads`."""

    def tag(self, papers: Corpus, request: Request) -> Ranking:
        """Rank one batch, with scores in 0..1 and without reading the papers' own labels.

        A paper's tags do not depend on the others. One with no usable evidence gets none.
        """

    def state(self) -> State:
        """Everything that `from_state` needs beyond the vocabulary and the recipe."""

    @classmethod
    def from_state(cls, state: State, vocabulary: Vocabulary, recipe: Recipe) -> Self:
        """Rebuild the tagger, checking every array that a kernel will index with."""
