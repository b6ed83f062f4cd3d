import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from graphlearn import kernels


def test_sums_products_and_factors_compose(strings):
    a, b = kernels.Spectrum(2), kernels.Positional()
    composed = np.float64(2) * a * b + b * 0.5 + sum([a, a])
    expected = 2 * a(strings) * b(strings) + 0.5 * b(strings) + 2 * a(strings)
    assert_allclose(composed(strings), expected)


def test_a_sum_of_kernels_with_features_has_features(strings):
    lengths = kernels.Embedding(lambda words: [len(word) for word in words])
    kernel = (3 * kernels.Spectrum(2) + lengths).fit(strings)
    rows = kernel.transform(strings)
    assert_allclose((rows @ rows.T).toarray(), kernel(strings))
    assert not hasattr(kernels.Spectrum() + kernels.Subsequence(), "transform")


def test_fit_reaches_every_part():
    vectors, weight = np.random.default_rng(0).normal(size=(9, 2)), np.arange(9.0)
    parts = [kind().fit(vectors, weight)(vectors) for kind in (kernels.RBF, kernels.Linear)]
    product = (kernels.RBF() * kernels.Linear()).fit(vectors, weight)
    assert_allclose(product(vectors), parts[0] * parts[1])


def test_parts_can_be_tuned(strings):
    kernel = clone(kernels.Spectrum() + kernels.Positional()).set_params(left__k=1)
    assert_allclose(kernel(strings), kernels.Spectrum(1)(strings) + kernels.Positional()(strings))


@pytest.mark.parametrize("factor", [0, -1.0, np.nan])
def test_a_factor_must_be_positive(factor):
    with pytest.raises(ValueError, match="factor must be a number above 0"):
        factor * kernels.Spectrum()
