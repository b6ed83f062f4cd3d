"""Under a log link, a row that lacks a member of an interaction gets its conditional mean."""

import numpy as np
import pytest

import graphlearn as gl


def counts(n, gaps, flags):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1.7, 1.7, (n, 2))
    X = np.sign(X).clip(0) if flags else X
    y = rng.poisson(np.exp(1 + (2.5 if flags else 0.7) * X.prod(axis=1)))
    X[rng.random(n) < gaps, 0] = np.nan
    return X, y


@pytest.mark.parametrize("gaps", [0, 0.25])
def test_a_missing_flag_is_averaged_over_beside_the_other(gaps):
    model = gl.AdditiveRegressor(loss="poisson", interactions=1).fit(*counts(4000, gaps, True))
    rows = np.array([[np.nan, 0], [np.nan, 1], [1, 1], [0, 1]])
    expected = np.e * np.array([1, (1 + np.exp(2.5)) / 2, np.exp(2.5), 1])
    assert model.predict(rows) == pytest.approx(expected, rel=0.06)
    scores = model.contributions(rows).sum(axis=1) + model.intercept_
    assert np.exp(scores) == pytest.approx(model.predict(rows))
    assert model.predict(rows[1:2]) == pytest.approx(model.predict(rows)[1:2])


@pytest.mark.parametrize("n", [3000, 60_000])
def test_a_missing_factor_of_a_product_adds_most_where_the_other_is_large(n):
    model = gl.AdditiveRegressor(loss="poisson", interactions=1).fit(*counts(n, 0.25, False))
    other = np.array([-1.5, 0.1, 1.5])
    reach = 0.7 * 1.7 * other
    found = model.predict(np.column_stack([np.full(3, np.nan), other]))
    assert found == pytest.approx(np.e * np.sinh(reach) / reach, rel=0.07)
