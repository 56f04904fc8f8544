"""MARC out: what a record gains, and that it loses nothing. pymarc reads the results."""

import io
import re
import unicodedata
from random import Random

import pymarc
import pytest

import papertag
from papertag import Evidence, Label, PapertagError, Tag, TaggedPaper, Vocabulary
from papertag.io.papers import marc8
from tests.io.papers.test_marc import as_binary, as_xml, record

GOUT = Tag("D006073", "Gout", 0.87)
TITLE = "24500$aGout in men"


def as_text(*records):
    return "\n".join(map(str, records)).encode()


def as_json(*records):
    return f"[{','.join(marc.as_json() for marc in records)}]".encode()


@pytest.fixture
def tag(tmp_path):
    """The output for a file's bytes, when every paper gets the same tags."""

    def run(content, tags=(GOUT,), name="out.mrc", reading=None, rejected=(), **options):
        (tmp_path / "in").write_bytes(content)
        papers = list(papertag.read_papers(tmp_path / "in", keep_records=True, **reading or {}))
        for paper in papers:
            paper.rejected = rejected
        tagged = [TaggedPaper(paper.id, tags, likely_score=0.5) for paper in papers]
        (tmp_path / name).unlink(missing_ok=True)
        papertag.write_tags(tagged, tmp_path / name, papers=papers, **options)
        return (tmp_path / name).read_bytes()

    return run


def parse(content):
    if content.startswith(b"<"):
        return pymarc.parse_xml_to_array(io.BytesIO(content))
    return list(pymarc.MARCReader(content))


def lines(marc, *tags):
    return [str(field) for field in marc.get_fields(*tags)]


@pytest.mark.parametrize("name", ["out.mrc", "out.xml"])
@pytest.mark.parametrize("encode", [as_binary, as_xml, as_text, as_json])
def test_a_tag_becomes_a_linked_subject_and_its_provenance(encode, name, tag, read_content):
    original = record(
        "001r1", "906  $alocal", "24500$aGicht bei Männern", "650 0$83\\p$aMen.", "7001 $aHolt, M."
    )
    output = tag(encode(original), [GOUT, Tag("D1", "Unlikely", 0.2)], name, agency="DE-1")
    [marc] = parse(output)
    assert [field.tag for field in marc] == ["001", "906", "245", "650", "650", "700", "883"]
    assert lines(marc, "650")[1] == r"=650  \2$84\p$aGout$0(DNLM)D006073"
    assert re.fullmatch(
        r"=883  0\\\$84\\p\$apapertag \S+\$c0\.870\$d\d{8}\$qDE-1", lines(marc, "883")[0]
    )
    assert lines(marc, "001", "906", "245", "700") == lines(original, "001", "906", "245", "700")
    assert tag(output, name=name) == output
    [paper] = read_content(output)
    assert (paper.labels, paper.extra["machine_subjects"]) == (["Men"], ["D006073"])


@pytest.mark.parametrize(
    ("label_id", "options", "expected"),
    [
        (
            "http://id.nlm.nih.gov/mesh/D006073",
            {},
            r"650  \2$aX$0http://id.nlm.nih.gov/mesh/D006073",
        ),
        ("sh85056007", {}, r"650  \0$aX$0(DLC)sh85056007"),
        ("https://d-nb.info/gnd/40-1", {}, r"650  \7$aX$2gnd$0https://d-nb.info/gnd/40-1"),
        ("fst00945050", {}, r"650  \7$aX$2fast$0(OCoLC)fst00945050"),
        ("gnd:40-1", {}, r"650  \7$aX$2gnd$0(DE-588)40-1"),
        ("17", {}, r"650  \4$aX"),
        ("17", {"thesaurus": "local", "subject_field": "690"}, r"690  \7$aX$2local$0(local)17"),
        ("40-1", {"thesaurus": "gnd"}, r"650  \7$aX$2gnd$0(DE-588)40-1"),
        ("X", {"subject_field": "653"}, r"653  \0$aX"),
    ],
)
def test_the_field_follows_the_vocabulary(label_id, options, expected, tag, caplog):
    tags = [Tag(label_id, "X", 0.9)]
    output = tag(as_binary(record(TITLE)), tags, **options)
    assert str(parse(output)[0].fields[1]).replace(r"$81\p", "") == "=" + expected
    assert ("do not show their vocabulary" in caplog.text) == ("\\4" in expected)
    assert tag(output, tags, **options) == output


