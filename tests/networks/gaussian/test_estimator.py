import networkx as nx
import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.metrics import roc_auc_score

import graphlearn as gl
from graphlearn import kernels
from graphlearn.networks.encoding import _prepare
from graphlearn.networks.gaussian import _estimator


def planted(graph, n, seed=0):
    """Gaussian numbers whose precision has exactly the graph's edges."""
    adjacency = nx.to_numpy_array(graph)
    precision = np.eye(len(graph)) - 0.9 * adjacency / np.linalg.eigvalsh(adjacency)[-1]
    covariance = np.linalg.inv(precision)
    return np.random.default_rng(seed).multivariate_normal(
        np.zeros(len(graph)), covariance, n
    ), covariance


def holed(values, share, seed=0):
    return np.where(np.random.default_rng(seed).random(values.shape) < share, np.nan, values)


def test_strengths_recover_a_planted_graph():
    truth = nx.gnm_random_graph(10, 13, seed=1)
    found = gl.GaussianNetwork().fit(holed(planted(truth, 1500)[0], 0.2)).graph_
    edges = [(truth.has_edge(a, b), strength) for a, b, strength in found.edges(data="strength")]
    assert roc_auc_score(*zip(*edges, strict=True)) > 0.95


def test_a_strength_is_the_conditional_mutual_information():
    values, covariance = planted(nx.path_graph(3), 6000)
    network = gl.GaussianNetwork(kernels=dict.fromkeys(range(3), kernels.Linear())).fit(
        holed(values, 0.2)
    )
    precision = np.linalg.inv(covariance)
    expected = -np.log(1 - precision[0, 1] ** 2 / (precision[0, 0] * precision[1, 1])) / 2
    assert network.graph_.edges[0, 1]["strength"] == pytest.approx(expected, abs=0.03)
    assert network.graph_.edges[0, 2]["strength"] < 0.003


def test_candidates_are_scored_by_pointwise_mutual_information():
    values, covariance = planted(nx.path_graph(2), 6000)
    network = gl.GaussianNetwork(kernels=dict.fromkeys(range(2), kernels.Linear())).fit(values)
    ranking = network.rank(np.array([[1.5, np.nan]]), 1, candidates=[-2.0, 0.0, 1.0, 2.5])
    pairs = [[1.5, candidate] for candidate in ranking.objects[0]]
    joint, apart = (
        multivariate_normal(cov=c).logpdf(pairs)
        for c in (covariance, np.diag(covariance.diagonal()))
    )
    # A blend's scores are known only up to a constant for each record.
    found, expected = ranking.scores[0], joint - apart
    np.testing.assert_allclose(found - found[0], expected - expected[0], rtol=0.1, atol=0.05)


def test_a_missing_edge_is_conditional_independence():
    values = planted(nx.complete_graph(3), 300)[0]
    network = gl.GaussianNetwork(nx.path_graph(3)).fit(holed(values, 0.2))
    moved = values + np.array([5, 0, 0])
    np.testing.assert_allclose(network.predict(moved, 2), network.predict(values, 2), atol=1e-5)


def test_correlated_neighbours_are_not_counted_twice():
    def draw(seed):
        a, b = np.random.default_rng(seed).standard_normal((2, 500))
        copies = a + 0.01 * np.random.default_rng(seed + 9).standard_normal((6, 500))
        return np.column_stack([a + b, b, *copies])

    assert gl.GaussianNetwork().fit(draw(0)).score(draw(1), 0) > 0.98


def test_records_without_the_label_teach_it_too():
    def draw(n, seed):
        rng = np.random.default_rng(seed)
        common = rng.standard_normal(n)
        views = {v: common[:, None] + rng.standard_normal((n, 2)) / 2 for v in "ab"}
        return views | {"y": np.where(common > 0, "high", "low").astype(object)}

    train, test = draw(400, 0), draw(300, 1)
    train["y"][60:], train["b"][:60] = None, np.nan
    network = gl.GaussianNetwork(max_rank=16).fit(train)
    assert network.score({"b": test["b"], "y": test["y"]}, "y") > 0.8


def test_records_beyond_the_sample_count(monkeypatch):
    monkeypatch.setattr("graphlearn.networks.encoding._prepare.SAMPLE_ROWS", 100)
    monkeypatch.setattr("graphlearn.networks.encoding._prepare.SAMPLE_FLOOR", 10)
    linear = dict.fromkeys(range(6), kernels.Linear())
    found = gl.GaussianNetwork(kernels=linear).fit(planted(nx.path_graph(6), 40_000)[0]).graph_
    assert max(s for a, b, s in found.edges(data="strength") if abs(a - b) > 1) < 3e-4


def test_the_audit_of_training_records_is_not_fooled_by_having_learned_them():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=150)
    wrong = np.arange(150) < 10
    records = {"y": truth ^ wrong, "v": rng.standard_normal((150, 60)) + 0.7 * truth[:, None]}
    assert roc_auc_score(wrong, gl.GaussianNetwork().fit(records).audit(records)["y"]) > 0.95


def test_too_many_features_are_refused_before_the_pairs_are_listed(monkeypatch):
    monkeypatch.setattr(_estimator, "MAX_FEATURES", 30)
    X = np.random.default_rng(0).standard_normal((40, 20))
    with monkeypatch.context() as patch:
        patch.setattr(_prepare, "combinations", None)
        with pytest.raises(ValueError, match="of the 20 classes.*is 30.*max_rank.*as 1"):
            gl.GaussianNetwork().fit(X)
    assert len(gl.GaussianNetwork(max_rank=1).fit(X).relations_) == 190
