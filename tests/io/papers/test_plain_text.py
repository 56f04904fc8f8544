import base64
from random import Random

import pytest

from papertag.errors import InputError
from papertag.io import read_papers

SENTENCES = "Moss holds water on roofs, and dries slowly.\nWe weighed it, every spring, for years."
ONE_LINE = SENTENCES.replace("\n", " ")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_whole_paper_is_split_into_its_parts(encoding, saved):
    text = (
        f"\nMoos auf Dächern\nand on walls\nTove Orvik\nDOI: 10.5555/Moss.1\n\nAbstract\n\n"
        f"{SENTENCES}\n\nKeywords: mosses; roofs\n\n1 Introduction\nBuilders dislike it.\n"
    )
    [paper] = read_papers(saved(text.replace("\n", "\r\n").encode(encoding), "moss.TXT"))
    assert (paper.title, paper.abstract) == ("Moos auf Dächern and on walls", ONE_LINE)
    assert (paper.doi, paper.keywords) == ("10.5555/moss.1", ["mosses", "roofs"])
    assert paper.body.endswith("Introduction\nBuilders dislike it.")
    assert paper.id.startswith("moss.TXT:")


@pytest.mark.parametrize(
    ("top", "title"),
    [
        ("", None),
        ("Moss on roofs\n", "Moss on roofs"),
        ("Moss on roofs.\n\n", "Moss on roofs."),
        ("Title: Moss on roofs\nAbstract: ", "Moss on roofs"),
        ("Title\nMoss on roofs\nAbstract\n", "Moss on roofs"),
    ],
)
def test_a_short_text_is_an_abstract(top, title, saved):
    [paper] = read_papers(saved(top + SENTENCES, "a.txt"))
    assert (paper.title, paper.abstract, paper.body) == (title, ONE_LINE, None)


def test_stray_control_characters_are_dropped(saved):
    [paper] = read_papers(saved(f"Moss\n\nAbstract\n\x1b[1m{SENTENCES}\0", "a.txt"))
    assert (paper.title, paper.abstract) == ("Moss", ONE_LINE)


def test_a_long_text_without_an_abstract_is_a_body(saved):
    body = "\n".join([SENTENCES] * 100)
    [paper] = read_papers(saved(f"Moss on roofs\n\n{body}", "a.txt"))
    assert (paper.title, paper.abstract, paper.body) == ("Moss on roofs", None, body)


@pytest.mark.parametrize(
    "content",
    [
        "title\nMoss holds water on roofs.\nSnails leave trails in wet gardens.\n",
        "Exported on Monday.\n\nid,title\n1,Moss holds water on roofs.\n2,Snails leave trails.\n",
        "id\tabstract\n1\tMoss holds water on roofs.\n2\tSnails leave trails in gardens.\n",
        f"TY  - JOUR\nAB  - {ONE_LINE}\nER  - \n" * 2,
    ],
)
def test_tables_and_exports_are_still_read_as_such(content, saved):
    assert len(read_papers(saved(content, "a.txt"))) == 2


@pytest.mark.parametrize(
    "content",
    [
        "Mosses\nSnails\nLichens\nLiverworts and hornworts\nFerns\n",
        f"TI  - Moss\nAB  - {ONE_LINE}\nER  - \n",
        f"RT Journal Article\nT1 Moss\nAB {ONE_LINE}\n",
        f"<html><p>{SENTENCES}</p></html>",
        "shelf;remark\nB4;Moss holds water on roofs.\nB5;Snails leave trails in gardens.\n",
        "2019-05-03 10:00 The server has started.\n2019-05-03 10:01 The server has stopped.\n",
        base64.encodebytes(Random(0).randbytes(900)),
        Random(0).randbytes(900),
    ],
)
def test_other_files_are_still_refused(content, saved):
    with pytest.raises(InputError):
        read_papers(saved(content, "a.txt"))


def test_only_a_file_called_txt_is_plain_text(saved):
    with pytest.raises(InputError, match=r"plain text \(\.txt\)"):
        read_papers(saved(ONE_LINE, "a.ris"))


def test_another_encoding_must_be_named(saved):
    path = saved(f"Moos auf Dächern\n{SENTENCES}".encode("cp1252"), "a.txt")
    with pytest.raises(InputError, match=r"line 1.*not utf-8"):
        read_papers(path)
    assert read_papers(path, encoding="cp1252")[0].title == "Moos auf Dächern"


@pytest.mark.parametrize("heading", ["", "Abstract\n"])
@pytest.mark.parametrize(
    "listed",
    [
        "Keywords: mosses; slate",
        "Keywords: mosses;\nslate",
        "Keywords\nmosses; slate",
        "Keywords:\n\nmosses\nslate",
    ],
)
def test_keywords_are_taken_out_of_the_text(heading, listed, saved):
    text = f"Green roofs\n\n{heading}{SENTENCES}\n\n{listed}\n\nIntroduction\nBuilders dislike it."
    [paper] = read_papers(saved(text, "a.txt"))
    assert paper.keywords == ["mosses", "slate"]
    assert f"{paper.abstract} {paper.body or ''}".split() == [
        *SENTENCES.split(),
        *["Introduction", "Builders", "dislike", "it."],
    ]


def test_a_sentence_about_keywords_stays_in_the_text(saved):
    [paper] = read_papers(saved(f"Moss\n\n{SENTENCES}\nKeywords are of no use here.", "a.txt"))
    assert not paper.keywords and paper.abstract.endswith("Keywords are of no use here.")
