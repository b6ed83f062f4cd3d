import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from graphlearn.numerics.calibration import (
    Blend,
    HitRate,
    Intervals,
    Support,
    fit_temperature,
)

N = 8000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw(logits, rng):
    return np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)


def test_the_temperature_is_recovered_and_stays_finite(rng):
    scores = 100 * rng.standard_normal((N, 4))
    assert fit_temperature(scores, draw(0.02 * scores, rng)) == pytest.approx(0.02, rel=0.05)
    separated = np.array([[1.0, -1], [-1, 1]] * 5)
    assert softmax(fit_temperature(separated, np.arange(10) % 2) * separated[0])[0] < 0.99


def test_a_blend_recovers_each_gates_weights(rng):
    experts, gates = rng.standard_normal((N, 2, 3)), np.eye(2)[rng.integers(2, size=N)]
    truth = Blend(np.array([[2.0, 0.0], [0.5, 1.0]]), np.zeros((2, 3)))
    outputs, ones = truth(experts, gates), (np.ones(N), np.ones(2))
    np.testing.assert_allclose(
        Blend.for_levels(experts, gates, draw(outputs, rng), *ones).weights,
        truth.weights,
        atol=0.12,
    )
    np.testing.assert_allclose(
        Blend.for_values(experts, gates, outputs, *ones).weights, truth.weights, atol=0.01
    )


def test_intervals_follow_the_scale_of_the_residuals(rng):
    covariates = rng.integers(2, size=(N, 2)).astype(float)
    residuals = rng.standard_normal(N) * np.exp(covariates[:, 0])
    widths = Intervals.fit(residuals, covariates, np.arange(N)).half_width(np.eye(2), 0.9)
    np.testing.assert_allclose(widths, norm.ppf(0.95) * np.exp([1, 0]), rtol=0.06)


def test_each_case_has_its_own_quantile(rng):
    cases = rng.integers(2, size=N)
    residuals = np.where(cases, rng.uniform(-1, 1, N), rng.standard_normal(N))
    intervals = Intervals.fit(
        residuals, np.zeros((N, 1)), np.arange(N), None, [cases == 0, cases == 1]
    )
    widths = intervals.half_width(np.zeros((2, 1)), 0.9, np.arange(2))
    np.testing.assert_allclose(widths, [norm.ppf(0.95), 0.9], rtol=0.04)


def test_copies_and_groups_that_share_an_error_count_once(rng):
    groups, none = np.arange(N) % 200, np.zeros((N, 1))
    residuals = rng.standard_normal(200)[groups]
    assert Intervals.fit(residuals, none, groups).records == [200]
    assert Intervals.fit(residuals, none, np.arange(N), groups).records == [200]


def test_the_hit_rate_allows_for_answers_that_are_not_on_the_list(rng):
    top, covariates = rng.random(N), np.zeros((N, 1))
    rate = HitRate.fit(top, covariates, rng.random(N) < top / 2, np.ones(N))
    np.testing.assert_allclose(rate(np.array([0.2, 0.8]), covariates[:2]), [0.1, 0.4], atol=0.04)


@pytest.mark.parametrize(
    ("records", "level", "expected"),
    [(80, 0.9, [1, 5]), (30, 0.9, [0, 7]), (80, 0.99, [0, 7]), (800, 0.99, [1, 5])],
)
def test_intervals_are_cut_to_a_range_that_rests_on_enough_records(records, level, expected):
    support = Support.of(np.array([1.5, 4.5]), {}, np.array([1.0, 5.0]), records)
    ends = support.bound(np.array([[-1.0, 7.0]]), np.array([3.0]), np.zeros((1, 2)), level)
    assert ends.tolist() == [expected]
