"""Molecules, names and properties: predict a property, or find a molecule that has some.

With the chem extra the molecules get their own kernel; without it their SMILES are read as strings.
"""

from importlib.util import find_spec

import networkx as nx
import numpy as np

import graphlearn as gl
from graphlearn import kernels

STEMS = ["eth", "prop", "but", "pent", "hex", "hept", "oct", "non", "dec", "undec", "dodec"]
# A family's name, its group, the group's mass and its hydrogen-bond donors.
FAMILIES = [
    ("{}ane", "", 1.008, 0),
    ("{}an-1-ol", "O", 17.007, 1),
    ("{}an-1-amine", "N", 16.023, 1),
    ("{}ane-1-thiol", "S", 33.07, 0),
    ("1-fluoro{}ane", "F", 18.998, 0),
    ("1-chloro{}ane", "Cl", 35.45, 0),
    ("1-bromo{}ane", "Br", 79.904, 0),
    ("1-iodo{}ane", "I", 126.904, 0),
]
compounds = [
    {
        "name": name.format(stem),
        "smiles": "C" * n + group,
        "mass": 14.027 * n + 1.008 + mass,
        "donors": donors,
    }
    for n, stem in enumerate(STEMS, start=2)
    for name, group, mass, donors in FAMILIES
]
np.random.default_rng(0).shuffle(compounds)
known, unseen = compounds[:70], compounds[70:]

graph = nx.complete_graph(["molecule", "name", "mass", "donors"])
kernel = kernels.Molecule() if find_spec("rdkit") else kernels.Spectrum(k=(1, 4), normalize=False)
graph.add_node("molecule", kernel=kernel, columns="smiles")
graph.add_node("name", kernel=kernels.Spectrum(k=(2, 4)))
network = gl.GaussianNetwork(graph).fit(known)

asked = unseen[0]
low, high = network.predict_interval([{"smiles": asked["smiles"]}], "mass")[0]
print(f"{asked['smiles']} should weigh {low:.0f} to {high:.0f}; it weighs {asked['mass']:.0f}.")

catalogue = [compound["smiles"] for compound in unseen]
found = network.predict([{"name": asked["name"]}], "molecule", candidates=catalogue)[0]
print(f"{asked['name']} is taken to be {found}.")

ranking = network.rank([{"mass": 90.0, "donors": 1}], "molecule", candidates=catalogue, k=3)
print("Unseen molecules for a mass of 90 with a donor:", ", ".join(ranking.objects[0]))
