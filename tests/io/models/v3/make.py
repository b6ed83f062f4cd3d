"""Make the files of this folder: small models that together hold every part, and their answers.

They stand for the files that users have saved. Once a release has written format version 3, never
run this again: a change to the format gets a migration, and a folder of its own.
"""

import json
import runpy
from pathlib import Path
from unittest import mock

import networkx as nx
import numpy as np

import graphlearn as gl
from graphlearn import kernels
from graphlearn.networks.encoding import _prepare
from graphlearn.networks.gaussian import _many_levels

FOLDER = Path(__file__).parent
V2 = runpy.run_path(str(FOLDER.parent / "v2" / "make.py"))
V1, answers, split = V2["V1"], V2["answers"], V2["split"]
# Only this file is saved with its caches, which every later release must pass over.
WITH_CACHES = "gapped-vector"


def tagged_pairs():
    """Ratings of films that are sets of tags, which a pair model also reads linearly."""
    star, X = V2["pairs"](["rating", "user", "film"])
    tags = np.random.default_rng(7).permutation(np.arange(1, 64))[:20, None] >> np.arange(6) & 1
    X["film"] = ["|".join(f"t{t}" for t in np.flatnonzero(tags[int(f[1:])])) for f in X["film"]]
    star.add_node("film", kind="set", separator="|")
    return star, X


def fading():
    """A follow-up whose effects all fade, which gives a survival model its risk term."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4)).round(1)
    time = np.exp(rng.normal(X.sum(axis=1), 0.7))
    y = {"time": time.clip(max=9), "event": time < 9}
    return dict(zip("abcd", X.T.tolist(), strict=True)), y


def related():
    """Series at three sites, whose records also link to others, and hold bags of child rows."""
    rng, graph = np.random.default_rng(0), nx.empty_graph(["level", "mood", "tests"])
    graph.add_nodes_from([("site", {"kind": "group"}), ("day", {"kind": "time"})])
    graph.add_node("knows", kind="links", key="key", separator="|")
    row, circle = np.arange(150), rng.permutation(150) // 5
    level = np.sin(row / 3) + row // 50 + rng.normal(0, 0.1, 150)
    X = {"key": row, "site": row // 50, "day": row % 50, "level": level.round(2)}
    X["mood"] = (rng.normal(size=30)[circle] + rng.normal(0, 0.2, 150)).round(2)
    X = {name: cells.tolist() for name, cells in X.items()}
    X["knows"] = [
        "|".join(map(str, row[circle == own])) if k > 5 else None for k, own in enumerate(circle)
    ]
    X["tests"] = [
        [{"test": "ab"[j % 2], "value": k * j % 7 + j} for j in range(4)] for k in range(150)
    ]
    return graph, X


def fitted():
    """Each model by the name of its file, with its records and the classes to ask it for.

    With None for those, it is asked for its first three, and all that spans classes.
    """
    X, few = V1["records"](), {"max_rank": 3}
    for name, model in V1["fitted"](X).items():
        yield name, model, X, ["kind"] if name == "dual-operator" else None

    graph = nx.complete_graph(list(X := V2["built"]()))
    graph.add_node("word", kind="sequence")
    graph.add_node("code", kind="sequence", gap="N")
    graph.add_node("tags", kind="set", separator="|")
    yield "built", gl.GaussianNetwork(graph, **few).fit(X), X, None
    X = {name: V2["ruled"]()[name][:40] for name in ("a", "place")}
    yield "gapped-vector", gl.GaussianNetwork(**few).fit(X), X, None
    with mock.patch.object(_many_levels, "FEWEST_LEVELS", 20):
        yield "levels", gl.GaussianNetwork(**few).fit(X := V2["levels"]()), X, ["price", "item"]
    for target in ("rating", "liked"):
        star, X = V2["pairs"]([target, "user", "film", "year"])
        yield f"pair-{target}", gl.GaussianNetwork(star, **few).fit(X), X, [target]
    star, X = tagged_pairs()
    yield "pair-regressor", gl.AdditiveRegressor(star).fit(*split(X, "rating")), X, []

    X = {name: V2["ruled"]()[name] for name in ("a", "b", "end", "species")}
    counts = [1 + (a or 0) * (b or 0) % 7 for a, b in zip(X["a"], X["b"], strict=True)]
    deep = gl.AdditiveRegressor(loss="poisson", interactions="deep", monotone={"end": 1})
    yield "deep", deep.fit(X, counts), X, []
    graph, X = related()
    yield "related", gl.GaussianNetwork(graph, **few).fit(X), X, ["level", "mood"]
    X, y = fading()
    yield "additive-survival", gl.AdditiveSurvival().fit(X, y), X, []
    with mock.patch.multiple(_prepare, SAMPLE_ROWS=60, SAMPLE_FLOOR=20):
        X = V2["texts"]()
        network = gl.GaussianNetwork(kernels={"text": kernels.Text()}, **few).fit(X)
    yield "many-texts", network, X, ["score"]


if __name__ == "__main__":
    expected = {}
    for name, model, X, targets in fitted():
        gl.save(model, FOLDER / f"{name}.model")
        X = {column: cells[:6] for column, cells in X.items()}
        expected[name] = {"X": X, "targets": targets, "answers": answers(model, X, targets)}
        if name == WITH_CACHES:
            gl.save(model, FOLDER / f"{name}.model")
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items())
    (FOLDER / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
