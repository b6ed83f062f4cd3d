"""Scales and the copula, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from graphlearn.additive.gam.columns._copula import fit_copula
from graphlearn.additive.gam.columns._states import MEANS, REACH, ColumnGrid
from graphlearn.records import as_column


@pytest.mark.parametrize("power", [1, 9])
@pytest.mark.parametrize("count", [1, 2, 128, 1500])
def test_positions_interpolate_between_knots(count, power):
    rng = np.random.default_rng(0)
    knots = np.sort(rng.normal(size=count)) ** power
    values = np.concatenate([rng.normal(size=2000) ** power, knots, [np.nan, 1e300, -1e300]])
    positions = np.empty(len(values), np.float32)
    ColumnGrid(0, False, knots, np.full(count, 1 / count)).locate(as_column(values, "x"), positions)
    expected = np.where(np.isnan(values), -1, np.interp(values, knots, np.arange(count)))
    assert_allclose(positions, expected, rtol=1e-6, atol=1e-6)


def test_knots_may_lie_further_apart_than_the_largest_float():
    grid = ColumnGrid(0, False, np.array([-1e308, 0, 1, 1e308]), np.ones(4) / 4)
    positions = np.empty(3, np.float32)
    grid.locate(as_column([-1.5e308, 0.25, 1e308], "x"), positions)
    assert_allclose(positions, [0, 1.25, 3])


@pytest.mark.parametrize("columns", [8, 60])
def test_gaps_get_the_conditional_normal(columns):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, columns)) + rng.normal(size=(300, 1))
    positions = (np.argsort(np.argsort(z, axis=0), axis=0) // 6).astype(np.float32)
    grids = [ColumnGrid(q, False, np.arange(50.0), np.full(50, 0.02)) for q in range(columns)]
    copula = fit_copula(grids, positions, z[:, :1], np.ones(300))
    slopes = rng.normal(size=columns)
    copula.effect = np.outer(slopes, slopes)
    gaps = rng.random(z.shape) < 0.45
    gaps[:20] = gaps[0]
    scores, covariance = copula.scores(positions), np.linalg.inv(copula.precision)
    positions[gaps] = -1
    variance = copula.complete(positions)
    for row, m in enumerate(gaps):
        gain = covariance[np.ix_(m, ~m)] @ np.linalg.inv(covariance[np.ix_(~m, ~m)])
        left = covariance[np.ix_(m, m)] - gain @ covariance[np.ix_(~m, m)]
        level, along = np.divmod(positions[row, m] - 51, MEANS)
        mean = np.clip(gain @ scores[row, ~m], -REACH, REACH)
        assert_allclose(along / (MEANS - 1) * 2 * REACH - REACH, mean, atol=1e-4)
        assert_allclose((level + 1) / 5, np.sqrt(left.diagonal()), atol=0.1001)
        assert_allclose(variance[row], slopes[m] @ left @ slopes[m], atol=1e-9)
