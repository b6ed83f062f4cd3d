"""A star: a wine's cultivar in the centre, and thirteen measurements with half of them missing."""

import networkx as nx
import numpy as np
from sklearn.datasets import load_wine

import graphlearn as gl

wine, rng = load_wine(), np.random.default_rng(0)
order = rng.permutation(len(wine.target))
measured = np.where(rng.random(wine.data.shape) < 0.5, np.nan, wine.data)[order]
columns = dict(zip(wine.feature_names, measured.T, strict=True))
columns["cultivar"] = wine.target_names[wine.target[order]]
train = {name: values[:120] for name, values in columns.items()}
test = {name: values[120:] for name, values in columns.items()}

graph = nx.star_graph(["cultivar", *wine.feature_names])
network = gl.MarginNetwork(graph).fit(train)
print(f"Solved in {network.n_iter_} sweeps, to a duality gap of {network.duality_gap_:.0e}.")
print(f"Held-out accuracy: {network.score(test, 'cultivar'):.2f}")

strengths = sorted(network.graph_.edges(data="strength"), key=lambda edge: -edge[2])
print("Strongest relations:", ", ".join(leaf for _, leaf, _ in strengths[:3]))

# The same fit answers in the other direction too.
low, high = network.predict_interval([{"cultivar": "class_0"}], "alcohol")[0]
print(f"A class_0 wine has {low:.1f} to {high:.1f}% alcohol, nine times in ten.")
