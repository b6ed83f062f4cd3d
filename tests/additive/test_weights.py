import numpy as np
import pytest

import graphlearn as gl


def test_intervals_cover_the_weighted_population():
    rng = np.random.default_rng(0)
    X, rare = rng.normal(size=(8000, 3)), rng.random(8000) < 0.1
    y, weight = X[:, 0] + np.where(rare, 3, 1) * rng.normal(size=8000), np.where(rare, 15, 1)
    model = gl.AdditiveRegressor().fit(X[:2500], y[:2500], weight[:2500])
    low, high = model.predict_interval(X[2500:]).T
    covered = (low <= y[2500:]) & (y[2500:] <= high)
    assert np.average(covered, weights=weight[2500:]) == pytest.approx(0.9, abs=0.04)


def test_the_scale_of_the_weights_does_not_reach_the_deep_term():
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(200, 3)), rng.uniform(1, 3, 200)
    small, large = (
        gl.AdditiveRegressor(interactions="deep").fit(X, X.prod(axis=1), weight * factor).predict(X)
        for factor in (2.0**-20, 2.0**20)
    )
    np.testing.assert_allclose(small, large, atol=1e-3)
