"""Evidence from an encoder: the nearest training papers and names, and each label's centre."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from papertag.core.rows import Rows
from papertag.core.tables import Floats
from papertag.features.dense import dense_products_at, nearest
from papertag.features.products import heads, products_at
from papertag.taggers.auto.known import Known, Lesson
from papertag.taggers.auto.profiles import Query
from papertag.taggers.auto.sources.opinion import (
    Measures,
    Opinion,
    Source,
    firsts,
    paper_grounds,
    standing,
)
from papertag.taggers.auto.sources.votes import Votes

_NEIGHBOURS, _NAMES = 30, 30
_SHARPNESS = 15.0  # a vote or a proposal shrinks by 1/e for every 1/15 of cosine behind the best
_BEST_NAME_CHANCE = 0.25


@dataclass(frozen=True)
class Meaning(Source):
    papers: Annotated[Floats, "papers", "dimensions"]
    trained: Annotated[Rows, "labels", "trained labels"]
    centres: Annotated[Floats, "trained labels", "dimensions"]

    @classmethod
    def fit(cls, lesson: Lesson, known: Known) -> Self:
        assert lesson.embedder
        papers, used = lesson.embedder.vectors(lesson.papers), np.flatnonzero(known.label_counts)
        sums = known.targets.transposed().take(used).to_scipy() @ papers
        centres = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-6)
        shape = (known.targets.width, len(used))
        return cls(papers, Rows.of_entries(used, np.arange(len(used)), 1, shape), centres)

    def consider(self, query: Query, vectors: Rows, known: Known) -> Opinion:
        assert query.embedder
        own, labels = query.embedder.vectors(query.papers), query.embedder.labels
        neighbours = heads(nearest(own, self.papers, _NEIGHBOURS), _NEIGHBOURS)
        names = heads(nearest(own, labels, _NAMES), _NAMES)
        votes = Votes.of(_softened(neighbours), known.targets, doubt=1)

        def measure(pairs: Rows) -> Measures:
            places = self.trained.take(pairs.columns)
            to_centre = np.full(len(pairs.columns), -1, np.float32)
            trained = places._replace(starts=places.starts[pairs.starts])
            to_centre[places.lengths > 0] = dense_products_at(own, self.centres, trained)
            to_name = dense_products_at(own, labels, pairs)
            return {
                **standing("nearest names", names, pairs),
                "name": to_name,
                "name behind": pairs.spread(firsts(names)) - to_name,
                "centre": to_centre,
                "share": votes.share(pairs),
                "nearest": products_at(neighbours, known.targets, pairs, largest=True),
                "best": pairs.spread(firsts(neighbours)),
            }

        named = names.valued(_softened(names).values * _BEST_NAME_CHANCE)
        return Opinion(
            [votes.proposals(), named], measure, lambda own: paper_grounds(votes.shares, known, own)
        )


def _softened(cosines: Rows) -> Rows:
    """Relative to the best, since each encoder has its own range of cosines."""
    return cosines.valued(np.exp(_SHARPNESS * (cosines.values - cosines.spread(firsts(cosines)))))
