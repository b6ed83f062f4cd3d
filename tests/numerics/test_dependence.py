import numpy as np
import pytest

from graphlearn.numerics.dependence import dependence, information, transferred_correlations


def test_wide_independent_blocks_stay_independent_given_a_wide_third():
    draws = (np.random.default_rng(seed).standard_normal((3, 300, 40)) for seed in range(20))
    found = [dependence(a + given, b - given, given) for a, b, given in draws]
    assert abs(np.mean([each.z for each in found])) < 1
    assert max(each.information for each in found) < 0.03


def test_the_information_of_gaussians_is_that_of_their_partial_correlation():
    common, given, e1, e2 = np.random.default_rng(0).standard_normal((4, 20_000, 1))
    found = dependence(common + given + e1, common + given + e2, given)
    assert found.information == pytest.approx(-np.log(1 - 0.5**2) / 2, abs=0.01)


def test_a_covariance_that_judges_itself_gives_its_mutual_information():
    covariance = np.cov(np.random.default_rng(0).standard_normal((5, 12)))
    logs = [np.linalg.slogdet(covariance[p, p])[1] for p in (slice(2), slice(2, 5), slice(5))]
    correlations = transferred_correlations(covariance[None], covariance[None], 2)
    assert information(correlations, 10**12) == pytest.approx((logs[0] + logs[1] - logs[2]) / 2)
