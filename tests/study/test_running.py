import csv
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import papertag
from papertag import Corpus, PapertagError
from papertag.cli.study import study
from papertag.errors import MissingExtraError
from papertag.study import running, runs
from papertag.study.fields import Field
from papertag.study.results import METRICS, Hits
from papertag.study.running import run_study
from papertag.study.runs import Grid
from tests import planted

pytestmark = pytest.mark.slow

QUICK = {"methods": ["parabel"], "use": ["none", "venue"], "seeds": 2, "threads": 1}


@pytest.fixture
def papers(tmp_path):
    papertag.write_papers(planted.corpus(300, signal=["venue"]), tmp_path / "papers.jsonl")
    return tmp_path / "papers.jsonl"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "study"


def rows(out):
    return list(csv.DictReader((out / "runs.csv").read_text().splitlines()))


def files(out):
    return {path.name: path.read_bytes() for path in (out / "runs").iterdir()}


@pytest.mark.parametrize("name", ["runs.csv", "report.html", "fields.json"])
def test_a_file_that_no_study_wrote_is_kept(papers, out, name):
    out.mkdir()
    (out / name).write_text('{"mine": "notes"}')
    with pytest.raises(PapertagError, match=name):
        run_study(papers, out=out, **QUICK)
    assert (out / name).read_text() == '{"mine": "notes"}' and not list(out.rglob("*.npz"))


def test_scores_by_hand():
    hits = Hits(np.array([[1, 0, 1, 0, 0], [0] * 5], bool), np.array([2, 0]))
    expected = [[1, 2 / 3, 0.4, 0.9197, 0.9197], [0] * 5]
    assert hits.scores() == pytest.approx(np.array(expected), abs=1e-4)


def test_a_pickled_run_scores_as_evaluate_does():
    training, vocabulary = planted.corpus(90, topics=5, signal=["authors"]), planted.vocabulary()
    test = Corpus(
        replace(paper, labels=[*paper.labels, "science", "outside", "<outside>"])
        for paper in planted.corpus(60, seed=1)
    )
    field = Field("f", training, test, vocabulary, "")
    [run] = Grid(["parabel"], ["authors"], 1, {}).runs(field)
    copy = pickle.loads(pickle.dumps(run))
    result, _ = copy.perform(1)
    model = papertag.train(training, vocabulary, method="parabel", use=["authors"])
    expected = papertag.evaluate(model, test, k=[1, 3, 5])
    assert result.metrics == pytest.approx({name: expected.metrics[name] for name in METRICS})
    assert result.layers["2"] == pytest.approx(expected.levels[2])
    assert (result.gold_labels, result.unseen_labels) == (180, 130)
    assert result.training_seconds > 0
    assert copy.file_name == run.file_name


@pytest.mark.parametrize(("timings", "expected"), [([9, 2, 3], [2, 3]), ([90, 80], [90, 80])])
def test_a_short_first_run_is_timed_again(monkeypatch, timings, expected):
    papers = planted.corpus(30)
    [run] = Grid(["parabel"], ["none"], 1, {}).runs(Field("f", papers, papers, None, ""))
    model, remaining = papertag.train(papers, method="parabel"), iter(timings)
    monkeypatch.setattr(runs, "_methods_run", set())
    monkeypatch.setattr(runs.Run, "_train", lambda *_: (model, next(remaining)))
    assert [run.perform(1)[0].training_seconds for _ in range(2)] == expected


def test_the_grid_leaves_out_what_cannot_be_done(caplog):
    caplog.set_level("INFO")
    papers = Corpus(replace(paper, venue=None) for paper in planted.corpus(10))
    field = Field("f", papers, papers, None, "")

    def uses(method, use):
        return ["+".join(run.use) for run in Grid([method], use, 1, {}).runs(field)]

    assert uses("parabel", None) == ["", "authors", "references", "authors+references"]
    assert uses("parabel", ["all", "References, authors", "venue"]) == ["authors+references"]
    assert uses("oagbert", None) == uses("oagbert", ["none", "all"]) == ["", "authors"]
    assert "Skipping venue for f" in caplog.text
    assert "Skipping references for oagbert" in caplog.text


