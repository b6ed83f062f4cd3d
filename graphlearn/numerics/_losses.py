"""Losses of ``(rows, outputs)`` scores. A label's target is one-hot, or 0/1 for two classes."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy.special import expit, softmax, xlogy

from graphlearn.core import Array

# A bound on exponents, since a line search may try any score and must not overflow.
_MOST_EXPONENT = 200.0
# A survivor's residual is its hazard, whose square must fit in single precision.
_MOST_LOG_HAZARD = 30.0


class Loss(ABC):
    """A negative log likelihood, times the dispersion if it has one.

    Attributes
    ----------
    quadratic : bool
        Whether one Newton step reaches the minimum.
    has_dispersion : bool
        Whether the noise has a scale that must be estimated, as a number's has.
    """

    quadratic = False
    has_dispersion = False

    @abstractmethod
    def __call__(self, scores: Array, target: Array) -> tuple[Array, Array]:
        """Each row's loss, and its residual: minus the derivative by the score."""

    @abstractmethod
    def curvature(self, scores: Array) -> Array:
        """Each row's second derivative, as one number for all the outputs."""

    def total(
        self, target: Array, weight: Array, offset: Array | float = 0.0
    ) -> Callable[[Array], tuple[float, Array]]:
        """The weighted sum over some rows, for `fit_penalised`. One output needs no axis."""
        target = target[:, None] if target.ndim == 1 else target

        def loss(scores: Array) -> tuple[float, Array]:
            losses, residual = self((scores + offset).reshape(target.shape), target)
            return float(weight @ losses), (residual * -weight[:, None]).reshape(scores.shape)

        return loss

    def dispersion(self, scores: Array, target: Array, weight: Array) -> float:
        """φ in Var(residual) = φ · curvature, by least squares on the squared residuals.

        A row so counts by its curvature, as it does in the fit. That matters for amounts such as
        costs, whose large values are the most dispersed.
        """
        squares, curvature = np.square(self(scores, target)[1]).mean(axis=1), self.curvature(scores)
        return float((weight * curvature) @ squares / (weight @ np.square(curvature)))


class Squared(Loss):
    """½ ‖target − scores‖²."""

    quadratic = True
    has_dispersion = True

    def __call__(self, scores: Array, target: Array) -> tuple[Array, Array]:
        residual = target - scores
        return 0.5 * np.einsum("ik,ik->i", residual, residual), residual

    def curvature(self, scores: Array) -> Array:
        return np.ones(len(scores))


class Poisson(Loss):
    """Half the Poisson deviance, for scores that are logs of the mean."""

    has_dispersion = True

    def __call__(self, scores: Array, target: Array) -> tuple[Array, Array]:
        scores = scores.clip(-_MOST_EXPONENT, _MOST_EXPONENT)
        residual = target - np.exp(scores)
        return (xlogy(target, target) - target * scores - residual)[:, 0], residual

    def curvature(self, scores: Array) -> Array:
        return np.exp(scores[:, 0].clip(-_MOST_EXPONENT, _MOST_EXPONENT))


class Gamma(Loss):
    """Half the Gamma deviance under a log link. The curvature is the expected one, which is 1."""

    has_dispersion = True

    def __call__(self, scores: Array, target: Array) -> tuple[Array, Array]:
        excess = np.minimum(np.log(np.maximum(target, 1e-300)) - scores, _MOST_EXPONENT)
        return (np.expm1(excess) - excess)[:, 0], np.expm1(excess)

    def curvature(self, scores: Array) -> Array:
        return np.ones(len(scores))


class Logistic(Loss):
    """The log loss of two classes, for one score that is the log odds."""

    def __call__(self, scores: Array, target: Array) -> tuple[Array, Array]:
        scores = np.maximum(scores, -500.0)
        odds = 1.0 + np.exp(-scores)
        return (np.log(odds) + scores * (1 - target))[:, 0], target - 1.0 / odds

    def curvature(self, scores: Array) -> Array:
        chance = expit(scores[:, 0])
        return chance * (1 - chance) + 1e-9


class CLogLog(Loss):
    """The log loss of an event in a period, for one score that is the log of its hazard there."""

    def __call__(self, scores: Array, target: Array) -> tuple[Array, Array]:
        hazard = np.exp(scores.astype(float).clip(-_MOST_EXPONENT, _MOST_LOG_HAZARD))
        chance = -np.expm1(-hazard)
        losses = (1 - target) * hazard - target * np.log(chance)
        return losses[:, 0], np.where(target > 0, np.exp(-hazard) / chance, -1.0) * hazard

    def curvature(self, scores: Array) -> Array:
        """The expected one, held at its peak: a survivor's own goes on rising with the hazard."""
        hazard = np.exp(scores[:, 0].astype(float).clip(-_MOST_EXPONENT, 0.5))
        return np.square(hazard) / np.expm1(hazard) + 1e-9


class Multinomial(Loss):
    """The log loss of softmax(scores)."""

    def __call__(self, scores: Array, target: Array) -> tuple[Array, Array]:
        # With the classes first, the reductions run along whole rows of memory.
        shifted = np.ascontiguousarray(scores.T)
        shifted = shifted - shifted.max(axis=0)
        chances = np.exp(shifted)
        total = chances.sum(axis=0)
        losses = np.log(total) - (shifted * target.T).sum(axis=0)
        return losses, target - (chances / total).T

    def curvature(self, scores: Array) -> Array:
        """The mean of the Hessian's eigenvalues, leaving out the one that is always zero."""
        chances = softmax(scores, axis=1)
        return (1 + 1e-9 - np.einsum("ik,ik->i", chances, chances)) / (scores.shape[1] - 1)
