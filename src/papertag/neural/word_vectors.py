"""Word vectors learnt from a corpus in seconds, as the starting point of a small network."""

import numpy as np
import scipy.sparse as sp

from papertag.retrieval.vectors import unit
from papertag.sparse.rows import Rows
from papertag.text.weighting import unit_vectors

_POWER_ITERATIONS = 2
_EXTRA_DIRECTIONS = 10  # that the randomised SVD finds and drops, to get the others right


def latent_semantic_vectors(
    counts: sp.csr_array, width: int, random: np.random.Generator
) -> np.ndarray:
    """(words, width): unit vectors by latent semantic analysis of the (papers, words) `counts`.

    They are the leading right singular vectors of the tf-idf matrix, turned at random so that
    every axis varies alike. A word that is in no paper gets zeros.
    """
    weights = tf_idf(counts)
    basis = random.standard_normal((counts.shape[1], width + _EXTRA_DIRECTIONS), np.float32)
    for _ in range(1 + _POWER_ITERATIONS):
        basis, _ = np.linalg.qr(weights.T @ (weights @ basis))
    _, _, directions = np.linalg.svd(weights @ basis, full_matrices=False)
    vectors = basis @ directions[:width].T
    rotation, _ = np.linalg.qr(random.standard_normal((width, width), np.float32))
    vectors = unit(vectors @ rotation[: vectors.shape[1]])
    return vectors * (counts.sum(axis=0) > 0)[:, None]


def tf_idf(counts: sp.csr_array) -> sp.csr_array:
    """The (papers, words) `counts` as weights, in rows of length 1."""
    return unit_vectors(Rows.of(counts), _idf(counts)).to_scipy()


def commonness_discounts(counts: sp.csr_array) -> np.ndarray:
    """A factor up to 1 for each word, which is small for those that most papers have."""
    idf = _idf(counts)
    return np.minimum(idf / idf.mean(), 1)


def _idf(counts: sp.csr_array) -> np.ndarray:
    paper_counts = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.log((counts.shape[0] + 1) / np.maximum(paper_counts, 1)).astype(np.float32)
