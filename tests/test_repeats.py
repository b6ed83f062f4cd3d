"""Copies of rows, row ids, sorting and subjects must not mislead any estimator, or `evaluate`."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier

import graphlearn as gl
from graphlearn.records import as_table, find_copies

pytestmark = pytest.mark.filterwarnings("ignore:left out .*(names its row|repeat another)")

NETWORKS = [gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork]
MODELS = [
    gl.AdditiveClassifier(),
    gl.AdditiveRegressor(),
    gl.AdditiveSVC(),
    gl.AdditiveLSSVC(),
    *(gl.NetworkClassifier(network()) for network in NETWORKS),
    *(gl.NetworkRegressor(network()) for network in NETWORKS),
]


def named(model):
    return type(model).__name__ + type(getattr(model, "network", "")).__name__.removesuffix("str")


def records(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=[*"abcd"])
    X["ward"] = rng.choice([*"nsew"], n)
    y = X["a"] + np.sin(2 * X["b"]) + (X["ward"] == "n") + rng.normal(size=n)
    return X.mask(rng.random(X.shape) < 0.1).assign(y=y)


def fitted(model, frame):
    y = frame["y"] > 0 if is_classifier(model) else frame["y"]
    return clone(model).fit(frame.drop(columns="y"), y)


def judged(model, frame):
    """The held-out loss, and the intervals' coverage or by how much confidence is too high."""
    X, y = frame.drop(columns="y"), frame["y"].to_numpy()
    if is_classifier(model):
        chances = model.predict_proba(X)
        return log_loss(y > 0, chances), chances.max(axis=1).mean() - model.score(X, y > 0)
    low, high = model.predict_interval(X).T
    return np.sqrt(np.mean((model.predict(X) - y) ** 2)), np.mean((low <= y) & (y <= high))


def numbered(frame, name="row_id", first=0):
    return frame.assign(**{name: first + np.arange(len(frame))})


CHANGES = {
    "twice": lambda frame: pd.concat([frame, frame]),
    "joined": lambda frame: frame.iloc[np.arange(len(frame)).repeat(1 + np.arange(len(frame)) % 4)],
    "sorted": lambda frame: frame.sort_values("y"),
    "sorted and numbered": lambda frame: numbered(frame.sort_values("y")),
    "numbered without a name": lambda frame: numbered(frame.sort_values("y"), "k"),
    "numbered, then copied": lambda frame: pd.concat([numbered(frame.sort_values("y"))] * 3),
    "copied, then numbered": lambda frame: numbered(pd.concat([frame] * 3).sort_values("y")),
}


@pytest.mark.parametrize("model", MODELS, ids=named)
def test_copies_ids_and_sorting_leave_loss_and_coverage_as_they_were(model):
    seed = MODELS.index(model)
    train, new = records(250, seed), numbered(numbered(records(1500, 100 + seed), first=250), "k")
    loss, honesty = judged(fitted(model, train), new)
    for name, change in CHANGES.items():
        found = judged(fitted(model, change(train)), new)
        assert found == (pytest.approx(loss, rel=0.07), pytest.approx(honesty, abs=0.04)), name


@pytest.mark.parametrize("n", [300, 30_000])
def test_a_bootstrap_sample_teaches_what_its_distinct_rows_do(n):
    train, new = records(n, 0), records(300, 1)
    drawn = np.sort(np.random.default_rng(0).integers(n, size=n))
    with pytest.warns(gl.DataWarning, match=f"left out .* of {n:,} rows that repeat another"):
        model = fitted(gl.AdditiveRegressor(interactions=0), train.iloc[drawn])
    plain = fitted(gl.AdditiveRegressor(interactions=0), train.iloc[np.unique(drawn)])
    np.testing.assert_allclose(judged(model, new), judged(plain, new), atol=0.02)


def test_copies_are_found_in_dask_and_in_streams():
    dd = pytest.importorskip("dask.dataframe")
    train, new = records(300, 0), records(1000, 1)
    stream = gl.PerceptronNetwork()
    for _ in range(3):
        stream.partial_fit(numbered(train))
    lazy = gl.GaussianNetwork().fit(dd.from_pandas(pd.concat([numbered(train)] * 2), 3, sort=False))
    for network in (stream, lazy):
        low, high = network.predict_interval(new, "y").T
        assert np.mean((low <= new["y"]) & (new["y"] <= high)) == pytest.approx(0.9, abs=0.04)
        assert "row_id" not in network.graph_


def test_a_copy_has_no_dual_weight():
    frame = records(100, 0)
    once, twice = (gl.MarginNetwork().fit(X).dual_coef_ for X in (frame, pd.concat([frame] * 2)))
    np.testing.assert_allclose(twice["a", "y"], np.append(once["a", "y"], np.zeros(100)), atol=1e-9)


def equal_by_chance(rng):
    town, age = rng.integers(60, size=900), rng.integers(20, 60, 3000)
    yield {name: rng.integers(3, size=2000) for name in "abcde"}
    yield {"age": age, "years": (age - 20 - rng.integers(5, size=3000)).clip(0), "sex": age % 2}
    yield {"town": [f"t{i}" for i in town], "latitude": rng.normal(size=60)[town]}
    x, price, post = rng.exponential(size=300).round(2), rng.integers(150, size=300), age[:300] % 3
    yield {"x": x, "large": x > 1, "y": np.sqrt(x)}
    yield {"price": price, "post": 5 * post, "total": price + 5 * post}
    orders = [list(rng.permutation([*"abcde"])) for _ in range(150)]
    yield {
        "order": orders,
        "y": [np.sqrt(sum(ord(c) * 7**i for i, c in enumerate(o))) for o in orders],
    }
    yield {"x": rng.normal(size=5000).round(1), "y": rng.normal(size=5000).round(1)}


