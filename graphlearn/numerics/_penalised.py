"""The one penalised fit, for any smooth loss of scores that are linear in a few weights:

    min  loss(inputs · w) + ½ (w − m)ᵀ Λ (w − m)     subject to lower ≤ w ≤ upper

Blends, calibrations and choice models are all this, with their own loss, inputs and prior.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import Bounds, minimize

from graphlearn.core import Array, pulse

# From scores, which it may overwrite, to the total loss in nats and its gradient by each score.
Objective: TypeAlias = Callable[[Array], tuple[float, Array]]


class LinearInputs(NamedTuple):
    """A linear map that is cheaper to apply than to write out: weights to scores, and back."""

    scores: Callable[[Array], Array]
    transposed: Callable[[Array], Array]


@dataclass(frozen=True)
class Prior:
    """The ``mean`` m, the ``precision`` Λ as a diagonal or a matrix, and the weights' bounds."""

    mean: Array
    precision: Array | float
    lower: Array | float = -np.inf
    upper: Array | float = np.inf


def fit_penalised(
    loss: Objective,
    inputs: Array | LinearInputs,
    prior: Prior,
    *,
    start: Array | None = None,
    steps: int = 100,
    tolerance: float = 1e-8,
) -> Array:
    """The weights, by L-BFGS-B from ``start`` or the prior's mean.

    An array of ``inputs`` has the weights along its last axis. The search is quickest if they are
    on one scale, and stops once a step gains less than the share ``tolerance`` of the loss.
    """
    if isinstance(inputs, np.ndarray):
        shape, flat = inputs.shape[:-1], inputs.reshape(-1, inputs.shape[-1])
        inputs = LinearInputs(
            lambda w: (flat @ w).reshape(shape), lambda slope: slope.ravel() @ flat
        )
    scores, transposed = inputs
    times = np.matmul if np.ndim(prior.precision) == 2 else np.multiply

    def objective(weights: Array) -> tuple[float, Array]:
        pulse()
        value, slope = loss(scores(weights))
        of_prior = times(prior.precision, away := weights - prior.mean)
        return value + of_prior @ away / 2, transposed(slope) + of_prior

    best = minimize(
        objective,
        prior.mean if start is None else start,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(np.broadcast_to(prior.lower, len(prior.mean)), prior.upper),
        options={"maxiter": steps, "ftol": tolerance, "maxcor": 30},
    )
    return np.asarray(best.x)


def level_loss(codes: Array, weight: Array, offset: Array | float = 0.0) -> Objective:
    """The log loss of ``(n, levels)`` logits plus an ``offset``, for the levels ``codes``."""
    rows = np.arange(len(codes))

    def loss(logits: Array) -> tuple[float, Array]:
        if np.ndim(offset):
            logits += offset
        logits -= logits.max(axis=1, keepdims=True)
        right = logits[rows, codes]
        slope = np.exp(logits, out=logits)
        total = slope.sum(axis=1)
        slope *= (weight / total)[:, None]
        slope[rows, codes] -= weight
        return float(weight @ (np.log(total) - right)), slope

    return loss


def log_shares(scores: Array, starts: Array) -> Array:
    """A log softmax along the last axis, within the runs that begin at ``starts``."""
    sizes = np.diff(starts, append=scores.shape[-1])
    scores = scores - np.repeat(np.maximum.reduceat(scores, starts, axis=-1), sizes, axis=-1)
    totals = np.log(np.add.reduceat(np.exp(scores), starts, axis=-1))
    return np.asarray(scores - np.repeat(totals, sizes, axis=-1))


def choice_loss(starts: Array, right: Array, weight: Array) -> Objective:
    """The conditional logit's loss: of each run of options, from ``starts``, one is ``right``."""

    def loss(scores: Array) -> tuple[float, Array]:
        logs = log_shares(scores, starts)
        return -float(weight[right] @ logs[right]), weight * (np.exp(logs) - right)

    return loss


def cox_loss(time: Array, event: Array, weight: Array) -> Objective:
    """Minus Cox's log partial likelihood of the log hazard ratios, with Breslow's rule for ties."""
    places, events = np.unique_inverse(time)[1], weight * event
    counts = np.bincount(places, events)

    def loss(scores: Array) -> tuple[float, Array]:
        scores = scores - scores.max()
        risk = weight * np.exp(scores)
        at_risk = np.cumsum(np.bincount(places, risk)[::-1])[::-1] + 1e-200
        value = counts @ np.log(at_risk) - events @ scores
        return float(value), risk * np.cumsum(counts / at_risk)[places] - events

    return loss
