import pytest

from papertag.core.errors import InputError
from papertag.core.paper import Entity, Paper
from papertag.formats import stream_papers
from papertag.formats.exports import common

RIS = """TY  - JOUR
TI  - Root growth
   in maize
AU  - Müller, A.B.
AU  - Soil Study Group,
AB  - Roots grow.
ER - positive plants grow faster.
T2  - Soil Notes
SN  - 12345679 (ISSN)
DA  - 1998/04//
DO  - https://doi.org/10.1000/ABC
KW  - roots
Zea mays
SP  - 5
EP  - 9
C1  - shelf 4
ER  -
"""
PAPER = Paper(
    "10.1000/abc",
    "Root growth in maize",
    "Roots grow. ER - positive plants grow faster.",
    doi="10.1000/abc",
    year=1998,
    venue=Entity("1234-5679", "Soil Notes"),
    authors=[Entity("muller a", "A.B. Müller"), Entity("soil study group", "Soil Study Group")],
    references=[],
    labels=["roots", "Zea mays"],
    extra={
        "pages": "5-9",
        "type": "JOUR",
        "SN": "12345679 (ISSN)",
        "DA": "1998/04//",
        "C1": "shelf 4",
    },
)


@pytest.mark.parametrize(
    "text",
    [
        RIS,
        "\ufeff" + RIS.replace("\n", "\r\n"),
        RIS.replace("\n", "\n\n"),
        RIS.replace("  -", " -"),
        'Provider: A library\nContent: text/plain; charset="utf-8"\n\n' + RIS,
    ],
)
def test_fields_however_the_file_was_saved(text, saved):
    assert list(stream_papers(saved(text))) == [PAPER]


def test_files_joined_without_a_line_break(saved):
    assert list(stream_papers(saved(RIS.rstrip() + "\ufeff" + RIS))) == [PAPER, PAPER]


def test_older_tags_and_ids(saved):
    text = "TY  - JOUR\nT1  - A\nN2  - B\nY1  - 2001///\nJO  - C\nKW  - x; y\nER  - \n"
    first, second = stream_papers(saved(text + "TY  - GEN\nID  - 77\nER  -", "my.ris"))
    assert (first.id, first.title, first.abstract, first.year) == ("my.ris:1", "A", "B", 2001)
    assert (first.venue.name, first.labels) == ("C", ["x", "y"])
    assert (second.id, second.labels) == ("77", None)


@pytest.mark.parametrize("after", ["", RIS])
def test_a_record_with_no_end(after, saved, caplog):
    path = saved(RIS + "TY  - JOUR\nTI  - Cut\n" + after)
    with pytest.raises(InputError, match="line 18, record 2: this record has no ER"):
        list(stream_papers(path))
    assert list(stream_papers(path, skip_bad=True)) == [PAPER] * (2 if after else 1)
    assert "Skipped 1 bad record" in caplog.text


def test_the_limit_on_a_record(saved, monkeypatch):
    monkeypatch.setattr(common, "MAX_RECORD_SIZE", 1000)
    assert len(list(stream_papers(saved(RIS * 20)))) == 20
    with pytest.raises(InputError, match="longer than the limit"):
        list(stream_papers(saved("TY  - JOUR\n" + "KW  - a\n" * 200)))
