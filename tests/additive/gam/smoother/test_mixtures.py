from dataclasses import replace

import numpy as np
from scipy.optimize import approx_fprime

from graphlearn.additive.gam.smoother import Lookup, Mixtures, TrainingRows


def test_a_mixed_state_scores_the_log_of_its_mean_with_the_right_gradient():
    rng = np.random.default_rng(0)
    starts, chances = np.array([0, 3, 8], np.uint32), rng.dirichlet(np.ones(3), 2)
    values = rng.normal(0, 3, (9, 1))
    values[6:8] = chances @ values[3:6]
    lookup = Lookup(np.zeros(1), starts, values, [], [])
    positions = np.array([[0, 1], [2, 3], [1, 3.25], [0, 4]], np.float32)
    residual = rng.normal(size=(4, 1))
    rows = TrainingRows(
        positions, (), residual, np.ones(4), None, Mixtures.of(starts, {1: chances})
    )

    laws = np.vstack([[0, 1, 0], chances[0], [0.75, 0.25] @ chances, chances[1]])
    expected = values[[0, 2, 1, 0]] + np.log(laws @ np.exp(values[3:6]))
    np.testing.assert_allclose(rows.scores(lookup), expected)

    def total(flat):
        return np.sum(residual * rows.scores(replace(lookup, values=flat[:, None])))

    numeric = approx_fprime(values[:, 0], total, 1e-7)
    np.testing.assert_allclose(rows.histograms(lookup, residual)[1][:, 0], numeric, atol=1e-5)
