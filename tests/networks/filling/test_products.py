import numpy as np
import pandas as pd
import pytest

import graphlearn as gl
from graphlearn.networks.filling._sums import find_sums
from graphlearn.numerics.rounding import rounding_of


def people(whole):
    rng = np.random.default_rng(0)
    height = rng.normal(170, 9, 250)
    weight = rng.lognormal(np.log(25), 0.15, 250) * (height / 100) ** 2
    table = pd.DataFrame({"height": height, "weight": weight, "age": rng.uniform(20, 80, 250)})
    table = table.round() if whole else table
    return table.assign(bmi=table.weight / (table.height / 100) ** 2)


@pytest.mark.parametrize(
    ("whole", "decimals", "tolerance"), [(False, 15, 1e-8), (True, 15, 1e-8), (True, 1, 0.06)]
)
def test_a_ratio_holds_in_fills_and_draws(whole, decimals, tolerance):
    truth = people(whole).round({"bmi": decimals})
    hidden = np.random.default_rng(1).random(truth.shape) < 0.15
    # Whole numbers cannot always meet an observed ratio.
    hidden[:, 3] |= whole & hidden[:, 0] & hidden[:, 1]
    X = truth.mask(hidden)
    network = gl.GaussianNetwork().fit(X)
    for copy in (network.impute(X), *network.sample(X, n_draws=1)):
        np.testing.assert_allclose(copy.bmi, copy.weight / (copy.height / 100) ** 2, atol=tolerance)
        assert (copy.height % 1 == 0).all() == whole


def test_a_ratio_that_holds_only_roughly_is_no_rule():
    cells = people(True).to_numpy().copy()
    cells[:, 3] = np.random.default_rng(0).normal(cells[:, 3], 0.1).round(1)
    assert not find_sums(cells, np.arange(4))


@pytest.mark.parametrize(
    ("values", "rounding"),
    [([1.25, 3.5], (2, 25)), ([30, 50], (0, 10)), ([np.pi, 1], None), ([1e-200, 2e-200], None)],
)
def test_the_precision_of_numbers_is_found(values, rounding):
    assert rounding_of(np.array(values)) == rounding
