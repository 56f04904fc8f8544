from random import Random

import polars as pl
import pytest
import xlsxwriter

from papertag.data.vocabulary import Label, Vocabulary
from papertag.errors import InputError
from papertag.io import read_vocabulary, write_vocabulary

TABLE = "id\tname\tsynonyms\tparents\tlevel\na\tBiology\t\t\t0\nb\tBotany\tFlora|Plants\ta\t\n"


@pytest.mark.parametrize("seed", range(10))
def test_round_trip(seed, tmp_path, awkward_text):
    random = Random(seed)
    ids = list(dict.fromkeys(awkward_text(random) for _ in range(40)))
    vocabulary = Vocabulary(
        Label(
            key,
            awkward_text(random),
            names={code: awkward_text(random) for code in ("de", "pt-BR") if random.random() < 0.5},
            synonyms=[awkward_text(random) for _ in range(random.randrange(3))],
            description=random.choice([None, awkward_text(random)]),
            parents=random.sample(ids[:position], min(position, 2)),
            level=random.choice([None, 0, 4]),
            retired=random.random() < 0.2,
            notation=random.choice([None, awkward_text(random)]),
            replaced_by=random.sample(ids, random.choice([0, 0, 0, 1, 2])),
            former_ids=[awkward_text(random) for _ in range(random.randrange(2))],
            grouping=random.random() < 0.2,
        )
        for position, key in enumerate(ids)
    )
    write_vocabulary(vocabulary, tmp_path / "v.tsv.gz")
    assert list(read_vocabulary(tmp_path / "v.tsv.gz")) == list(vocabulary)


def test_layout_keeps_formulas_as_text(capsys):
    write_vocabulary(Vocabulary([Label("a", "=1+1", synonyms=["x|y", "z"])]), None)
    assert capsys.readouterr().out == (
        "id\tname\tsynonyms\tparents\tlevel\tdescription\na\t'=1+1\tx\\|y|z\t\t1\t\n"
    )


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace("\t", ","),
        "sep=;\n" + TABLE.replace("\t", "; ").replace("0", "0,0"),
        "Our subjects\t\t\n\n" + TABLE.replace("\n", "\t\t\n\t\t\n"),
        TABLE.replace("id\tname", '"ID"\t Name ').replace("|", " | "),
        TABLE.replace("\nb", "\n" + TABLE.splitlines()[0] + "\nb"),
        TABLE.rstrip(),
    ],
)
def test_tables_as_people_save_them(text, saved, caplog):
    assert list(read_vocabulary(saved(text))) == [
        Label("a", "Biology", synonyms=[], parents=[], level=0),
        Label("b", "Botany", synonyms=["Flora", "Plants"], parents=["a"], level=2),
    ]
    assert not caplog.text


def test_names_by_language_are_enough(saved):
    [label] = read_vocabulary(saved("ID,NAME_DE,Retired\na,Chemie,YES"))
    assert (label.name, label.names, label.retired) == ("Chemie", {"de": "Chemie"}, True)


@pytest.mark.parametrize(("yes", "no"), [("WAHR", "FALSCH"), ("1.0", "0.0"), ("x", "")])
def test_flags_may_be_as_spreadsheets_save_them(yes, no, saved):
    labels = read_vocabulary(saved(f"id,name,retired\na,Alchemy,{yes}\nb,Botany,{no}"))
    assert [label.retired for label in labels] == [True, False]


def test_a_very_long_cell(saved):
    [label] = read_vocabulary(saved("id,name\na," + "x" * 300_000))
    assert len(label.name) == 300_000


def test_unknown_columns_and_nameless_rows_are_reported(saved, caplog):
    read_vocabulary(saved("id,name,colour\na,A,\nTotal,,1"))
    assert "ignored the columns 'colour'" in caplog.text
    assert "1 label with no name, so the id serves: 'Total'" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "txt: the vocabulary has no labels"),
        ("id,name\n", "txt: the vocabulary has no labels"),
        ("id,wording\na,A", "columns id and name.*--column"),
        ("tunnus,nimi\na,A", "columns id and name.*--column"),
        ("id,title,abstract\n1,Ferns,On ferns", "columns id and name"),
        ("id,name,Name\na,A,B", "repeats 'name'"),
        ("id,name\na,A\na,B", "txt: .* repeat: 'a'"),
        ('id,name\na,"two\nlines"\n,B', 'line 4: "id" is missing'),
        ("id,name\na,Neoplasms, Lung", "line 2: .*more cells"),
        ('id,name\na,"open\nb,B', "line 2: .*quote"),
        ("id,name,level\na,A,1.5", "line 2: .*whole number"),
        ("id,name,retired\na,A,perhaps", "line 2: .*true or false"),
    ],
)
def test_bad_tables(text, message, saved):
    with pytest.raises(InputError, match=message):
        read_vocabulary(saved(text))


