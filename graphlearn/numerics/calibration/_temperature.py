"""Temperature scaling of scores, and the chance that the likeliest answer is right."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit

from graphlearn.core import Array, cached
from graphlearn.numerics import LinearInputs, Logistic, Multinomial, Prior, fit_penalised

# On scores of unit spread. Above zero, so that the best score stays the likeliest level.
_LEAST_FACTOR = 0.0025
# Scores that vary by less than this are constant.
_ROUNDING = 1e-9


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
    target = np.full(scores.shape, smoothing / scores.shape[1])
    target[np.arange(len(codes)), codes] += 1 - smoothing
    loss, prior = Multinomial().total(target, weight, offset), Prior(np.ones(1), 0.0, _LEAST_FACTOR)
    return float(fit_penalised(loss, scores[:, :, None] / unit, prior)[0] / unit)


def fit_platt(scores: Array, codes: Array, weight: Array) -> tuple[float, Array]:
    """The t of `fit_temperature`, and offsets b, for softmax(t·scores + b)."""
    levels = scores.shape[1]
    scores = scores - scores.mean(axis=1, keepdims=True)
    centre = np.average(scores, axis=0, weights=weight)
    unit = np.sqrt(np.average(np.mean(np.square(scores - centre), axis=1), weights=weight))
    unit = unit if unit > _ROUNDING else 1.0
    standard, smoothing = (scores - centre) / unit, 1 / (weight.sum() + 2)
    target = np.full(scores.shape, smoothing / levels)
    target[np.arange(len(codes)), codes] += 1 - smoothing
    inputs = LinearInputs(
        lambda w: w[0] * standard + w[1:],
        lambda slope: np.append(np.sum(slope * standard), slope.sum(axis=0)),
    )
    start, lower = np.eye(levels + 1)[0], np.append(_LEAST_FACTOR, np.full(levels, -np.inf))
    found = fit_penalised(Multinomial().total(target, weight), inputs, Prior(start, 0.0, lower))
    return float(found[0] / unit), found[1:] - found[0] * centre / unit


def probit_inflation(variance: Any, factor: float) -> Any:
    """κ = 1 + πv/8, for which E σ(z) ≈ σ(E z / √κ) when z is normal with variance v.

    Here v is ``factor`` times ``variance``. So √κ is the temperature of an uncertain logit.
    """
    return 1 + np.pi / 8 * factor * variance


@cached
@dataclass
class HitRate:
    """How often the likeliest answer is right, when the truth may be none of the answers.

    Attributes
    ----------
    weights : (3 + covariates,)
        Of a logistic model: on the top probability's logit above zero and below it, on a constant,
        and on any further covariates.
    """

    weights: Array

    @staticmethod
    def _design(top: Array, covariates: Array) -> Array:
        odds = logit(np.clip(top, 1e-4, 1 - 1e-4))
        return np.column_stack(
            [np.maximum(odds, 0), np.minimum(odds, 0), np.ones(len(top)), covariates]
        )

    @classmethod
    def fit(cls, top: Array, covariates: Array, right: Array, weight: Array) -> "HitRate":
        design = cls._design(top, covariates)
        unchanged = np.concatenate([[1.0, 1.0], np.zeros(design.shape[1] - 2)])
        precision = np.concatenate([[1.0, 1.0, 0.05], np.ones(design.shape[1] - 3)])
        prior = Prior(unchanged, precision, np.where(unchanged, 0.0, -np.inf))
        return cls(fit_penalised(Logistic().total(right, weight), design, prior))

    def __call__(self, top: Array, covariates: Array) -> Array:
        return expit(self._design(top, covariates) @ self.weights)
