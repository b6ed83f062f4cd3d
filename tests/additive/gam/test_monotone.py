import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn.additive.gam import _sampling

pytestmark = pytest.mark.filterwarnings("ignore:.*Check its direction")


def table(n=600, seed=0):
    rng = np.random.default_rng(seed)
    dose, z = rng.uniform(-2, 2, (2, n))
    ward = np.where(dose + rng.normal(size=n) > 0, "north", "south")
    X = pd.DataFrame({"dose": dose, "z": z, "ward": ward, "old": rng.random(n) < 0.5})
    X.loc[rng.random(n) < 0.1, "dose"] = np.nan
    return X, dose + np.sin(4 * dose) + dose * z - 3 * (ward == "north") + rng.normal(size=n)


def sweeps(predict, X):
    """Predictions along the dose for some rows, which may lack a cell or have an unknown ward."""
    rows = X.dropna()[:20].copy()
    rows.iloc[0, 2] = "east"
    rows.iloc[1:6, 2] = None
    rows.iloc[4:9, 1] = np.nan
    doses = np.linspace(-3, 3, 80)
    grid = rows.loc[rows.index.repeat(len(doses))].assign(dose=np.tile(doses, len(rows)))
    return np.diff(predict(grid).reshape(len(rows), -1))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("interactions", ["auto", "deep"])
@pytest.mark.parametrize("kind", ["squared_error", "poisson", "classes"])
def test_no_row_goes_the_wrong_way(kind, interactions, direction):
    (X, y), settings = table(), {"monotone": {"dose": direction}, "interactions": interactions}
    if kind == "classes":
        model = gl.AdditiveClassifier(**settings).fit(X, y > -1)
        steps = sweeps(lambda rows: model.predict_proba(rows)[:, 1], X)
    else:
        steps = sweeps(gl.AdditiveRegressor(loss=kind, **settings).fit(X, y - y.min()).predict, X)
    assert (direction * steps).min() > -1e-9
    assert direction < 0 or steps.sum(axis=1).min() > 0.05


@pytest.mark.parametrize("share", [0, 0.3])
def test_a_monotone_column_does_not_act_through_a_gap(share):
    rng = np.random.default_rng(0)
    age, dose, other = rng.normal(size=(3, 800))
    weight = age + 0.4 * other
    y = 0.3 * age - 2 * weight - dose + 0.3 * rng.normal(size=800)
    X = pd.DataFrame({"age": age, "weight": weight, "dose": dose + age}).mask(
        rng.random((800, 3)) < share
    )
    model = gl.AdditiveRegressor(monotone={"age": 1, "dose": -1}).fit(X, y)
    for doses in (0.0, np.nan):
        rows = pd.DataFrame({"age": np.linspace(-3, 3, 50), "weight": np.nan, "dose": doses})
        assert np.diff(model.predict(rows)).min() > -1e-9
    low, high = model.predict_interval(X.assign(weight=np.nan)).T
    assert np.mean((low <= y) & (y <= high)) > 0.82


def test_a_free_fit_does_go_both_ways():
    X, y = table()
    assert sweeps(gl.AdditiveRegressor().fit(X, y).predict, X).min() < -0.05


def test_it_holds_past_the_sample_and_in_the_effects(monkeypatch):
    monkeypatch.setattr(_sampling, "SAMPLE_ROWS", 1000)
    monkeypatch.setattr(_sampling, "_LEAST_SAMPLE_ROWS", 1000)
    X, y = table(3000)
    model = gl.AdditiveRegressor(monotone={"dose": 1, "old": -1, "z": 0}).fit(X, y + X["old"])
    assert sweeps(model.predict, X).min() > -1e-9
    assert np.diff(model.effects("dose")["effect"]).min() > -1e-9
    assert np.ptp(model.effects("old")["effect"].to_numpy()) < 1e-9


def test_a_like_column_takes_over_what_a_held_one_may_not_say():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    X = {"x": x, "twin": x + 0.2 * rng.normal(size=500)}
    with pytest.warns(gl.DataWarning, match="only fall with 'x'"):
        assert gl.AdditiveRegressor(monotone={"x": -1}).fit(X, x).score(X, x) > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotone": {"doze": 1}}, "Did you mean 'dose'"),
        ({"monotone": {"dose": "up"}}, "1 to rise"),
        ({"monotone": {"ward": 1}}, "'ward' to be a number"),
        ({"monotone": {"dose": 1}, "interactions": [("dose", "z")]}, "in no interaction"),
        ({"monotone": {"dose": 1}, "components": [["dose", "z"]]}, "to be a number"),
    ],
)
def test_what_cannot_be_held_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        gl.AdditiveRegressor(**settings).fit(*table(60))


def test_three_classes_have_no_direction():
    with pytest.raises(ValueError, match="two classes, but the target has 3"):
        gl.AdditiveClassifier(monotone={"dose": 1}).fit(table(60)[0], np.arange(60) % 3)


@pytest.mark.parametrize("order", [["low", "high"], ["high", "low"]])
def test_a_direction_speaks_of_the_last_level_of_a_declared_order(order):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    y = pd.Categorical.from_codes((x + 0.3 * noise > 0).astype(int), order, ordered=True)
    assert gl.AdditiveClassifier(monotone={"x": 1}).fit({"x": x}, y).score({"x": x}, y) > 0.85
