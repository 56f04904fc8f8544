"""Metrics of ranked tags, summed batch by batch. docs/reference/evaluation.md has the formulas.

Tags and gold labels are `Rows` of papers by label positions. Tags stand best first, and the order
and values of gold labels are unused. No paper may repeat a label.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from papertag.data.suggestions import rounded
from papertag.errors import PapertagError, check_share
from papertag.sparse.rows import Rows

CUTOFFS = (1, 3, 5, 10, 20)  # the usual values of k
MAX_CUTOFF = 1000
LEVEL_DEPTH = 100  # tags of a paper, among which the best on each level are sought

_NO_LEVEL = np.iinfo(np.int32).min
_CURVE_STEPS = 100  # between the cut-offs 0 and 1
_TABLE_STEP = 10  # of those, between the rows of the table of cut-offs
_CALIBRATION_BINS = 10
_CALIBRATION_DEPTH = 10  # tags of a paper


class TrainingCounts(NamedTuple):
    """The number of training papers, and how many of them had each label."""

    papers: int
    papers_per_label: np.ndarray


class _Ratio:
    """A metric's running numerator and denominator. The numerator has a value for each k."""

    def __init__(self) -> None:
        self.numerator: Any = 0.0
        self.denominator: Any = 0

    def add(self, numerator: np.ndarray, denominator: np.ndarray | int) -> None:
        self.numerator += numerator
        self.denominator += denominator


