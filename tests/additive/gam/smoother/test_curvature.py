import numpy as np
import pytest
from numpy.testing import assert_allclose

from graphlearn.additive.gam.smoother._curvature import Gram


@pytest.mark.parametrize("shape", [(60, 8), (10, 520)], ids=["tall", "wide"])
def test_either_side_gives_the_inverse_of_the_penalised_hessian(shape):
    rng = np.random.default_rng(0)
    matrix, ridge = rng.normal(size=shape).astype(np.float32), 0.5 + rng.random(shape[1])
    expected = np.linalg.inv(matrix.T.astype(float) @ matrix + np.diag(ridge))
    inverse, some = Gram(matrix).inverse(ridge), np.array([5, 0, 3])
    gradient = rng.normal(size=(shape[1], 2))
    assert_allclose(inverse.solve(gradient), expected @ gradient, atol=1e-5)
    assert_allclose(inverse.variances, expected.diagonal(), atol=1e-5)
    assert_allclose(inverse.block(some), expected[np.ix_(some, some)], atol=1e-5)
    assert_allclose(inverse.leverage(matrix), np.diag(matrix @ expected @ matrix.T), atol=1e-4)
