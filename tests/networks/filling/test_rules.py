import datetime

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

import graphlearn as gl


@pytest.fixture(scope="module")
def people():
    rng, n = np.random.default_rng(0), 200
    size = rng.standard_normal(n)
    return pd.DataFrame(
        {
            "size": size,
            "level": np.exp(0.5 * size + 0.5 * rng.standard_normal(n)),
            "visits": rng.poisson(np.exp(1 + size / 3)),
            "born": pd.Timestamp("1990-01-01") + pd.to_timedelta(rng.integers(4000, size=n), "D"),
            "smoker": rng.choice(["yes", "no"], n),
        }
    )


@pytest.fixture(scope="module")
def network(people):
    return gl.GaussianNetwork().fit(people)


@pytest.mark.parametrize("kind", [np.array, list, pd.Series, pl.Series])
def test_where_leaves_the_other_rows_empty_and_other_columns_as_usual(network, people, kind):
    X, smokes = people[["size", "smoker"]], (people["smoker"] == "yes").tolist()
    usual, filled = network.impute(X), network.impute(X, where={"visits": kind(smokes)})
    assert filled["visits"].notna().tolist() == smokes
    assert (filled["visits"] == usual["visits"])[smokes].all()
    pd.testing.assert_series_equal(filled["level"], usual["level"])


def test_a_missing_condition_does_not_hold(network):
    X = pl.DataFrame({"smoker": ["yes", None, "no"]})
    filled = network.impute(X, where={"visits": X["smoker"] == "yes", "level": False})
    assert filled["visits"].is_null().to_list() == [False, True, True]
    assert filled["level"].is_null().all()


def test_a_value_below_a_detection_limit_is_expected_below_all_that_were_measured(make, people):
    below = people["level"] < 0.7
    X = people[["size", "level"]].assign(level=people["level"].mask(below))
    filled = make().fit(X).impute(X, upper={"level": np.where(below, 0.7, np.nan)})["level"]
    assert filled[below].between(0.2, 0.68).all()
    assert abs(filled[below].mean() - people["level"][below].mean()) < 0.1
    assert filled[~below].equals(people["level"][~below])


def test_a_bound_gives_the_mean_of_the_values_that_meet_it():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(1000)
    network = gl.GaussianNetwork().fit({"x": x, "y": x + rng.standard_normal(1000)})
    filled = network.impute({"x": [0.0] * 3}, lower={"y": [0, 1, None]})
    np.testing.assert_allclose(filled["y"], [0.798, 1.525, 0], atol=0.15)


def test_bounds_that_training_always_met_change_nothing(network, people):
    X = people[["smoker", "born"]]
    filled = network.impute(X, lower={"level": 0, "size": -np.inf}, upper={"visits": 1e6})
    pd.testing.assert_frame_equal(filled, network.impute(X))


def test_bounds_hold_outside_the_training_range(network):
    X = [{"size": 0.0}] * 4
    lower, upper = pl.Series([100.5, None, None, 2.2]), pd.Series([None, -3, 0, 3], dtype="Int64")
    filled = pd.DataFrame(network.impute(X, lower={"visits": lower}, upper={"visits": upper}))
    assert filled["visits"].dtype == int
    assert filled["visits"][0] >= 101
    assert filled["visits"][1] <= -3
    assert filled["visits"][2:].tolist() == [0, 3]


@pytest.mark.parametrize(
    "day", [datetime.date(2005, 1, 1), np.datetime64("2005-01-01"), pd.Timestamp("2005-01-01")]
)
def test_dates_take_dates_as_bounds(network, people, day):
    X = people[["size"]][:3]
    assert (network.impute(X, lower={"born": day})["born"] > "2005").all()
    born = network.impute(X, upper={"born": pd.Series(pd.to_datetime(["1991", None, "1980"]))})
    assert (born["born"] < pd.to_datetime(["1991", "2000", "1980"])).all()


@pytest.mark.parametrize("stacked", [False, True])
def test_the_gaps_in_vectors_take_bounds(flowers, stacked):
    shape = flowers(120)["shape"]
    holed = np.array([[np.nan, 0.1, 2.0], [np.nan] * 3, [9.0, np.nan, 0.0]])
    graph, names = nx.Graph([("shape", "kind")]), ["a", "b", "c"]
    if stacked:
        graph.nodes["shape"]["columns"] = names
    columns = lambda v: dict(zip(names, v.T, strict=True)) if stacked else {"shape": v}  # noqa: E731
    network = gl.GaussianNetwork(graph).fit(columns(shape) | {"kind": flowers(120)["kind"]})
    upper = {"a": -5} if stacked else {"shape": np.array([[-5, np.nan, np.nan]])}
    usual, filled = (network.impute(columns(holed), upper=rule) for rule in (None, upper))
    usual, filled = (np.column_stack([f[c] for c in columns(holed)]) for f in (usual, filled))
    assert (filled[:2, 0] < -5).all()
    assert filled[2, 0] == 9
    np.testing.assert_array_equal(filled[:, 1:], usual[:, 1:])


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"where": {"visit": True}}, "where names 'visit'.*Did you mean 'visits'"),
        ({"where": {"visits": [True]}}, r"where\['visits'\] has 1 values, but X has 2 rows"),
        ({"where": {"visits": [0, 1]}}, "must hold True or False"),
        ({"where": {"visits": pd.Series([True, False], index=[1, 0])}}, "in another order"),
        ({"lower": {"level": [1, 2, 3]}}, "has 3 values, but X has 2 rows"),
        ({"lower": {"level": [1, 3]}, "upper": {"level": 2}}, "row 1: lower is above upper"),
        ({"lower": {"visits": 1.2}, "upper": {"visits": 1.8}}, "no whole number"),
        ({"lower": {"smoker": 0}}, "bounds a column of kind 'label'"),
        ({"lower": {"level": "0.7"}}, "must hold numbers, as its column does, but it has '0.7'"),
        ({"lower": {"level": np.inf}}, "must be finite"),
        ({"lower": {"level": np.ones((2, 3))}}, r"must have the shape \(2,\)"),
        ({"upper": {"born": 1995}}, "must hold dates"),
        ({"upper": 0.7}, "upper must be a dict"),
    ],
)
def test_a_faulty_rule_is_refused(network, rules, message):
    with pytest.raises((ValueError, TypeError), match=message):
        network.impute(pd.DataFrame({"size": [0.0, 1.0]}), **rules)


def test_a_dask_frame_takes_one_value_for_all_rows(network, people):
    X = pytest.importorskip("dask.dataframe").from_pandas(people[["size"]], npartitions=2)
    assert (network.impute(X, lower={"level": 3}).compute()["level"] > 3).all()
    with pytest.raises(ValueError, match="needs X in memory"):
        network.impute(X, where={"level": X["size"] > 0})
