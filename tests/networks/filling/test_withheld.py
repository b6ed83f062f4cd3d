"""Gaps that stay: cells that do not apply, and values that belong to someone else."""

import dask.dataframe as dd
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

import graphlearn as gl
from graphlearn.core import DataWarning

pytestmark = pytest.mark.filterwarnings("ignore:left .* of the gaps")


def survey(n=300, seed=0, unasked=0.0):
    """Non-smokers have no cigarettes, and those without a pool no grade for it."""
    rng = np.random.default_rng(seed)
    age, smokes = rng.normal(50, 10, n), rng.random(n) < 0.5
    area = np.where(rng.random(n) < 0.2, rng.integers(20, 90, n), 0)
    return pd.DataFrame(
        {
            "age": age,
            "smoker": pd.Series(np.where(smokes, "yes", "no")).mask(rng.random(n) < unasked),
            "cigarettes": np.where(smokes & (rng.random(n) < 0.8), rng.poisson(age / 4), np.nan),
            "area": pd.Series(area).mask(rng.random(n) < unasked),
            "pool": np.where((area > 0) & (rng.random(n) < 0.9), rng.choice([*"AB"], n), None),
        }
    )


def completions(network, X, **rules):
    return [network.impute(X, **rules), *network.sample(X, n_draws=1, **rules)]


def test_just_the_cells_that_do_not_apply_stay_gaps(make):
    network, X = make().fit(survey(unasked=0.15)), survey(seed=1, unasked=0.15)
    for filled in completions(network, X):
        assert filled["cigarettes"].isna().equals(filled["smoker"] == "no")
        assert filled["pool"].isna().equals(filled["area"] == 0)
        assert filled[["smoker", "area"]].notna().all(axis=None)


def test_the_notice_names_the_rule_and_the_way_back():
    network = gl.GaussianNetwork().fit(X := survey()[["age", "area", "pool"]])
    with pytest.warns(DataWarning, match=r"whenever area = 0.*where=\{'pool': True\}"):
        network.impute(X)
    for filled in completions(network, X, where={"pool": True}):
        assert filled.notna().all(axis=None)


def test_a_rule_holds_in_every_container_and_for_one_row():
    network, X = gl.GaussianNetwork().fit(survey()), survey(40, seed=1)
    gaps = (X["smoker"] == "no").tolist()
    assert network.impute(pl.from_pandas(X))["cigarettes"].is_null().to_list() == gaps
    assert network.impute(dd.from_pandas(X, 2)).compute()["cigarettes"].isna().tolist() == gaps
    assert network.impute([{"smoker": "no"}])[0].get("cigarettes") is None
    coded = X.assign(smoker=X["smoker"] == "yes").drop(columns="pool").to_numpy(float)
    assert np.isnan(gl.GaussianNetwork().fit(coded).impute(coded)[:, 2]).tolist() == gaps


def test_a_column_of_a_vector_may_not_apply():
    graph = nx.Graph([("habits", "smoker")])
    graph.nodes["habits"]["columns"] = ["age", "cigarettes"]
    for filled in completions(gl.GaussianNetwork(graph).fit(X := survey()), X):
        assert filled["cigarettes"].isna().equals(X["smoker"] == "no")


def test_draws_of_the_deciding_cell_keep_its_share():
    X, truth = survey(1500, unasked=0.4), survey(1500)
    copies = gl.GaussianNetwork().fit(X).sample(X, n_draws=3)
    for share in (lambda X: (X["smoker"] == "yes").mean(), lambda X: (X["area"] > 0).mean()):
        assert np.mean(list(map(share, copies))) == pytest.approx(share(truth), abs=0.02)


def test_a_cell_that_does_not_apply_is_0_if_the_table_writes_it_so(make):
    X = survey(unasked=0.1)[["age", "smoker", "cigarettes"]]
    X.loc[(X["smoker"] == "no") & (X.index % 4 > 0), "cigarettes"] = 0
    for filled in completions(make().fit(X), X):
        assert (filled["cigarettes"][filled["smoker"] == "no"] == 0).all()
        assert filled["cigarettes"][X["smoker"] == "yes"].min() > 0


def test_one_slip_does_not_hide_a_rule():
    X = survey(600)
    X.loc[(X["smoker"] == "no").idxmax(), "cigarettes"] = 5
    filled = gl.GaussianNetwork().fit(X).impute(X)
    assert filled["cigarettes"][X["smoker"] == "no"].count() == 1


