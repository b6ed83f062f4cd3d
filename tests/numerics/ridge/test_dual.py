import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from graphlearn.numerics.ridge import fit_kernel_ridge


def test_a_kernel_ridge_leaves_a_group_out_as_by_refitting():
    rng = np.random.default_rng(0)
    points, outputs, groups = (
        rng.normal(size=40),
        rng.normal(size=(40, 2)),
        rng.integers(15, size=40),
    )
    gram = np.exp(-np.abs(points[:, None] - points))
    fit = fit_kernel_ridge(gram.copy(), outputs, np.arange(10), rng, groups)
    ridge = np.median((outputs - fit(gram, np.full(40, -1))) / fit.solution.coefficients)
    for row, found in enumerate(fit(gram[:10], np.arange(10))):
        kept = groups != groups[row]
        duals = np.linalg.solve(gram[kept][:, kept] + 1 + ridge * np.eye(kept.sum()), outputs[kept])
        np.testing.assert_allclose(found, (gram[row, kept] + 1) @ duals, atol=1e-8)


def test_a_new_point_is_predicted_as_by_refitting_without_a_row():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(41, 3))
    gram, new, y = rbf_kernel(points[:40]), rbf_kernel(points[40:], points[:40]), points[:40, :1]
    fit = fit_kernel_ridge(gram.copy(), y, np.array([3, 7]), rng)
    ridge = np.median((y - fit(gram, np.full(40, -1))) / fit.solution.coefficients)
    rest = np.arange(40) != 7
    refit = KernelRidge(alpha=ridge, kernel="precomputed").fit(gram[rest][:, rest] + 1, y[rest])
    np.testing.assert_allclose(fit(new, np.array([7])), refit.predict(new[:, rest] + 1), rtol=1e-5)
