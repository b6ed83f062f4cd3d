import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata, zscore

from graphlearn import kernels

X = np.random.default_rng(0).lognormal(size=100)


def features(numbers, **arguments):
    return kernels.Numeric(**arguments).fit(numbers).transform(numbers)


def test_features_are_a_standard_line_and_cosines_of_the_rank():
    orders = np.arange(1, 4)
    cosines = np.cos(np.pi * np.outer((rankdata(X) - 0.5) / len(X), orders)) / orders
    curve = (cosines - cosines.mean(axis=0)) / np.sqrt(cosines.var(axis=0).sum())
    assert_allclose(features(X, terms=3), np.column_stack([zscore(X), curve]), atol=1e-12)


@pytest.mark.parametrize(("factor", "shift"), [(1e12, 0), (1e-12, 0), (3600, 1.7e9)])
def test_units_do_not_matter(factor, shift):
    assert_allclose(features(X * factor + shift), features(X), atol=1e-6)


def test_one_wild_value_does_not_flatten_the_line():
    assert features(np.append(X, 1e15))[:-1, 0].std() > 0.4


def test_a_constant_has_no_features():
    assert not features([0.1] * 1000).any()


def test_weights_are_repeats():
    weight = np.arange(len(X)) % 4
    repeated = kernels.Numeric().fit(X.repeat(weight))
    assert_allclose(kernels.Numeric().fit(X, weight).transform(X), repeated.transform(X))


def test_vectors_are_refused():
    with pytest.raises(ValueError, match="single numbers"):
        kernels.Numeric().fit(np.ones((3, 2)))
