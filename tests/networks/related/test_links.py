import networkx as nx
import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid

import graphlearn as gl

LINKS = {"kind": "links", "key": "paper"}
KNOWN = np.arange(300) % 10 == 0


@pytest.fixture(scope="module")
def few(papers):
    return papers.assign(topic=papers["topic"].where(KNOWN))


@pytest.fixture(scope="module")
def network(few, relating):
    return gl.GaussianNetwork(relating(cites=LINKS)).fit(few)


def test_a_few_labels_spread_along_the_links(network, few, papers):
    assert np.mean(network.impute(few)["topic"] == papers["topic"]) > 0.9
    assert np.mean(network.predict(few.drop(columns="cites"), "topic") == papers["topic"]) < 0.7
    assert network.graph_.nodes["cites"] == {"columns": "cites", **LINKS}


def test_the_links_show_in_contributions_and_in_the_embedding(network, few, papers):
    assert network.contributions(few, "topic")["cites"].mean() > 0.2
    bare = papers.drop(columns="topic")
    for X, least, most in ((bare, 0.85, 1), (bare.drop(columns="cites"), 0, 0.7)):
        points = network.embed(X, dimensions=3)
        accuracy = NearestCentroid().fit(points, papers["topic"]).score(points, papers["topic"])
        assert least < accuracy <= most


@pytest.mark.parametrize(
    ("spell", "separator"),
    [
        (lambda own, keys: [key for key in keys if key > own], None),
        (lambda own, keys: [*keys, *keys, own], None),
        (lambda own, keys: np.array(list(keys), dtype=np.float32), None),
        (lambda own, keys: " | ".join(map(str, keys)) or None, "|"),
    ],
    ids=["at one end", "repeated", "floats", "text"],
)
def test_links_are_undirected_and_may_be_spelled_any_way(network, few, relating, spell, separator):
    X = few.assign(cites=list(map(spell, few["paper"], few["cites"])))
    fitted = gl.GaussianNetwork(relating(cites=LINKS | {"separator": separator})).fit(X)
    np.testing.assert_allclose(
        fitted.predict_proba(X, "topic"), network.predict_proba(few, "topic"), atol=1e-6
    )


def test_keys_that_no_record_has_are_counted(network, few):
    lost = set().union(*few["cites"][:250]) - set(range(250))
    with pytest.warns(UserWarning, match=f"'cites' name {len(lost)} key"):
        network.predict(few[:250], "topic")


def test_a_key_that_repeats_is_refused_with_its_row(network, few):
    twice = few.assign(paper=few["paper"].replace(7, 3))
    for call in (network.impute, gl.GaussianNetwork(network.graph).fit):
        with pytest.raises(ValueError, match=r"'paper' is the key .* but row 7 has 3"):
            call(twice)


@pytest.mark.parametrize(
    ("cites", "attributes", "message"),
    [
        (lambda keys: {f"p{key}" for key in keys}, LINKS, "none of the links 'cites' matches"),
        (lambda keys: ";".join(map(str, keys)), LINKS, "Declare separator=';'"),
        (set, {"kind": "links"}, "the links 'cites' need a key"),
        (set, LINKS | {"key": "papr"}, "needs the column 'papr'.* 'paper'"),
    ],
)
def test_links_that_cannot_be_read_are_refused(few, cites, attributes, message):
    graph = nx.Graph([("a", "topic")])
    graph.add_node("cites", **attributes)
    with pytest.raises(ValueError, match=message):
        gl.GaussianNetwork(graph).fit(few.assign(cites=list(map(cites, few["cites"]))))


def test_a_suggested_graph_keeps_the_links(papers):
    graph = nx.empty_graph(["a", "b", "topic"])
    graph.add_node("cites", **LINKS)
    found = gl.suggest_graph(papers, graph=graph)
    assert found.nodes["cites"] == LINKS
    assert found.has_edge("a", "topic")
