import numpy as np
import pytest
from numpy.testing import assert_allclose

from graphlearn.additive.gam.smoother import Coordinates, Lookup, Surface, interpolate

STARTS = np.array([0, 5, 8], dtype=np.uint32)


def hats(positions, states):
    """Each row's interpolation weights on a column's states."""
    return np.maximum(1 - np.abs(positions[:, None].astype(float) - np.arange(states)), 0)


@pytest.mark.parametrize("outputs", [1, 3])
def test_scores_and_their_gradients_match_the_written_out_design(outputs):
    rng = np.random.default_rng(0)
    positions = np.vstack([rng.random((40, 2)) * [4, 2], [[4, 2], [0, 0]]]).astype(np.float32)
    dense, residual = rng.normal(size=(42, 2)), rng.normal(size=(42, outputs))
    left, right = rng.normal(size=(6, 8)), rng.normal(size=(4, outputs, 8))
    intercept, values, slopes = np.vsplit(rng.normal(size=(12, outputs)), [1, 10])
    lookup = Lookup(intercept[0], STARTS, values, [Surface((0, 1), left, right)], [slopes])
    first, second = hats(positions[:, 0], 6), hats(positions[:, 1], 4)
    design = np.hstack([first[:, :5], second])

    surface = np.einsum("ir,ib,bkr->ik", first @ left, second, right)
    expected = intercept + design @ values + surface + dense @ slopes
    assert_allclose(lookup.scores(positions, [dense]), expected, atol=1e-6)

    total, by_value, (by_right,), (by_slope,) = lookup.histograms(positions, [dense], residual)
    assert_allclose(total, residual.sum(axis=0))
    assert_allclose(by_value, design.T @ residual, atol=1e-6)
    assert_allclose(by_right, np.einsum("ir,ib,ik->bkr", first @ left, second, residual), atol=1e-5)
    assert_allclose(by_slope, dense.T @ residual)


def test_coordinates_interpolate_and_are_zero_at_a_gap():
    table = np.random.default_rng(0).normal(size=(4, 2))
    positions = np.array([[9, 0.25], [9, 3], [9, -1]], dtype=np.float32)
    expected = hats(positions[:, 1], 4) @ table
    assert_allclose(Coordinates.of([(1, table)])(positions), expected)
    assert_allclose(interpolate(table, positions[:2, 1]), expected[:2])
