import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from graphlearn.numerics.ridge import fit_sparse_ridge, solve_sparse_ridge


def problem(noise):
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(300, 150)) * (rng.random((300, 150)) < 0.05) / 3
    dense = rng.normal(3, 0.3, (300, 2))
    X = np.hstack([wide, dense])
    Y = X @ rng.normal(size=(152, 3)) + noise * rng.normal(size=(300, 3))
    return [scipy.sparse.csr_array(wide), dense], X, Y, 2 * rng.random(300)


def test_each_weighting_is_solved_as_scikit_learn_solves_it():
    blocks, X, Y, weight = problem(1.0)
    weights = weight * (np.arange(300) % 3 != np.arange(4)[:, None])
    fit = solve_sparse_ridge(blocks, Y, weights, 0.7, tolerance=1e-10)
    for slopes, intercept, weight in zip(fit.slopes, fit.intercepts, weights, strict=True):
        reference = Ridge(0.7).fit(X, Y, weight)
        assert_allclose(slopes, reference.coef_.T, atol=1e-7)
        assert_allclose(intercept, reference.intercept_, atol=1e-7)


@pytest.mark.parametrize(("noise", "low", "high"), [(0.1, 0, 0.04), (1, 0.3, 3), (10, 9, 27)])
def test_the_ridge_follows_the_noise_and_held_out_rows_are_left_out(noise, low, high):
    blocks, X, Y, weight = problem(noise)
    folds = np.arange(300) % 5
    fit = fit_sparse_ridge(blocks, Y, weight, folds, 5)
    assert low <= fit.ridge <= high
    without = Ridge(fit.ridge).fit(X[folds != 2], Y[folds != 2], weight[folds != 2])
    assert_allclose(fit(blocks, folds)[folds == 2], without.predict(X[folds == 2]), atol=0.1)
    whole = Ridge(fit.ridge).fit(X, Y, weight)
    assert_allclose(fit(blocks, np.full(300, -1)), whole.predict(X), atol=0.1)


def test_a_constant_target_and_a_fit_without_rows_have_no_slopes():
    blocks, _, _, _ = problem(1.0)
    fit = solve_sparse_ridge(blocks, np.full((300, 1), 2.0), np.outer([1, 0], np.ones(300)), 1.0)
    assert not fit.slopes.any()
    assert fit.intercepts.ravel().tolist() == [2, 0]
