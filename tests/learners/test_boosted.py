from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from graphlearn.learners import Boosted, Response
from graphlearn.numerics import Gamma, Logistic, Multinomial, Poisson, Squared

FEW = Boosted(rate=0.3, rounds=5, leaves=6, leaf_rows=20, feature_share=1.0)


def table(n, seed):
    rng = np.random.default_rng(seed)
    X = np.round(rng.normal(size=(n, 5)), 1)
    y = X[:, 0] * (X[:, 1] > 0) + np.sin(2 * X[:, 2]) + rng.normal(size=n) / 4
    X[(rng.random(X.shape) < 0.15) & (y > 0)[:, None]] = np.nan
    return X, y


def grown(X, target, loss, learner=FEW, weight=None):
    rows = np.arange(len(X))
    weight = np.ones(len(X)) if weight is None else weight
    response = Response(target.reshape(len(X), -1), weight, rows, loss, validation=rows % 5 == 0)
    fit = learner.fit(SimpleNamespace(features=X), response, np.random.default_rng(0))
    return fit and fit.predictor


@pytest.fixture(scope="module")
def boosted():
    return grown(*table(1500, 0), Squared())


@pytest.mark.parametrize("loss", [Squared(), Poisson(), Logistic(), Multinomial()])
def test_the_trees_are_scikit_learns(loss):
    (X, y), rng = table(1500, 0), np.random.default_rng(1)
    weight, fitted = rng.uniform(0.5, 1.5, 1500), np.arange(1500) % 5 > 0
    settings = {"max_iter": 5, "learning_rate": 0.3, "max_leaf_nodes": 6, "l2_regularization": 1}
    if isinstance(loss, Squared | Poisson):
        if not loss.quadratic:
            y = np.exp(y / 3) / np.average(np.exp(y[fitted] / 3), weights=weight[fitted])
        target = y
        name = "squared_error" if loss.quadratic else "poisson"
        model = HistGradientBoostingRegressor(loss=name, **settings)
    else:
        y = np.digitize(y, [0] if isinstance(loss, Logistic) else [-0.5, 0.5])
        target = y.astype(float) if isinstance(loss, Logistic) else np.eye(3)[y]
        model = HistGradientBoostingClassifier(**settings)
    model.fit(X[fitted], y[fitted], weight[fitted])
    trees = grown(X, target, loss, weight=weight)
    ours = trees.sums(X[fitted]).squeeze()
    if loss.has_dispersion:
        ours, theirs = ours if loss.quadratic else np.exp(ours), model.predict(X[fitted])
    else:
        theirs = model.decision_function(X[fitted])
    if isinstance(loss, Multinomial):
        ours, theirs = ours - ours[:, :1], theirs - theirs[:, :1]
    assert trees.in_range()
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_numbers_of_many_values_are_binned_and_columns_of_gaps_are_passed_over():
    X = np.random.default_rng(0).normal(size=(3000, 3)) * [1, 0, np.nan]
    trees = grown(X, np.tanh(X[:, 0]), Squared(), replace(FEW, rounds=40))
    assert np.abs(trees.sums(X)[:, 0] - np.tanh(X[:, 0])).mean() < 0.01


@pytest.mark.parametrize("loss", [Poisson(), Gamma()])
def test_one_huge_amount_does_not_stop_the_trees(loss):
    X = np.random.default_rng(0).normal(size=(2000, 2))
    y = np.exp(2 * X[:, 0])
    y[1] = 10_000
    scores = grown(X, y, loss, Boosted(rounds=150, feature_share=1.0)).sums(X)[:, 0]
    assert scores.max() < np.log(20_000)
    assert np.median(np.abs(scores - 2 * X[:, 0])) < 0.3


def test_no_tree_is_kept_that_the_validation_rows_do_not_bear_out():
    X, y = table(500, 0)
    trees = grown(X, np.where(np.arange(500) % 5 == 0, -y, y), Squared())
    assert trees.in_range()
    np.testing.assert_allclose(trees.sums(X), y[np.arange(500) % 5 > 0].mean())
    assert grown(X, 0 * y, Squared()) is None


def test_a_rows_sum_does_not_depend_on_its_batch(boosted):
    trees, X = boosted, table(300, 1)[0]
    np.testing.assert_array_equal(np.vstack([trees.sums(row[None]) for row in X]), trees.sums(X))
    assert trees.sums(X[:0]).shape == (0, 1)
    with pytest.raises(ValueError, match="read 5 columns"):
        trees.sums(X[:, :4])


@pytest.mark.parametrize("field", ["roots", "outputs", "columns", "links"])
def test_an_index_out_of_range_is_noticed(boosted, field):
    trees = boosted
    good = getattr(trees, field)
    for wrong in (10**6, -(10**6)):
        bad = good.astype(int)
        bad.flat[-1] = wrong
        assert not replace(trees, **{field: bad}).in_range()
    for bad in (good[:-1], good.astype(float), good[..., None]):
        assert not replace(trees, **{field: bad}).in_range()


def test_a_walk_that_never_ends_is_noticed(boosted):
    trees = replace(boosted, links=boosted.links.copy())
    trees.links[3, 2] = 3
    assert not trees.in_range()


def test_held_out_answers_come_from_trees_that_never_saw_the_group():
    rng, groups = np.random.default_rng(0), np.arange(600) // 6
    inputs = SimpleNamespace(features=rng.normal(size=(100, 3))[groups])
    signal, own = 3 * np.sign(inputs.features[:, 0]), rng.normal(size=100)[groups]
    response = Response((signal + own)[:, None], np.ones(600), groups)
    fit = Boosted(rounds=12, feature_share=1.0, folds=3).fit(inputs, response, rng)
    answers = fit.held_out(inputs, np.arange(600))[:, 0]
    assert np.corrcoef(answers, signal)[0, 1] > 0.85
    assert np.mean(np.square(answers - signal - own)) > own.var()
