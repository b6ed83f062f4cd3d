import numpy as np
import pytest
from numpy.testing import assert_array_equal

from graphlearn.records import are_wild, fenced, fit_fence


@pytest.mark.parametrize("draw", ["normal", "lognormal", "exponential", "poisson"])
def test_ordinary_values_are_left_as_they_are(draw):
    values = getattr(np.random.default_rng(0), draw)(size=(400, 20)).astype(float)
    assert fenced(values, fit_fence(values)) is values


def test_a_few_wild_values_are_found_among_gaps_and_a_rare_flag_is_not_one():
    values = np.random.default_rng(0).normal(size=(400, 3))
    values[::3, 0], values[:, 1], values[:, 2] = np.nan, np.arange(400) == 5, np.nan
    values[[1, 2, 4], 0] = 9999, -999, 9999
    assert_array_equal(np.argwhere(are_wild(values, fit_fence(values))), [[1, 0], [2, 0], [4, 0]])
    assert np.nanmax(np.abs(fenced(values, fit_fence(values)))) < 4


def test_far_values_in_most_rows_are_what_the_vectors_are_like():
    rng = np.random.default_rng(0)
    values = np.eye(80)[rng.integers(80, size=2000)] + rng.normal(0, 0.005, (2000, 80))
    np.testing.assert_array_equal(fenced(values, fit_fence(values)), values)
