from dataclasses import replace

import numpy as np
import pytest
import torch

from papertag import Corpus, Label, Paper, PapertagError, Vocabulary
from papertag.data.gold import labels_on
from papertag.neural.recipes.contrastive import dot_loss
from papertag.neural.recipes.data import RecipeData
from papertag.neural.recipes.specter import (
    Bands,
    SciNclSettings,
    TripletSettings,
    draw_from_bands,
    embed_graph,
    neighbourhood_triples,
    triplet_loss,
)
from papertag.neural.recipes.triples import (
    citation_triples,
    label_triples,
    search_triples,
    shared_label_triples,
)
from tests import planted

SMALL = SciNclSettings(graph_width=16, graph_epochs=30)


def recipe_data(papers, seed=0, vocabulary=None):
    papers = Corpus(papers)
    labels = labels_on(papers, vocabulary) if any(paper.labels for paper in papers) else None
    return RecipeData(papers, None, ["references"], SMALL, seed, labels)


def graph(**cites):
    """Seven papers with the ids A to G. `A="BC"` makes A cite B and C."""
    return [Paper(name, f"on {name}", references=list(cites.get(name, ""))) for name in "ABCDEFG"]


@pytest.mark.parametrize("seed", range(5))
def test_a_hard_negative_is_two_hops_away_and_not_cited(seed):
    rows = citation_triples(recipe_data(graph(A="BD", B="CDA"), seed)).rows
    _, positives, negatives = rows[rows[:, 0] == 0].T.tolist()
    assert set(positives) == {1, 3}
    assert negatives[0] == 2
    assert len(negatives) == 5
    assert set(negatives[1:]) <= {4, 5, 6}  # easy ones make up for the missing hard one


def test_two_of_five_negatives_are_hard():
    rows = citation_triples(recipe_data(graph(A="B", B="CDE"))).rows
    assert np.isin(rows[rows[:, 0] == 0, 2], [2, 3, 4]).tolist() == [True] * 2 + [False] * 3


def test_a_paper_without_text_is_in_no_triple(caplog):
    papers = graph(A="BC", B="C", C="D")
    papers[2].title = " "
    assert 2 not in citation_triples(recipe_data(papers)).rows
    assert "Left out 1 paper" in caplog.text


@pytest.mark.parametrize(("near", "far", "loss"), [(1, 3, 0), (2, 1.5, 1.5)])
def test_the_triplet_loss_takes_plain_distances(near, far, loss):
    vectors = torch.tensor([[[5.0, 5]], [[5 + near, 5]], [[5, 5 - far]]])
    published = TripletSettings().changed({"preset": "paper"})
    assert triplet_loss(published, vectors, np.zeros((1, 2), bool)) == pytest.approx(loss)


@pytest.mark.parametrize("seed", range(3))
def test_the_default_triplet_loss_ignores_lengths_and_takes_the_batch_as_negatives(seed):
    random = np.random.default_rng(seed)
    vectors, is_relevant = random.normal(size=(3, 4, 5)), random.random((4, 8)) < 0.3
    queries, positives, negatives = vectors / np.linalg.norm(vectors, axis=2, keepdims=True)
    total = 0
    for row, query in enumerate(queries):
        for column, other in enumerate([*positives, *negatives]):
            if column != row and not is_relevant[row, column]:
                gap = np.linalg.norm(query - positives[row]) - np.linalg.norm(query - other)
                total += max(gap + 0.3, 0)
    found = triplet_loss(TripletSettings(margin=0.3), torch.tensor(vectors), is_relevant)
    assert found == pytest.approx(total / 4)


def test_the_softmax_takes_the_batch_as_negatives_but_no_relevant_one():
    vectors, is_relevant = torch.zeros(3, 2, 4), np.zeros((2, 4), bool)
    assert dot_loss(vectors, is_relevant) == pytest.approx(np.log(4))
    is_relevant[:, :2] = True
    assert dot_loss(vectors, is_relevant) == pytest.approx(np.log(3))


