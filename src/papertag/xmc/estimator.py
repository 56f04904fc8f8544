"""`LabelTrees`: label trees for people who bring their own features."""

import math
from dataclasses import fields
from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from papertag.data.corpus import BATCH_SIZE
from papertag.errors import PapertagError, checked_count
from papertag.runtime import thread_count, thread_map
from papertag.settings import check_seed
from papertag.sparse.products import values_at
from papertag.sparse.rows import Rows
from papertag.xmc.forest import Forest, ParabelTreeSettings, TreeSettings
from papertag.xmc.search import beam_search
from papertag.xmc.training import train_forest

_SETTINGS = tuple(setting.name for setting in fields(TreeSettings))
_PARAMETERS = (*_SETTINGS, "seed", "threads")


class LabelTrees:
    """An ensemble of linear label trees, for multi-label problems with very many labels.

    It follows scikit-learn's conventions, so it works with `clone`, `Pipeline`, `cross_val_score`
    and `GridSearchCV`, but it does not need scikit-learn. `cross_val_score` itself takes only a
    dense `Y`. A setting of None takes the `shape`'s default. See docs/methods/label-trees.md.

    Args:
        shape: "wide" is the fastest. "binary" is Parabel with its published defaults.
        trees: The number of trees, whose scores are averaged.
        branching: The most children of a node in a wide tree.
        leaf_size: The intended number of labels in a leaf. A leaf may hold up to twice as many.
        cost: The weight of the squared hinge loss against the L2 penalty.
        passes: The most passes of the solver over a node's rows.
        tolerance: A classifier stops once its projected gradients span no more than this.
        prune: Weights no larger than this are dropped.
        beam: The number of nodes kept at each level of a search.
        seed: The same seed gives the same result, on any number of threads.
        threads: How many threads to use. The default is one for each core.

    Example:
        >>> X, Y = [[1, 0], [0, 1]], [[1, 0, 1], [0, 1, 0]]
        >>> trees = papertag.LabelTrees(trees=1).fit(X, Y)
        >>> trees.predict([[0, 2]], top_k=1).indices.tolist()
        [1]
    """

    def __init__(
        self,
        *,
        shape: str = "wide",
        trees: int | None = None,
        branching: int | None = None,
        leaf_size: int | None = None,
        cost: float | None = None,
        passes: int | None = None,
        tolerance: float | None = None,
        prune: float | None = None,
        beam: int | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        # scikit-learn's `clone` requires that the arguments are kept exactly as they were given.
        self.shape = shape
        self.trees = trees
        self.branching = branching
        self.leaf_size = leaf_size
        self.cost = cost
        self.passes = passes
        self.tolerance = tolerance
        self.prune = prune
        self.beam = beam
        self.seed = seed
        self.threads = threads
        self._forest: Forest | None = None
        # Refuse a bad value now, and not only after the features have been made.
        self._settings()
        check_seed(seed)
        thread_count(threads)

    def __repr__(self) -> str:
        defaults = LabelTrees().get_params()
        arguments = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if value != defaults[name]
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"

    def fit(self, X: Any, Y: Any) -> Self:
        """Train the trees, and return this object.

        Args:
            X: Features of shape (rows, features), sparse or dense. Rows are scaled to length 1.
            Y: Zeros and ones of shape (rows, labels), sparse or dense. A label that is on no row
                is never predicted.

        Example:
            >>> papertag.LabelTrees().fit([[1, 0, 0], [0, 1, 1]], [[1, 0], [0, 1]]).n_features_in_
            3
        """
        features = _as_csr(X, "X")
        targets = _as_targets(Y, rows=features.shape[0])
        if not targets.nnz:
            raise PapertagError("Y has no labels to learn from")
        seed, threads = check_seed(self.seed), thread_count(self.threads)
        self._forest = train_forest(Rows.of(features), targets, self._settings(), seed, threads)
        return self

    def predict(self, X: Any, top_k: int = 10) -> sp.csr_array:
        """Score each row's best labels. Scores lie in 0..1 and are not probabilities.

        Args:
            X: Features of shape (rows, features), sparse or dense.
            top_k: The most labels for a row.

        Returns:
            A sparse matrix of shape (rows, labels). Each row's entries are stored best first.

        Example:
            >>> trees = papertag.LabelTrees().fit([[1, 0], [0, 1]], [[1, 0], [0, 1]])
            >>> trees.predict([[1, 3]]).indices.tolist()
            [1, 0]
        """
        return self._best_labels(X, top_k).to_scipy()

    def score(self, X: Any, Y: Any, top_k: int = 1) -> float:
        """Precision at `top_k`: the share of each row's best labels that are right, on average.

        Args:
            X: Features of shape (rows, features), sparse or dense.
            Y: The true labels, as zeros and ones of shape (rows, labels).
            top_k: How many labels of each row are judged. A missing one counts as wrong.

        Example:
            >>> X, Y = [[1, 0], [0, 1]], [[1, 0], [0, 1]]
            >>> trees = papertag.LabelTrees().fit(X, Y)
            >>> trees.score(X, Y), trees.score(X, Y, top_k=2)
            (1.0, 0.5)
        """
        best = self._best_labels(X, top_k)
        targets = Rows.of(_as_targets(Y, rows=best.height))
        if targets.width != best.width:
            raise PapertagError(f"Y has {targets.width} columns, but fit saw {best.width}")
        if not best.height:
            raise PapertagError("X has no rows to score")
        return int(np.count_nonzero(values_at(targets, best))) / int(top_k * best.height)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name.

        Args:
            deep: Has no effect. scikit-learn passes it for estimators that contain others.

        Example:
            >>> papertag.LabelTrees(beam=20).get_params()["beam"]
            20
        """
        return {name: getattr(self, name) for name in _PARAMETERS}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments, and return this object.

        Args:
            **params: New values, by name. `beam` and `threads` apply at once, and the others at
                the next `fit`. If any is refused, nothing changes.

        Example:
            >>> papertag.LabelTrees().set_params(shape="binary", cost=2)
            LabelTrees(shape='binary', cost=2)
        """
        for name in params:
            if name not in _PARAMETERS:
                known = ", ".join(_PARAMETERS)
                raise PapertagError(f"unknown setting {name!r}. Choose from: {known}")
        checked = LabelTrees(**self.get_params() | params)
        for name in params:
            setattr(self, name, getattr(checked, name))
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of features that `fit` saw."""
        if self._forest is None:
            raise AttributeError("n_features_in_ is not known before fit")
        return self._forest.feature_count

    def __sklearn_is_fitted__(self) -> bool:
        return self._forest is not None

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it is there to be imported.

        This is no "classifier" to scikit-learn, since `predict` gives scores and not classes.
        """
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=True, multi_output=True, single_output=False),
            input_tags=InputTags(sparse=True),
        )

    def _settings(self) -> TreeSettings:
        defaults = ParabelTreeSettings() if self.shape == "binary" else TreeSettings()
        given = {name: getattr(self, name) for name in _SETTINGS}
        return defaults.changed({name: value for name, value in given.items() if value is not None})

    def _best_labels(self, X: Any, top_k: int) -> Rows:
        forest = self._forest
        if forest is None:
            raise PapertagError("call fit before predict or score")
        top_k = checked_count(top_k, "top_k")
        rows = Rows.of(_as_csr(X, "X"))
        if rows.width != forest.feature_count:
            raise PapertagError(f"X has {rows.width} columns, but fit saw {forest.feature_count}")
        beam, threads = self._settings().beam, thread_count(self.threads)

        def search(span: tuple[int, int]) -> Rows:
            return beam_search(forest, rows.slice_rows(*span), top_k, beam)

        # The batches are of equal size, and each thread gets as many.
        batch_count = threads * math.ceil(rows.height / (2 * BATCH_SIZE * threads))
        bounds = np.unique(np.linspace(0, rows.height, batch_count + 1).astype(int))
        batches = list(thread_map(search, pairwise(bounds), threads))
        return Rows.stack(batches)._replace(width=forest.label_count)


def _as_csr(matrix: Any, name: str) -> sp.csr_array:
    """`matrix` as a valid float32 CSR matrix. The caller's arrays are never changed."""
    try:
        if not sp.issparse(matrix):
            matrix = np.asarray(matrix)
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or max(matrix.shape) >= 2**31 - 1:
            raise ValueError(f"it has shape {matrix.shape} and type {matrix.dtype}")
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
        if not sp.issparse(matrix):
            matrix = matrix.astype(np.float32)  # scipy takes no float16
        matrix = sp.csr_array(matrix, dtype=np.float32)
    except ValueError as error:
        raise PapertagError(f"{name} must be a matrix of real numbers, but {error}") from error
    if not np.isfinite(matrix.data).all():
        raise PapertagError(f"{name} holds NaN or infinite values")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _as_targets(Y: Any, rows: int) -> sp.csr_array:
    """`Y` as a CSR matrix whose entries are all 1."""
    targets = _as_csr(Y, "Y").copy()
    if targets.shape[0] != rows:
        raise PapertagError(f"X has {rows} rows, but Y has {targets.shape[0]}")
    targets.eliminate_zeros()
    if (targets.data != 1).any():
        raise PapertagError("Y must hold only 0 and 1, with a column for each label")
    return targets
