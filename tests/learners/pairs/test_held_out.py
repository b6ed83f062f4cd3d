"""A network's audits and draws of a pair's target, which rest on held-out answers."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import graphlearn as gl


def ratings(n, users, films, noise, seed=0):
    """Three hidden factors, and an hour that adds to every rating."""
    rng = np.random.default_rng(seed)
    user, film = np.divmod(rng.permutation(users * films)[:n], films)
    tastes, traits = rng.normal(size=(users, 3))[user], rng.normal(size=(films, 3))[film]
    hour = rng.normal(size=n)
    signal = np.sum(tastes * traits, axis=1) + 0.7 * hour
    columns = {"user": [f"u{u}" for u in user], "film": [f"f{f}" for f in film], "hour": hour}
    return pd.DataFrame(columns).assign(y=signal + rng.normal(0, noise, n)), signal


def fit(table):
    graph = nx.star_graph(["y", "user", "film", "hour"])
    gl.add_hyperedge(graph, ["y", "user", "film"])
    return gl.GaussianNetwork(graph, max_rank=4).fit(table)


def test_a_wrong_value_is_flagged_in_training_as_well_as_outside_it(tmp_path):
    table = ratings(1500, 50, 50, 0.3)[0]
    wrong = table.index % 40 == 0
    table = table.assign(y=table.y + 3 * wrong * np.where(table.y > 0, -1, 1))
    gl.save(fit(table), tmp_path / "model")
    network = gl.load(tmp_path / "model")
    misfit = network.audit(table)["y"]
    assert np.mean(misfit[wrong] > 3) > 0.6
    assert np.mean(misfit[~wrong] > 3) < 0.01
    np.testing.assert_allclose(network.audit(table[40:41])["y"], misfit[40:41])


def test_labels_that_are_noise_look_no_better_for_having_been_learned():
    table, signal = ratings(2000, 50, 50, 0)
    liked = np.random.default_rng(1).random(len(table)) < expit(3 * signal)
    flipped = table.index % 20 == 0
    table = table.assign(y=np.where(liked ^ flipped, "yes", "no"))
    network = fit(table[:1500])
    misfit = network.audit(table)["y"]
    assert misfit[:1500].mean() == pytest.approx(misfit[1500:].mean(), abs=0.1)
    assert roc_auc_score(flipped[:1500], misfit[:1500]) > 0.75


def test_draws_scatter_round_the_pair_model_as_the_truth_does():
    table = ratings(1500, 50, 50, 0.3)[0]
    is_new = table.film.isin(["f1", "f2", "f3", "f4"])
    is_gap = (table.index % 6 == 0) & ~is_new
    gapped = table.assign(
        y=table.y.mask(is_gap | is_new), hour=table.hour.mask(table.index % 60 == 0)
    )
    draws = np.array([copy.y for copy in fit(gapped).sample(gapped, n_draws=8)])
    assert np.corrcoef(table.y[is_gap], draws[:, is_gap])[0, 1:].mean() > 0.88
    for rows in (is_gap, is_new):
        error = np.mean((draws.mean(axis=0) - table.y)[rows] ** 2) / (1 + 1 / 8)
        assert np.sqrt(draws[:, rows].var(axis=0, ddof=1).mean() / error) == pytest.approx(
            1, abs=0.3
        )


def test_labels_are_drawn_with_the_pair_models_chances():
    table, signal = ratings(2000, 50, 50, 0)
    table = table.assign(y=np.where(signal > 0, "yes", "no"))
    gapped = table.assign(y=table.y.mask(is_gap := table.index % 6 == 0))
    network = fit(gapped)
    chances = network.predict_proba(gapped[is_gap], "y")
    expected = chances[table.y[is_gap].to_numpy()[:, None] == np.array(network.levels_["y"])].mean()
    right = np.mean([(copy.y == table.y)[is_gap] for copy in network.sample(gapped, n_draws=3)])
    assert expected > 0.7
    assert right == pytest.approx(expected, abs=0.06)


def test_intervals_hold_for_the_population_that_the_weights_describe():
    table, signal = ratings(2000, 50, 50, 0)
    rng = np.random.default_rng(1)
    is_noisy = rng.random(len(table)) < 0.3
    y, weight = signal + rng.normal(0, np.where(is_noisy, 1.5, 0.2)), np.where(is_noisy, 5.0, 1.0)
    graph = nx.star_graph(["y", "user", "film", "hour"])
    graph.add_node("y", target=True)
    gl.add_hyperedge(graph, ["y", "user", "film"])
    X = table.drop(columns="y")
    model = gl.AdditiveRegressor(graph).fit(X[:1400], y[:1400], sample_weight=weight[:1400])
    low, high = model.predict_interval(X[1400:]).T
    covered = (low < y[1400:]) & (y[1400:] < high)
    assert np.average(covered, weights=weight[1400:]) == pytest.approx(0.9, abs=0.04)
