import numpy as np
import pytest
from scipy import stats

from papertag.study.report.significance import bootstrap_interval, t_test


def test_t_test_by_hand():
    # t = 2 / sqrt(1 + 1) on 2 degrees of freedom, where p = 1 - t / sqrt(t^2 + 2).
    assert t_test(np.array([0.0, 2.0]), np.array([2.0, 4.0])) == pytest.approx(1 - 0.5**0.5)


@pytest.mark.parametrize("seed", range(5))
def test_t_test_is_welchs(seed):
    random = np.random.default_rng(seed)
    first, second = random.normal(0.5, 0.01, 5), random.normal(0.52, 0.03, 3)
    expected = stats.ttest_ind(first, second, equal_var=False).pvalue
    assert t_test(first, second) == pytest.approx(expected)


def test_t_test_without_spread():
    same = np.full(3, 0.1)
    assert t_test(same, same[:2]) == 1
    assert t_test(same, same + 0.1) == 0
    assert t_test(same, same[:1]) is None


def test_bootstrap_agrees_with_scipy():
    differences = np.random.default_rng(1).choice([-0.2, 0, 0.2, 1], 400, p=[0.2, 0.5, 0.25, 0.05])
    expected = stats.bootstrap((differences,), np.mean, method="percentile", random_state=0)
    assert bootstrap_interval(differences) == pytest.approx(expected.confidence_interval, abs=0.003)


def test_bootstrap_by_hand():
    # Of four draws from 0, 0, 0, 1: no ones with chance .316, three with .047, four with .004.
    assert bootstrap_interval(np.array([0.0, 0, 0, 1])) == (0, 0.75)
    assert bootstrap_interval(np.zeros(10)) == (0, 0)
