import dask.dataframe as dd
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn.networks import filled_copy


@pytest.fixture(scope="module")
def network(visits, relating):
    return gl.GaussianNetwork(relating(patient="group")).fit(visits())


def test_new_patients_learn_from_their_own_other_visits(network, visits):
    new = visits(60, seed=1, first=1000)
    errors = network.predict(new, "marker") - new["marker"]
    low, high = network.predict_interval(new, "marker").T
    # The best is 0.56 with the other four visits, and 2.06 without.
    assert errors.std() < 0.68
    assert 0.83 < np.mean((low <= new["marker"]) & (new["marker"] <= high)) < 0.97


def test_intervals_cover_for_new_patients_with_no_marker_at_all(visits, relating):
    network = gl.GaussianNetwork(relating(patient="group")).fit(visits(250))
    new = visits(300, seed=1, first=1000)
    low, high = network.predict_interval(new.drop(columns="marker"), "marker").T
    assert 0.8 < np.mean((low <= new["marker"]) & (new["marker"] <= high)) < 0.98


def test_a_single_record_of_a_known_patient_keeps_their_effect(network, visits):
    effects = (visits()["marker"] - visits()["dose"]).groupby(visits()["patient"]).mean()
    for patient in (effects.idxmin(), effects.idxmax()):
        predicted = network.predict([{"patient": patient, "dose": 0.0}], "marker")[0]
        assert predicted / effects[patient] > 0.6


def test_what_belongs_to_a_patient_is_copied_or_filled_once(network, visits):
    truth = visits(30, seed=2, first=1000)
    truth.loc[5:9, "height"] = 230.5
    never = truth["patient"].isin(["p1000", "p1002"]).to_numpy()
    hidden = never | (np.arange(len(truth)) % 5 > 1)
    X = truth.assign(sex=truth["sex"].mask(hidden), height=truth["height"].mask(hidden))
    filled, found = filled_copy(network, X, None, 0.9)
    pd.testing.assert_frame_equal(filled[~never], truth[~never])
    assert (filled.groupby("patient")[["sex", "height"]].nunique() == 1).all(axis=None)
    assert (found.confidence["sex"][hidden & ~never] == 1).all()
    assert (found.confidence["sex"][never] < 0.95).all()
    assert not np.diff(found.intervals["height"][hidden & ~never]).any()


def test_a_patient_is_copied_from_in_a_table_of_a_few_rows(relating):
    X = {
        "id": [1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3],
        "sex": ["f", None, "f", "f", "m", "m", "m", None, "f", "f", "f", "f"],
        "pulse": [61, 70, 66, 72, 64, 71, 60, 68, 69, 62, 73, 65],
    }
    filled = gl.GaussianNetwork(relating(id="group")).fit(X).impute(X)
    assert list(filled["sex"]) == [*"ffffmmmmffff"]


def test_audit_finds_a_visit_unlike_the_patients_others(network, visits):
    new = visits(40, seed=3, first=1000)
    row = new["marker"].idxmin()
    new.loc[row, "marker"] = 1.0
    assert network.audit(new)["marker"].argmax() == row


def test_crossed_groups_each_give_their_effect(relating):
    rng = np.random.default_rng(0)
    rater, item = rng.integers(30, size=(2, 2, 500)) + np.array([[0], [30]])
    score = rng.normal(size=60)[rater] + rng.normal(size=60)[item] + rng.normal(0, 0.3, (2, 500))
    old, new = ({"rater": rater[k], "item": item[k], "score": score[k]} for k in (0, 1))
    fitted = gl.GaussianNetwork(relating(rater="group", item="group")).fit(old)
    assert np.std(fitted.predict(new, "score") - score[1]) < 0.42


