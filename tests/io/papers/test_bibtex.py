import pytest

from papertag.data.identifiers import Entity
from papertag.io import stream_papers

BIB = r"""% @article{old, title = {Left out}}
@String{soil = "Soil"}
@Comment{a note}
@InProceedings(part,
  TITLE = "Roots, " # soil # { and {DNA}},
  % note = {left out},
  author = {M{\"u}ller, Jr, Ann and Ludwig van Berg and {Food and Farm Office} and others},
  crossref = {Whole}, doi = {10.1000/A\_B},
  keywords = {roots, {Carcinoma, Basal Cell}},
)
@proceedings
{whole, title = soil # " Days", date = {1998-04-01}, keywords = {a, b; c}}
"""


def test_the_fields_of_a_record(saved, caplog):
    part, whole = stream_papers(saved(BIB))
    assert (part.id, part.title, part.doi) == ("part", "Roots, Soil and DNA", "10.1000/a_b")
    assert (part.year, part.venue) == (1998, Entity("soil days", "Soil Days"))
    assert [author.id for author in part.authors] == ["muller a", "berg l", "food and farm office"]
    assert part.keywords == ["roots", "Carcinoma, Basal Cell"]
    assert part.extra == {"type": "inproceedings", "crossref": "Whole", "date": "1998-04-01"}
    assert (whole.title, whole.venue, whole.keywords) == ("Soil Days", None, ["a, b", "c"])
    assert not caplog.text


def test_repeated_keys_and_missing_definitions(saved, caplog):
    text = (
        "@misc{a, title = 1, journal = jsr} @misc{a, title = 2, crossref = {x}, n = 1, n = 2}\n"
        "@misc{a}\n@misc{,}"
    )
    papers = list(stream_papers(saved(text, "my.bib")))
    assert [paper.id.partition("#")[0] for paper in papers] == ["a", "a-2", "a-3", "my.bib:4"]
    assert (papers[0].venue.name, papers[1].extra["n"]) == ("jsr", "1; 2")
    for warning in ("2 records with a key used before", "no @string defines", "crossref was not"):
        assert warning in caplog.text


def test_an_entry_inherits_only_from_another_that_it_names(saved):
    text = "@misc{, title = 1, year = 1990}\n@misc{b, title = 2}\n@misc{c, title=3, crossref={c}}"
    papers = list(stream_papers(saved(text)))
    assert [(paper.venue, paper.year) for paper in papers] == [(None, 1990), *[(None, None)] * 2]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("*Soil, Rain/ae, to [Adverse Effects, Toxicity], I/O", ["Soil", "Rain", "I/O"]),
        (r"*Plants, Edible/anatomy \& histology; A* search", ["Plants, Edible", "A* search"]),
        (r"R\&amp;D, t(9;22)", ["R&D", "t(9;22)"]),
        ("Humans\n*Plants, Edible/genetics\nSoil", ["Humans", "Plants, Edible", "Soil"]),
        ("soil, root\ngrowth, maize", ["soil", "root growth", "maize"]),
        ("root\n    growth", ["root growth"]),
        ("{Plants, Edible; soil}}, unique-id = {1", ["Plants, Edible", "soil"]),
    ],
)
def test_lists_of_keywords(written, expected, saved):
    [paper] = stream_papers(saved(f"@misc{{a, title = {{A}}, keywords = {{{written}}}}}"))
    assert (paper.keywords, paper.labels) == (expected, None)


def test_no_break_spaces_between_authors(saved):
    [paper] = stream_papers(saved("@misc{a, author = {Li,\xa0Xiao\xa0and\xa0Okafor,\xa0N.}}"))
    assert [author.id for author in paper.authors] == ["li x", "okafor n"]


def test_an_entry_keeps_its_date_and_venue_whatever_its_parent_calls_them(read_content):
    part, _ = read_content(
        "@inproceedings{a, title={Moss}, date={2019-01}, booktitle={Roofs}, crossref={b}}\n"
        "@proceedings{b, title={Walls}, journal={Stone}, year=2001}\n"
    )
    assert (part.year, part.venue.name) == (2019, "Roofs")
