import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import graphlearn as gl


def trial(n=200):
    rng = np.random.default_rng(0)
    treated, before = np.arange(n) % 2, rng.normal(24, 4, n)
    late = before - 10 * treated + rng.standard_normal(n)
    return pd.DataFrame(
        {"treated": treated, "before": before, "late": np.where(rng.random(n) < 0.3, np.nan, late)}
    )


def draw(X, **options):
    return gl.GaussianNetwork().fit(X).sample(X, n_draws=1, **options)[0]


def test_a_shift_is_added_to_the_drawn_values_alone():
    X = trial()
    plain, gaps = draw(X), X.late.isna()
    np.testing.assert_allclose(draw(X, shift={"late": -30}).late - plain.late, -30 * gaps)
    by_arm = draw(X, shift={"late": 2.5 * X.treated}, upper={"late": 90})
    np.testing.assert_allclose(by_arm.late - plain.late, 2.5 * gaps * X.treated)
    assert (draw(X, shift={"late": 99}, upper={"late": 50}).late[gaps] == 50).all()


def test_whole_numbers_and_dates_keep_their_type_and_the_mean_shift():
    X = pl.from_pandas(trial().round()).cast(pl.Int64)
    X = X.with_columns(day=(pl.col("late") * 7 % 31).cast(pl.Date))
    plain, gaps = draw(X), X["late"].is_null()
    moved = draw(X, shift={"late": 0.5, "day": datetime.timedelta(weeks=1)})
    assert moved.schema == X.schema
    assert (moved["late"] - plain["late"]).filter(gaps).mean() == pytest.approx(0.5, abs=0.15)
    assert set((moved["day"] - plain["day"]).filter(gaps).dt.total_days()) == {7}


def test_a_total_follows_its_shifted_part():
    X = trial().assign(change=lambda t: t.late - t.before)
    copy = draw(X, shift={"late": 3})
    np.testing.assert_allclose(copy.late - draw(X).late, 3 * X.late.isna())
    np.testing.assert_allclose(copy.change, copy.late - copy.before)


@pytest.mark.parametrize("columns", [["treated", "before", "late"], ["before", "late"]])
def test_an_ignored_arm_is_drawn_like_the_other(columns):
    X = trial()
    (copy,) = gl.GaussianNetwork().fit(X).sample(X[columns], n_draws=1, ignore=X.treated == 1)
    change = (copy.late - copy.before)[X.late.isna() & (X.treated == 1)]
    assert change.mean() == pytest.approx(0, abs=0.7)
    assert copy.late[X.late.notna()].equals(X.late.dropna())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shift": 2}, "shift must be a dict"),
        ({"shift": {"lat": 2}}, "Did you mean 'late'"),
        ({"shift": {"treated": 2}}, "kind is 'label'"),
        ({"shift": {"late": "2"}}, "must hold numbers"),
        ({"shift": {"late": [1, 2]}}, "has 2 values"),
        ({"ignore": np.arange(200) % 2}, "True or False"),
        ({"ignore": trial().late.notna()}, "no row that holds 'late'"),
    ],
)
def test_bad_departures_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        draw(trial(), **options)


def test_copies_of_a_polars_categorical_agree_on_the_order_of_its_levels():
    outcome = pl.Series([None, "yes", "no"] * 20, dtype=pl.Categorical)
    X = pl.DataFrame({"x": np.random.default_rng(0).normal(size=60)[::-1], "outcome": outcome})
    copies = gl.GaussianNetwork().fit(X).sample(X, n_draws=8)
    assert {copy["outcome"][0] for copy in copies} == {"yes", "no"}
    assert {tuple(copy.to_pandas().outcome.cat.categories) for copy in copies} == {("yes", "no")}
