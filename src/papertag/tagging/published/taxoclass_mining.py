"""The first half of `taxoclass`: from the similarity of papers and classes to core classes.

A class is a label that is in use, other than the taxonomy's root. Tables here are polars frames
with a row for each pair of a `paper` and a `class`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np
import polars as pl
import scipy.sparse as sp

from papertag import progress
from papertag.data.vocabulary import Vocabulary, frame_of, parents_of
from papertag.encoders.base import Encoder
from papertag.encoders.origin import Origin
from papertag.errors import PapertagError
from papertag.neural.entailment import Entailment
from papertag.neural.pretrained import piece_counts
from papertag.retrieval.vectors import unit

ROOT = -1  # in place of a class's number

_MAX_LINKS = 20_000  # each training step runs the graph encoder over all of them
_MAX_CHILDREN = 500  # a paper that reaches a class is compared with each of its children
_MAX_HYPOTHESIS_LENGTH = 256  # word pieces
_SEARCH_BATCH_SIZE = 500  # papers
_PAIR = ["paper", "class"]

# From the numbers of some papers, and of as many classes, to how well each pair fits, in 0..1.
Relevance = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Taxonomy:
    """The classes under one root, numbered from 0. The root is no class, and is never suggested."""

    labels: np.ndarray  # each class's position in the vocabulary
    names: pl.Series
    parents: sp.csr_array  # (classes, classes); the row of a class under the root is empty
    root: np.ndarray  # its position in the vocabulary, or empty if it is virtual

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Self:
        """A sole top label is the root. Several get a virtual one above them."""
        frame, parents = frame_of(vocabulary), parents_of(vocabulary)
        in_use = np.flatnonzero(~frame["retired"].to_numpy()).astype(np.int32)
        is_top = np.diff(parents[in_use][:, in_use].indptr) == 0
        is_root = is_top & (is_top.sum() == 1)
        root, labels = in_use[is_root], in_use[~is_root]
        return cls(labels, frame["name"].gather(labels), parents[labels][:, labels], root)

    def __len__(self) -> int:
        return len(self.labels)

    def links(self) -> pl.DataFrame:
        """A row for each `class` with each `parent`, which may be `ROOT`."""
        children, parents = self.parents.nonzero()
        top_classes = np.flatnonzero(np.diff(self.parents.indptr) == 0)
        columns = {
            "class": np.append(children, top_classes),
            "parent": np.append(parents, [ROOT] * len(top_classes)),
        }
        return pl.DataFrame(columns).cast(pl.Int64)

    def check_size(self) -> None:
        """Refuse a taxonomy that is too small to learn from, or too large to search."""
        links = self.links()
        if len(self) < 2:
            raise PapertagError("taxoclass needs at least two labels in use below the root")
        if len(links) > _MAX_LINKS:
            raise PapertagError(
                f"taxoclass takes at most {_MAX_LINKS:,} links from a label to a parent or the "
                f"root, and this vocabulary has {len(links):,}. Use the method zeroshot"
            )
        parent, children = links["parent"].value_counts(sort=True).row(0)
        if children > _MAX_CHILDREN:
            place = "at the top" if parent == ROOT else f"directly under {self.names[parent]!r}"
            raise PapertagError(
                f"taxoclass compares a paper with at most {_MAX_CHILDREN} sibling labels, and this "
                f"vocabulary has {children:,} {place}. "
                "Give them parents, or use the method zeroshot"
            )


def entailment_relevance(
    texts: pl.Series, hypotheses: pl.Series, nli_model: str, length: int, mixed_precision: bool
) -> Relevance:
    """The paper's similarity: the probability that a paper entails a class's hypothesis."""
    model = Entailment.load(Origin.find(nli_model))
    # The longer text of a pair is cut first, so a hypothesis stays whole in half of the length.
    longest = piece_counts(model.model.tokenize(hypotheses.to_list(), _MAX_HYPOTHESIS_LENGTH)).max()
    length = max(length, 2 * int(longest))

    def relevance(papers: np.ndarray, classes: np.ndarray) -> np.ndarray:
        pairs = list(zip(texts.gather(papers), hypotheses.gather(classes), strict=True))
        return model.probabilities(pairs, length, mixed_precision)

    return relevance


def cosine_relevance(
    texts: pl.Series, taxonomy: Taxonomy, encoder: Encoder, length: int
) -> Relevance:
    """The cosine of the two vectors, which takes one pass a paper in place of one a pair.

    Half of a parent's vector comes from its children's names, since few papers are like a name as
    broad as "Artificial Intelligence", and a search that misses it cannot reach those below.
    """
    paper_vectors = encoder.vectors(encoder.as_papers(texts), length)
    name_vectors = encoder.vectors(encoder.as_queries(taxonomy.names), length)
    class_vectors = unit(name_vectors + unit(taxonomy.parents.T @ name_vectors))

    def relevance(papers: np.ndarray, classes: np.ndarray) -> np.ndarray:
        distinct_papers, rows = np.unique_inverse(papers)
        distinct_classes, columns = np.unique_inverse(classes)
        cosines = paper_vectors[distinct_papers] @ class_vectors[distinct_classes].T
        return (1 + cosines[rows, columns]) / 2

    return relevance


class TopDownSearch:
    """Explores the taxonomy for many papers together, and scores no pair twice."""

    def __init__(self, links: pl.DataFrame, relevance: Relevance) -> None:
        self._links = links
        self._relevance = relevance
        self._cache = pl.DataFrame(schema={"paper": int, "class": int, "relevance": pl.Float64})

    def candidates(self, papers: np.ndarray) -> pl.DataFrame:
        """The `paper` and `class` of every pair that the search queued, with its `path` score.

        Each queued class of level l picks its l + 2 most relevant children. Of all those, the
        (l + 1)² with the best path scores are queued, and at least 2. A path score is the product
        of the relevances on the best path from the root.
        """
        at_root = pl.lit(ROOT, pl.Int64).alias("class")
        queued = frontier = pl.DataFrame({"paper": papers}).with_columns(at_root, path=1.0)
        for level in count():
            children = self._with_relevance(self._children(frontier).join(queued, _PAIR, "anti"))
            if children.is_empty():
                break
            picked = _best(children, "relevance", ["paper", "parent"], level + 2).select(_PAIR)
            # A path may run through any queued parent, not only the one that picked the class.
            paths = self._with_relevance(self._children(queued).join(picked, _PAIR, "semi"))
            paths = paths.group_by(_PAIR).agg((pl.col("path") * pl.col("relevance")).max())
            frontier = _best(paths, "path", ["paper"], max(2, (level + 1) ** 2))
            queued = pl.concat([queued, frontier])
        return queued.filter(pl.col("class") != ROOT)

    def confidences(self, candidates: pl.DataFrame) -> pl.DataFrame:
        """Each candidate's `confidence`: its relevance less that of its best parent or sibling."""
        above = candidates.join(self._links, "class").select("paper", "parent", candidate="class")
        parents = above.filter(pl.col("parent") != ROOT).rename({"parent": "class"})
        siblings = above.join(self._links, "parent").filter(pl.col("class") != pl.col("candidate"))
        rivals = self._with_relevance(pl.concat([parents, siblings.select(parents.columns)]))
        by_candidate = rivals.group_by("paper", pl.col("candidate").alias("class"))
        best_rivals = by_candidate.agg(rival=pl.max("relevance"))
        compared = self._with_relevance(candidates).join(best_rivals, _PAIR, "left")
        confidence = pl.col("relevance") - pl.col("rival").fill_null(0)
        return compared.select(*_PAIR, confidence=confidence)

    def _children(self, pairs: pl.DataFrame) -> pl.DataFrame:
        return pairs.rename({"class": "parent"}).join(self._links, "parent")

    def _with_relevance(self, pairs: pl.DataFrame) -> pl.DataFrame:
        new = pairs.select(_PAIR).unique().join(self._cache, _PAIR, "anti").sort(_PAIR)
        if len(new):
            scores = self._relevance(new["paper"].to_numpy(), new["class"].to_numpy())
            self._cache = pl.concat([self._cache, new.with_columns(relevance=scores.astype(float))])
        return pairs.join(self._cache, _PAIR)


