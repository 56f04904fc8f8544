from random import Random

import pytest
import xlsxwriter

from papertag.core.errors import InputError
from papertag.core.vocabulary import Label, Vocabulary
from papertag.formats import read_vocabulary, write_vocabulary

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
            parents=random.sample(ids[:place], min(place, 2)),
            level=random.choice([None, 0, 4]),
            retired=random.random() < 0.2,
        )
        for place, key in enumerate(ids)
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


def test_a_very_long_cell(saved):
    [label] = read_vocabulary(saved("id,name\na," + "x" * 300_000))
    assert len(label.name) == 300_000


def test_unknown_columns_and_nameless_rows_are_reported(saved, caplog):
    read_vocabulary(saved("id,name,parent\na,A,\nTotal,,1"))
    assert "ignored the columns 'parent'" in caplog.text
    assert "1 label with no name, so the id serves: 'Total'" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "txt: the vocabulary has no labels"),
        ("id,name\n", "txt: the vocabulary has no labels"),
        ("id,label\na,A", "columns id and name"),
        ("code,label\na,A", "columns id and name"),
        ("id,name,Name\na,A,B", "repeats 'name'"),
        ("id,name\na,A\na,B", "txt: .* repeat: 'a'"),
        ('id,name\na,"two\nlines"\n,B', 'line 4: "id" is missing'),
        ("id,name\na,Neoplasms, Lung", "line 2: .*more cells"),
        ('id,name\na,"open\nb,B', "line 2: .*quote"),
        ("id,name,level\na,A,1.5", "line 2: .*whole number"),
        ("id,name,retired\na,A,perhaps", "line 2: .*true, false"),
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
