import pytest

from papertag import Entity, Paper, build_index
from tests import tiny
from tests.cli.conftest import run as run


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return tiny.bert(tmp_path_factory.mktemp("search") / "bert", width=32)


@pytest.fixture
def papers():
    lancet, names = Entity("0140-6736", "The Lancet"), {"label_names": {"D1": "Lung Neoplasms"}}
    return [
        Paper("a", "Lung cancer in smokers", year=2001, venue=lancet, labels=["D1"], extra=names),
        Paper("b", "Smoking", "It causes cancers of the lung.", year=2010, venue=Entity("BMJ")),
        Paper("c", "Skin cancer", year=2020, venue=Entity(lancet.id), labels=["D2"]),
        Paper("d", "Cancer in galaxies", authors=[Entity("x", "Ada")], labels=[]),
        Paper("e"),
    ]


@pytest.fixture
def index(papers):
    return build_index(papers, encoder="none")
