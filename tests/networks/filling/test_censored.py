import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn.networks import filled_copy


@pytest.mark.parametrize(
    ("shape", "side", "limit"),
    [(lambda z: 5 + z, "upper", 4.5), (np.negative, "lower", 1.0), (np.exp, "upper", 0.7)],
)
def test_fills_beyond_a_detection_limit_have_the_true_mean_and_cover(shape, side, limit):
    x, noise = np.random.default_rng(0).standard_normal((2, 800))
    truth = shape(x + noise)
    censored = truth < limit if side == "upper" else truth > limit
    X, truth = pd.DataFrame({"x": x, "v": np.where(censored, np.nan, truth)}), truth[censored]
    network, X, bound = gl.GaussianNetwork().fit(X), X[censored], {side: {"v": limit}}
    fills = network.impute(X, **bound)["v"]
    assert abs(fills.mean() - truth.mean()) < 0.3 * truth.std()
    assert network.impute(X[:1], **bound)["v"].item() == pytest.approx(fills.iloc[0])
    low, high = filled_copy(network, X, None, 0.9, **bound)[1].intervals["v"].T
    assert 0.82 < np.mean((low <= truth) & (truth <= high)) < 0.96


@pytest.mark.filterwarnings("ignore::graphlearn.DataWarning")
@pytest.mark.parametrize("values", [[3.5] * 40, [1.5, 2.5, 4.0] + [None] * 37, [*range(1, 41)]])
def test_a_bound_holds_with_a_constant_a_few_values_or_a_perfect_fit(values):
    network = gl.GaussianNetwork().fit({"x": np.arange(40.0), "v": values})
    X = {"x": [0.0, 39.0, None]}
    assert all(0 <= fill <= 0.5 for fill in network.impute(X, upper={"v": 0.5})["v"])
    between = network.impute(X, lower={"v": 1e6}, upper={"v": 2e6})["v"]
    assert all(1e6 <= fill <= 2e6 for fill in between)
