import pytest

from papertag.data.corpus import Corpus, Paper
from papertag.data.gold import gold_labels, is_tagged, vocabulary_on, without_partial_reviews
from papertag.data.vocabulary import Label, Vocabulary
from papertag.data.works import latest_records

NAMES = ["Ferns", "Algae", "Soil", "Rain", "Ferns, Tree"]
VOCABULARY = Vocabulary(Label(f"D{n}", name) for n, name in enumerate(NAMES))
TERMS = ["*Ferns", "Algae/genetics", "Soil", "Rain"]


def gold(papers, vocabulary=VOCABULARY, **options):
    found, taken = gold_labels(Corpus(papers), vocabulary, **options)
    return [paper.labels for paper in found], taken


def with_keywords(*lists):
    return [Paper(str(n), keywords=keywords) for n, keywords in enumerate(lists)]


def record(thesauri, names=None):
    labels = list(dict.fromkeys(label for labels in thesauri.values() for label in labels))
    return Paper("r", labels=labels, extra={"thesauri": thesauri, "label_names": names or {}})


def test_plain_labelled_papers_are_left_alone():
    papers = Corpus([Paper("1", labels=["D0", "x"], keywords=TERMS), Paper("2", labels=[])])
    assert gold_labels(papers, VOCABULARY) == (papers, False)


def test_without_a_vocabulary_keywords_serve_unless_a_paper_has_labels():
    papers = with_keywords(["spores"], [])
    assert gold(papers, None) == ([["spores"], None], True)
    assert gold([*papers, Paper("3", labels=["a"])], None) == ([None, None, ["a"]], False)


@pytest.mark.parametrize("lists", [[["Ferns"], ["Soil", "Rain"]], [["Ferns", "spores"]] * 200])
def test_lucky_matches_are_no_labels(lists, caplog):
    assert gold(with_keywords(*lists)) == ([None] * len(lists), False)
    assert 'labels="keywords"' in caplog.text


def test_the_caller_may_decide():
    assert gold(with_keywords(["spores"]), keywords=True) == ([["spores"]], True)
    assert gold(with_keywords(TERMS, TERMS), keywords=False) == ([None, None], False)


def test_the_vocabularys_terms_are_labels_and_the_words_among_them_are_not():
    papers = with_keywords(*[TERMS] * 6, [*TERMS, "spores"], ["Rain", "gutters", "roofs"])
    assert gold(papers) == ([TERMS] * 7 + [None], True)


def test_a_name_that_was_split_at_its_comma_is_joined():
    labels, _ = gold(with_keywords(TERMS, ["Soil", "Ferns", "Tree", "Rain"]))
    assert labels[1] == ["Soil", "Ferns, Tree", "Rain"]


def test_an_ambiguous_keyword_is_left_out_and_named(caplog):
    vocabulary = Vocabulary([*VOCABULARY, Label("x", "Rain")])
    assert gold(with_keywords(TERMS, TERMS), vocabulary) == ([TERMS[:3]] * 2, True)
    assert "share: 'Rain'" in caplog.text


def test_only_the_vocabularys_thesaurus_counts(caplog):
    papers = [
        record({"mesh": ["D0", "D99"], "lcsh": ["Soil"]}, {"D0": "Ferns", "D99": "Moss"}),
        Paper("plain", labels=["D1"]),
        record({"lcsh": ["(DLC)sh1"]}, {"(DLC)sh1": "Rain"}),
    ]
    assert gold(papers) == ([["D0", "D99"], ["D1"], None], False)
    assert "other thesauri: 'lcsh'" in caplog.text


def test_a_thesaurus_without_ids_is_known_by_its_names():
    papers = [record({"mesh": ["Ferns", "Algae"], "lcsh": ["Soil", "Gutters"]})]
    assert gold(papers)[0] == [["Ferns", "Algae"]]


def test_an_unknown_id_gives_way_to_its_name():
    names = {"(X)1": "Ferns", "(X)2": "Soil -- Maps", "D1": "Rain"}
    plain = Paper("p", labels=list(names), extra={"label_names": names})
    assert gold([plain])[0] == [["Ferns", "Soil -- Maps", "D1"]]
    assert gold([record({"local": ["(X)1", "(X)2"]}, names)])[0] == [["Ferns", "Soil -- Maps"]]


def test_corrected_labels_are_not_judged_by_the_records_thesauri():
    paper = record({"lcsh": ["Gutters"]})
    paper.labels = ["D0"]
    assert gold([paper])[0] == [["D0"]]


@pytest.mark.parametrize("noted", [None, 3, "x", ["a"], {"a": 1}, {"a": [None, {}]}])
def test_extra_fields_of_another_shape_change_nothing(noted):
    paper = Paper("1", labels=["a"], extra={"thesauri": noted, "label_names": noted})
    assert gold([paper]) == ([["a"]], False)


@pytest.mark.parametrize("vocabulary", [None, VOCABULARY])
def test_keywords_that_become_labels_are_no_evidence_in_any_record_of_the_work(vocabulary):
    papers = Corpus(
        [
            *(Paper(str(number), "Bogs", keywords=TERMS) for number in range(5)),
            Paper("0", "Bogs", keywords=TERMS, rejected=["Rain"]),
            Paper("other", "Fens", keywords=["peat"], labels=["Soil"], partly_reviewed=True),
        ]
    )
    found, taken = gold_labels(papers, vocabulary)
    assert taken and [paper.keywords for paper in found] == [[]] * 6 + [["peat"]]
    assert papers[0].keywords == TERMS


def test_a_label_is_rejected_under_any_spelling():
    records = [
        Paper("1", "Bogs", labels=["Ferns", "Soil"]),
        Paper("1", "Bogs", labels=["Rain", "D2"], rejected=["D0"], partly_reviewed=True),
        Paper("2", "Fens", labels=["Ferns", "D1"], rejected=["algae"]),
    ]
    papers, _ = latest_records(gold_labels(Corpus(records), VOCABULARY)[0])
    reviews = [(paper.labels, paper.rejected, paper.partly_reviewed) for paper in papers]
    assert reviews == [(["D2", "D3"], ["D0"], False), (["D0"], ["D1"], False)]


def test_a_partly_reviewed_paper_is_never_complete():
    papers = Corpus(
        [
            Paper("1", labels=["D1"], partly_reviewed=True),
            Paper("2", keywords=TERMS, rejected=["D1"]),
            Paper("3", labels=[], rejected=["D1"]),
            Paper("4"),
        ]
    )
    found, taken = gold_labels(papers, VOCABULARY, keywords=True)
    assert not taken and list(found) == list(papers)
    assert is_tagged(found).tolist() == [False, False, True, False]
    assert [paper.labels for paper in without_partial_reviews(found)] == [None, None, [], None]


def test_a_label_in_angle_brackets_keeps_its_name():
    label = "<http://example.org/1>"
    papers = Corpus([Paper("1", "Toes", labels=[label], extra={"label_names": {label: "Gout"}})])
    (found,) = vocabulary_on(papers, named_in=papers)
    assert (found.id, found.name) == ("http://example.org/1", "Gout")
