import json

import pytest

from papertag.core.errors import InputError
from papertag.formats import read_papers

OAK, ELM = "http://example.org/oak", "http://example.org/elm"
DOCUMENT = {
    "document_id": "d1",
    "text": "Oaks and elms",
    "metadata": {"Title": "Trees", "year": "2001-05-02", "authors": "Ng, Jo; Li XW", "shelf": "4"},
    "subjects": [{"uri": OAK, "label": "oak"}, {"label": "elm"}],
}


def seen(*paths, **options):
    return [(paper.id, paper.abstract, paper.labels) for paper in read_papers(*paths, **options)]


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_tsv(start, end, saved):
    lines = ["None\t", f'"Oak" woods\t<{OAK}>  {ELM}', "", f"Elm\t<{ELM}>\t<{OAK}>", "Untagged"]
    assert seen(saved(start + end.join(lines), "a.tsv")) == [
        ("a.tsv:1", "None", []),
        ("a.tsv:2", '"Oak" woods', [OAK, ELM]),
        ("a.tsv:3", "Elm", [ELM, OAK]),
        ("a.tsv:4", "Untagged", None),
    ]


def test_a_tab_in_the_text_is_a_bad_record(saved):
    file = saved(f"Oak\t<{OAK}>\nElm\twoods\t<{ELM}>\n")
    with pytest.raises(InputError, match=r"line 2.*'woods'"):
        read_papers(file)
    assert len(read_papers(file, skip_bad=True)) == 1


@pytest.mark.parametrize("indent", [None, 2])
def test_json(indent, saved):
    (paper,) = read_papers(saved(json.dumps(DOCUMENT, indent=indent)))
    assert (paper.id, paper.title, paper.abstract) == ("d1", "Trees", "Oaks and elms")
    assert (paper.year, paper.labels) == (2001, [OAK, "elm"])
    assert [author.id for author in paper.authors] == ["ng j", "li x"]
    assert paper.extra == {"shelf": "4", "label_names": {OAK: "oak"}}


def test_json_lines_without_ids(saved):
    file = saved('{"text": "a", "subjects": []}\n{"text": "b"}\n{"subjects": [{}]}\n', "a.jsonl")
    assert seen(file, skip_bad=True) == [("a.jsonl:1", "a", []), ("a.jsonl:2", "b", None)]
    with pytest.raises(InputError, match=r"line 3.*uri"):
        read_papers(file)


def test_our_own_json_lines_are_not_taken(saved):
    (paper,) = read_papers(saved('{"text": "a", "subjects": ["x"], "paper": "p", "id": "1"}'))
    assert (paper.id, paper.labels) == ("1", None)


def test_directory(saved, caplog):
    files = {
        "a.txt": "Oak\nwoods\n",
        "a.tsv": f"<{OAK}>\toak\r\n\r\n<{ELM}>\r\n",
        "a.key": "overruled",
        "a.annif": f"<{OAK}>\toak\t0.5",
        "b.txt": "Elm",
        "b.key": "elm tree\n",
        "c.txt": "Untagged",
        "d.json": '{"text": "Ash", "subjects": [{"label": "ash"}]}',
    }
    (folder,) = {saved(content, f"corpus/{name}").parent for name, content in files.items()}
    assert seen(folder) == [
        ("a", "Oak\nwoods", [OAK, ELM]),
        ("b", "Elm", ["elm tree"]),
        ("c", "Untagged", None),
        ("d", "Ash", ["ash"]),
    ]
    assert read_papers(folder / "a.txt")[0].extra == {"label_names": {OAK: "oak"}}
    assert not caplog.text


def test_a_table_of_the_same_name_is_no_subject_file(saved):
    saved("id\ttitle\n1\tOak\n", "papers.tsv")
    assert seen(saved('{"id": "7", "text": "Elm"}', "papers.txt")) == [("7", "Elm", None)]


def test_files_that_went_through_a_spreadsheet(saved):
    assert read_papers(saved(f'"The ""oak"""\t<{OAK}>\n'))[0].abstract == 'The "oak"'
    saved(f"<{OAK}>;oak\n", "a.tsv")
    assert seen(saved("Oak", "a.txt")) == [("a", "Oak", [OAK])]


def test_xml_indented_with_tabs_is_not_taken(saved):
    with pytest.raises(InputError, match="no known format"):
        read_papers(saved("<list>\n\t<entry>\n\t</entry>\n</list>\n"))
