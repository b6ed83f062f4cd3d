"""Draws of records in groups and in time."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

import graphlearn as gl


def graph_of(**kinds):
    graph = nx.Graph()
    graph.add_nodes_from((name, {"kind": kind}) for name, kind in kinds.items())
    return graph


def schools(count=100, size=8):
    rng, school = np.random.default_rng(0), np.repeat(np.arange(count), size)
    funds, effect = rng.standard_normal((2, count))[:, school]
    x = rng.normal(0.3 * funds)
    y = rng.normal(0.5 * x + funds + 0.7 * effect, 0.7)
    whole = pd.DataFrame({"school": school, "funds": funds, "x": x, "y": y})
    whole["sector"] = np.where(funds + effect > 0, "private", "state")
    gaps = rng.random(whole.shape) < [0, 0.3, 0.3, 0.3, 0.3]
    gaps[:, [1, 4]] |= (school % 5 == 0)[:, None]
    return whole, whole.mask(gaps)


def mixed_model(table):
    fit = smf.mixedlm("y ~ x + funds", table, groups="school").fit()
    between = fit.cov_re.iloc[0, 0]
    return [*fit.fe_params[1:], between / (between + fit.scale)]


def test_slopes_and_the_intraclass_correlation_survive_gaps_at_both_levels():
    whole, X = schools()
    copies = gl.GaussianNetwork(graph_of(school="group")).fit(X).sample(X, n_draws=4)
    found = np.mean(list(map(mixed_model, copies)), axis=0)
    np.testing.assert_allclose(found, mixed_model(whole), atol=0.07)
    for copy in copies:
        assert copy.notna().all(axis=None)
        assert copy.where(X.notna()).equals(X)
        assert (copy.groupby("school")[["funds", "sector"]].nunique() == 1).all(axis=None)
    assert len({copy.funds[0] for copy in copies}) == 4


def test_nested_groups_have_one_value_each_in_any_order_of_the_rows():
    whole, X = schools(36, 4)
    region = whole.school // 3
    X = X.assign(region=region, wealth=np.sin(region).mask((region < 2) | (X.index % 2 == 0)))
    X = pl.from_pandas(X.sample(frac=1, random_state=0))
    network = gl.GaussianNetwork(graph_of(school="group", region="group"), n_jobs=1).fit(X)
    first, _ = network.sample(X, n_draws=2)
    assert first.select("region", "wealth").n_unique() == 12
    assert first.select("school", "funds", "sector").n_unique() == 36
    assert network.set_params(n_jobs=2).sample(X, n_draws=1)[0].equals(first)


def test_new_records_take_after_their_group_and_one_without_a_group_stands_alone():
    whole, _ = schools(30)
    network = gl.GaussianNetwork(graph_of(school="group")).fit(whole)
    asked = pd.DataFrame({"school": [3, 3, 99, 99, None], "x": np.zeros(5)})
    (copy,) = network.sample(asked, n_draws=1)
    assert copy.notna().all(axis=None)
    assert copy.funds[0] == copy.funds[1] == whole.funds[3 * 8]
    assert copy.funds[2] == copy.funds[3]


def visits():
    """Treatment lowers the slope by 1. Every other patient leaves after the second visit."""
    rng, (patient, month) = np.random.default_rng(0), np.divmod(np.arange(500), 5)
    arm, level = patient % 2, 2 * rng.standard_normal(100)[patient]
    y = rng.normal(level - arm * month, 0.5)
    X = pd.DataFrame({"patient": patient, "month": month, "arm": arm, "y": y})
    return X.assign(y=X.y.mask((patient % 4 < 2) & (month > 1))), level


@pytest.mark.parametrize("like_controls", [False, True])
def test_those_who_leave_keep_their_own_level_and_the_course_of_their_arm(like_controls):
    X, level = visits()
    network = gl.GaussianNetwork(graph_of(patient="group", month="time")).fit(X)
    copies = network.sample(X, n_draws=3, ignore=(X.arm == 1) & like_controls)
    last = X.y.isna() & (X.month == 4)
    drawn = np.mean([copy.y for copy in copies], axis=0)
    assert np.corrcoef(drawn[last & (X.arm == 0)], level[last & (X.arm == 0)])[0, 1] > 0.9
    change = pd.Series(drawn - level)[last].groupby(X.arm).mean()
    np.testing.assert_allclose(change, [0, -0.5 if like_controls else -4], atol=0.5)


def test_an_outage_in_a_series_is_bridged_with_the_right_spread():
    rng = np.random.default_rng(0)
    walk = np.cumsum(rng.standard_normal(600))
    X = pd.DataFrame({"t": np.arange(600.0), "y": walk, "other": rng.standard_normal(600)})
    X.loc[X.index % 20 > 14, "y"] = np.nan
    copies = gl.GaussianNetwork(graph_of(t="time")).fit(X).sample(X, n_draws=2)
    assert np.mean([np.diff(copy.y).std() for copy in copies]) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("ignore", [False, True])
def test_a_second_recording_is_not_drawn_from_the_first_at_the_same_hours(ignore):
    walks = np.cumsum(np.random.default_rng(0).standard_normal((2, 2, 300)), axis=2)
    first, second = (pd.DataFrame({"hour": np.arange(300), "a": a, "b": b}) for a, b in walks)
    X = second.assign(a=second.a.mask(second.hour % 5 == 2))
    network = gl.GaussianNetwork(graph_of(hour="time")).fit(first)
    (copy,) = network.sample(X, n_draws=1, ignore=ignore)
    assert (copy.a - second.a)[X.a.isna()].std() < 1.5


def test_a_slip_in_one_group_leaves_the_others_with_one_value_each():
    whole, X = schools(30)
    X.loc[[8, 9], "funds"] = 1.0, 2.0
    (copy,) = gl.GaussianNetwork(graph_of(school="group")).fit(whole).sample(X, n_draws=1)
    assert copy.funds[[8, 9]].tolist() == [1.0, 2.0]
    assert (copy.groupby("school").funds.nunique().drop(1) == 1).all()
