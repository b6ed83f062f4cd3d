"""Make the files of this folder: a small model of each estimator, and what it answers.

They stand for the files that users have saved. Once a release has written format version 1, never
run this again: a change to the format gets a migration, and a folder of its own.
"""

import json
from pathlib import Path

import networkx as nx
import numpy as np

import graphlearn as gl
from graphlearn import kernels

N = 48


def records():
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=(2, N)).round(2)
    kind = np.where(x + 0.4 * z > 0, "high", "low")
    words = ["oil", "ink", "on", "paper", "canvas"]
    return {
        "kind": kind.tolist(),
        "x": [None if i % 6 == 0 else value for i, value in enumerate(x.tolist())],
        "z": z.tolist(),
        "colour": [None if i % 7 == 0 else ["red", "grün", "blue"][i % 3] for i in range(N)],
        "place": (np.column_stack([x, z]) + rng.normal(size=(N, 2))).round(2).tolist(),
        "note": [" ".join([*rng.choice(words, 2), label]) for label in kind],
    }


def without_kind(X):
    return {name: cells for name, cells in X.items() if name != "kind"}


def fitted(X):
    """Each model by the name of its file."""
    features, y = without_kind(X), X["kind"]
    number = np.array(X["z"]) * np.array([value or 0 for value in X["x"]])
    star = nx.star_graph(list(X))
    star.add_node("kind", target=True)
    gl.add_hyperedge(star, ["kind", "x", "z"])
    gl.add_hyperedge(star, ["kind", "colour", "place"])
    composed = {"note": kernels.Text() + 0.5 * kernels.Spectrum(k=2)}
    wide = nx.star_graph(list(X))
    gl.add_hyperedge(wide, ["kind", "x", "z", "place"])
    curved = {name: kernels.RBF(gamma=5.0) for name in ("x", "z", "place")}
    few = {"max_rank": 3}
    return {
        "margin-network": gl.MarginNetwork(star, **few).fit(X),
        "perceptron-network": gl.PerceptronNetwork(star, **few).partial_fit(X),
        "gaussian-network": gl.GaussianNetwork(star, kernels=composed, **few).fit(X),
        "network-classifier": gl.NetworkClassifier(gl.MarginNetwork(), **few).fit(features, y),
        "network-regressor": gl.NetworkRegressor(**few).fit(features, X["z"] + number / 4),
        "network-imputer": gl.NetworkImputer(**few).fit(features),
        "additive-classifier": gl.AdditiveClassifier(star, **few).fit(features, y),
        "additive-regressor": gl.AdditiveRegressor(**few).fit(features, number),
        "additive-svc": gl.AdditiveSVC([["x", "z"], "colour"], **few).fit(features, y),
        "additive-lssvc": gl.AdditiveLSSVC(star, **few).fit(features, y),
        # So wide a hyperedge is kept as its duals, not as a tensor.
        "dual-operator": gl.MarginNetwork(wide, kernels=curved, max_rank=24).fit(X),
    }


def answers(model, X):
    """What the file fixes, and what a network derives from its sample on first use."""
    graph = getattr(model, "network_", model).graph_
    stored = {"strengths": [strength for *_, strength in graph.edges(data="strength")]}
    derived = {}
    if hasattr(model, "edge_scores"):
        stored["edge_scores"] = np.nan_to_num(list(model.edge_scores(X).values()))
    if hasattr(model, "relations_"):
        derived["predict_proba"] = model.predict_proba(X, "kind")
    elif hasattr(model, "transform"):
        derived["transform"] = model.transform(without_kind(X))["x"]
    else:
        asked = ["predict_proba" if hasattr(model, "classes_") else "predict"]
        if hasattr(model, "contributions"):
            asked += ["contributions"] + ["predict_interval"] * hasattr(model, "predict_interval")
        found = {name: getattr(model, name)(without_kind(X)) for name in asked}
        (stored if hasattr(model, "contributions") else derived).update(found)
    return {
        group: {name: np.round(values, 9).tolist() for name, values in found.items()}
        for group, found in (("stored", stored), ("derived", derived))
    }


if __name__ == "__main__":
    folder, X = Path(__file__).parent, records()
    questions = {name: cells[:8] for name, cells in X.items()}
    expected = {"questions": questions}
    for name, model in fitted(X).items():
        gl.save(model, folder / f"{name}.model")
        expected[name] = answers(model, questions)
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items())
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
