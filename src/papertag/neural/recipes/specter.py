"""SPECTER and SciNCL: a paper should lie nearer to its neighbours by citation than to others.

Both train by the triplet loss. SPECTER takes a paper's neighbours from its references. SciNCL first
embeds the citation graph, and takes them from bands of ranks among the paper's nearest neighbours.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch.nn import functional

from papertag import progress
from papertag.errors import PapertagError, format_count
from papertag.neural import devices
from papertag.neural.recipes.contrastive import (
    ContrastiveSettings,
    starting_encoder,
    train_on_triples,
)
from papertag.neural.recipes.data import RecipeData, Save
from papertag.neural.recipes.triples import (
    HARD_NEGATIVES_PER_ANCHOR,
    TRIPLES_PER_ANCHOR,
    Triples,
    citation_triples,
)
from papertag.neural.text_encoder import TextEncoder
from papertag.settings import between

log = logging.getLogger(__name__)

_PUBLISHED_POSITIVES_END, _PUBLISHED_NEGATIVES_END = 25, 4000
_PAPERS_PER_RANK = 10  # so that the nearest tenth of a small corpus gives no easy negative
_COSINES_AT_ONCE = 2**24

# For the embedding of the graph.
_GRAPH_MARGIN, _GRAPH_LEARNING_RATE = 0.15, 0.1
_EDGES_PER_STEP = 1000
_NEGATIVES_OF_EACH_KIND = 50


@dataclass(frozen=True, kw_only=True)
class TripletSettings(ContrastiveSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        **ContrastiveSettings.paper_preset,
        "learning_rate": 2e-5,
        "unit_vectors": False,
        "margin": 1.0,
        "share_negatives": False,
    }

    # A sentence encoder's vectors grow shorter as texts grow longer, which distances would measure.
    unit_vectors: bool = True
    margin: float = between(0, 100, default=0.05)
    share_negatives: bool = True  # all of a batch's papers are negatives for each of its queries


@dataclass(frozen=True, kw_only=True)
class SciNclSettings(TripletSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        **TripletSettings.paper_preset,
        "positives_end": _PUBLISHED_POSITIVES_END,
        "negatives_end": _PUBLISHED_NEGATIVES_END,
    }

    # The ranks at which the two bands end. 0 scales the published ones to the corpus.
    positives_end: int = between(0, 10**9, default=0)
    negatives_end: int = between(0, 10**9, default=0)
    graph_width: int = between(2, 4096, default=768)
    graph_epochs: int = between(1, 10_000, default=20)


def train_specter(data: RecipeData) -> Save:
    triples = citation_triples(data)
    if not len(triples.rows):
        cause = "each paper cites all others" if data.citations.nnz else data.why_no_citations()
        raise PapertagError(f"specter learns from citations, and {cause}")
    return _train(_starting_encoder(data), triples, data)


def train_scincl(data: RecipeData) -> Save:
    if not data.references.nnz:
        raise PapertagError(f"scincl learns from citations, and {data.why_no_citations()}")
    encoder = _starting_encoder(data)
    return _train(encoder, neighbourhood_triples(data), data)


def _starting_encoder(data: RecipeData) -> TextEncoder:
    """Between unit vectors, the cosine ranks as the distance does."""
    return starting_encoder(data, "cosine" if data.settings.unit_vectors else "distance")


def _train(encoder: TextEncoder, triples: Triples, data: RecipeData) -> Save:
    return train_on_triples(encoder, [triples], partial(triplet_loss, data.settings), data)


def triplet_loss(
    settings: TripletSettings, vectors: torch.Tensor, is_relevant: np.ndarray
) -> torch.Tensor:
    """The positive must be nearer than a negative by the margin, in plain Euclidean distance."""
    if settings.unit_vectors:
        vectors = functional.normalize(vectors, dim=2)
    queries, positives, negatives = vectors
    limits = (queries - positives).norm(dim=1) + settings.margin
    if not settings.share_negatives:
        return functional.relu(limits - (queries - negatives).norm(dim=1)).mean()
    distances = (queries[:, None] - vectors[1:].flatten(0, 1)).norm(dim=2)
    is_negative = devices.tensor(~is_relevant & (np.eye(*is_relevant.shape) == 0))
    shortfalls = functional.relu(limits[:, None] - distances) * is_negative
    return shortfalls.sum(dim=1).mean()


class Bands(NamedTuple):
    """The ranks, from 0, of a paper's positives and hard negatives. Easy negatives lie beyond."""

    positives: range
    negatives: range

    @classmethod
    def of(cls, papers: int, settings: SciNclSettings) -> Self:
        """The bands for a corpus of so many papers. Those that do not fit it are refused."""
        scaled_end = max(papers // _PAPERS_PER_RANK, 2 * TRIPLES_PER_ANCHOR)
        scaled_end = min(_PUBLISHED_NEGATIVES_END, scaled_end)
        negatives_end = settings.negatives_end or scaled_end
        in_proportion = round(_PUBLISHED_POSITIVES_END * scaled_end / _PUBLISHED_NEGATIVES_END)
        positives_end = settings.positives_end or max(TRIPLES_PER_ANCHOR, in_proportion)
        positives = range(positives_end - TRIPLES_PER_ANCHOR, positives_end)
        negatives = range(negatives_end - HARD_NEGATIVES_PER_ANCHOR, negatives_end)
        if positives.start < 0 or negatives.start < positives.stop:
            raise PapertagError(
                f"the bands do not fit: positives_end ({positives_end}) must be at least "
                f"{TRIPLES_PER_ANCHOR}, and negatives_end ({negatives_end}) at least "
                f"{HARD_NEGATIVES_PER_ANCHOR} more"
            )
        needed = negatives_end + 2  # with the anchor and an easy negative
        if papers < needed:
            raise PapertagError(
                f"scincl needs {needed:,} papers with a text that citations join, for bands that "
                f"end at rank {negatives_end:,}, and there are {papers:,}"
            )
        return cls(positives, negatives)


def neighbourhood_triples(data: RecipeData) -> Triples:
    """SciNCL's triples, among the papers that have a text and that a citation touches."""
    settings: SciNclSettings = data.settings
    Bands.of(int(data.has_text.sum()), settings)  # to refuse before the long part
    vectors = embed_graph(data.references, settings.graph_width, settings.graph_epochs, data.random)
    is_linked = vectors.any(axis=1) & data.has_text
    linked = np.flatnonzero(is_linked)
    bands = Bands.of(len(linked), settings)
    log.info(
        "Positives are neighbours %d to %d, and hard negatives %d to %d, of %s.",
        bands.positives.start + 1,
        bands.positives.stop,
        bands.negatives.start + 1,
        bands.negatives.stop,
        format_count(len(linked), "linked paper"),
    )
    anchors = np.searchsorted(linked, data.draw_anchors(is_linked))
    rows = linked[draw_from_bands(vectors[linked], anchors, bands, data.random)]
    entries = (np.ones(len(rows)), (rows[:, 0], rows[:, 1]))
    return Triples.of_links(rows, sp.csr_array(entries, shape=(len(vectors), len(vectors))))


def draw_from_bands(
    vectors: np.ndarray, anchors: np.ndarray, bands: Bands, random: np.random.Generator
) -> np.ndarray:
    """Five triples of rows of `vectors` for each anchor. Neighbours are ranked by exact search."""
    # Only the ranks at the ends of the bands need be exact, and the last, which is the anchor's.
    exact_ranks = [rank for band in bands for rank in (band.start, band.stop - 1)]
    exact_ranks.append(len(vectors) - 1)
    easy_count = TRIPLES_PER_ANCHOR - HARD_NEGATIVES_PER_ANCHOR
    block_size = max(1, _COSINES_AT_ONCE // len(vectors))
    triples = []
    for start in range(0, len(anchors), block_size):
        block = anchors[start : start + block_size]
        for anchor, distances in zip(block, -vectors[block] @ vectors.T, strict=True):
            distances[anchor] = np.inf
            ranked = np.argpartition(distances, exact_ranks)[:-1]
            easy_negatives = random.choice(ranked[bands.negatives.stop :], easy_count)
            negatives = np.append(ranked[bands.negatives], easy_negatives)
            positives = random.permutation(ranked[bands.positives])
            queries = np.full(TRIPLES_PER_ANCHOR, anchor)
            triples.append(np.column_stack([queries, positives, negatives]))
    return np.concatenate(triples)


def embed_graph(
    references: sp.csr_array, width: int, epochs: int, random: np.random.Generator
) -> np.ndarray:
    """Learn (papers, width) vectors from the citations alone, as PyTorch-BigGraph does.

    They have length 1, or are zeros for a paper that no citation touches. A work outside the
    papers takes part if two of them cite it.
    """
    paper_count = references.shape[0]
    takes_part = np.bincount(references.indices, minlength=references.shape[1]) > 1
    takes_part[:paper_count] = True
    citations = np.column_stack(references[:, np.flatnonzero(takes_part)].nonzero())
    works, edges = np.unique(citations, return_inverse=True)  # a node is a position in `works`
    vectors = torch.from_numpy(random.standard_normal((len(works), width), np.float32) * 0.001)
    squared_gradients = torch.zeros(len(works))
    with progress.task("Embedding the citation graph", epochs * len(edges)) as advance:
        for _ in range(epochs):
            shuffled = random.permutation(edges)
            for start in range(0, len(edges), _EDGES_PER_STEP):
                batch = shuffled[start : start + _EDGES_PER_STEP]
                by_degree = random.choice(batch.ravel(), _NEGATIVES_OF_EACH_KIND)
                uniform = random.integers(len(works), size=_NEGATIVES_OF_EACH_KIND)
                _adagrad_step(vectors, squared_gradients, batch, np.append(by_degree, uniform))
                advance(len(batch))
    linked_papers = works[works < paper_count]  # these are the first nodes
    paper_vectors = np.zeros((paper_count, width), np.float32)
    paper_vectors[linked_papers] = functional.normalize(vectors[: len(linked_papers)]).numpy()
    return paper_vectors


def _adagrad_step(
    vectors: torch.Tensor, squared_gradients: torch.Tensor, edges: np.ndarray, negatives: np.ndarray
) -> None:
    """Update the vectors in place, with one rate for each node, and keep them in the unit ball."""
    nodes, places = np.unique(np.append(edges, negatives), return_inverse=True)
    touched = torch.from_numpy(nodes)
    touched_vectors = vectors[touched].requires_grad_()
    looked_up = functional.embedding(torch.from_numpy(places), touched_vectors)
    ends, negative_vectors = looked_up.split([edges.size, len(negatives)])
    is_end = torch.from_numpy((edges[..., None] == negatives).any(axis=1))
    loss = _edge_ranking_loss(ends.unflatten(0, (-1, 2)), negative_vectors, is_end)
    (gradient,) = torch.autograd.grad(loss, touched_vectors)
    squared_gradients[touched] += gradient.square().mean(dim=1)
    scale = squared_gradients[touched, None].sqrt() + 1e-10
    updated = touched_vectors.detach() - _GRAPH_LEARNING_RATE * gradient / scale
    vectors[touched] = updated / updated.norm(dim=1, keepdim=True).clamp(min=1)


def _edge_ranking_loss(
    ends: torch.Tensor, negatives: torch.Tensor, is_end: torch.Tensor
) -> torch.Tensor:
    """An edge must outscore, by the margin, each edge that has a negative in place of one end.

    `ends` has the shape (edges, 2, width), and `negatives` (negatives, width). `is_end` marks, by
    (edges, negatives), the negatives that are an end of the edge itself.
    """
    scores = (ends[:, 0] * ends[:, 1]).sum(dim=1)
    shortfalls = functional.relu(_GRAPH_MARGIN - scores[:, None, None] + ends @ negatives.T)
    return (shortfalls * ~is_end[:, None]).sum()
