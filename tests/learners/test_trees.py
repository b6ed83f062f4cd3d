from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import ensemble

from graphlearn.learners import Boosted, Response
from graphlearn.learners.boosted import from_boosting


def table(n, seed):
    """Numbers, of which two are whole, with gaps in all but the first column."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5))
    X[:, 1], X[:, 3] = rng.integers(6, size=n), rng.integers(50, size=n)
    y = X[:, 0] * X[:, 2] + X[:, 1] % 2 + np.sin(X[:, 3]) + rng.normal(size=n) / 4
    X[:, 1:][rng.random((n, 4)) < 0.15] = np.nan
    return X, y + np.isnan(X[:, 4])


def new_rows():
    X = table(700, 1)[0]
    X[::9, 0] = np.nan
    return X


@pytest.fixture(scope="module")
def boosted():
    model = ensemble.HistGradientBoostingRegressor(max_iter=8)
    return model.fit(*table(1500, 0))


@pytest.mark.parametrize("classes", [2, 4])
def test_boosted_classes_have_scikit_learns_logits(classes):
    X, y = table(1500, 0)
    model = ensemble.HistGradientBoostingClassifier(max_iter=5)
    trees = from_boosting(model.fit(X, np.digitize(y, np.arange(classes - 1))))
    assert trees.in_range()
    np.testing.assert_allclose(
        trees.sums(new_rows()).squeeze(), model.decision_function(new_rows())
    )


def test_the_first_rounds_are_scikit_learns_stages(boosted):
    X = new_rows()
    for rounds, stage in enumerate(boosted.staged_predict(X), 1):
        np.testing.assert_allclose(from_boosting(boosted, rounds).sums(X)[:, 0], stage)
    np.testing.assert_allclose(from_boosting(boosted, 0).sums(X), table(1500, 0)[1].mean())


def test_a_rows_sum_does_not_depend_on_its_batch(boosted):
    trees, X = from_boosting(boosted), new_rows()
    np.testing.assert_array_equal(np.vstack([trees.sums(row[None]) for row in X]), trees.sums(X))
    assert trees.sums(X[:0]).shape == (0, 1)
    with pytest.raises(ValueError, match="read 5 columns"):
        trees.sums(X[:, :4])


@pytest.mark.parametrize("field", ["roots", "outputs", "columns", "links"])
def test_an_index_out_of_range_is_noticed(boosted, field):
    trees = from_boosting(boosted)
    good = getattr(trees, field)
    for wrong in (10**6, -(10**6)):
        bad = good.astype(int)
        bad.flat[-1] = wrong
        assert not replace(trees, **{field: bad}).in_range()
    for bad in (good[:-1], good.astype(float), good[..., None]):
        assert not replace(trees, **{field: bad}).in_range()


def test_a_walk_that_never_ends_is_noticed(boosted):
    trees = from_boosting(boosted)
    trees.links[3, 2] = 3
    assert not trees.in_range()


def test_categorical_splits_are_refused():
    model = ensemble.HistGradientBoostingRegressor(max_iter=1, categorical_features=[1])
    with pytest.raises(ValueError, match="only numbers"):
        from_boosting(model.fit(*table(100, 0)))


def test_held_out_answers_come_from_trees_that_never_saw_the_group():
    rng, groups = np.random.default_rng(0), np.arange(600) // 6
    inputs = SimpleNamespace(features=rng.normal(size=(100, 3))[groups])
    signal, own = 3 * np.sign(inputs.features[:, 0]), rng.normal(size=100)[groups]
    response = Response((signal + own)[:, None], np.ones(600), groups)
    fit = Boosted({"max_iter": 12, "max_features": 1.0}, folds=3).fit(inputs, response, rng)
    answers = fit.held_out(inputs, np.arange(600))[:, 0]
    assert np.corrcoef(answers, signal)[0, 1] > 0.85
    assert np.mean(np.square(answers - signal - own)) > own.var()
