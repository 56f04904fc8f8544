import logging
from dataclasses import replace
from itertools import permutations

import numpy as np
import polars as pl
import pytest

import papertag
from papertag import Corpus, Label, Paper, PapertagError, Vocabulary
from papertag.retrieval.vectors import unit
from papertag.tagging.published import josh
from papertag.tagging.published.josh import JoshSettings
from papertag.tagging.published.josh_terms import LabelNames, Terms
from papertag.text.analyzer import Analyzer
from tests import planted

QUICK = {"width": 24, "passes": 3}
PAPERS = planted.corpus(300, named=True)


def taxonomy(*families):
    """A parent with no name in the papers above each family of planted topics."""
    tops = [Label(f"P{n}", f"unheard{n}") for n in range(len(families))]
    parents = {topic: f"P{n}" for n, family in enumerate(families) for topic in family}
    leaves = [Label(f"T{n}", name, parents=[parents[n]]) for n, name in enumerate(planted.TOPICS)]
    return Vocabulary(leaves + tops)


VOCABULARY = taxonomy([0, 1, 2], [3, 4, 5])


def embed(vocabulary=VOCABULARY, threads=1, **settings):
    return josh.embed(PAPERS, vocabulary, JoshSettings(**QUICK | settings), 0, threads)


def train(papers=PAPERS, vocabulary=VOCABULARY, **settings):
    return papertag.train(papers, vocabulary, method="josh", settings=QUICK | settings)


def stems(*texts):
    return Analyzer.of("english").words(pl.Series(texts)).stems


def test_names_and_collocations_are_joined_and_the_longest_goes_first():
    labels = [Label("a", "Neoplasms, Lung"), Label("b", "small lung neoplasm")]
    labels += [
        Label("c", "rare cell"),
        Label("d", "Cell zebra"),
        Label("e", "Cells and Carlo Monte"),
    ]
    labels += [Label("f", "cell", synonyms=["small rare"]), Label("g", "cell", retired=True)]
    texts = ["small lung neoplasms", "neoplasm of the lung", "Monte Carlo", "cell", "rare"] * 3
    texts += ["rare cell", *["lung", "neoplasm", "small"] * 40]
    names = LabelNames.of(Vocabulary(labels), Analyzer.of("english"))
    terms = Terms.fit([stems(*texts[:7]), stems(*texts[7:])], names, 3)

    def numbers(*phrases):
        return terms.look_up(stems(*phrases)).tolist()

    found = terms.find_in(
        stems("Small lung neoplasm, lung neoplasm zebra rare cell Monte", "Carlo")
    )
    assert found.keys.tolist() == numbers("small lung neoplasm", "lung neoplasm", "rare", "cell")
    seeds = [row.nonzero()[0].tolist() for row in terms.seeds(names).to_scipy().toarray()]
    expected = [["lung neoplasm"], ["small lung neoplasm"], ["rare", "cell"], []]
    expected += [["cell", "monte carlo"], ["cell"], []]
    assert seeds == [sorted(numbers(*phrases)) if phrases else [] for phrases in expected]


def test_children_end_nearer_their_parent_than_their_siblings():
    embedding = embed()
    vectors = embedding.label_vectors
    assert np.linalg.norm([*vectors, *embedding.term_vectors], axis=1) == pytest.approx(1, abs=1e-5)
    for parent, family in [(6, range(3)), (7, range(3, 6))]:
        for node, other in permutations(family, 2):
            assert vectors[node] @ vectors[parent] > vectors[node] @ vectors[other]


def test_rewiring_the_tree_moves_the_categories_and_threads_do_not():
    before = embed().label_vectors[:6]
    assert (embed(threads=3).label_vectors[:6] == before).all()
    assert np.abs(embed(taxonomy([0, 3], [1, 2, 4, 5])).label_vectors[:6] - before).max() > 0.01


@pytest.mark.parametrize("mining_epochs", [1, 2, 3])
def test_term_lists_grow_by_one_an_epoch_and_keep_their_seeds(mining_epochs):
    embedding = embed(epochs=2 + mining_epochs, passes=1)
    assert embedding.seeds.lengths.tolist() == [1] * 6 + [0] * 2
    assert (embedding.category_terms.lengths == embedding.seeds.lengths + mining_epochs).all()
    assert (
        embedding.category_terms.to_scipy()[embedding.seeds.rows, embedding.seeds.columns] == 1
    ).all()


@pytest.mark.parametrize("share", [0, 0.9])
def test_scores_are_a_softmax_summed_up_the_tree(share):
    model = train(parent_share=share, sharpness=3)
    tagger = model._tagger
    used = tagger.terms.look_up(stems("filler1", "filler1", "botany", "filler7"))
    paper = unit(tagger.idf[used] @ (tagger.term_vectors[used] - tagger.centre))
    expected = np.exp(3 * tagger.label_vectors @ paper)
    expected /= expected.sum()
    expected[6:] += share * expected[:6].reshape(2, 3).sum(axis=1)
    tagged = model.tag([Paper("1", "filler1 filler1 unknown botany", "filler7")], top=10**9)
    assert tagged.to_sparse().toarray()[0] == pytest.approx(expected, abs=1e-5)


