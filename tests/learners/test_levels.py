import numpy as np
import pytest

from graphlearn.learners import ColumnInputs, Response
from graphlearn.learners.levels import Cooccurrence, Label, LevelMeans, count_pairs
from graphlearn.records import as_column

LABEL = Label(0, np.arange(60.0))


def inputs_of(codes):
    return ColumnInputs([as_column(codes.astype(float), "label")], np.ones((len(codes), 1), bool))


def test_a_held_out_mean_is_that_of_the_other_groups_in_all_the_records():
    rng = np.random.default_rng(0)
    codes, y, groups = rng.integers(60, size=500), rng.normal(size=500), rng.integers(20, size=200)
    learner = LevelMeans(LABEL, np.bincount(codes), np.bincount(codes, y)[:, None], 2.0)
    inputs = inputs_of(codes[:200])
    fit = learner.fit(inputs, Response(y[:200, None], np.ones(200), groups), rng)
    same = codes[:200, None] == codes
    np.testing.assert_allclose(fit.predictor(inputs)[:, 0], same @ y / (same.sum(axis=1) + 2))
    same[:, :200] &= groups[:, None] != groups
    answers = fit.held_out(inputs, np.arange(200))[:, 0]
    np.testing.assert_allclose(answers, same @ y / (same.sum(axis=1) + 2), atol=1e-12)


@pytest.mark.parametrize("regressed", [True, False])
def test_held_out_lifts_do_not_know_the_validation_rows(regressed):
    rng = np.random.default_rng(0)
    user, film = rng.integers(60, size=900), rng.integers(100, size=900)
    rows, inputs = np.arange(300), inputs_of(user)
    target, validation = np.eye(100)[film] - 0.01, np.arange(900) < 300
    learner = Cooccurrence(LABEL, count_pairs(user, film, (60, 100)), regressed)
    fit = learner.fit(
        inputs, Response(target, np.ones(900), np.arange(900), validation=validation), rng
    )

    def excess(answers):
        return (answers[rows, film[rows]].mean() - answers.mean()) / answers.std()

    assert abs(excess(fit.held_out(inputs_of(user[rows]), rows))) < 0.2
    assert regressed or excess(fit.predictor(inputs)) > 1
