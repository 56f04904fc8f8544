"""Runs grouped into cells, which differ only in their seed, and each cell against text alone."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from papertag.study.grid import COMBINATIONS
from papertag.study.report.significance import ALPHA, bootstrap_interval, t_test
from papertag.study.results import METRICS, Result, read_hits

Use = tuple[str, ...]
DECIDING = METRICS.index("NDCG@5")  # it looks at all five tags, and at their order


@dataclass(frozen=True)
class Change:
    """A difference in one metric, with its t-test over seeds and its interval over papers."""

    size: float
    p_value: float | None
    low: float
    high: float

    @property
    def by_seeds(self) -> int:
        """1 for a significant gain, -1 for a significant loss, and 0 for neither."""
        return direction(self.size, self.p_value)

    @property
    def by_papers(self) -> int:
        return (self.low > 0) - (self.high < 0)


@dataclass(eq=False)
class Cell:
    """`method` also names the settings that tell it from another variant in the folder."""

    field_name: str
    method: str
    use: Use
    runs: dict[Path, Result]
    text: "Cell | None" = None  # the same method without metadata
    changes: list[Change] = field(default_factory=list)  # against `text`, by metric

    @property
    def example(self) -> Result:
        return next(iter(self.runs.values()))

    @property
    def by_seed(self) -> dict[int, list[float]]:
        return {run.seed: [run.metrics[name] for name in METRICS] for run in self.runs.values()}

    @property
    def scores(self) -> np.ndarray:
        """Seeds by metrics."""
        return np.array(list(self.by_seed.values()))

    @property
    def means(self) -> np.ndarray:
        return self.scores.mean(axis=0)

    @property
    def benefits(self) -> bool:
        """The paper's rule: any metric gains significantly. One seed leaves only the bootstrap."""
        return any(
            (own.by_papers if own.p_value is None else own.by_seeds) > 0 for own in self.changes
        )

    def by_paper(self) -> np.ndarray:
        """Papers by metrics, averaged over seeds. Read on demand, to spare memory."""
        return np.mean([read_hits(path).scores() for path in self.runs], axis=0)

    def layer(self, layer: int, k: int) -> float | None:
        if str(layer) not in self.example.layers:
            return None
        return float(np.mean([run.layers[str(layer)][f"P@{k}"] for run in self.runs.values()]))

    def layer_gain(self, layer: int, k: int) -> float | None:
        own, text = self.layer(layer, k), self.text.layer(layer, k) if self.text else None
        return None if own is None or text is None else own - text

    def seconds(self, device: str) -> float | None:
        """The median, which a busy moment does not move."""
        times = [run.training_seconds for run in self.runs.values() if run.device == device]
        return float(np.median(times)) if times else None


def direction(size: float, p_value: float | None) -> int:
    return int(np.sign(size)) if p_value is not None and p_value < ALPHA else 0


def compare(cell: Cell, other: Cell) -> list[Change]:
    """How far `cell` is above `other`, by metric."""
    columns = zip(
        cell.scores.T, other.scores.T, (cell.by_paper() - other.by_paper()).T, strict=True
    )
    return [
        Change(float(own.mean() - theirs.mean()), t_test(own, theirs), *bootstrap_interval(papers))
        for own, theirs, papers in columns
    ]


def outdated(results: Mapping[Path, Result], current: Mapping[str, str]) -> set[Path]:
    """Runs on other data than the field's name last stood for, or else than its newest run's."""
    by_age = sorted(results.values(), key=lambda run: run.finished)
    present = {(run.field_name, run.data) for run in by_age}
    latest = {run.field_name: run.data for run in by_age}
    latest |= dict(present & set(current.items()))
    return {path for path, run in results.items() if run.data != latest[run.field_name]}


def cells_of(results: Mapping[Path, Result]) -> list[Cell]:
    """By field, method and metadata. The runs must be finished, and none outdated."""
    varied = _varied_settings(results.values())
    groups: dict[tuple[str, str, int], dict[Path, Result]] = defaultdict(dict)
    for path, run in results.items():
        changes = ", ".join(f"{key}={run.settings.get(key, 'unset')}" for key in varied[run.method])
        method = f"{run.method} ({changes})" if changes else run.method
        groups[run.field_name, method, COMBINATIONS.index(tuple(run.use))][path] = run
    cells = {key: Cell(*key[:2], COMBINATIONS[key[2]], groups[key]) for key in sorted(groups)}
    for cell in cells.values():
        if cell.use and (text := cells.get((cell.field_name, cell.method, 0))):
            cell.text, cell.changes = text, compare(cell, text)
    return list(cells.values())


def _varied_settings(runs: Iterable[Result]) -> dict[str, list[str]]:
    """For each method, the settings on which its runs disagree."""
    seen = defaultdict(list)
    for run in runs:
        seen[run.method].append(run.settings)
    return {
        method: [
            key for key in sorted(set().union(*all_)) if len({own.get(key) for own in all_}) > 1
        ]
        for method, all_ in seen.items()
    }
