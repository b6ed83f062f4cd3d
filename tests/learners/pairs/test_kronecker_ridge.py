"""The pair model against Kronecker ridge, and on pairs that were measured twice."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import graphlearn as gl

GRAPH = nx.star_graph(["y", "a", "b"])
GRAPH.add_node("y", target=True)
gl.add_hyperedge(GRAPH, ["y", "a", "b"])


def side(kind, count, width, rng):
    if kind == "vectors":
        points = rng.normal(size=(count, width))
        return list(points), points, np.exp(-cdist(points, points, "sqeuclidean") / (2 * width))
    held = rng.random((count, width)) < 0.2
    sets = [{f"m{member}" for member in np.flatnonzero(row)} for row in held]
    return sets, held * 1.0, 1 - cdist(held, held, "jaccard")


def bilinear(kind, width, noise, shape, rng):
    """Every pair in a random order, and a function for the product kernel with the first few."""
    (first, x, left), (second, z, right) = (side(kind, count, width, rng) for count in shape)
    scores = x @ rng.normal(size=(width, width)) @ z.T
    a, b = np.divmod(rng.permutation(scores.size), shape[1])
    y = (scores[a, b] - scores.mean()) / scores.std() + rng.normal(0, noise, scores.size)
    table = pd.DataFrame({"a": [first[i] for i in a], "b": [second[j] for j in b], "y": y})
    return table, lambda n: left[np.ix_(a, a[:n])] * right[np.ix_(b, b[:n])]


def best_ridge(gram, y):
    """Its RMSE on the pairs past the measured ones, at the penalty that is best for them."""
    n = gram.shape[1]
    values, vectors = np.linalg.eigh(gram[:n])
    duals = (y[:n] - y[:n].mean()) @ vectors / (values + np.logspace(-4, 2, 25)[:, None])
    return rmse(duals @ vectors.T @ gram[n:].T + y[:n].mean(), y[n:]).min()


def rmse(found, truth):
    return np.sqrt(np.mean((found - truth) ** 2, axis=-1))


def fit(family, table):
    """A function that puts a question about the target."""
    if family == "network":
        network = gl.GaussianNetwork(GRAPH).fit(table)
        return lambda question, asked: getattr(network, question)(asked[["a", "b"]], "y")
    estimator = gl.AdditiveClassifier if table.y.dtype == bool else gl.AdditiveRegressor
    model = estimator(GRAPH).fit(table[["a", "b"]], table.y)
    return lambda question, asked: getattr(model, question)(asked[["a", "b"]])


@pytest.mark.parametrize(
    ("family", "kind", "width", "noise", "shape"),
    [
        ("network", "sets", 30, 0.3, (80, 70)),
        ("additive", "sets", 12, 1.0, (50, 40)),
        ("additive", "vectors", 30, 0.05, (50, 40)),
        ("network", "vectors", 3, 0.3, (50, 40)),
    ],
)
def test_a_number_is_no_worse_than_by_kronecker_ridge(family, kind, width, noise, shape):
    table, gram = bilinear(kind, width, noise, shape, np.random.default_rng(0))
    n, y = int(0.3 * len(table)), table.y.to_numpy()
    found = fit(family, table[:n])("predict", table)
    assert rmse(found[n:], y[n:]) < best_ridge(gram(n), y)
    assert rmse(found[:n], y[:n]) > noise / 3


@pytest.mark.parametrize(("family", "kind"), [("additive", "sets"), ("network", "vectors")])
def test_a_label_is_no_worse_than_by_kronecker_ridge(family, kind):
    table, gram = bilinear(kind, 12, 0.3, (50, 40), np.random.default_rng(0))
    table, n = table.assign(y=table.y > 0), 600
    y, chances = table.y.to_numpy(float), fit(family, table[:n])("predict_proba", table[n:])[:, 1]
    assert rmse(chances, y[n:]) < best_ridge(gram(n), y)


@pytest.mark.parametrize("family", ["additive", "network"])
def test_a_pair_that_was_measured_twice_does_not_vouch_for_unseen_ones(family):
    rng = np.random.default_rng(0)
    table, gram = bilinear("sets", 15, 0.5, (50, 40), rng)
    first, second, third = (
        table[:600].assign(y=table.y[:600] + e) for e in rng.normal(0, 0.05, (3, 600))
    )
    ask, unseen = fit(family, pd.concat([first, second])), table[600:]
    assert rmse(ask("predict", unseen), unseen.y.to_numpy()) < best_ridge(gram(600), table.y.values)
    for asked in (unseen, third):
        covered = asked.y.between(*ask("predict_interval", asked).T).mean()
        assert covered == pytest.approx(0.9, abs=0.06)


def test_a_small_table_of_pairs_that_are_all_measured_often_is_learned_cell_by_cell():
    rng = np.random.default_rng(0)
    a, b = rng.integers(20, size=1500), rng.integers(4, size=1500)
    y = rng.normal(size=(20, 4))[a, b] + rng.normal(0, 0.2, 1500)
    table = pd.DataFrame({"a": [f"a{i}" for i in a], "b": [f"b{j}" for j in b], "y": y})
    ask, asked = fit("additive", table[:1000]), table[1000:]
    assert rmse(ask("predict", asked), y[1000:]) < 0.25
    assert np.diff(ask("predict_interval", asked)).mean() < 0.9