def test_a_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "v.xlsx") as book:
        sheet = book.add_worksheet()
        for line, row in enumerate([["Ours"], ["ID", "Name", "Parents"], [1, "A"], [2, "B", 1]]):
            sheet.write_row(line, 0, row)
    labels = read_vocabulary(tmp_path / "v.xlsx")
    assert [(label.id, label.parents) for label in labels] == [("1", []), ("2", ["1"])]


def outline(vocabulary):
    return [(label.id, label.name, label.parents) for label in vocabulary]


@pytest.mark.parametrize(
    "header",
    [
        "code,text,parent",
        "Class ID,Preferred Label,Parents",
        "conceptUri,preferredLabel,broader",
        "Subject Code,Description,Parent Code",
        "topic_id,topic_name,parent_id",
    ],
)
@pytest.mark.parametrize("parent", ["05", "Ferns"])
def test_publishers_headings(header, parent, saved):
    text = f"Our list of subjects\n\n{header}\n05,Ferns,\n05.1,Bracken,{parent}\n"
    assert outline(read_vocabulary(saved(text))) == [
        ("05", "Ferns", []),
        ("05.1", "Bracken", ["05"]),
    ]


def test_a_code_beside_an_id_is_a_notation(saved):
    [label] = read_vocabulary(saved('URI,Code,Term,Alt labels\nu:1,05,Ferns,"Filices; Brakes"'))
    assert (label.id, label.notation, label.synonyms) == ("u:1", "05", ["Filices", "Brakes"])


def test_chosen_columns(saved):
    file = saved("tunnus;nimi;muu;vanha\n7;Saniaiset;Filices;Sanikkaiset\n")
    [label] = read_vocabulary(
        file, columns={"id": "Tunnus", "name": "nimi", "synonyms": ["muu", "vanha"]}
    )
    assert (label.id, label.name, label.synonyms) == ("7", "Saniaiset", ["Filices", "Sanikkaiset"])
    assert [label.id for label in read_vocabulary(file, columns={"name": "nimi"})] == ["Saniaiset"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"name": "nom"}, "no header has 'nom'"),
        ({"id": "a", "name": "nom"}, "no 'nom'. It has 'a', 'b'"),
        ({"title": "a"}, "no field 'title'"),
        ({"name": ["a", "b"]}, "name takes one column"),
        ({"id": "a"}, "columns id and name"),
    ],
)
def test_bad_choices_of_columns(columns, message, saved):
    with pytest.raises(InputError, match=message):
        read_vocabulary(saved("a,b\n1,Ferns\n"), columns=columns)


def test_a_workbook_of_names(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "v.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["Term", "Ferns", "Algae"])
    assert [label.id for label in read_vocabulary(tmp_path / "v.xlsx")] == ["Ferns", "Algae"]


def test_chosen_columns_of_a_parquet_file(tmp_path):
    rows = {"nr": [1, 2], "fach": ["Plants", "Ferns"], "parents": [[], [1]]}
    pl.DataFrame(rows).write_parquet(tmp_path / "v.parquet")
    vocabulary = read_vocabulary(tmp_path / "v.parquet", columns={"id": "nr", "name": "fach"})
    assert outline(vocabulary) == [("1", "Plants", []), ("2", "Ferns", ["1"])]


def test_every_row_of_a_repeated_name_adds_to_its_label(saved):
    rows = "name,parent,name_de,retired\nRoof,,Dach,\nWall,,Wand,\nMoss,Roof,,\nMoss,Wall,Moos,x\n"
    moss = read_vocabulary(saved(rows, "labels.csv"))["Moss"]
    assert (moss.parents, moss.names, moss.retired) == (["Roof", "Wall"], {"de": "Moos"}, True)
