import subprocess
import sys

import numpy as np
import pytest
from scipy.special import logit

import papertag
from papertag import Corpus, Label, Paper, Vocabulary
from tests import planted, quick

MEDICINE = [
    Label("disease", "Disease"),
    Label("lung", "Lung Neoplasms", synonyms=["Lung Cancer"], parents=["disease"]),
    Label("gout", "Gout", description="Arthritis from uric acid crystals", parents=["disease"]),
    Label("organ", "Lung"),
    Label("smoke", "Smoking", names={"de": "Rauchen"}),
]


def plain(labels, papers=(), **settings):
    return papertag.train(papers, Vocabulary(labels), settings=settings)


def scores(model, title, abstract=None, **options):
    return {
        tag.id: tag.score for tag in model.tag([Paper("1", title, abstract)], **options)[0].tags
    }


def best(model, title):
    return next(iter(scores(model, title)))


@pytest.fixture(scope="module")
def medicine():
    return plain(MEDICINE)


@pytest.fixture(scope="module")
def neural():
    return papertag.train((), planted.vocabulary(), encoder=quick.encoder())


@pytest.mark.parametrize(
    ("title", "label"),
    [
        ("Neoplasms of the lung", "lung"),
        ("Lung cancer in miners", "lung"),
        ("Uric acid and arthritis", "gout"),
        ("Rauchen im Alter", "smoke"),
    ],
)
def test_names_synonyms_translations_and_descriptions_find_labels(medicine, title, label):
    assert best(medicine, title) == label


def test_a_name_inside_a_longer_one_counts_less(medicine):
    assert scores(medicine, "Lung cancer")["organ"] < scores(medicine, "Lung volume")["organ"]


def test_a_name_that_is_part_of_many_others_counts_less():
    kinds = [Label(str(n), f"kind{n} cell") for n in range(20)]
    found = scores(plain([Label("cell"), Label("axon"), *kinds]), "cell, axon")
    assert found["cell"] < found["axon"]


def test_a_likely_label_lifts_its_parent_and_is_the_reason(medicine):
    tags = {tag.id: tag for tag in medicine.tag([Paper("1", "Gout")], explain=True)[0].tags}
    (reason,) = tags["disease"].evidence
    assert (reason.source, reason.items, reason.ids) == ("related", ["Gout"], ["gout"])


def test_the_language_picks_the_stemmer():
    labels, paper = [Label("book", "Buch")], Paper("1", "Alte Bücher")
    (tag,) = plain(labels, language="german").tag([paper], explain=True)[0].tags
    assert ("name", ["bücher"]) in [(reason.source, reason.items) for reason in tag.evidence]
    assert scores(plain(labels), paper.title)["book"] < tag.score


def test_untagged_papers_demote_a_name_that_is_used_in_passing():
    labels = [Label("result"), Label("quasar")]
    papers = [Paper(str(n), f"t{n}", f"a{n} result") for n in range(180)]
    papers += [Paper(f"q{n}", f"quasar t{n}", f"quasar a{n}") for n in range(20)]

    def lead(model):
        found = scores(model, None, "result quasar")
        return logit(found["quasar"]) - logit(found["result"])

    assert lead(plain(labels, papers)) > max(lead(plain(labels)), 0) + 0.3


def test_similar_papers_tag_a_paper_that_names_nothing_but_are_not_the_paper_itself():
    papers, unnamed = planted.corpus(240, named=True), planted.corpus(30, seed=1)
    settings = {"examples": 200, "encoder": "none"}
    model = papertag.train(
        papers, planted.vocabulary(), method="zeroshot", settings=settings, cite_papers=True
    )
    assert planted.accuracy(plain(planted.vocabulary()), unnamed) == 0
    assert planted.accuracy(model, unnamed, levels=[2]) > 0.8
    titles = {paper.id: paper.title for paper in papers}
    for paper in model.tag(papers[:20], top=1, explain=True, levels=[2]):
        (reason,) = [found for found in paper.tags[0].evidence if found.source == "untagged"]
        assert paper.id not in reason.ids
        assert reason.items == [titles[paper_id] for paper_id in reason.ids]


