import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import papertag
from papertag import Corpus, Entity, Label, Paper, PapertagError, Vocabulary
from papertag.encoders import origin
from papertag.neural.oagbert import checkpoint
from papertag.neural.oagbert.layout import SpanType
from papertag.sparse.rows import Rows
from papertag.storage import model_file
from papertag.tagging.published.oagbert import NameMatcher, rerank
from tests import planted, tiny

PAPERS, NEW = planted.corpus(300), planted.corpus(60, seed=1)
BOTANY = replace(NEW[0], title=f"{NEW[0].title} Botany")


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return tiny.bert(tmp_path_factory.mktemp("bert"))


def train(encoder, papers=PAPERS, use=None, **settings):
    options = {"method": "oagbert", "encoder": encoder, "use": use, "settings": settings}
    return papertag.train(papers, planted.vocabulary(), **options)


@pytest.fixture(scope="module")
def model(bert):
    return train(bert)


def ids(model, paper, **options):
    return [tag.id for tag in model.tag([paper], **options)[0].tags]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("A particle", []),
        ("State of the ART.", [0]),
        ("network of neural cells", []),
        ("neural networks", []),
        ("A Neural-Network for art", [0, 1]),
        ("Cancer of lung", [2]),
        ("lung neoplasms and Lungentumoren", [2]),
        ("Lungentumoren", [2]),
        ("bora", [3]),
        ("deep learning", [4]),
        (None, []),
    ],
)
def test_what_counts_as_a_match(text, found):
    lung = {"synonyms": ["cancer of lung", "?"], "names": {"de": "Lungentumoren"}}
    labels = [Label("a", "Art"), Label("b", "neural network"), Label("c", "Lung Neoplasms", **lung)]
    matcher = NameMatcher(Vocabulary([*labels, Label("d", "Bora Bora"), Label("Deep learning")]))
    assert matcher.find(Corpus([Paper("1", abstract=text)])).columns.tolist() == found


def test_a_match_outranks_any_score_but_only_within_the_shortlist():
    scores = np.linspace(0.99, 0, 101, dtype=np.float32)
    tags = Rows.from_padded(np.arange(101)[None], scores[None], 501)
    named = Rows.from_padded(np.array([[50, 99, 100, 500]]), np.ones((1, 4)), 501)
    assert scores[99] == pytest.approx(0.01, abs=1e-3)
    short = rerank(tags, named, shortlist_only=True)
    assert short.columns.tolist() == [50, 99, *range(50), *range(51, 99), 100]
    whole = rerank(tags, named, shortlist_only=False)
    assert whole.columns[:5].tolist() == [50, 99, 100, 500, 0]
    assert whole.values[:5] == pytest.approx([0.7475, 0.505, 0.5, 0.5, 0.495], abs=1e-4)


def test_the_three_kinds_of_reranking(bert, model):
    unseen = replace(BOTANY, abstract="natural science")
    assert ids(train(bert, rerank="off"), unseen, top=1) == ["T0"]
    assert ids(model, BOTANY, top=2) == ["T1", "T0"]
    assert ids(model, BOTANY, top=1) == ["T1"]
    assert "science" not in ids(model, unseen)
    everything = train(bert, rerank="all")
    assert ids(everything, unseen, top=2) == ["T1", "science"]
    assert not {"T1", "science"} & set(ids(everything, unseen, exclude=["T1", "science"]))


def test_a_new_release_brings_its_names(model):
    updated, _ = model.update(planted.vocabulary(["astronomy", "plants", "botany"]))
    assert ids(updated, BOTANY, top=1) == ["T2"]


