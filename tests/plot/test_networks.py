import re

import networkx as nx
import numpy as np
import pytest
from sklearn.datasets import load_iris

import graphlearn as gl


@pytest.fixture(scope="module")
def iris():
    X = load_iris(as_frame=True).frame.set_axis(["a", "b", "c", "d", "kind"], axis=1)
    X["kind"] = X["kind"].map({0: "$one$", 1: "_two", 2: "three"})
    X.loc[::5, "a"] = np.nan
    return X, gl.GaussianNetwork().fit(X)


@pytest.mark.parametrize("target", ["kind", "c"])
def test_an_explanation_shows_the_contributions(iris, target):
    X, network = iris
    axes = gl.plot.explanation(network, X, 70, target=target).axes[0]
    expected = [effects[70] for effects in network.contributions(X, target).values()]
    widths = [bar.get_width() for bar in axes.patches]
    np.testing.assert_allclose(widths, sorted(expected, key=abs, reverse=True), atol=1e-9)
    assert axes.get_yticklabels()[-1].get_text() == "a: missing"


def test_a_network_needs_its_target_and_may_take_a_level(iris):
    X, network = iris
    with pytest.raises(ValueError, match="target="):
        gl.plot.explanation(network, X)
    figure = gl.plot.explanation(network, X, 0, target="kind", level="three")
    assert figure.texts[0].get_text().startswith("Probability of “three”")


@pytest.mark.parametrize("color", [None, "kind", "a", np.arange(150) % 20 == 0])
def test_an_embedding_draws_every_record_once_and_hollows_the_incomplete(iris, color):
    X, network = iris
    dots = gl.plot.embedding(network, X, color=color).axes[0].collections
    points = np.vstack([each.get_offsets() for each in dots])
    np.testing.assert_allclose(np.sort(points, 0), np.sort(network.embed(X, dimensions=2), 0))
    assert sum((each.get_facecolor()[:, 3] == 0).sum() for each in dots) == 30


def test_the_legend_names_every_level(iris):
    (legend,) = gl.plot.embedding(iris[1], iris[0], color="kind").legends
    assert [text.get_text().strip() for text in legend.get_texts()] == ["$one$", "_two", "three"]


def test_draws_show_the_shares_of_observed_and_drawn_cells():
    X = {"arm": ["a", "a", "a", "b", None, None], "age": [*range(20, 25), None]}
    copies = [{"arm": [*"aaab", *pair], "age": range(20, 26)} for pair in ("bb", "ab")]
    arm, age = gl.plot.draws(X, copies).axes
    assert [bar.get_width() for bar in arm.patches] == [0.75, 0.25]
    assert [[line[0, 0] for line in d.get_segments()] for d in arm.collections] == [
        [0, 1],
        [0.5, 0.5],
    ]
    assert age.get_title("left") == "age (1 gap)"
    with pytest.raises(ValueError, match="as sample"):
        gl.plot.draws(X, copies[0])


def test_draws_show_the_gaps_that_were_written_as_text():
    X = {"arm": ["a", "a", "b", ""], "dose": ["1.5", "2.5", "NA", "3.5"]}
    copy = {"arm": ["a", "a", "b", "b"], "dose": ["1.5", "2.5", "2.50", "3.5"]}
    for axes in gl.plot.draws(X, [copy]).axes:
        assert axes.get_title("left").endswith("(1 gap)")
        assert [line[0, 0] for line in axes.collections[0].get_segments()][1] == 1


def test_a_class_that_no_record_has_hollows_none(iris):
    (dots,) = gl.plot.embedding(iris[1], {"a": [5.0, 6.0]}).axes[0].collections
    assert dots.get_facecolor()[:, 3].all()


def test_a_slight_change_of_a_probability_looks_slight(iris):
    axes = gl.plot.explanation(iris[1], [{}], target="kind").axes[0]
    assert np.ptp(axes.get_xlim()) == pytest.approx(0.128)


def test_the_legend_of_a_graph_names_sets_and_sequences():
    graph = nx.Graph([("tags", "dna")])
    graph.add_nodes_from([("tags", {"kind": "set"}), ("dna", {"kind": "sequence"})])
    (legend,) = gl.plot.graph(graph).legends
    assert [text.get_text() for text in legend.get_texts()] == ["set", "sequence"]


def test_durations_are_shown_with_their_unit():
    X = {"n": np.arange(40.0), "took": np.arange(20, 60).astype("timedelta64[m]")}
    network = gl.GaussianNetwork().fit(X)
    figure = gl.plot.explanation(network, X, 20, target="took")
    assert re.match(r"Prediction: (39|40)[.\d]* min,", figure.texts[0].get_text())
    assert figure.axes[0].get_xlabel().endswith("in days")
    shades = gl.plot.embedding(network, X, color="took").axes[1]
    assert "40 min" in [label.get_text() for label in shades.get_yticklabels()]
