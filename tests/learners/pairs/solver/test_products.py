import numpy as np
import pytest

from graphlearn.learners.pairs.solver import Basis, PairInputs
from graphlearn.learners.pairs.solver._products import Problem, ProductRidge


def basis(rng, count, width, leading):
    features = np.column_stack([np.ones(count), rng.normal(size=(count, width)) / np.sqrt(width)])
    return Basis(features, np.arange(width + 1).clip(max=1), leading)


def test_scores_equal_those_of_ridge_on_the_written_out_product_kernel():
    rng = np.random.default_rng(0)
    first, second = basis(rng, 12, 5, 3), basis(rng, 9, 4, 2)
    a, b = rng.integers(12, size=80), rng.integers(9, size=80)
    pairs = PairInputs(np.array([a, b]), rng.normal(size=(80, 2)))
    response, weight = rng.normal(size=80), rng.uniform(0.5, 2, 80)
    ridge = ProductRidge(first, second, 2, rng)
    ridge.penalties.values[:] = 0.7
    ridge.solve(Problem(pairs, response, weight, a * 9 + b), 500)

    def gram(features):
        return features @ features.T

    kernel = gram(first.features[a]) * gram(second.features[b]) + gram(pairs.covariates)
    kernel += (a[:, None] == a) * gram(second.head[b]) + gram(first.head[a]) * (b[:, None] == b)
    expected = kernel @ np.linalg.solve(kernel + np.diag(0.7 / weight), response)
    np.testing.assert_allclose(ridge.scores(pairs), expected, atol=2e-3)


def test_penalties_become_the_ratios_of_noise_to_each_effects_variance():
    rng = np.random.default_rng(1)
    pairs = rng.integers(800, size=(2, 12_000))
    response = rng.normal(0, 2, 800)[pairs[0]] + rng.normal(0, 0.5, 800)[pairs[1]]
    response += rng.normal(size=12_000)
    ids = Basis(np.ones((800, 1)), np.zeros(1, int), 1)
    ridge = ProductRidge(ids, ids, 0, rng)
    inputs = PairInputs(pairs, np.zeros((12_000, 0)))
    for _ in range(8):
        ridge.tune(Problem(inputs, response, np.ones(12_000), np.arange(12_000)), 5, None)
    assert ridge.penalties.values[1:] == pytest.approx([1 / 4, 4], rel=0.2)
