"""The missing coordinates of normal vectors, when every row has its own gaps.

With precision P, the missing coordinates m of a row have the covariance C = P_mm⁻¹ and the mean
−C P_mo z_o. The sweep operator turns P_mm into −C. Such a matrix is *packed*: its lower triangle,
row after row.
"""

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled

_LANES = 32
# Rows with more gaps than this go one at a time, as 32 of their matrices overflow the cache.
FEW_GAPS = 24


def condition(
    precision: Array, effect: Array, scores: Array, gaps: Array, counts: Array
) -> tuple[Array, Array, Array]:
    """The mean and the variance of each gap, and each row's ⟨C, ``effect``⟩.

    Row i lacks the coordinates ``gaps[i, :counts[i]]``, at which its ``scores`` are zero, and the
    ``counts`` rise. For ``effect = ββᵀ`` the last result is the variance of βᵀz.
    """
    shape = len(counts), counts[-1]
    means, variances, spreads = np.empty(shape), np.empty(shape), np.zeros(len(counts))
    _right_sides(precision, scores, gaps, counts, means)
    few = int(np.searchsorted(counts, FEW_GAPS, side="right"))
    for solve, rows in [(_side_by_side, slice(few)), (_one_by_one, slice(few, None))]:
        if len(counts[rows]):
            results = means[rows], variances[rows], spreads[rows]
            solve(precision, effect, gaps[rows], counts[rows], *results)
    return means, variances, spreads


@compiled
def _right_sides(precision: Array, scores: Array, gaps: Array, counts: Array, sides: Array) -> None:
    """P_mo z_o, which the two loops below replace by the means."""
    for i in range(len(counts)):
        for a in range(counts[i]):
            gap, total = gaps[i, a], 0.0
            for j in range(len(precision)):
                total += precision[gap, j] * scores[i, j]
            sides[i, a] = total


@compiled
def _side_by_side(
    precision: Array,
    effect: Array,
    gaps: Array,
    counts: Array,
    means: Array,
    variances: Array,
    spreads: Array,
) -> None:
    """Rows with equally few gaps, one in each vector lane: several times quicker than in turn.

    P_mo z_o is swept along as one more row of the matrix, which turns it into minus the means.
    """
    size, u = FEW_GAPS + 1, np.uint64
    block = np.empty((size * size, _LANES))
    column, scaled = np.empty((size + 1, _LANES)), np.empty((size, _LANES))
    first = 0
    while first < len(counts):
        m, lanes = counts[first], 1
        while lanes < _LANES and first + lanes < len(counts) and counts[first + lanes] == m:
            lanes += 1
        last = m * (m + 1) // 2
        for lane in range(lanes):
            i, at = u(first + lane), u(0)
            block[last + m, lane] = 0.0
            for a in range(m):
                block[u(last + a), lane] = means[i, a]
                for b in range(a + 1):
                    block[at, lane] = precision[gaps[i, a], gaps[i, b]]
                    at += u(1)
        for k in range(m):
            for a in range(m + 1):
                at = u(k * (k + 1) // 2 + a if a < k else a * (a + 1) // 2 + k)
                for lane in range(lanes):
                    column[a, lane], block[at, lane] = block[at, lane], 0.0
            for lane in range(lanes):
                column[size, lane], column[k, lane] = 1.0 / column[k, lane], -1.0
            at = u(0)
            for a in range(m + 1):
                for lane in range(lanes):
                    scaled[a, lane] = column[a, lane] * column[size, lane]
                for b in range(a + 1):
                    for lane in range(lanes):
                        block[at, lane] -= scaled[a, lane] * column[b, lane]
                    at += u(1)
        for lane in range(lanes):
            i, at, total = u(first + lane), u(0), 0.0
            for a in range(m):
                for b in range(a):
                    total -= 2 * block[at, lane] * effect[gaps[i, a], gaps[i, b]]
                    at += u(1)
                means[i, a], variances[i, a] = -block[u(last + a), lane], -block[at, lane]
                total -= block[at, lane] * effect[gaps[i, a], gaps[i, a]]
                at += u(1)
            spreads[i] = total
        first += lanes


@compiled
def _one_by_one(
    precision: Array,
    effect: Array,
    gaps: Array,
    counts: Array,
    means: Array,
    variances: Array,
    spreads: Array,
) -> None:
    """Rows with many gaps. One that has the gaps of the row before it uses the same matrix."""
    size, u, total = len(precision), np.uint64, 0.0
    block, column = np.empty(size * size), np.empty(size)
    for i in range(len(counts)):
        m, own = counts[i], gaps[i]
        known = i > 0 and counts[i - 1] == m
        for a in range(m):
            known = known and gaps[i - 1, a] == own[a]
        if not known:
            for a in range(m):
                for b in range(a + 1):
                    block[u(a * (a + 1) // 2 + b)] = precision[own[a], own[b]]
            _sweep(block, column, m)
            total = 0.0
            for a in range(m):
                for b in range(a + 1):
                    total -= (1 + (b < a)) * block[u(a * (a + 1) // 2 + b)] * effect[own[a], own[b]]
        spreads[i] = total
        for a in range(m):
            first, column[a], mean = u(a * (a + 1) // 2), means[i, a], 0.0
            for b in range(a):
                mean += block[first + u(b)] * column[b]
                means[i, b] += block[first + u(b)] * column[a]
            variances[i, a] = -block[first + u(a)]
            means[i, a] = mean - variances[i, a] * column[a]


@compiled
def _sweep(block: Array, column: Array, m: int) -> None:
    """Replace a packed matrix by minus its inverse; ``column`` is room for one of its columns."""
    for k in range(m):
        for a in range(m):
            at = k * (k + 1) // 2 + a if a < k else a * (a + 1) // 2 + k
            column[a], block[at] = block[at], 0.0
        inverse, column[k] = 1.0 / column[k], -1.0
        first = np.uint64(0)
        for a in range(m):
            scaled = column[a] * inverse
            for b in range(np.uint64(a + 1)):
                block[first + b] -= scaled * column[b]
            first += np.uint64(a + 1)
