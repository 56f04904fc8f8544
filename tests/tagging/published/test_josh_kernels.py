"""Each kernel of `josh` against a slow twin in plain numpy."""

from itertools import permutations

import numba
import numpy as np
import pytest

from papertag import Label, Vocabulary
from papertag.retrieval.vectors import unit
from papertag.sparse.keys import KeyLists
from papertag.sparse.rows import Rows
from papertag.tagging.published import josh_kernels as kernels
from papertag.tagging.published import sphere
from papertag.tagging.published.josh_kernels import CategoryTree, Objective, Vectors


def random_tree(random, size):
    parents = [
        [str(random.integers(n))] if n and random.random() < 0.7 else [] for n in range(size)
    ]
    vocabulary = Vocabulary(Label(str(n), parents=above) for n, above in enumerate(parents))
    return CategoryTree.of(vocabulary, np.flatnonzero(random.random(size) < 0.8))


def children_of(tree, parent):
    return sorted(node for node in tree.nodes if tree.parents[node] == parent)


@numba.njit
def random_below(limit, random_state):
    return sphere.random_below(limit, random_state)


def moved(point, towards, rate):
    return unit(point + rate * (towards - (towards @ point) * point))


def plain_text_step(anchor, term, noise, margin, rate):
    f, h = anchor @ term, anchor @ noise
    if f - h < margin:
        anchor[:], term[:], noise[:] = (
            moved(anchor, term - noise, rate * (1 - f + h)),
            moved(term, anchor, rate * (1 - f)),
            moved(noise, -anchor, rate * 2 * h),
        )


def plain_round(vectors, objective, rate, random_state):
    tree, categories = objective.tree, vectors.categories
    for node in np.roll(tree.nodes, -random_below(len(tree.nodes), random_state))[
        : kernels.NODES_PER_ROUND
    ]:
        category, parent = categories[node], categories[tree.parents[node]]
        family = children_of(tree, tree.parents[node])
        sampled = np.roll(family, -random_below(len(family), random_state))[
            : kernels.SIBLINGS_PER_STEP
        ]
        for other in sampled[sampled != node]:
            sibling, share = categories[other], rate / (len(sampled) - 1)
            if category @ parent - category @ sibling < objective.level_margins[tree.levels[node]]:
                category[:], parent[:], sibling[:] = (
                    moved(category, parent - sibling, share),
                    moved(parent, category, share),
                    moved(sibling, -category, share),
                )
        members = objective.category_terms.slice_rows(node, node + 1).columns
        for term in (vectors.terms[member] for member in members):
            if category @ term < objective.category_margin:
                term[:] = moved(term, category, rate / len(members))
                category[:] = moved(category, term, rate / len(members))


def plain_train_on_papers(vectors, objective, text, papers, rate, random_state):
    for position, (row, term) in enumerate(zip(text.rows, text.keys, strict=True)):
        reach = 1 + random_below(kernels.WINDOW, random_state)
        for near in np.flatnonzero(text.rows == row):
            if abs(near - position) > reach:
                continue
            anchor = (
                vectors.papers[papers[row]]
                if near == position
                else vectors.contexts[text.keys[near]]
            )
            for _ in range(kernels.NEGATIVES):
                if (
                    noise := objective.noise[random_below(len(objective.noise), random_state)]
                ) != term:
                    plain_text_step(
                        anchor,
                        vectors.terms[term],
                        vectors.terms[noise],
                        objective.text_margin,
                        rate,
                    )
        if position % kernels.ROUND_INTERVAL == 0:
            plain_round(vectors, objective, rate, random_state)


# The last size has too many nodes and siblings for one round.
@pytest.mark.parametrize("size", [3, 12, 150])
def test_the_kernel_matches_its_plain_twin(size):
    random = np.random.default_rng(size)
    tree = random_tree(random, size)
    vectors = Vectors(*(sphere.random_points(n, 6, random) for n in (20, 20, 4, size + 1)))
    text = KeyLists(np.array([0, 1, 1, 60, 140]), random.integers(20, size=140, dtype=np.int32))
    members = Rows.of_entries(*np.nonzero(random.random((size, 20)) < 0.15), 1, (size, 20))
    margins = random.uniform(0, 0.5, tree.levels.max() + 1)
    objective = Objective(sphere.noise_table(text.keys), 0.25, tree, margins, 1.0, members, 0.3)
    papers, random_state = random.permutation(4), np.array([size], np.uint64)
    expected = Vectors(*(table.astype(float) for table in vectors))
    plain_train_on_papers(expected, objective, text, papers, 0.05, random_state.copy())
    kernels.train_on_papers(
        vectors, objective, text, papers, 0.05, random_state, np.empty(6, np.float32)
    )
    for got, wanted in zip(vectors, expected, strict=True):
        assert got == pytest.approx(wanted, abs=1e-4)
        assert np.linalg.norm(got, axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_a_levels_margin_is_the_mean_over_ordered_pairs_of_siblings(seed):
    random = np.random.default_rng(seed)
    tree, vectors = random_tree(random, 15), sphere.random_points(16, 4, random)
    gaps = [[] for _ in range(tree.levels[tree.nodes].max() + 1)]
    for parent in range(16):
        for node, other in permutations(children_of(tree, parent), 2):
            gaps[tree.levels[node]].append(vectors[node] @ (vectors[parent] - vectors[other]))
    assert tree.level_margins(vectors) == pytest.approx(
        [np.mean(of_level) if of_level else 0 for of_level in gaps], abs=1e-5
    )


@pytest.mark.parametrize(("top", "threads"), [(3, 1), (50, 3)])
def test_the_search_matches_a_sort(top, threads):
    random = np.random.default_rng(top)
    categories, terms = (sphere.random_points(n, 5, random) for n in (300, 12))
    categories[::50] = 0
    excluded = random.random((300, 12)) < 0.3
    found = kernels.closest_terms(
        categories, terms, Rows.of_entries(*np.nonzero(excluded), 1, excluded.shape), top, threads
    )
    for row, category in enumerate(categories):
        expected = [
            n for n in np.argsort(-terms @ category) if category.any() and not excluded[row, n]
        ]
        assert found.slice_rows(row, row + 1).columns.tolist() == expected[:top]
