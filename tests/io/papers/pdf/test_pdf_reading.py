import gzip
import io
import zlib
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from papertag.errors import InputError
from papertag.io import read_papers, stream_papers
from papertag.io.papers.pdf import document, reading
from tests.io.papers.pdf.printing import ABSTRACT, BODY, TITLE, Text, article, paragraph, pdf

PICTURE = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
STAMP = " BT /roman 8 Tf 70 20 Td (Digitised by the library) Tj ET"
LOCK = f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>"
BAD = {
    "scan": (pdf(PICTURE, PICTURE), "is a scan"),
    "stamped scan": (pdf(PICTURE + STAMP), "is a scan"),
    "blank": (pdf([]), "has no text"),
    "locked": (pdf(article(), trailer=LOCK), "is locked with a password"),
    "cut short": (pdf(article())[:200], "is damaged or cut short"),
    "end lost": (pdf(article())[:-30], "is damaged or cut short"),
    "web page": (b"<html><p>Please sign in.</p></html>", "is damaged, or is no PDF"),
    "empty": (b"", "is damaged, or is no PDF"),
    "unmapped fonts": (pdf(paragraph("#$%&! '()*+ " * 90, 70, 100)), "fonts of this PDF"),
}


def test_every_field_is_read(read_content):
    head = Text("Roof Ecology 12 (2019) 1-9", 70, 40, 8)
    first = article(
        Text("Keywords: mosses; slate roofs; copper", 70, 290, 9),
        Text("https://doi.org/10.5555/Moss.1", 70, 760, 8),
    )
    last = [
        Text("References", 70, 100, 12, "bold"),
        Text("1. Holt M (2001) Peat. doi:10.5555/peat.2.", 70, 120),
        Text("2. Li X (2002) Fens. https://doi.org/10.5555/", 70, 132),
        Text("fen(3)4", 70, 144),
    ]
    pages = [[head, *lines] for lines in (first, paragraph(BODY, 70, 100), last)]
    [paper] = read_content(pdf(*pages, metadata={"Subject": "Roof Ecology, 12 (2019) 1-9"}))
    assert (paper.title, paper.abstract) == (TITLE, ABSTRACT)
    assert (paper.doi, paper.year, paper.venue.name) == ("10.5555/moss.1", 2019, "Roof Ecology")
    assert [author.id for author in paper.authors] == ["orvik t", "benn i", "quill a"]
    assert paper.keywords == ["mosses", "slate roofs", "copper"]
    assert paper.references == ["10.5555/peat.2", "10.5555/fen(3)4"]
    assert paper.body.count("Builders") == 12
    assert not any(words in paper.body for words in ("Orvik", "forty", "Holt", "Roof Ecology"))
    assert "slate roofs" not in paper.body.partition("Builders")[0]  # the list of keywords


@pytest.mark.parametrize(
    ("printed", "doi"),
    [
        ("DOI: 10.5555/moss.1", "10.5555/moss.1"),
        ("Citation: Orvik T, et al. (2019) Roof Ecol 12. doi:10.5555/moss.1.", "10.5555/moss.1"),
        ("1 Holt, M. (2001). Peat. Fen Studies 3. https://doi.org/10.5555/peat.2", None),
        ("Correction to: https://doi.org/10.5555/peat.2", None),
        ("Our data are at https://doi.org/10.5061/dryad.2", None),
        ("https://doi.org/10.1145/nnnnnnn.nnnnnnn", None),
    ],
)
def test_only_the_paper_s_own_doi_is_taken(printed, doi, read_content):
    assert read_content(pdf(article(Text(printed, 70, 740, 8))))[0].doi == doi


def test_a_doi_may_stand_after_the_references(read_content):
    texts = [
        "References",
        "1. Holt M. doi:10.5555/a",
        "doi:10.5555/b",
        "Cite this article as: Orvik",
    ]
    last = [Text(text, 70, 100 + 12 * number) for number, text in enumerate(texts)]
    [paper] = read_content(pdf(article(), last))
    assert (paper.doi, paper.references) == ("10.5555/b", ["10.5555/a"])