@pytest.mark.parametrize("kind", ["venue", "authors"])
def test_metadata_counts_beside_a_long_abstract(bert, kind):
    def corpus(size, seed):
        papers = planted.corpus(size, seed=seed, signal=[kind])
        return [replace(paper, title=None, abstract="filler0 " * 99) for paper in papers]

    old, new = corpus(300, 0), corpus(60, 1)
    options = {"length": 8, "centre": True, "cost": 10}
    assert planted.accuracy(train(bert, old, [kind], **options), new) > 0.9
    assert planted.accuracy(train(bert, old, [], **options), new) < 0.4
    assert planted.accuracy(train(bert, old, [kind], metadata_room=0, **options), new) < 0.4


def test_it_learns_and_the_encoder_stays_frozen(bert, monkeypatch):
    loaded, load = [], checkpoint.load

    def load_and_keep(encoder_origin):
        loaded.append(load(encoder_origin))
        return loaded[-1]

    monkeypatch.setattr(checkpoint, "load", load_and_keep)
    assert planted.accuracy(train(bert, adapt_papers=0), NEW) > 0.95
    before = load(origin.Origin.of_folder(bert)).network.state_dict()
    assert loaded
    for encoder in loaded:
        for name, weight in encoder.network.state_dict().items():
            assert torch.equal(weight, before[name])


def test_unknown_words_are_no_evidence(bert, model):
    assert ids(model, Paper("1")) == ids(model, Paper("2", "zzz")) == []
    with pytest.raises(PapertagError, match="a word that the encoder knows"):
        train(bert, [Paper("1", "zzz", labels=["T0"])])


@pytest.mark.parametrize("use", [None, []])
def test_a_folder_is_stored_whole(bert, tmp_path, use):
    model = train(folder := shutil.copytree(bert, tmp_path / "gone"), use=use, centre=True)
    model.save(tmp_path / "model")
    shutil.rmtree(folder)
    for copy in (papertag.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert list(copy.tag(NEW)) == list(model.tag(NEW))


def test_a_hub_encoder_is_stored_by_name_and_revision(bert, tmp_path, monkeypatch):
    asked, model = [], train(bert, use=[])

    def download(name, revision):
        asked.append((name, revision))
        return bert

    monkeypatch.setattr(origin, "_download", download)
    train("some/bert", use=[]).save(tmp_path / "model")
    stored = model_file.read_state(tmp_path / "model")["tagger"]["encoder"]
    assert stored.items() >= {"name": "some/bert", "revision": bert.name, "files": []}.items()
    assert list(papertag.load(tmp_path / "model").tag(NEW)) == list(model.tag(NEW))
    assert asked[-1] == ("some/bert", bert.name)


def test_a_damaged_encoder_in_a_model_is_reported(model, tmp_path):
    model.save(path := tmp_path / "model")
    state = model_file.read_state(path)
    files = state["tagger"]["encoder"]
    for number in map(str, range(len(files["files"]))):
        sound, files[number] = files[number], np.full_like(files[number], 255)
        model_file.write_state(path, state)
        with pytest.raises(PapertagError, match=r"the encoder .* is damaged"):
            papertag.load(path)
        files[number] = sound


def test_a_plain_encoder_is_adapted_so_that_names_which_it_cannot_spell_count(bert):
    def with_unknown_names(papers):
        return [
            replace(paper, authors=[Entity(f"id-{one.id}", "Zzz") for one in paper.authors])
            for paper in papers
        ]

    training = with_unknown_names(PAPERS)
    new = with_unknown_names(replace(paper, title="filler0", abstract=None) for paper in NEW)
    adapted, plain = (train(bert, training, ["authors"], adapt_papers=count) for count in (300, 0))
    assert planted.accuracy(plain, new) < 0.4 < 0.9 < planted.accuracy(adapted, new)
    before, after = (model._tagger._loaded_encoder for model in (plain, adapted))
    assert after.knows_entities and not before.knows_entities
    assert not after.network.types[SpanType.AUTHOR].equal(after.network.types[SpanType.TEXT])
    assert all(map(torch.equal, *(one.network.blocks.parameters() for one in (before, after))))
    assert "id-" not in after.tokenizer.to_str()
