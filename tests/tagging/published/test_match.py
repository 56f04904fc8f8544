from dataclasses import replace

import numpy as np
import pytest
import torch

import papertag
from papertag.neural import loop
from papertag.tagging.published import match
from papertag.tagging.published.transformer import FIRST_TOKEN
from papertag.text.bags import item_keys
from tests import planted, quick

PAPERS = planted.corpus(300)
CHILD, PARENT = torch.tensor([0]), torch.tensor([1])


def test_pretrained_vectors_are_unit_near_their_labels_and_kept(monkeypatch):
    calls, embed_jointly = [], match.embed_jointly

    def recording(metadata, words, labels, **options):
        embedding = embed_jointly(metadata, words, labels, **options)
        calls.append((labels.height, embedding))
        return embedding

    monkeypatch.setattr(loop, "train", lambda network, *_: network.eval())
    monkeypatch.setattr(match, "embed_jointly", recording)
    quick.train(PAPERS, method="match", settings={"pretrain": False})
    assert not calls
    settings = {"pretrain_passes": 40, "validation": 0.2, "random_start": True}
    tagger = quick.train(PAPERS, method="match", settings=settings)._tagger
    [(paper_count, joint)], embeddings = calls, tagger.network.embeddings.detach().numpy()
    assert paper_count == 240  # the labels of the validation papers stay out
    assert np.linalg.norm(joint.token_vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert np.array_equal(embeddings[joint.tokens], joint.token_vectors)
    venue_keys = item_keys([f"v{topic}x0" for topic in range(6)], "venue")
    venues = [FIRST_TOKEN + tagger.lexicon.keys.tolist().index(key) for key in venue_keys]
    assert (embeddings[venues] @ joint.label_vectors.T).argmax(axis=1).tolist() == list(range(6))


@pytest.mark.parametrize(
    ("probabilities", "value", "gradient"), [([0.7, 0.4], 0.3, [1, -1]), ([0.3, 0.4], 0, [0, 0])]
)
def test_the_output_penalty(probabilities, value, gradient):
    probabilities = torch.tensor([probabilities], requires_grad=True)
    penalty = match.output_penalty(probabilities, CHILD, PARENT)
    penalty.backward()
    assert penalty.item() == pytest.approx(value)
    assert probabilities.grad.tolist() == [gradient]


def test_the_parameter_penalty():
    assert match.parameter_penalty(torch.tensor([[3.0, 0], [0, 4]]), CHILD, PARENT) == 12.5


def test_each_penalty_takes_effect():
    papers = list(PAPERS)  # only every seventh has the parent of its label
    papers[::7] = [replace(paper, labels=[*paper.labels, "science"]) for paper in papers[::7]]

    def faults(**penalties):
        settings = {"output_penalty": 0, "parameter_penalty": 0, "validation": 0} | penalties
        model = quick.train(papers, planted.vocabulary(), method="match", settings=settings)
        scores, rows = model.tag(PAPERS).to_sparse().toarray(), model._tagger.network.output.weight
        return (scores[:, 1:] - scores[:, :1]).clip(0).sum(), (rows[1:] - rows[0]).norm().item()

    violations, distance = faults()
    assert faults(output_penalty=10)[0] < violations / 2
    assert faults(parameter_penalty=10)[1] < distance / 2


def test_the_pretrained_labels_let_it_tag_before_the_first_step(monkeypatch):
    monkeypatch.setattr(loop, "train", lambda network, *_: network.eval())
    new = planted.corpus(60, seed=1)
    assert planted.accuracy(papertag.train(PAPERS, method="match"), new) > 0.9
    assert planted.accuracy(papertag.train(PAPERS, method="transformer"), new) < 0.5