class RankingMetrics:
    """P@k, NDCG@k and the other metrics of the tags' order. Only totals are kept.

    `levels` has each known label's level. Without `training` there are no propensity-scored
    metrics. Positions past the end of either array are labels with no level, and with no training
    paper. Example-F1 needs `min_score`, since its predicted set is the tags that score that much.

    For each label, `gold` counts the papers that have it. `suggested` and `correct`, which are
    cut-offs by labels, count the papers that got it among their best k, and got it rightly.
    """

    def __init__(
        self,
        cutoffs: Iterable[int] = CUTOFFS,
        levels: np.ndarray | None = None,
        training: TrainingCounts | None = None,
        min_score: float | None = None,
    ) -> None:
        self.cutoffs = _checked_cutoffs(cutoffs)
        self.depth = max(LEVEL_DEPTH, *self.cutoffs)  # the tags of a paper that count
        self.training = training
        self.min_score = min_score
        self.papers = 0
        self.gold = np.zeros(0, np.int64)
        self.suggested = np.zeros((len(self.cutoffs), 0), np.int64)
        self.correct = self.suggested.copy()

        is_flat = levels is None or not np.ptp(levels)
        self._levels = None if is_flat else levels
        self._ratios: dict[str, _Ratio] = defaultdict(_Ratio)
        self._sums: dict[str, float] = defaultdict(float)  # of the metrics that have no k
        # Hits over papers, for a part of the papers.
        self._by_level: dict[int, _Ratio] = defaultdict(_Ratio)
        self._by_group: dict[str, _Ratio] = defaultdict(_Ratio)

    def add(self, tags: Rows, gold: Rows, groups: Mapping[str, np.ndarray] | None = None) -> None:
        """Score a batch. `groups` marks, by name, papers whose P@k is also wanted apart."""
        tags = tags.where(tags.ranks < self.depth)
        is_hit = is_gold(tags, gold)
        self.papers += gold.height
        self._add_means(tags, is_hit, gold)
        self._add_whole_lists(tags, is_hit, gold)
        self._add_label_counts(tags, is_hit, gold)
        for name, in_group in (groups or {}).items():
            self._by_group[name].add(self._top_sums(tags, is_hit) @ in_group, int(in_group.sum()))
        if self.training:
            self._add_propensity_scored(tags, is_hit, gold, self.training)
        if self._levels is not None:
            self._add_levels(tags, is_hit, gold, self._levels)

    def metrics(self) -> dict[str, float]:
        """Values by name, such as "P@5"."""
        metrics = {}
        for name, ratio in self._ratios.items():
            values = share(ratio.numerator, ratio.denominator).tolist()
            for k, value in zip(self.cutoffs, values, strict=True):
                metrics[f"{name}@{k}"] = value
        for name, total in self._sums.items():
            metrics[name] = total / max(self.papers, 1)
        return metrics

    def levels(self) -> dict[int, dict[str, float]]:
        """For each level, the number of papers with a gold label there, and their P@k."""
        return {level: self._precisions(self._by_level[level]) for level in sorted(self._by_level)}

    def groups(self) -> dict[str, dict[str, float]]:
        """For each group that is not empty, its number of papers and their P@k."""
        return {
            name: self._precisions(hits)
            for name, hits in self._by_group.items()
            if hits.denominator
        }

    def _precisions(self, hits_over_papers: _Ratio) -> dict[str, float]:
        papers = hits_over_papers.denominator
        results = {"papers": papers}
        for k, hits in zip(self.cutoffs, hits_over_papers.numerator.tolist(), strict=True):
            results[f"P@{k}"] = hits / k / papers
        return results

    def _add_means(self, tags: Rows, is_hit: np.ndarray, gold: Rows) -> None:
        """The metrics that are means over papers."""
        k = np.array(self.cutoffs)[:, None]
        hits = self._top_sums(tags, is_hit)
        gain = self._top_sums(tags, is_hit * _discounts(tags))
        by_metric = {
            "P": hits / k,
            "NDCG": share(gain, self._top_sums(gold, _discounts(gold))),
            "recall": share(hits, gold.lengths),
            "F1": 2 * hits / (k + gold.lengths),
        }
        for name, values in by_metric.items():
            self._ratios[name].add(values.sum(axis=1), gold.height)

    def _add_whole_lists(self, tags: Rows, is_hit: np.ndarray, gold: Rows) -> None:
        """MRR and Example-F1 as in TaxoClass (Shen et al., 2021): MRR counts every gold label."""
        rows = tags.rows
        reciprocal_ranks = 1 / (tags.ranks[is_hit] + 1)
        self._sums["MRR"] += float((reciprocal_ranks / gold.lengths[rows[is_hit]]).sum())
        if self.min_score is not None:
            is_kept = rounded(tags.values) >= self.min_score
            gold_and_kept = gold.lengths + np.bincount(rows[is_kept], minlength=gold.height)
            self._sums["Example-F1"] += float((2 / gold_and_kept[rows[is_hit & is_kept]]).sum())

    def _add_propensity_scored(
        self, tags: Rows, is_hit: np.ndarray, gold: Rows, training: TrainingCounts
    ) -> None:
        """PSP and PSnDCG: the weight of the hits, over that of the best possible ranking."""

        def weights(labels: np.ndarray) -> np.ndarray:
            counts = look_up(training.papers_per_label, labels, 0)
            return inverse_propensities(counts, training.papers)

        def total(rows: Rows, values: np.ndarray) -> np.ndarray:
            return self._top_sums(rows, values).sum(axis=1)

        found = is_hit * weights(tags.columns)
        possible = weights(gold.columns)
        possible = possible[np.lexsort((-possible, gold.rows))]
        self._ratios["PSP"].add(total(tags, found), total(gold, possible))
        self._ratios["PSnDCG"].add(
            total(tags, found * _discounts(tags)), total(gold, possible * _discounts(gold))
        )

    def _add_levels(self, tags: Rows, is_hit: np.ndarray, gold: Rows, levels: np.ndarray) -> None:
        tag_levels = look_up(levels, tags.columns, _NO_LEVEL)
        gold_levels = look_up(levels, gold.columns, _NO_LEVEL)
        for level in np.unique(gold_levels[gold_levels != _NO_LEVEL]).tolist():
            on_level = tag_levels == level
            hits = self._top_sums(tags.where(on_level), is_hit[on_level]).sum(axis=1)
            papers = len(np.unique(gold.rows[gold_levels == level]))
            self._by_level[level].add(hits, papers)

    def _add_label_counts(self, tags: Rows, is_hit: np.ndarray, gold: Rows) -> None:
        width = 1 + int(max(tags.columns.max(initial=0), gold.columns.max(initial=0)))
        new_labels = width - len(self.gold)
        if new_labels > 0:
            self.gold = np.pad(self.gold, (0, new_labels))
            self.suggested = np.pad(self.suggested, [(0, 0), (0, new_labels)])
            self.correct = np.pad(self.correct, [(0, 0), (0, new_labels)])
        np.add.at(self.gold, gold.columns, 1)
        ranks = tags.ranks
        for row, k in enumerate(self.cutoffs):
            np.add.at(self.suggested[row], tags.columns[ranks < k], 1)
            np.add.at(self.correct[row], tags.columns[is_hit & (ranks < k)], 1)

    def _top_sums(self, lists: Rows, values: np.ndarray) -> np.ndarray:
        """Cut-offs by papers: the sum of `values` over each paper's first k entries."""
        rows, ranks = lists.rows, lists.ranks
        sums = [np.bincount(rows, values * (ranks < k), lists.height) for k in self.cutoffs]
        return np.array(sums, np.float64)


