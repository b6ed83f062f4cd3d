"""Several labels, each missing from most records: those that a record has help with the rest."""

import networkx as nx
import numpy as np
from sklearn.metrics import roc_auc_score

import graphlearn as gl

rng = np.random.default_rng(0)
# Four assays depend on a sample's measurements, and on a cause that nobody measures.
sample, cause = rng.standard_normal((900, 6)), rng.standard_normal((900, 1))
outcome = sample @ rng.standard_normal((6, 4)) / 2 + 1.5 * cause > 0.5
assays = ["liver", "kidney", "skin", "nerve"]
results = dict(zip(assays, np.where(rng.random((900, 4)) < 0.5, np.nan, outcome).T, strict=True))
records = {"sample": sample, **results}
train = {name: values[:600] for name, values in records.items()}
test = {name: values[600:] for name, values in records.items()}

network = gl.GaussianNetwork(nx.complete_graph(records), max_rank=32).fit(train)
print("AUC      sample alone   with the other assays that were run")
for index, assay in enumerate(assays):
    alone, helped = (
        roc_auc_score(outcome[600:, index], network.predict_proba(shown, assay)[:, 1])
        for shown in ({"sample": test["sample"]}, test)
    )
    print(f"{assay:8} {alone:.2f}           {helped:.2f}")

gaps = np.isnan(test["liver"])
filled = network.impute(test, min_confidence=0.9)["liver"]
sure = gaps & ~np.isnan(filled)
right = np.mean(filled[sure] == outcome[600:, 0][sure])
print(f"Filled {sure.sum()} of {gaps.sum()} liver results with confidence; {right:.0%} are right.")
