"""The term ``risk*time``: a function of the sum of the other terms, and of the period.

If effects speed up the clock, or something unmeasured bears on the hazard, all effects fade
together: with time, and as the risk rises. Each column's share of that is too small for its own
test. So with r the score's distance from its mean in period k, the model gets the one term

    (a + b·k)·r + c·√(1 + r²).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from graphlearn.additive.gam.terms._base import TermInputs
from graphlearn.additive.gam.terms._declared import add_term
from graphlearn.additive.gam.terms._draft import Draft
from graphlearn.core import Array, generator, stored, subsample
from graphlearn.learners import Predictor
from graphlearn.numerics import Prior, fit_penalised

# The level of the Wald test of b and c, which is that of the other terms' tests.
_LEVEL = 0.01
# The most rows whose held-out scores are worked out.
_ROWS = 30_000
# The term takes away at most this share of any effect, so it never reverses a monotone one.
_MOST_FADING = 0.9
# It only keeps the Hessian invertible.
_RIDGE = 1e-3


@stored("risk-term")
@dataclass
class RiskTerm(Predictor[TermInputs]):
    """``slopes`` are a + b·k, ``bend`` is c, and ``centres`` are the periods' mean scores."""

    slopes: Array
    bend: float
    centres: Array

    def __call__(self, inputs: TermInputs) -> Array:
        period = inputs.completed.positions[:, -1:].astype(int)
        risk = inputs.scores - self.centres[period]
        return np.asarray(self.slopes[period] * risk + self.bend * np.hypot(1, risk))


def add_risk_term(draft: Draft, periods: int) -> None:
    """Add the term if held-out scores show it. The period is the last grid."""
    rows, response = draft.validation, draft.response
    if rows is None:
        rows = subsample(len(draft.groups), _ROWS, generator(draft.seed, "risk"))
    cells = draft.cells.take(rows)
    target, weight = response.matrix(cells.table), response.weight(cells.table)
    scores = draft.held_out(cells, rows, draft.optimism(rows))[0]
    period = cells.positions[:, -1].astype(int)
    dummies = np.eye(periods)[period]
    centres = (weight * scores[:, 0]) @ dummies / (weight @ dummies + 1e-300)
    risk, steps = scores[:, 0] - centres[period], np.arange(periods) - (periods - 1) / 2
    design = np.column_stack([dummies, risk, risk * steps[period], np.hypot(1, risk)])
    prior = Prior(np.zeros(periods + 3), _RIDGE)
    fit = fit_penalised(response.loss.total(target, weight, scores[:, 0]), design, prior)

    # The sandwich estimate, which allows for uneven weights and for groups.
    fitted = scores + (design @ fit)[:, None]
    hessian = design.T * (weight * response.loss.curvature(fitted)) @ design
    gradients = np.zeros((draft.groups.max() + 1, len(fit)))
    residual = weight[:, None] * response.loss(fitted, target)[1]
    np.add.at(gradients, draft.groups[rows], design * residual)
    inverse = np.linalg.inv(hessian + _RIDGE * np.eye(len(fit)))
    covariances = inverse, (influence := gradients @ inverse).T @ influence
    tested, (slope, trend, bend) = fit[-2:], fit[-3:]
    statistic = min(tested @ np.linalg.pinv(each[-2:, -2:]) @ tested for each in covariances)
    if statistic < chdtri(2, _LEVEL):
        return
    slopes = slope + trend * steps
    scale = _MOST_FADING / max(abs(bend) - slopes.min(), _MOST_FADING)
    encoder, name = draft.predictor.encoder, draft.training.star.target
    term = add_term(draft.terms, encoder, name, range(len(encoder.grids)), "risk")
    draft.add(RiskTerm(scale * slopes, float(scale * bend), centres), term)
