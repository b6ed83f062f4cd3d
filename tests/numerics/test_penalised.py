import numpy as np
from sklearn.linear_model import LogisticRegression

from graphlearn.numerics import (
    LinearInputs,
    Logistic,
    Prior,
    Squared,
    choice_loss,
    fit_penalised,
    level_loss,
)

rng = np.random.default_rng(0)
X, WEIGHT = rng.normal(size=(200, 3)), rng.exponential(size=200)


def test_a_logistic_fit_is_scikit_learns():
    y = X @ [1, -2, 0] + rng.logistic(size=200) > 0
    found = fit_penalised(Logistic().total(y, WEIGHT), X, Prior(np.zeros(3), 2.0))
    theirs = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-9).fit(X, y, WEIGHT)
    np.testing.assert_allclose(found, theirs.coef_[0], atol=1e-3)


def test_a_matrix_of_precisions_and_a_mean_give_the_posterior_and_bounds_hold():
    y, precision, mean = X @ [1, -2, 0], 50 * (np.eye(3) + 0.5), np.ones(3)
    loss = Squared().total(y, WEIGHT)
    exact = np.linalg.solve(X.T * WEIGHT @ X + precision, X.T @ (WEIGHT * y) + precision @ mean)
    np.testing.assert_allclose(fit_penalised(loss, X, Prior(mean, precision)), exact, atol=1e-3)
    assert exact[1] < 0 == fit_penalised(loss, X, Prior(mean, precision, 0.0))[1]


def test_levels_and_runs_of_options_are_one_loss():
    options = rng.normal(size=(200, 4, 3))
    codes, prior = (options @ [1, 0, -1] + rng.gumbel(size=(200, 4))).argmax(1), Prior(X[0], 1.0)
    flat, right = options.reshape(-1, 3), (codes[:, None] == np.arange(4)).ravel()
    by_run = choice_loss(np.arange(0, 800, 4), right, WEIGHT.repeat(4))
    np.testing.assert_allclose(
        fit_penalised(level_loss(codes, WEIGHT), options, prior),
        fit_penalised(by_run, LinearInputs(flat.__matmul__, flat.__rmatmul__), prior),
        atol=1e-3,
    )