class ScoreMetrics:
    """How well the scores are calibrated, and the results at cut-offs. Only totals are kept."""

    def __init__(self, cut_off: float) -> None:
        check_share(cut_off, "the minimum score")
        self._cut_off = cut_off
        self._papers = 0
        self._all_within_0_to_1 = True
        # By bin of scores.
        self._bin_tags = np.zeros(_CALIBRATION_BINS, np.int64)
        self._bin_scores = np.zeros(_CALIBRATION_BINS)
        self._bin_hits = np.zeros(_CALIBRATION_BINS)
        # The tags, the right tags and the papers' best tags that reach each step, but not the next.
        self._steps = np.union1d(np.arange(_CURVE_STEPS + 1) / _CURVE_STEPS, [cut_off])
        self._step_counts = np.zeros((3, len(self._steps)), np.int64)
        # By label: the papers that have it, that kept it as a tag, and that did so rightly.
        self._gold: Counter[int] = Counter()
        self._kept: Counter[int] = Counter()
        self._right: Counter[int] = Counter()

    def add(self, tags: Rows, gold: Rows) -> None:
        """Score a batch."""
        self._all_within_0_to_1 &= bool(((tags.values >= 0) & (tags.values <= 1)).all())
        if not self._all_within_0_to_1:
            return
        scores, is_hit = rounded(tags.values), is_gold(tags, gold)

        is_top = tags.ranks < _CALIBRATION_DEPTH
        bins = np.minimum(scores[is_top] * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
        self._bin_tags += np.bincount(bins, minlength=_CALIBRATION_BINS)
        self._bin_scores += np.bincount(bins, scores[is_top], _CALIBRATION_BINS)
        self._bin_hits += np.bincount(bins, is_hit[is_top], _CALIBRATION_BINS)

        steps = self._steps.searchsorted(scores, "right") - 1
        best_steps = np.full(tags.height, -1)
        np.maximum.at(best_steps, tags.rows, steps)
        for row, counted in enumerate((steps, steps[is_hit], best_steps[best_steps >= 0])):
            self._step_counts[row] += np.bincount(counted, minlength=len(self._steps))

        is_kept = scores >= self._cut_off
        self._papers += gold.height
        self._gold.update(gold.columns.tolist())
        self._kept.update(tags.columns[is_kept].tolist())
        self._right.update(tags.columns[is_kept & is_hit].tolist())

    def calibration(self) -> dict[str, Any] | None:
        """The expected calibration error, and the bins that it comes from."""
        if not self._has_probabilities():
            return None
        bins = [
            {
                "from": number / _CALIBRATION_BINS,
                "to": (number + 1) / _CALIBRATION_BINS,
                "tags": tags,
                "score": float(self._bin_scores[number] / tags),
                "right": float(self._bin_hits[number] / tags),
            }
            for number, tags in enumerate(self._bin_tags.tolist())
            if tags
        ]
        error = np.abs(self._bin_scores - self._bin_hits).sum() / self._bin_tags.sum()
        return {"ECE": float(error), "bins": bins}

    def at_cut_off(self) -> dict[str, float] | None:
        """Metrics of the tags that pass. Macro F1 is over the labels that are gold or passed."""
        if not self._has_probabilities():
            return None
        gold, kept, right = self._gold.total(), self._kept.total(), self._right.total()
        gold_and_kept = self._gold + self._kept
        label_f1s = [2 * self._right[label] / count for label, count in gold_and_kept.items()]
        return {
            "score": self._cut_off,
            "tags_per_paper": kept / self._papers,
            "precision": right / max(kept, 1),
            "recall": right / gold,
            "micro_F1": 2 * right / (gold + kept),
            "macro_F1": float(np.mean(label_f1s)),
        }

    def curve(self) -> list[dict[str, float]]:
        """The results at every hundredth of a score, and at the cut-off."""
        if not self._has_probabilities():
            return []
        at_or_above = self._step_counts[:, ::-1].cumsum(axis=1)[:, ::-1]
        gold = self._gold.total()
        return [
            {
                "score": score,
                "precision": right / max(kept, 1),
                "recall": right / gold,
                "covered": papers / self._papers,
                "tags_per_paper": kept / self._papers,
            }
            for score, kept, right, papers in zip(
                self._steps.tolist(), *at_or_above.tolist(), strict=True
            )
        ]

    def cut_offs(self) -> list[dict[str, float]]:
        """The points of the `curve` at 0.1, 0.2 and so on to 0.9, and at the cut-off."""
        scores = {step / _CURVE_STEPS for step in range(_TABLE_STEP, _CURVE_STEPS, _TABLE_STEP)}
        return [point for point in self.curve() if point["score"] in {*scores, self._cut_off}]

    def _has_probabilities(self) -> bool:
        """Tags that came without scores have 0 for all of them."""
        return self._all_within_0_to_1 and bool(self._bin_scores.any())


def is_gold(tags: Rows, gold: Rows) -> np.ndarray:
    """Mark the entries of `tags` that the same paper has in `gold`."""
    return np.isin(tags.rows << 32 | tags.columns, gold.rows << 32 | gold.columns)


def inverse_propensities(counts: np.ndarray, papers: int) -> np.ndarray:
    """The weight of labels that were on `counts` of the training `papers` (Jain et al., 2016)."""
    a, b = 0.55, 1.5
    # Below three papers the published formula would favour frequent labels, or go negative.
    scale = max(math.log(papers) - 1, 0) * (b + 1) ** a
    return 1 + scale * (counts + b) ** -a


def reviewer_costs(reviewers: np.ndarray, ratings: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Reviewers by 2: the cost and the weight of each reviewer's pairs of rated papers.

    The arrays have an entry for each rating, and reviewers are numbered from 0. A pair weighs the
    gap between its ratings. It costs that if the scores order it wrongly, and half if they tie.
    The reviewer loss (Stelmakh et al., 2023) is all cost over all weight.
    """
    totals = np.zeros((reviewers.max(initial=-1) + 1, 2))
    order = reviewers.argsort(kind="stable")
    for rated in np.split(order, np.flatnonzero(np.diff(reviewers[order])) + 1):
        for entry in rated:
            gaps = np.maximum(ratings[entry] - ratings[rated], 0)
            wrong = (scores[entry] < scores[rated]) + 0.5 * (scores[entry] == scores[rated])
            totals[reviewers[entry]] += gaps @ wrong, gaps.sum()
    return totals


def graded_precisions(
    papers: np.ndarray, ratings: np.ndarray, scores: np.ndarray, cutoffs: Iterable[int]
) -> dict[str, float]:
    """Soft and hard P@k over each paper's rated reviewers, for ratings from 0 to 3.

    Soft counts ratings of 2 or more, and hard those of 3. Reviewers who tie share their places,
    so the order of the input does not matter.
    """
    order = np.lexsort((-scores, papers))
    papers, ratings, scores = papers[order], ratings[order], scores[order]
    starts_tie = np.append(True, (papers[1:] != papers[:-1]) | (scores[1:] != scores[:-1]))
    ties = starts_tie.cumsum() - 1
    tie_ranks = (np.flatnonzero(starts_tie) - papers.searchsorted(papers[starts_tie]))[ties]
    tie_sizes = np.bincount(ties)[ties]
    paper_count = len(np.unique(papers))

    precisions, cutoffs = {}, _checked_cutoffs(cutoffs)
    for name, lowest_rating in (("soft", 2), ("hard", 3)):
        for k in cutoffs:
            share_in_top = np.clip((k - tie_ranks) / tie_sizes, 0, 1)
            hits = float(share_in_top @ (ratings >= lowest_rating))
            precisions[f"{name} P@{k}"] = hits / k / paper_count
    return precisions


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """`part / whole`, and 0 where there is no whole."""
    return np.divide(part, whole, out=np.zeros(part.shape), where=whole != 0)


def look_up(values: np.ndarray, labels: np.ndarray, default: int) -> np.ndarray:
    """`values[labels]`, with `default` for labels past the end."""
    return np.append(values, default)[np.minimum(labels, len(values))]


def _discounts(lists: Rows) -> np.ndarray:
    """NDCG's weight for each entry's rank."""
    return 1 / np.log2(lists.ranks + 2)


def _checked_cutoffs(cutoffs: Iterable[int]) -> list[int]:
    wanted = list(cutoffs)
    if not wanted or any(k not in range(1, MAX_CUTOFF + 1) for k in wanted):
        raise PapertagError(f"k must list whole numbers from 1 to {MAX_CUTOFF}, not {wanted}")
    return sorted({int(k) for k in wanted})
