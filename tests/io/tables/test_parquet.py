import datetime
import gzip

import polars as pl
import pytest

from papertag import stream_papers
from papertag.data.identifiers import Entity
from papertag.errors import InputError
from papertag.io.papers.table import papers_from_frame
from papertag.io.source import ReadOptions, open_source
from papertag.io.tables import parquet


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet_with_lists_and_structs(tmp_path, saved, pack):
    row = {
        "id": 7,
        "abstract_inverted_index": '{"grow": [1], "Roots": [0]}',
        "title": "Roots",
        "date": datetime.date(1998, 3, 1),
        "venue": {"id": "v1", "name": "Soil"},
        "authorships": [{"author": {"display_name": "Xia Li", "orcid": None}}],
        "references": [11, 12],
        "labels": ["a;b"],
        "share": float("nan"),
        "counts": {"all": [1.5]},
    }
    pl.DataFrame([row, {"id": 8, "labels": []}, {"id": 9}]).write_parquet(tmp_path / "a")
    full, empty, untagged = stream_papers(saved(pack((tmp_path / "a").read_bytes()), "b[1]"))
    assert (full.id, full.abstract, full.year) == ("7", "Roots grow", 1998)
    assert (full.venue, full.authors) == (Entity("v1", "Soil"), [Entity("li x", "Xia Li")])
    assert full.references == ["11", "12"]
    assert full.extra == {"date": "1998-03-01", "counts.all": [1.5]}
    assert [full.labels, empty.labels, untagged.labels] == [["a;b"], [], None]


def test_parquet_keeps_its_order_over_batches(tmp_path):
    frame = pl.DataFrame({"id": range(5000)}).with_columns(title=pl.lit("Roots"))
    frame.write_parquet(tmp_path / "a", row_group_size=700)
    assert [int(paper.id) for paper in stream_papers(tmp_path / "a")] == list(range(5000))


def test_frames_have_the_stored_columns_and_order(tmp_path):
    frame = pl.DataFrame({"id": range(5000)}).with_columns(venue=pl.struct(name=pl.lit("Soil")))
    frame.write_parquet(tmp_path / "a", row_group_size=700)
    with open_source(tmp_path / "a", ReadOptions()) as source:
        assert pl.concat(parquet.read_frames(source)).equals(frame)


def test_the_papers_of_a_frame_are_named_after_their_file(saved):
    frame = pl.DataFrame({"title": ["Roots", "Stems"], "shelf": ["A", "B"]})
    with open_source(saved("", "a.parquet"), ReadOptions()) as source:
        papers = list(papers_from_frame(frame, source))
    assert [paper.id for paper in papers] == ["a.parquet:1", "a.parquet:2"]
    assert source.unused_columns == ["shelf"]


def test_a_file_that_is_cut_short(tmp_path, saved):
    pl.DataFrame({"title": ["Roots"]}).write_parquet(tmp_path / "a.parquet")
    path = saved((tmp_path / "a.parquet").read_bytes()[:-40])
    with pytest.raises(InputError, match="cut short"):
        list(stream_papers(path))
    with open_source(path, ReadOptions()) as source, pytest.raises(InputError, match="cut short"):
        list(parquet.read_frames(source))
