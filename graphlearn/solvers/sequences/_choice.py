"""The conditional logit: a softmax over each group of options, with weights that all share."""

import numpy as np
from scipy.optimize import minimize

from graphlearn.core import Array

# How firmly the standardised weights are held to the usual ones, in groups.
_STIFFNESS = 0.2


def log_shares(scores: Array, starts: Array) -> Array:
    """A log softmax along the last axis, within the groups that begin at ``starts``."""
    sizes = np.diff(starts, append=scores.shape[-1])
    scores = scores - np.repeat(np.maximum.reduceat(scores, starts, axis=-1), sizes, axis=-1)
    totals = np.log(np.add.reduceat(np.exp(scores), starts, axis=-1))
    return np.asarray(scores - np.repeat(totals, sizes, axis=-1))


def fit_choice(clues: Array, groups: Array, right: Array, weight: Array, usual: Array) -> Array:
    """The weights w ≥ 0 for which softmax(clues·w) best picks the right option of each group.

    ``clues`` is ``(options, weights)``. The options of a group stand together, and one of them is
    ``right``; its ``weight`` is the group's. A negative weight would only learn that leaving a
    record out moves its scores away from the truth.
    """
    if not len(groups):
        return usual
    starts = np.flatnonzero(np.diff(groups, prepend=groups[0] - 1))
    clues = clues - np.repeat(clues[right], np.diff(starts, append=len(groups)), axis=0)
    scale = np.sqrt(np.mean(clues**2, axis=0))
    scale[scale < 1e-9] = 1.0
    clues, centre = clues / scale, usual * scale

    def loss(weights: Array) -> tuple[float, Array]:
        logs, pull = log_shares(clues @ weights, starts), _STIFFNESS * (weights - centre)
        value = pull @ (weights - centre) / 2 - weight[right] @ logs[right]
        return value, (weight * np.exp(logs)) @ clues + pull

    bounds = [(0, None)] * len(usual)
    best = minimize(loss, centre, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7)
    return np.asarray(best.x / scale)
