import pytest
from scipy.special import expit
from scipy.stats import norm

from graphlearn.numerics.calibration import probit_inflation


@pytest.mark.parametrize(("mean", "variance"), [(1.0, 0.5), (-2.0, 3.0)])
def test_the_softened_logit_is_near_the_integral(mean, variance):
    exact = norm(mean, (2 * variance) ** 0.5).expect(expit)
    assert expit(mean / probit_inflation(variance, 2) ** 0.5) == pytest.approx(exact, abs=0.01)
