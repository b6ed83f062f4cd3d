import networkx as nx
import numpy as np
import pytest

import graphlearn as gl

WORDS = [f"w{number}x" for number in range(200)]
NOISE = {
    "vectors": lambda rng, n: rng.standard_normal((n, 200)),
    "levels": lambda rng, n: rng.integers(60, size=n).astype(str),
    "texts": lambda rng, n: [" ".join(rng.choice(WORDS, 8)) for _ in range(n)],
}


@pytest.mark.parametrize("kind", NOISE)
def test_wide_noise_has_next_to_no_strength(kind):
    rng = np.random.default_rng(0)
    a, e = rng.standard_normal((2, 200))
    records = {"a": a, "b": np.where(rng.random(200) < 0.2, np.nan, a + e)}
    graph = gl.GaussianNetwork().fit(records | {k: NOISE[kind](rng, 200) for k in "uv"}).graph_
    true, *idle = (strength for *_, strength in graph.edges(data="strength"))
    assert true > 0.1
    assert max(idle) < 0.05 * true


def test_a_hyperedge_of_noise_has_next_to_no_strength():
    rng = np.random.default_rng(0)
    a, b, e = rng.standard_normal((3, 400))
    records = {"a": a, "b": b, "c": a * b + e / 2} | {k: NOISE["levels"](rng, 400) for k in "uv"}
    graph = nx.Graph()
    true, idle = (gl.add_hyperedge(graph, list(members)) for members in ("abc", "cuv"))
    strengths = gl.GaussianNetwork(graph, max_rank=8).fit(records).graph_.nodes(data="strength")
    assert strengths[idle] < 0.05 * strengths[true]


def test_a_relation_survives_the_narrowing_of_wide_classes(monkeypatch):
    monkeypatch.setattr("graphlearn.networks.gaussian._strengths._FEATURES", 12)
    rng = np.random.default_rng(0)
    common = rng.standard_normal((300, 1))
    views = {k: common * (k != "c") + rng.standard_normal((300, 20)) for k in "abc"}
    graph = gl.GaussianNetwork().fit(views).graph_
    assert graph.edges["a", "b"]["strength"] > 0.5 > 50 * graph.edges["a", "c"]["strength"]


@pytest.mark.parametrize("n", [2, 3, 5])
def test_a_few_records_confirm_nothing(n):
    graph = gl.GaussianNetwork().fit({"a": np.arange(n) / 2, "b": np.arange(n) / 3}).graph_
    assert graph.edges["a", "b"]["strength"] == 0
