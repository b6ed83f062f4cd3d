import json
import zipfile

import networkx as nx
import numpy as np
import pytest

import graphlearn as gl
from graphlearn import kernels
from graphlearn.io.models._archive import checksum


def make_records(n=120):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, n))
    kind = np.where(x * z + 0.3 * x > 0, "high", "low")
    words = np.array(["oil", "ink", "on", "paper", "canvas", "wood"])
    return {
        "x": np.where(rng.random(n) < 0.2, np.nan, x),
        "z": z,
        "colour": [None if i % 7 == 0 else ["red", "grün", "blue"][i % 3] for i in range(n)],
        "place": np.column_stack([x, z]) + rng.normal(size=(n, 2)),
        "note": [" ".join([*rng.choice(words, 3), k]) for k in kind],
        "kind": kind.tolist(),
    }


@pytest.fixture(scope="session")
def records():
    return make_records()


@pytest.fixture(scope="session")
def models(records):
    """A fitted model of each kind, by its name in the format."""
    X = {name: cells for name, cells in records.items() if name != "kind"}
    y, number = records["kind"], np.nan_to_num(records["x"]) * records["z"]
    graph = nx.star_graph(["kind", *X])
    graph.add_node("kind", target=True)
    graph.add_node("note", kernel=kernels.Text() + 0.5 * kernels.Spectrum(k=2))
    gl.add_hyperedge(graph, ["kind", "x", "z"])
    gl.add_hyperedge(graph, ["kind", "place", "note"])
    follow_up = {"time": np.exp(number), "event": np.arange(len(y)) % 3 > 0}
    stream = gl.PerceptronNetwork(nx.star_graph(["kind", *X]), max_rank=8)
    return {
        "margin-network": gl.MarginNetwork(graph).fit(records),
        "perceptron-network": stream.partial_fit(records),
        "gaussian-network": gl.GaussianNetwork(graph, max_rank=6).fit(records),
        "network-classifier": gl.NetworkClassifier(gl.MarginNetwork(), max_rank=6).fit(X, y),
        "network-regressor": gl.NetworkRegressor(max_rank=6).fit(X, number),
        "network-imputer": gl.NetworkImputer(max_rank=6).fit(X),
        "additive-classifier": gl.AdditiveClassifier(graph).fit(X, y),
        "additive-regressor": gl.AdditiveRegressor().fit(X, number),
        "additive-survival": gl.AdditiveSurvival().fit(X, follow_up),
        "additive-svc": gl.AdditiveSVC([["x", "z"], "note"], kernel=kernels.RBF()).fit(X, y),
        "additive-lssvc": gl.AdditiveLSSVC(graph).fit(X, y),
    }


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.model"


@pytest.fixture
def again(path):
    """Save and load."""

    def run(model, **arguments):
        gl.save(model, path)
        return gl.load(path, **arguments)

    return run


@pytest.fixture
def rewrite(path):
    """Repack the file after ``change(manifest, members)``; a ``forged`` one gets a new checksum."""

    def run(change, *, forged=False, packing=zipfile.ZIP_STORED):
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(members.pop("manifest.json"))
        change(manifest, members)
        if forged:
            manifest["checksum"] = checksum(manifest)
        with zipfile.ZipFile(path, "w", packing) as archive:
            for name, data in {"manifest.json": json.dumps(manifest, indent=1), **members}.items():
                archive.writestr(name, data)

    return run
