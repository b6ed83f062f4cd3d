import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

from graphlearn.solvers.deep import _local_ridge
from graphlearn.solvers.deep._laplace import KernelPoints
from graphlearn.solvers.deep._local_ridge import fit_local_ridge


def points(n, seed):
    rng = np.random.default_rng(seed)
    return KernelPoints(rng.normal(size=(n, 3)) / 4, rng.random(n) * (rng.random(n) < 0.3) / 20)


def kernel(a, b):
    squares = cdist(a.centres, b.centres, "sqeuclidean") + a.spreads[:, None] + b.spreads
    return np.exp(-np.sqrt(squares))


def waves(at):
    return np.sin(5 * at.centres[:, :2])


def test_one_cell_is_kernel_ridge_with_and_without_the_held_rows():
    known, new, rng = points(200, 0), points(50, 1), np.random.default_rng(2)
    weight, held = rng.uniform(0.2, 2, 200), rng.random(200) < 0.25
    fits = fit_local_ridge(known, waves(known), weight, 0.1, held)
    for fit, rows in zip(fits, (np.arange(200), np.flatnonzero(~held)), strict=True):
        some = known.take(rows)
        gram = kernel(some, some)
        np.fill_diagonal(gram, 1)
        reference = KernelRidge(0.1, kernel="precomputed").fit(gram, waves(some), weight[rows])
        np.testing.assert_allclose(fit(new), reference.predict(kernel(new, some)), atol=1e-3)


def test_cells_come_near_the_whole_solve_and_hold_their_own_rows(monkeypatch):
    known, new = points(900, 0), points(300, 1)
    arguments = known, waves(known), np.ones(900), 0.003, np.zeros(900, bool)
    whole = fit_local_ridge(*arguments)[0]
    monkeypatch.setattr(_local_ridge, "_CELL_ROWS", 200)
    local = fit_local_ridge(*arguments)[0]
    assert len(local.members) == 8
    assert np.abs(local(new) - whole(new)).mean() < 0.03
    whole_rows = known.take(known.spreads == 0)
    np.testing.assert_allclose(local(whole_rows), waves(whole_rows), atol=0.05)


@pytest.mark.parametrize("apart", [0, 1e-5])
def test_rows_that_all_but_coincide_get_their_mean(apart):
    rng = np.random.default_rng(0)
    known = KernelPoints(3 + apart * rng.normal(size=(500, 2)), np.zeros(500))
    target = rng.normal(1, size=(500, 1))
    fit = fit_local_ridge(known, target, np.ones(500), 0.003, np.zeros(500, bool))[0]
    np.testing.assert_allclose(fit(known), target.mean(), atol=0.05)
