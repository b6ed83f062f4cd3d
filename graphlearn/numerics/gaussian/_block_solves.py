"""Solving with many principal submatrices of one positive definite matrix.

Each pattern of gaps needs its own Cholesky factor. LAPACK is called from a compiled loop, since
Python's overhead would outweigh the arithmetic when every record has its own pattern.
"""

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address

from graphlearn.core import Array
from graphlearn.core.compiling import in_place


def _routine(name: str, arguments: int, library: str = "lapack") -> types.ExternalFunction:
    """A Fortran routine by symbol, which unlike an address survives in numba's cache."""
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    llvmlite.binding.add_symbol(f"graphlearn_{name}", address)
    return types.ExternalFunction(f"graphlearn_{name}", types.void(*[types.voidptr] * arguments))


_potrf, _potrs = _routine("dpotrf", 5), _routine("dpotrs", 8)
_trtri, _lauum, _trmm = _routine("dtrtri", 6), _routine("dlauum", 5), _routine("dtrmm", 11, "blas")
_trsm, _syrk = _routine("dtrsm", 11, "blas"), _routine("dsyrk", 10, "blas")
# Fortran takes options by address: L for lower or left, R for right, T for transposed, and N
# for neither transposed nor of unit diagonal. Its lower triangle is the upper one here.
_L, _R, _T, _N = (np.array([ord(letter)], np.uint8) for letter in "LRTN")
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


@in_place
def _factor_after(
    matrix: Array, index: Array, shared: int, factor: Array, kept: Array, counters: Array
) -> None:
    """As `_factor`, where the first ``shared`` indices are often those of the pattern before.

    ``kept`` holds the count of the last such indices, then them, and then their factor. Only the
    rows that border it are new.
    """
    order, first, rest, status = counters[0], counters[1], counters[2], counters[3]
    m, u, lead = order[0], np.uint64, kept[1 + shared :]
    if not 0 < shared < m:
        _factor(matrix, index, factor, order, status)
        return
    first[0], rest[0], is_kept = shared, m - shared, kept[0] == shared
    kept[0] = shared
    for a in range(shared):
        is_kept, kept[1 + a] = is_kept and kept[1 + a] == index[a], index[a]
    if not is_kept:
        _factor(matrix, index, lead, first, status)
    for a in range(m):
        for b in range(a, shared):
            factor[u(a * m + b)] = lead[u(a * shared + b)]
        for b in range(max(a, shared), m):
            factor[u(a * m + b)] = matrix[index[a], index[u(b)]]
    lower, plain, one, stride = _L.ctypes, _N.ctypes, _PLUS.ctypes, order.ctypes
    old, new, whole = first.ctypes, rest.ctypes, factor.ctypes
    border, corner = factor[shared:].ctypes, factor[shared * (m + 1) :].ctypes
    _trsm(_R.ctypes, lower, _T.ctypes, plain, new, old, one, whole, stride, border, stride)
    _syrk(lower, plain, new, old, _MINUS.ctypes, border, stride, one, corner, stride)
    _potrf(lower, new, corner, stride, status.ctypes)
    if status[0]:
        raise ArithmeticError("The covariance of the features is not positive definite.")


