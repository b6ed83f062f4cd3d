"""Gaps inside vectors, as ``impute`` fills them."""

import numpy as np
from sklearn.impute import KNNImputer

import graphlearn as gl


def holed(truth):
    return np.where(np.random.default_rng(1).random(truth.shape) < 0.25, np.nan, truth)


def error(filled, truth):
    return np.sqrt(np.mean((filled - truth)[np.isnan(holed(truth))] ** 2))


def grouped(n=400):
    """Each coordinate is told by its own label, and by no other coordinate."""
    rng = np.random.default_rng(0)
    codes = rng.integers(2, size=(n, 5))
    truth = 2.0 * codes + 0.3 * rng.standard_normal(codes.shape)
    return truth, {f"flag{j}": np.array(["no", "yes"])[codes[:, j]] for j in range(5)}


def curve(n=400):
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, (n, 1)) * np.arange(1, 6)
    return np.hstack([np.sin(angles), np.cos(angles)]) + 0.05 * rng.standard_normal((n, 10))


def test_the_other_classes_help(make):
    truth, flags = grouped()
    X = {"vector": holed(truth), **flags}
    network = make().fit(X)
    assert error(network.impute(X)["vector"], truth) < 0.45
    assert error(network.impute({"vector": X["vector"]})["vector"], truth) < 1.15


def test_classes_that_tell_nothing_change_nothing():
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((200, 1)) + 0.3 * rng.standard_normal((200, 12))
    X = {"vector": holed(truth), "noise": rng.standard_normal((200, 6))}
    network = gl.GaussianNetwork().fit(X)
    np.testing.assert_array_equal(
        network.impute(X)["vector"], network.impute({"vector": X["vector"]})["vector"]
    )


def test_similar_vectors_fill_what_is_not_linear():
    X = {"vector": holed(truth := curve())}
    filled = gl.GaussianNetwork().fit(X).impute(X)["vector"]
    assert error(filled, truth) < min(0.3, error(KNNImputer().fit_transform(X["vector"]), truth))
    given = ~np.isnan(X["vector"])
    np.testing.assert_array_equal(filled[given], truth[given])


def test_a_row_alone_and_a_saved_model_get_the_same_fills(tmp_path):
    truth, flags = grouped()
    X = {"vector": holed(truth), "curve": holed(curve().round(1)), **flags}
    network = gl.GaussianNetwork(max_rank=8).fit(X)
    filled = network.impute(X)
    gl.save(network, tmp_path / "model")
    for row in range(4):
        alone = gl.load(tmp_path / "model").impute({k: v[row : row + 1] for k, v in X.items()})
        for name in ("vector", "curve"):
            np.testing.assert_allclose(alone[name][0], filled[name][row], atol=1e-9)
