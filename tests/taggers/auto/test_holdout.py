from dataclasses import replace

import numpy as np
import pytest

import papertag
from papertag import Corpus, Entity, Paper
from papertag.taggers.auto import holdout
from tests import planted


def test_copies_are_found_by_id_doi_or_text():
    papers = [
        Paper("a", "On Trees", "One", year=2000, doi="10.1/X"),
        Paper("b", "on trees.", "Two", year=2000),
        Paper("c", "ON TREES", "one", year=2010),
        Paper("d", "Other", doi="10.1/x"),
        Paper("a"),
        Paper("e", "On trees", "Three", year=1990),
        Paper("f"),
        Paper("g"),
    ]
    assert holdout.copies(Corpus(papers)).tolist() == [0, 0, 0, 0, 0, 1, 2, 3]


@pytest.mark.parametrize("wanted", [200, 10_000])
def test_folds_keep_copies_together_and_start_with_the_newest(wanted):
    papers = planted.corpus(600)
    papers = Corpus([*papers, *papers[:200]])
    works, years = holdout.copies(papers), np.array([paper.year for paper in papers])
    folds = holdout.folds(papers, works, wanted, seed=0)
    assert sum(map(len, folds)) == len(set(np.concatenate(folds)))
    assert sum(map(len, folds)) == pytest.approx(min(wanted, 800), abs=2)
    for fold in folds:
        assert np.isin(works, works[fold]).sum() == len(fold)
    assert np.quantile(years[folds[0]], 0.05) > 2014 > 2004 > np.quantile(years[folds[1]], 0.05)


@pytest.mark.parametrize("route", ["copies", "citations"])
def test_a_papers_own_labels_do_not_reach_its_evidence(route):
    """Labels are random, so a held-out precision above chance could only come from a leak."""
    random = np.random.default_rng(0)
    papers = [
        Paper(f"p{n}", f"word{n} term{n}", authors=[Entity(f"a{n}")], labels=[f"T{label}"])
        for n, label in enumerate(random.integers(6, size=600))
    ]
    if route == "copies":
        papers += [replace(own, id=f"{own.id}b", title=own.title.upper()) for own in papers]
    else:
        papers = [
            replace(own, references=[own.id, f"p{n ^ 1}", f"only{n}"])
            for n, own in enumerate(papers)
        ]
    shared = [replace(own, abstract="a study") for own in papers]
    assert papertag.train(shared).info()["held_out"]["P@1"] < 0.3
