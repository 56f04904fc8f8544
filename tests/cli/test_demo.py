"""The `demo` command."""

import gzip
from importlib import metadata

import pytest

RECORD = """<PubmedArticle><MedlineCitation><PMID>{pmid}</PMID>
<Article><ArticleTitle>On the {organ}</ArticleTitle>
<Abstract><AbstractText>A study of {organ} disease.</AbstractText></Abstract></Article>
<MeshHeadingList><MeshHeading><DescriptorName UI="D{organ}">The {organ}</DescriptorName>
</MeshHeading></MeshHeadingList></MedlineCitation></PubmedArticle>"""


@pytest.fixture
def records_file(tmp_path, monkeypatch):
    """The path of the records in a stand-in for the installed wheel."""
    wheel = metadata.PathDistribution(tmp_path / "pubmed_parser-0.5.1.dist-info")
    monkeypatch.setattr(metadata, "distribution", {"pubmed-parser": wheel}.get)
    (tmp_path / "data").mkdir()
    return tmp_path / "data/pubmed20n0014.xml.gz"


def test_the_demo_scores_shows_credits_and_keeps_its_model(records_file, run):
    organs = enumerate(["lung", "heart", "liver"] * 20, 1)
    text = "".join(RECORD.format(pmid=pmid, organ=organ) for pmid, organ in organs)
    records_file.write_bytes(gzip.compress(f"<PubmedArticleSet>{text}</PubmedArticleSet>".encode()))
    model = records_file.with_name("demo.papertag")
    out = run(f"demo --out {model}").out
    assert "Dliver" in run(f"tag {model} --text liver --top 1").out
    assert "Scores on 12 papers" in out and out.count("\n  * ") == 3
    assert "The heart" in out and "National Library of Medicine" in out


def test_the_demo_checks_its_output_before_it_works(records_file, run):
    assert "there is no folder" in run(f"demo --out {records_file}/absent/m", 2).err


def test_a_wheel_without_the_records_gives_the_install_command(records_file, run):
    assert 'pip install "papertag[demo]"' in run("demo", 2).err


def test_a_missing_extra_gives_the_install_command(run, monkeypatch):
    monkeypatch.setattr(metadata.Distribution, "discover", lambda **_: iter(()))
    assert 'pip install "papertag[demo]"' in run("demo", 2).err