@pytest.mark.parametrize("seed", range(3))
def test_batches_filters_and_explaining_change_no_score(seed):
    random = np.random.default_rng(seed)

    def text(length):
        return " ".join(f"word{n}" for n in random.integers(60, size=length))

    labels = [Label(str(n), text(1 + n % 3), parents=[str(n // 4)][:n]) for n in range(80)]
    papers = Corpus(Paper(str(n), text(n % 5), text(n % 20)) for n in range(200))
    model, hidden = plain(labels, papers), [str(n) for n in range(0, 80, 2)]
    for paper, among in zip(papers[:12], model.tag(papers[:12], explain=True), strict=True):
        every = scores(model, paper.title, paper.abstract, top=80)
        assert all(tag.score == every[tag.id] for tag in among.tags)
        filtered = scores(model, paper.title, paper.abstract, exclude=hidden)
        assert filtered.items() <= every.items()
        assert not filtered.keys() & set(hidden)
        quoted = [
            e for tag in among.tags for e in tag.evidence if e.source in ("name", "description")
        ]
        assert all(item in f"{paper.title} {paper.abstract}" for e in quoted for item in e.items)


def test_a_filter_reaches_labels_beyond_the_usual_candidates():
    labels = [Label(str(n), f"botany filler{n % 30}") for n in range(60)]
    vocabulary = Vocabulary([*labels, Label("far", "w1x1 w2x2 w3x3 w4x4")])
    model = papertag.train((), vocabulary, encoder=quick.encoder())
    assert "far" not in scores(model, "botany", top=40)
    assert list(scores(model, "botany", branches=["far"])) == ["far"]


def test_under_a_filter_fewer_tags_are_the_first_of_the_usual_ten():
    random = np.random.default_rng(0)

    def text(length):
        return " ".join(f"word{n}" for n in random.integers(60, size=length))

    model = plain([Label(str(n), text(2 + n % 3), description=text(n % 9)) for n in range(300)])
    papers = [Paper(str(n), None, text(12)) for n in range(30)]
    hidden = [str(n) for n in range(300) if n % 10]
    usual = [paper.tags for paper in model.tag(papers, exclude=hidden)]
    for top in (1, 3):
        found = [paper.tags for paper in model.tag(papers, top=top, exclude=hidden)]
        assert found == [tags[:top] for tags in usual]


def test_the_encoder_finds_a_label_that_shares_no_word(neural):
    (tag,) = neural.tag([Paper("1", "w0x1")], top=1, explain=True, levels=[2])[0].tags
    assert tag.evidence[0].source == "meaning"


def test_a_release_encodes_only_new_and_renamed_labels(neural, monkeypatch, tmp_path):
    from papertag.neural.text_encoder import TextEncoder

    encoded, vectors = [], TextEncoder.vectors
    monkeypatch.setattr(
        TextEncoder, "vectors", lambda *given: encoded.extend(given[1]) or vectors(*given)
    )
    labels = [*planted.vocabulary(), Label("new", "w1x1")]
    labels[1].name = "w0x0"
    neural.update(Vocabulary(labels))[0].save(tmp_path / "model")
    updated = papertag.load(tmp_path / "model")
    assert encoded == ["w0x0", "w1x1"]
    fresh = papertag.train((), Vocabulary(labels), encoder=quick.encoder())
    assert scores(updated, "w1x1 w0x0") == pytest.approx(scores(fresh, "w1x1 w0x0"), abs=1e-3)
    assert best(updated, "w1x1") == "new"


@pytest.mark.parametrize("labels", [None, []])
def test_auto_without_labels_is_zeroshot_and_says_so(caplog, labels, medicine):
    model = papertag.train([Paper("1", "Gout", labels=labels)], Vocabulary(MEDICINE))
    info = model.info()
    assert (info["method"], info["calibrated"], info["untagged_papers"]) == ("zeroshot", False, 1)
    assert info["calibration"] == {"papers": 0, "margin": pytest.approx(0.15, abs=0.1)}
    assert "No paper has labels, so only their texts are learnt from" in caplog.text


def test_a_described_label_is_found_by_its_whole_text():
    topics = {
        "rocks": ("Geological and Geochemical Analysis", "zircon; tectonics; mantle evolution"),
        "bees": ("Insect and Pesticide Research", "honey bees; pollination; neonicotinoids"),
    }
    model = plain(
        Label(key, name, synonyms=words.split("; "), description=f"This cluster covers {words}.")
        for key, (name, words) in topics.items()
    )
    assert best(model, "How the mantle moves, as told by zircons") == "rocks"
    assert best(model, "A bee's honey") == "bees"


def test_the_language_comes_from_the_papers_and_else_from_the_vocabulary():
    labels = [Label("book", "Buch", names={"de": "Buch"})]
    assert plain(labels).info()["languages"] == ["german"]
    assert plain(labels, language="fr").info()["languages"] == ["french"]
    papers = [Paper(str(n), f"Böcker {n}", language="sv") for n in range(30)]
    assert plain(labels, papers).info()["languages"] == ["swedish", "german"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Sand casting", []),
        ("A DEM of Mars", ["dem"]),
        ("We study the lung. Cancer is rare.", []),
        ("Templates in C++", ["cpp"]),
        ("海上的风", []),
        ("上海的风", ["shanghai"]),
    ],
)
def test_which_names_are_found_whole(text, named):
    names = {"die": "Die casting", "dem": "DEM", "lung": "Lung cancer", "c": "C", "cpp": "C++"}
    model = plain([*map(Label, names, names.values()), Label("shanghai", "上海")])
    batch = model._tagger.vectorizer.analyze(Corpus([Paper("1", text)]), model.options)
    labels = batch.vectorizer.names.labels.take(batch.text.mentions.phrases).columns
    assert [list(model.vocabulary)[label].id for label in labels] == named


WITHOUT_TORCH = """
import sys
import papertag
from papertag.cli import main

papertag.train((), papertag.read_vocabulary("labels.tsv"))
assert "torch" not in sys.modules
sys.modules["torch"] = None  # as if it were not installed
for command in ["train --vocab labels.tsv --out plain", "tag neural papers.jsonl"]:
    sys.argv = ["papertag", *command.split()]
    try:
        main()
    except SystemExit as stop:
        print(stop.code or 0)
"""


@pytest.mark.slow
def test_without_torch_a_vocabulary_is_enough_and_an_encoder_is_asked_for(neural, tmp_path):
    neural.save(tmp_path / "neural")
    (tmp_path / "labels.tsv").write_text("id\tname\ng\tGout\n")
    (tmp_path / "papers.jsonl").write_text('{"id": "1", "title": "Gout"}\n')
    command = [sys.executable, "-c", WITHOUT_TORCH]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert [code != "0" for code in done.stdout.split()] == [False, True], done.stderr
    assert "neural method needs the 'neural' extra" in " ".join(done.stderr.split())
    model = papertag.load(tmp_path / "plain")
    assert (model.info()["settings"]["encoder"], best(model, "Gout")) == ("none", "g")
