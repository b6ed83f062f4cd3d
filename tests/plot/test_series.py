import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import graphlearn as gl


@pytest.fixture(scope="module")
def X():
    """Six tides in shuffled rows, of which gauge g lacks g readings."""
    rng, (gauge, hour) = np.random.default_rng(0), np.indices((6, 30)).reshape(2, -1)
    tide = np.sin(hour / 4) + gauge + rng.normal(0, 0.05, len(hour))
    tide[(hour >= 10) & (hour < 10 + gauge)] = np.nan
    table = pl.DataFrame({"gauge": [f"g{g}" for g in gauge], "hour": hour, "tide": tide})
    return table.fill_nan(None).sample(fraction=1, shuffle=True, seed=0)


@pytest.fixture(scope="module")
def network(X):
    graph = nx.empty_graph(["tide"])
    graph.add_node("gauge", kind="group")
    graph.add_node("hour", kind="time")
    return gl.GaussianNetwork(graph).fit(X)


def test_a_group_shows_the_fills_of_impute_in_the_order_of_time(network, X):
    (axes,) = gl.plot.series(network, X, "tide", group="g3").axes
    own = network.impute(X).filter(gauge="g3").sort("hour")["tide"]
    hours, fills = axes.lines[-1].get_data()
    assert hours.tolist() == [10, 11, 12]
    np.testing.assert_allclose(fills, own[10:13])
    low, high = np.array(axes.collections[0].get_segments())[:, :, 1].T
    assert (low < fills).all()
    assert (fills < high).all()


def test_of_many_groups_those_with_the_most_gaps_are_drawn(network, X):
    titles = {axes.get_title("left") for axes in gl.plot.series(network, X, "tide").axes}
    assert titles == {f"gauge g{g}" for g in (2, 3, 4, 5)}


def test_a_gap_that_is_written_as_text_is_drawn_as_a_fill(network, X):
    written = X.with_columns(pl.col("tide").cast(pl.String).fill_null("NA"))
    (axes,) = gl.plot.series(network, written, "tide", group="g3").axes
    assert axes.lines[-1].get_xdata().tolist() == [10, 11, 12]


def test_groups_whose_long_names_start_alike_each_get_a_panel(network, X):
    renamed = X.with_columns(gauge="the gauge at the harbour mouth, " + pl.col("gauge"))
    assert len(gl.plot.series(clone(network).fit(renamed), renamed, "tide").axes) == 4


@pytest.mark.parametrize(
    ("column", "group", "message"),
    [
        ("tides", None, "Did you mean 'tide'"),
        ("gauge", None, "draws numbers"),
        ("tide", "g", "no group"),
    ],
)
def test_what_cannot_be_drawn_is_named(network, X, column, group, message):
    with pytest.raises(ValueError, match=message):
        gl.plot.series(network, X, column, group=group)


def test_a_network_without_a_time_is_told_how_to_get_one(X):
    network = gl.GaussianNetwork(nx.Graph([("gauge", "tide")])).fit(X)
    with pytest.raises(ValueError, match="kind='time'"):
        gl.plot.series(network, X, "tide")


def test_the_graph_lists_the_nodes_that_relate_records():
    graph = nx.Graph([("words", "topic")])
    graph.add_node("cites", kind="links", key="paper")
    graph.add_node("year", kind="time")
    figure = gl.plot.graph(graph)
    assert figure.texts[0].get_text() == "2 classes and 1 relation"
    assert [t.get_text() for t in figure.legends[0].texts] == ["links: cites → paper", "time: year"]
