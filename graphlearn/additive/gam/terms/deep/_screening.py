"""Cheap tests of whether the residuals hold anything that the deep term could learn."""

import numpy as np

from graphlearn.additive.gam.terms.deep._inputs import View, coarse
from graphlearn.additive.gam.terms.deep._validation import gain, line_search
from graphlearn.core import Array, blocks
from graphlearn.learners import Boosted, Response

# The rows among which neighbours are sought, and those whose distances stay in the cache.
_ROWS, _BLOCK_ROWS = 3000, 64
# The first coordinates and bins that are read, which are those of the most important columns.
_DIMS, _INPUTS = 48, 24
# A column without an effect of its own counts this much beside the mean one.
_LEAST_WEIGHT = 0.1
# Many rows are each other's nearest, which inflates the variance of the sum by about this factor.
_MUTUAL = 1.5
# The critical value of each test. A false positive costs only time.
_LEAST_Z = 2.5
# A few coarse trees, and the share of the held-out loss that they must remove.
_QUICK = Boosted(rate=0.5, rounds=8, leaves=24, leaf_rows=10, feature_share=1.0)
_LEAST_GAIN = 0.005


def neighbours_agree(means: Array, importance: Array, response: Response) -> bool:
    """Whether a row's residual is like that of the nearest row from another group.

    The rows must be in random order. Nearness is tried with the columns weighted by importance,
    and, on half the rows, with all alike, since columns may interact without effects of their own.
    """
    residual = response.loss(response.scores_of(slice(_ROWS)), response.target[:_ROWS])[1]
    residual = residual * response.weight[:_ROWS, None] / (np.abs(residual).max() or 1.0)
    residual -= residual.mean(axis=0)
    means = means[:_ROWS, :_DIMS]
    for points in (means * (importance[:_DIMS] + _LEAST_WEIGHT), means[: _ROWS // 2]):
        nearest = _nearest(points.astype(np.float32), response.groups[: len(points)])
        products = np.einsum("ik,ik->i", residual[: len(points)], residual[nearest])
        if _z_statistic(products) > _LEAST_Z * np.sqrt(_MUTUAL):
            return True
    return False


def _nearest(points: Array, groups: Array) -> Array:
    """For each row, the nearest one from another group."""
    left = np.column_stack([points, np.ones(len(points), points.dtype)])
    right = np.vstack([-2 * points.T, np.square(points).sum(axis=1)])
    nearest, shared = np.empty(len(points), int), len(np.unique(groups)) < len(groups)
    for rows in blocks(len(points), _BLOCK_ROWS):
        squares = left[rows] @ right
        np.fill_diagonal(squares[:, rows], np.inf)
        if shared:
            squares[groups[rows, None] == groups] = np.inf
        nearest[rows] = squares.argmin(axis=1)
    return nearest


def quick_trees_help(binned: View, response: Response, rng: np.random.Generator) -> bool:
    """Whether a move towards a few trees on the first inputs lowers the validation loss."""
    view = View(binned.cells, binned.encoder, coarse(binned.features[:, :_INPUTS]))
    if (fit := _QUICK.fit(view, response, rng)) is None:
        return False
    held = np.flatnonzero(np.asarray(response.validation))
    scores = response.scores_of(held)
    move = fit.held_out(view.take(held), held) - scores
    slopes = np.einsum("ik,ik->i", response.loss(scores, response.target[held])[1], move)
    if _z_statistic(response.weight[held] * slopes) < _LEAST_Z:
        return False
    length = line_search(response, held, scores, move, 1.0)
    return gain(response, held, scores + length * move)[0] > _LEAST_GAIN


def _z_statistic(terms: Array) -> float:
    """Σt / √Σt², which is standard normal for independent terms of mean zero."""
    terms = terms / (np.abs(terms).max() or 1.0)
    return float(terms.sum() / (np.linalg.norm(terms) or 1.0))
