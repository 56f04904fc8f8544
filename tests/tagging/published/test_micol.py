import logging
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import papertag
from papertag import Corpus, Label, Paper, PapertagError, Vocabulary
from papertag.data.corpus import METADATA
from papertag.encoders.origin import Origin
from papertag.neural import loop
from papertag.neural.text_encoder import TextEncoder
from papertag.storage import model_file
from papertag.storage.migrations import published as migration
from papertag.tagging.base import TrainingOptions
from papertag.tagging.published.micol import MicolSettings, draw_examples
from papertag.tagging.published.micol_scorers import (
    BiEncoder,
    CrossEncoder,
    join_pair,
    train_scorer,
)
from tests import planted, quick

PAPERS = planted.corpus(240, named=True)
# Each of these names every label, so retrieval cannot tell which is right.
ALL_NAMED = Corpus(
    replace(paper, abstract=" ".join(planted.TOPICS)) for paper in planted.corpus(60, seed=1)
)
VOCABULARY = Vocabulary(
    Label(f"T{n}", name, description=f"w{n}x0 w{n}x1 w{n}x2" if n else None)
    for n, name in enumerate(planted.TOPICS)
)


def train(papers=PAPERS, vocabulary=VOCABULARY, use=None, **settings):
    return quick.train(papers, vocabulary, method="micol", use=use, settings=settings)


def training_options(**settings):
    return TrainingOptions("micol", MicolSettings(**settings), METADATA, 0)


def tags(model, title, **options):
    return {tag.id: tag.score for tag in model.tag([Paper("1", title)], **options)[0].tags}


@pytest.fixture
def encoder():
    return TextEncoder.load(Origin.find(quick.encoder()))


def test_with_equal_scores_the_losses_are_those_of_chance(encoder):
    same = encoder.model.tokenize(["botany"] * 5, 8)
    cross = CrossEncoder(encoder, np.ones(64, np.float32))
    assert BiEncoder(encoder, encoder.model.network).loss(same, same).item() == pytest.approx(
        math.log(5), 1e-4
    )
    assert cross.loss(same, same, same).item() == pytest.approx(math.log(2), 1e-4)


def test_the_bi_encoders_loss_runs_from_anchor_to_positive(encoder):
    anchors, positives = ["w0x1 w0x2", "w1x1", "botany"], ["w0x1", "ecology w1x1", "w0x1 w3x3"]
    odds = np.exp(encoder.vectors(anchors, 8) @ encoder.vectors(positives, 8).T / 0.05)
    scorer = BiEncoder(encoder, encoder.model.network)
    loss = scorer.loss(scorer.tokenize(anchors, 8), scorer.tokenize(positives, 8))
    assert loss.item() == pytest.approx(-np.log(odds.diagonal() / odds.sum(1)).mean(), 1e-3)


def test_the_cross_encoder_reads_a_pair_as_the_tokenizer_would_and_prefers_positives(encoder):
    cross = CrossEncoder(encoder, np.linspace(-1, 1, 64, dtype=np.float32))
    texts = ["w0x1 w0x2", "botany", "w5x5", "w1x1 " * 99]
    anchor, positive, negative, long = cross.tokenize(texts, 99)
    joined = join_pair(anchor, positive)
    [expected] = encoder.model.tokenize([("w0x1 w0x2", "botany")], 64)
    assert joined.ids.tolist() == expected.ids.tolist()
    assert joined.segments.tolist() == expected.segments.tolist()
    scores = cross.scores([anchor, anchor, long], [positive, negative, long])
    positive_odds, negative_odds, _ = scores / (1 - scores)
    loss = cross.loss([anchor], [positive], [negative]).item()
    assert loss == pytest.approx(-math.log(positive_odds / (positive_odds + negative_odds)), 1e-3)


def test_training_on_pairs_beats_the_untrained_encoder():
    plain = planted.vocabulary()  # only pairs can tie the papers' words to these names
    trained = train(vocabulary=plain, learning_rate=0.002, epochs=6, pairs=300)
    assert planted.accuracy(train(PAPERS, plain, scorer="untrained"), ALL_NAMED) < 0.5
    assert planted.accuracy(trained, ALL_NAMED) > 0.9


def test_the_lowest_loss_on_held_out_pairs_picks_the_weights(encoder, monkeypatch):
    scorer = BiEncoder(encoder, encoder.model.network)
    trained_on, validated_on, held_out_losses = set(), set(), []

    def recording_loss(anchors, positives):
        loss = BiEncoder.loss(scorer, anchors, positives)
        if scorer.training:
            trained_on.update(map(id, anchors))
        else:
            validated_on.update(map(id, anchors))
            held_out_losses.append(loss.item())
        return loss

    def ruinous_from_step_3(trainer):
        return 1 if trainer.state.step < 3 else 1000

    monkeypatch.setattr(scorer, "loss", recording_loss)
    monkeypatch.setattr(loop._Trainer, "_schedule", ruinous_from_step_3)
    options = training_options(
        pairs=100, epochs=2, check_every=1, learning_rate=0.001, mixed_precision=False
    )
    examples = draw_examples(PAPERS, options)
    train_scorer(scorer, examples, options)
    assert (len(trained_on), len(validated_on - trained_on)) == (90, 10)
    assert min(held_out_losses) < held_out_losses[-1]
    held_out = {role: scorer.tokenize(texts[90:], 128) for role, texts in examples.items()}
    with torch.no_grad():
        final_loss = BiEncoder.loss(scorer, **held_out)
    assert final_loss.item() == pytest.approx(min(held_out_losses), 1e-4)


