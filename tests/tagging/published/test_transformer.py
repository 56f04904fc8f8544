from dataclasses import replace

import pytest
import torch

from papertag import Corpus, Entity, Paper, PapertagError
from papertag.neural import batching, loop
from papertag.sparse.keys import hash_strings
from papertag.tagging.published.match import MatchSettings
from papertag.tagging.published.transformer import (
    FIRST_TOKEN,
    SEPARATOR,
    UNKNOWN,
    Lexicon,
    Network,
    TransformerSettings,
)
from tests import planted, quick

PAPERS = planted.corpus(300)


@pytest.mark.parametrize(
    ("settings", "cls_tokens", "blocks"), [(TransformerSettings, 10, 2), (MatchSettings, 8, 4)]
)
def test_the_published_shape_and_padding_that_changes_nothing(settings, cls_tokens, blocks):
    network = Network(settings().changed({"preset": "paper"}), 20, 7).eval()
    alone = network.encode(*batching.padded([[3, 4]]))
    among = network.encode(*batching.padded([[3, 4], [5, 6, 7, 8, 9]]))
    assert (len(network.blocks), network.dense.in_features) == (blocks, 100 * cls_tokens)
    assert alone.shape == (1, cls_tokens, 100) and torch.pdist(alone[0]).min() > 0.1
    assert network.classify(among)[0].allclose(network.classify(alone)[0], atol=1e-5)


def test_metadata_comes_first_but_cannot_push_the_text_out():
    paper = Paper("1", "alpha beta", venue=Entity("v"), references=list("abcdefghij"))
    training = Corpus([paper, replace(paper, venue=None)])
    lexicon = Lexicon.fit(training, ["venue", "references"], TransformerSettings(min_papers=2))
    papers = Corpus([replace(paper, title="alpha gamma"), Paper("2")])
    alpha, nothing = (sequence.tolist() for sequence in lexicon.sequences(papers, [], 8, True))
    assert alpha[1:] == nothing == [UNKNOWN]
    assert lexicon.sequences(papers, ["venue"], 8, True)[0].tolist() == [SEPARATOR, *alpha]
    assert lexicon.sequences(papers, ["references"], 8, True)[0][4:].tolist() == [SEPARATOR, *alpha]
    assert lexicon.sequences(papers, ["references"], 8, False)[0][4:].tolist() == alpha


def test_a_venue_token_alone_can_be_learnt():
    training, new = (planted.corpus(300, seed=seed, signal=["venue"]) for seed in (0, 1))
    assert planted.accuracy(quick.train(training, method="transformer", use=["venue"]), new) > 0.95
    assert planted.accuracy(quick.train(training, method="transformer", use=[]), new) < 0.3


@pytest.mark.parametrize("header", ["", "3 16\r\n"])
def test_starting_vectors_are_the_embeddings_at_step_0(monkeypatch, tmp_path, header):
    monkeypatch.setattr(loop, "train", lambda network, *_: network.eval())
    lines = (f"{word} {f'{n} ' * 16}\n" for n, word in enumerate(["W0x1", "w0x1", ". . ."], 1))
    (tmp_path / "glove").write_text(header + "".join(lines))
    settings = {"vectors": str(tmp_path / "glove"), "random_start": True}
    tagger = quick.train(PAPERS, method="transformer", settings=settings)._tagger
    token = FIRST_TOKEN + tagger.lexicon.keys.tolist().index(hash_strings(["w0x1"])[0])
    assert tagger.network.embeddings[token].tolist() == [1] * 16


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a" + " 1" * 50, "line 1: this vector has 50 values, and the setting width is 16"),
        ("a" + " 1" * 16 + "\nb" + " nan" * 16, "line 2: a vector must hold finite numbers"),
        ("a" + " 1" * 16, "none of the papers' words"),
    ],
)
def test_bad_vectors_are_refused(tmp_path, text, message):
    (tmp_path / "glove").write_text(text)
    with pytest.raises(PapertagError, match=message):
        quick.train(PAPERS, method="transformer", settings={"vectors": str(tmp_path / "glove")})


def test_words_of_one_topic_start_near_each_other(monkeypatch):
    monkeypatch.setattr(loop, "train", lambda network, *_: network.eval())
    tagger = quick.train(PAPERS, method="transformer", use=[])._tagger
    keys = hash_strings([f"w{topic}x{word}" for word in range(2) for topic in range(6)])
    tokens = [FIRST_TOKEN + tagger.lexicon.keys.tolist().index(key) for key in keys]
    firsts, seconds = torch.nn.functional.normalize(tagger.network.embeddings[tokens]).chunk(2)
    assert (firsts @ seconds.T).argmax(dim=1).tolist() == list(range(6))


@pytest.mark.parametrize(("batch_size", "epochs"), [(1, 4), (3, 6), (128, 25)])
def test_a_small_corpus_gets_more_epochs(monkeypatch, batch_size, epochs):
    given = []
    monkeypatch.setattr(loop, "train", lambda network, task, settings, seed: given.append(settings))
    quick.train(PAPERS, method="transformer", settings={"epochs": 0, "batch_size": batch_size})
    assert given[0].epochs == epochs
