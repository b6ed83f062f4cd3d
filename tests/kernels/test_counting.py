import os
import pickle
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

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
        (kernels.Text(), ["oil on canvas"]),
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
