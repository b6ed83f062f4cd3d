from collections import Counter

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

from graphlearn import kernels

both_kernels = pytest.mark.parametrize("kind", [kernels.WeisfeilerLehman, kernels.ShortestPath])


def subtrees(graph, iterations=2):
    labels = {node: repr(label) for node, label in graph.nodes(data="label")}
    counts = Counter(labels.values())
    for _ in range(iterations):
        labels = {
            node: f"({labels[node]}:{sorted(labels[other] for _, other in graph.edges(node))})"
            for node in graph
        }
        counts.update(labels.values())
    return counts


def paths(graph):
    label = dict(graph.nodes(data="label"))
    return Counter(
        (label[first], label[last], distance)
        for first, reached in nx.all_pairs_shortest_path_length(graph)
        for last, distance in reached.items()
        if distance
    )


@pytest.mark.parametrize("normalize", [True, False])
def test_weisfeiler_lehman_counts_subtrees(graphs, gram_of_counts, normalize):
    graphs += [nx.MultiGraph([(0, 1), (0, 1), (1, 2)]), nx.Graph([(0, 0), (0, 1)]), nx.Graph()]
    expected = gram_of_counts(subtrees, graphs[9:], graphs, normalize)
    assert_allclose(kernels.WeisfeilerLehman(2, normalize=normalize)(graphs[9:], graphs), expected)


@pytest.mark.parametrize("normalize", [True, False])
def test_shortest_path_counts_connected_pairs(graphs, gram_of_counts, normalize):
    graphs += [nx.DiGraph([(0, 1), (2, 1)]), nx.MultiGraph([(0, 1), (0, 1)]), nx.path_graph(300)]
    expected = gram_of_counts(paths, graphs[9:], graphs, normalize)
    assert_allclose(kernels.ShortestPath(normalize=normalize)(graphs[9:], graphs), expected)


@both_kernels
def test_renumbering_nodes_changes_nothing(kind, graphs):
    rng, renumbered = np.random.default_rng(1), []
    for graph in graphs:
        shuffled = nx.Graph()
        shuffled.add_nodes_from((n, graph.nodes[n]) for n in rng.permutation(len(graph)).tolist())
        shuffled.add_edges_from(graph.edges)
        renumbered.append(nx.relabel_nodes(shuffled, lambda node: f"n{-node}"))
    assert_allclose(kind()(renumbered, graphs), kind()(graphs))


ODD = [nx.empty_graph(3), nx.DiGraph([(0, 1), (2, 1)]), nx.MultiDiGraph([(0, 1), (0, 1), (1, 2)])]


@both_kernels
def test_only_the_empty_graph_is_unlike_itself(kind):
    assert_allclose(kind()([nx.Graph(), *ODD]).diagonal(), [0, 1, 1, 1])
    assert_allclose(kind()([nx.Graph()]), [[0]])


def test_every_node_is_counted_in_every_round():
    rows = kernels.WeisfeilerLehman(3, normalize=False).fit(ODD).transform(ODD)
    assert_allclose(rows.sum(axis=1), [12, 12, 12])


def test_direction_matters():
    inward = nx.DiGraph([(1, 0), (2, 0)])
    assert kernels.WeisfeilerLehman()([inward], [inward.reverse()]) < 0.9


@both_kernels
def test_labels_come_from_the_named_attribute(kind):
    first, second = nx.path_graph(2), nx.path_graph(2)
    nx.set_node_attributes(first, "碳", "atom")
    nx.set_node_attributes(second, ["N", 1], "atom")
    assert_allclose(kind()([first], [second]), [[1]])
    assert_allclose(kind(node_label="atom").fit([first])([first, second]), np.eye(2))


@both_kernels
def test_other_objects_are_refused(kind):
    with pytest.raises(ValueError, match="object 0 is not a networkx graph"):
        kind()(["CCO"])
    with pytest.raises(TypeError, match="Put it in a list"):
        kind()(nx.path_graph(3))
