"""A text or a string as a leaf, on more of its kernel than a few components hold."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import log_loss
from sklearn.svm import LinearSVC

import graphlearn as gl
from graphlearn import kernels
from graphlearn.additive.gam import _sampling


def reviews(n, seed=0):
    """Each of 600 words has a weight of its own."""
    weights, rng = np.random.default_rng(9).normal(size=600), np.random.default_rng(seed)
    words, x = rng.integers(600, size=(n, 12)), rng.normal(size=n)
    texts = [" ".join(f"word{w}" for w in row) for row in words]
    return pd.DataFrame({"text": texts, "x": x}), weights[words].sum(axis=1), x


def star(kernel, *others):
    graph = nx.star_graph(["y", "text", *others])
    graph.add_node("y", target=True)
    graph.add_node("text", kernel=kernel)
    return graph


@pytest.mark.parametrize("sample", [1000, 5000])
def test_a_text_is_read_as_well_as_by_a_linear_svm(monkeypatch, sample):
    monkeypatch.setattr(_sampling, "SAMPLE_ROWS", sample)
    monkeypatch.setattr(_sampling, "_LEAST_SAMPLE_ROWS", sample)
    (X, y, _), (new, truth, _) = reviews(2000), reviews(2000, 1)
    tfidf = TfidfVectorizer().fit(X["text"])
    svm = LinearSVC().fit(tfidf.transform(X["text"]), y > 0)
    model = gl.AdditiveClassifier(star(kernels.Text(), "x")).fit(X, y > 0)
    assert model.score(new, truth > 0) > svm.score(tfidf.transform(new["text"]), truth > 0) - 0.015
    proba = model.predict_proba(new)
    assert proba.max(axis=1).mean() == pytest.approx(model.score(new, truth > 0), abs=0.04)


def test_a_text_that_says_nothing_costs_nothing():
    (X, _, x), (new, _, truth) = reviews(600), reviews(1000, 1)
    noise = np.random.default_rng(2).logistic(size=1000)
    y, truth = 2 * x + noise[:600] > 0, 2 * truth + noise > 0
    both = gl.AdditiveClassifier(star(kernels.Text(), "x")).fit(X, y).predict_proba(new)
    alone = gl.AdditiveClassifier(["x"]).fit(X, y).predict_proba(new)
    assert log_loss(truth, both) < log_loss(truth, alone) + 0.01


@pytest.mark.parametrize(
    "kernel", [kernels.Text(), kernels.Text() * kernels.Text() + kernels.Text()]
)
def test_gaps_intervals_contributions_and_files(kernel, tmp_path):
    (X, y, x), (new, truth, z) = reviews(1200), reviews(600, 1)
    X.loc[::7, "text"], new.loc[::5, "text"] = None, None
    model = gl.AdditiveRegressor(star(kernel, "x")).fit(X, y + 2 * x)
    predicted, (low, high) = model.predict(new), model.predict_interval(new).T
    assert model.score(new, truth + 2 * z) > 0.55
    assert np.mean((low < truth + 2 * z) & (truth + 2 * z < high)) > 0.86
    np.testing.assert_allclose(model.contributions(new).sum(axis=1) + model.intercept_, predicted)
    gl.save(model, tmp_path / "m")
    np.testing.assert_array_equal(gl.load(tmp_path / "m").predict(new), predicted)


def test_a_dask_frame_gives_a_like_model():
    (X, y, _), (new, truth, _) = reviews(1500), reviews(500, 1)
    frame = pytest.importorskip("dask.dataframe").from_pandas(X.assign(y=y), 3)
    model = gl.AdditiveRegressor(star(kernels.Text(), "x"))
    score = model.fit(X, y).score(new, truth)
    assert model.fit(frame[["text", "x"]], frame["y"]).score(new, truth) > score - 0.03


def test_two_texts_share_what_they_learn_of_a_word():
    def halves(X):
        words = X["text"].str.split()
        return X.assign(text=words.str[:6].str.join(" "), rest=words.str[6:].str.join(" "))

    (X, y, _), (new, truth, _) = reviews(900), reviews(900, 1)
    one = gl.AdditiveRegressor(star(kernels.Text())).fit(X, y).score(new, truth)
    graph = star(kernels.Text(), "rest")
    graph.add_node("rest", kernel=kernels.Text())
    assert gl.AdditiveRegressor(graph).fit(halves(X), y).score(halves(new), truth) > one - 0.2


def test_an_authors_words_do_not_give_the_target_away():
    rng, author = np.random.default_rng(0), np.arange(1200) // 8
    own = rng.integers(500, size=(150, 20))
    texts = [" ".join(f"word{w}" for w in rng.choice(own[a], 14)) for a in author]
    y = rng.integers(2, size=150)[author]
    model = gl.AdditiveClassifier().fit({"text": texts[:800]}, y[:800], groups=author[:800])
    assert log_loss(y[800:], model.predict_proba({"text": texts[800:]})) < 0.75


@pytest.mark.filterwarnings("ignore:left out 700")
def test_texts_that_each_come_twice_are_still_texts():
    (X, y, _), (new, truth, _) = reviews(700), reviews(500, 1)
    once, twice = (gl.AdditiveRegressor().fit(pd.concat([X] * k), np.tile(y, k)) for k in (1, 2))
    assert twice.score(new, truth) > once.score(new, truth) - 0.05 > 0.3


@pytest.mark.parametrize("kernel", [kernels.Text(), kernels.Text() * kernels.Text()])
def test_a_text_in_a_declared_interaction_has_its_leading_components(kernel):
    def signed(n, seed):
        X, _, x = reviews(n, seed)
        topic = np.arange(n) % 2
        X["text"] += np.where(topic, " red green blue" * 3, " one two three" * 3)
        return X, (2 * topic - 1) * x

    graph = star(kernel, "x")
    gl.add_hyperedge(graph, ["y", "text", "x"])
    assert gl.AdditiveRegressor(graph).fit(*signed(500, 0)).score(*signed(300, 1)) > 0.8
