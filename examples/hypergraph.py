"""A hyperedge: a lamp on two switches is lit when they differ, which no pair of them reveals."""

import networkx as nx
import numpy as np

import graphlearn as gl

rng = np.random.default_rng(0)
upstairs, downstairs = rng.random((2, 1000)) < 0.5
hall = {"upstairs": upstairs, "downstairs": downstairs, "lamp": upstairs != downstairs}
train = {name: values[:600] for name, values in hall.items()}
test = {name: values[600:] for name, values in hall.items()}

graph = nx.star_graph(["lamp", "upstairs", "downstairs"])
print(f"Edges alone:      {gl.MarginNetwork(graph).fit(train).score(test, 'lamp'):.2f}")

gl.add_hyperedge(graph, ["lamp", "upstairs", "downstairs"])
network = gl.MarginNetwork(graph).fit(train)
print(f"With a hyperedge: {network.score(test, 'lamp'):.2f}")
print("Lit, with the upstairs switch on:", network.impute([{"lamp": True, "upstairs": True}])[0])
