from dataclasses import replace

import numpy as np
import pytest
import torch

import papertag
from papertag import KnowledgeGraph, Question
from papertag.encoders.origin import Origin
from papertag.neural.devices import seeded
from papertag.neural.pretrained import TokenizedText
from papertag.qa.answerer import method_of
from papertag.qa.backbone import Backbone
from papertag.qa.graph import NumberedGraph
from papertag.qa.greaselm import GreaseLmSettings, _cosine_of_parts, accuracy_by_kind
from papertag.qa.subgraphs import Subgraph
from tests import quick
from tests.qa.conftest import GRAPH, QUESTIONS, SMALL

UNSEEN = QUESTIONS[28:]


def new_backbone(**changes):
    settings = GreaseLmSettings(**SMALL | changes)
    with seeded(0):
        backbone = Backbone.new(Origin.find(quick.encoder()), NumberedGraph.of(GRAPH), settings)
        torch.nn.init.normal_(backbone.fusion.exchange[-1].weight)  # it starts as zeros
    backbone.fusion.eval()
    return backbone


@pytest.mark.parametrize("residual", [True, False])
@pytest.mark.parametrize("interaction", [True, False])
def test_text_and_graph_reach_each_other_only_through_the_interaction(interaction, residual):
    backbone, question = new_backbone(interaction=interaction, residual=residual), QUESTIONS[0]
    [subgraph] = backbone.grounding.subgraphs([(question.text, question.choices[0])])

    def states(text, subgraph):
        inputs = backbone.model.tokenize([(text, question.choices[0])], 16)
        tokens, nodes = backbone.fusion(
            backbone.model, inputs, backbone.grounding.batch([subgraph])
        )
        return tokens[0, 1:], nodes[1:]  # neither the interaction token nor its node

    tokens, nodes = states(question.text, subgraph)
    cut = subgraph._replace(edges=subgraph.edges[:0])
    assert torch.equal(states(question.text, cut)[0], tokens) != interaction
    assert torch.equal(states(f"botany {question.id}", subgraph)[1], nodes) != interaction


def test_the_order_of_nodes_and_choices_and_the_batch_do_not_matter(model):
    def with_nodes_reversed(choice):
        entities, roles, edges, relevance = choice.subgraph
        heads, relations, tails = edges.T
        last = len(entities) - 1
        edges = np.column_stack([last - heads, relations, last - tails])
        return choice._replace(
            subgraph=Subgraph(entities[::-1], roles[::-1], edges, relevance[::-1])
        )

    method, all_words = method_of(model), " ".join(question.id for question in QUESTIONS)
    [choices] = method.prepare([replace(UNSEEN[0], text=all_words)])
    [expected] = method.logits([choices])
    reversed_choices = [with_nodes_reversed(choice) for choice in reversed(choices)]
    logits, *_ = method.logits([reversed_choices, *method.prepare(UNSEEN)])
    assert logits == pytest.approx(expected[::-1], abs=1e-4)


def test_the_text_alone_cannot_answer_these_questions():
    model = papertag.train_qa(QUESTIONS[:28], encoder=quick.encoder(), settings={"epochs": 12})
    assert model.evaluate(UNSEEN)["accuracy"] < 0.6


def test_it_answers_through_the_graph_and_not_with_shuffled_graphs(model, monkeypatch):
    assert model.evaluate(UNSEEN)["accuracy"] >= 0.95
    retriever, random = method_of(model).backbone.grounding.retriever, np.random.default_rng(0)
    retrieve = retriever.subgraphs

    def retrieve_shuffled(statements):
        return retrieve([statements[number] for number in random.permutation(len(statements))])

    monkeypatch.setattr(retriever, "subgraphs", retrieve_shuffled)
    assert model.evaluate(UNSEEN * 5)["accuracy"] < 0.5


