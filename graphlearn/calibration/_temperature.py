"""Scores to probabilities by one factor, and a top probability to the chance of being right."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax, logit

from graphlearn.core import Array, cached


def fit_temperature(
    scores: Array, codes: Array, weight: Array | None = None, *, offset: Array | float = 0.0
) -> float:
    """The positive factor t for which softmax(t·scores + offset) best predicts ``codes``.

    One pseudo-record, spread over all levels, keeps t finite when the scores separate the levels.
    """
    weight = np.ones(len(scores)) if weight is None else weight
    scores = scores - scores.mean(axis=1, keepdims=True)
    if not weight.sum() or not (variance := np.average(np.mean(scores**2, axis=1), weights=weight)):
        return 1.0
    unit, smoothing = np.sqrt(variance), 1 / (weight.sum() + 2)

    def loss(log_factor: float) -> float:
        logs = log_softmax(scores * (np.exp(log_factor) / unit) + offset, axis=1)
        right = logs[np.arange(len(logs)), codes]
        return -float(weight @ ((1 - smoothing) * right + smoothing * logs.mean(axis=1)))

    best = minimize_scalar(loss, bounds=(-6, 7), method="bounded", options={"xatol": 1e-4})
    return float(np.exp(best.x) / unit)


@cached
@dataclass
class HitRate:
    """How often the likeliest answer is right, when the truth may be none of the answers.

    Attributes
    ----------
    weights : (3 + clues,)
        Of a logistic model: on the top probability's logit above zero and below it, on a constant,
        and on any further clues.
    """

    weights: Array

    @staticmethod
    def _design(top: Array, clues: Array) -> Array:
        odds = logit(np.clip(top, 1e-4, 1 - 1e-4))
        return np.column_stack([np.maximum(odds, 0), np.minimum(odds, 0), np.ones(len(top)), clues])

    @classmethod
    def fit(cls, top: Array, clues: Array, right: Array, weight: Array) -> "HitRate":
        design = cls._design(top, clues)
        unchanged = np.concatenate([[1.0, 1.0], np.zeros(design.shape[1] - 2)])
        stiffness = np.concatenate([[1.0, 1.0, 0.05], np.ones(design.shape[1] - 3)])

        def loss(weights: Array) -> tuple[float, Array]:
            odds, pull = design @ weights, stiffness * (weights - unchanged)
            value = (
                weight @ (np.logaddexp(0, odds) - right * odds) + pull @ (weights - unchanged) / 2
            )
            return value, design.T @ (weight * (expit(odds) - right)) + pull

        bounds = [(0, None)] * 2 + [(None, None)] * (design.shape[1] - 2)
        return cls(minimize(loss, unchanged, jac=True, method="L-BFGS-B", bounds=bounds).x)

    def __call__(self, top: Array, clues: Array) -> Array:
        return expit(self._design(top, clues) @ self.weights)
