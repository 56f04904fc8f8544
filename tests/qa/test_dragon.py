from itertools import combinations

import numpy as np
import polars as pl
import pytest
import torch

import papertag
from papertag import KnowledgeGraph, Paper, PapertagError
from papertag.encoders.origin import Origin
from papertag.neural.devices import seeded
from papertag.qa.answerer import method_of
from papertag.qa.dragon import (
    Dragon,
    DragonSettings,
    LinkHead,
    PretrainingNetwork,
    as_statement,
    hold_out_edges,
    split_into_segments,
)
from papertag.qa.graph import NumberedGraph
from papertag.qa.subgraphs import Subgraph
from tests import quick, tiny
from tests.qa.conftest import ASKED, QUESTIONS, SMALL

CLIQUES = KnowledgeGraph((a, "near", b) for a, b in combinations(ASKED, 2) if a[1] == b[1])
TEXTS = [" ".join(ASKED[first : first + 16]) for first in range(32)]
SCORERS = ["distmult", "transe", "rotate"]


def chain(edges):
    rows = np.column_stack([np.arange(edges), np.zeros(edges, int), 1 + np.arange(edges)])
    return Subgraph(np.arange(edges + 1), np.zeros(edges + 1, np.int8), rows)


def test_targets_are_edges_between_entities_and_most_leave_the_input():
    subgraphs = [chain(6), chain(40), chain(2000)]
    left, targets = hold_out_edges(subgraphs, np.random.default_rng(0))
    assert len(targets.edges) == 0 + 6 + 100
    first = 3 + 7 + 41  # the interaction nodes, then the entities of two subgraphs
    hidden = {tuple(edge) for edge in targets.edges[6:] - [first, 0, first]}
    gone = set(map(tuple, subgraphs[2].edges)) - set(map(tuple, left[2].edges))
    assert gone < hidden < set(map(tuple, subgraphs[2].edges))
    assert len(gone) == pytest.approx(90, abs=8)
    assert targets.negatives.shape == (106, 64)
    assert set(targets.negatives[:6].ravel()) <= set(range(3 + 7, first))


@pytest.mark.parametrize(("edges", "expected"), [(40, np.log(2)), (6, 0)])
def test_with_all_scores_zero_the_loss_is_ln_2_and_the_regulariser(edges, expected):
    head = LinkHead(1, 8, "distmult")
    _, targets = hold_out_edges([chain(edges)], np.random.default_rng(0))
    regulariser = 0.01 * head.relations.square().mean().item()
    loss = head.loss(torch.zeros(edges + 2, 8), targets)
    assert loss.item() == pytest.approx(expected + regulariser)


@pytest.mark.parametrize(
    ("scorer", "relation", "expected"),
    [
        ("distmult", [1, 2, 3, 4], (1 * 1 * 2 + 2 * 2 * 1) / 2),
        ("transe", [1, -1, 0, 2], 6 - 6 * 2 / 2),
        ("rotate", [np.pi / 2, 0], 6 - 6 * np.linalg.norm([2, 1, 1, 0]) / 2),
    ],
)
def test_the_scorers_follow_their_formulas(scorer, relation, expected):
    head, tail = torch.tensor([1.0, 2, 0, 0]), torch.tensor([2.0, 1, 0, 0])
    relation = torch.tensor(relation).float()
    assert LinkHead(1, 4, scorer).scores(head, relation, tail) == pytest.approx(expected)


@pytest.mark.parametrize("scorer", SCORERS)
def test_each_loss_reaches_the_other_side(scorer):
    settings = DragonSettings(**SMALL, scorer=scorer)
    with seeded(0):
        dragon = Dragon.new(Origin.find(quick.encoder()), NumberedGraph.of(CLIQUES), settings)
        network = PretrainingNetwork(dragon.backbone, settings)
        torch.nn.init.normal_(network.fusion.exchange[-1].weight)  # it starts as zeros
    subgraphs = network.grounding.subgraphs([(TEXTS[0], "")])
    words, edges = network.losses(
        network.model.tokenize(TEXTS[:1], 32), subgraphs, np.random.default_rng(0)
    )
    graph_layer, embeddings = network.fusion.layers[0], network.encoder.get_input_embeddings()
    assert torch.autograd.grad(words, graph_layer.node_projection.weight, retain_graph=True)[
        0
    ].any()
    assert torch.autograd.grad(edges, embeddings.weight)[0].any()


