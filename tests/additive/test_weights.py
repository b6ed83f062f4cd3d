import numpy as np
import pandas as pd
import pytest

import graphlearn as gl


def test_intervals_cover_the_weighted_population():
    rng = np.random.default_rng(0)
    X, rare = rng.normal(size=(8000, 3)), rng.random(8000) < 0.1
    y, weight = X[:, 0] + np.where(rare, 3, 1) * rng.normal(size=8000), np.where(rare, 15, 1)
    model = gl.AdditiveRegressor().fit(X[:2500], y[:2500], weight[:2500])
    low, high = model.predict_interval(X[2500:]).T
    covered = (low <= y[2500:]) & (y[2500:] <= high)
    assert np.average(covered, weights=weight[2500:]) == pytest.approx(0.9, abs=0.04)


def test_the_scale_of_the_weights_does_not_reach_the_deep_term():
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(200, 3)), rng.uniform(1, 3, 200)
    small, large = (
        gl.AdditiveRegressor(interactions="deep").fit(X, X.prod(axis=1), weight * factor).predict(X)
        for factor in (2.0**-20, 2.0**20)
    )
    np.testing.assert_allclose(small, large, atol=1e-3)


COUNTS = pd.DataFrame({"arm": [*"aabb"], "ill": [1, 0, 1, 0], "n": [80, 920, 300, 700]})


@pytest.mark.parametrize("factor", [1, 10**6])
def test_a_table_of_counts_gives_its_rates(factor):
    X, y, counts = COUNTS[["arm"]], COUNTS["ill"], COUNTS["n"] * factor
    risks = gl.AdditiveClassifier().fit(X, y, counts).predict_proba(X)[::2, 1]
    np.testing.assert_allclose(risks, [0.08, 0.3], atol=0.005)
    means = gl.AdditiveRegressor().fit(X, y, counts).predict(X)[::2]
    np.testing.assert_allclose(means, [0.08, 0.3], atol=0.005)


@pytest.mark.parametrize("kind", [gl.AdditiveClassifier, gl.AdditiveLSSVC])
def test_a_table_of_counts_is_fitted_as_its_cases(kind):
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.integers(4, size=(3000, 4)), columns=[*"abcd"])
    cases["y"] = rng.random(3000) < 0.05 + 0.1 * cases["a"]
    table = cases.value_counts().reset_index(name="n")
    X = table[[*"abcd"]]
    counted = kind().fit(X, table["y"], table["n"]).predict_proba(X)
    listed = kind().fit(cases[[*"abcd"]], cases["y"]).predict_proba(X)
    assert np.abs(counted - listed).mean() < 0.005


def test_a_table_of_counts_may_be_a_dask_frame():
    frame = pytest.importorskip("dask.dataframe").from_pandas(COUNTS, npartitions=2)
    model = gl.AdditiveClassifier().fit(frame[["arm"]], frame["ill"], frame["n"])
    assert model.predict_proba({"arm": ["a"]})[0, 1] == pytest.approx(0.08, abs=0.005)


def test_a_table_of_shares_is_refused():
    with pytest.raises(ValueError, match="each cell's count"):
        gl.AdditiveClassifier().fit(COUNTS[["arm"]], COUNTS["ill"], COUNTS["n"] / 2000)


def test_whole_survey_weights_are_no_counts():
    rng = np.random.default_rng(0)
    X, y, weight = rng.integers(3, size=(60, 2)), rng.random(60) < 0.5, rng.integers(500, 900, 60)
    whole, scaled = (gl.AdditiveClassifier().fit(X, y, w) for w in (weight, weight / 777))
    np.testing.assert_allclose(whole.predict_proba(X), scaled.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        gl.AdditiveRegressor(),
        gl.AdditiveRegressor(loss="poisson"),
        gl.AdditiveClassifier(),
        gl.AdditiveSVC(),
        gl.AdditiveLSSVC(),
    ],
    ids=repr,
)
def test_one_huge_weight_leaves_the_answers_finite(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y, weight = 1 + (X[:, 0] > 0), np.append(1e12, np.ones(199))
    X[rng.random(X.shape) < 0.1] = np.nan
    model.fit(X, y, weight)
    ask = getattr(model, "predict_proba", None) or model.predict_interval
    assert np.isfinite(ask(X)).all()
