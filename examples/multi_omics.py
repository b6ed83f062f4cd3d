"""Tumours that often lack one of three assays: one space for all, and what drove an answer."""

import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import graphlearn as gl

# Every assay reflects the subtype, under a stronger batch effect that is its own.
rng, n = np.random.default_rng(0), 240
subtype = rng.choice(["basal", "her2", "luminal"], n)
state = (subtype[:, None] == np.unique(subtype)) + 0.2 * rng.normal(size=(n, 3))
tumours = {}
for assay, width, lacking in [("mrna", 120, 0.1), ("mirna", 60, 0.3), ("protein", 40, 0.5)]:
    causes = np.hstack([state, rng.normal(size=(n, 2))])
    tumours[assay] = causes @ rng.normal(size=(5, width)) + rng.normal(size=(n, width))
    tumours[assay][rng.random(n) < lacking] = np.nan

network = gl.GaussianNetwork().fit(tumours)
points = network.embed(tumours, dimensions=2)
accuracy = cross_val_score(KNeighborsClassifier(), points, subtype).mean()
print(f"Fitted without subtypes, two dimensions tell them apart {accuracy:.0%} of the time.")
gl.plot.embedding(network, tumours, color=subtype).savefig("tumours.png")

labelled = gl.GaussianNetwork().fit(tumours | {"subtype": subtype})
effects = labelled.contributions(tumours, "subtype")
# Where assays agree, each can be spared. Show the tumour that leans most on one of its three.
whole = np.all([~np.isnan(values[:, 0]) for values in tumours.values()], axis=0)
row = np.argmax(whole * np.max(list(effects.values()), axis=0))
print(
    f"Tumour {row} is {labelled.predict(tumours, 'subtype')[row]}. Its assays add to that chance:"
)
for assay, effect in effects.items():
    print(f"  {assay:8}{effect[row]:+.3f}")
print("Saved tumours.png")
