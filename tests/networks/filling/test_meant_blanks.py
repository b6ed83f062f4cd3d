"""Blanks that say something: that there is none, or that the value is one that no row shows."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn.core import DataWarning

pytestmark = pytest.mark.filterwarnings("ignore:left .* of the gaps", "ignore:.*constant in")


def houses(holds, levels=("wood", "wire", "brick"), n=500):
    rng = np.random.default_rng(0)
    age, size, lot = rng.normal(size=n), rng.normal(size=n), rng.random(n)
    fence = np.where(holds(age, lot), rng.choice(levels, n), None)
    return pd.DataFrame({"age": age, "size": size, "fence": fence})


def loosely(age, lot):
    return lot < np.where(age > 0, 0.35, 0.03)


def test_an_optional_label_stays_blank(make):
    network = make().fit(X := houses(loosely))
    with pytest.warns(DataWarning, match=r"no level says \"none\".*where=\{'fence': True\}"):
        pd.testing.assert_frame_equal(network.impute(X), X)
    pd.testing.assert_frame_equal(network.sample(X, n_draws=1)[0], X)
    assert network.impute(X, where={"fence": True}).notna().all(axis=None)


@pytest.mark.parametrize(
    "X",
    [
        houses(lambda age, lot: lot < 0.15),
        houses(lambda age, lot: age > 1),
        houses(loosely, ["wood", "wire", "no fence"]),
        houses(lambda age, lot: lot < 0.8, ["wood"]),
    ],
    ids=["at random", "past a threshold", "a level says none", "constant"],
)
def test_a_blank_label_is_otherwise_unknown(X):
    assert gl.GaussianNetwork().fit(X).impute(X).notna().all(axis=None)


@pytest.mark.parametrize(("mark", "share"), [("x", 0.7), (True, 0.5), ("organic", 0.2)])
def test_an_empty_tick_box_is_not_ticked(mark, share):
    X = houses(lambda age, lot: lot < share, [mark], n=100)
    assert gl.GaussianNetwork().fit(X).impute(X)["fence"].count() == X["fence"].count()


@pytest.mark.parametrize(
    ("name", "levels", "lacking"),
    [
        ("age_group", ["child", "adult", "senior"], "salary"),
        ("income_source", ["pension", "wages"], "hours"),
        ("dropped_out", [False, True], "reason"),
        ("completed", ["no", "yes"], "finished_on"),
    ],
)
def test_a_header_that_only_sounds_like_a_group_or_drop_out_is_a_rule(name, levels, lacking):
    rng = np.random.default_rng(0)
    codes, cells = rng.integers(len(levels), size=150), pd.Series(rng.integers(99, size=150))
    cells = pd.to_datetime(cells, unit="D") if lacking == "finished_on" else cells
    X = pd.DataFrame({name: np.array(levels)[codes], lacking: cells.mask(codes == 0)})
    assert gl.GaussianNetwork().fit(X).impute(X)[lacking].isna().equals(X[lacking].isna())


def test_a_value_that_is_merely_rare_under_a_common_level_is_no_slip():
    row = np.arange(4000)
    tested = np.where(row < 40, row > 0, row % 160 == 0)
    level = np.random.default_rng(0).normal(size=4000)
    X = pd.DataFrame({"fever": row < 40, "level": np.where(tested, level, np.nan)})
    assert gl.GaussianNetwork().fit(X).impute(X).notna().all(axis=None)


def test_a_cabin_is_not_copied_into_a_class_that_seldom_shows_one():
    rng = np.random.default_rng(0)
    party = np.arange(600) // 3
    first = party < 60
    fare = np.where(first, rng.uniform(30, 300, 200)[party], rng.normal(8, 0.1, 600))
    shown = np.where(first, np.arange(600) % 12 > 0, party == 100)
    X = pd.DataFrame({"ticket": [f"t{k}" for k in party], "first": first, "fare": fare})
    cabins = pd.Series([f"c{k}" for k in party])
    X["cabin"] = cabins.where(shown)
    filled = gl.GaussianNetwork().fit(X).impute(X)["cabin"]
    assert filled[first].equals(cabins[first])
    assert filled[~first].count() == 3


def test_a_declared_group_that_lacks_a_column_is_no_rule_whatever_its_name():
    X = houses(lambda age, lot: np.arange(200) % 4 > 0, n=200).assign(firm=[*"abcd"] * 50)
    graph = nx.complete_graph(list(X))
    graph.add_node("firm", kind="group")
    assert gl.GaussianNetwork(graph).fit(X).impute(X).notna().all(axis=None)


def test_a_saved_network_leaves_the_same_blanks(tmp_path):
    network = gl.GaussianNetwork().fit(X := houses(loosely))
    network.impute(X)
    gl.save(network, tmp_path / "houses.model")
    pd.testing.assert_frame_equal(gl.load(tmp_path / "houses.model").impute(X), X)
