import networkx as nx
import numpy as np
import pytest

import graphlearn as gl


@pytest.fixture
def records():
    a, b, e1, e2 = np.random.default_rng(0).standard_normal((4, 150))
    return {"a": a, "b": b, "c": a + e1, "y": 3 * b + a + e2 / 3}


def test_a_graph_that_predicts_much_worse_is_named_with_the_edge_to_add(records):
    graph = nx.Graph(["ya", "ac", "cb"])
    verdict = gl.evaluate(gl.GaussianNetwork(graph), records, "y", folds=3).verdict
    assert "The declared graph holds it back" in verdict
    assert "Add the edge of 'y', 'b'." in verdict


def test_an_adapters_graph_is_checked_under_the_targets_own_name(records):
    network = gl.GaussianNetwork(nx.Graph([("goal", "a"), "ac", "cb"]))
    model = gl.NetworkRegressor(network, target="goal")
    assert "Add the edge of 'y', 'b'." in gl.evaluate(model, records, "y", folds=3).verdict


def test_a_sound_graph_is_not_named(records):
    graph = nx.Graph(["ya", "yb", "ab", "ac"])
    assert "graph" not in gl.evaluate(gl.GaussianNetwork(graph), records, "y", folds=2).verdict
