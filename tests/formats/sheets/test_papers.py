import csv
import io
import random

import pytest

from papertag import stream_papers
from papertag.core.errors import InputError
from papertag.core.paper import Entity


@pytest.fixture
def read(saved):
    return lambda text, **options: list(stream_papers(saved(text, "in.csv"), **options))


@pytest.fixture
def one(read):
    """The paper of a table with one row, given by heading."""

    def paper(row, **options):
        text = io.StringIO()
        csv.writer(text).writerows([row, row.values()])
        (found,) = read(text.getvalue(), **options)
        return found

    return paper


def keys(paper):
    return [author.id for author in paper.authors]


def test_scopus(one):
    cited = "Li X., Roots, Soil, 3, (1999); Ng J., Stems, 10.5/(SICI)1:2<3>3.0.CO;2-X"
    row = {
        "Authors": "Berg A.; Oy K.",
        "Author full names": "Berg, Anna (571); Oy, Kim (572)",
        "Author(s) ID": "571; 572",
        "Title": "Maize <i>in vitro</i>",
        "Year": "2021",
        "Source title": "Soil",
        "DOI": "10.5/AB",
        "Abstract": "[No abstract available]",
        "Author Keywords": "roots; maize",
        "Index Keywords": "Models, Biological; Zea",
        "References": cited,
        "ISSN": "380717",
        "Source": "Scopus",
        "EID": "2-s2.0-1",
    }
    paper = one(row)
    assert (paper.id, paper.doi, paper.year) == ("2-s2.0-1", "10.5/ab", 2021)
    assert (paper.title, paper.abstract) == ("Maize in vitro", None)
    assert paper.venue == Entity("0038-0717", "Soil")
    assert keys(paper) == ["berg a", "oy k"]
    assert paper.references == ["10.5/(sici)1:2<3>3.0.co;2-x"]
    assert paper.extra["References"] == cited
    assert paper.labels == ["roots", "maize"]
    assert one(row, labels="index keywords").labels == ["Models, Biological", "Zea"]
    assert one(row, labels="Source title").labels == ["Soil"]


@pytest.mark.parametrize(
    "headings",
    [
        "Key,Title,Abstract Note,Publication Year,Publication Title,Author,Manual Tags",
        "id,Document Title,Abstract,Publication Year,Publication Title,Authors,Author Keywords",
        "PMID,Title,Abstract,Publication Year,Journal/Book,Authors,MeSH Terms",
        "UT (Unique WOS ID),Article Title,Abstract,Publication Year,Source Title,"
        "Author Full Names,Author Keywords",
        "ID,TITLE,Summary,Date,Journal,Author(s),Tags",
    ],
)
def test_known_headings(read, headings):
    (paper,) = read(f'{headings}\n007,Roots,They grow.,1998,Soil,"Li, Xia",a;b\n')
    assert (paper.id, paper.title, paper.abstract) == ("007", "Roots", "They grow.")
    assert (paper.year, paper.venue.id, keys(paper)) == (1998, "soil", ["li x"])
    assert paper.labels == ["a", "b"]


def test_openalex(one):
    site = "https://openalex.org/"
    row = {
        "id": site + "W1",
        "display_name": "Roots",
        "primary_location.source.issn_l": "1751-1577",
        "authorships.author.display_name": "Xia Li|Jo Ng",
        "authorships.author.orcid": "None|https://orcid.org/0000-0002-0000-0011",
        "referenced_works": f"{site}W2|{site}W3",
        "topics.id": f"{site}T1",
        "topics.display_name": "Maize",
        "concepts.id": f"{site}C1|{site}C2",
        "concepts.score": "0.4|0.0",
        "mesh.descriptor_ui": "D1|D1|D2",
        "mesh.is_major_topic": "False|True|False",
    }
    paper = one(row)
    assert (paper.id, paper.venue.id, paper.references) == ("W1", "1751-1577", ["W2", "W3"])
    assert keys(paper) == ["li x", "0000-0002-0000-0011"]
    assert (paper.labels, paper.extra["label_names"]) == (["T1"], {"T1": "Maize"})
    others = [one(row, labels=field).labels for field in ("concepts", "mesh", "major_mesh")]
    assert others == [["C1"], ["D1", "D2"], ["D1"]]


