from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from graphlearn.learners import RandomForest, Response


def fitted(X, y, groups):
    response = Response(y[:, None], np.ones(len(y)), groups)
    learner = RandomForest(np.arange(X.shape[1]))
    return learner.fit(SimpleNamespace(features=X), response, np.random.default_rng(0))


def test_it_finds_a_step():
    X, new = np.random.default_rng(0).uniform(-1, 1, (2, 400, 3))
    fit = fitted(X, np.sign(X[:, 0]), np.arange(400))
    assert (
        np.abs(fit.predictor(SimpleNamespace(features=new))[:, 0] - np.sign(new[:, 0])).mean() < 0.1
    )


def test_a_held_out_answer_knows_nothing_of_its_group():
    rng, groups = np.random.default_rng(0), np.arange(1200) // 6
    X, y = rng.standard_normal((200, 3))[groups], rng.standard_normal(200)[groups]
    fit, inputs = fitted(X, y, groups), SimpleNamespace(features=X)
    assert np.corrcoef(fit.predictor(inputs)[:, 0], y)[0, 1] > 0.8
    assert abs(np.corrcoef(fit.held_out(inputs, np.arange(1200))[:, 0], y)[0, 1]) < 0.2


def test_trees_that_read_past_their_features_are_refused():
    X = np.random.default_rng(0).standard_normal((50, 3))
    with pytest.raises(ValueError, match="do not form trees"):
        replace(fitted(X, X[:, 2], np.arange(50)).predictor, features=np.arange(1))
