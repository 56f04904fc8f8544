"""Training examples of a query, a positive and a negative, and the ways to draw them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import scipy.sparse as sp

from papertag.data import corpus, vocabulary
from papertag.data.corpus import Paper
from papertag.errors import PapertagError
from papertag.neural.recipes.data import RecipeData, draw_excluding
from papertag.retrieval.terms import Bm25
from papertag.sparse.rows import columns_of
from papertag.text.analyzer import AUTO, Analyzer

# SPECTER's numbers of citation triples for each anchor paper.
TRIPLES_PER_ANCHOR = 5
HARD_NEGATIVES_PER_ANCHOR = 2

_TOPIC_TRIPLES_PER_ANCHOR = 2
_SEARCH_RESULTS = 10  # among which a hard negative is drawn
_LONGEST_MADE_UP_QUERY = 8  # words

# A query, or else a heading and a body, which are read as a paper's title and abstract are.
ExtraText = str | tuple[str | None, str | None]


@dataclass(frozen=True)
class Triples:
    """The examples for one factor.

    Texts are numbered: first come the papers, and after them the `extra_texts`.

    Attributes:
        factor: One of `settings.FACTORS`.
        rows: The numbers of the query, the positive and the negative, of shape (triples, 3).
        is_relevant: From the numbers of queries and of candidates to a (queries, candidates) mask.
            It marks the candidates that suit a query, and so must not count as its negatives.
        extra_texts: The texts that are not whole papers.
    """

    factor: str
    rows: np.ndarray
    is_relevant: Callable[[np.ndarray, np.ndarray], np.ndarray]
    extra_texts: Sequence[ExtraText] = ()

    @classmethod
    def of_links(cls, rows: np.ndarray, links: sp.csr_array) -> Self:
        """Triples of papers for the citation factor. A query suits itself and its `links`."""

        def is_relevant(queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
            return _is_set(links, queries, candidates) | (queries[:, None] == candidates)

        return cls("citation", rows, is_relevant)


def citation_triples(data: RecipeData) -> Triples:
    """SPECTER's triples: a paper, one that it cites, and one that it does not.

    A hard negative is cited by one of the query's references, but not by the query.
    """
    citations, random = data.citations, data.random
    pool = np.flatnonzero(data.has_text)
    triples = []
    for query in data.draw_anchors(np.diff(citations.indptr) > 0):
        cited = columns_of(citations, query)
        within_one_hop = np.append(cited, query)
        cited_by_cited = np.concatenate([columns_of(citations, paper) for paper in cited])
        two_hops_away = np.setdiff1d(cited_by_cited, within_one_hop)
        within_two_hops = np.append(within_one_hop, two_hops_away)
        negatives = list(random.permutation(two_hops_away)[:HARD_NEGATIVES_PER_ANCHOR])
        while len(negatives) < TRIPLES_PER_ANCHOR:
            negatives.append(draw_excluding(pool, within_two_hops, random))
        positives = random.permutation(np.resize(random.permutation(cited), TRIPLES_PER_ANCHOR))
        for positive, negative in zip(positives, negatives, strict=True):
            if negative is not None:
                triples.append((query, positive, negative))
    return Triples.of_links(_as_rows(triples), citations)


class _Search(NamedTuple):
    paper: int  # the one that it should find
    query: str
    is_title: bool  # if so, it must find the abstract alone


def search_triples(data: RecipeData) -> Triples:
    """A query, the paper that it should find, and another paper that BM25 finds for it."""
    anchors = data.draw_anchors(data.has_text)
    searches: list[_Search] = []
    for row, paper in zip(anchors, data.papers[anchors], strict=True):
        searches += _searches_for(int(row), paper, data.random)
    queries = [search.query for search in searches]
    analyzer = Analyzer.fit(data.papers, None, AUTO)
    index = Bm25.of(analyzer.paper_words(batch).paper_stems() for batch in data.papers.batches())
    query_terms = index.terms(analyzer.stems_in_every_language(pl.Series(queries)))
    results = index.best(query_terms, _SEARCH_RESULTS).to_scipy()

    abstracts = corpus.frame_of(data.papers)["abstract"]
    extra_texts: list[ExtraText] = list(queries)
    # For every numbered text, the paper that it is, is taken from, or searches for.
    papers_of_texts = [*range(len(data.papers)), *(search.paper for search in searches)]

    def text_number(paper: int, without_title: bool) -> int:
        if not (without_title and abstracts[paper]):
            return paper
        extra_texts.append((None, abstracts[paper]))
        papers_of_texts.append(paper)
        return len(papers_of_texts) - 1

    pool = np.flatnonzero(data.has_text)
    triples = []
    for number, search in enumerate(searches):
        excluded = np.array([search.paper])
        other = _draw_negative(columns_of(results, number), pool, excluded, data.random)
        assert other is not None  # several papers have a text
        # The negative loses its title along with the positive, or a title would give it away.
        positive = text_number(search.paper, search.is_title)
        negative = text_number(other, search.is_title)
        triples.append((len(data.papers) + number, positive, negative))
    paper_of = np.array(papers_of_texts)

    def is_relevant(queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        return paper_of[queries][:, None] == paper_of[candidates]

    return Triples("semantic", _as_rows(triples), is_relevant, extra_texts)


def _searches_for(row: int, paper: Paper, random: np.random.Generator) -> list[_Search]:
    """The paper's field "queries", or else its title, or else half the words of its one text."""
    if given := paper.extra.get("queries"):
        queries = [given] if isinstance(given, str) else given
        if not isinstance(queries, list) or not all(isinstance(query, str) for query in queries):
            raise PapertagError(f"paper {paper.id}: queries must be a list of texts")
        return [_Search(row, query, is_title=False) for query in queries]
    title, abstract = (paper.title or "").split(), (paper.abstract or "").split()
    if title and abstract:
        return [_Search(row, " ".join(title), is_title=True)]
    words = title or abstract
    count = min((len(words) + 1) // 2, _LONGEST_MADE_UP_QUERY)
    places = np.sort(random.permutation(len(words))[:count])
    return [_Search(row, " ".join(words[place] for place in places), is_title=False)]


def label_triples(data: RecipeData) -> Triples | None:
    """A paper, one of its labels, and a label that only a citation neighbour has.

    A label's text is its name and its description. Without labels, the result is None.
    """
    if data.labels is None:
        return None
    labels, targets = data.labels
    first_label = len(data.papers)  # its number among the texts
    neighbours = (data.citations + data.citations.T).tocsr()
    labels_in_use = np.unique(targets.indices)
    triples = []
    for paper in data.draw_anchors(np.diff(targets.indptr) > 0):
        gold = columns_of(targets, paper)
        neighbours_labels = targets[columns_of(neighbours, paper)].indices
        for positive in data.random.permutation(gold)[:_TOPIC_TRIPLES_PER_ANCHOR]:
            negative = _draw_negative(neighbours_labels, labels_in_use, gold, data.random)
            if negative is not None:
                triples.append((paper, first_label + positive, first_label + negative))

    def is_relevant(queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        return _is_set(targets, queries, candidates - first_label)

    descriptions = vocabulary.frame_of(labels)["description"]
    label_texts = list(zip(vocabulary.display_names(labels), descriptions, strict=True))
    return Triples("topic", _as_rows(triples), is_relevant, label_texts)


def shared_label_triples(data: RecipeData) -> Triples | None:
    """Two papers that share a rare label, and a third that shares only a commoner one.

    Without labels, the result is None.
    """
    if data.labels is None:
        return None
    _, targets = data.labels
    targets = sp.diags_array(data.has_text.astype(np.float32), format="csr") @ targets
    targets.eliminate_zeros()
    papers_by_label = targets.T.tocsr()
    paper_counts = np.diff(papers_by_label.indptr)
    is_shared = paper_counts > 1
    random, pool = data.random, np.flatnonzero(data.has_text)
    rarest_labels = np.zeros(len(data.papers), int)  # of the anchors
    triples = []
    for paper in data.draw_anchors(targets @ is_shared > 0):
        shared = [label for label in columns_of(targets, paper) if is_shared[label]]
        rarest, *commoner = sorted(shared, key=lambda label: paper_counts[label])
        rarest_labels[paper] = rarest
        alike = columns_of(papers_by_label, rarest)
        for _ in range(_TOPIC_TRIPLES_PER_ANCHOR):
            loosely_alike = columns_of(papers_by_label, random.choice(commoner or [rarest]))
            negative = _draw_negative(loosely_alike, pool, alike, random)
            positive = draw_excluding(alike, np.array([paper]), random)
            if positive is not None and negative is not None:
                triples.append((paper, positive, negative))

    def is_relevant(queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        return _is_set(papers_by_label, rarest_labels[queries], candidates)

    return Triples("topic", _as_rows(triples), is_relevant)


def _draw_negative(
    hard: np.ndarray, easy: np.ndarray, excluded: np.ndarray, random: np.random.Generator
) -> int | None:
    """One of the `hard` candidates, or else of the `easy` ones, that is not `excluded`."""
    negative = draw_excluding(hard, excluded, random)
    return draw_excluding(easy, excluded, random) if negative is None else negative


def _as_rows(triples: Sequence[tuple[int, int, int]]) -> np.ndarray:
    return np.array(triples, np.int64).reshape(-1, 3)


def _is_set(matrix: sp.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The (rows, columns) mask of the matrix's entries."""
    return matrix[rows][:, columns].toarray() > 0
