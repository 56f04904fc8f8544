"""The model around every tagger: its options, its privacy, and the files that releases wrote."""

import inspect
import lzma
from pathlib import Path

import pytest

import papertag
from papertag.storage.model_file import FORMAT_VERSION
from papertag.tagging.base import METHODS
from papertag.tagging.options import TagOptions
from tests import planted

RELEASED_FOLDER = Path(__file__).with_name("released")
RELEASED_MODELS = {
    path.name.partition(".")[0]: path for path in sorted(RELEASED_FOLDER.glob("*.papertag.xz"))
}


def scores_of(paper):
    return {(tag.id, tag.name): tag.score for tag in paper.tags}


def test_each_method_has_a_model_of_the_current_format():
    assert {f"{method}-{FORMAT_VERSION}" for method in METHODS} <= set(RELEASED_MODELS)


def test_the_first_zeroshot_model_is_ranked_by_the_prior_and_no_worse(tmp_path):
    (tmp_path / "model").write_bytes(lzma.decompress(RELEASED_MODELS["zeroshot-1"].read_bytes()))
    model = papertag.load(tmp_path / "model")
    assert model.info()["untagged_papers"] == 240
    assert model.info()["settings"]["encoder"] == "bert"
    assert planted.accuracy(model, planted.corpus(60, seed=1, named=True), levels=[2]) > 0.95
    # These name no label, so only the untagged papers that the file kept can beat chance, 1 in 6.
    assert planted.accuracy(model, planted.corpus(60, seed=1), levels=[2]) > 0.3
    tagged = model.tag(papertag.read_papers(RELEASED_FOLDER / "papers.jsonl"))
    kept = papertag.read_tags(RELEASED_FOLDER / "zeroshot-1.jsonl")
    assert [bool(paper.tags) for paper in tagged] == [bool(paper.tags) for paper in kept]


@pytest.mark.parametrize("name", [name for name in RELEASED_MODELS if name != "zeroshot-1"])
def test_a_released_model_still_gives_its_tags(name, tmp_path):
    (tmp_path / name).write_bytes(lzma.decompress(RELEASED_MODELS[name].read_bytes()))
    tagged = papertag.load(tmp_path / name).tag(
        papertag.read_papers(RELEASED_FOLDER / "papers.jsonl")
    )
    for got, kept in zip(
        tagged, papertag.read_tags(RELEASED_FOLDER / f"{name}.jsonl"), strict=True
    ):
        assert scores_of(got) == pytest.approx(scores_of(kept), abs=1e-4)


PAPERS, NEW = planted.corpus(240, named=True), planted.corpus(20, seed=1)


def cited_ids(model):
    tags = [tag for paper in model.tag(NEW, explain=True) for tag in paper.tags]
    reasons = [
        reason
        for tag in tags
        for reason in tag.evidence
        if reason.source in ("similar", "untagged")
    ]
    assert reasons
    ids = {paper_id for reason in reasons for paper_id in reason.ids}
    if not ids:
        assert {text for reason in reasons for text in reason.items} == {
            "training papers with this label"
        }
    return ids


@pytest.mark.parametrize("method", ["auto", "zeroshot"])
@pytest.mark.parametrize("cite_papers", [False, True])
def test_a_new_model_cites_papers_only_if_trained_to(method, cite_papers, tmp_path):
    options = {"method": method, "use": (), "cite_papers": cite_papers}
    papertag.train(PAPERS, planted.vocabulary(), **options).save(tmp_path / "model")
    for asked in (False, True):
        assert bool(cited_ids(papertag.load(tmp_path / "model", cite_papers=asked))) == cite_papers


@pytest.mark.parametrize("method", ["auto", "zeroshot"])
def test_a_format_1_model_keeps_its_papers_and_hides_them(method, tmp_path):
    released = RELEASED_MODELS[f"{method}-1"]
    path = tmp_path / "model"
    path.write_bytes(lzma.decompress(released.read_bytes()))
    papertag.load(path).save(path)
    assert not cited_ids(papertag.load(path))
    assert (
        set() < cited_ids(papertag.load(path, cite_papers=True)) <= {paper.id for paper in PAPERS}
    )


@pytest.mark.parametrize("method", ["auto", "zeroshot"])
def test_a_model_adapted_from_format_1_holds_none_of_its_titles(method, tmp_path):
    path = tmp_path / "model"
    path.write_bytes(lzma.decompress(RELEASED_MODELS[f"{method}-1"].read_bytes()))
    title = b"studies of botany"
    assert title in path.read_bytes()
    papertag.train(NEW, start=papertag.load(path)).save(path)
    assert title not in path.read_bytes()
    assert planted.accuracy(papertag.load(path), planted.corpus(30, seed=2)) > 0.9


@pytest.fixture(scope="module")
def model():
    return papertag.train(PAPERS, planted.vocabulary(), method="parabel")


@pytest.mark.parametrize("method", ["tag", "stream"])
def test_the_signature_shows_every_option_with_its_default(model, method):
    parameters = dict(inspect.signature(getattr(model, method)).parameters)
    del parameters["papers"]
    assert {name: option.default for name, option in parameters.items()} == TagOptions().to_dict()
    assert all(f" {name}: " in papertag.Model.tag.__doc__ for name in parameters)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "top must be 1 or more"),
        ({"top": 2.5}, "top must be a whole number, not 2.5"),
        ({"min_score": "high"}, "from 0 to 1, not .high."),
        ({"min_score": 50}, "from 0 to 1, not 50"),
        ({"min_score": 0.5, "precision": 0.8}, "not both"),
        ({"precision": 0.8}, "not calibrated"),
        ({"branches": ["nowhere"]}, "no label with the id or name 'nowhere'"),
    ],
)
def test_a_bad_option_is_refused_before_any_paper_is_read(model, options, message):
    with pytest.raises(papertag.PapertagError, match=message):
        model.stream(NEW, **options)


def test_one_label_or_level_needs_no_list(model):
    alone = model.tag(papers=NEW, exclude="T0", levels=2)
    assert list(alone) == list(model.tag(NEW, exclude=["T0"], levels=[2]))
