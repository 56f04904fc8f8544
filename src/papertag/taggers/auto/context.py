"""What a label's company says about it: the paper's other likely labels, and the taxonomy."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from papertag.core.paper import Entity
from papertag.core.rows import Rows
from papertag.core.tables import Floats, Tables
from papertag.core.vocabulary import Vocabulary, display_names, frame_of, parents_of
from papertag.features.products import best_products, dots_at, products_at
from papertag.taggers.auto.known import Known
from papertag.taggers.auto.sources.opinion import PROPOSALS, Grounds, Measures, Opinion, grounds

_COMPANIONS = 100


@dataclass(frozen=True)
class Context(Tables):
    companions: Annotated[Rows, "labels", "labels"]  # the share of a label's papers with the other
    parents: Annotated[Rows, "labels", "labels"]
    children: Annotated[Floats, "labels"]
    levels: Annotated[Floats, "labels"]

    @classmethod
    def fit(cls, known: Known, vocabulary: Vocabulary) -> Self:
        papers = known.targets.transposed()
        shares = best_products(papers.over(papers.lengths + 3), known.targets, _COMPANIONS + 1)
        parents = Rows.of(parents_of(vocabulary))
        levels = frame_of(vocabulary)["level"].to_numpy().astype(np.float32)
        return cls(
            shares.where(shares.columns != shares.rows), parents, parents.column_counts(), levels
        )

    def consider(self, likely: Rows, vocabulary: Vocabulary) -> Opinion:
        """`likely` holds each paper's best labels so far, with their chances."""
        companions = best_products(likely, self.companions, PROPOSALS, largest=True)
        above = best_products(likely, self.parents, 2 * PROPOSALS, largest=True)
        shares = likely.valued(likely.values**2)
        shares = shares.over(shares.sums() + 0.01)

        def measure(pairs: Rows) -> Measures:
            return {
                "companions": products_at(shares, self.companions, pairs),
                "best companion": products_at(likely, self.companions, pairs, largest=True),
                "own companions": dots_at(likely, self.companions, pairs),
                "best child": products_at(likely, self.parents, pairs, largest=True),
                "parents": dots_at(likely, self.parents, pairs),
                "siblings": dots_at(above, self.parents, pairs),
                "level": self.levels[pairs.columns],
                "children": self.children[pairs.columns],
            }

        def cite(pairs: Rows) -> Grounds:
            ids, names = frame_of(vocabulary)["id"], display_names(vocabulary)
            links = Rows.of(self.companions.to_scipy() + self.parents.to_scipy() / 10)
            return grounds(shares, links, pairs, lambda _, n: Entity(ids[n], names[n]))

        proposals = [companions.valued(companions.values * 0.3), above.valued(above.values * 0.03)]
        return Opinion(proposals, measure, cite)
