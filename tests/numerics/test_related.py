"""The solver of related records, against a dense Gaussian process."""

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from graphlearn.numerics.related import (
    Coregionalisation,
    Diffusion,
    JointGaussian,
    Markov,
    dependence,
    fit_coregionalisation,
)


def kernels_and_matrices(n, rng):
    """Ties in time, and records without a group or a time, in no order."""
    group, time = rng.integers(-1, 4, n), rng.integers(0, 25, n) ** 1.2
    time[rng.random(n) < 0.1] = np.nan
    same = (group[:, None] == group) & (group >= 0)
    near = np.nan_to_num(np.exp(-np.abs(time[:, None] - time) / 5))
    links = nx.to_scipy_sparse_array(nx.gnm_random_graph(n, n, seed=1), dtype=float)
    looped = links.toarray() + np.eye(n)
    walk = looped / np.sqrt(np.outer(looped.sum(0), looped.sum(0)))
    kernels = [
        Markov.of(group, time),
        Markov.of(group, time, 5.0),
        Markov.of(np.zeros(n, int), time, 5.0),
        Diffusion.of(links, 2, 3.0),
    ]
    chains = [np.maximum(each, np.eye(n)) for each in (same, same * near, near)]
    return kernels, [*chains, 3 * np.linalg.matrix_power(walk, 4)]


def problem(seed, n=40, width=3):
    rng = np.random.default_rng(seed)
    kernels, matrices = kernels_and_matrices(n, rng)
    own, *shared = (root @ root.T / width for root in rng.normal(size=(5, width, width)))
    model = Coregionalisation(own + 0.01 * np.eye(width), np.array(shared))
    dense = np.kron(np.eye(n), model.own) + sum(map(np.kron, matrices, shared))
    observed = rng.random((n, width)) < 0.6
    return JointGaussian(kernels, model, observed), dense, rng.normal(size=(n, width))


@pytest.mark.parametrize("seed", range(3))
def test_both_products_are_those_of_the_kernel(seed):
    for kernel, matrix in zip(*kernels_and_matrices(30, np.random.default_rng(seed)), strict=True):
        factor = kernel.correlate(np.eye(30))
        np.testing.assert_allclose(kernel.times(np.eye(30)), matrix, atol=1e-12)
        np.testing.assert_allclose(factor @ factor.T, matrix, atol=1e-12)


@pytest.mark.parametrize(("seed", "width"), [(0, 1), (1, 3), (2, 3), (3, 20)])
def test_fills_are_those_of_a_dense_gaussian_process(seed, width):
    joint, dense, values = problem(seed, width=width)
    held = joint.observed.ravel()
    expected = dense[:, held] @ np.linalg.solve(dense[np.ix_(held, held)], values.ravel()[held])
    alpha = joint.solve(np.where(joint.observed, values, np.nan), tolerance=1e-10)
    filled = joint.shared(alpha) + alpha @ joint.model.own
    np.testing.assert_allclose(filled.ravel(), expected, atol=1e-7)


def test_draws_have_the_mean_and_variance_of_a_dense_gaussian_process():
    joint, dense, values = problem(0, n=15, width=2)
    held, rng = joint.observed.ravel(), np.random.default_rng(0)
    slopes = np.linalg.solve(dense[np.ix_(held, held)], dense[held][:, ~held]).T
    deviations = np.sqrt(np.diag(dense[np.ix_(~held, ~held)] - slopes @ dense[held][:, ~held]))
    draws = np.array([np.add(*joint.draw(values, rng)).ravel() for _ in range(800)])
    standard = (draws[:, ~held] - slopes @ values.ravel()[held]) / deviations
    assert np.abs(standard.mean(axis=0)).max() < 0.12
    np.testing.assert_allclose(standard.std(axis=0), 1, atol=0.1)
    assert np.abs(draws - values.ravel())[:, held].max() < 0.05


def test_the_fit_is_near_the_maximum_of_the_likelihood():
    rng = np.random.default_rng(0)
    group = np.arange(300) // 5
    values = 0.6 * rng.normal(size=(60, 1))[group] + 0.8 * rng.normal(size=(300, 1))
    observed = rng.random((300, 1)) < 0.8
    same = (group[:, None] == group)[np.ix_(observed[:, 0], observed[:, 0])]

    def loss(variances):
        covariance = variances[0] * np.eye(len(same)) + variances[1] * same
        return -multivariate_normal.logpdf(values[observed], cov=covariance)

    best = minimize(loss, [0.5, 0.5], bounds=[(0.01, 3)] * 2).x
    start = Coregionalisation(np.full((1, 1), 0.1), np.ones((1, 1, 1)))
    fitted = fit_coregionalisation([Markov.of(group)], values, observed, start, rng)
    np.testing.assert_allclose([fitted.own.item(), fitted.shared.item()], best, atol=0.07)


def test_the_score_test_tells_a_group_from_noise_and_time_from_its_group():
    rng = np.random.default_rng(0)
    group, time = np.arange(600) // 10, rng.random(600)
    noise, none = rng.normal(size=(600, 4)), np.zeros(600, int)
    grouped = noise + 0.6 * rng.normal(size=(60, 1))[group] * [1, 0, 0, 0]
    assert dependence(Markov.of(group), noise, none, rng) < 3
    assert dependence(Markov.of(group), grouped, none, rng) > 6
    assert dependence(Markov.of(group, time, 0.3), grouped, group, rng) < 3


def test_an_outage_at_one_station_does_not_slow_the_solve():
    """The three stations read nearly alike, and the middle one is silent for half the time."""
    station, time = np.divmod(np.arange(900), 300)
    kernels = [Markov.of(0 * station, time, 10.0), Markov.of(station, time, 10.0)]
    model = Coregionalisation(np.array([[1e-4]]), np.array([[[1.0]], [[1e-3]]]))
    joint = JointGaussian(kernels, model, ((station != 1) | (time < 150))[:, None])
    values = np.add(*joint.simulate(joint.noise(np.random.default_rng(0))))
    early, exact = (joint.shared(joint.solve(values, None, n, 1e-10)) for n in (12, 1000))
    assert np.abs(early - exact).max() < 0.01
