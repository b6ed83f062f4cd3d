import numpy as np
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import laplacian_kernel

from graphlearn import kernels


def test_custom_returns_the_functions_block():
    vectors = np.random.default_rng(0).normal(size=(5, 2))
    assert_allclose(kernels.Custom(laplacian_kernel)(vectors), laplacian_kernel(vectors))
