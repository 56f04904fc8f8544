"""The compiled parts of `josh`, and the category tree that they read.

They take steps on the four losses, search for a category's closest terms, and rank categories.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from papertag.data import taxonomy
from papertag.data.vocabulary import Vocabulary, frame_of
from papertag.retrieval.vectors import unit
from papertag.runtime import thread_map
from papertag.sparse.compilation import empty_best_lists, inlined, insert_best, kernel
from papertag.sparse.keys import KeyLists
from papertag.sparse.rows import Rows
from papertag.tagging.published.sphere import dot, margin_step, normalise, random_below

WINDOW = 5  # the most terms of context on either side
NEGATIVES = 2  # for each positive pair
ROUND_INTERVAL = 128  # terms of text between two rounds of steps on the tree and the categories
# These two keep the cost of a round the same for any size of vocabulary.
NODES_PER_ROUND, SIBLINGS_PER_STEP = 100, 16

_SEARCH_BLOCK = 256  # categories that search together, so that their vectors stay in the cache


class CategoryTree(NamedTuple):
    """The taxonomy as a tree. Labels keep their positions, and a root comes after the last."""

    parents: np.ndarray  # (labels,)
    levels: np.ndarray  # (labels,), from 1
    nodes: np.ndarray  # the labels that take part, children before parents
    children: Rows  # of each label and of the root, among the `nodes`

    @classmethod
    def of(cls, vocabulary: Vocabulary, seeded: np.ndarray) -> "CategoryTree":
        """The tree of the `seeded` labels and their ancestors. A label's first parent counts."""
        frame, root = frame_of(vocabulary), len(vocabulary)
        parent_ids = frame["parents"].list.first()
        parent_positions = parent_ids.replace_strict(
            frame["id"], range(root), default=root, return_dtype=pl.Int64
        )
        parents = parent_positions.to_numpy().copy()
        links = taxonomy.link_matrix(np.column_stack([np.arange(root), parents]), root + 1)
        levels = taxonomy.depths(links)[:root] - 1
        # With the links reversed, a label's descendants are its ancestors.
        nodes = np.flatnonzero(taxonomy.within(taxonomy.child_matrix(links.T), seeded)[:root])
        by_parent = nodes[np.argsort(parents[nodes], kind="stable")]
        children = Rows.of_entries(parents[by_parent], by_parent, 1, (root + 1, root + 1))
        return cls(parents, levels, nodes[np.argsort(-levels[nodes], kind="stable")], children)

    def fill_from_children(self, vectors: np.ndarray) -> np.ndarray:
        """The labels' `vectors`, and then the root's: (labels + 1, width).

        The root, and each node whose vector is zeros, gets the mean direction of its children.
        """
        vectors = np.pad(vectors, [(0, 1), (0, 0)])
        starts, root = self.children.starts, len(self.parents)
        without_vector = self.nodes[~vectors[self.nodes].any(axis=1)]
        for node in [*without_vector, root]:
            children = self.children.columns[starts[node] : starts[node + 1]]
            vectors[node] = unit(vectors[children].sum(axis=0))
        return vectors

    def level_margins(self, vectors: np.ndarray) -> np.ndarray:
        """For each level, the mean of node.parent - node.sibling over ordered pairs of siblings."""
        node_vectors = vectors[self.nodes]
        parents, levels = self.parents[self.nodes], self.levels[self.nodes]
        sibling_counts = self.children.lengths[parents] - 1
        sibling_sums = (self.children.to_scipy() @ vectors)[parents] - node_vectors
        differences = sibling_counts[:, None] * vectors[parents] - sibling_sums
        gap_sums = (node_vectors * differences).sum(axis=1)
        return np.bincount(levels, gap_sums) / np.maximum(np.bincount(levels, sibling_counts), 1)


class Vectors(NamedTuple):
    """All the unit vectors that are trained, a row for each."""

    terms: np.ndarray
    contexts: np.ndarray  # of each term, when it is the context of another
    papers: np.ndarray
    categories: np.ndarray  # of each label, and of the root


class Objective(NamedTuple):
    """What an epoch minimises. With no nodes in the `tree`, only the text's two losses count."""

    noise: np.ndarray  # to draw negative terms from
    text_margin: float
    tree: CategoryTree
    level_margins: np.ndarray  # the paper's inter-category margins
    tree_weight: float
    category_terms: Rows  # labels by terms: each category's representative terms
    category_margin: float  # the paper's intra-category margin


