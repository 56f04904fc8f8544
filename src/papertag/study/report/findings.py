"""What holds across fields: macro averages, layers, effect vectors and the cost in time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from sklearn.manifold import TSNE

from papertag.study.grid import COMBINATIONS
from papertag.study.report.cells import Cell, Use, direction
from papertag.study.report.significance import t_test

LAYER_SCORES = ((1, 1), (2, 1), (2, 3), (3, 1), (3, 3))  # layer and k, as in the paper's Figure 4
MIN_MAPPED = 4

Key = TypeVar("Key")


def grouped(cells: Iterable[Cell], key: Callable[[Cell], Key]) -> dict[Key, list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return dict(groups)


@dataclass(frozen=True)
class Average:
    """One method with one choice of metadata, over the fields where text alone was run too."""

    method: str
    use: Use
    cells: list[Cell]

    @property
    def means(self) -> np.ndarray:
        return np.mean([cell.means for cell in self.cells], axis=0)

    @property
    def gains(self) -> np.ndarray:
        """Against text alone on the same fields."""
        return self.means - np.mean([cell.means for cell in self._texts], axis=0)

    @property
    def directions(self) -> list[int]:
        """By the t-test on each seed's macro average."""
        own, text = _macro_by_seed(self.cells), _macro_by_seed(self._texts)
        tests = (t_test(own[:, place], text[:, place]) for place in range(own.shape[1]))
        return list(map(direction, self.gains, tests))

    @property
    def benefiting(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.benefits]

    @property
    def tested(self) -> list[Cell]:
        """The fields with seeds enough for the t-test."""
        return [cell for cell in self.cells if cell.changes[0].p_value is not None]

    @property
    def confirmed(self) -> int:
        """The fields in which the bootstrap finds a gain in any metric."""
        return sum(any(own.by_papers > 0 for own in cell.changes) for cell in self.cells)

    @property
    def cost(self) -> float | None:
        """The mean relative rise in training time. Only times from one device are compared."""
        return _mean(map(_slowdown, self.cells, self._texts))

    def layer_gain(self, layer: int, k: int) -> float | None:
        return _mean(cell.layer_gain(layer, k) for cell in self.benefiting)

    def top_gainer(self, layer: int) -> Cell | None:
        gains = {cell: cell.layer_gain(layer, 1) or 0 for cell in self.cells}
        return max((cell for cell in gains if gains[cell] > 0), key=gains.__getitem__, default=None)

    @property
    def _texts(self) -> list[Cell]:
        return [cell.text or cell for cell in self.cells]


def averages(cells: Iterable[Cell]) -> list[Average]:
    comparable = (cell for cell in cells if cell.text or not cell.use)
    groups = grouped(comparable, lambda cell: (cell.method, COMBINATIONS.index(cell.use)))
    return [Average(key[0], COMBINATIONS[key[1]], groups[key]) for key in sorted(groups)]


@dataclass(frozen=True)
class Effects:
    """The paper's vectors: fields by (method, kind) by the relative change of P@1, P@3 and P@5.

    What was not run is NaN. `lacking` marks where that is because the field has no such metadata.
    """

    fields: list[str]
    pairs: list[tuple[str, str]]
    values: np.ndarray
    lacking: np.ndarray

    @classmethod
    def of(cls, cells: Sequence[Cell]) -> "Effects":
        single = [own for own in averages(cells) if len(own.use) == 1]
        kinds = {cell.field_name: cell.example.kinds for cell in cells}
        fields = sorted({cell.field_name for own in single for cell in own.cells})
        values = np.full((len(fields), len(single), 3), np.nan)
        for column, average in enumerate(single):
            for cell in average.cells:
                text = (cell.text or cell).means[:3]
                change = (cell.means[:3] - text) / np.where(text > 0, text, np.nan)
                values[fields.index(cell.field_name), column] = change
        lacking = [[own.use[0] not in kinds[name] for own in single] for name in fields]
        pairs = [(own.method, own.use[0]) for own in single]
        return cls(fields, pairs, values, np.array(lacking, bool).reshape(values.shape[:2]))

    def mapped(self) -> dict[str, np.ndarray]:
        """Each field's place by t-SNE, or nothing if too few fields can be compared.

        Metadata that a field lacks has no effect. A run that is missing is not guessed at: the map
        uses the pairs known for most of the fields that have the kind, and the fields for which all
        of those are known.
        """
        values = np.where(self.lacking[..., None], 0, self.values)
        known = np.isnan(values).sum(axis=2) == 0
        common = 2 * (known & ~self.lacking).sum(axis=0) > (~self.lacking).sum(axis=0)
        rows = np.flatnonzero(known[:, common].all(axis=1))
        if len(rows) < MIN_MAPPED or not common.any():
            return {}
        vectors = values[rows][:, common].reshape(len(rows), -1)
        if not np.ptp(vectors, axis=0).any():
            return {}
        tsne = TSNE(perplexity=min(5, len(rows) / 2), method="exact", random_state=0)
        places = tsne.fit_transform(100 * vectors)
        return {self.fields[row]: place for row, place in zip(rows, places, strict=True)}


def training_times(cells: Iterable[Cell]) -> dict[tuple[str, str], dict[str, float]]:
    """For each method and device, the mean seconds of a run in each field."""
    times: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        for run in cell.runs.values():
            times[cell.method, run.device][cell.field_name].append(run.training_seconds)
    return {
        key: {name: float(np.mean(own)) for name, own in times[key].items()}
        for key in sorted(times)
    }


def _macro_by_seed(cells: list[Cell]) -> np.ndarray:
    """Seeds by metrics, for the seeds that every field has."""
    by_seed = [cell.by_seed for cell in cells]
    seeds = sorted(set.intersection(*map(set, by_seed)))
    rows = [np.mean([own[seed] for own in by_seed], axis=0) for seed in seeds]
    return np.reshape(rows, (len(seeds), len(cells[0].means)))


def _slowdown(cell: Cell, text: Cell) -> float | None:
    devices = sorted({run.device for run in cell.runs.values()})
    times = ((cell.seconds(device), text.seconds(device)) for device in devices)
    return _mean(own / plain - 1 for own, plain in times if own and plain)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
