"""Two tests of a difference: over seeds, as in the paper, and over test papers."""

import numpy as np
from scipy import stats

ALPHA = 0.05
RESAMPLES = 2000


def t_test(first: np.ndarray, second: np.ndarray) -> float | None:
    """The two-tailed p-value of Welch's test, or None if a side has only one value."""
    if min(len(first), len(second)) < 2:
        return None
    if not np.ptp(first) and not np.ptp(second):
        return float(first[0] == second[0])
    summaries = [(side.mean(), side.std(ddof=1), len(side)) for side in (first, second)]
    return float(stats.ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False).pvalue)


def bootstrap_interval(differences: np.ndarray) -> tuple[float, float]:
    """The 95% percentile interval for the mean of the papers' `differences`."""
    # Drawing how often each distinct value comes up is the same as drawing papers, and quicker.
    values, counts = np.unique(differences.round(12), return_counts=True)
    random, papers = np.random.default_rng(0), len(differences)
    means = [
        random.multinomial(papers, counts / papers, RESAMPLES // 20) @ values / papers
        for _ in range(20)
    ]
    low, high = np.quantile(means, [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)
