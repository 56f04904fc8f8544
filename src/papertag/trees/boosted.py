"""Gradient-boosted decision trees: fitted by LightGBM, then kept and run as plain arrays.

Arrays can be checked when a model is loaded, and they score `LANES` rows in one walk.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from papertag.core import progress
from papertag.core import state as stored
from papertag.core.compiled import kernel
from papertag.core.state import State
from papertag.trees.lanes import LANES, above, block, choose, load, spread, store

MAX_LEAVES = 256
_PATIENCE = 25  # rounds without gain on the validation rows


class Examples(NamedTuple):
    features: np.ndarray  # rows by features
    is_positive: np.ndarray
    offsets: np.ndarray  # log-odds that the trees add to


class BoostedTrees(NamedTuple):
    """A tree with n splits has the places 0 to n - 1 for them, and n to 2n for its leaves."""

    feature_count: int
    starts: np.ndarray  # each tree's splits
    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray  # the places taken by rows at or below the threshold, and above it
    leaves: np.ndarray  # tree t's start at starts[t] + t

    @classmethod
    def fit(
        cls, training: Examples, validation: Examples, rounds: int, options: Mapping[str, Any]
    ) -> "BoostedTrees":
        """Minimise the log loss. `options` are LightGBM's."""
        import lightgbm

        fixed = {"objective": "binary", "use_missing": False, "verbosity": -1}
        repeatable = {"deterministic": True, "force_col_wise": True}
        data = lightgbm.Dataset(*training[:2], init_score=training.offsets)
        checks = data.create_valid(*validation[:2], init_score=validation.offsets)
        with progress.task("Fitting the ranker", rounds) as advance:
            steps: list[Any] = [lightgbm.early_stopping(_PATIENCE, verbose=False)]
            steps.append(lambda _: advance(1))
            options = {**fixed, **repeatable, **options}
            booster = lightgbm.train(options, data, rounds, [checks], callbacks=steps)
        return cls.of_text(booster.model_to_string(), training.features.shape[1])

    @classmethod
    def of_text(cls, model: str, feature_count: int) -> "BoostedTrees":
        """From LightGBM's text format."""
        sections = model.partition("end of trees")[0].split("\nTree=")[1:]
        trees = [dict(line.partition("=")[::2] for line in own.splitlines()) for own in sections]

        def column(name: str, dtype: type) -> np.ndarray:
            return np.array([word for tree in trees for word in tree[name].split()], dtype)

        splits = column("num_leaves", np.int64) - 1
        children = np.column_stack([column(side, int) for side in ("left_child", "right_child")])
        children = np.where(children < 0, np.repeat(splits, splits)[:, None] + ~children, children)
        exact = column("threshold", np.float64)
        rounded = exact.astype(np.float32)
        return cls(
            feature_count=feature_count,
            starts=np.append(0, np.cumsum(splits)),
            features=column("split_feature", np.uint32),
            thresholds=np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded),
            children=children.astype(np.uint32),
            leaves=column("leaf_value", np.float32),
        )

    def margins(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """The sum of the trees for each row, given an array for each feature."""
        if len(columns) != self.feature_count:
            raise ValueError("the trees were fitted on other features")
        rows = len(columns[0])
        blocks = -(-rows // LANES)
        features, totals = block(len(columns) * blocks), block(blocks)
        table = features.reshape(len(columns), blocks * LANES)
        table[:, rows:] = 0
        for number, column in enumerate(columns):
            table[number, :rows] = column
        _add_up(self, features, block(len(columns)), np.zeros(2 * MAX_LEAVES, np.uint32), totals)
        return totals.reshape(-1)[:rows]

    def state(self) -> State:
        return self._asdict()

    @classmethod
    def from_state(cls, state: State) -> "BoostedTrees":
        feature_count = stored.count(state, "feature_count")
        features = stored.indices(state, "features", np.uint32, feature_count)
        starts = stored.starts(state, "starts", len(features))
        stored.require((np.diff(starts) < MAX_LEAVES).all(), "a boosted tree is too large")
        return cls(
            feature_count=feature_count,
            starts=starts,
            features=features,
            thresholds=stored.array(state, "thresholds", np.float32, len(features)),
            children=stored.indices(state, "children", np.uint32, 2 * MAX_LEAVES, len(features), 2),
            leaves=stored.array(state, "leaves", np.float32, len(features) + len(starts) - 1),
        )


@kernel
def _add_up(
    trees: BoostedTrees, table: np.ndarray, own: np.ndarray, reach: np.ndarray, totals: np.ndarray
) -> None:
    """`reach` has a bit for each row that comes to a place, so no step depends on a branch."""
    for rows in range(len(totals)):
        for feature in range(len(own)):
            store(own, feature, load(table, feature * len(totals) + rows))
        total = spread(np.float32(0))
        for tree in range(np.uint64(len(trees.starts) - 1)):
            first, last = np.uint64(trees.starts[tree]), np.uint64(trees.starts[tree + 1])
            reach[0] = 0xFFFFFFFF
            for split in range(first, last):
                higher = above(load(own, trees.features[split]), spread(trees.thresholds[split]))
                here = reach[split - first]
                reach[trees.children[split, 0]] = here & ~higher
                reach[trees.children[split, 1]] = here & higher
            value = spread(np.float32(0))
            for leaf in range(last - first + np.uint64(1)):
                weight = spread(trees.leaves[first + tree + leaf])
                value = choose(reach[last - first + leaf], weight, value)
            total = total + value
        store(totals, rows, total)
