"""Evidence from training papers with a similar text or title.

A search reads a fixed number of postings, so its cost does not grow with the training set.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from papertag.core.rows import Rows
from papertag.core.tables import Floats
from papertag.features.products import best_products, best_sums, dots_at, heads
from papertag.features.tfidf import smooth_idf, unit_vectors
from papertag.taggers.auto.known import Known, Lesson
from papertag.taggers.auto.profiles import Query
from papertag.taggers.auto.sources.opinion import (
    Grounds,
    Measures,
    Opinion,
    Source,
    firsts,
    paper_grounds,
)
from papertag.taggers.auto.sources.votes import Votes

_QUERY_TERMS = 48
_BUDGET = 3000  # postings read for a paper, those of its weightiest terms first
_POSTINGS = 200  # the papers in which a term weighs most
_SHORTLIST = 60
_NEIGHBOURS = 30


@dataclass(frozen=True)
class Similar(Source):
    papers_by_stem: Annotated[Rows, "stems", "papers"]
    gram_idf: Annotated[Floats, "grams"]
    titles: Annotated[Rows, "papers", "grams"]
    papers_by_gram: Annotated[Rows, "grams", "papers"]

    @classmethod
    def fit(cls, lesson: Lesson, known: Known) -> Self:
        gram_idf = smooth_idf(lesson.profiles.title_grams)
        titles = lesson.profiles.title_grams.mapped(lambda grams: unit_vectors(grams, gram_idf))
        return cls(postings(known.vectors), gram_idf, titles, postings(titles))

    def consider(self, query: Query, vectors: Rows, known: Known) -> Opinion:
        titles = unit_vectors(query.profiles.title_grams, self.gram_idf)
        found = {
            "text": nearest(vectors, known.vectors, self.papers_by_stem),
            "title": nearest(titles, self.titles, self.papers_by_gram),
        }
        votes = {k: Votes.of(own, known.targets, doubt=0.02, power=3) for k, own in found.items()}

        def measure(pairs: Rows) -> Measures:
            measures = {f"{k} best": pairs.spread(firsts(own)) for k, own in found.items()}
            for name, own in votes.items():
                measures |= own.measures(name, pairs)
            return measures

        def cite(pairs: Rows) -> Grounds:
            shares = best_sums([own.shares for own in votes.values()], _NEIGHBOURS)
            return paper_grounds(shares, known, pairs)

        return Opinion([own.proposals() for own in votes.values()], measure, cite)


def postings(vectors: Rows) -> Rows:
    return heads(vectors.transposed(), _POSTINGS)


def nearest(queries: Rows, vectors: Rows, by_term: Rows) -> Rows:
    """The rows of `vectors` with about the largest products, best first."""
    terms = heads(queries, _QUERY_TERMS)
    spent = np.append(
        0, np.cumsum(by_term.starts[terms.columns + 1] - by_term.starts[terms.columns])
    )
    terms = terms.where(spent[:-1] - terms.spread(spent[terms.starts[:-1]]) < _BUDGET)
    shortlist = best_products(terms, by_term, _SHORTLIST)
    return heads(shortlist.valued(dots_at(queries, vectors, shortlist)), _NEIGHBOURS)
