"""Matrix scaling: logits S(aI + M) + b from least-squares class scores S.

a, M and b minimise the log loss plus a ridge on M, so with few records this is temperature scaling.
"""

import numpy as np

from graphlearn.core import Array
from graphlearn.numerics import LinearInputs, Multinomial, Prior, fit_penalised

# Prior precisions: the classes are mixed only on good evidence, while the offsets are nearly free.
_RIDGE = 3.0
_OFFSET_RIDGE = 0.1


def fit_mixing(scores: Array, target: Array, weight: Array, prior: Array) -> tuple[Array, Array]:
    """The matrix aI + M and the offsets b, from held-out scores that estimate a one-hot target."""
    classes = len(prior)
    # A pseudo-record at the prior keeps the scale finite when the scores separate the classes.
    target = target + (prior - target) / (weight.sum() + 2)
    scores, start = 2 * (scores - prior), np.log(prior)

    def unpack(x: Array) -> tuple[Array, Array]:
        mixing = x[1 + classes :].reshape(classes, classes)
        return x[0] * np.eye(classes) + mixing, x[1 : 1 + classes]

    def logits(x: Array) -> Array:
        matrix, offsets = unpack(x)
        return np.asarray(scores @ matrix + offsets)

    def transposed(slope: Array) -> Array:
        by_matrix = scores.T @ slope
        return np.concatenate([[np.trace(by_matrix)], slope.sum(axis=0), by_matrix.ravel()])

    counts = [1, classes, classes**2]
    mean, precision, lower = (
        np.repeat(values, counts)
        for values in ([2.0, 0, 0], [0, _OFFSET_RIDGE, _RIDGE], [0, -np.inf, -np.inf])
    )
    loss, inputs = Multinomial().total(target, weight, start), LinearInputs(logits, transposed)
    best = fit_penalised(loss, inputs, Prior(mean, precision, lower), steps=60, tolerance=1e-6)
    matrix, offsets = unpack(best)
    return 2 * matrix, start + offsets - 2 * prior @ matrix
