import numpy as np

from graphlearn.networks.encoding._domain import _extremes


def test_the_range_of_many_short_vectors_takes_in_every_row():
    values = np.random.default_rng(0).standard_normal((1500, 3))
    values[::2, 0], values[-1, 1] = np.nan, -9.0
    np.testing.assert_array_equal(_extremes(np.fmin, values), np.nanmin(values, axis=0))
