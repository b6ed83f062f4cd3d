import networkx as nx
import pytest

import graphlearn as gl


def fitted(cells, **node):
    graph = nx.Graph([("x", "words")])
    graph.add_node("words", **node)
    return gl.GaussianNetwork(graph).fit({"x": [0.0, 1, 2, 3], "words": [*cells, ["z"], None]})


@pytest.mark.parametrize("cells", [[["a", "b"], ["b", "c", "a"]], [("a", "b", "a"), ["c"]]])
def test_lists_that_would_lose_their_order_get_a_notice(cells):
    with pytest.warns(gl.DataWarning, match="'words' holds lists.*kind='sequence'.*kind='set'"):
        fitted(cells)
    assert fitted(cells, kind="set").graph_.nodes["words"]["kind"] == "set"
    assert fitted(cells, kernel=gl.kernels.Jaccard()).graph_.nodes["words"]["kind"] == "object"


@pytest.mark.parametrize("cells", [[["c", "a"], ["c", "b", "a"]], [{"a", "b"}, {"b", "c", "a"}]])
def test_plain_sets_get_none(cells):
    assert isinstance(fitted(cells).graph_.nodes["words"]["kernel"], gl.kernels.Jaccard)


@pytest.mark.parametrize(("times", "kernel"), [(2, gl.kernels.Text), (10, gl.kernels.Categorical)])
def test_sentences_are_labels_only_if_each_recurs_often(times, kernel):
    sentences = [" ".join(f"word{i * j % 97}" for j in range(12)) + f" {i}" for i in range(100)]
    network = gl.MarginNetwork().fit({"x": list(range(100)) * times, "words": sentences * times})
    assert isinstance(network.graph_.nodes["words"]["kernel"], kernel)
