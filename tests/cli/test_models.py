"""The commands `train`, `info` and `update`."""

import json
import lzma
import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import papertag
from papertag.tagging.base import METHODS
from tests import planted

pytestmark = pytest.mark.slow

RELEASE = "uri,label_en,label_fi\nu:astro,Astronomy,tähtitiede\nu:chem,Chemistry,kemia\n"


def test_the_help_of_train_lists_the_methods(run):
    section = run("train --help").out.partition("\nMethods:\n")[2]
    assert re.findall(r"^  (\w+)  +[A-Z]", section, re.MULTILINE) == list(METHODS)


def test_train_passes_its_options_on(files, run):
    result = run("train papers.jsonl --out m --use Venue,authors --set trees=1 --seed 7")
    assert result.out == "" and "Saved the model to m." in result.err
    info = json.loads(run("info m --json").out)
    assert (info["use"], info["seed"], info["papers"]) == (["venue", "authors"], 7, 30)
    assert info["settings"]["trees"] == 1


def test_info_shows_a_text_only_model(files, run):
    run("train papers.jsonl --out m --use none")
    lines = [line.split() for line in run("info m").out.splitlines()]
    assert ["use", "none"] in lines and ["papers", "30"] in lines


def test_a_maple_folder_brings_its_vocabulary(files, run):
    Path("Art").mkdir()
    pair = '{"paper": "1", "title": "oil", "label": ["7"]}\n{"paper": "2", "label": []}\n'
    Path("Art/papers.json").write_text(pair * 6)
    Path("Art/labels.txt").write_text("7\tpainting\t1\n8\tsculpture\t1\n")
    for _ in range(2):  # a model kept in the folder is no input, so it may be replaced
        assert "labels.txt" in run("train Art --out Art/m.papertag").err
    assert json.loads(run("info Art/m.papertag --json").out)["labels"] == 2


def test_train_and_info_show_what_metadata_added(planted_model, run):
    for text in (planted_model.out, run("info m").out):
        table = text.partition("What the metadata added")[2]
        assert [line.split()[0] for line in table.splitlines()[3:6]] == list(planted.FIELDS[1:])


def test_free_keywords_are_labels_only_without_a_vocabulary(library, run):
    run("train library.ris --vocab vocab.tsv --encoder none --out m")
    assert papertag.load("m").info()["method"] == "zeroshot"
    run("train library.ris --out keywords.papertag")
    assert "laundry" in papertag.load("keywords.papertag").vocabulary
    Path("new.ris").write_text("TY  - JOUR\nTI  - Socks\nKW  - laundry\nKW  - wool\nER  - \n")
    result = json.loads(run("evaluate keywords.papertag new.ris --json").out)
    assert (result["gold_labels"], result["metrics"]["P@1"]) == (2, 1)


def test_labels_under_an_unknown_key_do_not_replace_a_trained_model(model, run):
    Path("odd.jsonl").write_text(Path("papers.jsonl").read_text().replace("labels", "themen"))
    before = Path("m").read_bytes()
    assert "--labels" in run("train odd.jsonl --vocab vocab.tsv --out m", status=2).err
    assert Path("m").read_bytes() == before
    run("train odd.jsonl --vocab vocab.tsv --method zeroshot --encoder none --out m")
    assert Path("m").read_bytes() != before


def test_train_adapts_a_model_in_place_and_says_how_sure_it_is(model, run):
    papers = papertag.load("m").info()["papers"]
    Path("new.jsonl").write_text('{"id": "n", "title": "Alkali metals", "labels": ["chem"]}\n')
    assert "The scores are probabilities" in run("train new.jsonl --from m --out m").err
    assert papertag.load("m").info()["papers"] == papers + 1
    assert "name the papers to adapt" in run("train --from m --out m2", status=2).err


def test_train_reports_only_what_it_measured(planted_model, run):
    assert "held-out papers, P@1" in planted_model.out and "venue" in planted_model.out
    papertag.write_papers(planted.corpus(12, seed=1), "few.jsonl")
    adapted = run("train few.jsonl --from m --out m2")
    assert "P@1" not in adapted.out and "too few to measure" in adapted.err
    papertag.write_papers((replace(p, venue=None) for p in planted.corpus(300)), "no-venue.jsonl")
    shown = run("train no-venue.jsonl --out m3").out
    assert "authors" in shown and "venue" not in shown


def test_a_missing_extra_is_named_before_the_papers_are_read(files, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    Path("late.jsonl").write_text(Path("papers.jsonl").read_text() + "{broken\n")
    assert "papertag[neural]" in run("train late.jsonl --encoder some/name --out m", 2).err


def test_update_works_in_place(model, run):
    Path("new.tsv").write_text("id\tname\nscience\tScience\nastro\tSky\nbotany\t=Botany\ngeo\tGeo")
    changes = json.loads(run("update m --vocab new.tsv --out m --json").out)
    nonempty = {change: ids for change, ids in changes.items() if ids}
    assert nonempty == {"added": ["geo"], "renamed": ["astro"], "retired": ["chem"]}
    tagged = map(json.loads, run("tag m papers.jsonl").out.splitlines())
    names = {tag["name"] for paper in tagged for tag in paper["tags"]}
    assert "Sky" in names and "Chemistry" not in names
    report = run("update m --vocab vocab.tsv --out m").out
    assert "restored 1 label: 'chem'" in " ".join(report.split())


def test_update_reports_replaced_labels(model, run):
    Path("new.tsv").write_text("id\tname\tformer_ids\nastro\tAstronomy\t\nlife\tLife\tbotany\n")
    changes = json.loads(run("update m --vocab new.tsv --out m2 --json").out)
    assert (changes["replaced"], changes["added"]) == (["botany"], ["life"])


def test_update_keeps_the_language_of_the_model(files, run):
    Path("first.tsv").write_text("<u:astro>\ttähtitiede\n<u:chem>\tkemia\n", "utf-8")
    Path("second.csv").write_text(RELEASE, "utf-8")
    run("train papers.jsonl --method zeroshot --vocab first.tsv --language fi --out m")
    for release in ("first.tsv", "second.csv"):
        changes = json.loads(run(f"update m --vocab {release} --out m2 --json").out)
        assert (changes["renamed"], papertag.load("m2").vocabulary.language) == ([], "fi")
    Path("new.jsonl").write_text('{"id": "1", "title": "Stars", "labels": ["u:astro"]}')
    run("train new.jsonl --from m --vocab second.csv --out m3")
    assert papertag.load("m3").vocabulary["u:astro"].name == "tähtitiede"


def test_info_gives_the_format_of_the_file(files, run):
    released = Path(__file__).parents[1] / "tagging" / "released" / "parabel-1.papertag.xz"
    Path("old").write_bytes(lzma.decompress(released.read_bytes()))
    assert json.loads(run("info old --json").out)["format"] == 1