def test_vectors_and_objects_gain_from_their_group(relating):
    def make(seed):
        rng, own = np.random.default_rng(seed), np.arange(300) // 5
        words = [f"w{k}" for k in range(30)]
        liked = [rng.choice(words, 5, replace=False) for _ in range(60)]
        return {
            "user": 100 * seed + own,
            "spot": rng.normal(size=(60, 3))[own] + rng.normal(0, 0.3, (300, 3)),
            "note": [" ".join([*rng.choice(liked[k], 4, False), rng.choice(words)]) for k in own],
        }

    graph, new = relating(user="group"), make(1)
    fitted = gl.GaussianNetwork(graph).fit(make(0))
    assert np.std(fitted.predict(new, "spot") - new["spot"]) < 0.45
    best = fitted.rank(new, "note", candidates=new["note"], k=1).indices[:, 0]
    assert np.mean(best // 5 == np.arange(300) // 5) > 0.7


def test_a_repeating_id_is_inferred_and_a_useless_one_is_not(visits):
    X = visits()
    assert gl.GaussianNetwork().fit(X).graph_.nodes["patient"]["kind"] == "group"
    rng = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + rng.permutation(len(X))
    noise = X[["dose", "marker"]].assign(patient=rng.permutation(X["patient"]), date=days)
    graph = gl.GaussianNetwork().fit(noise).graph_
    assert [graph.nodes[name]["kind"] for name in ("patient", "date")] == ["label", "number"]


def test_a_useless_group_leaves_the_fills_as_they_are_without_it(relating):
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    y, hidden = np.sin(2 * x) + rng.normal(0, 0.2, 600), rng.random(600) < 0.3
    X = pd.DataFrame({"x": x, "y": np.where(hidden, np.nan, y)})
    wider = X.assign(site=rng.integers(60, size=600))
    alone = gl.GaussianNetwork().fit(X).impute(X)["y"]
    beside = gl.GaussianNetwork(relating(site="group")).fit(wider).impute(wider)["y"]
    assert np.std((beside - y)[hidden]) < 1.03 * np.std((alone - y)[hidden])


def test_a_useless_date_loses_its_relations_beside_many_columns_and_a_weak_trend_keeps_them():
    def is_kept(seed, trend):
        rng = np.random.default_rng(seed)
        X, day = pd.DataFrame(rng.normal(size=(400, 12))).add_prefix("x"), rng.permutation(400)
        X = X.assign(x0=X["x0"] + trend * day / 400, date=np.datetime64("2024-01-01") + day)
        return gl.GaussianNetwork().fit(X).contributions(X[:5], "x0")["date"].any()

    assert sum(is_kept(seed, 0) for seed in range(24)) <= 5
    assert all(is_kept(seed, 1.2) for seed in range(4))


def test_edges_to_a_group_change_nothing(visits):
    X, predictions = visits(30), []
    for edges in ([], [("patient", "marker")]):
        graph = nx.Graph([("dose", "marker")])
        graph.add_node("patient", kind="group")
        graph.add_edges_from(edges)
        fitted = gl.GaussianNetwork(graph).fit(X)
        predictions.append(fitted.predict(X, "marker"))
    np.testing.assert_allclose(*predictions)


def test_dask_relates_within_partitions_and_refuses_a_group_that_spans_two(network, visits):
    X = visits(40, seed=1, first=1000)
    halves = [network.predict(half, "marker") for half in (X[:100], X[100:])]
    lazy = network.predict(dd.from_pandas(X, npartitions=2), "marker")
    np.testing.assert_allclose(lazy.compute(), np.concatenate(halves))
    fitted = gl.GaussianNetwork(network.graph).fit(dd.from_pandas(visits(), npartitions=4))
    assert np.std(fitted.predict(X, "marker") - X["marker"]) < 0.7
    cut = dd.from_pandas(X, npartitions=3)
    for call in (network.impute, network.audit, gl.GaussianNetwork(network.graph).fit):
        with pytest.raises(ValueError, match=r"'p1013' of 'patient' .* X.shuffle\('patient'\)"):
            call(cut)
    assert len(network.impute(cut.shuffle("patient").persist()).compute()) == len(X)


@pytest.mark.parametrize("kind", [gl.MarginNetwork, gl.PerceptronNetwork])
def test_the_other_networks_take_a_group_and_refuse_a_time_by_name(kind, visits, relating):
    fitted = kind(relating(patient="group")).fit(visits(30))
    assert fitted.graph_.nodes["patient"]["kind"] == "group"
    with pytest.raises(ValueError, match=f"'dose' is of kind 'time', by which {kind.__name__}"):
        kind(relating(dose="time")).fit(visits(30))


def test_two_times_are_refused(visits, relating):
    with pytest.raises(ValueError, match=r"'height', 'dose'.* each declared as the time"):
        gl.GaussianNetwork(relating(height="time", dose="time")).fit(visits())


def test_a_time_that_is_text_is_refused_with_its_row(visits, relating):
    with pytest.raises(ValueError, match="column 'sex' must hold numbers, but row 0"):
        gl.GaussianNetwork(relating(sex="time")).fit(visits())


def test_a_slight_common_trend_is_followed_beside_large_differences_between_groups(relating):
    rng, (patient, day) = np.random.default_rng(0), np.divmod(np.arange(300), 6)
    weight = 70 + 12 * rng.normal(size=50)[patient] - 0.8 * day + rng.normal(0, 0.5, 300)
    hidden = (day == 5) & (patient % 2 == 0)
    X = pd.DataFrame({"patient": patient, "day": day, "weight": np.where(hidden, np.nan, weight)})
    filled = gl.GaussianNetwork(relating(patient="group", day="time")).fit(X).impute(X)
    assert np.sqrt(np.mean((filled["weight"] - weight)[hidden] ** 2)) < 0.8


def test_a_bound_or_one_patients_slip_stops_no_other_copy(network, visits):
    truth = visits(10, seed=2, first=1000)
    X = truth.assign(height=truth["height"].where(truth.index % 5 < 2))
    X.loc[1, "height"] += 10
    filled = network.impute(X, lower={"height": 0})
    assert filled["height"][5:].equals(truth["height"][5:])
