import networkx as nx
import pytest

import graphlearn as gl
from graphlearn import kernels
from graphlearn.relations import parse_graph

RECORDS = {"weight": [1.0, 2, 4], "height": [3.0, 1, 2], "name": ["ab", "cd", "ef"]}


def edge(**attributes):
    graph = nx.Graph([("weight", "name")])
    graph.add_node("name", **attributes)
    return graph


def test_a_hyperedge_is_an_ordinary_node():
    graph = nx.Graph([("c", "a")])
    assert gl.add_hyperedge(graph, ["a", "b", "c"]) == "a*b*c"
    assert gl.add_hyperedge(graph, ["a", "b", "d"], name="trio") == "trio"
    assert graph.nodes["trio"] == {"hyperedge": True}
    assert parse_graph(graph).relations == (("c", "a"), ("c", "a", "b"), ("a", "b", "d"))


@pytest.mark.parametrize(
    ("members", "name", "message"),
    [
        ("abc", None, "three or more"),
        (["a", "b", "a"], None, "different"),
        (["a", "b", "c"], "a", "already has"),
    ],
)
def test_a_bad_hyperedge_is_refused(members, name, message):
    with pytest.raises(ValueError, match=message):
        gl.add_hyperedge(nx.Graph(), members, name)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.Graph([("wieght", "name")]), "'wieght'.*Did you mean 'weight'"),
        (edge(columns=["height", "depth"]), "class 'name' needs the column 'depth'"),
        (nx.DiGraph([("weight", "name")]), "directed"),
        (nx.MultiGraph([("weight", "name")]), "multigraph"),
        (nx.Graph([("weight", "name"), ("name", "name")]), "'name' has a self-loop"),
        (nx.compose(edge(), nx.empty_graph(["height"])), "'height' has no relation"),
        (nx.Graph(), "no classes"),
        ([("weight", "name")], "networkx.Graph"),
        (edge(kernal=kernels.Text()), "Did you mean 'kernel'"),
        (edge(kernel=kernels.Text), r"kernels.Text\(\)"),
        (edge(kind="text"), "kind of class 'name'"),
        (edge(hyperedge=True), "three or more"),
        (edge(kernel=kernels.RBF()), "'name' must hold numbers.*row 0"),
        (edge(kernel=kernels.WeisfeilerLehman()), "'name'.*graph.*row 0"),
        (edge(kernel=kernels.Spectrum(), columns="height"), "'height'.*string.*row 0 has 3"),
        (edge(kernel=kernels.Numeric(), columns=["height", "weight"]), "'name' holds vectors"),
        (edge(columns=["height", "name"]), "'name' must hold numbers"),
    ],
)
def test_a_wrong_declaration_is_named(graph, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gl.MarginNetwork(graph).fit(RECORDS)


def test_kernels_override_the_graph_and_must_name_a_class():
    declared = parse_graph(edge(kernel=kernels.Text()), {"name": kernels.Spectrum(2)})
    assert declared.nodes[1].kernel.k == 2
    with pytest.raises(ValueError, match="Did you mean 'name'"):
        parse_graph(edge(), {"nmae": kernels.Text()})


def test_a_key_that_no_dict_has_is_missing_unless_it_looks_like_a_slip():
    records = [{"weight": w, "name": n} for w, n in zip([1, 2, 3], "aab", strict=True)]
    with pytest.warns(gl.DataWarning, match="'colour'"):
        gl.GaussianNetwork(nx.path_graph(["weight", "name", "colour"])).fit(records)
    with pytest.raises(ValueError, match="Did you mean 'name'"):
        gl.GaussianNetwork(nx.path_graph(["weight", "names"])).fit(records)