@kernel
def train_on_papers(
    vectors: Vectors,
    objective: Objective,
    texts: KeyLists,
    papers: np.ndarray,
    rate: float,
    random_state: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Take steps for each term of `texts`, whose lists are the terms of these `papers`.

    `scratch` is room for one vector.
    """
    nodes = objective.tree.nodes
    for row in range(len(papers)):
        start, end = texts.starts[row], texts.starts[row + 1]
        for position in range(start, end):
            term, reach = texts.keys[position], 1 + random_below(WINDOW, random_state)
            for context in range(max(start, position - reach), min(end, position + reach + 1)):
                if context == position:  # the global context: the term's paper
                    anchor = vectors.papers[papers[row]]
                else:  # the local context: a term nearby
                    anchor = vectors.contexts[texts.keys[context]]
                for _ in range(NEGATIVES):
                    noise = objective.noise[random_below(len(objective.noise), random_state)]
                    if noise != term:
                        positive, negative = vectors.terms[term], vectors.terms[noise]
                        margin_step(anchor, positive, negative, objective.text_margin, rate)
            if position % ROUND_INTERVAL == 0:
                first = random_below(len(nodes), random_state)
                for turn in range(min(len(nodes), NODES_PER_ROUND)):
                    node = nodes[(first + turn) % len(nodes)]
                    _tree_step(vectors.categories, objective, node, rate, random_state, scratch)
                    _category_step(vectors, objective, node, rate)


@inlined
def _move(point: np.ndarray, towards: np.ndarray, rate: float) -> None:
    """Step along the part of `towards` that is tangent to the sphere at `point`."""
    step, kept = np.float32(rate), np.float32(1 - rate * dot(point, towards))
    for axis in range(len(point)):
        point[axis] = kept * point[axis] + step * towards[axis]
    normalise(point)


@inlined
def _tree_step(
    categories: np.ndarray,
    objective: Objective,
    node: int,
    rate: float,
    random_state: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """A step on the mean over siblings of max(0, margin - category.parent + category.sibling)."""
    tree = objective.tree
    category, parent = categories[node], categories[tree.parents[node]]
    family_start = tree.children.starts[tree.parents[node]]
    family_size = tree.children.starts[tree.parents[node] + 1] - family_start
    first, sampled = random_below(family_size, random_state), min(family_size, SIBLINGS_PER_STEP)
    sibling_rate = objective.tree_weight * rate / max(sampled - 1, 1)
    for turn in range(sampled):
        sibling_node = tree.children.columns[family_start + (first + turn) % family_size]
        sibling = categories[sibling_node]
        gap = dot(category, parent) - dot(category, sibling)
        if sibling_node != node and gap < objective.level_margins[tree.levels[node]]:
            for axis in range(len(category)):
                gradient[axis] = parent[axis] - sibling[axis]
            _move(parent, category, sibling_rate)
            _move(sibling, category, -sibling_rate)
            _move(category, gradient, sibling_rate)


@inlined
def _category_step(vectors: Vectors, objective: Objective, node: int, rate: float) -> None:
    """A step on the mean over the category's terms of max(0, margin - term.category)."""
    category, terms = vectors.categories[node], objective.category_terms
    start, end = terms.starts[node], terms.starts[node + 1]
    for entry in range(start, end):
        term = vectors.terms[terms.columns[entry]]
        if dot(category, term) < objective.category_margin:
            _move(term, category, rate / (end - start))
            _move(category, term, rate / (end - start))


def closest_terms(
    categories: np.ndarray, terms: np.ndarray, excluded: Rows, top: int, threads: int
) -> Rows:
    """Categories by terms: the `top` closest that are not `excluded` for it, closest first.

    A category whose vector is zeros gets none.
    """
    placed = np.flatnonzero(categories.any(axis=1))

    def search(block: np.ndarray) -> np.ndarray:
        best_terms, cosines = empty_best_lists(len(block), min(top, len(terms)))
        _search_terms(categories[block], terms, excluded.take(block), best_terms, cosines)
        return best_terms

    blocks = np.split(placed, range(_SEARCH_BLOCK, len(placed), _SEARCH_BLOCK))
    best_terms = np.vstack(list(thread_map(search, blocks, threads)))
    rows, ranks = np.nonzero(best_terms >= 0)
    return Rows.of_entries(placed[rows], best_terms[rows, ranks], 1, (len(categories), len(terms)))


@kernel
def _search_terms(
    categories: np.ndarray,
    terms: np.ndarray,
    excluded: Rows,
    best_terms: np.ndarray,
    cosines: np.ndarray,
) -> None:
    for term in range(len(terms)):
        for row in range(len(categories)):
            cosine = dot(categories[row], terms[term])
            if cosine > cosines[row, -1]:
                is_allowed = True
                for entry in range(excluded.starts[row], excluded.starts[row + 1]):
                    is_allowed &= excluded.columns[entry] != term
                if is_allowed:
                    insert_best(best_terms, cosines, row, term, cosine)


def rank_categories(
    papers: np.ndarray,
    categories: np.ndarray,
    tree: CategoryTree,
    parent_share: float,
    allowed: np.ndarray,
    top: int,
) -> Rows:
    """Papers by labels: the scores of the `top` of those `allowed`, best first.

    The scores are a softmax over the tree's nodes of the dot products of the vectors. Each node
    then adds `parent_share` of its score to its parent's.
    """
    labels, scores = empty_best_lists(len(papers), min(top, len(tree.nodes)))
    masses = np.empty(len(categories) + 1)
    _rank(papers, categories, tree, parent_share, allowed, masses, labels, scores)
    return Rows.from_padded(labels, scores, len(allowed))


@kernel
def _rank(
    papers: np.ndarray,
    categories: np.ndarray,
    tree: CategoryTree,
    parent_share: float,
    allowed: np.ndarray,
    masses: np.ndarray,
    labels: np.ndarray,
    scores: np.ndarray,
) -> None:
    for row in range(len(papers)):
        total = masses[-1] = 0.0
        for node in tree.nodes:
            masses[node] = np.exp(np.float64(dot(papers[row], categories[node])))
            total += masses[node]
        for node in tree.nodes:
            masses[tree.parents[node]] += parent_share * masses[node]
            if allowed[node]:
                # Rounded first, so that ties break the same way for any `top`.
                insert_best(labels, scores, row, node, float(np.float32(masses[node] / total)))
