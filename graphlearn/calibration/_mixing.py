"""Least-squares class scores to logits: min log loss of S(aI + M) + b, plus (ridge/2)‖M‖²."""

import numpy as np
from scipy.optimize import minimize

from graphlearn.core import Array
from graphlearn.solvers.smoothing import Multinomial

# In records: the classes are mixed only on good evidence, while the offsets are nearly free.
_RIDGE = 3.0
_OFFSET_RIDGE = 0.1


def fit_mixing(scores: Array, target: Array, weight: Array, prior: Array) -> tuple[Array, Array]:
    """The matrix aI + M and the offsets b, from held-out scores that estimate a one-hot target."""
    classes = len(prior)
    # A pseudo-record at the prior keeps the scale finite when the scores separate the classes.
    target = target + (prior - target) / (weight.sum() + 2)
    scores, start = 2 * (scores - prior), np.log(prior)

    def unpack(x: Array) -> tuple[Array, Array, Array]:
        mixing = x[1 + classes :].reshape(classes, classes)
        return mixing, x[0] * np.eye(classes) + mixing, x[1 : 1 + classes]

    def objective(x: Array) -> tuple[float, Array]:
        mixing, matrix, offsets = unpack(x)
        losses, residual = Multinomial()(scores @ matrix + start + offsets, target)
        slope = -residual * weight[:, None]
        by_matrix = scores.T @ slope
        penalty = _RIDGE * np.vdot(mixing, mixing) + _OFFSET_RIDGE * offsets @ offsets
        gradient = [
            [np.trace(by_matrix)],
            slope.sum(axis=0) + _OFFSET_RIDGE * offsets,
            (by_matrix + _RIDGE * mixing).ravel(),
        ]
        return float(weight @ losses + penalty / 2), np.concatenate(gradient)

    x = np.append(2.0, np.zeros(classes + classes**2))
    bounds = [(0, None)] + [(None, None)] * (len(x) - 1)
    options = {"maxiter": 60, "ftol": 1e-6}
    x = minimize(objective, x, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    _, matrix, offsets = unpack(x)
    return 2 * matrix, start + offsets - 2 * prior @ matrix
