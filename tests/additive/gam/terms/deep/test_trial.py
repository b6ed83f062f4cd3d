import numpy as np
import pytest

import graphlearn as gl
from graphlearn.additive.gam.terms.deep._trial import neighbour_z
from graphlearn.additive.gam.terms.deep._validation import validation_folds
from graphlearn.learners import Response


def agree(x, y, groups=None):
    groups = np.arange(len(x)) if groups is None else groups
    return neighbour_z(x, Response(y[:, None], np.ones(len(x)), groups)) > 2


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


def test_an_interaction_that_the_joint_term_holds_is_spared_the_fit(monkeypatch):
    monkeypatch.setattr("graphlearn.additive.gam.terms.deep._term.fit_deep", None)
    x, noise = np.hsplit(np.random.default_rng(0).normal(size=(2000, 6)), [5])
    model = gl.AdditiveRegressor().fit(x, x[:, :3].prod(axis=1) + x[:, 0] + noise[:, 0])
    assert model.term_names_[-1] == "joint"
    assert model.importances_[-1] > 0.3


def test_a_class_that_the_trial_never_sees_hides_no_rule():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 12))
    y = np.where((x[:, :4] > -0.8).all(axis=1), 2, x[:, 4] + rng.normal(size=2000) > 0)
    y[:4] = 3, 4, 5, 6
    assert gl.AdditiveClassifier().fit(x, y).term_names_[-1] == "deep"


@pytest.mark.parametrize(("rows", "intercept"), [(1500, -4.5), (10_000, -6)])
def test_a_rare_label_is_no_sign_of_interactions(rows, intercept):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 10))
    y = intercept + 0.7 * (x[:, 0] + np.sin(x[:, 1])) + rng.logistic(size=rows) > 0
    assert "deep" not in gl.AdditiveClassifier().fit(x, y).term_names_