@pytest.mark.parametrize("labels", [None, "subject_uris"])
def test_annif(read, labels):
    text = "document_id,text,subject_uris\nd1,Roots,<http://x.org/1> http://x.org/2\n,Stems,\n"
    assert [(p.id, p.abstract, p.labels) for p in read(text, labels=labels)] == [
        ("d1", "Roots", ["http://x.org/1", "http://x.org/2"]),
        ("in.csv:2", "Stems", None),
    ]


@pytest.mark.parametrize(
    "written",
    [
        "Li XW, Ng J.",
        "Li X.W., Ng J.",
        "Li, X.W., Ng, J.",
        "Li, Xia and Ng, Jo",
        "Xia Li, Jo Ng",
        "Xia Li & Jo Ng",
        "X. Li; J. Ng",
        "['Li, Xia', 'Ng, Jo']",
    ],
)
def test_lists_of_authors(one, written):
    assert keys(one({"title": "Roots", "authors": written})) == ["li x", "ng j"]


def test_columns_can_be_mapped(read):
    text = "Nr;Titel;Title;Fach\n4;Wurzeln;Dr;a|b\n"
    (paper,) = read(text, columns={"id": "nr", "Title": "Titel"}, labels="fach")
    assert (paper.id, paper.title, paper.labels) == ("4", "Wurzeln", ["a", "b"])
    assert paper.extra["Title"] == "Dr"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "headings are 'Nr', 'Titel'. Name one with --column title="),
        ({"heading": "Titel"}, "no field 'heading'. The fields are id, doi, title"),
        ({"title": "Name"}, "no heading 'Name'. It has 'Nr', 'Titel'"),
    ],
)
def test_unmapped_tables_are_explained(read, columns, message):
    with pytest.raises(InputError, match=message):
        read("Nr,Titel\n4,Wurzeln\n", columns=columns)


@pytest.mark.parametrize(
    ("row", "cause"),
    [("2,a,b", "more cells"), ('2,"a"b', "quote"), ("1.2E+11,a", "rounded")],
)
def test_bad_rows_are_named_or_counted(read, caplog, row, cause):
    text = f"id,title\n1,Roots\n{row}\n3,Stems\n"
    with pytest.raises(InputError, match=f"in.csv, line 3.*{cause}"):
        read(text)
    assert [paper.id for paper in read(text, skip_bad=True)] == ["1", "3"]
    assert "Skipped 1 bad record" in caplog.text


def test_an_open_quote_is_never_skipped(read):
    with pytest.raises(InputError, match=r"line 2.*quote"):
        read('id,title\n1,"Roots\n2,Stems\n', skip_bad=True)


def test_unquoted_tab_separated_text(read):
    assert read('id\ttitle\n1\t"Big data" in soil\n')[0].title == '"Big data" in soil'


def test_what_is_not_understood_is_kept(read, caplog):
    (paper,) = read("title,year,note,note\nRoots,in press,a,b\n")
    assert paper.extra == {"year": "in press", "note": "a", "note column 4": "b"}
    assert "no four-digit year for 1 paper" in caplog.text


def test_a_folder_may_hold_its_vocabulary_and_tags(saved):
    saved("id\tname\tdescription\na\tMaize\tA grass\n", "all/labels.tsv")
    saved("paper_id,tag_id\n1,a\n", "all/tags.csv")
    folder = saved("id,title\n1,Roots\n", "all/papers.csv").parent
    assert [paper.id for paper in stream_papers(folder)] == ["1"]


@pytest.mark.parametrize("seed", range(20))
def test_however_it_is_saved(read, awkward_text, seed):
    draw = random.Random(seed)
    rows = [[str(n), "a" + awkward_text(draw), "1998"] for n in range(5)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=draw.choice(",;\t"), quoting=draw.choice([0, 1]))
    above = draw.choice([[], [["Title", "My list"], []]])
    writer.writerows([*above, ["ID", "Title", "Publication\nYear"], *rows, []])
    papers = read(draw.choice(["", "\ufeff"]) + text.getvalue())
    assert [[paper.id, paper.title, str(paper.year)] for paper in papers] == rows


def test_only_the_numbers_of_papers_lose_a_final_zero(one):
    paper = one({"id": "12.0", "title": "Roots", "references": "13.0", "labels": "250.0"})
    assert (paper.id, paper.references, paper.labels) == ("12", ["13"], ["250.0"])


def test_rows_without_text_are_pointed_out(read, caplog):
    assert len(read("id,title\n1,Roots\nTotal,\n")) == 2
    assert "no title or abstract in 1 row" in caplog.text
