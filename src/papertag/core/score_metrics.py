"""Metrics that depend on the scores themselves: calibration, and F1 at a cut-off."""

from collections import Counter
from typing import Any

import numpy as np

from papertag.core.errors import PapertagError
from papertag.core.suggestions import Ranking, rounded

_BINS = 10
_CALIBRATION_DEPTH = 10


class ScoreJudge:
    """Compares scored rankings with gold labels batch by batch, and keeps only totals."""

    def __init__(self, cut_off: float) -> None:
        if not 0 <= cut_off <= 1:
            raise PapertagError(f"the minimum score must be from 0 to 1, not {cut_off}")
        self._cut_off, self._papers, self._in_range = cut_off, 0, True
        self._bins = np.zeros((3, _BINS))  # tags, the sum of their scores, and the right ones
        self._gold, self._kept, self._right = Counter[int](), Counter[int](), Counter[int]()

    def add(self, ranking: Ranking, gold: Ranking) -> None:
        self._in_range &= bool(((ranking.scores >= 0) & (ranking.scores <= 1)).all())
        if not self._in_range:
            return
        hit, top = ranking.hits(gold), ranking.ranks < _CALIBRATION_DEPTH
        scores = rounded(ranking.scores[top])
        bins = np.minimum(scores * _BINS, _BINS - 1).astype(int)
        self._bins += [np.bincount(bins, weights, _BINS) for weights in (None, scores, hit[top])]
        kept = ranking.above(self._cut_off)
        self._papers += len(gold)
        self._gold.update(gold.labels.tolist())
        self._kept.update(ranking.labels[kept].tolist())
        self._right.update(ranking.labels[kept & hit].tolist())

    def calibration(self) -> dict[str, Any] | None:
        """The expected calibration error, and the bins that it comes from."""
        if not self._has_scores():
            return None
        bins = [
            {"from": number / _BINS, "to": (number + 1) / _BINS, "tags": int(tags)}
            | {"score": total / tags, "right": right / tags}
            for number, (tags, total, right) in enumerate(self._bins.T.tolist())
            if tags
        ]
        tags, totals, right = self._bins
        return {"ECE": float(np.abs(totals - right).sum() / tags.sum()), "bins": bins}

    def at_cut_off(self) -> dict[str, float] | None:
        """Macro F1 is the mean over the labels that are gold or were kept."""
        if not self._has_scores():
            return None
        gold, kept, right = self._gold.total(), self._kept.total(), self._right.total()
        by_label = [2 * self._right[label] / n for label, n in (self._gold + self._kept).items()]
        return {
            "score": self._cut_off,
            "tags_per_paper": kept / self._papers,
            "precision": right / max(kept, 1),
            "recall": right / gold,
            "micro_F1": 2 * right / (gold + kept),
            "macro_F1": float(np.mean(by_label)),
        }

    def _has_scores(self) -> bool:
        return self._in_range and bool(self._bins[1].any())