def test_scincl_draws_from_exactly_its_bands():
    angles = np.linspace(0, 3, 4100)
    vectors = np.column_stack([np.cos(angles), np.sin(angles)])  # paper n is paper 0's nth nearest
    bands = Bands.of(10**6, SciNclSettings())
    assert bands == (range(20, 25), range(3998, 4000))
    rows = draw_from_bands(vectors, np.array([0]), bands, np.random.default_rng(0))
    _, positives, negatives = rows.T
    assert sorted(positives - 1) == list(range(20, 25))
    assert sorted(negatives[:2] - 1) == [3998, 3999]
    assert (negatives[2:] - 1 >= 4000).all()


def test_the_bands_shrink_with_the_corpus_and_may_not_overlap():
    assert Bands.of(10_000, SciNclSettings()) == (range(1, 6), range(998, 1000))
    with pytest.raises(PapertagError, match="bands do not fit"):
        Bands.of(10_000, SciNclSettings(positives_end=25, negatives_end=26))
    with pytest.raises(PapertagError, match="needs 12 papers"):
        Bands.of(11, SciNclSettings())


def test_scincl_mines_the_graph_and_not_the_texts(citing):
    papers = [*citing, Paper("alone", "w0x0")]
    rows = neighbourhood_triples(recipe_data(papers)).rows
    reworded = [replace(paper, title="other words", abstract=None) for paper in papers]
    assert (rows == neighbourhood_triples(recipe_data(reworded)).rows).all()
    assert np.mean(rows[:, 0] % 6 == rows[:, 1] % 6) > 0.9
    assert any(papers[near].id not in papers[query].references for query, near, _ in rows)
    assert len(citing) not in rows


def test_works_outside_the_corpus_join_the_papers_that_cite_them():
    papers = [Paper(str(n), "text", references=[f"x{n % 4}", f"only{n}"]) for n in range(40)]
    vectors = embed_graph(recipe_data(papers).references, 16, 30, np.random.default_rng(0))
    cosines = vectors @ vectors.T - 2 * np.eye(40)
    assert (cosines.argmax(axis=1) % 4 == np.arange(40) % 4).all()


def test_a_label_of_a_citation_neighbour_is_the_hard_negative():
    papers = graph(A="B")
    for paper, labels in zip(papers, ["x", "xy", "z", "w", "v", "u"], strict=False):
        paper.labels = list(labels)
    vocabulary = Vocabulary(
        Label(letter, f"name {letter}", description="what it is") for letter in "xyzwvu"
    )
    triples = label_triples(recipe_data(papers, vocabulary=vocabulary))
    assert triples.rows[triples.rows[:, 0] == 0].tolist() == [[0, 7, 8]]
    assert triples.extra_texts[1] == ("name y", "what it is")
    assert triples.is_relevant(np.array([1]), np.array([7, 8, 9])).tolist() == [[True, True, False]]


def test_topic_pairs_share_a_fine_label_and_negatives_only_a_coarse_one():
    papers = [Paper(str(n), "text", labels=[f"coarse{n % 2}", f"fine{n % 4}"]) for n in range(24)]
    query, positive, negative = shared_label_triples(recipe_data(papers)).rows.T
    assert ((query != positive) & (query % 4 == positive % 4)).all()
    assert ((query - negative) % 4 == 2).all()


def test_a_search_is_a_given_query_or_else_the_title():
    papers = [
        Paper("0", "lung cancer", "in smokers", extra={"queries": ["tobacco lung"]}),
        Paper("1", "lung volume", "of divers"),
        Paper("2", "stars", "and planets"),
    ]
    triples = search_triples(recipe_data(papers))
    texts = [(paper.title, paper.abstract) for paper in papers] + list(triples.extra_texts)
    by_query = {texts[query]: (texts[near], texts[far]) for query, near, far in triples.rows}
    assert by_query["tobacco lung"] == (texts[0], texts[1])
    assert by_query["lung volume"] == ((None, "of divers"), (None, "in smokers"))
    papers[0].extra["queries"] = [1]
    with pytest.raises(PapertagError, match="paper 0: queries must be a list of texts"):
        search_triples(recipe_data(papers))


def test_none_of_a_querys_positives_is_a_negative_in_scincl():
    data = replace(recipe_data(planted.corpus(120)), settings=SciNclSettings(graph_width=8))
    triples = neighbourhood_triples(data)
    queries, positives, negatives = triples.rows[:5].T
    assert triples.is_relevant(queries, positives).all()
    assert not triples.is_relevant(queries, negatives).any()