def test_a_cross_encoder_gets_the_texts_of_an_anchor_a_positive_and_a_negative(caplog):
    papers = [Paper("1", "w0x0", references=["2", "4"]), Paper("2", "botany w1x1", "a_b")]
    papers = Corpus([*papers, Paper("3", abstract="w3x3"), Paper("4")])
    with caplog.at_level(logging.WARNING):
        examples = draw_examples(papers, training_options(scorer="cross", patterns="pr"))
    assert examples == {
        "anchors": ["w0x0"],
        "positives": ["botany w1x1 a b"],
        "negatives": ["w3x3"],
    }
    assert "Left out 1 paper without title or abstract" in caplog.text


def test_retrieval_keeps_all_names_and_fills_up_with_allowed_labels_by_bm25():
    model = train(PAPERS, scorer="none", candidates=2)
    title = "astronomy w1x0 w1x1 w1x2 w2x0 w2x1 w3x0"
    assert list(tags(model, title)) == ["T0", "T1"]
    assert list(tags(model, title, exclude=["T0", "T1"])) == ["T2", "T3"]
    assert set(tags(model, f"{title} ecology forestry")) == {"T0", "T4", "T5"}


def test_the_cosine_alone_ranks_and_no_label_is_encoded_while_tagging(encoder, monkeypatch):
    model, title = train(PAPERS, scorer="untrained"), "astronomy w1x0 w1x1 w1x2"
    paper, *labels = encoder.vectors([title, "astronomy", "botany. w1x0 w1x1 w1x2"], 128)
    read, vectors = [], TextEncoder.vectors

    def recording_vectors(self, texts, *arguments):
        read.extend(texts)
        return vectors(self, texts, *arguments)

    monkeypatch.setattr(TextEncoder, "vectors", recording_vectors)
    found = tags(model, title)
    assert list(found) == ["T1", "T0"]
    assert [found["T0"], found["T1"]] == pytest.approx((1 + labels @ paper) / 2, abs=1e-3)
    assert read == [title]


@pytest.mark.parametrize("scorer", ["bi", "cross", "untrained", "none"])
def test_a_new_release_scores_as_if_it_had_been_there_from_the_start(scorer, tmp_path):
    release = Vocabulary([*list(VOCABULARY)[:5], Label("T5", "science"), Label("new", "natural")])
    settings, title = {"scorer": scorer, "pairs": 20, "epochs": 1}, "natural science botany"
    train(**settings).update(release)[0].save(tmp_path / "model")
    found = tags(papertag.load(tmp_path / "model"), title)
    assert set(found) == {"T1", "T5", "new"}
    assert found == pytest.approx(tags(train(vocabulary=release, **settings), title), abs=1e-3)


@pytest.mark.parametrize("scorer", ["cross", "untrained", "none"])
def test_the_one_array_of_format_1_becomes_the_part_that_its_scorer_has(scorer, tmp_path):
    model = train(scorer=scorer, pairs=20, epochs=1, language="english")
    model.save(tmp_path / "model")
    state = model_file.read_state(tmp_path / "model")
    tagger = state["tagger"]
    if scorer == "none":
        state["tagger"] = {}
    else:
        vectors = tagger["head"][None] if scorer == "cross" else tagger["label_vectors"]
        state["tagger"] = {"encoder": tagger["encoder"], "vectors": vectors}
    migration.from_format_1(state, "model")
    model_file.write_state(tmp_path / "model", state)
    assert list(papertag.load(tmp_path / "model").tag(ALL_NAMED)) == list(model.tag(ALL_NAMED))


@pytest.mark.parametrize(
    ("papers", "options", "message"),
    [
        ((), {}, "at least 3 papers .* there are 0"),
        (PAPERS, {"patterns": "PRP+PXP"}, "one of PR, PC, .* not 'PRP\\+PXP'"),
        (
            PAPERS,
            {"patterns": "PRP+PR"},
            "no pairs for .* PR. .*: PAP, PVP, PRP, PAAP, PAVP, PRRP$",
        ),
        (PAPERS, {"use": ["venue"]}, "PRP needs references, .* leaves out. .*: PVP$"),
        (PAPERS[:6], {}, "no pairs for the pattern PRP, and no other has any"),
    ],
)
def test_it_says_why_it_cannot_train(papers, options, message):
    with pytest.raises(PapertagError, match=message):
        train(papers, **options)


@pytest.mark.parametrize(("protect_start", "changed_layers"), [(True, {"1"}), (False, {"0", "1"})])
def test_of_a_sentence_encoder_only_the_last_layer_learns(
    encoder, tmp_path, protect_start, changed_layers
):
    folder = shutil.copytree(quick.encoder(), tmp_path / "encoder")
    (folder / "papertag.json").write_text('{"pooling": "mean"}')
    settings = {"protect_start": protect_start}
    model = quick.train(PAPERS, VOCABULARY, method="micol", encoder=folder, settings=settings)
    before = encoder.model.network.encoder.layer.state_dict()
    after = model._tagger._loaded_encoder.model.network.encoder.layer.state_dict()
    assert {name[0] for name in before if not before[name].equal(after[name])} == changed_layers