def _room(size: int) -> tuple[Array, Array, Array, Array]:
    """For a pattern's indices, its factor, what `_factor_after` keeps, and four counters."""
    kept, counters = np.empty(size * size + 1), np.empty((4, 1), np.int32)
    kept[0] = 0
    return np.empty(size, np.uint64), np.empty(size * size), kept, counters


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

    A mask is 1 at an index, or 2 at one that is to come late, as neighbouring patterns lack it.
    The pattern's rows are ``rows[starts[p]:starts[p + 1]]``. Their ``sides`` are solved in place
    over the mask (with the tail if ``solve_tail``) and zeroed elsewhere. ``log_dets[p]`` gains two
    log determinants: over the mask, and of the tail's Schur complement. Unless they are empty,
    ``tail_factors[p]`` gets that complement's lower Cholesky factor, and the lower triangle of
    ``inverse_sum`` gains the submatrix's inverse once for each row.
    """
    results, run = (sides, inverse_sum, log_dets, tail_factors), np.empty(_RUN * len(matrix))
    _solve_blocks(matrix, masks, tail, solve_tail, starts, rows, *results, run, *_room(len(matrix)))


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
    run: Array,
    index: Array,
    factor: Array,
    kept: Array,
    counters: Array,
) -> None:
    u, size = np.uint64, len(matrix)
    order, solved, count, status = counters[0], counters[1], counters[2], counters[3]
    for p in range(len(masks)):
        head = shared = 0
        for turn in range(1, 3):
            shared = head
            for a in range(size):
                if masks[p, a] == turn:
                    index[head] = a
                    head += 1
        m = head + len(tail)
        for a in range(len(tail)):
            index[head + a] = tail[a]
        order[0] = m
        _factor_after(matrix, index, shared * (shared < head), factor, kept, counters)
        for a in range(m):
            log_dets[p, int(a >= head)] += 2.0 * np.log(factor[a * m + a])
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


def block_log_dets(
    covariance: Array, precision: Array, bounds: Array, held: Array, asked: Array
) -> Array:
    """For each pattern of ``held`` blocks, the log determinants of the missing ones ``asked`` for.

    Their conditional covariance is FFᵀ, where F inverts the last rows of the factor of P_mm; or
    Σ_aa − GGᵀ, with G = Σ_ao F and FFᵀ = Σ_oo⁻¹. The second is quicker if few features are held.
    """
    size, found = len(covariance), np.zeros(held.shape)
    # Each feature's role: 0 if it is held, 1 if it is missing, and 2 if it is asked for too.
    roles = np.repeat(~held * (1 + asked.astype(np.int8)), np.diff(bounds), axis=1)
    _block_log_dets(covariance, precision, bounds, roles, found, np.empty(size**2), *_room(size))
    return found


@in_place
def _block_log_dets(
    covariance: Array,
    precision: Array,
    bounds: Array,
    roles: Array,
    found: Array,
    root: Array,
    index: Array,
    factor: Array,
    kept: Array,
    counters: Array,
) -> None:
    u, size = np.uint64, len(covariance)
    order, strip, rest, status = counters[0], counters[1], counters[2], counters[3]
    for p in range(len(roles)):
        count = held = asked = 0
        for role in range(3):
            for a in range(size):
                if roles[p, a] == role:
                    index[count] = a
                    count += 1
                    held += role == 0
                    asked += role == 2
        if not asked:
            continue
        by_precision, first = 5 * held >= 2 * size, size - asked
        width = asked if by_precision else held
        if by_precision:
            order[0] = m = size - held
            _factor_after(precision, index[held:], m - asked, factor, kept, counters)
            order[0], last = asked, (m - asked) * (m + 1)
            for a in range(asked):
                for b in range(asked):
                    root[u(a * asked + b)] = factor[u(last + a * m + b)] if b >= a else 0.0
            _invert(root, order, strip, rest, status)
        elif held:
            order[0] = held
            _factor(covariance, index, factor, order, status)
            _invert(factor, order, strip, rest, status)
            for a in range(asked):
                for b in range(held):
                    root[u(a * held + b)] = covariance[index[first + a], index[u(b)]]
            rest[0], stride = asked, order.ctypes
            lower, plain, one = _L.ctypes, _N.ctypes, _PLUS.ctypes
            _trmm(
                lower, lower, plain, plain, stride, rest.ctypes, one, factor.ctypes, stride,
                root.ctypes, stride,
            )  # fmt: skip
        at = 0
        for block in range(len(bounds) - 1):
            start, own = bounds[block], bounds[block + 1] - bounds[block]
            if not own or roles[p, start] != 2:
                continue
            for a in range(own):
                for b in range(a + 1):
                    entry = 0.0
                    for k in range(width):
                        entry += root[u((at + a) * width + k)] * root[u((at + b) * width + k)]
                    entry = entry if by_precision else covariance[start + a, start + b] - entry
                    # The factorisation LDLᵀ of the block, in the room that the factor has left.
                    for k in range(b):
                        entry -= factor[a * own + k] * factor[b * own + k] * factor[k * own + k]
                    factor[a * own + b] = entry if a == b else entry / factor[b * own + b]
                found[p, block] += np.log(factor[a * own + a])
            at += own
