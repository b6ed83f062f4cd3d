import numpy as np
import pytest
from scipy.optimize import approx_fprime

from graphlearn.additive import concordance, cumulative_hazard
from graphlearn.numerics import CLogLog
from graphlearn.records.outcomes import Outcome

rng = np.random.default_rng(0)
TIED = Outcome(rng.integers(12, size=80) * 1.0, rng.random(80) < 0.6, rng.integers(1, 4, 80) * 1.0)


def test_concordance_counts_every_comparable_pair():
    (time, event, weight), risk = TIED, rng.integers(6, size=80)
    first = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    pairs = first * np.outer(weight, weight)
    expected = np.sum(pairs * (np.sign(risk[:, None] - risk) + 1) / 2) / pairs.sum()
    assert concordance(TIED, risk) == pytest.approx(expected)


def test_without_risks_the_baseline_is_kaplan_and_meiers():
    api = pytest.importorskip("statsmodels.api")
    curve = api.SurvfuncRight(TIED.time, TIED.event, freq_weights=TIED.weight)
    np.testing.assert_allclose(
        np.exp(-cumulative_hazard(TIED).at(curve.surv_times)), curve.surv_prob
    )


def test_the_loss_of_a_period_has_the_residual_and_curvature_of_its_likelihood():
    loss, scores = CLogLog(), np.array([[-6.0], [-1.0], [0.3]])
    chance = 1 - np.exp(-np.exp(scores[:, 0]))
    (hit, up), (miss, down) = (loss(scores, np.full((3, 1), y)) for y in (1.0, 0.0))
    np.testing.assert_allclose([hit, miss], -np.log([chance, 1 - chance]))
    slopes = approx_fprime(scores[:, 0], lambda s: loss(s[:, None], np.ones((3, 1)))[0].sum())
    np.testing.assert_allclose(up[:, 0], -slopes, rtol=1e-5)
    information = chance * up[:, 0] ** 2 + (1 - chance) * down[:, 0] ** 2
    np.testing.assert_allclose(loss.curvature(scores), information, rtol=1e-5)