@pytest.mark.parametrize(
    ("name", "levels", "lacking"),
    [
        ("site", ["Leeds", "York", "Hull"], ["late"]),
        ("visit", [0, 1, 2], ["late"]),
        ("asked", [2019, 2020], ["late"]),
        ("asked", pd.to_datetime(["2020-01-01", "2021-01-01"]), ["late"]),
        ("dropped_out", [True, False], ["late"]),
        ("outcome", ["withdrew", "finished"], ["late"]),
        ("scanned", ["no", "yes"], ["mri_1", "mri_2", "mri_3"]),
    ],
)
def test_a_group_a_time_drop_out_or_a_view_is_no_rule(name, levels, lacking):
    rng = np.random.default_rng(0)
    codes = rng.integers(len(levels), size=150)
    X = pd.DataFrame(rng.normal(size=(150, len(lacking))), columns=lacking)
    X.loc[codes == 0] = np.nan
    X = X.assign(**{name: pd.Series(levels)[codes].to_numpy()}, early=rng.normal(size=150))
    assert gl.GaussianNetwork().fit(X).impute(X).notna().all(axis=None)


def test_a_threshold_or_a_likelier_gap_is_no_rule():
    rng = np.random.default_rng(0)
    score, male, values = rng.integers(20, size=400), rng.random(400) < 0.5, rng.random((3, 400))
    X = pd.DataFrame({"score": score, "male": male})
    X["late"] = np.where(score < 6, np.nan, values[0])
    X["weight"] = np.where(values[1] < np.where(male, 0.9, 0.2), np.nan, values[2])
    assert gl.GaussianNetwork().fit(X).impute(X).notna().all(axis=None)


def people(n=120):
    rng = np.random.default_rng(0)
    first, last = (["".join(w) for w in rng.choice([*"aeiklmnorst"], (n, 6))] for _ in range(2))
    words = rng.choice(["the", "room", "was", "clean", "cold", "very", "staff", "kind"], (n, 7))
    X = pd.DataFrame(
        {
            "contact": [f"{a}.{b}@example.org" for a, b in zip(first, last, strict=True)],
            "guest": [f"{a} {b}".title() for a, b in zip(first, last, strict=True)],
            "cabin": [f"{'ABC'[k % 3]}{k}" for k in rng.integers(80, size=n)],
            "review": list(map(" ".join, words)),
            "colour": rng.choice(["red", "green", "blue", "grey"], n),
            "age": rng.normal(40, 10, n),
        }
    )
    return X.mask(rng.random(X.shape) < 0.1)


def test_another_rows_value_is_not_filled_unless_it_is_likely_or_asked_for(make):
    network = make().fit(X := people())
    with pytest.warns(DataWarning, match="min_confidence=0"):
        filled = network.impute(X)
    copied = ["contact", "guest", "cabin", "review"]
    pd.testing.assert_frame_equal(filled[copied], X[copied])
    assert filled[["colour", "age"]].notna().all(axis=None)
    assert network.impute(X, min_confidence=0).notna().all(axis=None)
    assert network.impute([{}], min_confidence=0)[0].keys() == set(X)


def test_a_rare_level_that_the_record_gives_away_is_filled():
    owner = np.arange(240) // 4
    X = pd.DataFrame({"owner": [f"o{k}" for k in owner], "car": [f"c{k}" for k in owner]})
    holed = X.assign(car=X["car"].mask(np.arange(240) % 16 == 0))
    pd.testing.assert_frame_equal(gl.GaussianNetwork().fit(holed).impute(holed), X)


def test_texts_are_drawn_and_values_that_name_a_person_are_not():
    network = gl.GaussianNetwork().fit(X := people())
    (copy,), personal = network.sample(X, n_draws=1), ["contact", "guest", "cabin"]
    pd.testing.assert_frame_equal(copy[personal], X[personal])
    assert copy.drop(columns=personal).notna().all(axis=None)
    assert network.sample(X, n_draws=1, where={"cabin": True})[0]["cabin"].notna().all()


@pytest.mark.filterwarnings("ignore:.*left out")
def test_the_imputer_leaves_no_gap():
    X = survey(120).join(people().drop(columns="age"))
    X["code"] = pd.Series([f"P-{row:04}" for row in range(120)]).mask(X.index == 3)
    X["row_id"] = pd.Series(range(120)).mask(X.index == 5)
    assert gl.NetworkImputer().fit_transform(X).notna().all(axis=None)
