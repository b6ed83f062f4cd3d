"""Make the files of this folder: small models that together hold every part, and their answers.

They stand for the files that users have saved. Once a release has written format version 2, never
run this again: a change to the format gets a migration, and a folder of its own.
"""

import contextlib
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
V1 = runpy.run_path(str(FOLDER.parent / "v1" / "make.py"))
# A network is asked these before it is saved, so that its file holds the answers' decoders.
ASKED = ("predict", "predict_proba", "predict_interval", "confidence")


def built():
    rng, n = np.random.default_rng(2), 60
    words = ["".join(letters) for letters in rng.choice([*"abc"], (n, 3))]
    return {
        "word": words,
        "code": [word.upper() if i % 5 else word[:2].upper() + "N" for i, word in enumerate(words)],
        "tags": ["|".join(sorted(set(word))) for word in words],
    }


def ruled():
    rng, n = np.random.default_rng(3), 120
    a, b, species = rng.integers(9, size=n), rng.integers(9, size=n), rng.integers(4, size=n)
    cells = {
        "a": a,
        "b": b,
        "total": a + b,
        "end": a + rng.integers(4, size=n),
        "odd": (a > 4) ^ (b > 4),
        "species": [f"s{s}" for s in species],
        "genus": [f"g{s // 2}" for s in species],
        "place": np.column_stack([a, b, a - b]) + rng.normal(size=(n, 3)).round(1),
    }
    cells["place"][::5, 1] = np.nan
    X = {name: np.asarray(column).tolist() for name, column in cells.items()}
    for shift, name in enumerate(X):
        X[name] = [None if (i + shift) % 9 == 0 else cell for i, cell in enumerate(X[name])]
    return X


def pairs(columns):
    rng, n = np.random.default_rng(4), 330
    users, films = rng.normal(size=(2, 20, 2))
    user, film = np.divmod(rng.permutation(400)[:n], 20)
    rating = np.sum(users[user] * films[film], axis=1) + 0.2 * rng.normal(size=n)
    cells = {
        "rating": rating.round(2).tolist(),
        "liked": np.where(rating > 0, "yes", "no").tolist(),
        "user": [f"u{u}" for u in user],
        "film": [f"f{f}" for f in film],
        "year": films[film, 0].round(2).tolist(),
    }
    star = nx.star_graph(columns)
    star.add_node(columns[0], target=True)
    gl.add_hyperedge(star, columns[:3])
    return star, {name: cells[name] for name in columns}


def levels():
    rng = np.random.default_rng(6)
    shop, item = np.arange(120) % 30, rng.permutation(120) % 30
    price = (rng.normal(size=30)[item] + rng.normal(size=120) / 4).round(1).tolist()
    return {"shop": [f"s{s}" for s in shop], "item": [f"i{i}" for i in item], "price": price}


def texts():
    rng = np.random.default_rng(5)
    words = rng.integers(120, size=(160, 5))
    return {
        "text": [" ".join(f"w{w}" for w in row) for row in words],
        "x": rng.normal(size=160).round(1).tolist(),
        "score": (words % 2).sum(axis=1).astype(float).tolist(),
    }


def split(X, target):
    return {name: cells for name, cells in X.items() if name != target}, X[target]


def fitted():
    """Each model by the name of its file, with its records and the classes to ask it for.

    With None for those, it is asked for its first three, and all that spans classes.
    """
    X, few = V1["records"](), {"max_rank": 3}
    for name, model in V1["fitted"](X).items():
        yield name, model, X, ["kind"] if name == "dual-operator" else None

    graph = nx.complete_graph(list(X := built()))
    graph.add_node("word", kind="sequence")
    graph.add_node("code", kind="sequence", gap="N")
    graph.add_node("tags", kind="set", separator="|")
    yield "built", gl.GaussianNetwork(graph, **few).fit(X), X, None
    yield "ruled", gl.GaussianNetwork(**few).fit(X := split(ruled(), "place")[0]), X, None
    X = {name: ruled()[name][:40] for name in ("a", "place")}
    yield "gapped-vector", gl.GaussianNetwork(**few).fit(X), X, None
    with (
        mock.patch.object(_many_levels, "FEWEST_LEVELS", 20),
        mock.patch("graphlearn.networks.gaussian._meetings.FEWEST_LEVELS", 20),
    ):
        yield "levels", gl.GaussianNetwork(**few).fit(X := levels()), X, ["price", "item"]
    for target in ("rating", "liked"):
        star, X = pairs([target, "user", "film", "year"])
        yield f"pair-{target}", gl.GaussianNetwork(star, **few).fit(X), X, [target]
    star, X = pairs(["rating", "user", "film"])
    yield "pair-regressor", gl.AdditiveRegressor(star).fit(*split(X, "rating")), X, []

    X = split(ruled(), "place")[0]
    counts = [1 + (a or 0) * (b or 0) % 7 for a, b in zip(X["a"], X["b"], strict=True)]
    deep = gl.AdditiveRegressor(loss="poisson", interactions="deep", monotone={"end": 1})
    yield "deep", deep.fit(X, counts), X, []
    with mock.patch.multiple(_prepare, SAMPLE_ROWS=60, SAMPLE_FLOOR=20):
        network = gl.GaussianNetwork(kernels={"text": kernels.Text()}, **few).fit(X := texts())
    yield "many-texts", network, X, ["score"]


def answers(model, X, targets):
    """All that a model says of some records, as JSON would hold it."""
    found = {}
    if hasattr(model, "relations_"):
        for target in targets or list(X)[:3]:
            for question in ASKED:
                with contextlib.suppress(ValueError):  # Not every kind answers every question.
                    found[f"{question} {target}"] = getattr(model, question)(X, target)
        if targets is None:
            found["embed"] = model.embed(X, dimensions=2)
            found |= {f"audit {name}": misfit for name, misfit in model.audit(X).items()}
            found |= {f"impute {name}": cells for name, cells in model.impute(X).items()}
    else:
        X = {name: X[name] for name in model.feature_names_in_}
        for question in (*ASKED, "contributions"):
            if hasattr(model, question):
                found[question] = getattr(model, question)(X)
        found |= model.transform(X) if hasattr(model, "transform") else {}
    return json.loads(json.dumps(found, default=lambda array: array.tolist()))


if __name__ == "__main__":
    expected = {}
    for name, model, X, targets in fitted():
        X = {column: cells[:6] for column, cells in X.items()}
        expected[name] = {"X": X, "targets": targets, "answers": answers(model, X, targets)}
        gl.save(model, FOLDER / f"{name}.model")
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items())
    (FOLDER / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
