"""Strings and graphs: match a chain of atoms with its spelling, in either direction."""

import networkx as nx
import numpy as np

import graphlearn as gl
from graphlearn import kernels

rng = np.random.default_rng(0)


def record():
    atoms = rng.choice(list("CNOS"), rng.integers(5, 11))
    closed = rng.random() < 0.5
    shape = (nx.cycle_graph if closed else nx.path_graph)(len(atoms))
    nx.set_node_attributes(shape, dict(enumerate(atoms.tolist())), "label")
    return {"spelling": "".join(atoms), "shape": shape, "form": "ring" if closed else "chain"}


train, test = [record() for _ in range(400)], [record() for _ in range(100)]

graph = nx.Graph([("spelling", "shape"), ("shape", "form")])
graph.add_node("spelling", kernel=kernels.Spectrum(k=(1, 3)))
graph.add_node("shape", kernel=kernels.WeisfeilerLehman(iterations=1))
network = gl.GaussianNetwork(graph, max_rank=64).fit(train)

print("Mean reciprocal rank among 100 unseen objects, where chance is 0.05:")
print(f"  the graph, from its spelling: {network.score(test, 'shape'):.2f}")
print(f"  the spelling, from its graph: {network.score(test, 'spelling'):.2f}")

spellings = [each["spelling"] for each in test]
ranking = network.rank([{"shape": test[0]["shape"]}], "spelling", candidates=spellings, k=3)
print(f"The graph of {spellings[0]} suggests", ", ".join(ranking.objects[0]))
