import datetime

import networkx as nx
import numpy as np
import pytest

import graphlearn as gl


def without(X, *names):
    return {name: cells for name, cells in X.items() if name not in names}


def test_a_contribution_is_the_answer_less_that_without_the_class(make, flowers):
    network, new = make(max_rank=8).fit(flowers(90)), flowers(9, seed=1)
    new["colour"][:3] = None
    chances = network.predict_proba(new, "kind")
    found, chosen = network.contributions(new, "kind"), (np.arange(9), chances.argmax(axis=1))
    assert list(found) == list(without(new, "kind"))
    assert not found["colour"][:3].any()
    for name, effect in found.items():
        rest = network.predict_proba(without(new, name), "kind")
        np.testing.assert_allclose(effect, (chances - rest)[chosen], atol=1e-9)
    # A count's predictions are rounded, and its contributions are not.
    assert (network.contributions(new, "petals")["kind"] % 1).any()
    for target, rounding in [("height", 1e-9), ("petals", 1)]:
        for name, effect in network.contributions(new, target).items():
            lost = network.predict(new, target) - network.predict(without(new, name), target)
            np.testing.assert_allclose(effect, lost, atol=rounding)


@pytest.mark.parametrize(
    ("early", "late", "days"),
    [
        (datetime.date(2020, 1, 1), datetime.date(2020, 1, 21), 10),
        (datetime.time(6), datetime.time(18), 0.25),
    ],
)
def test_a_time_counts_in_days(early, late, days):
    graph = nx.path_graph(["shift", "when"])
    graph.add_node("when", kind="number")
    X = {"shift": ["early", "late"] * 30, "when": [early, late] * 30}
    found = gl.GaussianNetwork(graph).fit(X).contributions(X, "when")
    np.testing.assert_allclose(found["shift"][:2], [-days, days], rtol=0.11)


def test_a_column_that_two_classes_read_is_hidden_from_both():
    a, b, noise = np.random.default_rng(0).standard_normal((3, 80))
    graph = nx.star_graph(["y", "a", "both"])
    graph.add_node("both", columns=["a", "b"])
    network = gl.GaussianNetwork(graph, max_rank=8).fit(X := {"a": a, "b": b, "y": a + noise})
    lost = network.predict(X, "y") - network.predict(without(X, "a"), "y")
    np.testing.assert_allclose(network.contributions(X, "y")["a"], lost, atol=1e-9)


@pytest.mark.parametrize("target", ["shape", "name"])
def test_other_kinds_are_refused(flowers, target):
    network = gl.GaussianNetwork(max_rank=2).fit(flowers(30))
    with pytest.raises(ValueError, match=f"'label' or 'number', but '{target}'"):
        network.contributions(flowers(2), target)


def test_without_its_id_a_known_subject_counts_as_a_new_one():
    rng, patient = np.random.default_rng(1), np.repeat(np.arange(200), 5)
    X = {
        "patient_id": patient,
        "age": rng.uniform(30, 80, 200)[patient],
        "y": rng.normal(size=200)[patient] + 0.01 * rng.normal(size=1000),
    }
    network = gl.GaussianNetwork().fit(X)
    for ids in (patient[:20], patient[:20] + 1000):
        asked = {"patient_id": ids, "age": X["age"][:20]}
        lost = network.predict(asked, "y") - network.predict(without(asked, "patient_id"), "y")
        np.testing.assert_allclose(network.contributions(asked, "y")["patient_id"], lost, atol=1e-9)
