import numpy as np

from graphlearn.numerics.ridge import kernel_weights


def test_weights_predict_as_well_as_the_variances_that_made_the_outputs():
    rng, variances, n = np.random.default_rng(0), np.array([3.0, 0.0, 1.0]), 200
    parts = list(rng.standard_normal((3, n, 60)) / np.sqrt(60))
    gaps, outputs = rng.random((n, 3)) < 0.1, rng.standard_normal((n, 20))
    for part, variance, gap in zip(parts, variances, gaps.T, strict=True):
        outputs += np.sqrt(variance) * part @ rng.standard_normal((60, 20))
        part[gap] = 0.0
    grams = [part @ part.T for part in parts]

    def error(weights):
        total = np.tensordot(weights, grams, 1) + np.diag(gaps @ weights) + 1
        inverses = (np.linalg.inv(total + ridge * np.eye(n)) for ridge in np.logspace(-1, 0, 9))
        return min(np.sum((g @ outputs / g.diagonal()[:, None]) ** 2) for g in inverses)

    weights = kernel_weights([], parts, gaps, outputs)
    assert error(weights) < 1.002 * error(variances / 4) < 0.95 * error(np.ones(3) / 3)
    np.testing.assert_allclose(kernel_weights(grams[:2], parts[2:], gaps, outputs), weights, 1e-5)
