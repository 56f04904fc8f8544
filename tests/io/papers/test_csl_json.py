from papertag.data.corpus import Paper
from papertag.data.identifiers import Entity
from tests.io.papers.samples import ANA, CROSSREF, CSL, ORCID, SOIL


def test_the_fields_of_a_crossref_work(read_json):
    assert read_json({"status": "ok", "message": CROSSREF}) == [
        Paper(
            "10.1/own",
            "Zea roots: a study",
            "We dig. p < 1",
            doi="10.1/own",
            year=1998,
            venue=SOIL,
            authors=[Entity(ORCID, "Li Xu"), Entity("zea group", "Zea Group")],
            references=["10.1/cited"],
            labels=["Soil Science"],
        )
    ]


def test_the_fields_of_a_csl_item(read_json):
    paper, bare = read_json([CSL, {"title": "No id"}])
    assert (paper.id, paper.title, paper.year, paper.venue) == ("berg98", "Roots", 1998, SOIL)
    assert (paper.authors, paper.keywords, paper.labels) == ([ANA], ["rye", "soil"], None)
    assert (bare.id.partition("#")[0], bare.labels) == ("input.txt:2", None)


def test_brackets_hold_a_keyword_together(read_json):
    record = {"id": "a", "type": "article-journal", "title": "Moss", "issued": {"raw": "2020"}}
    [paper] = read_json([record | {"keyword": "roofs (slate, tile), rain"}])
    assert paper.keywords == ["roofs (slate, tile)", "rain"]
