"""Models as releases wrote them. Add files for a new format or method; never rewrite one."""

from pathlib import Path

import pytest

import papertag
from papertag.core.modelfile import FORMAT_VERSION
from papertag.taggers import METHODS

FOLDER = Path(__file__).with_name("models")
MODELS = sorted(FOLDER.glob("*.papertag"))


def test_each_method_has_a_model_of_the_current_format():
    assert {f"{method}-{FORMAT_VERSION}" for method in METHODS} <= {path.stem for path in MODELS}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_it_still_gives_its_tags(path):
    tagged = papertag.load(path).tag(papertag.read_papers(FOLDER / "papers.jsonl"))
    for got, kept in zip(tagged, papertag.read_tags(path.with_suffix(".jsonl")), strict=True):
        scores, expected = ({(t.id, t.name): t.score for t in own.tags} for own in (got, kept))
        assert scores == pytest.approx(expected, abs=1e-4)