def test_an_answer_has_probabilities_and_the_edge_that_it_rests_on(model):
    for question, answer in zip(UNSEEN, model.answer(UNSEEN), strict=True):
        assert sum(answer.probabilities) == pytest.approx(1, abs=1e-5)
        assert answer.text == question.choices[np.argmax(answer.probabilities)]
        assert answer.paths[0].triples == [(question.id, "likes", answer.text)]


def test_text_that_links_to_nothing_is_answered(model):
    [answer] = model.answer([Question("1", "botany?", ["ecology", "\u80ba", "chemistry", "!"])])
    assert (len(answer.probabilities), answer.paths) == (4, [])
    assert np.isfinite(answer.probabilities).all()


def test_a_frozen_language_model_stays_as_it_was():
    settings = SMALL | {"epochs": 1, "frozen_epochs": 1}
    trained = papertag.train_qa(QUESTIONS[:8], GRAPH, encoder=quick.encoder(), settings=settings)
    before = new_backbone().model.network.parameters()
    after = method_of(trained).backbone.model.network.parameters()
    assert all(map(torch.equal, before, after))


def test_only_the_last_layers_learn():
    settings = SMALL | {"trained_layers": 1}
    trained = papertag.train_qa(QUESTIONS[:8], GRAPH, encoder=quick.encoder(), settings=settings)
    before = new_backbone().model.network.state_dict()
    after = method_of(trained).backbone.model.network.state_dict()
    changed = [name for name in before if not before[name].equal(after[name])]
    assert changed and all(name.startswith("encoder.layer.1.") for name in changed)


def test_a_node_knows_how_near_its_name_is_to_the_question_and_to_the_choice():
    question = QUESTIONS[0]
    statement = (question.id, question.choices[0])
    [subgraph] = new_backbone().grounding.subgraphs([statement])
    assert subgraph.relevance.argmax(axis=1).tolist() == subgraph.roles.tolist() == [1, 0]
    assert subgraph.relevance.max(axis=1) == pytest.approx(1, abs=1e-2)
    assert new_backbone(relevance=False).grounding.subgraphs([statement])[0].relevance is None


def test_accuracy_comes_by_kind_with_wilsons_interval():
    texts = ["Why isn't it?", "What is likely, but not sure?", "Notes of a mayor?"]
    questions = [Question("1", text, ["x", "y"], answers=["x"]) for text in texts]
    answers = [papertag.Answer("1", choice) for choice in "xyx"]
    metrics = accuracy_by_kind(questions, answers, entity_counts=np.array([1, 1, 30]))
    kinds = {kind: (part["questions"], part["accuracy"]) for kind, part in metrics["kinds"].items()}
    assert kinds == {"negation": (2, 0.5), "hedging": (1, 0), "many entities": (1, 1)}
    assert metrics["interval"] == pytest.approx([0.2077, 0.9385], abs=1e-4)


def test_a_long_question_keeps_its_end(model, caplog):
    asked = [
        Question("1", "filler2 " * 99 + end, ["v0x0", "v0x1"]) for end in ("botany", "ecology")
    ]
    first, second = model.answer(asked)
    assert first.probabilities != second.probabilities
    assert "last 64 word pieces (the setting length) are read of 2 questions" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"graph": KnowledgeGraph([("C001", "r", "C002")])}, "need names, not ids"),
        ({"graph": "graph.csv"}, "from read_graph"),
        ({"start": "start.papertag"}, "start must be a model"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(papertag.PapertagError, match=message):
        papertag.train_qa(QUESTIONS, encoder=quick.encoder(), settings=SMALL, **options)


@pytest.mark.parametrize("ids", [[1, 7, 2, 8, 8, 2], [1, 7, 2, 2, 8, 2]], ids=["bert", "roberta"])
def test_the_head_finds_the_choice_without_segments(ids):
    inputs = [TokenizedText(np.array(ids), np.zeros(6, np.int8), True)]
    tokens = torch.tensor([[[1.0, 0]] * 3 + [[0.6, 0.8]] * 3])
    assert _cosine_of_parts(inputs, tokens).tolist() == pytest.approx([0.6])
