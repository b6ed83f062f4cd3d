import numpy as np
import pytest
from scipy import stats

from graphlearn.numerics import CensoredRegression, TruncatedNormal


def truncated(*moments_and_bounds):
    return TruncatedNormal.with_moments(*(np.array([v]) for v in moments_and_bounds))


def expected(*moments_and_bounds):
    return truncated(*moments_and_bounds).mean()[0]


@pytest.mark.parametrize(
    ("low", "high"), [(-np.inf, 1), (2.5, np.inf), (1, 4), (9, 11), (0.1, 0.2)]
)
def test_it_is_the_conditional_expectation(low, high):
    normal = stats.truncnorm((low - 2) / 1.5, (high - 2) / 1.5, 2, 1.5)
    assert expected(2, 1.5, low, high, False) == pytest.approx(normal.mean())
    assert truncated(2, 1.5, low, high, False).quantile(0.2) == pytest.approx(normal.ppf(0.2))
    law = stats.lognorm(0.6, scale=2)
    within = law.expect(lb=max(low, 0), ub=high, conditional=True)
    assert expected(law.mean(), law.std(), low, high, True) == pytest.approx(within)


@pytest.mark.parametrize("positive", [False, True])
def test_extreme_cases_stay_within_their_bounds(positive):
    assert expected(2, 1, -np.inf, np.inf, positive) == pytest.approx(2)
    assert expected(2, 0, 3, np.inf, positive) == 3
    assert expected(2, 1, 5, 5, positive) == 5
    assert 1e9 <= expected(2, 1e-3, 1e9, np.inf, positive) < 1.01e9
    assert -51 < expected(2, 1, -np.inf, -50, positive) < -50


def test_a_censored_regression_agrees_with_scipy():
    x = np.exp(np.random.default_rng(0).normal(1, 0.7, 400))
    bounds = np.where(x < 2, [[0], [2]], x)
    fit = CensoredRegression.fit(np.zeros((400, 0)), bounds, np.ones(400))
    expected = stats.norm.fit(stats.CensoredData.left_censored(np.log(x.clip(2)), x < 2))
    assert fit.in_logs
    assert (fit.slopes[0], np.exp(fit.widths[0])) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("noise", [1.0, 0.01])
def test_slopes_and_widths_are_recovered_among_gaps_with_other_causes(noise):
    rng, n = np.random.default_rng(0), 3000
    x, variance = rng.normal(size=(n, 2)), rng.uniform(0.1, 1, n)
    y = 1 + x @ [2, -1] + noise * np.sqrt(variance) * rng.normal(size=n)
    bounds = np.where((y > 2) | (rng.random(n) < 0.2), [[2], [np.inf]], y)
    fit = CensoredRegression.fit(x, bounds, np.ones(n), variance=variance, may_stray=True)
    np.testing.assert_allclose(fit.slopes, [1, 2, -1], atol=0.07 * noise)
    np.testing.assert_allclose(fit.widths, [np.log(noise), 0.5], atol=0.1)
