import numpy as np

import graphlearn as gl


def test_a_missing_time_near_the_end_of_a_short_series_is_not_pushed_to_that_end(relating):
    rng, month, gaps = np.random.default_rng(0), np.arange(60.0), [3, 56]
    X = {
        "month": np.where(np.isin(month, gaps), np.nan, month),
        "price": np.exp(month / 60),
        "season": np.sin(month / 2) + rng.normal(0, 0.1, 60),
        "stock": rng.normal(size=60).cumsum(),
    }
    filled = gl.GaussianNetwork(relating(month="time")).fit(X).impute(X)
    assert np.abs(filled["month"] - month).max() <= 1
