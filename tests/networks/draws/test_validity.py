"""Designs in which a short chain of donors goes wrong, each against the analysis that is right."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import graphlearn as gl


def slopes(copies, outcome, *inputs):
    fits = [sm.OLS(copy[outcome], sm.add_constant(copy[[*inputs]])).fit() for copy in copies]
    return np.array([fit.params[inputs[0]] for fit in fits])


def draws(X, n_draws, graph=None):
    return gl.GaussianNetwork(graph).fit(X).sample(X, n_draws=n_draws)


def weak_pair(together):
    correlations, rows = [[1, 0.9, 0.9], [0.9, 1, 0.7], [0.9, 0.7, 1]], np.arange(500)
    x, a, b = np.random.default_rng(0).multivariate_normal(np.zeros(3), correlations, 500).T
    a[rows < 250 - together / 2] = b[rows >= 250 + together / 2] = np.nan
    return pd.DataFrame({"x": x, "a": a, "b": b})


def test_a_relation_that_few_rows_show_is_as_uncertain_as_they_leave_it():
    X = weak_pair(50)
    held = sm.OLS(X.a, sm.add_constant(X[["b", "x"]]), missing="drop").fit()
    found = slopes(draws(X, 20), "a", "b", "x")
    assert found.mean() == pytest.approx(held.params.b, abs=held.bse.b)
    assert 0.5 < found.std() / held.bse.b < 1.3


def test_a_relation_that_no_row_shows_is_left_open_and_named():
    with pytest.warns(gl.DataWarning, match="no row holds both 'a' and 'b'"):
        found = slopes(draws(weak_pair(0), 12), "a", "b", "x")
    assert found.min() < -0.4
    assert found.max() > 0.4


@pytest.mark.parametrize(
    ("measured", "analysed"),
    [(np.positive, np.positive), (np.exp, np.log), (lambda y: y.clip(-1), np.positive)],
    ids=["plain", "skewed", "floor"],
)
def test_draws_leave_the_observed_range_where_the_regression_does(measured, analysed):
    z, noise = (rng := np.random.default_rng(0)).standard_normal((2, 1500))
    whole = pd.DataFrame({"z": z, "y": measured(0.9 * z + 0.3 * noise)})
    X = whole.assign(y=whole.y.mask(rng.random(1500) < expit(3.5 * z)))
    copies = draws(X, 4)
    assert min(copy.y.max() for copy in copies) > X.y.max()
    found = slopes([t.assign(y=analysed(t.y)) for t in (whole, *copies)], "y", "z")
    assert found[1:].mean() == pytest.approx(found[0], abs=0.04)
    assert all(copy.y.min() >= measured(np.array(-np.inf)) for copy in copies)


def test_few_values_give_the_posterior_of_their_regression():
    x, noise = np.random.default_rng(0).standard_normal((2, 200))
    X = pd.DataFrame({"x": x, "y": np.where(np.arange(200) < 30, 0.8 * x + 0.6 * noise, np.nan)})
    held = sm.OLS(X.y, sm.add_constant(X.x), missing="drop").fit()
    found = slopes(draws(X, 60), "y", "x")
    assert found.mean() == pytest.approx(held.params.x, abs=0.04)
    assert found.std() == pytest.approx(held.bse.x, rel=0.25)


def test_draws_keep_the_precision_and_the_real_ends_of_a_column():
    z, *noise = (rng := np.random.default_rng(0)).standard_normal((5, 200))
    whole = pd.DataFrame(
        {
            "dose": (np.exp(z + noise[0] / 2) * 4).round().clip(1) / 4,
            "score": (90 + 10 * z + 5 * noise[1]).round(1).clip(max=100),
            "rating": (3 + z + noise[2] / 2).round().clip(1, 5),
            "code": 10.0 ** np.digitize(z + noise[3], [-1, 0, 1]),
        }
    )
    (copy,) = draws(whole.mask(rng.random(whole.shape) < 0.3).assign(z=z), 1)
    assert (copy.dose % 0.25 == 0).all()
    assert copy.dose.min() > 0
    assert copy.score.equals(copy.score.round(1).clip(upper=100))
    assert set(copy.rating) == {1, 2, 3, 4, 5}
    assert set(copy.code) == {1, 10, 100, 1000}


def test_a_chain_that_still_drifts_says_so(monkeypatch):
    monkeypatch.setattr("graphlearn.imputation.chain._chain._STAGES", (2, 2))
    x, z, noise = (rng := np.random.default_rng(0)).standard_normal((3, 2000))
    X = pd.DataFrame({"x": x, "z": z}).mask(rng.random((2000, 2)) < 0.6).assign(y=x * z + noise / 3)
    with pytest.warns(gl.DataWarning, match="had not settled after 4 sweeps"):
        draws(X, 1)


def follow_up(n):
    x, z = (rng := np.random.default_rng(0)).standard_normal((2, n))
    death, lost = rng.exponential(np.exp(-x - z / 2)), rng.exponential(2, n)
    whole = pd.DataFrame({"x": x, "z": z, "days": np.fmin(death, lost), "died": death < lost})
    graph = nx.complete_graph(["x", "z", "death"])
    graph.add_node("death", kind="survival", columns=["days", "died"])
    return whole, graph


@pytest.mark.parametrize("is_label", [False, True])
def test_draws_for_a_survival_class_keep_the_hazard_ratio(is_label):
    whole, graph = follow_up(1500)
    whole = whole.assign(x=(whole.x > 0) * 1.0) if is_label else whole
    copies = draws(whole.assign(x=whole.x.mask(whole.index % 5 < 2)), 3, graph)
    truth, *found = (
        sm.PHReg(t.days, t[["x", "z"]], t.died).fit().params[0] for t in (whole, *copies)
    )
    assert np.mean(found) == pytest.approx(truth, rel=0.06)


def test_a_survival_class_is_drawn_too_but_not_predicted(tmp_path):
    whole, graph = follow_up(150)
    X = whole.astype({"died": "boolean"}).mask(np.random.default_rng(0).random(whole.shape) < 0.1)
    gl.save(gl.GaussianNetwork(graph).fit(X), tmp_path / "model")
    network = gl.load(tmp_path / "model")
    assert network.graph_.nodes["death"]["kind"] == "survival"
    (copy,) = network.sample(X, n_draws=1)
    assert copy.notna().all(axis=None)
    assert copy.dtypes.equals(X.dtypes)
    assert copy.days.min() > 0
    with pytest.raises(ValueError, match="AdditiveSurvival"):
        network.predict(X, "death")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"died": lambda t: t.died + 1}, "1 or True for an event"),
        ({"days": lambda t: t.days - 1}, "times of 0 or more"),
        ({"died": 0}, "shows no event"),
    ],
)
def test_a_follow_up_that_no_hazard_fits_is_refused(change, message):
    whole, graph = follow_up(60)
    with pytest.raises(ValueError, match=message):
        draws(whole.assign(x=whole.x.shift(), **change), 1, graph)


@pytest.mark.parametrize(("level", "slope"), [(0, 0.5), (5, 1.5)], ids=["normal y", "skewed y"])
def test_a_skewed_predictor_keeps_its_slope(level, slope):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 0.7, 3000)
    whole = pd.DataFrame({"x": x, "y": rng.normal(level + slope * x)})
    X = whole.assign(x=whole.x.mask(rng.random(3000) < expit(3 * whole.y.rank(pct=True) - 2.5)))
    found = slopes([whole, *draws(X, 4)], "y", "x")
    assert found[1:].mean() == pytest.approx(found[0], rel=0.05)


def test_a_count_beyond_the_observed_range_keeps_its_rate():
    rng = np.random.default_rng(0)
    z = rng.standard_normal(3000)
    whole = pd.DataFrame({"z": z, "y": rng.poisson(np.exp(1.5 + 0.4 * z))})
    X = whole.assign(y=whole.y.mask(rng.random(3000) < expit(3.5 * z)))
    fits = [sm.Poisson(t.y, sm.add_constant(t.z)).fit(disp=0) for t in draws(X, 4)]
    assert np.mean([fit.params.z for fit in fits]) == pytest.approx(0.4, abs=0.04)


def test_a_count_that_is_mostly_zero_keeps_its_zeros_and_its_range():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 600))
    whole = pd.DataFrame({"x": x, "z": z, "y": np.where(z > 0.8, rng.integers(20, 90, 600), 0)})
    hidden = rng.random(600) < expit(0.7 * x - 1)
    drawn = np.array([t.y[hidden] for t in draws(whole.assign(y=whole.y.mask(hidden)), 4)])
    assert np.mean(drawn == 0) == pytest.approx(np.mean(whole.y[hidden] == 0), abs=0.03)
    assert drawn.max() < 1.5 * whole.y.max()
