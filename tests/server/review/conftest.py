import pytest

import papertag
from tests import planted


@pytest.fixture(scope="session")
def review_models(tmp_path_factory):
    """`auto` is calibrated and explains, and `plain` does neither. One name is markup."""
    folder = tmp_path_factory.mktemp("review")
    vocabulary = planted.vocabulary([*planted.TOPICS[:5], "<img src=x> forestry"])
    papers = planted.corpus(300, named=True)
    papertag.train(papers, vocabulary, settings={"rounds": 20}, threads=1).save(
        folder / "auto.papertag"
    )
    papertag.train(papers, vocabulary, method="parabel", threads=1).save(folder / "plain.papertag")
    return [folder / "auto.papertag", folder / "plain.papertag"]
