import numpy as np
import pytest

from papertag import Corpus, Label, Paper, Vocabulary
from papertag.features.shortlist import Shortlist

LABELS = [
    Label("a", "Lung neoplasms", synonyms=["pulmonary cancer"]),
    Label("b", "Nicotine", description="A drug in tobacco smoke that harms the lung"),
    Label("c", "Air pollution", description="Smoke from cars"),
    Label("geology"),
]
SHORTLIST = Shortlist.of(Vocabulary(LABELS), "english")


def found(*texts, top=10, without=(), shortlist=SHORTLIST):
    papers = Corpus(Paper(str(n), *own) for n, own in enumerate(texts))
    allowed = np.array([label.id not in without for label in LABELS])
    rows = shortlist.find(papers, "english", top, allowed)
    assert ((rows.values > 0) & (rows.values < 1)).all()
    lists = np.split(rows.columns, rows.starts[1:-1])
    return [[LABELS[label].id for label in own] for own in lists]


def test_named_labels_come_first_and_then_those_with_like_texts():
    papers = [("Tobacco smoke, a drug", "It harms. Pulmonary cancers"), (), ("zzz",), ("Geology",)]
    assert found(*papers) == [["a", "b", "c"], [], [], ["geology"]]


def test_top_limits_only_the_labels_that_are_not_named():
    assert found(("A drug in tobacco smoke harms: geology, geology",), top=1) == [["geology", "b"]]


def test_labels_are_left_out_before_the_cut():
    assert found(("Nicotine in tobacco smoke",), top=1, without=["b"]) == [["c"]]


def test_it_is_stored_and_checked():
    state = SHORTLIST.state()
    assert found(("smoke",), shortlist=Shortlist.from_state(state, {})) == found(("smoke",))
    state["texts"] = Shortlist.of(Vocabulary(LABELS[:2]), "english").texts.state()
    with pytest.raises(ValueError, match="other labels"):
        Shortlist.from_state(state, {})
