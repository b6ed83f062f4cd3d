"""Platt scaling for sets: from scores to the probability that each member is in a set.

One logistic model of a score and a base rate serves all members, so a rare one is calibrated by the
common ones. Each of the commonest then gets a penalised correction: its own slope and intercept,
and a weight on the others' probabilities.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from graphlearn.core import Array, cached
from graphlearn.numerics import Logistic, Prior, fit_penalised

# The shared model has about a dozen weights, and is fitted on about this many cells.
_CELLS = 100_000
# The prior precision of its weights, about those that give the base rates.
_PRECISION = 0.3
# The prior precision of a member's slope about the shared one. That of its other weights is 1.
_SLOPE_PRECISION = 10.0


class Covariates(NamedTuple):
    """What is known of each record and member, as arrays that broadcast to ``(n, members)``.

    The log odds start from ``base``. They never fall with a ``rising`` covariate, the first of
    which is about a probability, and may go either way with a ``free`` one.
    """

    base: Array
    rising: list[Array]
    free: list[Array]

    @property
    def terms(self) -> list[Array]:
        return [*self.rising, *self.free, self.base, np.ones(1)]


@cached
@dataclass
class MemberOdds:
    """One logistic model for all members, so that a rare one is calibrated by the others."""

    weights: Array

    @classmethod
    def fit(
        cls, covariates: Covariates, truth: Array, weight: Array, rng: np.random.Generator
    ) -> "MemberOdds":
        """``truth`` and ``weight`` are ``(n, members)``."""
        # Most cells are plainly absent. A few of those, with more weight, stand for the rest.
        score = covariates.rising[0].clip(0, 1)
        interest = np.where(truth, 1.0, score + score.mean() + 1e-9) * (weight > 0)
        chance = np.minimum(interest * (_CELLS / (interest.sum() or 1.0)), 1.0)
        cells = np.nonzero(rng.random(truth.shape) < chance)
        design = np.column_stack([np.broadcast_to(t, truth.shape)[cells] for t in covariates.terms])
        weight, truth = weight[cells] / chance[cells], truth[cells]
        start = np.append(np.zeros(design.shape[1] - 2), [1.0, 0.0])
        if not len(truth):
            return cls(start)
        # The search is quick only on centred covariates of one scale.
        centre = np.append(design[:, :-1].mean(axis=0), 0.0)
        unit = np.maximum(design.std(axis=0), 0.1)
        offset, design = design @ start, (design - centre) / unit
        design[:, -1] = 1.0
        lower = np.where(np.arange(len(start)) < len(covariates.rising), 0.0, -np.inf)
        loss = Logistic().total(truth, weight, offset)
        step = fit_penalised(loss, design, Prior(0 * start, _PRECISION, lower))
        step[:-1] /= unit[:-1]
        step[-1] -= step @ centre
        return cls(start + step)

    def __call__(self, covariates: Covariates) -> Array:
        """The log odds, ``(n, members)``."""
        return np.asarray(
            sum(w * term for w, term in zip(self.weights, covariates.terms, strict=True))
        )


@cached
@dataclass
class MemberCorrections:
    """Corrects the shared model for each common member, by its odds and the others' chances.

    Attributes
    ----------
    members : (m,) of int
    weights : (m, m + 2)
        For each, on the probabilities of all of them, on a constant, and on its own log odds.
    """

    members: Array
    weights: Array

    @classmethod
    def fit(cls, odds: Array, truth: Array, weight: Array, most: int = 32) -> "MemberCorrections":
        """From ``(n, members)`` arrays, for at ``most`` so many of the commonest members."""
        members = np.argsort(-(weight * truth).sum(axis=0), kind="stable")[:most]
        chances, weights = expit(odds[:, members]), np.zeros((len(members), len(members) + 2))
        design = np.column_stack([chances, np.ones((len(odds), 2))])
        prior = Prior(weights[0].copy(), np.append(np.ones(len(members) + 1), _SLOPE_PRECISION))
        for member, fit in zip(members, weights, strict=True):
            design[:, -1] = odds[:, member]
            loss = Logistic().total(truth[:, member], weight[:, member], odds[:, member])
            fit[:] = fit_penalised(loss, design, prior, tolerance=1e-5)
        return cls(members, weights)

    def __call__(self, odds: Array) -> Array:
        """The corrected log odds, ``(n, members)``."""
        own, corrected = odds[:, self.members], odds.copy()
        constants, slopes = self.weights[:, -2:].T
        corrected[:, self.members] += expit(own) @ self.weights[:, :-2].T + constants + slopes * own
        return corrected