def test_the_vocabulary_gives_places_languages_and_plain_names(tag):
    yso = "http://www.yso.fi/onto/yso/p1"
    vocabulary = Vocabulary(
        [
            Label("D005842", "Geographic Locations"),
            Label("D010568", "Peru", parents=["D005842"]),
            Label(yso, names={"fi": "kihti"}),
        ]
    )
    tags = [Tag("D010568", "Peru (Places)", 0.9), Tag(yso, "kihti", 0.8)]
    [marc] = parse(tag(as_binary(record(TITLE)), tags, vocabulary=vocabulary))
    assert (marc["651"]["a"], marc["650"]["2"]) == ("Peru", "yso/fin")


@pytest.mark.parametrize(
    ("heading", "is_there"),
    [
        ("650 2$aGOUT.", True),
        ("650 2$aGout$xtherapy.", True),
        ("650 2$aPodagra", True),
        ("650 7$aGicht$2mesh$0https://id.nlm.nih.gov/mesh/D006073Q000628", True),
        ("650 4$aMen$aGout", True),
        ("650 0$aGout.", False),
        ("650 2$aGouty Arthritis", False),
    ],
)
def test_a_heading_is_not_repeated(heading, is_there, tag):
    vocabulary = Vocabulary([Label("D006073", "Gout", synonyms=["Podagra"])])
    original = as_binary(record(TITLE, heading))
    assert (tag(original, vocabulary=vocabulary) == original) == is_there


@pytest.mark.parametrize("name", ["out.mrc", "out.xml"])
@pytest.mark.parametrize("encode", [as_binary, as_xml, as_text, as_json])
def test_records_that_are_no_papers_keep_their_places(encode, name, tag):
    statuses = ["da", "na", "nx", "ny", "na", "nz"]
    records = [record(f"001{n}", TITLE, status=status) for n, status in enumerate(statuses)]
    written = parse(tag(encode(*records), name=name))
    assert [marc["001"].data for marc in written] == list("012345")
    assert [marc.leader[5:7] for marc in written] == statuses
    assert ["650" in marc for marc in written] == [status == "na" for status in statuses]


@pytest.mark.parametrize("name", ["none.mrc", "none.xml"])
def test_no_records_make_a_valid_file(name, tmp_path):
    papertag.write_tags([], tmp_path / name, papers=[])
    assert list(papertag.stream_papers(tmp_path / name)) == []


def test_a_skipped_binary_record_is_copied(tag):
    good = as_binary(record(TITLE))
    assert (
        tag(good + b"junk\x1d" + good, [], reading={"skip_bad": True}) == good + b"junk\x1d" + good
    )


def in_bytes(title):
    data = as_binary(record("24500$a" + "#" * len(title))).replace(b"#" * len(title), title)
    return data[:9] + b" " + data[10:]


@pytest.mark.parametrize(
    ("title", "encoding", "expected"),
    [
        (b"\x88Die \x89\xe8Ahre", None, b"\xe8Ol &#x03B2;"),
        (b"Plain", None, b"\xe8Ol &#x03B2;"),
        ("Ähre".encode(), None, "Öl β".encode()),
        ("Ähre".encode("cp1252"), "cp1252", b"\xd6l &#946;"),
    ],
)
def test_a_record_keeps_its_character_set(title, encoding, expected, tag):
    tags, reading = [Tag("1", "Öl β", 0.9)], {"encoding": encoding}
    output = tag(in_bytes(title), tags, reading=reading)
    assert title in output and expected in output and output[9:10] == b" "
    assert tag(output, tags, reading=reading) == output


def test_marc8_becomes_unicode_in_xml(tag):
    [marc] = parse(tag(in_bytes(b"\x88Die \x89\xe8Ahre &#x03B2;"), name="out.xml"))
    assert (marc.title, marc.leader[9]) == ("\x98Die \x9cÄhre β", "a")


def test_any_text_survives_marc8():
    random = Random(0)
    letters = "abc XYZ-,(äÅçŁøßœđþıỞựệǖșβЖ中😀\u0301\u0308"
    for _ in range(500):
        text = unicodedata.normalize("NFC", "a" + "".join(random.choices(letters, k=8)))
        assert unicodedata.normalize("NFC", marc8.decode(marc8.encode(text))) == text