def test_pre_training_learns_both_and_training_starts_from_its_file(tmp_path, caplog):
    caplog.set_level("INFO")
    settings = SMALL | {"epochs": 6, "learning_rate": 0.002, "graph_learning_rate": 0.01}
    texts = [*TEXTS, *(Paper("1", text) for text in TEXTS)]
    pretrained = papertag.pretrain_qa(texts, CLIQUES, encoder=quick.encoder(), settings=settings)
    changes = [record.args for record in caplog.records if "held-out loss" in record.msg]
    assert [after < before for _, before, after in changes] == [True, True]
    pretrained.save(tmp_path / "start")
    start = papertag.load_qa(tmp_path / "start")
    no_learning = {"epochs": 1, "learning_rate": 0, "graph_learning_rate": 0}
    trained = papertag.train_qa(QUESTIONS[:8], start=start, settings=no_learning)
    before, after = method_of(pretrained).backbone, method_of(trained).backbone
    assert torch.equal(before.fusion.exchange[0].weight, after.fusion.exchange[0].weight)
    embeddings = before.model.network.get_input_embeddings().weight
    assert torch.equal(embeddings, after.model.network.get_input_embeddings().weight)
    with pytest.raises(PapertagError, match="only pre-trained"):
        start.answer(QUESTIONS)
    with pytest.raises(PapertagError, match="pre-trained with width=16"):
        papertag.train_qa(QUESTIONS, start=start, settings={"width": 32})


def test_segments_keep_every_word_and_break_at_sentences():
    found = split_into_segments(["A b. C d e! F g h i j k\nL", " ", "M"], max_words=4)
    assert list(found) == ["A b.", "C d e!", "F g h i", "j k L", "M"]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["a\nb", Paper("1", "c", "d"), {"title": "e"}], ["a\nb", "c\nd", "e\n"]),
        (pl.DataFrame({"title": ["c"], "abstract": ["d"]}), ["c\nd"]),
        (papertag.Corpus([Paper("1", "c", "d")]), ["c\nd"]),
        ("a b", ["\na b"]),
    ],
)
def test_it_takes_papers_in_any_form_and_strings_as_they_are(texts, expected, monkeypatch):
    received = []
    monkeypatch.setattr(Dragon, "train", lambda dragon, texts, seed: received.extend(texts))
    papertag.pretrain_qa(texts, CLIQUES, encoder=quick.encoder(), settings=SMALL)
    assert received == expected


def test_texts_past_the_budget_are_counted(caplog):
    papertag.pretrain_qa(TEXTS, CLIQUES, encoder=quick.encoder(), settings=SMALL | {"budget": 32})
    assert "leaves 30 of 32 texts unread" in caplog.text


@pytest.mark.parametrize(
    ("segment", "statement"),
    [("a b c d e f g", ("a b c d", "e f g")), ("a b c", ("a b", "c")), ("a", ("a", ""))],
)
def test_the_end_of_a_segment_stands_for_a_choice(segment, statement):
    assert as_statement(segment) == statement


def test_a_new_head_for_words_starts_at_their_frequencies(caplog):
    caplog.set_level("INFO")
    skewed = [f"{text} {'filler1 ' * 40}" for text in TEXTS * 2]
    papertag.pretrain_qa(skewed, CLIQUES, encoder=quick.encoder(), settings=SMALL | {"epochs": 1})
    words, _ = (record.args for record in caplog.records if "held-out loss" in record.msg)
    assert words[1] < np.log(len(tiny.PIECES)) / 2
