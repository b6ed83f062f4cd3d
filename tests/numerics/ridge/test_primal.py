import numpy as np
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from graphlearn.numerics.ridge import RidgePath, ridge_sums

RNG = np.random.default_rng(0)
X, Y, WEIGHT = RNG.normal(1, size=(15, 4)), RNG.normal(size=(15, 2)), RNG.random(15) * 3
PATH = RidgePath.of(ridge_sums(X, Y, WEIGHT, np.zeros((4, 4))))


def test_is_scikit_learns_ridge():
    coef, bias = PATH.solve(0.5)
    assert_allclose(X @ coef + bias, Ridge(2).fit(X, Y, WEIGHT).predict(X))


def test_left_out_scores_are_those_of_refitting():
    costs = np.array([0.1, 10])
    refitted = [
        [Ridge(1 / cost).fit(X[rest], Y[rest], WEIGHT[rest]).predict(X[~rest])[0] for cost in costs]
        for rest in ~np.eye(len(X), dtype=bool)
    ]
    assert_allclose(PATH.left_out(X, Y, WEIGHT, costs), refitted)


def test_a_group_is_left_out_as_by_refitting():
    rng = np.random.default_rng(0)
    rows, targets, weight = rng.normal(size=(30, 4)), rng.normal(size=(30, 2)), rng.random(30)
    groups, costs = rng.integers(9, size=30), np.array([0.3, 5.0])

    def path(kept):
        return RidgePath.of(ridge_sums(rows[kept], targets[kept], weight[kept], np.zeros(1)))

    found = path(groups >= 0).left_out(rows, targets, weight, costs, groups)
    for group in np.unique(groups):
        coef, bias = path(groups != group).solve(costs[1])
        np.testing.assert_allclose(found[groups == group, 1], rows[groups == group] @ coef + bias)
