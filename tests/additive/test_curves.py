import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import graphlearn as gl

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "dose": rng.uniform(0, 6, 400),
        "arm": rng.choice(["a", "b", "c"], 400),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 400), "D"),
    }
)
y = np.sin(X["dose"]) + (X["arm"] == "b") + 0.3 * rng.normal(size=400)


def test_effects_hold_the_true_curve_over_the_training_range():
    model = gl.AdditiveRegressor().fit(X, y)
    effects = model.effects("dose")
    assert effects.columns == ["value", "effect", "standard_error"]
    value, effect, error = effects.to_numpy().T
    assert (value[0], value[-1]) == (X["dose"].min(), X["dose"].max())
    assert abs(np.interp(X["dose"], value, effect).mean()) < 0.005
    assert np.mean(np.abs(effect - np.sin(value) + np.sin(X["dose"]).mean()) < 1.96 * error) > 0.9
    assert error.mean() < 0.08
    assert model.effects("arm").sort("effect")["value"][-1] == "b"
    assert model.effects("day")["value"].min() >= datetime.datetime(2020, 1, 1)


def test_each_of_several_classes_has_its_rows():
    effects = gl.AdditiveClassifier().fit(X, pd.cut(y, 3, labels=[*"xyz"])).effects("arm")
    assert effects.shape == (9, 4)
    assert effects.filter(pl.col("value") == "b").sort("effect")["class"][-1] == "z"


def test_an_svm_has_effects_without_errors():
    effects = gl.AdditiveLSSVC().fit(X, y > 0.3).effects("arm")
    assert effects["standard_error"].null_count() == 3
    assert effects.sort("effect")["value"][-1] == "b"


def test_other_terms_are_refused():
    model = gl.AdditiveRegressor(interactions=[("dose", "arm")]).fit(X, y)
    with pytest.raises(ValueError, match="Use contributions"):
        model.effects("dose*arm")
    with pytest.raises(ValueError, match="Did you mean 'dose'"):
        model.effects("Dose")


@pytest.mark.parametrize("size", [0, 0.2, 1])
def test_a_treatments_error_is_that_of_least_squares(size):
    arm, noise = np.arange(400) % 2, np.random.default_rng(1).normal(size=400)
    model = gl.AdditiveRegressor().fit({"arm": arm, "dose": X["dose"]}, size * arm + noise)
    np.testing.assert_allclose(model.effects("arm")["standard_error"], 1 / 20, rtol=0.15)


def test_every_level_has_its_effect():
    level = [f"L{i % 200}" for i in range(1000)]
    model = gl.AdditiveRegressor().fit(
        {"level": level}, np.random.default_rng(0).normal(size=1000) + np.arange(1000) % 2
    )
    effects = model.effects("level")
    own = model.contributions({"level": effects["value"]})[:, 0]
    assert len(effects) == 200
    np.testing.assert_allclose(effects["effect"], own, atol=0.01)


def test_a_treatments_band_covers_its_effect_on_counts():
    covered = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        (a, b), arm = rng.uniform(-2.5, 2.5, (2, 400)), np.arange(400) % 2
        counts = rng.poisson(np.exp(np.abs(a) + np.sin(b) + 0.2 * arm - 1))
        model = gl.AdditiveRegressor(loss="poisson").fit({"a": a, "b": b, "arm": arm}, counts)
        _, effect, error = model.effects("arm").row(1)
        covered.append(abs(effect - 0.1) < 1.96 * error)
    assert sum(covered) >= 7
