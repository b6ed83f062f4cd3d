import numpy as np
import pytest
from scipy.special import expit

from graphlearn.numerics.calibration import MemberCorrections


def test_a_common_member_gets_its_own_slope_and_its_dependence_on_another():
    rng = np.random.default_rng(0)
    odds = rng.normal([0, 0, -5], 1.5, (20_000, 3))
    true = odds.copy()
    true[:, 0] = 1.5 * odds[:, 0] - 2 * expit(odds[:, 1]) + 0.5
    truth = rng.random(odds.shape) < expit(true)
    corrected = MemberCorrections.fit(odds, truth, np.ones(odds.shape), most=2)(odds)
    assert expit(corrected) == pytest.approx(expit(true), abs=0.04)
    assert (corrected[:, 2] == odds[:, 2]).all()


def test_odds_that_are_far_off_are_brought_back():
    odds, truth = np.full((200, 1), -12.0), np.arange(200)[:, None] % 2 == 0
    corrected = MemberCorrections.fit(odds, truth, np.ones(odds.shape))(odds)
    assert expit(corrected) == pytest.approx(0.5, abs=0.02)
