import sys

import networkx as nx
import numpy as np
import pytest

import graphlearn as gl
from graphlearn.records import as_table
from graphlearn.relations import Node, resolve_class


def resolved(cells, name="x", **node):
    return resolve_class(Node(name, (name,), **node), as_table({name: cells}))


def fitted(cells, **node):
    graph = nx.Graph([("x", "words")])
    graph.add_node("words", **node)
    return gl.GaussianNetwork(graph).fit({"x": [0.0, 1, 2, 3], "words": [*cells, ["z"], None]})


@pytest.mark.parametrize("form", [list, tuple, np.array])
def test_lists_keep_what_their_order_says(form):
    rng = np.random.default_rng(0)
    ranks = [rng.permutation(list("abcde")).tolist() for _ in range(200)]
    y = [each.index("a") + rng.normal(0, 0.1) for each in ranks]
    cells = list(map(form, ranks))
    model = gl.AdditiveRegressor().fit({"ranks": cells[:150]}, y[:150])
    assert model.score({"ranks": cells[150:]}, y[150:]) > 0.9


@pytest.mark.parametrize("cells", [[["c", "a"], ["c", "b", "a"]], [{"a", "b"}, {"b", "c", "a"}]])
def test_containers_are_sets_unless_declared_objects(cells):
    node = fitted(cells).graph_.nodes["words"]
    assert (type(node["kernel"]), node["kind"]) == (gl.kernels.Jaccard, "set")
    assert fitted(cells, kind="object").graph_.nodes["words"]["kind"] == "object"


def test_a_set_that_training_never_showed_is_built():
    flags = np.random.default_rng(0).integers(0, 2, (400, 4))
    flags = flags[(flags != [1, 0, 1, 0]).any(axis=1)]
    records = {name: flags[:, at] for at, name in enumerate("abcd")}
    records["tags"] = [set(np.array(list("abcd"))[row > 0].tolist()) for row in flags]
    network = gl.GaussianNetwork().fit(records)
    assert network.predict([{"a": 1, "b": 0, "c": 1, "d": 0}], "tags")[0] == {"a", "c"}


def test_sets_of_too_many_members_are_chosen_from_those_of_training():
    assert resolved([set(range(i, i + 600)) for i in range(0, 60_000, 600)]).kind == "object"


def test_whole_numbers_that_are_named_as_ids_are_labels():
    assert resolved(list(range(50)) * 5, "patient_id").kind == "label"
    assert resolved(list(range(50)) * 5, "patient_id", kind="number").kind == "number"


CHAINS = ["C" * n + end for n in range(2, 12) for end in ("O", "N", "Cl", "(=O)O", "(C)C")]


@pytest.mark.parametrize("name", ["smiles", "SMILES", "CanonicalSMILES", "smiles_1", "drug", 0])
def test_smiles_are_molecules_however_they_are_spelled(name):
    pytest.importorskip("rdkit")
    X = {name: [*CHAINS, ""]}
    model = gl.AdditiveRegressor().fit(X, [len(text) + 3 * text.count("O") for text in X[name]])
    one, other = model.predict({name: ["CCCCO", "OCCCC"]})
    assert one == pytest.approx(other)


@pytest.mark.parametrize(
    ("name", "cells"),
    [("smiles", ["yes", "no"]), ("structure", ["BCC", "FCC"]), ("smiles", [1, 0])],
)
def test_other_cells_under_such_names_are_not(name, cells):
    assert resolved(cells * 20, name).kind == "label"


def test_molecules_are_refused_without_rdkit(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(ValueError, match=r"'smiles' holds molecules.*pip install.*kind='label'"):
        resolved(CHAINS, "smiles")
    assert resolved(CHAINS, "smiles", kind="label").kind == "label"


@pytest.mark.parametrize(("times", "kernel"), [(2, gl.kernels.Text), (10, gl.kernels.Categorical)])
def test_sentences_are_labels_only_if_each_recurs_often(times, kernel):
    sentences = [" ".join(f"word{i * j % 97}" for j in range(12)) + f" {i}" for i in range(100)]
    assert isinstance(resolved(sentences * times).kernel, kernel)
