import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import GammaRegressor, PoissonRegressor

import graphlearn as gl


def amounts(loss, n=1500, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 3))
    mean = 40 * np.exp(X @ [1.2, -0.7, 0])
    return X, rng.poisson(mean / 10) * 10.0 if loss == "poisson" else rng.gamma(3, mean / 3)


@pytest.mark.parametrize(
    ("loss", "glm"), [("poisson", PoissonRegressor), ("gamma", GammaRegressor)]
)
def test_a_log_linear_mean_is_found_as_by_a_glm(loss, glm, tmp_path):
    X, y = amounts(loss)
    model = gl.AdditiveRegressor(loss=loss).fit(X, y)
    predicted, scores = model.predict(X), model.decision_function(X)
    assert np.std(scores - np.log(glm(alpha=0).fit(X, y).predict(X))) < 0.08
    np.testing.assert_allclose(np.log(predicted), scores)
    np.testing.assert_allclose(model.contributions(X).sum(axis=1) + model.intercept_, scores)
    assert model.predict([[np.nan] * 3]) == pytest.approx(y.mean())
    gl.save(model, tmp_path / "m")
    np.testing.assert_array_equal(gl.load(tmp_path / "m").predict(X), predicted)
    rescaled = gl.AdditiveRegressor(loss=loss).fit(X, y / 1000).predict(X)
    np.testing.assert_allclose(rescaled * 1000, predicted, rtol=1e-3)


def test_squared_error_has_no_decision_function():
    assert not hasattr(gl.AdditiveRegressor(), "decision_function")


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        ("poisson", [-1, 2, 3], "at least 0.*from -1 to 3.*'squared_error'"),
        ("poisson", [0, 0, 0], "not all 0"),
        ("gamma", [0, 2, 3], "above 0.*loss='poisson'"),
        ("tweedie", [1, 2, 3], "one of 'squared_error', 'poisson', 'gamma'"),
    ],
)
def test_targets_that_the_law_cannot_give_are_refused(loss, y, message):
    with pytest.raises(ValueError, match=message):
        gl.AdditiveRegressor(loss=loss).fit({"x": [1, 2, 3]}, y)


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_a_constant_or_a_single_row_is_predicted(loss):
    for n in (1, 30):
        model = gl.AdditiveRegressor(loss=loss).fit({"x": np.arange(n)}, np.full(n, 7))
        np.testing.assert_allclose(model.predict_interval({"x": [3]}), 7)


def test_a_hidden_column_leaves_the_mean_in_place_and_the_terms_add_up():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    model = gl.AdditiveRegressor(loss="poisson").fit(X, rng.poisson(np.exp(X @ [1, 0.5])))
    hidden = X * [np.nan, 1]
    assert model.predict(hidden).mean() == pytest.approx(model.predict(X).mean(), rel=0.1)
    total = model.contributions(hidden).sum(axis=1) + model.intercept_
    np.testing.assert_allclose(total, model.decision_function(hidden), atol=1e-9)


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
@pytest.mark.parametrize("cells", ["flag", "label", "number", "twins"])
@pytest.mark.parametrize("share", [0, 0.2])
def test_an_amount_that_is_nothing_or_large_is_unbiased_with_and_without_a_gap(loss, cells, share):
    rng = np.random.default_rng(1)
    x, noise = rng.normal(size=(2, 1000))
    column = {"label": np.where(x > 0, "on", "off"), "number": x}.get(cells, 1.0 * (x > 0))
    X = pd.DataFrame({"a": column, "b": column if cells == "twins" else noise})
    mean = np.where(x > 0, 20, 0 if loss == "poisson" else 0.2)
    y = rng.poisson(mean) if loss == "poisson" else rng.gamma(8, mean / 8)
    model = gl.AdditiveRegressor(loss=loss).fit(X.mask(rng.random(X.shape) < share), y)
    assert model.predict(X)[x > 0.2].mean() == pytest.approx(20, rel=0.1)
    assert model.predict(X)[x < -0.2].mean() < 0.6
    hidden = X.assign(a=None, **{"b": None} if cells == "twins" else {})
    assert model.predict(hidden).mean() == pytest.approx(mean.mean(), rel=0.15)
    assert model.predict(X.assign(a=None)).mean() == pytest.approx(mean.mean(), rel=0.15)


@pytest.mark.filterwarnings("ignore::graphlearn.DataWarning")
@pytest.mark.parametrize("rows", [30, 60])
def test_a_few_large_counts_are_not_taken_for_an_exact_fit(rows):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(500, 4))
        y = rng.poisson(np.exp(1 + 1.3 * X[:rows, 0]))
        assert gl.AdditiveRegressor(loss="poisson").fit(X[:rows], y).predict(X).max() < 3 * y.max()
