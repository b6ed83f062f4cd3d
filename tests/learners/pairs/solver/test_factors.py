import numpy as np
import pytest

from graphlearn.learners.pairs.solver._factors import Factors
from graphlearn.learners.pairs.solver._loops import posteriors


def test_posteriors_equal_numpys_inverses():
    rng = np.random.default_rng(0)
    roots, pulls, prior = rng.normal(size=(7, 5, 3)), rng.normal(size=(7, 5)), rng.uniform(1, 2, 5)
    precisions, (rows, columns) = roots @ roots.transpose(0, 2, 1), np.tril_indices(5)
    packed = np.ascontiguousarray(precisions[:, rows, columns], np.float32)
    covariances = np.linalg.inv(precisions + np.diag(prior))
    means = np.einsum("nij,nj->ni", covariances, pulls)
    np.testing.assert_allclose(posteriors(packed, pulls, prior), means, atol=1e-5)
    seconds = covariances + means[:, :, None] * means[:, None]
    np.testing.assert_allclose(packed, seconds[:, rows, columns], atol=1e-5)


@pytest.mark.parametrize("rank", [0, 3])
def test_factors_find_the_planted_rank_and_noise(rank):
    rng = np.random.default_rng(rank)
    truth = rng.normal(size=(200, rank)) @ rng.normal(size=(rank, 150))
    pairs = np.array([rng.integers(200, size=8000), rng.integers(150, size=8000)])
    response, weight = truth[*pairs] + rng.normal(0, 0.5, 8000), np.ones(8000)
    factors = Factors(pairs, response, weight, truth.shape, 16, rng)
    for _ in range(80):
        factors.sweep(pairs, response, weight, None)
    assert factors.noise == pytest.approx(0.25, rel=0.1)
    assert np.std(factors.means[0] @ factors.means[1].T - truth) < (0.25 if rank else 0.05)
