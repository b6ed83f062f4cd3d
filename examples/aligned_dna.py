"""Aligned DNA: fill the letters that could not be read, though no training sequence is whole."""

import networkx as nx
import numpy as np

import graphlearn as gl

rng = np.random.default_rng(0)
n, length = 400, 50

# Each sequence is a mosaic of the three founders of its population.
founders = rng.choice(list("ACGT"), (2, 3, length))
population = rng.integers(2, size=n)
pieces = np.cumsum(rng.random((n, length)) < 0.03, axis=1)
copied = np.take_along_axis(rng.integers(3, size=(n, length + 1)), pieces, axis=1)
truth = founders[population[:, None], copied, np.arange(length)]
unread = rng.random((n, length)) < 0.3
samples = {
    "dna": ["".join(row) for row in np.where(unread, "N", truth)],
    "population": np.array(["coast", "inland"])[population],
}

graph = nx.Graph([("dna", "population")])
graph.add_node("dna", kind="sequence", gap="N")
filled = gl.GaussianNetwork(graph).fit(samples).impute(samples)["dna"]

print("Read:  ", samples["dna"][0])
print("Filled:", filled[0])
print("Truth: ", "".join(truth[0]))
right = np.array([list(row) for row in filled]) == truth
print(f"{right[unread].mean():.1%} of {unread.sum():,} unread letters were filled rightly.")
