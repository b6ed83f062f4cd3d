import copy
import datetime
import decimal
import io
import json
import os
import pathlib
import pickle
import subprocess
import sys
import uuid
import zipfile

import jsonschema
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import graphlearn as gl
from graphlearn import kernels
from graphlearn.io._documents import schema
from graphlearn.io.models import _archive
from graphlearn.io.models._estimators import ESTIMATORS
from graphlearn.records import object_array

ASK = """
import numpy as np

def ask(model, X):
    if hasattr(model, "relations_"):
        answers = [model.predict_proba(X, "kind"), model.predict_interval(X, "x")]
        return [*answers, model.predict(X, "place"), model.rank(X, "note").scores]
    X = {name: cells for name, cells in X.items() if name != "kind"}
    if hasattr(model, "transform"):
        return [np.array(model.transform(X)["x"])]
    questions = ["predict", "predict_proba", "predict_interval", "contributions"]
    return [getattr(model, name)(X) for name in questions if hasattr(model, name)]
"""
exec(ASK, helpers := {})
ask = helpers["ask"]


def test_every_estimator_gives_identical_answers_in_a_new_process(models, records, tmp_path):
    assert {part.kind.__name__ for part in ESTIMATORS.values()} == {
        name for name in gl.__all__ if name.startswith("Additive") or "Network" in name
    }
    for name in ESTIMATORS:
        gl.save(models[name], tmp_path / name)
    script = f"""{ASK}
import pickle, sys, graphlearn
X = pickle.load(sys.stdin.buffer)
pickle.dump([ask(graphlearn.load(name), X) for name in sys.argv[1:]], sys.stdout.buffer)
"""
    run = subprocess.run(
        [sys.executable, "-c", script, *ESTIMATORS],
        input=pickle.dumps(records),
        stdout=subprocess.PIPE,
        cwd=tmp_path,
        env=os.environ | {"PYTHONHASHSEED": "7"},
        check=True,
    )
    for name, answers in zip(ESTIMATORS, pickle.loads(run.stdout), strict=True):
        np.testing.assert_equal(answers, ask(models[name], records), err_msg=name)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_parameters_come_back_and_a_second_save_is_the_same_file(models, name, again, path):
    loaded = again(models[name])
    first = path.read_bytes()
    assert type(clone(loaded)) is type(models[name])
    assert loaded.get_params().keys() == models[name].get_params().keys()
    gl.save(loaded, path)
    assert path.read_bytes() == first


@pytest.mark.parametrize("name", ["perceptron-network", "additive-classifier"])
def test_the_file_is_json_and_npy_in_the_formats_own_names(models, name, path):
    gl.save(models[name], path)
    with zipfile.ZipFile(path) as archive:
        text = archive.read("manifest.json").decode()
        for member in set(archive.namelist()) - {"manifest.json"}:
            assert np.load(io.BytesIO(archive.read(member)), allow_pickle=False).ndim == 1
    jsonschema.validate(json.loads(text), schema("model"))
    for trace in ("graphlearn.", '"_', '_"', "numpy", "sklearn"):
        assert trace not in text


def test_a_half_streamed_perceptron_goes_on_as_if_it_had_not_stopped(models, records, again):
    network = copy.deepcopy(models["perceptron-network"])
    loaded = again(network)
    late = records | {"colour": ["violet", None] * 60}
    for model in (network, loaded):
        model.partial_fit(late)
    assert "violet" in loaded.levels_["colour"]
    np.testing.assert_equal(ask(loaded, late), ask(network, late))


def test_a_declared_graph_comes_back_and_fits_the_same_model(models, records, again):
    model = models["margin-network"]
    loaded = again(model)
    assert repr(loaded.graph.nodes(data=True)) == repr(model.graph.nodes(data=True))
    assert list(loaded.graph.edges) == list(model.graph.edges)
    assert clone(loaded).fit(records).objective_ == loaded.objective_ == model.objective_
    np.testing.assert_equal(loaded.dual_coef_, model.dual_coef_)


def labelled_path(n, kind=nx.Graph):
    graph = nx.path_graph([(n, i) for i in range(n)], kind)
    nx.set_node_attributes(graph, "é" if n % 2 else 1, "label")
    nx.set_edge_attributes(graph, 0.5, "weight")
    return graph


