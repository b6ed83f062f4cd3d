import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import brentq

from graphlearn.networks.margin.solver import Rates, step_weights, take_steps


def projected(point):
    """The nearest a ≥ 0 with Σa ≤ 1, by a search for its multiplier."""

    def excess(floor):
        return np.maximum(point - floor, 0).sum() - 1

    return np.maximum(point - (brentq(excess, 0, point.max()) if excess(0) > 0 else 0), 0)


def test_a_step_is_the_projection_of_the_violations_and_skips_the_unobserved():
    rng = np.random.default_rng(0)
    scores, slack = rng.normal(1, 0.5, (30, 4)), rng.random(4) / 4
    scores[rng.random(scores.shape) < 0.2] = np.nan
    expected = [projected(np.nan_to_num(1 - slack - row) / 0.5) for row in scores]
    assert_allclose(step_weights(scores, slack, Rates(1.0, 0.5, 0.1)), expected, atol=1e-9)


def test_steps_add_up_in_their_cells_and_move_the_slack():
    rng = np.random.default_rng(0)
    codes, scores = rng.integers(2, size=(3, 25), dtype=np.int32), rng.random(8)
    pairs = np.array([[0, 2, 1, 0], [1, 2, 2, 4]])
    weights, slack = np.zeros((2, 8)), np.zeros((2, 2))
    take_steps(codes, pairs, scores, weights[0], slack[0], 0, 25, 10, 0.5, 0.1)
    for t, (a, b, c) in enumerate(codes.T, 11):
        cells = [2 * a + b, 4 + 2 * b + c]
        step = projected((1 - slack[1] - scores[cells]) / 0.5)
        weights[1, cells] += step
        slack[1] = np.maximum(slack[1] + (step - 0.1) / np.sqrt(t), 0)
    assert_allclose(*weights, atol=1e-9)
    assert_allclose(*slack, atol=1e-9)
