"""`evaluate` on records that a group, a time or links relate."""

import datetime

import networkx as nx
import numpy as np
import pytest

import graphlearn as gl


def relating(**nodes):
    graph = nx.Graph()
    graph.add_nodes_from(
        (name, data if isinstance(data, dict) else {"kind": data}) for name, data in nodes.items()
    )
    return graph


def folds_of(result):
    return result.predictions["fold"].to_numpy()


def papers(n=240, informative=True):
    """Papers cite their own field, of which nothing else tells."""
    rng = np.random.default_rng(0)
    field = np.arange(n) % 2
    cited = [rng.choice(np.flatnonzero(field == own), 3) for own in field]
    return {
        "paper": [f"p{i}" for i in range(n)],
        "cites": [{f"p{i}" for i in some} for some in cited],
        "pages": rng.normal(size=n),
        "field": np.array(["law", "art"])[field if informative else rng.permutation(field)],
    }


LINKS = relating(cites={"kind": "links", "key": "paper"})


@pytest.mark.parametrize("adapter", [False, True])
def test_links_carry_the_training_records_labels_to_a_fold(adapter):
    network = gl.GaussianNetwork(LINKS)
    result = gl.evaluate(
        gl.NetworkClassifier(network) if adapter else network, papers(), "field", folds=2
    )
    ours, *rivals = result.scores["accuracy"]
    assert ours > 0.85
    assert max(rivals) < 0.62


def test_no_label_of_a_fold_reaches_its_answers(monkeypatch):
    X = papers(120)
    first = gl.evaluate(gl.GaussianNetwork(LINKS), X, "field", folds=2).predictions
    fold = first["fold"].to_numpy()
    monkeypatch.setattr("graphlearn.evaluation._folds.deal", lambda *_: fold)
    X["field"][fold == 0] = X["field"][fold == 0][::-1]
    second = gl.evaluate(gl.GaussianNetwork(LINKS), X, "field", folds=2).predictions
    for column in ("probability_art", "prediction"):
        assert first.filter(fold=0)[column].equals(second.filter(fold=0)[column])


def visits(patients=40):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(patients), 5)
    level = rng.normal(size=patients)[patient] + 0.2 * rng.normal(size=len(patient))
    return {
        "who": patient,
        "ward": patient // 4,
        "shift": np.tile(range(5), patients),
        "x": rng.normal(size=len(patient)),
        "level": level,
    }


def test_a_declared_group_deals_the_folds_unless_rows_are_to_be_dealt_apart():
    X, network = (
        {k: visits()[k] for k in ("who", "x", "level")},
        gl.GaussianNetwork(relating(who="group")),
    )
    whole, apart = (gl.evaluate(network, X, "level", groups=g, folds=2) for g in (None, False))
    assert not np.ptp(folds_of(whole).reshape(-1, 5), axis=1).any()
    assert "each 'who' kept together" in str(whole)
    assert whole.scores["r2"][0] < 0.1
    assert apart.scores["r2"][0] > 0.7


def test_of_nested_groups_the_outer_deals_and_of_crossed_ones_the_finer():
    network = gl.GaussianNetwork(relating(shift="group", who="group", ward="group"))
    folds = folds_of(gl.evaluate(network, visits(), "level", folds=2))
    assert not np.ptp(folds.reshape(-1, 20), axis=1).any()


def series(n=300):
    rng = np.random.default_rng(0)
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(day) for day in range(n)]
    return {"on": days, "x": rng.normal(size=n), "flow": np.cumsum(rng.normal(size=n))}


@pytest.mark.parametrize(
    "model",
    [gl.GaussianNetwork(relating(on="time")), gl.AdditiveRegressor()],
    ids=["declared", "found"],
)
def test_a_series_is_dealt_in_stretches(model):
    result = gl.evaluate(model, series(), "flow", folds=3)
    assert not np.ptp(folds_of(result).reshape(-1, 6), axis=1).any()
    assert "stretches of 'on'" in str(result)
    assert result.scores["r2"][0] > 0.7


def test_dates_that_many_rows_share_are_no_series():
    X = series(750) | {"on": series(250)["on"] * 3}
    X["flow"] = X["x"] + np.random.default_rng(1).normal(size=750)
    assert "together" not in str(
        gl.evaluate(gl.AdditiveRegressor(interactions=0), X, "flow", folds=2)
    )


def test_the_rivals_do_not_take_a_new_group_for_one_that_came_only_once():
    X = {name: visits()[name] for name in ("who", "x", "level")}
    X["who"][:10], X["level"][:10] = np.arange(100, 110), 5 + X["level"][:10]
    errors = gl.evaluate(gl.MarginNetwork(relating(who="group")), X, "level", folds=2).scores[
        "rmse"
    ]
    assert max(errors[2:]) < 1.15 * errors[1]


def test_links_alone_may_predict_and_a_group_may_be_the_target():
    X = {name: cells for name, cells in papers(120).items() if name != "pages"}
    assert gl.evaluate(gl.GaussianNetwork(LINKS), X, "field", folds=2).scores["accuracy"][0] > 0.8
    X = {name: visits(6)[name] for name in ("who", "level")}
    assert "together" not in str(
        gl.evaluate(gl.GaussianNetwork(relating(who="group")), X, "who", folds=2)
    )