@pytest.mark.parametrize("name", BAD)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(name, saved):
    content, cause = BAD[name]
    with pytest.raises(InputError, match=rf"a\.pdf: .*{cause}"):
        read_papers(saved(content, "a.pdf"))
    assert list(stream_papers(saved(content, "a.pdf"), skip_bad=True)) == []


def test_a_scan_behind_a_cover_sheet_is_read_with_a_warning(read_content, caplog):
    assert read_content(pdf(article(), PICTURE, PICTURE))[0].title == TITLE
    assert "is a scan but for its first page" in caplog.text


def test_a_folder_is_read_past_its_bad_files_with_a_stable_id_for_each(saved, tmp_path, caplog):
    first = saved(pdf(article()), "2019/paper.pdf")
    saved(pdf(article(title="Snail trails in wet gardens")), "2020/paper.pdf")
    saved(pdf(article(title="Lichens on old walls")), "WALLS.PDF")
    saved(BODY, "2019/paper.txt")
    saved(BODY, "README.txt")
    for name, (content, _) in BAD.items():
        saved(content, f"2020/{name}.pdf")
    papers = read_papers(tmp_path)
    assert [paper.title[:6] for paper in papers] == ["Growth", "Snail ", "Lichen"]
    assert len({paper.id for paper in papers}) == 3
    assert papers[0].id == read_papers(first)[0].id
    assert papers[0].id.startswith("paper.pdf:")
    for name, (_, cause) in BAD.items():
        assert any(f"{name}.pdf" in line and cause in line for line in caplog.messages)


@pytest.mark.parametrize("read", [read_papers, stream_papers])
def test_a_folder_of_scans_is_refused(read, saved, tmp_path):
    saved(pdf(PICTURE), "a.pdf")
    with pytest.raises(InputError, match="is a scan"):
        list(read(tmp_path))


@pytest.mark.parametrize("change", [bytes, gzip.compress, lambda content: b"\r\n\r\n" + content])
def test_a_pdf_is_read_from_a_pipe(change, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(change(pdf(article())))))
    assert read_papers("-")[0].title == TITLE


@pytest.mark.parametrize(
    ("module", "limit"),
    [(reading, "MAX_BYTES"), (document, "MAX_PAGES"), (document, "MAX_RECORD_SIZE")],
)
def test_a_file_past_a_limit_is_refused(module, limit, read_content, monkeypatch):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match="than the limit"):
        read_content(pdf(article(), article()))


def test_a_small_file_that_unpacks_to_a_huge_page_is_refused(read_content, monkeypatch):
    monkeypatch.setattr(document, "MAX_UNPACKED", 10**6)
    packed = zlib.compress(b" " * 2 * 10**6).decode("latin-1")
    with pytest.raises(InputError, match="unpack to more than the limit"):
        read_content(pdf(packed).replace(b"<</Length", b"<</Filter/FlateDecode/Length"))


def test_threads_may_read_at_once_while_another_reader_waits(saved):
    titles = [f"Mosses on the roofs of district {number}" for number in range(12)]
    paths = [saved(pdf(article(title=title)), f"{title}.pdf") for title in titles]
    waiting = stream_papers(*paths)
    next(waiting)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda path: read_papers(path)[0].title, paths)) == titles


def test_any_damage_gives_a_paper_or_a_clear_error(read_content):
    random = Random(0)
    for _ in range(20):
        content = bytearray(pdf(article()))
        for _ in range(8):
            content[random.randrange(8, len(content))] = random.choice(b"0189 -.<>/\0\xff")
        assert len(read_content(bytes(content), skip_bad=True)) <= 1


def test_any_arrangement_of_lines_gives_a_paper(read_content):
    random = Random(0)
    texts = ["Abstract", "Summary:", "Keywords", "Methods", "1", "*", "W", "by", "10.1/", TITLE]
    texts += [ABSTRACT[:90], BODY[:105], "References", "(Continued on next page)", "A. B. Quill"]

    def line():
        place = random.choice([60, 75, 315]), random.randrange(60, 760, 12)
        return Text(random.choice(texts), *place, random.choice([7, 10, 10, 10, 24]))

    for _ in range(20):
        pages = [[line() for _ in range(random.randint(5, 40))] for _ in range(2)]
        [paper] = read_content(pdf(*pages))
        assert paper.title or paper.body
