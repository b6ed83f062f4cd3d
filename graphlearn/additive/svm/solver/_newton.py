"""The SVM by the method of multipliers, with Newton steps inside.

Given shares ā = α/c and a sharpness σ, let a_j = clip(ā_j + σ(1 − y_j(x_j·w + b)), 0, 1). The
conditions w = Σ c_j a_j y_j x_j and Σ c_j a_j y_j = 0 are those of an SVM whose hinge is rounded
over a width of 1/σ. Newton's method solves that; then ā ← a, and σ grows. Only the examples on
the rounded part enter the Hessian, and the number of steps hardly depends on C.
"""

from collections.abc import Iterator

import numpy as np
import scipy.linalg

from graphlearn.additive.svm.solver._problem import HingeProblem, HingeSolution
from graphlearn.core import Array, blocks, waited

_GROWTH = 4.0
_SHARPEST = 1e7
_ROUNDS = 40
_STEPS = 60
_BLOCK_CELLS = 2**21


def newton_steps(
    problem: HingeProblem, start: HingeSolution, tol: float
) -> Iterator[HingeSolution]:
    """The latest certified point after each step, until the gap is under ``tol`` and it rests."""
    examples, signs, caps = problem.examples, problem.signs, problem.caps
    latest, coef, bias = start, start.coef, start.bias
    anchor = start.alpha / np.where(caps > 0, caps, 1.0)
    margins = signs * (examples.scores(coef) + bias)
    hessian = _Hessian(problem)
    sharpness = 0.5 / np.sqrt(np.clip(start.gap, 1e-4, 1.0))
    for _ in range(_ROUNDS):
        before = margins
        for _ in range(_STEPS):
            shares = anchor + sharpness * (1 - margins)
            signed_alpha = caps * shares.clip(0, 1) * signs
            gradient = np.append(coef - examples.combine(signed_alpha), -signed_alpha.sum())
            # The rounded problem need be solved no better than it approximates the real one.
            loss = caps @ np.maximum(1 - margins, 0)
            rounding = loss - signed_alpha @ (signs * (1 - margins))
            error = gradient[:-1] @ gradient[:-1] / 2 + abs(gradient[-1]) * (1 + abs(bias))
            if error <= max(0.2 * rounding, 1e-4 * tol * (coef @ coef / 2 + loss)):
                break
            rounded = (shares > 0) & (shares < 1) & (caps > 0)
            step = -waited(hessian.solve, rounded, sharpness, gradient)
            change = signs * (examples.scores(step[:-1]) + step[-1])
            length = _line_search(shares, change, caps, sharpness, coef, step[:-1])
            coef, bias = coef + length * step[:-1], bias + length * float(step[-1])
            margins = margins + length * change
            if not length:
                break
            yield latest
        anchor = (anchor + sharpness * (1 - margins)).clip(0, 1)
        latest = problem.certified(coef, bias, caps * anchor, margins)
        yield latest
        # The objective is flat near its optimum, so a small gap alone leaves the scores loose.
        if latest.gap <= tol and np.abs(margins - before).max() <= 30 * tol:
            return
        sharpness = min(_GROWTH * sharpness, _SHARPEST)


class _Hessian:
    """I + σ Σ c_j x_j x_jᵀ over the rounded examples, bordered by the unpenalised bias."""

    def __init__(self, problem: HingeProblem) -> None:
        self._examples, self._caps = problem.examples, problem.caps
        self._summed = np.zeros(len(problem.caps), dtype=bool)
        self._sum: Array | float = 0.0

    def solve(self, rounded: Array, sharpness: float, gradient: Array) -> Array:
        count, width = np.count_nonzero(rounded), self._examples.width
        if not count:
            return np.append(gradient[:-1], gradient[-1] / (sharpness * self._caps.max()))
        if count < 0.7 * width:
            return self._through_examples(np.flatnonzero(rounded), sharpness, gradient)
        if np.count_nonzero(rounded != self._summed) >= count:
            self._sum = self._moment(rounded)
        else:
            entering, leaving = rounded & ~self._summed, self._summed & ~rounded
            self._sum = self._sum + self._moment(entering) - self._moment(leaving)
        self._summed = rounded
        matrix = sharpness * self._sum
        matrix[np.diag_indices(width)] += 1.0
        return _solve(matrix, gradient)

    def _moment(self, mask: Array) -> Array:
        chosen, size = np.flatnonzero(mask), self._examples.width + 1
        moment = np.zeros((size, size))
        for part in blocks(len(chosen), _BLOCK_CELLS // size):
            rows = np.column_stack([self._examples.rows(chosen[part]), np.ones(len(chosen[part]))])
            rows *= np.sqrt(self._caps[chosen[part], None])
            moment += rows.T @ rows
        return moment

    def _through_examples(self, chosen: Array, sharpness: float, gradient: Array) -> Array:
        """Woodbury's identity, for fewer examples than features."""
        rows = self._examples.rows(chosen)
        gram = rows @ rows.T
        gram[np.diag_indices(len(rows))] += 1 / (sharpness * self._caps[chosen])
        pulled, level = _solve(gram, np.column_stack([rows @ gradient[:-1], np.ones(len(rows))])).T
        bias = (gradient[-1] - pulled.sum()) / level.sum()
        return np.append(gradient[:-1] - (pulled + bias * level) @ rows, bias)


def _solve(matrix: Array, right: Array) -> Array:
    try:
        factor = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:  # The diagonal was lost in rounding.
        factor = np.linalg.cholesky(matrix + 1e-11 * matrix.trace() * np.eye(len(matrix)))
    return scipy.linalg.cho_solve((factor.T, False), right, check_finite=False)


def _line_search(
    shares: Array, change: Array, caps: Array, sharpness: float, coef: Array, step: Array
) -> float:
    """The root of the slope along a step, which rises and is piecewise linear."""
    along, size, pull, drop = coef @ step, step @ step, caps * change, sharpness * change
    first = along - pull @ shares.clip(0, 1)
    if first >= 0:
        return 0.0
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(50):
        moved = shares - length * drop
        clipped = moved.clip(0, 1)
        slope = along + length * size - pull @ clipped
        if abs(slope) <= -0.01 * first:
            return length
        low, high = (length, high) if slope < 0 else (low, length)
        curvature = size + pull @ (drop * (moved == clipped))
        length = length - slope / curvature if curvature else np.inf
        if not low < length < high:
            length = 2 * low if np.isinf(high) else (low + high) / 2
    return low
