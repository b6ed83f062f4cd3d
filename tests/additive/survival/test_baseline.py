import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import CensoredData, ecdf

import graphlearn as gl

TIMES = [1.0, 1.5, 2.5]


def kaplan_meier(y, times):
    return ecdf(CensoredData.right_censored(y["time"], ~y["event"])).sf.evaluate(times)


@pytest.mark.parametrize("paired", [True, False])
def test_new_subjects_survive_as_often_as_those_whom_the_model_has_fitted(paired):
    rng = np.random.default_rng(0)
    (drug, site), (u, v) = rng.integers(70, size=(2, 6000)), rng.normal(size=(2, 70, 3))
    X = pd.DataFrame({"drug": [f"d{k}" for k in drug], "site": [f"s{k}" for k in site]})
    risk = 0.7 * (u[drug, 0] + v[site, 0]) + 0.5 * paired * np.sum(u[drug, 1:] * v[site, 1:], 1)
    count = 2000 if paired else 600
    failure, end = rng.exponential(np.exp(-risk[:count])), rng.uniform(0.3, 4, count)
    y = {"time": np.minimum(failure, end), "event": failure < end}
    star = nx.star_graph(["death", *X])
    star.add_node("death", target=True)
    if paired:
        gl.add_hyperedge(star, ["death", "drug", "site"])
    curves = gl.AdditiveSurvival(star).fit(X[:count], y).predict_survival(X[count:], TIMES)
    assert curves.mean(axis=0) == pytest.approx(kaplan_meier(y, TIMES), abs=0.015)


def test_events_on_one_day_do_not_lower_the_curve_before_it():
    rng = np.random.default_rng(0)
    failure = np.ceil(rng.exponential(3000, 1000))
    failure = np.where(rng.random(1000) < 0.4, np.minimum(failure, 365), failure)
    y = {"time": np.minimum(failure, end := rng.integers(100, 900, 1000)), "event": failure <= end}
    X, days = {"age": rng.normal(size=1000)}, [340, 360, 365]
    curves = gl.AdditiveSurvival().fit(X, y).predict_survival(X, days)
    assert curves.mean(axis=0) == pytest.approx(kaplan_meier(y, days), abs=0.01)
