"""Pairs of papers that a meta-path links, drawn at random without listing them all.

A meta-path leads from a paper through nodes of one kind, such as authors, to another paper. Its
code spells the way: PAP is paper, author, paper, and PAAP needs two shared authors. R stands for a
reference, C for a citing paper and V for a venue.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from papertag.data.corpus import Corpus
from papertag.retrieval.citations import reference_matrix
from papertag.sparse.keys import KeyLists, KeyTable, isin_sorted, pair_keys
from papertag.sparse.rows import columns_of, gather
from papertag.text.bags import metadata_keys

_COUNTING_LIMIT = 1024  # possible partners, past which guessing is cheaper than counting
_GUESSES = 32


class Metapath(NamedTuple):
    """A meta-path."""

    kinds: tuple[str, ...]  # of metadata that it reads
    link: str
    shared: int = 1  # how many such links two papers need


METAPATHS = {
    "PR": Metapath(("references",), "cites"),
    "PC": Metapath(("references",), "is cited"),
    "PAP": Metapath(("authors",), "author"),
    "PVP": Metapath(("venue",), "venue"),
    "PRP": Metapath(("references",), "reference"),
    "PCP": Metapath(("references",), "citer"),
    "PAAP": Metapath(("authors",), "author", 2),
    "PAVP": Metapath(("venue", "authors"), "author in venue"),
    "PRRP": Metapath(("references",), "reference", 2),
    "PCCP": Metapath(("references",), "citer", 2),
}


@dataclass(frozen=True)
class MetapathGraph:
    """One meta-path's graph: from a paper to its nodes, and from a node on to other papers."""

    nodes: sp.csr_array  # (papers, nodes), only those that lead to another paper
    papers: sp.csr_array  # (nodes, papers), ascending within a node
    shared: int

    @classmethod
    def of(cls, papers: Corpus, code: str, usable: np.ndarray) -> Self:
        """Pairs join only the papers marked in `usable`. Others may still stand between them."""
        _, link, shared = METAPATHS[code]
        usable_only = sp.diags_array(usable.astype(np.float32), format="csr")
        nodes = usable_only @ _node_matrix(papers, link)
        if link in ("cites", "is cited"):  # a node is the partner itself
            papers_by_node, min_papers = usable_only, 1
        else:  # one of a node's papers is the anchor
            papers_by_node, min_papers = nodes.T.tocsr(), 2
        papers_by_node.eliminate_zeros()
        papers_by_node.sort_indices()
        is_dead_end = np.diff(papers_by_node.indptr) < min_papers
        nodes.data[is_dead_end[nodes.indices]] = 0
        nodes.eliminate_zeros()
        nodes.sort_indices()
        return cls(nodes, papers_by_node, shared)

    def anchors(self) -> np.ndarray:
        """Mark the papers that have enough nodes for a partner."""
        return np.diff(self.nodes.indptr) >= self.shared

    def has_pairs(self) -> bool:
        return next(_draw_pairs([self], np.random.default_rng(0)), None) is not None

    def partner(self, anchor: int, random: np.random.Generator) -> int | None:
        """A random paper that the meta-path links to `anchor`, if there is any."""
        nodes = columns_of(self.nodes, anchor)
        if len(nodes) < self.shared:
            return None
        if self.shared == 1:
            return self._random_step(nodes, anchor, random)

        # Of two shared nodes, one is not the largest, whose papers therefore need no visit.
        sizes = self.papers.indptr[nodes + 1] - self.papers.indptr[nodes]
        largest, others = nodes[sizes.argmax()], np.delete(nodes, sizes.argmax())
        if sizes.sum() - sizes.max() > _COUNTING_LIMIT:
            for _ in range(_GUESSES):
                guess = self._random_step(others, anchor, random)
                if isin_sorted(columns_of(self.nodes, guess), nodes).sum() >= self.shared:
                    return guess
        _, entries = gather(self.papers.indptr, others)
        reached = self.papers.indices[entries]
        candidates, shared = np.unique(reached[reached != anchor], return_counts=True)
        shared += isin_sorted(candidates, columns_of(self.papers, largest))
        partners = candidates[shared >= self.shared]
        return int(random.choice(partners)) if len(partners) else None

    def _random_step(self, nodes: np.ndarray, anchor: int, random: np.random.Generator) -> int:
        """Any of the nodes, and then any other paper of that node."""
        papers = columns_of(self.papers, nodes[random.integers(len(nodes))])
        while True:
            partner = int(papers[random.integers(len(papers))])
            if partner != anchor:
                return partner


def sample_pairs(
    patterns: Sequence[MetapathGraph], count: int, random: np.random.Generator
) -> np.ndarray:
    """Up to `count` rows of an anchor and its partner, in random order. No anchor comes twice."""
    return np.array(list(islice(_draw_pairs(patterns, random), count)), np.int64).reshape(-1, 2)


def sample_negatives(
    pairs: np.ndarray, usable: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A negative example for each of the `pairs`: any third paper among the `usable` ones."""
    pool = np.flatnonzero(usable)
    drawn = random.integers(len(pool) - 2, size=len(pairs))
    lower, higher = np.sort(np.searchsorted(pool, pairs), axis=1).T
    drawn += drawn >= lower
    drawn += drawn >= higher
    return pool[drawn]


def _draw_pairs(
    graphs: Sequence[MetapathGraph], random: np.random.Generator
) -> Iterator[tuple[int, int]]:
    """Each anchor takes its partner from any one of the graphs that give it some."""
    anchors = np.flatnonzero(np.any([graph.anchors() for graph in graphs], axis=0))
    for anchor in random.permutation(anchors):
        drawn = [graph.partner(anchor, random) for graph in graphs]
        if partners := [partner for partner in drawn if partner is not None]:
            yield anchor, partners[random.integers(len(partners))]


def _node_matrix(papers: Corpus, link: str) -> sp.csr_array:
    """The matrix (papers, nodes) for one kind of link."""
    if link == "venue":
        return _incidence_matrix(metadata_keys(papers, "venue"))
    if link == "author":
        return _incidence_matrix(metadata_keys(papers, "authors"))
    if link == "author in venue":
        authors, venues = metadata_keys(papers, "authors"), metadata_keys(papers, "venue")
        authors = authors.where(np.diff(venues.starts)[authors.rows] > 0)
        keys = pair_keys(authors.keys, venues.keys[venues.starts[authors.rows]])
        return _incidence_matrix(KeyLists(authors.starts, keys))
    references = reference_matrix(papers)
    if link == "reference":
        return references
    cited_papers = references[:, : len(papers)]
    return cited_papers if link == "cites" else cited_papers.T.tocsr()


def _incidence_matrix(lists: KeyLists) -> sp.csr_array:
    key_table = KeyTable()
    columns = key_table.add(lists.keys)
    shape = (len(lists.starts) - 1, len(key_table))
    return sp.csr_array((np.ones(len(columns), np.float32), (lists.rows, columns)), shape=shape)