def test_what_cannot_take_part_as_it_is_is_reported(caplog):
    labels = [replace(label, parents=[*label.parents, "P1"]) for label in list(VOCABULARY)[:2]]
    labels += [*list(VOCABULARY)[2:], Label("x", "xylology"), Label("old", "botany", retired=True)]
    with caplog.at_level(logging.INFO):
        model = train(vocabulary=Vocabulary(labels))
    assert "Left out 1 label with no name found 5 times or more in the papers: 'xyl" in caplog.text
    assert "Placed 2 labels by the labels below" in caplog.text
    assert "Kept only the first parent of 2 labels: 'astronomy', 'botany'" in caplog.text
    ids = [tag.id for tag in model.tag([Paper("1", "botany xylology")], top=20)[0].tags]
    assert (set(ids[:2]), len(ids)) == ({"T1", "P0"}, 8)


def test_a_new_label_is_placed_by_its_name_and_a_new_parent_by_its_children():
    old = list(planted.vocabulary(planted.TOPICS[:5]))
    model = train(vocabulary=Vocabulary(old))
    added = [Label("T5", "forestry", parents=["land"]), Label("land", "unheard")]
    updated, _ = model.update(Vocabulary(old + added))
    assert {tag.id for tag in updated.tag(PAPERS[5:6], top=2)[0].tags} == {"T5", "land"}


def test_starting_vectors_are_used_for_words_and_phrases(tmp_path):
    papers = Corpus(Paper(str(n), text) for n, text in enumerate(["botany", "Monte Carlo"] * 5))
    (path := tmp_path / "vectors.txt").write_text("botany 3 4\nzebra 1 1\nmonte_carlo 0 -2\n")
    settings = JoshSettings(width=2, vectors=str(path), learning_rate=0)
    embedding = josh.embed(papers, VOCABULARY, settings, 0, 1)
    vectors = embedding.term_vectors[embedding.terms.look_up(stems("botany", "monte carlo"))]
    assert vectors == pytest.approx(np.array([[0.6, 0.8], [0, -1]]), abs=1e-4)
    path.write_text("zebra 1 1\n")
    with pytest.raises(PapertagError, match="a vector for none of the papers' terms"):
        josh.embed(papers, VOCABULARY, settings, 0, 1)


@pytest.mark.parametrize(
    ("papers", "settings", "message"),
    [
        ([], {}, "none were given"),
        ([Paper("1")], {}, "no label has a name that is found 5 times"),
        (PAPERS, {"min_count": 1000}, "no label has a name that is found 1,000 times"),
        (PAPERS, {"epochs": 2}, r"text_epochs \(2\) must be below epochs \(2\)"),
    ],
)
def test_what_cannot_work_is_refused(papers, settings, message):
    with pytest.raises(PapertagError, match=message):
        train(papers, **settings)


def test_too_many_labels_and_terms_are_refused(monkeypatch):
    monkeypatch.setattr(josh, "_MAX_PAIRS", 100)
    with pytest.raises(
        PapertagError, match=r"8 labels times \d+ terms is past josh's limit of 100"
    ):
        train()


def test_terms_come_from_the_planted_topic_and_labels_play_no_part():
    found = papertag.find_topics(PAPERS, planted.vocabulary(), top=5, settings=QUICK, threads=1)
    for topic in range(6):
        assert [term[:3] for term in found[f"T{topic}"]] == [f"w{topic}x"] * 5
    stripped = (replace(paper, labels=None) for paper in PAPERS)
    again = papertag.find_topics(stripped, planted.vocabulary(), top=5, settings=QUICK, threads=3)
    assert again == found


def test_terms_have_their_commonest_spelling_and_are_no_labels_name():
    titles = ["Galaxies"] * 5 + ["galaxy", "stars", "orbit"] * 3 + ["Rings of\n\x1b|Saturn"] * 3
    papers = [Paper(str(number), title) for number, title in enumerate(titles)]
    labels = [Label("a", "Star"), Label("b", "Paths", synonyms=["orbits"]), Label("c", "Comet")]
    found = papertag.find_topics(papers, Vocabulary(labels), settings={"min_count": 3})
    assert {label: sorted(terms) for label, terms in found.items()} == {
        "a": ["galaxies", "rings of saturn"],
        "b": ["galaxies", "rings of saturn"],
    }


def test_papers_with_nothing_but_names_give_no_terms():
    papers = [Paper(str(number), "star") for number in range(5)]
    assert papertag.find_topics(papers, Vocabulary([Label("a", "Star")])) == {"a": []}


@pytest.mark.parametrize("top", [0, 1001])
def test_top_has_limits(top):
    with pytest.raises(PapertagError, match="top must be from 1 to 1,000"):
        papertag.find_topics(PAPERS, planted.vocabulary(), top=top)
