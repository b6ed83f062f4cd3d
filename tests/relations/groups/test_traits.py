"""Subjects who have no id, and whom only several columns together tell apart."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import graphlearn as gl
from graphlearn.records import as_table
from graphlearn.relations import find_traits


def visits(seed=0, patients=200, each=6):
    """A coin decides each patient's outcome."""
    rng, who = np.random.default_rng(seed), np.repeat(np.arange(patients), each)
    sex = rng.integers(2, size=patients)
    traits = {
        "age": rng.integers(20, 80, patients),
        "sex": sex,
        "height": rng.normal(165 + 10 * sex, 7).round(),
        "weight": rng.normal(75, 12, patients).round(),
        "outcome": rng.permutation(patients) % 2,
    }
    X = pd.DataFrame(traits).iloc[who].reset_index(drop=True)
    return X.assign(pressure=rng.normal(110 + X["age"] / 2, 12).round())


def traits(X):
    table = as_table(X)
    names = [name for name in X if name != "outcome"]
    return find_traits(table, names, table["outcome"], labels=True), find_traits(table, list(X))


@pytest.mark.parametrize(("patients", "each"), [(60, 5), (200, 2), (2000, 4)])
def test_the_traits_tell_nearly_all_the_patients_apart(patients, each):
    X = visits(1, patients, each)
    for found in traits(X):
        assert len(X[found].drop_duplicates()) > 0.9 * patients


@pytest.mark.parametrize("seed", range(8))
def test_traits_are_found_in_a_file_that_is_sorted_by_its_outcome(seed):
    rng = np.random.default_rng(seed)
    age, sex, town, job = (rng.integers(levels, size=200) for levels in (10, 2, 150, 120))
    people = pd.DataFrame({"age": age, "sex": sex, "town": town, "job": job})
    people[["town", "job"]] = people[["town", "job"]].map("code {}".format)
    people["outcome"] = rng.normal(size=200)
    table = as_table(people.loc[people.index.repeat(6)].sort_values("outcome"))
    assert {"town", "job"} <= set(find_traits(table, list(people)[:-1], table["outcome"]))


def test_columns_that_predict_the_outcome_mark_no_subjects():
    X = visits().drop(columns=["height", "sex"]).assign(ward=lambda X: X["age"] // 10)
    assert traits(X.assign(outcome=X["age"] + X["weight"] > 125)) == ([], [])
    assert traits(visits(patients=1500, each=1)) == ([], [])


def test_a_full_design_marks_no_subjects_however_rough_its_outcome():
    cells = np.random.default_rng(0).integers(4, size=(600, 4))
    X = pd.DataFrame(cells, columns=[*"abcd"]).assign(outcome=cells[:, :3].sum(axis=1) % 2)
    assert traits(X) == ([], [])


@pytest.mark.filterwarnings("ignore:rows with the same")
@pytest.mark.parametrize("make", [gl.AdditiveClassifier, gl.AdditiveLSSVC])
def test_a_model_claims_no_skill_on_new_patients(make):
    X, new = visits(), visits(1, 1000, 1)
    model = make().fit(X.drop(columns="outcome"), X["outcome"])
    assert log_loss(new["outcome"], model.predict_proba(new.drop(columns="outcome"))) < 0.73


def test_a_network_tells_new_patients_from_those_that_it_knows():
    network, new = gl.GaussianNetwork().fit(X := visits()), visits(1, 1000, 1)
    assert log_loss(new["outcome"], network.predict_proba(new, "outcome")) < 0.73
    assert np.mean(network.predict(X.assign(pressure=130), "outcome") == X["outcome"]) > 0.9