def test_any_record_is_restored_by_taking_out_the_new_fields(tag):
    random = Random(0)
    tags = ["035", "100", "500", "650", "651", "700", "880", "883", "950", "CAT"]
    records = [
        record(TITLE, *(f"{random.choice(tags)} 1$a é<{n}> $b" for n in range(random.randrange(9))))
        for _ in range(100)
    ]
    for encode, name in [(as_binary, "out.mrc"), (as_binary, "out.xml"), (as_xml, "out.xml")]:
        written = parse(tag(encode(*records), name=name))
        for marc in written:
            new_fields = [field for field in marc.fields if field.get("8")]
            assert len(new_fields) == 2
            marc.remove_field(*new_fields)
        assert as_binary(*written) == as_binary(*records)


def test_xml_keeps_its_attributes_prefixes_and_local_fields(tag):
    kept = '<m:controlfield tag="FMT">BK</m:controlfield><m:datafield id="t" tag="245" ind1="0"'
    output = tag(
        f'<m:record xmlns:m="http://www.loc.gov/MARC21/slim" type="Bibliographic">{kept} ind2="0">'
        '<m:subfield code="a"> Gout </m:subfield></m:datafield></m:record>'.encode(),
        name="out.xml",
    ).decode()
    assert kept in output and "> Gout <" in output and 'type="Bibliographic"' in output
    assert '<m:datafield tag="650"' in output


def long_record(size):
    notes = ["500  $a" + "x" * 9000] * (size // 9017)
    return record("001long", TITLE, *notes, "500  $a" + "x" * (size % 9017))


def test_a_full_record_gets_the_tags_that_fit(tag, caplog):
    tags = [GOUT, Tag("D000001", "Second " * 20, 0.6)]
    output = tag(as_binary(long_record(99_750)), tags)
    assert [field["a"] for field in parse(output)[0].get_fields("650")] == ["Gout"]
    assert "no room for all the tags of 1 record: long" in caplog.text.replace("'", "")


def test_a_record_that_is_too_long_already_is_read_and_copied(tag):
    marc = long_record(120_000)
    body = b"".join(field.as_marc("utf-8") for field in marc.fields)
    directory = "".join(f"{field.tag}999999999" for field in marc.fields)
    original = (
        f"99999nam a22{25 + len(directory):05}   4500{directory}\x1e".encode() + body + b"\x1d"
    )
    assert tag(original) == original
    assert len(parse(tag(original, name="out.xml"))[0].fields) == len(marc.fields) + 2
    with pytest.raises(PapertagError, match=r"'long'.*99,999 bytes.*\.xml"):
        tag(as_xml(marc))


def test_a_person_s_decisions_count(tag, read_content):
    tagged = tag(as_binary(record(TITLE, "650 0$aGout")))
    accepted = Tag("D008571", "Men", 1.0, [Evidence("review", 0, [])])
    output = tag(tagged, [accepted], rejected=["D006073"])
    assert [field.indicator1 for field in parse(output)[0].get_fields("883")] == ["1"]
    assert read_content(output)[0].labels == ["Gout", "D008571"]


def test_what_cannot_be_written_is_refused(tag):
    with pytest.raises(PapertagError, match="only by adding to MARC records"):
        tag(b"id,title\n1,Gout\n")
    with pytest.raises(PapertagError, match="`subject_field` must be"):
        tag(as_binary(record(TITLE)), subject_field="245")
    with pytest.raises(PapertagError, match="`agency` applies only to MARC"):
        tag(as_binary(record(TITLE)), name="out.csv", agency="DE-1")
    with pytest.raises(PapertagError, match=r"field 245 has a control character.*\.mrc"):
        tag(as_binary(record(TITLE + "\x01")), name="out.xml")


def test_the_count_of_new_subjects_names_its_file(tag, tmp_path, caplog):
    caplog.set_level("INFO", "papertag")
    output = tag(as_binary(record("001r1", TITLE)), name="accepted.mrc")
    tag(output, name="review.xml")
    assert f"Added 1 subject in {tmp_path / 'accepted.mrc'}." in caplog.messages
    assert f"Added 0 subjects in {tmp_path / 'review.xml'}. Its records had 1" in caplog.text
