from dataclasses import replace

import numpy as np
import pytest

from graphlearn.solvers.deep import DeepInputs, DeepProblem, hold_out, neighbours_agree
from graphlearn.solvers.deep._metric import fit_metric
from graphlearn.solvers.smoothing import Squared


def problem(x, y):
    groups, target = np.arange(len(x)), y[:, None]
    folds = hold_out(groups, target, np.random.default_rng(0))
    inputs, importance = DeepInputs(x, 0 * x, x), np.ones(x.shape[1])
    return DeepProblem(
        inputs, importance, Squared(), target, np.ones(len(x)), 0 * target, groups, folds
    )


@pytest.mark.parametrize("classes", [2, 30])
@pytest.mark.parametrize("seed", range(10))
def test_folds_keep_groups_whole_and_leave_every_class_to_learn_from(classes, seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(200, size=600)
    labels = np.append(np.arange(1, classes), np.zeros(601 - classes, int))
    target = np.eye(classes)[rng.permutation(labels)][:, int(classes == 2) :]
    folds = hold_out(groups, target, rng)
    assert len({*zip(groups, folds, strict=True)}) == len({*groups})
    assert target[folds < 0].any(axis=0).all()
    assert 0.12 < np.mean(folds >= 0) < 0.35


def test_the_metric_finds_the_direction_along_which_the_target_changes():
    x = np.random.default_rng(0).normal(size=(600, 6))
    direction = np.array([1, -1, 1, 0, 0, 0]) / np.sqrt(3)
    metric, _ = fit_metric(problem(x, np.sin(2 * x @ direction)), np.random.default_rng(0))
    assert abs(direction @ metric[:, 0]) > 0.98 * np.linalg.norm(metric[:, 0])
    assert np.linalg.norm(metric[:, 0]) > 3 * np.linalg.norm(metric[:, 1])


def test_neighbours_agree_on_a_pattern_but_not_on_noise_or_within_groups():
    x, noise = np.hsplit(np.random.default_rng(0).normal(size=(1200, 5)), [4])
    assert neighbours_agree(problem(x, np.sign(x[:, :3].prod(axis=1)) + noise[:, 0]))
    assert not neighbours_agree(problem(x, noise[:, 0]))
    twice = np.arange(1200) // 2
    assert neighbours_agree(copies := problem(x[twice], noise[twice, 0]))
    assert not neighbours_agree(replace(copies, groups=twice))
