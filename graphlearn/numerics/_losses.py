"""Losses of ``(rows, outputs)`` scores. A label's target is one-hot, or 0/1 for two classes."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy.special import expit, softmax, xlogy

from graphlearn.core import Array

# A trial step may go anywhere, and must not overflow.
_LOG_REACH = 200.0


class Loss(ABC):
    """A negative log likelihood, times the dispersion if it ``has_dispersion``."""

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
        """The variance of the residuals, over that which the curvature implies.

        Rows count by their curvature, as they do in the slopes: large costs are the most dispersed.
        """
        squares, curvature = np.square(self(scores, target)[1]).mean(axis=1), self.curvature(scores)
        return float((weight * curvature) @ squares / (weight @ np.square(curvature)))


class Squared(Loss):
    quadratic = True
    has_dispersion = True

    def __call__(self, scores: Array, target: Array) -> tuple[Array, Array]:
        residual = target - scores
        return 0.5 * np.einsum("ik,ik->i", residual, residual), residual

    def curvature(self, scores: Array) -> Array:
        return np.ones(len(scores))


class Poisson(Loss):
    """Half the deviance, for scores that are logs of the mean."""

    has_dispersion = True

    def __call__(self, scores: Array, target: Array) -> tuple[Array, Array]:
        scores = scores.clip(-_LOG_REACH, _LOG_REACH)
        residual = target - np.exp(scores)
        return (xlogy(target, target) - target * scores - residual)[:, 0], residual

    def curvature(self, scores: Array) -> Array:
        return np.exp(scores[:, 0].clip(-_LOG_REACH, _LOG_REACH))


class Gamma(Loss):
    """The same for a positive number. The curvature is its expectation."""

    has_dispersion = True

    def __call__(self, scores: Array, target: Array) -> tuple[Array, Array]:
        excess = np.minimum(np.log(np.maximum(target, 1e-300)) - scores, _LOG_REACH)
        return (np.expm1(excess) - excess)[:, 0], np.expm1(excess)

    def curvature(self, scores: Array) -> Array:
        return np.ones(len(scores))


class Logistic(Loss):
    def __call__(self, scores: Array, target: Array) -> tuple[Array, Array]:
        scores = np.maximum(scores, -500.0)
        odds = 1.0 + np.exp(-scores)
        return (np.log(odds) + scores * (1 - target))[:, 0], target - 1.0 / odds

    def curvature(self, scores: Array) -> Array:
        chance = expit(scores[:, 0])
        return chance * (1 - chance) + 1e-9


class Multinomial(Loss):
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
