from random import Random

import pytest

from papertag.data.suggestions import Tag, TaggedPaper
from papertag.errors import InputError
from papertag.io import read_tags, write_tags


def test_layout_and_round_trip(tmp_path):
    tagged = [TaggedPaper("1", [Tag("a", "A", 0.5)]), TaggedPaper("2", [], "no text")]
    path = tmp_path / "tags.jsonl"
    assert write_tags(iter(tagged), path) == 2
    assert path.read_text().splitlines() == [
        '{"id":"1","tags":[{"id":"a","name":"A","score":0.5}]}',
        '{"id":"2","tags":[],"reason":"no text"}',
    ]
    assert list(read_tags(path)) == tagged


def test_another_tools_file_keeps_its_order(saved):
    [paper] = read_tags(saved('{"ID": 1, "tags": [{"id": 5}, "b", {"id": "c", "score": "9"}]}'))
    assert paper == TaggedPaper("1", [Tag("5", "5", 0), Tag("b", "b", 0), Tag("c", "c", 9)])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"id": 1, "labels": []}', '"tags" is missing'),
        ('{"id": 1, "tags": [{"name": "A"}]}', 'id" is missing'),
        ('{"id": 1, "tags": [{"id": "a", "score": "high"}]}', "must be a number"),
        ('{"id": 1, "tags": [{"id": "a", "score": "NaN"}]}', "must be a number"),
        ('{"id": 1, "tags": [{"id": "a", "score": "inf"}]}', "must be a number"),
    ],
)
def test_bad_lines_are_placed(line, cause, saved):
    with pytest.raises(InputError, match=f"line 1: .*{cause}"):
        list(read_tags(saved(line)))


@pytest.mark.parametrize("seed", range(3))
def test_any_tags_read_back_the_same(seed, tmp_path, awkward_text):
    random = Random(seed)

    def tag():
        return Tag(awkward_text(random), awkward_text(random), random.random())

    tagged = [
        TaggedPaper(
            awkward_text(random),
            [tag() for _ in range(random.randrange(4))],
            random.choice([None, awkward_text(random)]),
        )
        for _ in range(50)
    ]
    write_tags(tagged, tmp_path / "tags.jsonl")
    assert list(read_tags(tmp_path / "tags.jsonl")) == tagged
