import gzip
import io
import os
from contextlib import redirect_stdout

import pytest

from papertag.data.corpus import Paper
from papertag.data.suggestions import Tag, TaggedPaper
from papertag.errors import InputError, PapertagError
from papertag.io import stream_papers, write_papers, write_tags
from papertag.io.writing import output_extension

PAPERS = [Paper("1", "Café")]
LINE = (
    '{"id":"1","doi":null,"title":"Café","abstract":null,"year":null,"venue":null,'
    '"authors":[],"references":[],"labels":null}\n'
)


@pytest.mark.parametrize("path", [None, "-"])
def test_standard_output(path, capsys):
    assert write_papers(PAPERS, path) == 1
    assert capsys.readouterr().out == LINE


def test_standard_output_that_takes_only_text():
    with redirect_stdout(io.StringIO()) as out:
        write_papers(PAPERS, None)
    assert out.getvalue() == LINE


def test_gzip_gives_the_same_bytes_under_any_name(tmp_path):
    first, second = tmp_path / "a.jsonl.gz", tmp_path / "B.JSONL.GZ"
    write_papers(PAPERS, first)
    write_papers(PAPERS, second)
    assert first.read_bytes() == second.read_bytes()
    assert gzip.decompress(first.read_bytes()).decode() == LINE


@pytest.mark.skipif(os.name == "nt", reason="Windows has no path for the null device")
def test_a_device_needs_no_extension():
    assert write_papers(PAPERS, os.devnull) == 1


@pytest.mark.parametrize("name", ["out.docx", "out.gz", "out"])
def test_an_unknown_extension_is_refused_before_any_work(name, tmp_path):
    papers = iter(PAPERS)
    with pytest.raises(PapertagError, match=r"must end in \.jsonl"):
        write_papers(papers, tmp_path / name)
    assert list(papers) == PAPERS
    assert not list(tmp_path.iterdir())


def test_bad_input_leaves_the_old_file(saved, tmp_path):
    out, bad = saved('{"id":"old"}\n', "out.jsonl"), saved('{"id": 1}\n{')
    with pytest.raises(InputError, match="line 2"):
        write_papers(stream_papers(bad), out)
    assert out.read_text() == '{"id":"old"}\n'
    assert set(tmp_path.iterdir()) == {out, bad}


@pytest.mark.parametrize("name", ["out.xlsx.gz", "OUT.PARQUET.GZ"])
def test_a_compressed_format_takes_no_gz(name, tmp_path):
    with pytest.raises(PapertagError, match=r"leave out the \.gz"):
        write_tags([], tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_papers_and_their_tags_may_be_plain_values(tmp_path):
    papers, out = [{"id": "1", "title": "Peat"}], tmp_path / "out.ris"
    assert write_papers(papers, tmp_path / "out.jsonl") == 1
    write_tags([TaggedPaper("1", [Tag("b", "Bogs", 1.0)])], out, papers=papers)
    assert [(paper.title, paper.keywords) for paper in stream_papers(out)] == [("Peat", ["Bogs"])]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.xlsx.gz", "compressed already"), ("a.csv", r"the name must end in \.xlsx$")],
)
def test_a_workbook_is_never_gzipped(name, cause, tmp_path):
    with pytest.raises(PapertagError, match=cause):
        output_extension(tmp_path / name, [".xlsx"])
