"""From three files to the drugs most likely to bind a protein that was never measured.

The data are made up. Each protein holds the motif of its family, and each drug is a set of
fragments, some of which suit a family. With real SMILES, give the drugs `kernels.Molecule()`.
"""

import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl

import graphlearn as gl
from graphlearn import kernels

rng = np.random.default_rng(0)
letters = list("ACDEFGHIKLMNPQRSTVWY")
fragments = np.array(["amide", "amine", "azole", "ether", "fluoro", "nitrile", "phenol", "urea"])

motifs = ["".join(rng.choice(letters, 30)) for _ in range(5)]
family = rng.integers(5, size=61)
sequences = [motifs[each] + "".join(rng.choice(letters, 20)) for each in family]
holds = rng.random((40, len(fragments))).argsort(axis=1) < 3
truth = 6 + holds @ rng.normal(0, 0.6, (len(fragments), 5))[:, family]

# The last protein stays out of the files, and only half of the other pairs were measured.
drug, protein = np.nonzero(rng.random((40, 60)) < 0.5)
files = {
    "affinity.csv": {
        "drug": [f"D{each}" for each in drug],
        "protein": [f"P{each}" for each in protein],
        "pKd": truth[drug, protein] + rng.normal(0, 0.3, len(drug)),
    },
    "drugs.csv": {
        "drug": [f"D{each}" for each in range(40)],
        "fragments": ["|".join(fragments[row]) for row in holds],
    },
    "proteins.csv": {"protein": [f"P{each}" for each in range(60)], "sequence": sequences[:60]},
}
with tempfile.TemporaryDirectory() as folder:
    for name, columns in files.items():
        pl.DataFrame(columns).write_csv(Path(folder, name))
    table = gl.read_table([Path(folder, name) for name in files], on=["drug", "protein"])

graph = nx.star_graph(["pKd", "fragments", "sequence"])
graph.add_node("fragments", kernel=kernels.Jaccard(separator="|"))
graph.add_node("sequence", kernel=kernels.Spectrum(k=3))
gl.add_hyperedge(graph, ["pKd", "fragments", "sequence"])
network = gl.GaussianNetwork(graph).fit(table)

candidates = pl.DataFrame(files["drugs.csv"]).with_columns(sequence=pl.lit(sequences[60]))
low, high = network.predict_interval(candidates, "pKd").T
ranked = candidates.drop("sequence").with_columns(
    predicted=network.predict(candidates, "pKd"), low=low, high=high, true=truth[:, 60]
)
print("The best drugs for the new protein, with 90% intervals:")
for row in ranked.sort("predicted", descending=True).head(5).iter_rows():
    print("{:4} {:24} {:.2f} ({:.2f} to {:.2f}), in truth {:.2f}".format(*row))
