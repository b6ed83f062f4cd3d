import networkx as nx
import numpy as np
import pytest


@pytest.fixture
def gram_of_counts():
    """The Gram block of objects whose features a function gives as a ``Counter``."""

    def gram(count, A, B, normalize):
        def product(a, b):
            return sum(value * b[key] for key, value in a.items())

        def length(a):
            return (np.sqrt(product(a, a)) or 1.0) if normalize else 1.0

        left, right = list(map(count, A)), list(map(count, B))
        return np.array([[product(a, b) / length(a) / length(b) for b in right] for a in left])

    return gram


@pytest.fixture
def strings():
    rng = np.random.default_rng(0)
    drawn = ["".join(rng.choice(list("ACGT"), rng.integers(3, 11))) for _ in range(14)]
    return [*drawn, "AC", "G", "", "größe", "größer", "😀😀a😀", "a\0b\0", "\ud800xy", "aaaaaa"]


@pytest.fixture
def graphs():
    """Labelled graphs, some of them in several pieces."""
    rng = np.random.default_rng(0)
    drawn = [nx.gnm_random_graph(n, n - 1, seed=n) for n in rng.integers(3, 30, 24).tolist()]
    for graph in drawn:
        for node in graph:
            graph.nodes[node]["label"] = ["1", "2", "11", "12", "é"][rng.integers(5)]
    return drawn
