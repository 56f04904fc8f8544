from dataclasses import replace

import numpy as np
import pytest
import torch

import papertag
from papertag.neural.masking import IGNORED
from papertag.neural.oagbert import adaptation
from papertag.neural.oagbert.adaptation import mask_layout
from papertag.neural.oagbert.layout import Batch, Entities, Layout, LayoutSettings, SpanType
from tests import planted, quick, tiny
from tests.neural.oagbert.folders import load

PAPERS, UNSEEN = planted.corpus(300), planted.corpus(60, seed=1)
MASK = tiny.PIECES.index("[MASK]")


def adapt(papers, out, **settings):
    papertag.train_encoder(
        papers, out, recipe="oagbert", encoder=quick.encoder(), settings=settings
    )
    return out


def test_entity_masks_are_unbroken_runs_inside_one_entity():
    word, entity_lengths = 5, [1, 3, 4, 7, 30]
    entities = [(SpanType.AUTHOR, [6] * length) for length in entity_lengths]
    layout = Layout.of([(SpanType.TEXT, [word] * 40), *entities], 512)
    random = np.random.default_rng(0)
    draws = [mask_layout(layout, MASK, 1000, random) for _ in range(2000)]
    tokens = np.array([masked.tokens for masked, _ in draws])
    targets = np.array([draw_targets for _, draw_targets in draws])
    is_hidden = targets != IGNORED
    assert (np.where(is_hidden, targets, tokens) == layout.tokens).all()
    for span, length in enumerate(entity_lengths, 1):
        hidden_in_span = is_hidden[:, layout.spans == span]
        runs = [np.flatnonzero(row) for row in hidden_in_span if row.any()]
        assert all(run[-1] - run[0] + 1 == len(run) for run in runs)
        assert {len(run) for run in runs} == set(range(min(4, length), min(10, length) + 1))
        assert hidden_in_span.mean() == pytest.approx(0.15, abs=0.025)
    assert (tokens[:, 40:][is_hidden[:, 40:]] == MASK).all()
    assert (is_hidden[:, :40].sum(axis=1) == 6).all()
    shown = tokens[:, :40][is_hidden[:, :40]]
    assert [(shown == MASK).mean(), (shown == word).mean()] == pytest.approx([0.8, 0.1], abs=0.02)


def test_it_learns_to_name_a_hidden_venue_and_the_result_tags(tmp_path):
    folder = adapt(PAPERS, tmp_path / "out", epochs=40, learning_rate=3e-3, entity_pieces=False)
    encoder = load(folder)
    network = encoder.network
    layouts = encoder.layouts(Entities.fit(PAPERS, ["venue"], 5).spans(UNSEEN), LayoutSettings())
    for layout in layouts:
        layout.tokens[-1] = MASK
    guesses = network.logits(network(Batch.of(layouts))[:, -1]).argmax(1).tolist()
    pairs = zip(guesses, UNSEEN, strict=True)
    assert sum(tiny.PIECES[guess][:2] == paper.venue.id[:2] for guess, paper in pairs) > 50
    assert network.config.trained_head
    assert not torch.equal(network.types[SpanType.VENUE], network.types[SpanType.AUTHOR])
    assert planted.accuracy(papertag.train(PAPERS, method="oagbert", encoder=folder), UNSEEN) > 0.95


def test_labels_are_read_only_if_asked_for_and_then_by_name(tmp_path):
    def weights(name, papers, **settings):
        return (adapt(papers, tmp_path / name, **settings) / "model.safetensors").read_bytes()

    names = {f"T{number}": name for number, name in enumerate(planted.TOPICS)}
    named = [replace(paper, extra={"label_names": names}) for paper in PAPERS[:40]]
    spelled = [replace(paper, labels=[names[paper.labels[0]]]) for paper in PAPERS[:40]]
    plain = weights("a", named)
    assert plain == weights("b", [replace(paper, labels=None) for paper in named])
    with_fields = weights("c", named, fields_of_study=True)
    assert plain != with_fields == weights("d", spelled, fields_of_study=True)


def test_only_so_many_entities_get_pieces_and_only_from_a_plain_encoder(tmp_path, monkeypatch):
    def added_pieces(folder):
        return load(folder).tokenizer.get_vocab_size() - len(tiny.PIECES)

    monkeypatch.setattr(adaptation, "_MOST_PIECES", 7)
    assert added_pieces(adapt(PAPERS[:60], tmp_path / "a", epochs=1)) == 7
    by_name = adapt(PAPERS[:60], tmp_path / "b", epochs=1, entity_pieces=False)
    papertag.train_encoder(PAPERS[:60], tmp_path / "c", recipe="oagbert", encoder=by_name)
    assert added_pieces(tmp_path / "c") == 0
