"""Every narrow block given the rest of its row, from one factorisation for each pattern of gaps.

With Q = Σ_oo⁻¹, an observed block r has the conditional precision Q_rr and the residual
Q_rr⁻¹ (Q x)_r. A missing one has the conditional covariance C_rr, with C = P_mm⁻¹. For the smaller
side s of a pattern, and A = Σ if that side is observed or A = P if not, let

    G = chol(A_ss)⁻¹ [I, A_st]

Then Q and C are GᵀG on that side, and A − GᵀG on the other side t.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled
from graphlearn.numerics.gaussian._block_solves import inverse_root
from graphlearn.numerics.gaussian._blocks import BlockGaussian, patterns_of


@dataclass
class LeftOut:
    """The conditional law of each narrow block.

    Attributes
    ----------
    means : (rows, features)
    log_dets : (rows, blocks)
        Those of the conditional covariances.
    """

    means: Array
    log_dets: Array

    @classmethod
    def of(cls, model: BlockGaussian, features: Array, observed: Array) -> "LeftOut":
        widths, size = np.diff(model.bounds), len(model.mean)
        narrow = model.narrow
        patterns, index = patterns_of(observed)
        means = np.where(np.repeat(observed, widths, axis=1), features - model.mean, 0.0)
        weighted = means @ model.precision
        log_dets = np.zeros(patterns.shape)
        groups = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index))[:-1])
        for number, pattern in enumerate(patterns):
            rows, held = groups[number], np.repeat(pattern, widths)
            by_precision = bool(2 * held.sum() >= size)
            matrix = model.precision if by_precision else model.covariance
            root = _root(matrix, np.flatnonzero(held != by_precision))
            # Q x at the observed features, and the conditional mean at the missing ones.
            solved = means[rows] @ root @ root.T
            if by_precision:
                solved = weighted[rows] * held - solved
            _finish(
                matrix,
                root,
                by_precision,
                pattern,
                model.bounds,
                narrow,
                rows,
                solved,
                means,
                log_dets[number],
            )
        return cls(means + model.mean, log_dets[index])


def _root(matrix: Array, side: Array) -> Array:
    """Gᵀ, ``(features, side)``."""
    factor = inverse_root(matrix, side)
    root: Array = matrix[side].T @ factor
    root[side] = factor
    return root


@compiled
def _finish(
    matrix: Array,
    root: Array,
    by_precision: bool,
    pattern: Array,
    bounds: Array,
    narrow: Array,
    rows: Array,
    solved: Array,
    means: Array,
    log_dets: Array,
) -> None:
    """For one pattern, fill each block's log determinant, and its rows' means."""
    widest = 1
    for block in narrow:
        widest = max(widest, bounds[block + 1] - bounds[block])
    own, column = np.empty((widest, widest)), np.empty(widest)
    for block in narrow:
        start, width, held = bounds[block], bounds[block + 1] - bounds[block], pattern[block]
        for a in range(width):
            for b in range(a + 1):
                entry = 0.0
                for k in range(root.shape[1]):
                    entry += root[start + a, k] * root[start + b, k]
                if held == by_precision:
                    entry = matrix[start + a, start + b] - entry
                own[a, b] = own[b, a] = entry
        # The sweep operator leaves minus the inverse.
        for k in range(width):
            pivot = own[k, k]
            log_dets[block] += -np.log(pivot) if held else np.log(pivot)
            for a in range(width):
                column[a] = own[a, k]
                own[a, k] = own[k, a] = 0.0
            column[k] = -1.0
            for a in range(width):
                scaled = column[a] / pivot
                for b in range(width):
                    own[a, b] -= scaled * column[b]
        for a in range(width):
            for r in range(len(rows)):
                if held:
                    for b in range(width):
                        means[rows[r], start + a] += own[a, b] * solved[r, start + b]
                else:
                    means[rows[r], start + a] = solved[r, start + a]
