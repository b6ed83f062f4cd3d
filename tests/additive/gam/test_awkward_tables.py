"""Ordinary awkward input, and the answer that the self-tuning estimators give it."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphlearn as gl

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": RNG.normal(50, 10, 300),
        "dose": RNG.exponential(size=300),
        "ward": RNG.choice(["east", "north", "south", "west"], 300),
    }
)
SIGNAL = (X["age"] - 50) / 5 + X["dose"] - 2 * (X["ward"] == "east") + RNG.normal(size=300)
X = X.mask(RNG.random(X.shape) < [0, 0.1, 0.1])


class Task:
    def __init__(self, estimator, y):
        self.estimator, self.y = estimator, y
        self.model = self.fit(X)
        self.usual = self.answer(X)

    def fit(self, records):
        return self.estimator().fit(records, self.y)

    def answer(self, records, model=None):
        model = model or self.model
        if self.estimator is gl.AdditiveClassifier:
            return model.predict_proba(records)[:, 1]
        return model.predict(records)

    def refitted(self, records):
        return self.answer(records, self.fit(records))


@pytest.fixture(scope="module", params=["labels", "numbers"])
def task(request):
    if request.param == "labels":
        return Task(gl.AdditiveClassifier, (SIGNAL > 1).to_numpy().astype(int))
    return Task(gl.AdditiveRegressor, SIGNAL.to_numpy() / 8)


def test_every_spelling_of_missing_and_every_container_agree(task):
    records = [{k: v for k, v in row.items() if v == v} for row in X.to_dict("records")]
    spelled = [X.astype(object).where(X.notna(), gap) for gap in (None, pd.NA, pd.NaT)]
    masked = {**X, "dose": np.ma.masked_equal(X["dose"].fillna(-1).to_numpy(), -1)}
    polars = pl.from_pandas(X)
    with_nan = polars.with_columns(pl.col("dose").fill_null(float("nan")))
    for same in (records, masked, polars, with_nan, pa.table(X), X.convert_dtypes(), *spelled):
        assert_allclose(task.answer(same), task.usual, atol=1e-12)
    assert_allclose(task.refitted(with_nan), task.usual, atol=1e-12)


def test_a_wholly_missing_column_is_kept_and_named_once(task):
    with pytest.warns(gl.DataWarning, match="'lab'") as caught:
        model = task.fit(X.assign(lab=np.nan))
    assert len(caught) == 1
    assert not model.contributions(X.assign(lab=3.0))[:, 3].any()
    assert_allclose(task.answer(X.assign(lab=3.0), model), task.usual, atol=1e-9)


@pytest.mark.parametrize("columns", [["age"], ["dose"], ["ward"], ["age", "ward"]])
def test_hiding_columns_for_everyone_keeps_the_mean(task, columns):
    answers = task.answer(X.assign(**dict.fromkeys(columns)))
    assert abs(answers.mean() - task.usual.mean()) < 0.05


def test_a_row_with_nothing_gets_the_base_rate(task):
    assert_allclose(task.answer([{}]), task.y.mean())


def test_an_absent_column_is_refused_by_name(task):
    with pytest.raises(ValueError, match="'dose'"):
        task.answer(X.drop(columns="dose"))


def test_columns_are_matched_by_name(task):
    assert_array_equal(task.answer(X[["ward", "dose", "age"]]), task.usual)


def test_missing_targets_are_counted(task):
    with pytest.raises(ValueError, match="in 1 of 4 rows"):
        task.estimator().fit(X[:4], [10, 10, np.nan, 10])


def test_an_unseen_level_is_missing(task):
    assert_array_equal(task.answer(X.assign(ward="roof")), task.answer(X.assign(ward=None)))


def test_the_names_and_order_of_levels_change_nothing(task):
    renamed = X.assign(ward=X["ward"].str[::-1])
    assert_allclose(task.refitted(renamed), task.usual, atol=1e-12)
    order = pd.CategoricalDtype(["west", "unused", "east", "south", "north"])
    assert_array_equal(task.answer(X.astype({"ward": order})), task.usual)
    east = (X["ward"] == "east").to_numpy()
    assert_allclose(task.answer(X[east]), task.usual[east], atol=1e-12)


def test_a_row_is_answered_alike_in_any_batch_and_under_any_index(task):
    alone = [task.answer(X[i : i + 1])[0] for i in range(40)]
    assert_allclose(alone, task.usual[:40], atol=1e-12)
    assert_allclose(task.answer(X.iloc[[1, 0]].set_axis([7, 7])), task.usual[[1, 0]], atol=1e-12)
    assert task.answer(X[:0]).shape == (0,)


def test_another_hash_seed_changes_nothing(capsys):
    script = (
        "import graphlearn as gl;"
        "X = {'a': [*'pqrs'] * 10, 'b': [*'vwxy', None] * 8};"
        "print(gl.AdditiveClassifier().fit(X, [*'ghhi'] * 10).predict_proba(X).tolist())"
    )
    exec(script)
    environment = os.environ | {"PYTHONHASHSEED": "4321"}
    other = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert other == capsys.readouterr().out


def test_headers_are_taken_as_they_are_unless_repeated(task):
    for headers in (["Na [mmol/L]", "größe", "target"], [2, 0, 1]):
        assert_allclose(task.refitted(X.set_axis(headers, axis=1)), task.usual, atol=1e-12)
    with pytest.raises(ValueError, match="duplicate headers: 'a'"):
        task.fit(X.set_axis(["a", "b", "a"], axis=1))


def test_a_constant_contributes_nothing(task):
    model = task.fit(X.assign(same=0.1))
    assert not model.contributions(X.assign(same=5.0))[:, 3].any()
    assert_allclose(task.answer(X.assign(same=0.1), model), task.usual, atol=0.02)


def test_units_change_nothing(task):
    scaled = X.assign(age=X["age"] * 1e12 + 1.7e9, dose=X["dose"] * 1e-12)
    assert_allclose(task.refitted(scaled), task.usual, atol=2e-3)


def test_one_wild_value_spoils_no_other_row(task):
    wild = X.assign(age=np.append(1e15, X["age"][1:]))
    assert np.abs(task.refitted(wild) - task.usual)[1:].mean() < 0.03


def test_infinity_is_refused_with_its_column_and_row(task):
    faulty = X.assign(age=np.where(np.arange(300) == 17, np.inf, X["age"]))
    for call in (task.fit, task.answer):
        with pytest.raises(ValueError, match=r"'age'.*row 17"):
            call(faulty)


def test_dates_are_days(task):
    days = (X["dose"] * 100).round()
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, unit="D")
    assert_allclose(
        task.refitted(X.assign(dose=dates)), task.refitted(X.assign(dose=days)), atol=2e-3
    )


@pytest.mark.filterwarnings("ignore:left out 'id'")
def test_an_identifier_does_no_harm(task):
    named = X.assign(id=[f"P{i:04}" for i in range(300)])
    assert_allclose(task.refitted(named), task.usual, atol=0.02)
    numbered = X.assign(id=np.arange(300))
    assert np.abs(task.refitted(numbered) - task.usual).mean() < 0.02


def test_a_class_of_one_member_has_its_own_column():
    y = np.where(SIGNAL > 1, "high", "low")
    y[5] = "odd"
    model = gl.AdditiveClassifier().fit(X, y)
    chances = model.predict_proba(X)
    assert model.classes_.tolist() == ["high", "low", "odd"]
    assert_allclose(chances.sum(axis=1), 1)
    assert chances[:, 2].mean() < 0.02
    assert model.score(X, y) > 0.8


def test_a_constant_target_is_predicted():
    with pytest.warns(gl.DataWarning, match="one class"):
        model = gl.AdditiveClassifier().fit(X, ["only"] * 300)
    assert_array_equal(model.predict_proba(X[:2]), [[1], [1]])
    assert model.predict(X[:1]).tolist() == ["only"]
    assert_allclose(gl.AdditiveRegressor().fit(X, [0.1] * 300).predict_interval(X), 0.1)
