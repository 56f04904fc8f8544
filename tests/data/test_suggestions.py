import numpy as np
import pytest

from papertag.data.suggestions import Evidence, Suggestions, Tag, TaggedPaper, concat
from papertag.data.vocabulary import Label, Vocabulary
from papertag.errors import PapertagError
from papertag.sparse.rows import Rows

VOCABULARY = Vocabulary(Label(letter, letter.upper()) for letter in "abc")
TAGS = Rows.from_padded(
    np.array([[2, 0], [-1, -1], [1, -1]]), np.array([[0.9, 0.7], [0, 0], [0.1, 0]], np.float32), 3
)
SUGGESTIONS = Suggestions(["1", "2", "3"], TAGS, VOCABULARY, {1: "no text"})


def tag_ids(suggestions):
    return ["".join(tag.id for tag in paper.tags) for paper in suggestions]


def test_every_paper_gets_an_entry():
    assert list(SUGGESTIONS) == [
        TaggedPaper("1", [Tag("c", "C", 0.9), Tag("a", "A", 0.7)]),
        TaggedPaper("2", [], "no text"),
        TaggedPaper("3", [Tag("b", "B", 0.1)]),
    ]
    assert [SUGGESTIONS[row] for row in (0, 1, -1)] == list(SUGGESTIONS)


def test_top():
    assert tag_ids(SUGGESTIONS.top(1)) == ["c", "", "b"]


def test_a_cutoff_keeps_a_score_that_is_shown_as_equal_and_gives_reasons():
    kept = SUGGESTIONS.above(0.7)  # as a float32, 0.7 lies just below 0.7
    assert tag_ids(kept) == ["ca", "", ""]
    assert [paper.reason for paper in kept] == [None, "no text", "no tag scored 0.7 or more"]


def test_impossible_limits_are_refused():
    with pytest.raises(PapertagError, match="not -1"):
        SUGGESTIONS.top(-1)
    for score in (70, -0.1, float("nan")):
        with pytest.raises(PapertagError, match="from 0 to 1"):
            SUGGESTIONS.above(score)


def test_the_matrix_is_a_copy_in_vocabulary_order():
    matrix = SUGGESTIONS.to_sparse()
    assert np.allclose(matrix.toarray(), [[0.7, 0, 0.9], [0, 0, 0], [0, 0.1, 0]])
    assert (SUGGESTIONS.paper_ids, SUGGESTIONS.label_ids) == (list("123"), list("abc"))
    assert SUGGESTIONS.label_names == list("ABC")
    matrix.sort_indices()
    assert tag_ids(SUGGESTIONS) == ["ca", "", "b"]


@pytest.mark.parametrize("copies", [0, 1, 3])
def test_batches_concatenate(copies):
    joined = concat([SUGGESTIONS] * copies, VOCABULARY)
    assert tag_ids(joined.top(5)) == ["ca", "", "b"] * copies
    assert list(joined) == list(SUGGESTIONS) * copies


def explained():
    evidence = np.empty(3, object)
    evidence[:] = [[Evidence("words", 1.0, ["fern"]), Evidence("venue", 0.5, ["V"], ["v"])], [], []]
    return Suggestions(["1", "2", "3"], TAGS, VOCABULARY, {1: "no text"}, 0.8, evidence)


@pytest.mark.parametrize(
    ("rows", "positions"),
    [
        (slice(1, None), [1, 2]),
        (slice(None, None, -1), [2, 1, 0]),
        (slice(5, 9), []),
        ([2, 0, 0], [2, 0, 0]),
        (np.array([True, True, False]), [0, 1]),
    ],
)
def test_a_part_keeps_its_tags_reasons_and_evidence(rows, positions):
    whole = explained()
    assert list(whole[rows]) == [whole[position] for position in positions]
    assert all(paper.likely_score == 0.8 for paper in whole[rows])


def test_the_table_has_a_row_for_each_tag_and_each_untagged_paper():
    assert explained().to_polars().drop("^expected_.*$").rows() == [
        ("1", 1, "c", "C", 0.9, None, "words (+1.00): fern | venue (+0.50): V [v]"),
        ("1", 2, "a", "A", 0.7, None, None),
        ("2", None, None, None, None, "no text", None),
        ("3", 1, "b", "B", 0.1, None, None),
    ]
    assert SUGGESTIONS[:0].to_polars().schema == SUGGESTIONS.to_polars().schema


def test_expectations_follow_the_tags_that_remain():
    expected_labels = np.array([2, 1, np.nan], np.float32)
    tagged = Suggestions(["1", "2", "3"], TAGS, VOCABULARY, expected_labels=expected_labels)

    def expectations(suggestions):
        return [(paper.expected_precision, paper.expected_recall) for paper in suggestions]

    assert expectations(tagged) == [(0.8, 0.8), (None, 0), (0.1, None)]
    assert expectations(tagged.top(1))[0] == expectations(tagged.above(0.8))[0] == (0.9, 0.45)
    assert expectations(tagged[[2, 0]]) == [(0.1, None), (0.8, 0.8)]
    assert list(concat([tagged[:1], tagged[1:]], VOCABULARY)) == list(tagged)
    assert tagged[2] == list(tagged)[2]
    np.testing.assert_equal(tagged.expected_precision, [0.8, np.nan, 0.1])
    np.testing.assert_equal(tagged.expected_recall, [0.8, 0, np.nan])
    assert tagged.to_polars()["expected_recall"].to_list() == [0.8, 0.8, 0, None]
    few = Suggestions(["1", "2", "3"], TAGS, VOCABULARY, expected_labels=np.array([1.0, 0, 1]))
    assert [paper.expected_recall for paper in few] == [1, None, 0.1]
    assert expectations(SUGGESTIONS) == [(None, None)] * 3
    assert SUGGESTIONS.expected_precision is None and SUGGESTIONS.expected_recall is None
