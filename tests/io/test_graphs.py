import datetime
import json
import re

import jsonschema
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn import kernels
from graphlearn.io import graphs
from graphlearn.io._documents import schema
from graphlearn.io._kernel_names import KERNELS

EVERY_KERNEL = [
    kernels.Numeric(terms=5),
    kernels.Linear(standardize=False),
    kernels.RBF(gamma=0.25),
    kernels.Polynomial(degree=3),
    kernels.Categorical(),
    kernels.Jaccard(separator="|"),
    kernels.Spectrum(k=(2, 4), normalize=False),
    kernels.Positional(k=2),
    kernels.Subsequence(k=2, decay=0.7),
    kernels.Text(),
    kernels.WeisfeilerLehman(iterations=2, node_label=None),
    kernels.ShortestPath(node_label=("atom", 0)),
    kernels.Molecule(radius=3, unreadable="missing"),
    kernels.Bag(),
    kernels.Pretrained("publisher/encoder", revision="v2"),
    2 * kernels.Spectrum(2) + kernels.Text() + kernels.Positional() * kernels.Spectrum(1),
    kernels.RBF() * (kernels.Linear() + (kernels.RBF(gamma=2.0) + kernels.Linear())),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graph.json"


def again(graph, path):
    gl.write_graph(graph, path)
    return gl.read_graph(path)


def content(graph):
    return repr(list(graph.nodes(data=True))), list(graph.edges(data=True)), graph.graph


def small():
    return {
        "nodes": [{"id": "a"}, {"id": "b", "kernel": {"type": "Spectrum"}}, {"id": "größe"}],
        "edges": [{"source": "a", "target": "b"}, {"source": "a", "target": "größe"}],
    }


def test_every_kernel_and_composition_comes_back(path):
    graph = nx.star_graph(len(EVERY_KERNEL))
    nx.set_node_attributes(graph, dict(enumerate(EVERY_KERNEL, 1)), "kernel")
    read = again(graph, path)
    for name, kernel in enumerate(EVERY_KERNEL, 1):
        assert repr(read.nodes[name]["kernel"].get_params()) == repr(kernel.get_params())
        assert type(read.nodes[name]["kernel"]) is type(kernel)


def test_the_schema_knows_every_public_kernel_and_parameter():
    jsonschema.Draft202012Validator.check_schema(schema("graph"))
    own = {"Custom", "Embedding", "Kernel", "check_kernel"}
    assert set(KERNELS) == set(kernels.__all__) - own
    for name, kind in KERNELS.items():
        fields = {"type", *kind._get_param_names()}
        assert set(schema("graph")["$defs"][name]["properties"]) == fields


def test_nodes_that_relate_records_and_a_survival_outcome_come_back(path):
    graph = nx.Graph([("death", "dose")])
    graph.add_node("death", kind="survival", columns=["days", "died"])
    graph.add_node("patient", kind="group", inferred=True)
    graph.add_node("when", kind="time", columns="day")
    graph.add_node("cites", kind="links", key=("paper", 1), separator=";")
    assert content(again(graph, path)) == content(graph)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"kind": "links"}, r"nodes\[0\].*key"),
        ({"kind": "links", "key": "paper", "separator": ""}, r"nodes\[0\].separator"),
        ({"kind": "survival", "columns": ["days"]}, r"nodes\[0\].columns"),
        ({"kernel": {"type": "Pretrained"}}, r"nodes\[0\].kernel.*model"),
    ],
)
def test_a_node_that_lacks_what_its_kind_or_kernel_needs_is_refused(path, node, message):
    document = small()
    document["nodes"][0] |= node
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=message):
        gl.read_graph(path)


