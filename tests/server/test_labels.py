import random

import pytest

from papertag import Label, Vocabulary
from papertag.server.labels import LabelIndex

INDEX = LabelIndex(
    Vocabulary(
        [
            Label("top", "Diseases"),
            Label("small", "Small-Cell Lung Cancer", parents=["cancer"]),
            Label("cancer", "Lung Neoplasms", synonyms=["Lung cancer"], parents=["ill"]),
            Label("ill", "Lung Diseases", names={"de": "Lungenkrankheit"}, parents=["top"]),
            Label("organ", "Pulmo", synonyms=["Lung"], parents=["cancer", "top"]),
            Label("old", "Lung", retired=True),
            Label("D1", "Ménière's disease", synonyms=["Straße", "Sjøgren", "Ωμέγα"]),
            Label("c", "C"),
            Label("cpp", "C++"),
        ]
    )
)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("lung", "organ ill cancer small"),
        ("cancer  LUN", "small cancer"),
        ("lung canc", "cancer small"),
        ("cell", "small"),
        ("menieres", "D1"),
        ("STRASSE", "D1"),
        ("sjogren", "D1"),
        ("ωμεγα", "D1"),
        ("D1", "D1"),
        ("c++", "cpp c small cancer"),
        ("old", ""),
        ("ung", ""),
        (" .* ", ""),
        ("", ""),
    ],
)
def test_ranking(query, expected):
    assert [label["id"] for label in INDEX.search(query, 10)] == expected.split()


def test_the_best_match_is_named():
    assert [label["matched"] for label in INDEX.search("lung", 2)] == ["Lung", "Lung Diseases"]


def test_paths_take_the_shortest_way():
    assert [step["id"] for step in INDEX.path("small")] == ["top", "ill", "cancer"]
    assert INDEX.path("organ") == [{"id": "top", "name": "Diseases"}]
    assert INDEX.path("top") == []


def test_a_vocabulary_with_nothing_to_find():
    assert LabelIndex(Vocabulary([Label("a", retired=True)])).search("a", 5) == []


def test_search_agrees_with_a_plain_scan():
    draw = random.Random(0)

    def phrase():
        words = (draw.choices("abc", k=draw.randint(1, 3)) for _ in range(draw.randint(1, 3)))
        return " ".join(map("".join, words))

    def rank(name, query):
        has_all = all(f" {word}" in f" {name}" for word in query.split())
        return [name == query, name.startswith(query), has_all, True].index(True), len(name)

    names = [phrase() for _ in range(200)]
    index = LabelIndex(Vocabulary(Label(str(row), name) for row, name in enumerate(names)))
    for query in (phrase() for _ in range(60)):
        ranked = sorted((*rank(name, query), row) for row, name in enumerate(names))
        expected = [str(row) for tier, _, row in ranked if tier < 3]
        assert [label["id"] for label in index.search(query, 20)] == expected[:20]
