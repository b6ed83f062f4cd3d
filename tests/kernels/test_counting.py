import os
import pickle
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import graphlearn as gl
from graphlearn import kernels


@pytest.fixture(params=["Spectrum", "Positional", "Text", "WeisfeilerLehman", "ShortestPath"])
def case(request, strings, graphs):
    texts = [" ".join(string) for string in strings]
    objects = {"Spectrum": strings, "Positional": strings, "Text": texts}.get(request.param, graphs)
    return getattr(kernels, request.param)(), objects


def test_features_give_the_kernel_with_training_objects(case):
    kernel, objects = case
    seen, unseen = objects[:10], objects[10:]
    kernel.fit(seen)
    product = kernel.transform(unseen) @ kernel.transform(seen).T
    assert_allclose(product.toarray(), kernel(unseen, seen))


def test_hashed_features_approximate_the_kernel(case):
    kernel, objects = case
    rows = kernel.fit(objects[:10])._hashed(objects, 2**14)
    assert np.abs(rows @ rows.T - kernel(objects)).mean() < 0.01
    assert_array_equal(kernel._hashed(objects[3:4], 2**14), rows[3:4])


def test_no_objects_give_an_empty_block(case):
    kernel, objects = case
    kernel.fit(objects)
    assert kernel([], objects).shape == (0, len(objects))
    assert kernel(objects, []).shape == (len(objects), 0)
    assert kernel.transform([]).shape[0] == 0


def test_features_need_a_fit(case):
    kernel, objects = case
    with pytest.raises(NotFittedError):
        kernel.transform(objects)


def test_another_process_finds_the_same_features():
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, {0: "C", 1: frozenset("abc"), 2: ("N", 1)}, "label")
    cases = [
        (kernels.Text().fit(["ink on paper"]), ["oil on canvas"]),
        (kernels.Jaccard(), [{"red", "xl", "wool"}]),
        (kernels.WeisfeilerLehman(), [graph]),
    ]
    script = (
        "import pickle, sys; cases = pickle.load(sys.stdin.buffer);"
        "pickle.dump([k._hashed(objects, 32) for k, objects in cases], sys.stdout.buffer)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        input=pickle.dumps(cases),
        env={**os.environ, "PYTHONHASHSEED": "12345"},
    )
    assert_array_equal(pickle.loads(output), [k._hashed(objects, 32) for k, objects in cases])


def elements():
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, "C", "element")
    return [graph, nx.cycle_graph(3)]


@pytest.mark.parametrize(
    ("kernel", "objects", "notice", "advised"),
    [
        (kernels.Spectrum(k=5), ["ab", "cde"], "sees nothing.*Lower k", kernels.Spectrum(k=2)),
        (kernels.Subsequence(k=4), ["ab", "cde"], "sees nothing.*Lower k", kernels.Subsequence(2)),
        (kernels.Positional(), ["", ""], "sees nothing.*empty", None),
        (kernels.Text(), ["+++", "-+-"], "sees nothing.*Spectrum", kernels.Spectrum()),
        (kernels.Jaccard(), [set(), []], "sees nothing.*empty", None),
        (kernels.Jaccard("|"), ["a;b", "b;c"], "separator to ';'", kernels.Jaccard(";")),
        (kernels.ShortestPath(), [nx.Graph(), nx.Graph()], "no graph has a node", None),
        (
            kernels.WeisfeilerLehman(),
            elements(),
            "no node has the attribute 'label'.*'element'",
            kernels.WeisfeilerLehman(node_label="element"),
        ),
        (
            kernels.ShortestPath(node_label="atom"),
            [nx.path_graph(3), nx.cycle_graph(3)],
            "no node has the attribute 'atom'.*None",
            kernels.ShortestPath(node_label=None),
        ),
        (kernels.Embedding(lambda words: np.zeros(len(words))), ["a", "b"], "sees nothing", None),
    ],
)
def test_a_kernel_that_sees_nothing_says_so(kernel, objects, notice, advised):
    def fit(kernel):
        graph = nx.Graph([("x", "y")])
        graph.add_node("x", kernel=kernel)
        return gl.GaussianNetwork(graph).fit(rows)

    rows = {"x": objects * 10, "y": ["p", "q"] * 10}
    with pytest.warns(gl.DataWarning, match=notice):
        fit(kernel)
    if advised is not None:
        assert fit(advised).score(rows, "y") == 1


@pytest.mark.parametrize("kernel", [kernels.Spectrum((1, 3)), kernels.Positional(), kernels.Text()])
def test_counting_in_short_steps_changes_nothing(kernel, strings, monkeypatch):
    whole = clone(kernel).fit(strings)
    gram, hashed = whole(strings), whole._hashed(strings, 16)
    monkeypatch.setattr("graphlearn.kernels._counting._STEP_SIZE", 7)
    monkeypatch.setattr("graphlearn.kernels._counting._STEP_PRODUCTS", 200)
    stepped = clone(kernel).fit(strings)
    rows = stepped._prepare(strings)
    np.testing.assert_allclose(stepped(strings), gram)
    np.testing.assert_allclose(stepped._compare(rows, rows), gram)
    np.testing.assert_allclose(stepped._hashed(strings, 16), hashed)
