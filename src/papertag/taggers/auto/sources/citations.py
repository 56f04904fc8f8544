"""Evidence from the citation graph."""

from dataclasses import dataclass
from typing import Annotated, Self

from papertag.core.paper import Entity
from papertag.core.rows import Rows
from papertag.features.products import best_products, best_sums, heads
from papertag.taggers.auto.known import Known, Lesson
from papertag.taggers.auto.profiles import Query
from papertag.taggers.auto.sources.metadata import item_grounds, papers_by_item
from papertag.taggers.auto.sources.opinion import (
    CITED,
    Grounds,
    Measures,
    Opinion,
    Source,
    paper_grounds,
)
from papertag.taggers.auto.sources.votes import Votes

_NEIGHBOURS = 50


@dataclass(frozen=True)
class Citations(Source):
    papers: Annotated[Rows, "works", "papers"]  # the training paper that a work is
    citers: Annotated[Rows, "works", "papers"]
    links: Annotated[Rows, "papers", "papers"]  # citations among the papers, in both directions

    @classmethod
    def fit(cls, lesson: Lesson, known: Known) -> Self:
        references = lesson.profiles.references
        papers = papers_by_item(lesson.profiles.works)
        cited = best_products(references, papers, _NEIGHBOURS).to_scipy()
        links = heads(Rows.of(cited + cited.T), _NEIGHBOURS).valued(1)
        return cls(papers, papers_by_item(references), links.over(links.lengths))

    def consider(self, query: Query, vectors: Rows, known: Known) -> Opinion:
        references, works = query.profiles.references, query.profiles.works
        cited = best_products(references, self.papers, _NEIGHBOURS)
        citing = best_products(works, self.citers, _NEIGHBOURS).valued(1)
        linked = best_sums([cited, citing], 2 * _NEIGHBOURS)
        coupled = best_products(references, self.citers, _NEIGHBOURS)
        two_steps = best_products(linked, self.links, _NEIGHBOURS)
        targets = known.targets
        votes = {
            "linked": Votes.of(linked, targets, doubt=0.5),
            "cited": Votes.of(cited, targets, doubt=0.5),
            "two steps": Votes.of(two_steps, targets, doubt=0.5),
            "coupled": Votes.of(coupled, targets, doubt=0.5, power=2),
            "linked alike": Votes.of(known.likeness(vectors, linked), targets, doubt=0.1),
            "coupled alike": Votes.of(
                known.likeness(vectors, coupled), targets, doubt=0.05, power=2
            ),
        }

        def measure(pairs: Rows) -> Measures:
            return {name: own.share(pairs) for name, own in votes.items()}

        def cite(pairs: Rows) -> Grounds:
            """Linked papers with the label, then references that such papers share, then others."""
            direct, indirect = (paper_grounds(own, known, pairs) for own in (linked, two_steps))
            shared = item_grounds(query, "references", self.citers, known, pairs)
            return [_distinct(a + b or c) for a, b, c in zip(direct, shared, indirect, strict=True)]

        proposals = [votes[name].proposals() for name in ("linked", "two steps", "coupled")]
        return Opinion(proposals, measure, cite)


def _distinct(works: list[Entity]) -> list[Entity]:
    by_id: dict[str, Entity] = {}
    for work in works:
        by_id.setdefault(work.id, work)
    return list(by_id.values())[:CITED]
