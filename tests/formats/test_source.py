import gzip
import io
import sys

import pytest

from papertag.core.errors import InputError, PapertagError
from papertag.formats import read_papers, read_tags, read_vocabulary, source, stream_papers

SAMPLES = {
    "papers": (read_papers, '{"id": "1"}\n\n{"id": "2", "title": "Café"}\n'),
    "maple": (read_papers, '{"paper": "1"}\n\n{"paper": "2", "title": "Café"}\n'),
    "pubmed": (
        read_papers,
        '<?xml version="1.0" encoding="utf-8"?>\n<PubmedArticle><MedlineCitation><PMID>2</PMID>\n'
        "<Article><ArticleTitle>Café</ArticleTitle></Article></MedlineCitation></PubmedArticle>\n",
    ),
    "table": (read_vocabulary, "id\tname\na\tTea\nb\tCafé\n"),
    "labels": (read_vocabulary, "1\tTea\t1\n\n2\tCafé\t1\n"),
    "tags": (read_tags, '{"id": "1", "tags": []}\n\n{"id": "2", "tags": ["Café"]}\n'),
}
every_format = pytest.mark.parametrize(("read", "text"), SAMPLES.values(), ids=SAMPLES)


@every_format
def test_the_way_a_file_was_saved_does_not_matter(read, text, saved):
    clean = list(read(saved(text)))
    assert "Café" in str(clean[-1])
    for content in (
        "\ufeff" + text.replace("\n", "\r\n"),
        text.replace("\n", "\r"),
        text.rstrip(),
        gzip.compress(text.encode()),
    ):
        assert list(read(saved(content))) == clean
    for encoding in ("cp1252", "utf-16"):
        assert list(read(saved(text.encode(encoding)), encoding=encoding)) == clean


@every_format
@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 3), ("utf-16", 1)])
def test_bad_bytes_are_placed(read, text, encoding, line, saved):
    with pytest.raises(InputError, match=rf"input.txt, line {line}: .*--encoding"):
        list(read(saved(text.encode(encoding))))


@pytest.mark.parametrize("size", range(3, 12))
def test_blocks_may_end_inside_a_character_or_a_line_ending(size, saved, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_SIZE", size)
    text = "".join(f'{{"id": "é漢{n}"}}\r\n' for n in range(20)).encode()
    assert [paper.id for paper in stream_papers(saved(text))] == [f"é漢{n}" for n in range(20)]
    with pytest.raises(InputError, match="line 21"):
        read_papers(saved(text + b'{"id": "\xff"}'))


def test_joined_files_keep_their_byte_order_marks(saved):
    assert len(read_papers(saved('\ufeff{"id": 1}\n\ufeff{"id": 2}'))) == 2


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input(pack, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(b'{"id": "1"}'))))
    assert [paper.id for paper in stream_papers("-")] == ["1"]
    assert not sys.stdin.closed


def test_cut_gzip_is_refused(saved):
    with pytest.raises(InputError, match="cut short"):
        read_papers(saved(gzip.compress(b'{"id": "1"}\n' * 100)[:-10]))


@pytest.mark.parametrize("encoding", ["utf-9", "hex", ""])
def test_unknown_encoding_is_refused(encoding, saved):
    with pytest.raises(PapertagError, match="no text encoding"):
        stream_papers(saved("{}"), encoding=encoding)


def test_an_endless_line_is_refused(saved):
    with pytest.raises(InputError, match=r"line 2: .*limit of 32,000,000"):
        read_papers(saved('{"id": 1}\n{"id": "' + "x" * source.MAX_RECORD_SIZE))
