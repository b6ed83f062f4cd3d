"""Numbers at and beyond the edges of training, in both families of model."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

import graphlearn as gl

KINDS = [gl.AdditiveRegressor, gl.GaussianNetwork, gl.MarginNetwork]


def fitted(kind, X, y):
    """The model's ``predict`` and ``predict_interval``."""
    if kind is gl.AdditiveRegressor:
        model = kind().fit(X, y)
        return model.predict, model.predict_interval
    model = kind().fit(X.assign(y=np.asarray(y, float)))
    return lambda X: model.predict(X, "y"), lambda X: model.predict_interval(X, "y")


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize(
    "truth", [lambda X: 2 * X.x, lambda X: X.x**2, lambda X: 2 * X.x * X.sign], ids=[*"123"]
)
def test_intervals_widen_beyond_the_range_and_hold_the_trend(kind, truth):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(0, 10, 300), "idle": rng.normal(size=300)})
    X["sign"] = rng.choice([0.5, 1], 300)
    _, interval = fitted(kind, X, truth(X) + rng.normal(size=300))
    asked = pd.DataFrame({"x": [11, 15, 20, -5, 5], "idle": 0.0, "sign": 1.0})
    low, high = interval(asked).T
    assert ((low <= truth(asked)) & (truth(asked) <= high))[:4].all()
    assert (np.diff((high - low)[:3]) > 0).all()
    assert np.diff(interval(asked[4:].assign(idle=4.0)))[0, 0] < 2.5 * (high - low)[4]


@pytest.mark.parametrize("settings", [{"loss": "poisson"}, {"components": "joint"}], ids=str)
def test_they_widen_under_a_log_link_and_for_a_vector(settings, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (400, 2))
    gl.save(gl.AdditiveRegressor(**settings).fit(X, rng.poisson(20 + 5 * X[:, 0])), tmp_path / "m")
    near, far = gl.load(tmp_path / "m").predict_interval([[15, 5], [1e300, 5]])
    assert near[0] < 95 < near[1] < far[1] < np.inf


def test_a_wild_input_in_training_does_not_stretch_the_range():
    x, noise = np.random.default_rng(0).uniform(0, 10, (2, 300))
    model = gl.AdditiveRegressor().fit({"x": np.append(99999, x[1:])}, 2 * x + noise / 5)
    assert model.predict_interval({"x": [15]})[0, 1] > 31


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("target", ["ratings", "counts", "censored"])
def test_answers_stop_where_values_pile_up(kind, target):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 3)), columns=[*"abc"])
    score = X.a + 0.7 * X.b
    y, low, high = {
        "ratings": (np.round(3 + score + X.c / 9).clip(1, 5), 1, 5),
        "counts": (rng.poisson(np.exp(score)), 0, np.inf),
        "censored": (np.minimum(score + rng.normal(size=1500) / 3, 0.5), -np.inf, 0.5),
    }[target]
    for ask in fitted(kind, X[:300], y[:300]):
        assert low <= ask(X).min() < ask(X).max() <= high


def test_contributions_add_up_to_the_score_before_it_is_clipped():
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = gl.AdditiveRegressor(interactions=0).fit(X, np.round(3 + X.sum(axis=1)).clip(1, 5))
    scores = model.contributions(X).sum(axis=1) + model.intercept_
    assert scores.max() > 5
    np.testing.assert_allclose(scores.clip(1, 5), model.predict(X))


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize("count", [1, 8])
def test_wild_targets_spoil_no_other_row(kind, count):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 2)), columns=[*"ab"])
    y = X.a + 0.44 * rng.normal(size=500)
    noticed = pytest.warns(gl.DataWarning, match="row 7 has 99,?999")
    with noticed if kind is gl.AdditiveRegressor else nullcontext():
        predict, _ = fitted(kind, X, y.mask((y.index >= 7) & (y.index < 7 + count), 99999))
    assert np.std(predict(X) - X.a) < 0.15


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "gamma"])
def test_a_wild_target_outside_the_sample_of_a_dask_frame_is_fenced(loss, monkeypatch):
    monkeypatch.setattr("graphlearn.additive.gam._sampling.SAMPLE_ROWS", 200)
    x, noise = np.random.default_rng(0).uniform(1, 5, (2, 3000))
    table = pd.DataFrame({"x": x, "y": np.where(np.arange(3000) == 2500, 1e7, x + noise)})
    frame = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=3)
    with pytest.warns(gl.DataWarning, match="lie close together"):
        model = gl.AdditiveRegressor(loss=loss).fit(frame[["x"]], frame["y"])
    assert np.abs(model.predict(table[["x"]]) - x - 3).mean() < 0.15


def test_far_targets_that_a_column_singles_out_are_learned():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=500), "surgery": np.arange(500) % 70 == 0})
    y = X.x + 1000 * X.surgery + rng.normal(size=500)
    assert gl.AdditiveRegressor().fit(X, y).score(X, y) > 0.999


def test_a_far_idle_column_does_not_hide_the_trend_of_another():
    X = np.random.default_rng(0).uniform(0, 10, (300, 2))
    model = gl.AdditiveRegressor(interactions=0).fit(X, 2 * X[:, 0])
    assert model.predict_interval([[15, 1e4]])[0, 1] > 30
