"""A follow-up time and its event as an outcome, by Cox's model with Breslow's baseline.

A row followed to time t has the log-likelihood  event · η − H(t) · exp(η),  where η is linear in
its terms. That weighs the candidates of each covariate, as in smcfcs (Bartlett et al., 2015).
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.imputation.chain._regression import design, predicted_with
from graphlearn.numerics import Prior, cox_loss, fit_penalised

# The prior precision of a log hazard ratio for one standard deviation. It keeps few events finite.
_ON_SLOPES = 0.5
# A bound on η, so that its exponential is finite in single precision.
_MOST_RISK = 30


@dataclass
class Hazard:
    """Proportional hazards.

    Attributes
    ----------
    terms : (t, factors) of int
    coefficients : (t,)
    event, baseline : (n,)
        Whether each row's follow-up ended in the event, and H at that time.
    """

    terms: Array
    coefficients: Array
    event: Array
    baseline: Array

    @classmethod
    def fit(cls, table: Array, terms: Array, time: Array, event: Array, weight: Array) -> "Hazard":
        """The greatest partial likelihood under a ``weight`` for each row of the table."""
        X, places = design(table, np.arange(len(table)), terms), np.unique_inverse(time)[1]
        prior = Prior(np.zeros(len(terms)), np.full(len(terms), _ON_SLOPES))
        coefficients = fit_penalised(cox_loss(time, event, weight), X, prior)
        risk = np.exp((X @ coefficients).clip(-_MOST_RISK, _MOST_RISK))
        at_risk = np.cumsum(np.bincount(places, weight * risk)[::-1])[::-1] + 1e-300
        baseline = np.cumsum(np.bincount(places, weight * event) / at_risk)[places]
        return cls(terms, coefficients.astype(np.float32), event.copy(), baseline)

    def likelihoods(self, of: slice, table: Array, rows: Array, centres: Array) -> Array:
        """As `TermRegression.likelihoods`."""
        (scores,) = predicted_with(self.terms, self.coefficients[:, None], of, table, rows, centres)
        scores = scores.clip(-_MOST_RISK, _MOST_RISK)
        logs = self.event[rows, None] * scores - self.baseline[rows, None] * np.exp(scores)
        return np.asarray((logs - logs.max(axis=1, keepdims=True)).clip(-_MOST_RISK))
