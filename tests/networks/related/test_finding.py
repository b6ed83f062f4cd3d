"""Which columns are taken as groups and as the time, and what becomes of those that are not."""

import numpy as np
import pandas as pd
import pytest

import graphlearn as gl

UNIT, STEP = np.divmod(np.arange(300), 10)
DATES = pd.Timestamp("2020") + pd.to_timedelta(7 * STEP, "D")
NAMES = np.array([a + b for a in "bcdfgh" for b in ("ana", "elm", "ire", "ost", "ur")])[UNIT]
RANDOM = np.random.default_rng(0).random(300)


def relating_in(X):
    kinds = gl.GaussianNetwork().fit(X).graph_.nodes(data="kind")
    return {name: kind for name, kind in kinds if kind in ("group", "time")}


@pytest.mark.parametrize(
    ("groups", "time", "others"),
    [
        ({"id": UNIT}, {"week": STEP}, {"reaction_time": RANDOM}),
        ({"country": NAMES}, {"year": 2000 + STEP}, {}),
        ({"nr": 37 * UNIT + 5}, {"VISITNUM": STEP}, {}),
        ({"store": UNIT // 6, "item": UNIT % 6}, {"date": DATES}, {}),
        ({"store_id": UNIT // 3, "item_id": UNIT % 3}, {"date": DATES}, {}),
        ({"school_name": NAMES}, {}, {}),
    ],
    ids=lambda columns: "+".join(columns),
)
def test_a_panel_is_found(groups, time, others):
    rng = np.random.default_rng(0)
    walks = (rng.normal(size=(2, 30, 10)).cumsum(axis=2) + rng.normal(0, 2, (2, 30, 1))).reshape(
        2, -1
    )
    X = pd.DataFrame({"y": walks[0], "z": walks[1]} | groups | time | others)
    assert relating_in(X) == dict.fromkeys(groups, "group") | dict.fromkeys(time, "time")


@pytest.mark.parametrize("name", ["response_time", "steps_per_day", "dob"])
def test_a_measurement_of_independent_rows_is_no_time(name):
    size = np.exp(3 * RANDOM) * 1000
    cells = pd.Timestamp("2000") - pd.to_timedelta(size.round(), "D") if name == "dob" else size
    assert not relating_in(pd.DataFrame({name: cells, "size": size // 365, "x": RANDOM[::-1]}))


@pytest.mark.parametrize("name", ["date", "store"])
@pytest.mark.parametrize(
    "effect", [lambda x, t: x * t, lambda x, t: 9 * x + t], ids=["slope", "faint"]
)
def test_a_date_or_an_id_that_tells_only_beside_another_column_is_still_learned(name, effect):
    rng = np.random.default_rng(0)
    x, code = rng.normal(size=800), rng.integers(12, size=800)
    cells = {"date": np.datetime64("2020-01-01") + 30 * code, "store": NAMES[10 * code]}[name]
    X = pd.DataFrame(
        {"x": x, name: cells, "y": effect(x, (code - 5.5) / 3.5) + rng.normal(0, 0.3, 800)}
    )
    assert np.std(gl.GaussianNetwork().fit(X[:400]).predict(X[400:], "y") - X["y"][400:]) < 0.6


def test_evaluate_keeps_each_series_of_a_panel_in_one_fold():
    X = pd.DataFrame({"country": NAMES, "year": 2000 + STEP, "x": RANDOM, "y": RANDOM[::-1]})
    with pytest.warns(UserWarning, match="rows with the same 'country' are taken as one subject"):
        gl.evaluate(gl.AdditiveRegressor(), X, "y", folds=2)
