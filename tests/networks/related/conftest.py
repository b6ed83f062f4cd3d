import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter


@pytest.fixture(scope="session")
def relating():
    """A graph of nothing but the nodes that relate records."""

    def make(**kinds):
        graph = nx.Graph()
        for name, kind in kinds.items():
            graph.add_node(name, **({"kind": kind} if isinstance(kind, str) else kind))
        return graph

    return make


@pytest.fixture(scope="session")
def stations():
    """Hourly levels at three stations, which share their weather, beside a column of noise."""

    def make(hours=200, seed=0):
        rng = np.random.default_rng(seed)
        shared, *own = lfilter([0.3], [1, -0.95], rng.normal(size=(4, hours)))
        return pd.DataFrame(
            {
                "place": np.repeat(["north", "east", "south"], hours),
                "when": np.tile(pd.date_range("2024", periods=hours, freq="h"), 3),
                "level": np.concatenate(shared + 0.4 * np.array(own)),
                "noise": rng.normal(size=3 * hours),
            }
        )

    return make


@pytest.fixture(scope="session")
def visits():
    """Five visits a patient. Sex and height are the patient's; the marker is near their own."""

    def make(patients=80, seed=0, first=0):
        rng, own = np.random.default_rng(seed), np.arange(5 * patients) // 5
        dose = rng.normal(size=len(own))
        return pd.DataFrame(
            {
                "patient": [f"p{first + k}" for k in own],
                "sex": rng.choice(["f", "m"], patients)[own],
                "height": rng.normal(170, 10, patients).round(1)[own],
                "dose": dose,
                "marker": 2 * rng.normal(size=patients)[own] + dose + rng.normal(0, 0.5, len(own)),
            }
        )

    return make


@pytest.fixture(scope="session")
def papers():
    """Three communities of papers, whose two scores say little of the topic."""
    rng = np.random.default_rng(0)
    cites, topic = nx.planted_partition_graph(3, 100, 0.06, 0.003, seed=0), np.arange(300) // 100
    return pd.DataFrame(
        {
            "paper": list(cites),
            "cites": [set(cites[paper]) for paper in cites],
            "a": (topic == 0) + rng.normal(size=300),
            "b": (topic == 1) + rng.normal(size=300),
            "topic": np.array(["art", "law", "sea"])[topic],
        }
    )
