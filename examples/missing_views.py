"""Missing views: three sets of measurements of a tumour, of which a record may lack any."""

import networkx as nx
import numpy as np
from sklearn.datasets import load_breast_cancer

import graphlearn as gl

data, rng = load_breast_cancer(), np.random.default_rng(0)
order = rng.permutation(len(data.target))
views = dict(zip(["mean", "error", "worst"], np.hsplit(data.data[order], 3), strict=True))
# A 2-D array is a column of vectors, and a row of NaN in it is a missing vector.
records = {k: np.where(rng.random((len(v), 1)) < 0.4, np.nan, v) for k, v in views.items()}
records["diagnosis"] = data.target_names[data.target[order]]
train = {name: values[:380] for name, values in records.items()}
test = {name: values[380:] for name, values in records.items()}

graph = nx.complete_graph(["diagnosis", *views])
for make in (gl.MarginNetwork, gl.PerceptronNetwork, gl.GaussianNetwork):
    network = make(graph).fit(train)
    print(f"{make.__name__:18} accuracy {network.score(test, 'diagnosis'):.3f}")

sure = network.confidence(test, "diagnosis") > 0.95
right = network.predict(test, "diagnosis") == test["diagnosis"]
print(f"Over 95% confident on {sure.mean():.0%} of them, and right on {right[sure].mean():.1%}.")
