"""Neighbouring papers vote for their labels."""

from typing import NamedTuple

import numpy as np

from papertag.core.rows import Rows
from papertag.features.products import best_products, products_at
from papertag.taggers.auto.sources.opinion import PROPOSALS, Measures


class Votes(NamedTuple):
    """`shares` sum to less than 1 for each paper, the less the weaker its neighbours are."""

    neighbours: Rows
    shares: Rows
    targets: Rows

    @classmethod
    def of(cls, neighbours: Rows, targets: Rows, *, doubt: float, power: float = 1) -> "Votes":
        """A neighbour's vote is its value to the `power`. `doubt` is a vote for no label."""
        weights = neighbours.valued(neighbours.values**power)
        return cls(neighbours, weights.over(weights.sums() + doubt), targets)

    def proposals(self) -> Rows:
        return best_products(self.shares, self.targets, PROPOSALS)

    def share(self, pairs: Rows) -> np.ndarray:
        return products_at(self.shares, self.targets, pairs)

    def measures(self, name: str, pairs: Rows) -> Measures:
        return {
            f"{name} share": self.share(pairs),
            f"{name} nearest": products_at(self.neighbours, self.targets, pairs, largest=True),
            f"{name} total": pairs.spread(self.shares.sums()),
        }
