import numpy as np
import pytest

import graphlearn as gl


def coverage(model, X, y, by):
    low, high = model.predict_interval(X).T
    fifths = np.argsort(np.argsort(by)) * 5 // len(y)
    return np.bincount(fifths, (low <= y) & (y <= high)) / np.bincount(fifths)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma"])
def test_intervals_cover_small_and_large_amounts_alike_and_stay_in_range(loss):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (6000, 3))
    y = rng.gamma(1.5, np.exp(1.5 * X[:, 0]))
    model = gl.AdditiveRegressor(loss=loss).fit(X[:2000], y[:2000])
    np.testing.assert_allclose(coverage(model, X[2000:], y[2000:], X[2000:, 0]), 0.9, atol=0.05)
    ends = model.predict_interval(X, level=0.995)
    assert ends.min() >= 0
    assert ends.max() <= y[:2000].max()


def test_intervals_follow_a_column_that_moves_only_the_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (6000, 3))
    y = X[:, 0] + np.exp(X[:, 1]) * rng.normal(size=6000)
    model = gl.AdditiveRegressor().fit(X[:2000], y[:2000])
    np.testing.assert_allclose(coverage(model, X[2000:], y[2000:], X[2000:, 1]), 0.9, atol=0.05)
