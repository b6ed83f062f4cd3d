"""Weighing a record's votes: the dual of (11) in Szedmak, Ni and Gunn.

min ½‖Σ β_e v_e‖²   s.t.  Σβ = 1,  0 ≤ β ≤ max(D, 1/k)   over the k votes cast
"""

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled


def weigh_votes(votes: Array, cast: Array, cap: float) -> Array:
    """β ``(n, relations)`` for votes ``(n, relations, d)``, of which a mask are ``cast``."""
    beta = cast / np.maximum(cast.sum(axis=1, keepdims=True), 1)
    _exchange(votes @ votes.transpose(0, 2, 1), np.ascontiguousarray(cast), cap, beta)
    return beta


@compiled
def _exchange(grams: Array, cast: Array, cap: float, weights: Array) -> None:
    """From the mean, move weight between the two votes that most violate optimality."""
    size = cast.shape[1]
    slope = np.empty(size)
    for i in range(len(cast)):
        gram, beta, scale = grams[i], weights[i], 0.0
        for a in range(size):
            slope[a] = 0.0
            scale = max(scale, gram[a, a])
            for b in range(size):
                slope[a] += gram[a, b] * beta[b]
        for _ in range(500 * size):
            up, down = -1, -1
            for a in range(size):
                if cast[i, a] and beta[a] < cap and (up < 0 or slope[a] < slope[up]):
                    up = a
                if cast[i, a] and beta[a] > 0 and (down < 0 or slope[a] > slope[down]):
                    down = a
            if up < 0 or down < 0 or slope[down] - slope[up] <= 1e-12 * scale:
                break
            curvature = max(gram[up, up] + gram[down, down] - 2 * gram[up, down], 1e-15 * scale)
            step = min((slope[down] - slope[up]) / curvature, cap - beta[up], beta[down])
            beta[up] += step
            beta[down] -= step
            for a in range(size):
                slope[a] += step * (gram[up, a] - gram[down, a])
