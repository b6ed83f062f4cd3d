"""Rows that repeat, come in groups, or have uneven weights."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import log_loss

import graphlearn as gl


def coin_flips(seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(1200, 6)), rng.integers(2, size=1200)


def visits(patients=200, seed=0):
    """An outcome for each patient, whose exact age is the same at all of six visits."""
    rng = np.random.default_rng(seed)
    patient, risk = np.repeat(np.arange(patients), 6), rng.normal(size=patients)
    X = pd.DataFrame(
        {
            "age": rng.uniform(30, 80, patients)[patient],
            "marker": risk[patient] + 0.5 * rng.normal(size=len(patient)),
            "day": rng.uniform(0, 900, len(patient)),
        }
    )
    return X, (1.5 * risk + rng.logistic(size=patients) > 0)[patient], patient


@pytest.mark.filterwarnings("ignore:left out 1,000 of 1,200")
@pytest.mark.parametrize("told", [True, False])
def test_six_copies_of_each_row_teach_what_one_does(told):
    (X, y), copies = coin_flips(), np.repeat(np.arange(200), 6)
    once = gl.AdditiveClassifier().fit(X[:200], y[:200]).predict_proba(X[200:])
    model = gl.AdditiveClassifier().fit(X[copies], y[copies], groups=copies if told else None)
    assert log_loss(y[200:], model.predict_proba(X[200:])) < log_loss(y[200:], once) + 0.01


def test_uneven_weights_do_not_make_noise_look_like_signal():
    X, y = coin_flips()
    weight = np.random.default_rng(1).lognormal(0, 1.5, 300)
    model = gl.AdditiveClassifier().fit(X[:300], y[:300], weight)
    assert log_loss(y[300:], model.predict_proba(X[300:])) < 0.72


@pytest.mark.parametrize(
    "spell", [np.asarray, list, pd.Series, pl.Series, lambda g: [f"p{i}" for i in g]]
)
def test_patients_are_not_known_again_by_their_age(spell):
    (X, y, patient), (new, truth, _) = visits(), visits(400, 1)
    model = gl.AdditiveClassifier().fit(X, y, groups=spell(patient))
    assert log_loss(truth, model.predict_proba(new)) < 0.59
    assert model.importances_[0] < model.importances_[1] / 3


def test_without_groups_the_age_is_noticed_and_stands_in_for_them():
    X, y, patient = visits()
    with pytest.warns(gl.DataWarning, match="same 'age'.*one subject"):
        found = gl.AdditiveClassifier().fit(X, y)
    told = gl.AdditiveClassifier().fit(X, y, groups=patient)
    np.testing.assert_allclose(found.predict_proba(X), told.predict_proba(X), atol=1e-4)


def test_a_label_of_ids_says_nothing_once_its_rows_are_groups():
    X, y, patient = visits()
    model = gl.AdditiveClassifier().fit(X.assign(id=[f"p{i}" for i in patient]), y, groups=patient)
    assert model.importances_[3] == 0


@pytest.mark.parametrize("spell", [np.asarray, lambda ids: [f"p{i}" for i in ids]])
@pytest.mark.parametrize("estimator", [gl.AdditiveClassifier, gl.AdditiveRegressor])
def test_an_id_that_is_taken_as_the_subjects_has_no_term(estimator, spell):
    X, y, patient = visits()
    X, y = X.assign(patient_id=spell(patient)), y.astype(int)
    with pytest.warns(gl.DataWarning, match="same 'patient_id'.*one subject"):
        found = estimator().fit(X, y)
    told = estimator().fit(X, y, groups=patient)
    assert found.importances_[3] == 0
    np.testing.assert_allclose(found.contributions(X), told.contributions(X), atol=1e-4)


def test_a_measurement_that_varies_within_sites_keeps_its_rows():
    rng = np.random.default_rng(0)
    site, x = np.arange(2000) % 10, rng.normal(size=2000)
    X = {"x": x, "size": rng.normal(size=10)[site]}
    y = 0.3 * x + rng.normal(size=10)[site] + rng.normal(size=2000)
    plain, grouped = (gl.AdditiveRegressor().fit(X, y, groups=g) for g in (None, site))
    assert grouped.importances_[0] == pytest.approx(np.polyfit(x, y, 1)[0], rel=0.1)
    widths = [model.effects("size")["standard_error"].mean() for model in (plain, grouped)]
    assert widths[1] > 2 * widths[0]


def test_a_few_cases_repeated_are_learned_by_heart():
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (50, 1))
    assert gl.AdditiveClassifier().fit(X, X[:, 0] ^ X[:, 1]).score(X, X[:, 0] ^ X[:, 1]) == 1


def test_groups_that_do_not_match_the_rows_are_refused():
    X, y, patient = visits(20)
    for wrong in (patient[1:], "age", 3):
        with pytest.raises(ValueError, match="one value for each of the 120 records"):
            gl.AdditiveClassifier().fit(X, y, groups=wrong)
    frame = pytest.importorskip("dask.dataframe").from_pandas(X.assign(y=y, g=patient), 2)
    with pytest.raises(TypeError, match="in memory"):
        gl.AdditiveClassifier().fit(frame[["age"]], frame["y"], groups=frame["g"])


@pytest.mark.filterwarnings("ignore:rows with the same")
@pytest.mark.parametrize(
    "spell", [np.asarray, lambda d: d / 8, lambda d: d.astype("datetime64[D]")]
)
def test_a_code_or_a_date_with_a_real_effect_keeps_it(spell):
    rng = np.random.default_rng(0)
    code = rng.integers(60, size=1500)
    X = pd.DataFrame({"code": spell(code), "b": rng.normal(size=1500)})
    y = rng.normal(0, 3, 60)[code] + rng.normal(size=1500)
    assert gl.AdditiveRegressor().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.8


def test_a_few_sites_do_not_widen_intervals_by_themselves():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    model = gl.AdditiveRegressor().fit({"x": x}, x + noise, groups=np.arange(1000) % 4)
    assert np.diff(model.predict_interval({"x": [0]})) == pytest.approx(3.29, rel=0.12)


@pytest.mark.filterwarnings("ignore:rows with the same")
@pytest.mark.parametrize(
    ("spell", "kind"), [(np.asarray, None), (lambda c: c / 10, None), (np.square, "label")]
)
def test_a_code_that_settles_the_target_is_learned_by_heart(spell, kind):
    rng = np.random.default_rng(0)
    code = rng.integers(60, size=900)
    X, y = pd.DataFrame({"code": spell(code), "shelf": code % 7}), rng.normal(size=60)[code]
    graph = nx.Graph([("y", "code"), ("y", "shelf")])
    graph.add_nodes_from([("y", {"target": True}), ("code", {"kind": kind} if kind else {})])
    assert gl.AdditiveRegressor(graph).fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.99


def test_one_group_is_as_none():
    rng = np.random.default_rng(0)
    X = {"arm": rng.choice([*"abc"], 200)}
    y = (X["arm"] == "a") + 2.0 * (X["arm"] == "b") + rng.normal(0, 0.1, 200)
    model = gl.AdditiveRegressor().fit(X, y, groups=np.zeros(200))
    np.testing.assert_allclose(model.predict({"arm": [*"abc"]}), [1, 2, 0], atol=0.05)
