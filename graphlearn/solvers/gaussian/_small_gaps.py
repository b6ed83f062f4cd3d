"""The missing coordinates of normal vectors, when every row has its own gaps.

With precision P, the missing coordinates m of a row have the covariance C = P_mm⁻¹ and the mean
−C P_mo z_o. Rows with equally few gaps are solved side by side, one in each vector lane, which is
several times quicker than one small factorisation after another. A symmetric matrix is *packed*:
its lower triangle, row after row.
"""

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import inlined

LANES = 32
# Rows with more gaps than this go one at a time, as 32 of their matrices overflow the cache.
FEW_GAPS = 24


@inlined
def invert(precision: Array, where: Array, m: int, lanes: int, block: Array) -> None:
    """Fill ``block`` ``(entries, width)`` with −C for the ``m`` gaps in each lane of ``where``."""
    at = 0
    for a in range(m):
        for b in range(a + 1):
            for lane in range(lanes):
                block[at, lane] = precision[where[a, lane], where[b, lane]]
            at += 1
    if block.shape[1] == 1:
        _sweep_one(block.ravel(), m)
    else:
        _sweep_lanes(block, m, lanes)


@inlined
def condition(
    precision: Array,
    effect: Array,
    scores: Array,
    where: Array,
    m: int,
    lanes: int,
    block: Array,
    means: Array,
    variance: Array,
) -> None:
    """The gaps' ``means`` ``(m, lanes)``, and ⟨C, ``effect``⟩, given `invert`'s ``block``.

    ``scores`` is zero at the gaps. For ``effect = ββᵀ`` the ``variance`` is that of βᵀz.
    """
    pull = np.empty((m, LANES))
    for lane in range(lanes):
        variance[lane] = 0.0
        for a in range(m):
            gap, total = where[a, lane], 0.0
            for j in range(len(precision)):
                total += precision[gap, j] * scores[lane, j]
            pull[a, lane], means[a, lane] = total, 0.0
    at = 0
    for a in range(m):
        for b in range(a + 1):
            for lane in range(lanes):
                means[a, lane] += block[at, lane] * pull[b, lane]
            for lane in range(lanes if b < a else 0):
                means[b, lane] += block[at, lane] * pull[a, lane]
            count = 2.0 if b < a else 1.0
            for lane in range(lanes):
                variance[lane] -= count * block[at, lane] * effect[where[a, lane], where[b, lane]]
            at += 1


@inlined
def _sweep_lanes(block: Array, m: int, lanes: int) -> None:
    """Replace each lane's packed matrix by minus its inverse, with the sweep operator."""
    column, scaled = np.empty((m + 1, LANES)), np.empty((m, LANES))
    for k in range(m):
        for a in range(m):
            at = max(a, k) * (max(a, k) + 1) // 2 + min(a, k)
            for lane in range(lanes):
                column[a, lane] = block[at, lane]
        for lane in range(lanes):
            column[m, lane], column[k, lane] = 1.0 / column[k, lane], -1.0
        at = 0
        for a in range(m):
            for lane in range(lanes):
                scaled[a, lane] = column[a, lane] * column[m, lane]
            for b in range(a + 1):
                if a == k or b == k:
                    for lane in range(lanes):
                        block[at, lane] = scaled[a + b - k, lane]
                else:
                    for lane in range(lanes):
                        block[at, lane] -= scaled[a, lane] * column[b, lane]
                at += 1


@inlined
def _sweep_one(block: Array, m: int) -> None:
    """The same for one matrix, with the vector instructions along its rows."""
    column = np.empty(m)
    for k in range(m):
        for a in range(m):
            at = max(a, k) * (max(a, k) + 1) // 2 + min(a, k)
            column[a], block[at] = block[at], 0.0
        inverse, column[k] = 1.0 / column[k], -1.0
        first = np.uint64(0)
        for a in range(m):
            scaled = column[a] * inverse
            for b in range(np.uint64(a + 1)):
                block[first + b] -= scaled * column[b]
            first += np.uint64(a + 1)
