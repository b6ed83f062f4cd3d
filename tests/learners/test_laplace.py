from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

from graphlearn.learners import Laplace, Response


def inputs(features, variances=None):
    return SimpleNamespace(features=features, variances=variances)


def fit(x, y, learner=None, variances=None, **given):
    given = {"weight": np.ones(len(x)), "groups": np.arange(len(x))} | given
    response = Response(y.reshape(len(x), -1), **given)
    return (learner or Laplace()).fit(inputs(x, variances), response, np.random.default_rng(0))


def kernel(a, b):
    squares = cdist(a.centres, b.centres, "sqeuclidean") + a.spreads[:, None] + b.spreads
    return np.exp(-np.sqrt(squares + 1e-6))


@pytest.mark.parametrize("validated", [False, True])
def test_it_is_kernel_ridge_and_its_held_out_answers_leave_the_whole_group_out(validated):
    rng = np.random.default_rng(0)
    x, new, variances = rng.normal(size=(3, 200, 3))
    variances = np.maximum(variances - 1, 0)
    y = np.sin(2 * x[:, :2]) + rng.normal(size=(200, 2)) / 3
    weight, groups = rng.uniform(0.2, 2, 200), rng.integers(60, size=200)
    validation = groups < 15 if validated else None
    found = fit(x, y, None, variances, weight=weight, groups=groups, validation=validation)
    known, asked = found.predictor.points, found.predictor.locate(inputs(new))

    def reference(ridge, rows):
        gram = kernel(known.take(rows), known.take(rows))
        np.fill_diagonal(gram, 1)
        model = KernelRidge(ridge, kernel="precomputed").fit(gram, y[rows], weight[rows])
        return model.predict(kernel(asked, known.take(rows)))

    answers = found.predictor(inputs(new))
    errors = {r: np.abs(reference(r, groups >= 0) - answers).max() for r in (0.003, 0.03, 0.3, 3)}
    ridge = min(errors, key=errors.get)
    assert errors[ridge] < 1e-3
    for row in np.flatnonzero(groups < 15)[:5]:
        held_out = found.held_out(inputs(new), np.full(200, row))
        np.testing.assert_allclose(held_out, reference(ridge, groups != groups[row]), atol=2e-3)


def test_cells_come_near_the_whole_solve_and_a_budget_caps_the_rows():
    x, new = np.random.default_rng(0).normal(size=(2, 900, 3))
    y = np.sin(2 * x[:, :2])
    whole, local = fit(x, y), fit(x, y, Laplace(cell_rows=200))
    assert len(local.predictor.members) == 8
    assert np.abs(local.predictor(inputs(new)) - whole.predictor(inputs(new))).mean() < 0.03
    assert np.abs(local.held_out(inputs(x), np.arange(900)) - y).mean() < 0.05
    few = fit(x, y, Laplace(rows=300))
    assert few.predictor.members.shape == (1, 300)
    assert np.abs(few.held_out(inputs(x), np.arange(900)) - y).mean() < 0.1


@pytest.mark.parametrize("apart", [0, 1e-5])
def test_rows_that_all_but_coincide_get_their_mean(apart):
    rng = np.random.default_rng(0)
    levels = rng.integers(3, size=1500)
    x = 3 + np.eye(3)[levels] + apart * rng.normal(size=(1500, 3))
    found = fit(x, levels - 1 + rng.normal(size=1500) / 100)
    for answers in (found.predictor(inputs(x)), found.held_out(inputs(x), np.arange(1500))):
        np.testing.assert_allclose(answers[:, 0], levels - 1, atol=0.01)


def test_the_metric_finds_the_direction_along_which_the_target_changes():
    x = np.random.default_rng(0).normal(size=(900, 6))
    direction = np.array([1, -1, 1, 0, 0, 0]) / np.sqrt(3)
    metric = fit(x, np.sin(2 * x @ direction), Laplace(axes=6)).predictor.metric
    assert abs(direction @ metric[:, 0]) > 0.98 * np.linalg.norm(metric[:, 0])
    assert np.linalg.norm(metric[:, 0]) > 3 * np.linalg.norm(metric[:, 1])


def test_idle_features_drop_out_of_a_wide_table():
    x, new = np.random.default_rng(0).normal(size=(2, 600, 40))
    answers = fit(x, x[:, 0] * x[:, 1]).predictor(inputs(new))[:, 0]
    assert np.mean(np.square(answers - new[:, 0] * new[:, 1])) < 0.3


@pytest.mark.parametrize("width", [5, 25, 300])
def test_held_out_answers_find_nothing_in_noise(width):
    rng = np.random.default_rng(width)
    x, y = rng.normal(size=(500, width)), rng.normal(size=500)
    assert np.corrcoef(fit(x, y).held_out(inputs(x), np.arange(500))[:, 0], y)[0, 1] < 0.13