UTC = datetime.UTC
CELLS = {
    "text": (["=1", "<b>", "\ud800", "$tuple"], kernels.Categorical()),
    "mixed": ([1, "1", 2.5, (1, "a")], kernels.Categorical()),
    "large": ([2**70, 2**70 + 1, 3, 4], kernels.Categorical()),
    "dates": ([datetime.date(2020, 1, d) for d in (1, 5, 9, 30)], None),
    "moments": ([datetime.datetime(2020, 1, 1, h, tzinfo=UTC) for h in range(4)], None),
    "times": ([datetime.time(h, 30) for h in range(4)], None),
    "stamped": ([(pd.Timestamp(2020, 1, d), decimal.Decimal(d)) for d in (1, 2, 3, 4)], "label"),
    "bins": (list(pd.interval_range(0, 4)), None),
    "months": (list(pd.period_range("2020-01", periods=4, freq="M")), None),
    "codes": ([uuid.UUID(int=1), b"\0\xff", pathlib.Path("a/b.png"), True], "label"),
    "sets": ([{"a", 1}, frozenset({"a", "b"}), ["c"], set()], kernels.Jaccard()),
    "vectors": ([np.array([i, np.nan if i == 2 else i * i]) for i in range(4)], None),
    "strings": (["ACGT", "AC", "", "GGTA"], kernels.Subsequence(k=2)),
    "graphs": (
        [labelled_path(n, kind) for n, kind in enumerate([nx.Graph, nx.DiGraph, nx.MultiGraph], 2)]
        + [nx.Graph(name="empty")],
        None,
    ),
}


def same(a, b):
    if isinstance(a, nx.Graph):
        return type(a) is type(b) and nx.utils.graphs_equal(a, b) and list(a) == list(b)
    return np.array_equal(a, b, equal_nan=True) if isinstance(a, np.ndarray) else a == b


@pytest.mark.parametrize("name", CELLS)
def test_cells_of_any_ordinary_type_come_back(name, again):
    cells, kernel = CELLS[name]
    X = {"cell": object_array(cells * 6), "size": np.arange(24) % 4 + np.linspace(0, 0.2, 24)}
    declared = {"cell": kernels.Categorical() if kernel == "label" else kernel}
    model = gl.GaussianNetwork(kernels=declared).fit(X)
    loaded = again(model)
    assert all(map(same, loaded.candidates_["cell"], model.candidates_["cell"]))
    np.testing.assert_equal(loaded.predict(X, "size"), model.predict(X, "size"))


def test_molecules_come_back_with_their_names(again):
    chem = pytest.importorskip("rdkit.Chem")
    molecules = [
        chem.MolFromSmiles(s) for s in ["CCO", "c1ccccc1N", "C[C@H](N)C(=O)O", "[Na+].[Cl-]"]
    ]
    molecules.append(chem.AddHs(chem.MolFromSmiles("CN")))
    molecules[0].SetProp("_Name", "ethanol")
    X = {"molecule": molecules * 4, "size": [m.GetNumAtoms() + 0.5 for m in molecules] * 4}
    model = gl.GaussianNetwork().fit(X)
    loaded = again(model)
    before, after = (m.candidates_["molecule"] for m in (model, loaded))
    assert list(map(chem.MolToSmiles, after)) == list(map(chem.MolToSmiles, before))
    assert [m.GetProp("_Name") for m in after if m.HasProp("_Name")] == ["ethanol"]
    np.testing.assert_equal(loaded.predict(X, "size"), model.predict(X, "size"))


def test_headers_that_are_not_text_come_back(records, again):
    headers = [3, ("wave", 1), pd.Timestamp("2024-01-31")]
    frame = pd.DataFrame(dict(zip(headers, map(records.get, ["x", "z", "colour"]), strict=True)))
    y = np.array(records["kind"])
    for model in (gl.AdditiveLSSVC(), gl.NetworkClassifier(target=0.5)):
        loaded = again(model.fit(frame, y))
        assert loaded.classes_.dtype == model.classes_.dtype
        np.testing.assert_equal(loaded.predict_proba(frame), model.predict_proba(frame))


def test_an_imputer_keeps_its_output_type_and_a_generator_becomes_a_seed(records, again):
    model = gl.NetworkImputer(random_state=np.random.RandomState(0)).set_output(transform="pandas")
    loaded = again(model.fit(records["place"]))
    assert isinstance(loaded.transform(records["place"]), pd.DataFrame)
    assert isinstance(loaded.random_state, int)


class Picture:
    def __init__(self, size):
        self.size = size


def test_a_cell_that_cannot_be_stored_is_named_with_the_way_out(path):
    X = {"photo": [Picture(i % 5) for i in range(20)], "size": np.arange(20) % 5}
    sizes = kernels.Embedding(lambda pictures: [picture.size for picture in pictures])
    with pytest.raises(TypeError, match=r"class 'photo' holds .* Picture.* Convert such cells"):
        gl.save(gl.GaussianNetwork(kernels={"photo": sizes}).fit(X), path)
    assert not list(path.parent.iterdir())


def test_only_a_fitted_estimator_of_ours_is_saved(models, path):
    with pytest.raises(NotFittedError):
        gl.save(gl.GaussianNetwork(), path)
    with pytest.raises(TypeError, match="got Pipeline"):
        gl.save(make_pipeline(models["additive-svc"]), path)


def test_a_failed_save_leaves_the_old_file(models, path, monkeypatch):
    path.write_bytes(b"before")
    monkeypatch.setattr(_archive, "MAX_MANIFEST_BYTES", 100)
    with pytest.raises(ValueError, match="too large"):
        gl.save(models["additive-svc"], path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"before"]
