import numpy as np
import pytest
from scipy import stats

from graphlearn.networks.filling._truncated import truncated_mean


def expected(mean, deviation, low, high, positive):
    return truncated_mean(*(np.array([v]) for v in (mean, deviation, low, high, positive)))[0]


@pytest.mark.parametrize(
    ("low", "high"), [(-np.inf, 1), (2.5, np.inf), (1, 4), (9, 11), (0.1, 0.2)]
)
def test_it_is_the_conditional_expectation(low, high):
    normal = stats.truncnorm((low - 2) / 1.5, (high - 2) / 1.5, 2, 1.5)
    assert expected(2, 1.5, low, high, False) == pytest.approx(normal.mean())
    law = stats.lognorm(0.6, scale=2)
    within = law.expect(lb=max(low, 0), ub=high, conditional=True)
    assert expected(law.mean(), law.std(), low, high, True) == pytest.approx(within)


@pytest.mark.parametrize("positive", [False, True])
def test_extreme_cases_stay_within_their_bounds(positive):
    assert expected(2, 1, -np.inf, np.inf, positive) == 2
    assert expected(2, 0, 3, np.inf, positive) == 3
    assert expected(2, 1, 5, 5, positive) == 5
    assert 1e9 <= expected(2, 1e-3, 1e9, np.inf, positive) < 1.01e9
    assert -51 < expected(2, 1, -np.inf, -50, positive) < -50
