"""Periods, times of day and epoch nanoseconds, as inputs and as targets."""

import datetime as dt
import itertools
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import graphlearn as gl
from graphlearn.evaluation import findings_of
from graphlearn.records import as_column, to_cells

RNG = np.random.default_rng(0)
STEPS = RNG.permutation(300)
Y = STEPS / 100
TIMES = [dt.time(step // 20, 3 * (step % 20)) for step in STEPS]
COLUMNS = {
    "months": pd.period_range("2000-01", periods=300, freq="M")[STEPS],
    "times": TIMES,
    "nanoseconds": 1_700_000_000 * 10**9 + STEPS * 3_600_000_000_123,
}
each_column = pytest.mark.parametrize("cells", COLUMNS.values(), ids=COLUMNS)


@pytest.mark.parametrize("frequency", ["Y", "Q-MAR", "M", "W", "D", "h", "2M"])
def test_periods_come_back_from_their_days(frequency):
    periods = pd.period_range("1965-01-01", periods=30, freq=frequency)
    column = as_column(pd.Series(periods), "p").quantified()
    assert to_cells(column.values - 1e-3, column.dtype).tolist() == periods.tolist()


@each_column
@pytest.mark.parametrize("kind", [gl.AdditiveRegressor, gl.NetworkRegressor])
def test_their_order_is_used_and_saved(cells, kind, tmp_path):
    X = pd.DataFrame({"when": cells})
    gl.save(kind().fit(X[:200], Y[:200]), tmp_path / "m")
    assert gl.load(tmp_path / "m").score(X[200:], Y[200:]) > 0.99


@each_column
@pytest.mark.parametrize("kind", [gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork])
def test_they_are_filled_in_their_own_type(cells, kind):
    whole = pd.DataFrame({"when": cells, "y": Y}).convert_dtypes()
    gappy = whole.assign(when=whole["when"].where(np.arange(300) < 250))
    filled = kind().fit(gappy).impute(gappy)["when"]
    pd.testing.assert_series_equal(filled[:250], whole["when"][:250])
    assert np.abs(filled.rank() - whole["when"].rank()).mean() < 3


@pytest.mark.parametrize("container", [pl.DataFrame, pa.table])
def test_times_of_day_keep_their_type_in_other_frames(container):
    X = container({"when": [None, *TIMES[1:]], "y": Y})
    filled = gl.GaussianNetwork().fit(X).impute(X)
    assert filled.schema == X.schema
    assert abs(as_column(filled["when"], "").quantified().values[0] - STEPS[0] / 480) < 0.01


@each_column
@pytest.mark.parametrize("kind", [gl.AdditiveRegressor, gl.GaussianNetwork])
def test_they_are_evaluated_as_numbers(cells, kind):
    result = gl.evaluate(kind(), pd.DataFrame({"when": cells, "y": Y})[:60], "when")
    own = next(iter(findings_of(result).reliability.values()))
    assert np.corrcoef(own.stated, own.outcome)[0, 1] > 0.98


@pytest.mark.parametrize("kind", [gl.AdditiveRegressor, gl.NetworkRegressor])
def test_ids_that_differ_in_their_last_digits_stay_distinct(kind):
    X, y = {"id": 1_700_000_000 * 10**9 + STEPS % 20}, np.sin(7.0 * (STEPS % 20))
    assert kind().fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize("kind", [gl.AdditiveClassifier, gl.NetworkClassifier])
def test_periods_may_still_name_classes(kind):
    y = pd.Series(COLUMNS["months"].asfreq("Y").sort_values()[STEPS % 36])
    X = {"month": STEPS % 36}
    assert np.mean(kind().fit(X, y).predict(X) == y.to_numpy()) > 0.9


@each_column
def test_they_are_a_regressors_target(cells):
    assert gl.AdditiveRegressor().fit({"y": Y}, cells).score({"y": Y}, cells) > 0.99


@each_column
def test_a_stream_that_starts_with_one_record_learns_their_order(cells):
    X, network = pd.DataFrame({"when": cells, "y": Y}), gl.PerceptronNetwork()
    with warnings.catch_warnings(action="ignore", category=gl.DataWarning):
        for start, stop in itertools.pairwise([0, 1, 2, 9, 60, 250]):
            network.partial_fit(X[start:stop])
    assert np.abs(network.predict(X[250:], "y") - Y[250:]).mean() < 0.1


@each_column
def test_a_networks_intervals_and_score_take_them_as_numbers(cells):
    X, when = pd.DataFrame({"y": Y}), pd.DataFrame({"when": cells})["when"]
    model = gl.NetworkRegressor().fit(X, when)
    assert model.score(X, when) > 0.98
    (low, high), middle = model.predict_interval(X[30:31])[0], model.predict(X[30:31])[0]
    assert low <= middle <= high
