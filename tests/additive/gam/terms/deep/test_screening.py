import numpy as np
import pytest

from graphlearn.additive.gam.terms.deep._screening import neighbours_agree
from graphlearn.additive.gam.terms.deep._validation import validation_folds
from graphlearn.learners import Response


def agree(x, y, groups=None):
    groups = np.arange(len(x)) if groups is None else groups
    return neighbours_agree(x, np.ones(x.shape[1]), Response(y[:, None], np.ones(len(x)), groups))


@pytest.mark.parametrize("classes", [2, 30])
@pytest.mark.parametrize("seed", range(10))
def test_folds_keep_groups_whole_and_leave_every_class_to_learn_from(classes, seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(200, size=600)
    labels = np.append(np.arange(1, classes), np.zeros(601 - classes, int))
    target = np.eye(classes)[rng.permutation(labels)][:, int(classes == 2) :]
    folds = validation_folds(groups, target, rng)
    assert len({*zip(groups, folds, strict=True)}) == len({*groups})
    assert target[folds < 0].any(axis=0).all()
    assert 0.12 < np.mean(folds >= 0) < 0.35


def test_neighbours_agree_on_a_pattern_but_not_on_noise_or_within_groups():
    x, noise = np.hsplit(np.random.default_rng(0).normal(size=(1200, 5)), [4])
    assert agree(x, np.sign(x[:, :3].prod(axis=1)) + noise[:, 0])
    assert not agree(x, noise[:, 0])
    twice = np.arange(1200) // 2
    assert agree(x[twice], noise[twice, 0])
    assert not agree(x[twice], noise[twice, 0], twice)
