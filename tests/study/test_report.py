import csv
import re

import numpy as np
import pytest

from papertag import PapertagError
from papertag.study.report.advice import advise
from papertag.study.report.cells import cells_of
from papertag.study.report.findings import Effects, averages
from papertag.study.report.writing import write_report
from papertag.study.results import METRICS, Hits, Result, read_results, write_result


@pytest.fixture
def add(tmp_path):
    """Save a run for each seed, in which the first so many of 100 papers get their one label."""

    def add(name, use, counts, method="m", seconds=10.0, device="cpu", kinds=("venue", "authors")):
        for seed, count in enumerate(counts):
            hits = Hits(np.outer(np.arange(100) < count, np.arange(5) == 0), np.ones(100, int))
            result = Result(
                field_name=name,
                data="d",
                split="by year",
                kinds=list(kinds),
                training_papers=400,
                test_papers=100,
                method=method,
                settings={},
                use=use.split(),
                seed=seed,
                papertag="0",
                finished="2020",
                device=device,
                training_seconds=seconds,
                gold_labels=100,
                unseen_labels=7,
                metrics=dict(zip(METRICS, hits.scores().mean(axis=0).tolist(), strict=True)),
                layers={"2": {"papers": 50, "P@1": count / 200, "P@3": 0.1, "P@5": 0.1}},
            )
            write_result(tmp_path / f"{len(list(tmp_path.iterdir()))}.npz", result, hits)

    return add


@pytest.fixture
def cells(tmp_path):
    return lambda: cells_of(read_results(tmp_path))


def test_averages_compare_like_with_like(add, cells):
    add("a", "", [49, 51])
    add("a", "venue", [69, 71], seconds=12)
    add("b", "", [19, 21])
    add("b", "venue", [18, 20], seconds=11)
    add("c", "", [90])
    add("d", "venue", [5])
    text, venue = averages(cells())
    assert text.means[0] == pytest.approx((0.5 + 0.2 + 0.9) / 3)
    assert (venue.means[0], venue.gains[0]) == pytest.approx((0.445, 0.095))
    assert venue.directions == [1] * 5  # t = 6.7 on 2 degrees of freedom
    assert [cell.field_name for cell in venue.benefiting] == ["a"]
    assert venue.layer_gain(2, 1) == pytest.approx(0.1)
    assert venue.layer_gain(1, 1) is None
    assert venue.top_gainer(2).field_name == "a"
    assert venue.cost == pytest.approx(0.15)


def test_times_of_different_devices_are_not_compared(add, cells):
    add("a", "", [50])
    add("a", "venue", [60], device="cuda")
    assert averages(cells())[1].cost is None


def test_steady_seeds_do_not_convince_the_bootstrap(add, cells):
    add("a", "", [50, 50, 50])
    add("a", "venue", [51, 51, 51])
    change = cells()[1].changes[0]
    assert (change.by_seeds, change.by_papers) == (1, 0)
    assert advise(cells()).choice == "m with text alone"


def test_advice_takes_the_least_metadata_that_does_as_well(add, cells):
    for use, count in {"": 40, "venue": 60, "authors": 45, "venue authors": 61}.items():
        add("a", use, [count])
    add("a", "", [30], method="other")
    advice = advise(cells())
    assert advice.choice == "m with venue"
    assert (advice.lead.size, advice.lead.by_papers) == (pytest.approx(0.3), 1)


def test_effect_vectors_and_their_map(add, cells):
    for name, count in {"a": 60, "b": 61, "c": 40, "d": 41}.items():
        add(name, "", [50], kinds=["venue"] if name == "d" else ["venue", "authors"])
        add(name, "venue", [count], kinds=["venue"] if name == "d" else ["venue", "authors"])
    for name in "abc":
        add(name, "authors", [50])
    add("unfinished", "", [50])
    add("unfinished", "venue", [50])
    effects = Effects.of(cells())
    assert effects.pairs == [("m", "venue"), ("m", "authors")]
    assert effects.values[0] == pytest.approx(np.array([[0.2] * 3, [0] * 3]))
    places = effects.mapped()
    assert list(places) == ["a", "b", "c", "d"]
    assert min("bcd", key=lambda name: np.linalg.norm(places[name] - places["a"])) == "b"


def test_a_method_run_on_one_field_drops_no_field_from_the_map(add, cells):
    for number, name in enumerate("abcde"):
        kinds = ["venue", "references"] if name in "ab" else ["venue"]
        add(name, "", [50], kinds=kinds)
        add(name, "venue", [50 + number], kinds=kinds)
    add("a", "", [50], method="other", kinds=["venue", "references"])
    add("a", "references", [60], method="other", kinds=["venue", "references"])
    assert list(Effects.of(cells()).mapped()) == list("abcde")


def test_a_ragged_report_stands_alone_and_keeps_text_as_text(add, tmp_path):
    odd = "=<b>$x_$ & 医学"
    for name, count in {odd: 70, "b": 60, "c": 40, "d": 0}.items():
        add(name, "", [count // 2, count // 2 + 1])
        add(name, "venue", [count])
    add("b", "authors", [80], method="other", device="cuda")
    assert write_report(tmp_path)["b"] == "use other with authors (NDCG@5 0.8000)"
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "=<b>" not in page
    assert "=&lt;b&gt;$x_$ &amp; 医学</text>" in page
    assert page.count("<svg") == 4
    assert "7 (7.0%) are on no training paper" in page
    assert not re.search(r"""(href|src)="(?!#|data:)|url\((?!#)|<script|\bnan\b""", page)
    with (tmp_path / "runs.csv").open(encoding="utf-8") as file:
        first = next(csv.DictReader(file))
    assert (first["field"], first["P@1"], first["layer2_P@1"]) == (f"'{odd}", "0.35", "0.175")


def test_a_folder_without_runs_is_refused(tmp_path, caplog):
    (tmp_path / "notes.npz").write_text("not a run")
    with pytest.raises(PapertagError, match="no runs"):
        write_report(tmp_path)
    assert "notes.npz: it is damaged" in caplog.text
