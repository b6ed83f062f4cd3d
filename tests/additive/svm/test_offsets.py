"""Probabilities of rare classes, which a temperature alone gets wrong."""

import numpy as np
import pytest
from scipy.special import softmax

import graphlearn as gl


def test_a_table_of_counts_gives_its_risks():
    model = gl.AdditiveLSSVC().fit({"s": [*"aabb"]}, [0, 1, 0, 1], [920, 80, 700, 300])
    assert model.predict_proba({"s": ["a", "b"]})[:, 1] == pytest.approx([0.08, 0.3], abs=0.005)


@pytest.mark.parametrize("make", [gl.AdditiveSVC, gl.AdditiveLSSVC])
@pytest.mark.parametrize("biases", [[0, -3], [0, -1, -2.5]])
def test_a_rare_class_gets_its_share_and_the_best_score_still_wins(make, biases):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    truth = softmax(0.8 * X[:, : len(biases)] + biases, axis=1)
    y = np.sum(rng.random((1000, 1)) > truth.cumsum(axis=1), axis=1)
    model = make().fit(X, y)
    assert model.predict_proba(X).mean(axis=0) == pytest.approx(np.bincount(y) / 1000, rel=0.1)
    scores = model.decision_function(3 * X)
    best = scores > 0 if scores.ndim == 1 else scores.argmax(axis=1)
    assert np.array_equal(model.predict(3 * X), best)
