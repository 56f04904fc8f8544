from contextlib import suppress
from random import Random

import bibtexparser
import pytest
import rispy

from papertag.core.errors import InputError, PapertagError
from papertag.core.paper import Entity, Paper
from papertag.core.suggestions import Tag, TaggedPaper
from papertag.formats import exports, stream_papers, write_tags
from papertag.formats.options import Options
from papertag.formats.source import opened

RIS = "From: a library\n\nTY  - JOUR\nZZ  - odd\nKW  - x\nROOTS\n{}ER  - \n\nThe end\n"
BIB = '% top\n@string{k = "roots"}\n\n@Misc{a,\n odd = k # {\\"o}<>\n}\n@comment{the end}\n'


def tagged(papers, *names):
    return [TaggedPaper(paper.id, [Tag("id", name, 1.0) for name in names]) for paper in papers]


def retagged(path, *names):
    papers, out = list(stream_papers(path, keep_records=True)), path.with_stem("out")
    write_tags(tagged(papers, *names), out, papers=papers)
    return out.read_text("utf-8")


def test_ris_gains_only_the_new_keywords(saved):
    path = saved(RIS.format("") * 2, "in.ris")
    assert retagged(path, "Roots", "Soil", "soil") == RIS.format("KW  - Soil\n") * 2


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", ",\n  keywords = {Roots, {A, b}}"),
        (", KEYWORDS={roots},", ", KEYWORDS={roots, {A, b}},"),
        (', keywords = "x; roots;"', ', keywords = "x; roots;{A, b}"'),
        (", keywords = {}", ", keywords = {Roots, {A, b}}"),
        (", keywords = k", ", keywords = k # {, {A, b}}"),
    ],
)
def test_bibtex_gains_only_the_new_keywords(before, after, saved):
    before, after = (BIB.replace("<>", field) * 2 for field in (before, after))
    assert retagged(saved(before, "in.bib"), "Roots", "A, b") == after
    assert retagged(saved(after, "in.bib"), "Roots", "A, b") == after


@pytest.mark.parametrize("name", ["out.ris", "out.bib.gz"])
def test_a_new_record(name, tmp_path):
    paper = Paper(
        "11",
        "50% of {roots} & C#",
        "Roots grow.",
        doi="10.1000/a_b",
        year=1998,
        venue=Entity("1234-5679", "Soil Notes"),
        authors=[
            Entity("garcia lopez a", "Ana M García López"),
            Entity("food and farm office", "Food and Farm Office"),
        ],
        labels=["D1"],
        extra={"label_names": {"D1": "Zea mays"}, "pages": "5-9"},
    )
    write_tags(tagged([paper], "Soil"), tmp_path / name, papers=[paper])
    [back] = stream_papers(tmp_path / name)
    for field in ("id", "title", "abstract", "doi", "year", "venue", "authors"):
        assert getattr(back, field) == getattr(paper, field)
    assert (back.labels, back.extra["pages"]) == (["Zea mays", "Soil"], "5-9")


@pytest.mark.parametrize("name", ["out.ris", "out.bib"])
def test_no_text_breaks_the_syntax(name, tmp_path, awkward_text):
    random, out = Random(1), tmp_path / name
    for _ in range(100):
        names = ["n" + awkward_text(random), "x\nER  - \n@misc{y,"]
        papers = [Paper(awkward_text(random), names[1], names[0])] * 2
        write_tags(tagged(papers, *names), out, papers=papers)
        text = out.read_text("utf-8")
        parsed = rispy.loads(text) if name == "out.ris" else bibtexparser.parse_string(text).entries
        assert len(parsed) == 2
        labels = [" ".join(each.split()) for each in names]
        assert [paper.labels for paper in stream_papers(out)] == [labels] * 2


@pytest.mark.parametrize(
    ("name", "text"), [("in.ris", RIS.format("")), ("in.bib", BIB.replace("<>", ', keywords="a"'))]
)
def test_damaged_files_are_refused_or_kept_whole(name, text, saved):
    random = Random(2)
    for _ in range(300):
        at = random.randrange(len(text))
        damaged = text[:at] + random.choice('{}()"@#,=%\\\n ') + text[at + random.randrange(4) :]
        with suppress(InputError):
            assert retagged(saved(damaged, name)) in ("", damaged, damaged + "\n")


def test_papers_must_match_their_tags(tmp_path):
    tags, out = tagged([Paper("1")], "a"), tmp_path / "out.ris"
    with pytest.raises(PapertagError, match="pass papers="):
        write_tags(tags, out)
    for papers in ([], [Paper("2")], [Paper("1")] * 2):
        with pytest.raises(PapertagError, match="same order"):
            write_tags(tags, out, papers=papers)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("record", ["TY  - JOUR", "PMID- 1", "@misc{a,}", "PT J\nAU Li, X"])
@pytest.mark.parametrize("other", ['id,abstract\n1,"See\n<>\n"\n', "<a>\n<>\n</a>"])
def test_a_record_inside_another_format_is_not_recognised(record, other, saved):
    with opened(saved(other.replace("<>", record)), Options()) as source:
        assert not any(reader.fits(source) for reader in exports.READERS)
