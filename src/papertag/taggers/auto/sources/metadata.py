"""Evidence from what a paper's venue and authors published before."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from papertag.core.rows import Rows
from papertag.core.tables import Floats
from papertag.features.products import best_products, heads, products_at
from papertag.taggers.auto.known import Known, Lesson
from papertag.taggers.auto.profiles import Query
from papertag.taggers.auto.sources.opinion import (
    PROPOSALS,
    Grounds,
    Measures,
    Opinion,
    Source,
    grounds,
    one_each,
)
from papertag.taggers.auto.sources.votes import Votes

_LABELS_PER_ITEM = 500
_PAPERS_PER_ITEM = 50
_NEIGHBOURS = 50


@dataclass(frozen=True)
class Venue(Source):
    sizes: Annotated[Floats, "venue"]
    shares: Annotated[Rows, "venue", "labels"]  # of the venue's papers
    papers: Annotated[Rows, "venue", "papers"]

    @classmethod
    def fit(cls, lesson: Lesson, known: Known) -> Self:
        papers = lesson.profiles.venue.transposed()
        shares = best_products(papers.over(papers.lengths + 2), known.targets, _LABELS_PER_ITEM)
        return cls(papers.lengths.astype(np.float32), shares, papers_by_item(lesson.profiles.venue))

    def consider(self, query: Query, vectors: Rows, known: Known) -> Opinion:
        venue = query.profiles.venue
        alike = known.likeness(vectors, best_products(venue, self.papers, _NEIGHBOURS))
        votes = Votes.of(alike, known.targets, doubt=0.05, power=2)

        def measure(pairs: Rows) -> Measures:
            share = products_at(venue, self.shares, pairs)
            size = pairs.spread(venue.times(self.sizes).sums())
            usual = (known.label_counts[pairs.columns] + 1) / known.targets.height
            lift = np.log((share * (size + 2) + 0.5) / (usual * size + 0.5))
            return {"share": share, "size": size, "lift": lift, "alike": votes.share(pairs)}

        def cite(pairs: Rows) -> Grounds:
            papers, columns, venues = query.items("venue")
            items = one_each(papers, pairs.height)
            return grounds(items, self.shares.take(columns), pairs, lambda _, n: venues[n])

        proposals = best_products(venue, self.shares, PROPOSALS)
        return Opinion([proposals.valued(proposals.values / 2)], measure, cite)


@dataclass(frozen=True)
class Authors(Source):
    papers: Annotated[Rows, "authors", "papers"]

    @classmethod
    def fit(cls, lesson: Lesson, known: Known) -> Self:
        return cls(papers_by_item(lesson.profiles.authors))

    def consider(self, query: Query, vectors: Rows, known: Known) -> Opinion:
        shared = best_products(query.profiles.authors, self.papers, _NEIGHBOURS)
        votes = Votes.of(shared, known.targets, doubt=1)
        alike = Votes.of(known.likeness(vectors, shared), known.targets, doubt=0.05, power=2)

        def measure(pairs: Rows) -> Measures:
            return {"papers": votes.share(pairs), "alike": alike.share(pairs)}

        def cite(pairs: Rows) -> Grounds:
            return item_grounds(query, "authors", self.papers, known, pairs)

        return Opinion([votes.proposals()], measure, cite)


def papers_by_item(items: Rows) -> Rows:
    """A bounded number of each item's papers, which count for less the more there are."""
    papers = items.transposed()
    return heads(papers.valued(1).over(np.sqrt(papers.lengths)), _PAPERS_PER_ITEM)


def item_grounds(query: Query, kind: str, by_item: Rows, known: Known, pairs: Rows) -> Grounds:
    """The paper's authors or references whose training papers have the label."""
    papers, columns, entities = query.items(kind)
    labels = best_products(by_item.take(columns), known.targets, _LABELS_PER_ITEM)
    return grounds(one_each(papers, pairs.height), labels, pairs, lambda _, n: entities[n])
