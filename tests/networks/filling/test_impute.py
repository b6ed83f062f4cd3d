import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn.networks import filled_copy


def test_impute_fills_what_predict_answers(make, flowers):
    train, new = flowers(200), flowers(50, seed=1)
    network, shown = make(max_rank=8).fit(train), {"colour": new["colour"], "shape": new["shape"]}
    filled = network.impute(shown, min_confidence=0)
    for name in ("kind", "name", "petals"):
        assert filled[name] == network.predict(shown, name).tolist()
    lowest, highest = train["height"].min(), train["height"].max()
    np.testing.assert_allclose(
        filled["height"], network.predict(shown, "height").clip(lowest, highest)
    )


@pytest.mark.parametrize("columns", [5, 24])
def test_a_fill_and_its_certainty_are_those_of_the_prediction(make, columns):
    rng = np.random.default_rng(columns)
    values = np.sin(rng.standard_normal((150, 2)) @ rng.standard_normal((2, columns)))
    X = pd.DataFrame(values + 0.2 * rng.standard_normal(values.shape)).add_prefix("x")
    X["x0"] = np.array(list("abc"))[np.digitize(X["x0"], [-0.4, 0.4])]
    X = X.mask(rng.random(X.shape) < 0.2)
    network = make().fit(X[:100])
    filled, found = filled_copy(network, X, None, 0.9)
    gaps = X["x0"].isna()
    assert filled["x0"][gaps].tolist() == network.predict(X[gaps], "x0").tolist()
    np.testing.assert_allclose(found.confidence["x0"][gaps], network.confidence(X[gaps], "x0"))
    for name in ("x1", "x4"):
        gaps, seen = X[name].isna(), X[name][:100]
        predicted = network.predict(X[gaps], name).clip(seen.min(), seen.max())
        np.testing.assert_allclose(filled[name][gaps], predicted, atol=1e-5)
        ends = network.predict_interval(X[gaps], name).clip(seen.min(), seen.max())
        np.testing.assert_allclose(found.intervals[name][gaps], ends, atol=1e-5)


def test_a_level_that_a_rule_chose_has_its_own_confidence():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"smoker": np.where(rng.random(400) < 0.3, "yes", "no")})
    X["age"] = rng.normal(50, 10, 400) - 20 * (X["smoker"] == "yes")
    X["cigarettes"] = rng.normal(12, 2, 400).clip(1).round()
    X.loc[X["smoker"] == "no", "cigarettes"] = np.nan
    network, new = gl.GaussianNetwork().fit(X), pd.DataFrame({"age": [55.0], "cigarettes": [12.0]})
    filled, found = filled_copy(network, new, None, None)
    assert filled["smoker"][0] == "yes"
    assert found.confidence["smoker"] == pytest.approx(network.predict_proba(new, "smoker")[:, 1])


def crossed(n, seed, idle=6):
    """A label and a number that two columns settle together, and neither alone."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (n, 2 + idle))).add_prefix("x")
    return X.assign(
        product=X["x0"] * X["x1"], side=np.where(X["x2"] * X["x3"] > 0, "same", "apart")
    )


@pytest.fixture(scope="module")
def crossing():
    return gl.GaussianNetwork().fit(crossed(600, 0))


def test_fills_follow_interactions(crossing):
    new = crossed(300, 1)
    filled = crossing.impute(new.drop(columns=["side", "product"]))
    assert np.mean(filled["side"] == new["side"]) > 0.9
    assert np.std(filled["product"] - new["product"]) < 0.3 * new["product"].std()


def test_a_record_that_holds_little_gets_a_typical_value(crossing):
    filled = crossing.impute(crossed(300, 1)[["x0", "x5"]])
    assert np.abs(filled["product"]).mean() < 0.25 * filled["x0"].std()


def test_a_fill_depends_on_no_other_row_and_is_saved(crossing, tmp_path):
    X = crossed(200, 1).mask(np.random.default_rng(0).random((200, 10)) < 0.2)
    alone = gl.GaussianNetwork(n_jobs=2).fit(crossed(600, 0)).impute(X[3:4])
    filled = crossing.impute(X)
    pd.testing.assert_frame_equal(alone, filled[3:4], rtol=1e-9)
    gl.save(crossing, tmp_path / "crossing.model")
    pd.testing.assert_frame_equal(gl.load(tmp_path / "crossing.model").impute(X), filled)


def test_a_class_is_filled_only_from_its_relations():
    graph = nx.Graph([("product", "x0"), ("x0", "x1")])
    new = crossed(100, 1)[["x0", "x1"]]
    network = gl.GaussianNetwork(graph).fit(crossed(300, 0))
    pd.testing.assert_series_equal(
        network.impute(new)["product"], network.impute(new.assign(x1=0.5))["product"]
    )


def test_min_confidence_only_leaves_fills_out(crossing):
    X = crossed(200, 1).drop(columns=["side", "product"])
    usual, sure = crossing.impute(X), crossing.impute(X, min_confidence=0.6)
    confidence = crossing.confidence(X, "side")
    assert 0 < np.sum(confidence >= 0.6) < len(X)
    assert sure["side"].dropna().to_dict() == usual["side"][confidence >= 0.6].to_dict()
    pd.testing.assert_series_equal(sure["product"], usual["product"])


def test_intervals_hold_their_fills_and_most_true_values():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(0, 0.5, (800, 2)), columns=["a", "b"]).eval("total = a + b")
    network, new = gl.GaussianNetwork().fit(X[:400]), X[400:]

    def intervals(shown, name, **bounds):
        filled, found = filled_copy(network, shown, None, 0.9, **bounds)
        assert filled[name].between(*found.intervals[name].T).all()
        return found.intervals[name].T

    assert 0.84 < new["a"].between(*intervals(new[["total"]], "a")).mean() < 0.96
    small = new[new["a"] < 0.8]
    low, high = intervals(small[["total"]], "a", upper={"a": 0.8})
    assert (high <= 0.8).all()
    assert 0.8 < small["a"].between(low, high).mean() < 0.98
    np.testing.assert_allclose(intervals(new[["a", "b"]], "total"), [new["total"]] * 2)
