import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.metrics import log_loss, r2_score

import graphlearn as gl


@pytest.fixture(scope="module")
def levels():
    """More levels than a domain holds, of three records each, beside a number."""
    rng, count = np.random.default_rng(0), 11_000
    level, effect = np.tile(np.arange(count), 4), rng.normal(size=count)
    x = rng.normal(size=len(level))
    y = effect[level] + x + rng.normal(0, 0.5, len(level))
    table = pd.DataFrame({"level": [f"l{code}" for code in level], "x": x, "y": y})
    train, test = table[count:], table[:count:5]
    shrunk = (train.y - train.x).groupby(train.level).sum() / (3 + 0.5**2)
    best = r2_score(test.y, test.x + test.level.map(shrunk))
    return gl.GaussianNetwork(max_rank=6).fit(train), test, best


def test_many_levels_do_as_well_as_their_shrunk_means(levels):
    network, test, best = levels
    assert network.score(test, "y") > best - 0.02
    assert r2_score(test.y, network.impute(test.assign(y=np.nan)).y) > best - 0.02


@pytest.mark.parametrize("known", [True, False])
def test_intervals_cover_for_known_and_unseen_levels(levels, known):
    network, test, _ = levels
    bounds = network.predict_interval(test if known else test.assign(level="new"), "y")
    assert test.y.between(*bounds.T).mean() == pytest.approx(0.9, abs=0.04)


def test_each_user_gets_the_films_of_their_own_circle(tmp_path):
    rng = np.random.default_rng(0)
    user = rng.integers(700, size=10_000)
    film = 10 * rng.integers(210, size=len(user)) + user % 10
    likes = {"user": [f"u{code}" for code in user], "film": [f"f{code}" for code in film]}
    network, asked = gl.GaussianNetwork(max_rank=8).fit(likes), {"user": likes["user"][:100]}
    lists = network.rank(asked, "film", k=30).objects
    circles = np.vectorize(lambda name: int(name[-1]))(lists)
    assert np.mean(circles == user[:100, None] % 10) > 0.95
    gl.save(network, tmp_path / "model")
    np.testing.assert_array_equal(
        gl.load(tmp_path / "model").rank(asked, "film", k=30).objects, lists
    )


def test_probabilities_among_many_levels_are_near_the_true_posterior():
    rng = np.random.default_rng(0)
    centres, level = rng.normal(size=(100, 4)), rng.integers(100, size=3000)
    x, names = rng.normal(centres[level], 0.7), np.array([f"l{code:02}" for code in level])
    network = gl.GaussianNetwork().fit({"x": x[:1000], "level": names[:1000]})
    chances, truth = network.predict_proba({"x": x[1000:]}, "level"), level[1000:]
    exact = softmax(-cdist(x[1000:], centres, "sqeuclidean") / (2 * 0.7**2), axis=1)
    assert log_loss(truth, chances) < log_loss(truth, exact) + 0.55
    right = chances.argmax(axis=1) == truth
    assert chances.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.04)
