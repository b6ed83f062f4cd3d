"""Ridge regression on very many features, by conjugate gradients.

    min  Σ_i weight_i ‖y_i − x_iᵀW − b‖² + λ‖W‖²

The features are a list of blocks that stand side by side, each sparse or dense. They are only
ever multiplied by vectors, so a step costs their number of entries. The diagonal of the normal
equations is the preconditioner, which keeps the number of steps from growing with the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn import core
from graphlearn.core import Array, parallel_map, track

# The ridges, for rows of about unit length and weight: from a weak signal to hardly any noise.
_RIDGES = 27.0 / 3.0 ** np.arange(9)
# The path ends once a smaller ridge removes less than this share of the held-out error.
_LEAST_GAIN = 1e-3
# Folds are held out to choose the ridge until they hold this many rows.
_TUNING_ROWS = 4000
# The share of the preconditioned gradient that is left: far below the error of the estimate.
_TOLERANCE = 1e-3
_MOST_STEPS = 500
# The right-hand sides that share one reading of the features, on one thread.
_COLUMNS = 8


@dataclass
class RidgeFolds:
    """A fit without each fold of the rows, and last the fit to all of them.

    Attributes
    ----------
    slopes : (folds + 1, features, outputs)
    intercepts : (folds + 1, outputs)
    ridge : float
    """

    slopes: Array
    intercepts: Array
    ridge: float

    def __call__(self, blocks: Sequence[Any], folds: Array) -> Array:
        """``(rows, outputs)``: each row by the fit without its fold, or by the last at -1."""
        predictions = np.empty((len(folds), self.slopes.shape[2]))
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            product = _times([block[rows] for block in blocks], self.slopes[fold])
            predictions[rows] = product + self.intercepts[fold]
        return predictions


def solve_sparse_ridge(
    blocks: Sequence[Any],
    targets: Array,
    weights: Array,
    ridge: float,
    *,
    start: Array | None = None,
    tolerance: float = _TOLERANCE,
) -> RidgeFolds:
    """Fit ``(n, outputs)`` targets once for each row of ``(fits, n)`` weights.

    ``start`` holds slopes to begin from, and is broadcast to ``(fits, features, outputs)``.
    """
    shape = (len(weights), sum(block.shape[1] for block in blocks), targets.shape[1])
    slopes = np.zeros(shape) if start is None else np.broadcast_to(start, shape).copy()
    intercepts = np.zeros(shape[::2])
    diagonals = _centred_squares(blocks, weights.T) + ridge
    fits, outputs = np.indices(intercepts.shape).reshape(2, -1)

    def solve(some: slice) -> None:
        fit, output = fits[some], outputs[some]
        sides = (targets.T[output], weights[fit], diagonals.T[fit], slopes[fit, :, output])
        wanted, weight, diagonal, first = (np.ascontiguousarray(side.T) for side in sides)
        found, intercepts[fit, output] = _conjugate_gradients(
            blocks, wanted, weight, diagonal, first, ridge, tolerance
        )
        slopes[fit, :, output] = found.T

    list(parallel_map(solve, core.blocks(len(fits), _COLUMNS)))
    return RidgeFolds(slopes, intercepts, ridge)


def fit_sparse_ridge(
    blocks: Sequence[Any], targets: Array, weight: Array, folds: Array, count: int
) -> RidgeFolds:
    """Choose the ridge on held-out rows, and fit without each of ``count`` folds and with all.

    ``folds`` holds each row's fold. Scale the features to a total variance near 1 for each
    source of them, and the weights to a mean of 1.
    """
    weights = weight * (folds != np.arange(count + 1)[:, None])
    tuning = min(count, int(np.ceil(count * _TUNING_ROWS / len(folds))))
    rows = np.flatnonzero(folds < tuning)
    held_out = [block[rows] for block in blocks] if len(rows) < len(folds) else blocks
    best, least = None, np.inf
    for ridge in track(_RIDGES.tolist(), "Choosing the ridge"):
        start = None if best is None else best.slopes
        fit = solve_sparse_ridge(
            blocks, targets, weights[:tuning], ridge, start=start, tolerance=10 * _TOLERANCE
        )
        error = weight[rows] @ np.square(targets[rows] - fit(held_out, folds[rows])).sum(axis=1)
        if best is not None and error >= (1 - _LEAST_GAIN) * least:
            break
        best, least = fit, error
    assert best is not None
    # No fold may start from slopes that have seen its rows: a trace of them would remain.
    start = np.zeros((count + 1, *best.slopes.shape[1:]))
    start[:tuning], start[-1] = best.slopes, best.slopes.mean(axis=0)
    return solve_sparse_ridge(blocks, targets, weights, best.ridge, start=start)


def _conjugate_gradients(
    blocks: Sequence[Any],
    targets: Array,
    weights: Array,
    diagonal: Array,
    slopes: Array,
    ridge: float,
    tolerance: float,
) -> tuple[Array, Array]:
    """Solve one problem for each column of the arrays; return the slopes and intercepts."""
    total = weights.sum(axis=0)

    def mean(values: Array) -> Array:
        return _ratio(_dots(weights, values), total)

    def pulled_back(values: Array) -> Array:
        return _transposed_times(blocks, weights * (values - mean(values)))

    residual = pulled_back(targets)
    goal = tolerance**2 * _dots(residual, residual / diagonal)
    residual -= pulled_back(_times(blocks, slopes)) + ridge * slopes
    direction = residual / diagonal
    size = _dots(residual, direction)
    for _ in range(_MOST_STEPS):
        if not (unsolved := size > goal).any():
            break
        image = pulled_back(_times(blocks, direction))
        image += ridge * direction
        step = _ratio(size * unsolved, _dots(direction, image))
        slopes += step * direction
        residual -= step * image
        preconditioned = residual / diagonal
        before, size = size, _dots(residual, preconditioned)
        direction *= _ratio(size * unsolved, before)
        direction += preconditioned
    return slopes, mean(targets - _times(blocks, slopes))


def _times(blocks: Sequence[Any], slopes: Array) -> Array:
    parts = np.split(slopes, np.cumsum([block.shape[1] for block in blocks])[:-1])
    product = np.zeros((blocks[0].shape[0], slopes.shape[1]))
    for block, part in zip(blocks, parts, strict=True):
        product += block @ part.astype(block.dtype, copy=False)
    return product


def _transposed_times(blocks: Sequence[Any], values: Array) -> Array:
    products = [block.T @ values.astype(block.dtype, copy=False) for block in blocks]
    return np.concatenate(products, dtype=float)


def _centred_squares(blocks: Sequence[Any], weights: Array) -> Array:
    """``(features, fits)``: Σ weight · (x − mean)²."""
    squares = [b.power(2) if scipy.sparse.issparse(b) else np.square(b) for b in blocks]
    explained = _ratio(np.square(_transposed_times(blocks, weights)), weights.sum(axis=0))
    return np.maximum(_transposed_times(squares, weights) - explained, 0)


def _dots(left: Array, right: Array) -> Array:
    return np.einsum("ij,ij->j", left, right)


def _ratio(above: Array, below: Array) -> Array:
    """Zero where there is nothing to divide by: a fit without rows, or one that is exact."""
    return above / np.where(below > 0, below, np.inf)
