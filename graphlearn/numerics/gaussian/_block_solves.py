"""Solving with many principal submatrices of one positive definite matrix.

Each pattern of gaps needs its own Cholesky factor. LAPACK is called from a compiled loop, since
Python's overhead would outweigh the arithmetic when every record has its own pattern.
"""

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address

from graphlearn.core import Array
from graphlearn.core.compiling import compiled, in_place


def _routine(name: str, arguments: int, library: str = "lapack") -> types.ExternalFunction:
    """A Fortran routine by symbol, which unlike an address survives in numba's cache."""
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    llvmlite.binding.add_symbol(f"graphlearn_{name}", address)
    return types.ExternalFunction(f"graphlearn_{name}", types.void(*[types.voidptr] * arguments))


_potrf, _potrs = _routine("dpotrf", 5), _routine("dpotrs", 8)
_trtri, _lauum, _trmm = _routine("dtrtri", 6), _routine("dlauum", 5), _routine("dtrmm", 11, "blas")
# Fortran takes options by address: L for lower or left, R for right, and N for neither
# transposed nor of unit diagonal. Its lower triangle is the upper one here.
_L, _R, _N = (np.array([ord(letter)], np.uint8) for letter in "LRN")
_PLUS, _MINUS = np.ones(1), -np.ones(1)
_RUN = 256
# OpenBLAS inverts a triangle of some hundred rows column by column; strips are far quicker.
_STRIP = 24
_ABOVE = ~np.tri(64, dtype=bool)


def mirror(matrix: Array) -> Array:
    """Copy the lower triangle over the upper, in strips that stay in the cache."""
    for first in range(0, len(matrix), len(_ABOVE)):
        own = slice(first, first + len(_ABOVE))
        matrix[:first, own] = matrix[own, :first].T
        corner = matrix[own, own]
        np.copyto(corner, corner.T, where=_ABOVE[: len(corner), : len(corner)])
    return matrix


@in_place
def _invert(factor: Array, order: Array, strip: Array, rest: Array, status: Array) -> None:
    """Invert a lower triangle in place. The last three arguments are room for one int32 each."""
    m, lower, plain, stride = order[0], _L.ctypes, _N.ctypes, order.ctypes
    for end in range(m, 0, -_STRIP):
        start = max(end - _STRIP, 0)
        strip[0], rest[0] = end - start, m - end
        own, below = factor[start * m + start :].ctypes, factor[start * m + end :].ctypes
        done, rows, columns = factor[end * m + end :].ctypes, rest.ctypes, strip.ctypes
        _trtri(lower, plain, columns, own, stride, status.ctypes)
        _trmm(
            _L.ctypes, lower, plain, plain, rows, columns, _PLUS.ctypes, done, stride, below, stride
        )
        _trmm(
            _R.ctypes, lower, plain, plain, rows, columns, _MINUS.ctypes, own, stride, below, stride
        )


@in_place
def _factor(matrix: Array, index: Array, factor: Array, order: Array, status: Array) -> None:
    """Write the lower Cholesky factor of ``matrix`` over the first ``order[0]`` of ``index``."""
    m, u = order[0], np.uint64
    for a in range(m):
        for b in range(a, m):
            factor[u(a * m + b)] = matrix[index[a], index[u(b)]]
    if m:
        _potrf(_L.ctypes, order.ctypes, factor.ctypes, order.ctypes, status.ctypes)
        if status[0]:
            raise ArithmeticError("The covariance of the features is not positive definite.")


def inverse_root(matrix: Array, side: Array) -> Array:
    """The upper triangular F such that FFᵀ is the inverse of ``matrix`` over some indices."""
    root = np.zeros((len(side), len(side)))
    order, strip, rest, status = np.full((4, 1), len(side), np.int32)
    _factor(matrix, side.astype(np.uint64), root.ravel(), order, status)
    _invert(root.ravel(), order, strip, rest, status)
    return root


def solve_blocks(
    matrix: Array,
    masks: Array,
    tail: Array,
    solve_tail: bool,
    starts: Array,
    rows: Array,
    sides: Array,
    inverse_sum: Array,
    log_dets: Array,
    tail_factors: Array,
) -> None:
    """For each pattern p, factor ``matrix`` over the indices of ``masks[p]`` and then ``tail``.

    The pattern's rows are ``rows[starts[p]:starts[p + 1]]``. Their ``sides`` are solved in place
    over the mask (with the tail if ``solve_tail``) and zeroed elsewhere. ``log_dets[p]`` gets the
    log determinant of the tail's Schur complement. Unless they are empty, ``tail_factors[p]`` gets
    that complement's lower Cholesky factor, and the lower triangle of ``inverse_sum`` gains the
    submatrix's inverse once for each row.
    """
    size = len(matrix)
    room = np.empty(size, np.uint64), np.empty(size * size), np.empty(_RUN * size)
    results, counters = (sides, inverse_sum, log_dets, tail_factors), np.empty((4, 1), np.int32)
    _solve_blocks(matrix, masks, tail, solve_tail, starts, rows, *results, *room, counters)


