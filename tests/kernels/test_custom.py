import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics.pairwise import laplacian_kernel

from graphlearn import kernels
from graphlearn.records import object_array


def test_custom_returns_the_functions_block():
    vectors = np.random.default_rng(0).normal(size=(5, 2))
    assert_allclose(kernels.Custom(laplacian_kernel)(vectors), laplacian_kernel(vectors))


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_matrix])
def test_embedding_multiplies_dense_or_sparse_vectors(form):
    def embed(words):
        assert isinstance(words, list)
        return form([[len(word), 1] for word in words])

    assert_allclose(kernels.Embedding(embed)(object_array(["a", "abc"])), [[2, 4], [4, 10]])


def test_embedding_needs_a_vector_for_each_object():
    with pytest.raises(ValueError, match="one vector for each"):
        kernels.Embedding(lambda words: np.ones((1, 3)))(["a", "b"])


def test_cloning_does_not_copy_the_encoder():
    class Encoder:
        def __call__(self, objects):
            return np.ones(len(objects))

    encoder = Encoder()
    assert clone(2 * kernels.Embedding(encoder)).kernel.function is encoder
