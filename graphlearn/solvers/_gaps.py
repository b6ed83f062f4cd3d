"""The missing coordinates of normal vectors, when every row has its own gaps.

With precision P, the missing coordinates m of a row have the covariance C = P_mm⁻¹ and the mean
−C P_mo z_o. Rows with equally many gaps are solved side by side, one in each vector lane, which
is several times quicker than one small factorisation after another.
"""

import numpy as np

from graphlearn.core import Array
from graphlearn.core._compile import compiled

_LANES = 32


def condition(
    precision: Array, scores: Array, gaps: Array, effect: Array
) -> tuple[Array, Array, Array]:
    """The means and deviations of the ``gaps`` in ``scores``, and each row's ⟨C, ``effect``⟩.

    ``scores`` is ``(n, d)`` and zero at the gaps, and the first two results are zero elsewhere.
    For ``effect = ββᵀ`` the third is the conditional variance of βᵀz.
    """
    means, deviations = np.zeros((2, *scores.shape))
    variance = np.zeros(len(scores))
    counts = np.count_nonzero(gaps, axis=1).astype(np.int16)
    order = np.argsort(counts, kind="stable")
    _condition(precision, scores, gaps, effect, counts, order, means, deviations, variance)
    return means, deviations, variance


@compiled
def _condition(
    precision: Array,
    scores: Array,
    gaps: Array,
    effect: Array,
    counts: Array,
    order: Array,
    means: Array,
    deviations: Array,
    variance: Array,
) -> None:
    n, d = scores.shape
    most = counts[order[n - 1]] if n else 0
    where = np.zeros((_LANES, d + 1), np.uint32)
    # The lower triangle, row after row.
    block = np.empty((most * (most + 1) // 2, _LANES))
    pull, mean = np.empty((most, _LANES)), np.empty((most, _LANES))
    column, scaled = np.empty((most, _LANES)), np.empty((most, _LANES))
    first = 0
    while first < n:
        m, lanes = counts[order[first]], 1
        while lanes < _LANES and first + lanes < n and counts[order[first + lanes]] == m:
            lanes += 1
        for lane in range(lanes if m else 0):
            row, found, at = order[first + lane], 0, 0
            for j in range(d):
                where[lane, found] = j
                found += gaps[row, j]
            for a in range(m):
                missing, total = where[lane, a], 0.0
                for j in range(d):
                    total += precision[missing, j] * scores[row, j]
                pull[a, lane], mean[a, lane] = total, 0.0
                for b in range(a + 1):
                    block[at, lane] = precision[missing, where[lane, b]]
                    at += 1
        _sweep(block, m, lanes, column, scaled)
        at = 0
        for a in range(m):
            for b in range(a + 1):
                for lane in range(lanes):
                    mean[a, lane] += block[at, lane] * pull[b, lane]
                for lane in range(lanes if b < a else 0):
                    mean[b, lane] += block[at, lane] * pull[a, lane]
                at += 1
        for lane in range(lanes if m else 0):
            row, total, at = order[first + lane], 0.0, 0
            for a in range(m):
                missing = where[lane, a]
                for b in range(a):
                    total -= 2 * block[at, lane] * effect[missing, where[lane, b]]
                    at += 1
                total -= block[at, lane] * effect[missing, missing]
                means[row, missing] = mean[a, lane]
                deviations[row, missing] = np.sqrt(-block[at, lane])
                at += 1
            variance[row] = total
        first += lanes


@compiled
def _sweep(block: Array, m: int, lanes: int, column: Array, scaled: Array) -> None:
    """Replace each lane's packed symmetric matrix by minus its inverse (the sweep operator)."""
    for k in range(m):
        pivot = k * (k + 3) // 2
        for a in range(m):
            at = max(a, k) * (max(a, k) + 1) // 2 + min(a, k)
            for lane in range(lanes):
                column[a, lane] = block[at, lane]
        for lane in range(lanes):
            block[pivot, lane] = 1.0 / column[k, lane]
        for a in range(m):
            for lane in range(lanes):
                scaled[a, lane] = column[a, lane] * block[pivot, lane]
        for lane in range(lanes):
            scaled[k, lane] = -block[pivot, lane]
        at = 0
        for a in range(m):
            for b in range(a + 1):
                if a == k or b == k:
                    for lane in range(lanes):
                        block[at, lane] = scaled[a + b - k, lane]
                else:
                    for lane in range(lanes):
                        block[at, lane] -= scaled[a, lane] * column[b, lane]
                at += 1