@pytest.mark.parametrize("columns", list(equal_by_chance(np.random.default_rng(0))))
def test_rows_that_chance_made_equal_are_frequencies(columns):
    copies = find_copies(as_table(columns), list(columns))
    assert copies is None or copies.kept.mean() > 0.99


@pytest.mark.parametrize(
    ("name", "cells", "is_id"),
    [
        ("PassengerId", np.arange(70) * 7, True),
        ("code", [f"AB-{i:03}" for i in range(70)], True),
        ("k", np.arange(70)[::-1], True),
        ("year", np.arange(1950, 2020), False),
        ("Jahr", np.arange(1950, 2020), False),
        ("day", np.arange(70), False),
        ("when", pd.date_range("2020-01-01", periods=70), False),
        ("price", np.random.default_rng(0).choice(10**6, 70, replace=False), False),
        ("note", [f"the {i}th note of many words" for i in range(70)], False),
    ],
)
def test_ids_are_left_out_and_times_are_not(name, cells, is_id):
    frame = records(70, 0).assign(**{name: cells})
    assert (name not in gl.GaussianNetwork().fit(frame).graph_) is is_id
    assert (name not in fitted(gl.AdditiveLSSVC(), frame).term_names_) is is_id


def test_an_id_that_is_declared_is_used_and_one_that_is_not_stays_in_its_table():
    frame = numbered(records(100, 0).sort_values("y"))
    for network in (
        gl.GaussianNetwork(nx.Graph([("row_id", "y")])),
        gl.GaussianNetwork(kernels={"row_id": gl.kernels.Numeric()}),
    ):
        assert "row_id" in network.fit(frame).graph_
    assert "row_id" in fitted(gl.AdditiveRegressor(monotone={"row_id": 1}), frame).term_names_
    with pytest.warns(gl.DataWarning, match="left out 'row_id'"):
        network = gl.GaussianNetwork().fit(frame)
    assert network.impute(frame)["row_id"].equals(frame["row_id"])
    assert "row_id" not in gl.suggest_graph(frame[["row_id", "a", "y"]])


def visits(patients, seed, spell=np.asarray):
    """Five visits of each patient, whose outcome is a coin flip."""
    rng, patient = np.random.default_rng(seed), np.repeat(np.arange(patients), 5)
    columns = {
        "patient_id": spell(patient + 1000 * seed),
        "age": rng.uniform(30, 80, patients)[patient],
        "pulse": rng.normal(size=len(patient)),
        "y": rng.normal(size=patients)[patient] + 0.01 * rng.normal(size=len(patient)),
    }
    return pd.DataFrame(columns)


@pytest.mark.parametrize("spell", [np.asarray, lambda ids: [f"P{i}" for i in ids]])
@pytest.mark.parametrize(
    "model", [MODELS[0], gl.GaussianNetwork(), KNeighborsClassifier(1)], ids=named
)
def test_evaluate_keeps_a_subject_in_one_fold(model, spell):
    frame = visits(150, 0, np.asarray if isinstance(model, KNeighborsClassifier) else spell)
    frame["y"] = frame["y"] > 0
    with pytest.warns(gl.DataWarning, match="same 'patient_id'.*groups=False"):
        result = gl.evaluate(model, frame, "y", folds=3)
    assert result.scores["accuracy"].max() < 0.62
    assert "the rows of each 'patient_id' kept together" in str(result)
    by_patient = result.predictions.group_by(pl.Series(frame["patient_id"].tolist()))
    assert by_patient.agg(pl.col("fold").n_unique())["fold"].max() == 1


def test_evaluate_keeps_copies_in_one_fold_unless_told_not_to():
    frame = pd.concat([records(150, 0).dropna().drop(columns="ward")] * 3)
    frame["y"] = frame["c"] * 1000 % 2 > 1
    model = KNeighborsClassifier(1)
    assert gl.evaluate(model, frame, "y").scores["accuracy"].max() < 0.65
    assert gl.evaluate(model, frame, "y", groups=False).scores["accuracy"][0] > 0.9


@pytest.mark.filterwarnings("ignore:rows with the same")
@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize("model", [*MODELS[:5], gl.NetworkRegressor()], ids=named)
def test_a_new_subject_is_not_answered_with_a_known_ones_certainty(model, has_id):
    train, new = (visits(200, seed).iloc[:, 1 - has_id :] for seed in (1, 2))
    loss, honesty = judged(fitted(model, train), new)
    assert (
        (loss < 0.75 and honesty < 0.14)
        if is_classifier(model)
        else (loss < 1.15 and honesty > 0.8)
    )


def test_a_network_still_knows_the_subjects_that_it_has_met():
    frame = visits(200, 1)
    later = np.arange(len(frame)) % 5 == 4
    assert gl.GaussianNetwork().fit(frame[~later]).score(frame[later], "y") > 0.9


def test_a_long_tail_of_repeats_is_not_taken_for_the_peak_of_a_join():
    """Works in a catalogue come in series, which are too common to be anything but frequencies."""
    rng = np.random.default_rng(0)
    sizes = np.repeat([1, 2, 3, 4, 5], [2500, 40, 3, 13, 2])
    artists = [f"An artist named {code}" for code in rng.integers(400, size=len(sizes))]
    titles = ["[without any title]" if n > 1 else f"Study number {i}" for i, n in enumerate(sizes)]
    years = rng.integers(1990, 2013, len(sizes))
    works = pd.DataFrame({"artist": artists, "title": titles, "year": years})
    works = works.assign(width=rng.integers(20, 90, len(sizes))).loc[works.index.repeat(sizes)]
    assert find_copies(as_table(works), list(works)) is None