def test_a_study_resumes_and_is_extended(papers, out):
    run_study(papers, out=out, report=False, **QUICK)
    before = files(out)
    damaged = min(before)
    (out / "runs" / damaged).write_bytes(before.pop(damaged)[:100])
    advice = run_study(papers, out=out, **QUICK | {"seeds": 3})
    assert advice == {"papers": "use parabel with venue (NDCG@5 1.0000)"}
    assert before.items() <= files(out).items()
    assert [row["status"] for row in rows(out)] == ["finished"] * 6


def test_copied_runs_join_once(papers, out, tmp_path):
    run_study(papers, out=out, report=False, **QUICK | {"seeds": 1})
    run_study(papers, out=tmp_path / "there", report=False, **QUICK)
    shutil.copytree(tmp_path / "there/runs", out / "runs/laptop")
    run_study(out=out)
    assert len(rows(out)) == 4


def test_runs_on_changed_data_are_stale(papers, out):
    original = papers.read_bytes()
    run_study(papers, out=out, report=False, **QUICK)
    papertag.write_papers(planted.corpus(300, signal=["words"]), papers)
    assert "text alone" in run_study(papers, out=out, **QUICK)["papers"]
    assert sorted(row["status"] for row in rows(out)) == ["finished"] * 4 + ["stale"] * 4
    papers.write_bytes(original)
    assert "venue" in run_study(papers, out=out, **QUICK)["papers"]


def test_a_failed_run_is_recorded_and_tried_again(papers, out, monkeypatch):
    def train(*arguments, **options):
        if options["use"]:
            raise MemoryError("no room")
        return papertag.train(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(runs, "train", train)
        run_study(papers, out=out, **QUICK)
    assert [row["error"] for row in rows(out)] == ["", ""] + ["MemoryError: no room"] * 2
    assert "MemoryError: no room" in (out / "report.html").read_text()
    run_study(papers, out=out, **QUICK)
    assert [row["status"] for row in rows(out)] == ["finished"] * 4


def test_a_study_in_which_all_fails_says_why(papers, out, monkeypatch):
    monkeypatch.setattr(runs, "train", lambda *_, **__: 1 / 0)
    with pytest.raises(PapertagError, match=r"every run failed.*ZeroDivisionError"):
        run_study(papers, out=out, **QUICK)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"methods": ["parabel", "magic"]}, "unknown method 'magic'"),
        ({"use": ["none,venue"]}, "cannot use"),
        ({"seeds": 0}, "seeds must be"),
        ({"settings": {"auto": {"trees": 1}}}, "not in `methods`"),
        ({"settings": {"parabel": {"leaves": 1}}}, "unknown setting"),
    ],
)
def test_mistakes_are_refused_before_any_run(papers, out, choices, message):
    with pytest.raises(PapertagError, match=message):
        run_study(papers, out=out, **QUICK | choices)
    assert not out.exists()


def test_the_extra_is_asked_for_before_any_run(papers, out, monkeypatch):
    monkeypatch.setattr(running, "find_spec", lambda _: None)
    with pytest.raises(MissingExtraError, match="'study' extra"):
        run_study(papers, out=out, **QUICK)
    assert not out.exists()


def test_running_imports_no_plotting_library():
    code = "import sys, papertag.study.running; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "jinja2", "sklearn"} & set(modules)


def test_the_command_keeps_other_settings_apart(papers, out, monkeypatch):
    monkeypatch.setitem(vars(papertag), "run_study", run_study)
    app = typer.Typer()
    app.command()(study)
    command = [str(papers), "--out", str(out), "--methods", "parabel", "--use", "venue"]
    CliRunner().invoke(app, [*command, "--seeds=1", "--set", "parabel.trees=1", "--no-report"])
    result = CliRunner().invoke(app, [*command, "--seeds=1", "--set", "parabel.trees=2"])
    assert result.stdout == "papers: use parabel (trees=1) with venue (NDCG@5 1.0000)\n"
    assert "over the best parabel (trees=2): too close" in (out / "report.html").read_text()