@in_place
def _solve_blocks(
    matrix: Array,
    masks: Array,
    tail: Array,
    solve_tail: bool,
    starts: Array,
    rows: Array,
    sides: Array,
    inverse_sum: Array,
    log_dets: Array,
    tail_factors: Array,
    index: Array,
    factor: Array,
    run: Array,
    counters: Array,
) -> None:
    u, size = np.uint64, len(matrix)
    order, solved, count, status = counters[0], counters[1], counters[2], counters[3]
    for p in range(len(masks)):
        head = 0
        for a in range(size):
            if masks[p, a]:
                index[head] = a
                head += 1
        m = head + len(tail)
        for a in range(len(tail)):
            index[head + a] = tail[a]
        order[0] = m
        _factor(matrix, index, factor, order, status)
        log_dets[p] = 0.0
        for a in range(head, m):
            log_dets[p] += 2.0 * np.log(factor[a * m + a])
            if len(tail_factors):
                for b in range(head, a + 1):
                    tail_factors[p, a - head, b - head] = factor[b * m + a]
        k = m if solve_tail else head
        solved[0] = k
        for first in range(starts[p], starts[p + 1], _RUN):
            count[0] = min(_RUN, starts[p + 1] - first)
            for r in range(count[0]):
                for a in range(k):
                    run[u(r * k + a)] = sides[u(rows[first + r]), index[u(a)]]
            if k:
                _potrs(
                    _L.ctypes,
                    solved.ctypes,
                    count.ctypes,
                    factor.ctypes,
                    order.ctypes,
                    run.ctypes,
                    solved.ctypes,
                    status.ctypes,
                )
            for r in range(count[0]):
                for a in range(size):
                    sides[u(rows[first + r]), u(a)] = 0.0
                for a in range(k):
                    sides[u(rows[first + r]), index[u(a)]] = run[u(r * k + a)]
        if len(inverse_sum) and m:
            _invert(factor, order, solved, count, status)
            _lauum(_L.ctypes, order.ctypes, factor.ctypes, order.ctypes, status.ctypes)
            copies = starts[p + 1] - starts[p]
            for a in range(m):
                for b in range(a + 1):
                    inverse_sum[index[a], index[u(b)]] += copies * factor[u(b * m + a)]


@compiled
def block_log_dets(
    covariance: Array, precision: Array, bounds: Array, blocks: Array, patterns: Array, out: Array
) -> None:
    """For each pattern of observed blocks, the log determinants of those ``blocks`` that it lacks.

    The missing features have the conditional covariance P_mm⁻¹ = FFᵀ, or Σ_mm − GGᵀ with
    G = Σ_mo F and FFᵀ = Σ_oo⁻¹. The second is quicker if under a third of them are observed.
    """
    counters = np.empty((4, 1), np.int32)
    order, strip, rest, status = counters[0], counters[1], counters[2], counters[3]
    widths = bounds[1:] - bounds[:-1]
    for p in range(len(patterns)):
        held = np.repeat(patterns[p], widths)
        by_precision = 3 * held.sum() >= len(held)
        side, missing = np.flatnonzero(held != by_precision), np.flatnonzero(~held)
        order[0], root = len(side), np.zeros((len(side), len(side)))
        matrix = precision if by_precision else covariance
        _factor(matrix, side.astype(np.uint64), root.ravel(), order, status)
        _invert(root.ravel(), order, strip, rest, status)
        if not by_precision:
            across = np.ascontiguousarray(covariance[side].T[missing])
            root = across @ root if len(side) else across
        for block in blocks:
            if patterns[p, block]:
                continue
            start, width = bounds[block], widths[block]
            at, own = np.searchsorted(missing, start), np.empty((width, width))
            for a in range(width):
                for b in range(a + 1):
                    entry = 0.0
                    for k in range(at + a if by_precision else 0, len(side)):
                        entry += root[at + a, k] * root[at + b, k]
                    entry = entry if by_precision else covariance[start + a, start + b] - entry
                    # The factorisation LDLᵀ, in place.
                    for k in range(b):
                        entry -= own[a, k] * own[b, k] * own[k, k]
                    own[a, b] = entry if a == b else entry / own[b, b]
                out[p, block] += np.log(own[a, a])
