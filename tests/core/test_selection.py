import numpy as np
import pytest

from papertag import Label, PapertagError, Vocabulary
from papertag.core.selection import Selection
from papertag.core.suggestions import Ranking

#  a     b
#  | \   |
#  c  d--+
#  |  |
#  e  f (retired)
PARENTS = {"a": "", "b": "", "c": "a", "d": "ab", "e": "c", "f": "d"}
VOCABULARY = Vocabulary(
    Label(name, f"Name {name}", parents=list(parents), retired=name == "f")
    for name, parents in PARENTS.items()
)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "abcde"),
        ({"branches": ["b"]}, "bd"),
        ({"branches": "NAME C"}, "ce"),
        ({"branches": ["a"], "levels": [2]}, "cd"),
        ({"levels": [1, 3]}, "abe"),
        ({"exclude": ["c"]}, "abde"),
        ({"branches": ["a"], "exclude_branches": ["c"]}, "ad"),
    ],
)
def test_what_is_allowed(options, expected):
    assert "".join(np.array(list(PARENTS))[Selection(VOCABULARY, **options).allowed]) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"branches": ["z"]}, "no label with the id or name 'z'"),
        ({"levels": [4]}, "no level 4. Its levels run from 1 to 3"),
        ({"branches": ["c"], "levels": [1]}, "no label is left"),
    ],
)
def test_a_choice_of_nothing_is_refused(options, message):
    with pytest.raises(PapertagError, match=message):
        Selection(VOCABULARY, **options)


def test_ancestors_come_once_with_their_best_tags_score():
    labels = np.array([[4, 3, 0], [-1, -1, -1], [0, 2, -1]], np.int32)
    ranking = Ranking.from_padded(labels, np.tile(np.float32([0.75, 0.5, 0.25]), (3, 1)))
    wider = Selection(VOCABULARY, exclude=["c"]).with_ancestors(ranking)
    assert wider.starts.tolist() == [0, 4, 4, 5]
    assert wider.labels.tolist() == [4, 0, 3, 1, 0]
    assert wider.scores.tolist() == [0.75, 0.75, 0.5, 0.5, 0.75]
