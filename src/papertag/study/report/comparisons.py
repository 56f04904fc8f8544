"""Comparisons within one field: tests of a difference, cells of runs, and the advice they lead to.

A cell holds the runs that differ only in their seed. Each is compared with text alone, by a t-test
over seeds as in the MAPLE paper, and by a bootstrap over test papers.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import stats

from papertag.errors import format_list
from papertag.study.results import COMBINATIONS, METRICS, Result, Use, read_hits

ALPHA = 0.05
RESAMPLES = 2000
MAIN_METRIC = METRICS.index("NDCG@5")  # it looks at all five tags, and at their order
_RESAMPLES_AT_ONCE = 100


def t_test(first: np.ndarray, second: np.ndarray) -> float | None:
    """The two-tailed p-value of Welch's test, or None if a sample has only one value."""
    if min(len(first), len(second)) < 2:
        return None
    if not np.ptp(first) and not np.ptp(second):
        return 1.0 if first[0] == second[0] else 0.0

    def summary(sample: np.ndarray) -> tuple[float, float, int]:
        return sample.mean(), sample.std(ddof=1), len(sample)

    test = stats.ttest_ind_from_stats(*summary(first), *summary(second), equal_var=False)
    return float(test.pvalue)


def bootstrap_interval(differences: np.ndarray) -> tuple[float, float]:
    """The 95% percentile interval for the mean of `differences`, which has one for each paper."""
    # Drawing how often each distinct value comes up is the same as drawing papers, and quicker.
    values, counts = np.unique(differences.round(12), return_counts=True)
    random, papers = np.random.default_rng(0), len(differences)
    means = [
        random.multinomial(papers, counts / papers, _RESAMPLES_AT_ONCE) @ values / papers
        for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE)
    ]
    low, high = np.quantile(means, [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)


def significant_sign(size: float, p_value: float | None) -> int:
    """1 for a significant gain, -1 for a significant loss, and 0 for neither."""
    is_significant = p_value is not None and p_value < ALPHA
    return int(np.sign(size)) if is_significant else 0


@dataclass(frozen=True)
class Change:
    """A difference in one metric, with its p-value over seeds and its interval over papers."""

    size: float
    p_value: float | None
    low: float
    high: float

    @property
    def t_test_sign(self) -> int:
        return significant_sign(self.size, self.p_value)

    @property
    def bootstrap_sign(self) -> int:
        """1 if the interval lies above zero, -1 if it lies below, and 0 if it includes zero."""
        if self.low > 0:
            return 1
        return -1 if self.high < 0 else 0

    @property
    def is_gain(self) -> bool:
        """By the t-test, or by the bootstrap if there was only one seed."""
        sign = self.bootstrap_sign if self.p_value is None else self.t_test_sign
        return sign > 0


@dataclass(eq=False)
class Cell:
    """The runs of one method on one field with one choice of metadata, one for each seed."""

    field_name: str
    method: str  # with the settings that tell it from other variants in the folder
    use: Use
    runs: dict[Path, Result]
    baseline: "Cell | None" = None  # the same method with text alone
    changes: list[Change] = field(default_factory=list)  # from the baseline, for each metric

    @property
    def first_run(self) -> Result:
        """For the facts that all the runs share."""
        return next(iter(self.runs.values()))

    @property
    def scores_by_seed(self) -> dict[int, list[float]]:
        return {run.seed: [run.metrics[name] for name in METRICS] for run in self.runs.values()}

    @property
    def scores(self) -> np.ndarray:
        """Of shape (seeds, metrics)."""
        return np.array(list(self.scores_by_seed.values()))

    @property
    def means(self) -> np.ndarray:
        """Each metric, averaged over seeds."""
        return self.scores.mean(axis=0)

    @property
    def main_score(self) -> float:
        return float(self.means[MAIN_METRIC])

    @property
    def benefits(self) -> bool:
        """The MAPLE paper's rule: the metadata helps if any metric gains significantly."""
        return any(change.is_gain for change in self.changes)

    def scores_by_paper(self) -> np.ndarray:
        """Of shape (papers, metrics), averaged over seeds. Read on demand, to spare memory."""
        return np.mean([read_hits(path).scores() for path in self.runs], axis=0)

    def layer_precision(self, layer: int, k: int) -> float | None:
        """P@k among the labels of one layer, or None if the field has no such layer."""
        if str(layer) not in self.first_run.layers:
            return None
        return float(np.mean([run.layers[str(layer)][f"P@{k}"] for run in self.runs.values()]))

    def layer_gain(self, layer: int, k: int) -> float | None:
        """How far `layer_precision` is above the baseline's, if both are known."""
        if self.baseline is None:
            return None
        precision = self.layer_precision(layer, k)
        baseline_precision = self.baseline.layer_precision(layer, k)
        if precision is None or baseline_precision is None:
            return None
        return precision - baseline_precision

    def seconds(self, device: str) -> float | None:
        """The median training time on one device, which a busy moment does not move."""
        times = [run.training_seconds for run in self.runs.values() if run.device == device]
        return float(np.median(times)) if times else None


def compare(cell: Cell, other: Cell) -> list[Change]:
    """How far `cell` is above `other`, for each metric."""
    scores, other_scores = cell.scores, other.scores
    differences = cell.scores_by_paper() - other.scores_by_paper()
    changes = []
    for metric in range(len(METRICS)):
        sample, other_sample = scores[:, metric], other_scores[:, metric]
        size = float(sample.mean() - other_sample.mean())
        low, high = bootstrap_interval(differences[:, metric])
        changes.append(Change(size, t_test(sample, other_sample), low, high))
    return changes


def cells_of(results: Mapping[Path, Result]) -> list[Cell]:
    """Group finished, current runs into cells, sorted by field, method and metadata."""
    varied = _varied_settings(results.values())
    cells: dict[tuple[str, str, Use], Cell] = {}
    for path, run in results.items():
        variant = ", ".join(f"{key}={run.settings.get(key, 'unset')}" for key in varied[run.method])
        method = f"{run.method} ({variant})" if variant else run.method
        key = (run.field_name, method, tuple(run.use))
        cells.setdefault(key, Cell(*key, runs={})).runs[path] = run
    for cell in cells.values():
        baseline = cells.get((cell.field_name, cell.method, ()))
        if cell.use and baseline:
            cell.baseline = baseline
            cell.changes = compare(cell, baseline)
    return sorted(
        cells.values(),
        key=lambda cell: (cell.field_name, cell.method, COMBINATIONS.index(cell.use)),
    )


def _varied_settings(runs: Iterable[Result]) -> dict[str, list[str]]:
    """For each method, the settings on which its runs disagree."""
    settings_by_method = defaultdict(list)
    for run in runs:
        settings_by_method[run.method].append(run.settings)
    varied: dict[str, list[str]] = {}
    for method, all_settings in settings_by_method.items():
        varied[method] = []
        for key in sorted(set().union(*all_settings)):
            if len({settings.get(key) for settings in all_settings}) > 1:
                varied[method].append(key)
    return varied


@dataclass(frozen=True)
class Advice:
    """Which method and which metadata to use for a field."""

    chosen: Cell  # `best`, or a cell of its method that does about as well with less metadata
    best: Cell  # by the main metric
    rival: Cell | None  # the best cell of any other method
    lead: Change | None  # of `chosen` over `rival`

    def __str__(self) -> str:
        return f"use {self.choice} (NDCG@5 {self.chosen.main_score:.4f})"

    @property
    def choice(self) -> str:
        return f"{self.chosen.method} with {in_words(self.chosen.use)}"

    @property
    def reasons(self) -> list[str]:
        reasons = []
        if self.chosen.changes:
            reasons.append(f"{_in_points(self.chosen.changes[MAIN_METRIC])} over text alone.")
        if self.best is not self.chosen:
            gap = 100 * (self.best.main_score - self.chosen.main_score)
            more = in_words(self.best.use)
            reasons.append(f"With {more} it is {gap:.2f} points higher, which could be chance.")
        if self.rival and self.lead:
            caveat = "" if self.lead.bootstrap_sign else ": too close to call"
            reasons.append(f"{_in_points(self.lead)} over the best {self.rival.method}{caveat}.")
        return reasons


def advise(cells: Sequence[Cell]) -> Advice:
    """Choose among the cells of one field. More metadata must be better by the bootstrap."""
    best = max(cells, key=lambda cell: cell.main_score)
    same_method = [cell for cell in cells if cell.method == best.method]
    other_methods = [cell for cell in cells if cell.method != best.method]
    simpler = [cell for cell in same_method if len(cell.use) < len(best.use)]
    chosen = best
    for cell in sorted(simpler, key=lambda cell: (len(cell.use), -cell.main_score)):
        if not compare(best, cell)[MAIN_METRIC].bootstrap_sign:
            chosen = cell
            break
    if not other_methods:
        return Advice(chosen, best, rival=None, lead=None)
    rival = max(other_methods, key=lambda cell: cell.main_score)
    return Advice(chosen, best, rival, lead=compare(chosen, rival)[MAIN_METRIC])


def in_words(use: Use) -> str:
    """Such as "venue, authors and references"."""
    return format_list(use, "and") if use else "text alone"


def _in_points(change: Change) -> str:
    return f"{100 * change.size:+.2f} points ({100 * change.low:+.2f} to {100 * change.high:+.2f})"
