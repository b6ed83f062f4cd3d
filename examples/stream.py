"""A stream: the perceptron learns batch by batch, and picks up a level that comes late."""

import networkx as nx
import numpy as np

import graphlearn as gl

rng = np.random.default_rng(0)
SENSORS = ["heat", "noise", "load"]
STATES = {"idle": [0, 0, 0], "running": [2, 1, 2], "worn": [2, 3, 0]}


def batch(states, n=20_000):
    state = rng.choice(states, n)
    readings = np.array([STATES[name] for name in state]) + rng.standard_normal((n, 3)) * 0.7
    readings[rng.random((n, 3)) < 0.2] = np.nan
    return {"state": state, **dict(zip(SENSORS, readings.T, strict=True))}


network, test = gl.PerceptronNetwork(nx.star_graph(["state", *SENSORS])), batch(list(STATES), 2000)
for day, states in enumerate([["idle"], ["idle", "running"], ["running", "worn"]], start=1):
    network.partial_fit(batch(states))
    print(
        f"Day {day}: knows {network.levels_['state']}, accuracy {network.score(test, 'state'):.2f}"
    )
