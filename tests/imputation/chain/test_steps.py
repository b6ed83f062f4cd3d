"""Each step of the sampler, against a reference."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

from graphlearn.imputation.chain import Variable
from graphlearn.imputation.chain._censored import censored_rows
from graphlearn.imputation.chain._choice import fit_votes
from graphlearn.imputation.chain._gaussian import GaussianStart
from graphlearn.imputation.chain._hazard import Hazard
from graphlearn.imputation.chain._regression import TermRegression, as_terms
from graphlearn.imputation.chain._terms import find_equations
from graphlearn.imputation.chain._traces import Traces


def numbers(values, bounds=None):
    return Variable.of_numbers(values, np.full(len(values), True), bounds)


def test_a_numbers_features_are_orthonormal_and_a_frequent_value_is_a_candidate():
    x = np.random.default_rng(0).gamma(3, size=500) * (np.arange(500) % 3 > 0)
    variable = numbers(x)
    features = variable.features_of(x)
    np.testing.assert_allclose(features.T @ features / 500, np.eye(6), atol=1e-6)
    np.testing.assert_allclose(features[:, 0], stats.zscore(x), atol=1e-9)
    assert variable.starts[1] == np.sum(x == 0)


def test_the_weights_of_the_votes_maximise_the_posterior():
    rng = np.random.default_rng(0)
    votes = rng.standard_normal((2, 300, 4), dtype=np.float32)
    chosen = (2 * votes[0] + rng.gumbel(size=(300, 4))).argmax(axis=1)
    mass, weight = np.arange(1.0, 5), rng.exponential(size=300)

    def loss(p):
        logs = special.log_softmax(np.tensordot(p[:2], votes, 1) + p[2:] + np.log(mass), axis=1)
        prior = np.sum((p[:2] - [1, 0]) ** 2) + 0.15 * p[2:] @ p[2:]
        return prior - weight @ logs[np.arange(300), chosen]

    least = optimize.minimize(loss, np.zeros(6)).fun
    for start in (None, np.array([-40.0, 40, 0, 0, 0, 0])):
        assert loss(fit_votes(votes, mass, chosen, weight, np.array([1, 0]), start)) < least + 0.2


def test_an_outcome_votes_by_its_likelihood_with_the_candidate_put_in():
    x, z, noise = np.random.default_rng(0).standard_normal((3, 2000))
    y, rows = x * z + z + noise, np.arange(2000)
    table = np.column_stack([x * 0 + 1, x, z, y]).astype(np.float32)
    fit = TermRegression.fit(table, rows, as_terms([(1,), (2,), (1, 2)]), table[:, 3:], x * 0 + 1)
    centres = np.float32([[-1], [0], [1]])
    votes = fit.likelihoods(slice(3, 4), 8, slice(1, 2), table, rows[:20], centres)
    law = stats.t(8, scale=np.sqrt(6 / 8))
    true = law.logpdf((y - z)[:20, None] - z[:20, None] * centres.T) - law.logpdf(0)
    np.testing.assert_allclose(votes, true, atol=0.1, rtol=0.1)


@pytest.mark.parametrize(
    ("strength", "hyperedges", "kept"),
    [(1, [], True), (0, [], False), (0, [[[0], [1], [2]]], True)],
)
def test_a_product_is_kept_if_it_is_clear_or_declared(strength, hyperedges, kept):
    x, z, noise = (rng := np.random.default_rng(0)).standard_normal((3, 400))
    variables = [numbers(values) for values in (x, z, x + z + strength * x * z + noise)]
    table = np.column_stack([x * 0 + 1, *(v.features_of(v.values) for v in variables)])
    variables[0].values[0] = np.nan
    starts = np.array([1, 6, 11, 16])
    found = find_equations(table.astype(np.float32), variables, starts, hyperedges, [], rng)
    assert (found.outcomes[:1] == [2] and [1, 6] in found.terms[2].tolist()) == kept


def test_joint_draws_have_the_conditional_mean_and_covariance():
    rng = np.random.default_rng(0)
    table = rng.multivariate_normal(np.zeros(3), 0.8 + 0.2 * np.eye(3), 5000).astype(np.float32)
    observed = (np.arange(5000) < 2500)[:, None] | [True, False, False]
    start = GaussianStart.fit(table, observed, np.ones(3, int), observed[:, 0], rng)
    drawn = start.completed(start.model, table, rng)
    np.testing.assert_allclose(drawn[observed], table[observed], atol=1e-5)
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(table.T), atol=0.05)
    assert abs(np.corrcoef((drawn - 0.8 * table[:, :1])[2500:, 1], table[2500:, 1])[0, 1]) < 0.05


def test_only_bounds_that_lack_donors_need_a_censored_regression():
    values = np.append(np.arange(10.0, 110), [np.nan] * 3)

    def censored(*uppers):
        bounds = np.array([np.zeros(103), np.append(np.full(100, np.inf), uppers)])
        return (censored_rows(numbers(values, bounds)) - 100).tolist()

    assert censored(30, 90, np.inf) == []
    assert censored(10, 30, np.inf) == [0, 1]


def test_the_gaussian_of_the_start_is_the_one_of_greatest_likelihood():
    # With gaps in one column, that is the regression on the complete rows.
    x, noise = (rng := np.random.default_rng(0)).standard_normal((2, 1000))
    table, held = np.column_stack([x, 0.8 * x + 0.6 * noise]), x < -1
    observed = np.column_stack([x == x, held])
    start = GaussianStart.fit(table, observed, np.ones(2, int), x == x, rng)
    slope = start.model.covariance[0, 1] / start.model.covariance[0, 0]
    assert slope == pytest.approx(np.polyfit(*table[held].T, 1)[0], abs=0.005)


def test_the_hazard_is_coxs_with_breslows_ties_and_baseline():
    x = (rng := np.random.default_rng(0)).standard_normal(300)
    time, event = rng.exponential(np.exp(-x)).round(1), rng.random(300) < 0.7
    table = np.column_stack([x * 0 + 1, x]).astype(np.float32)
    hazard = Hazard.fit(table, as_terms([(1,)]), time, event, np.ones(300))
    (slope,) = sm.PHReg(time, x[:, None], event).fit().params
    assert hazard.coefficients[1] == pytest.approx(slope, abs=0.01)
    jumps = event / ((time >= time[:, None]) @ np.exp(slope * x))
    np.testing.assert_allclose(hazard.baseline, (time <= time[:, None]) @ jumps, rtol=0.02)


def test_chains_drift_if_they_move_together_and_not_if_they_wander():
    walks = np.cumsum(3 * np.random.default_rng(1).standard_normal((4, 16, 3)), axis=1)
    traces = Traces(np.zeros(0), [], np.array([5, 6, 7]), np.ones(3))
    assert traces.drifting(walks, 0.01) == []
    assert traces.drifting(walks + np.arange(16)[:, None] * [0, 2, 0], 0.01) == [6]
