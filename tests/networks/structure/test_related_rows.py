import networkx as nx
import numpy as np
import pytest
from scipy.signal import lfilter

import graphlearn as gl

pytestmark = pytest.mark.filterwarnings("ignore:left out .* related to no other class")


@pytest.mark.parametrize("declared", [True, False])
def test_a_patients_visits_make_no_edges_between_unrelated_traits(declared):
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(40), 15)
    X = {name: rng.normal(size=40)[patient] + rng.normal(0, 0.5, 600) for name in "abcde"}
    X["e"] += X["a"]
    graph = nx.empty_graph(X)
    graph.add_node("patient", kind="group")
    X["patient"] = [f"p{number}" for number in patient]
    found = gl.suggest_graph(X, graph=graph if declared else None)
    assert list(found.edges) == [("a", "e")]
    assert gl.GaussianNetwork(found).fit(X).graph_.nodes["patient"]["kind"] == "group"


def test_slow_series_that_are_unrelated_get_no_edges():
    rng = np.random.default_rng(0)
    X = {name: lfilter([1], [1, -0.9], rng.normal(size=1000)) for name in "abcd"}
    X["d"] += X["a"]
    X["date"] = np.datetime64("2020-01-01") + np.arange(1000)
    assert list(gl.suggest_graph(X).edges) == [("a", "d")]
