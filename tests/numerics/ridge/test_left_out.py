import numpy as np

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
    ridge = np.median((outputs - fit.model(gram)) / fit.model.coefficients)
    for row, found in enumerate(fit(gram[:10], np.arange(10))):
        kept = groups != groups[row]
        duals = np.linalg.solve(gram[kept][:, kept] + 1 + ridge * np.eye(kept.sum()), outputs[kept])
        np.testing.assert_allclose(found, (gram[row, kept] + 1) @ duals, atol=1e-8)
