import networkx as nx
import numpy as np
import pytest

import graphlearn as gl
from graphlearn.records import as_column
from graphlearn.relations import stretches_of

PATIENT = np.repeat(np.arange(40), 4)


@pytest.mark.parametrize(
    ("other", "chief"),
    [(PATIENT // 5, "other"), (np.arange(160) % 2, "patient"), (0 * PATIENT, "patient")],
    ids=["nested", "crossed", "constant"],
)
def test_of_two_declared_groups_a_fit_keeps_whole_the_one_that_evaluate_does(other, chief):
    rng = np.random.default_rng(0)
    age = rng.normal(size=40)[PATIENT]
    X, y = {"age": age, "patient": PATIENT, "other": other}, age + rng.normal(size=40)[PATIENT]
    y += rng.normal(0, 0.5, 160)
    star = nx.Graph([("y", "age")])
    star.add_node("y", target=True)
    star.add_nodes_from(["patient", "other"], kind="group")
    given = gl.AdditiveRegressor().fit({"age": age}, y, groups=X[chief])
    assert gl.AdditiveRegressor(star).fit(X, y).predict(X) == pytest.approx(given.predict(X))


@pytest.mark.parametrize(("times", "shortest", "count"), [(500, 1, 50), (500, 40, 12), (80, 40, 8)])
def test_stretches_are_runs_of_time_of_like_length(times, shortest, count):
    time = np.random.default_rng(0).permutation(np.append(np.arange(times) ** 2.0, np.nan))
    *stretch, last = stretches_of(as_column(time, "t"), shortest).values[np.argsort(time)]
    sizes = np.unique(stretch, return_counts=True)[1]
    assert np.isnan(last)
    assert (np.diff(stretch) >= 0).all()
    assert len(sizes) == count
    assert np.ptp(sizes) <= 1