def test_hyperedges_order_names_and_other_attributes_come_back(path):
    day = datetime.date(2024, 3, 1)
    graph = nx.Graph([("z", 7), (7, ("wave", 1)), ("z", "7"), ("z", day)], title="$tudy")
    graph.add_node("z", columns=["x", 2, ("wave", 2)], kind="vector", target=True)
    graph.add_node("7", columns="Na [mmol/L]", pos=(0.5, 1.0), notes={"$": [1, None]})
    graph.add_edge("z", 7, weight=2.5)
    gl.add_hyperedge(graph, ["z", 7, "7"], name="three")
    assert content(again(graph, path)) == content(graph)


def test_numpy_and_pandas_values_are_written_as_plain_ones(path):
    graph = nx.Graph([(np.int64(1), "v")])
    graph.add_node("v", columns=pd.Index(["a", "b"]), kernel=kernels.RBF(gamma=np.float32(0.5)))
    read = again(graph, path)
    assert list(read) == [1, "v"]
    assert read.nodes["v"]["columns"] == ["a", "b"]
    assert read.nodes["v"]["kernel"].gamma == 0.5


def test_networkx_reads_our_files_and_we_read_its(path):
    graph = nx.path_graph(["a", ("b", 1), 3])
    gl.add_hyperedge(graph, list(graph))
    gl.write_graph(graph, path)
    theirs = nx.node_link_graph(json.loads(path.read_text()), edges="edges")
    assert nx.utils.graphs_equal(theirs, graph)
    for key in ("edges", "links"):
        path.write_text(json.dumps(nx.node_link_data(graph, edges=key)))
        assert content(gl.read_graph(path)) == content(graph)