def _best(pairs: pl.DataFrame, score: str, group_by: list[str], top: int) -> pl.DataFrame:
    """The `top` rows of each group, by the column `score`. Ties go to the lower class."""
    ranked = pairs.sort(score, "class", descending=[True, False])
    return ranked.filter(pl.int_range(pl.len()).over(group_by) < top)


def core_classes(
    paper_count: int, taxonomy: Taxonomy, relevance: Relevance, judge: Relevance | None = None
) -> sp.csr_array:
    """Papers by classes, with 1 for each core class.

    Of the candidates with a confidence above 0, those that reach their class's median are core.
    A `judge` is a slower relevance, which scores only those candidates. The median is then that of
    the sum of a candidate's two ranks in its class: by confidence, and by the judge's score.
    """
    links, by_batch, confidence = taxonomy.links(), [], pl.col("confidence")
    with progress.task("Finding core classes", paper_count) as advance:
        for first in range(0, paper_count, _SEARCH_BATCH_SIZE):
            papers = np.arange(first, min(first + _SEARCH_BATCH_SIZE, paper_count))
            search = TopDownSearch(links, relevance)
            confident = search.confidences(search.candidates(papers)).filter(confidence > 0)
            if judge:
                confident = confident.sort(_PAIR)
                verdicts = judge(confident["paper"].to_numpy(), confident["class"].to_numpy())
                confident = confident.with_columns(verdict=verdicts)
            by_batch.append(confident)
            advance(len(papers))
    core = pl.concat(by_batch)
    if judge:
        ranks = confidence.rank() + pl.col("verdict").rank()
        core = core.with_columns(confidence=ranks.over("class"))
    core = core.filter(confidence >= confidence.median().over("class"))
    entries = np.ones(len(core), np.float32), (core["paper"].to_numpy(), core["class"].to_numpy())
    return sp.csr_array(entries, shape=(paper_count, len(taxonomy)))


def training_targets(
    core: sp.csr_array, parents: sp.csr_array, all_ancestors: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Two masks of papers by classes, for a batch: which are positive, and which count at all.

    Core classes and their parents are positive. The other children of a core class may be right
    or wrong, so they do not count. With `all_ancestors`, both rules reach to any distance.
    """

    def reached(links: sp.sparray) -> np.ndarray:
        step = core @ links
        is_reached = step.toarray() > 0
        while all_ancestors and step.nnz:
            step = (step @ links).sign()
            is_reached |= step.toarray() > 0
        return is_reached

    is_positive = (core.toarray() > 0) | reached(parents)
    return is_positive, is_positive | ~reached(parents.T)
