import json

import pytest
import typer
from typer.testing import CliRunner

import papertag
from papertag.cli.dataset import dataset


@pytest.fixture
def run_dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    papers = [{"id": year, "year": year, "labels": ["2"], "kind": "a"} for year in (1970, 2022)]
    (tmp_path / "papers.jsonl").write_text("\n".join(map(json.dumps, papers)))
    (tmp_path / "vocab.tsv").write_text("id\tname\tparents\n1\tArt\t\n2\tFresco\t1\n")
    app = typer.Typer()
    app.command()(dataset)
    return lambda flags: CliRunner().invoke(app, f"papers.jsonl --out out {flags}")


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("--vocab vocab.tsv --field art --infer-field --top-venues all --years 1900-2030", "Art"),
        ("--by kind", "a"),
    ],
)
def test_both_tables_are_printed(flags, name, run_dataset):
    rows = [line.split() for line in run_dataset(flags).stdout.splitlines()]
    assert [name, "2", "1", "1", "0", "0", "0"] in rows
    assert [name, "0.000", "0.000", "1.000", "1", "0", "1"] in rows


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "either --field"),
        ("--field art", "--vocab"),
        ("--by kind --infer-field", "go with --field"),
        ("--by kind --years 1990", "--years takes"),
        ("--by colour", "no column 'colour'"),
    ],
)
def test_mistakes(flags, cause, run_dataset):
    error = run_dataset(flags).exception
    assert isinstance(error, papertag.PapertagError)
    assert cause in str(error)
