import numpy as np
from scipy.special import softmax

from graphlearn.numerics.calibration import fit_mixing


def test_mixing_recovers_the_probabilities_that_drew_the_labels():
    rng = np.random.default_rng(0)
    scores = rng.dirichlet(np.ones(3), 4000)
    truth = softmax(scores @ [[5, 2, 0], [0, 4, 0], [1, 0, 3]] + [0, -0.5, 0.5], axis=1)
    target = rng.multinomial(1, truth).astype(float)
    matrix, shift = fit_mixing(scores, target, np.ones(4000), target.mean(axis=0))
    assert np.abs(softmax(scores @ matrix + shift, axis=1) - truth).mean() < 0.015


def test_separable_scores_leave_some_chance_of_error():
    target = np.eye(3)[np.arange(30) % 3]
    matrix, shift = fit_mixing(target, target, np.ones(30), np.full(3, 1 / 3))
    assert 0.9 < softmax(matrix + shift, axis=1).diagonal().min() < 0.99