def test_a_fitted_graph_declares_the_same_model(path):
    rng = np.random.default_rng(0)
    X = {"x": rng.normal(size=40), "v": rng.normal(size=(40, 3)), "k": rng.choice(["a", "b"], 40)}
    model = gl.GaussianNetwork().fit(X)
    twin = gl.GaussianNetwork(again(model.graph_, path)).fit(X)
    np.testing.assert_allclose(twin.predict(X, "x"), model.predict(X, "x"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_a_windows_editor_is_read(path, encoding):
    text = json.dumps(small(), indent=2, ensure_ascii=False).replace("\n", "\r\n")
    path.write_bytes(text.encode(encoding))
    assert list(gl.read_graph(path)) == ["a", "b", "größe"]


def test_whole_numbers_may_be_written_with_a_point(path):
    path.write_text(json.dumps(small()).replace('"Spectrum"', '"Spectrum", "k": [1.0, 2.0]'))
    assert gl.read_graph(path).nodes["b"]["kernel"](["ab"]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("where", "value", "message"),
    [
        ("nodes 1 kernel type", "Spectrun", "nodes[1].kernel.type: 'Spectrun' is unknown. Did you"),
        ("nodes 1 kernel", "rbf", "nodes[1].kernel: 'rbf' is unknown. Did you mean 'RBF'?"),
        ("nodes 1 kernel k", 0, "nodes[1].kernel.k: 0 is less than the minimum"),
        ("nodes 1 kernel k", "3", "nodes[1].kernel.k: must be a whole number or a list"),
        ("nodes 1 kernel k", [4, 2], "nodes[1].kernel.k: must be [low, high]"),
        ("nodes 1 kernel normalise", True, "kernel.normalise: there is no such field. Did you"),
        ("nodes 1 kernel", {"k": 2}, "nodes[1].kernel.type: this field is required"),
        (
            "nodes 1 kernel",
            {"type": "Sum", "parts": ["Text", {"type": "RBF", "gamma": -1}]},
            "nodes[1].kernel.parts[1].gamma",
        ),
        ("nodes 0 kernal", "RBF", "nodes[0].kernal: there is no such field. Did you mean 'kernel'"),
        ("nodes 0 kind", "category", "nodes[0].kind: 'category' is unknown"),
        ("nodes 0 columns", ["x", "x"], "nodes[0].columns: a column is listed twice"),
        ("nodes 0 columns", {"x": 1}, "nodes[0].columns: {'x': 1} cannot be a name"),
        ("nodes 0 hyperedge", True, "nodes[0]: the hyperedge 'a' needs edges to three"),
        ("nodes 2 id", "a", "nodes[2].id: the node 'a' is listed twice"),
        ("nodes 2 note", {"$import": "os"}, "nodes[2].note: the tag '$import' is unknown"),
        ("edges 1 target", "grösse", "edges[1].target: 'grösse' is not among the nodes. Did you"),
        ("edges 0 target", "a", "edges[0]: it joins 'a' to itself"),
        ("edges 0", ["a", "b"], "edges[0]: must be an object"),
        ("directed", True, "directed: must be false"),
        ("links", [], "links: the file has edges already"),
        ("version", 3, "format version 3, from a newer graphlearn"),
        ("format", "graphlearn-model", "format: must be 'graphlearn-graph'"),
    ],
)
def test_a_wrong_file_gets_the_path_of_the_wrong_field(path, where, value, message):
    document = node = small()
    *steps, last = (int(step) if step.isdigit() else step for step in where.split())
    for step in steps:
        node = node[step]
    node[last] = value
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"graph\.json: .*" + re.escape(message)):
        gl.read_graph(path)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"// mine\n{}", "line 1, column 1, '// mine'.*no comments"),
        (b'{"nodes": [\n{"id": "a"},]}', "line 2"),
        (b"[]", "must hold a JSON object"),
        (b'{"nodes": [{"id": "a"}]}', "edges: this field is required"),
        (b'{"nodes": [], "nodes": []}', "'nodes' is given twice"),
        (b'{"nodes": [{"id": NaN}]}', "NaN"),
        (b'{"nodes": [{"id": 1e999}]}', "not a finite number"),
        (b'{"nodes": [{"id": ' + b"9" * 5000 + b"}]}", "thousands of digits"),
        ('{"nodes":\n[{"id": "größe"}]}'.encode("cp1252"), "line 2 is not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"nodes": ' + b"[" * 50 + b"]" * 50 + b"}", "nested more than"),
        (b"PK\x03\x04", "model file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_graph_file_is_refused(path, data, message):
    path.write_bytes(data)
    with pytest.raises(ValueError, match=message):
        gl.read_graph(path)


def test_an_absent_or_oversized_file_is_refused(path, monkeypatch):
    with pytest.raises(ValueError, match=r"graph\.json cannot be read"):
        gl.read_graph(path)
    path.write_text(json.dumps(small()))
    monkeypatch.setattr(graphs, "MAX_BYTES", 50)
    with pytest.raises(ValueError, match="larger than"):
        gl.read_graph(path)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"kernel": kernels.Text() + kernels.Custom(np.minimum.outer)}, "class 'a'.*kernels="),
        ({"kernel": type("Mine", (kernels.RBF,), {})()}, "class 'a'.*kernels="),
        ({"kernel": kernels.Spectrum(k=0)}, r"nodes\[0\]\.kernel\.k"),
        ({"colour": object()}, "'colour' of class 'a' holds an object"),
        ({"id": 3}, "attribute 'id'"),
    ],
)
def test_what_cannot_be_read_back_is_not_written(path, attributes, message):
    path.write_text("before")
    graph = nx.Graph([("a", "b")])
    graph.add_node("a", **attributes)
    with pytest.raises(ValueError, match=message):
        gl.write_graph(graph, path)
    assert path.read_text() == "before"


@pytest.mark.parametrize("header", [{"version": 1}, {"version": 2}, {}])
def test_a_molecule_ignores_stereo_marks_by_default_only_in_version_1(header, tmp_path):
    parts = ["Molecule", {"type": "Scaled", "factor": 2, "kernel": {"type": "Molecule"}}]
    nodes = [{"id": "a", "kernel": {"type": "Sum", "parts": parts}}, {"id": "b"}]
    (tmp_path / "graph.json").write_text(json.dumps(header | {"nodes": nodes, "edges": []}))
    kernel = gl.read_graph(tmp_path / "graph.json").nodes["a"]["kernel"]
    assert kernel.left.stereo == kernel.right.kernel.stereo == (header != {"version": 1})
