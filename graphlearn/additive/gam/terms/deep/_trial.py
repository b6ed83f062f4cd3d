"""A trial of the deep term in miniature, which stops as soon as the answer is plain.

The kernel would help if the residuals have local structure: the joint term then leans on its narrow
kernels, or neighbours have like residuals, in a metric that a few hundred rows teach. The trees
would help if a move towards them lowers the loss of rows that they did not see. They are grown on
ever more rows, and judged each time on a new fold. These score tests read a bounded number of rows,
so a gain that is too small to pay fails however long the table is.
"""

from dataclasses import replace

import numpy as np
import scipy.linalg
from scipy.special import softmax

from graphlearn.additive.gam.columns._encoder import CompletedCells
from graphlearn.additive.gam.terms._draft import Draft
from graphlearn.additive.gam.terms._joint import JointTerm
from graphlearn.additive.gam.terms.deep._blend import (
    kernel_learner,
    pitches_of,
    towards,
    tree_views,
)
from graphlearn.additive.gam.terms.deep._inputs import DeepReader, View
from graphlearn.additive.gam.terms.deep._validation import held_out_scores
from graphlearn.core import Array, blocks, deal, generator, track
from graphlearn.learners import Boosted, LaplaceRidge, Response

# The rows of each look at the trees, and the z so far that earns the next look.
_LOOKS = ((3000, 1.0), (4500, 2.25), (9000, np.inf))
# A model of few weights was quick to fit, so its trial gets few rows, lest it take the longer.
_ROWS_A_WEIGHT, _FEWEST_ROWS = 10, 1500
# A fold for each look to be judged on, and one that only teaches the metric.
_FOLDS = len(_LOOKS) + 1
_METRIC_ROWS = 400
# Smooth interactions need only the widest kernel. Past this share, the landmarks are too few.
# With a rare label, noise alone would reach the share, but not the nats.
_NARROW_SHARE, _NARROW_NATS = 0.08, 40
# The critical values. Trees help a little almost anywhere, as any second opinion does.
_NEIGHBOURS_Z, _TREES_Z = 2.0, 3.75
# What the neighbours' z adds to that of the trees, if it falls short by itself.
_LOCAL_SHARE = 0.7
# The neighbours of a row, and the rows whose distances stay in the cache.
_NEIGHBOURS, _BLOCK_ROWS = 3, 64
# Many rows are each other's neighbours, which inflates z by about this factor.
_MUTUAL = 1.3
# The trees read the most important columns, and the widest axes of the metric.
_INPUTS, _AXES = 32, 8
_TREES = Boosted(rate=0.25, rounds=28, patience=5, leaf_rows=5, feature_share=0.25)
_CLASS_TREES = Boosted(0.5, 8, 2, leaf_rows=10, penalty=3.0, feature_share=0.25)


def is_promising(draft: Draft, reader: DeepReader, importance: Array) -> bool:
    """Whether the term's kernel or its trees show a gain over the draft."""
    rng = generator(draft.seed, "deep", "trial")
    most = int(np.clip(_ROWS_A_WEIGHT * draft.size, _FEWEST_ROWS, _LOOKS[-1][0]))
    order = rng.permutation(len(draft.groups))[:most]
    folds = deal(draft.groups[order], _FOLDS, rng)
    completed, response = _read(draft, order[: _LOOKS[0][0]])
    in_sample = draft.predictor.raw_scores(completed)[0]
    if _leans_on_narrow(draft, completed, replace(response, scores=in_sample)):
        return True
    smooth, binned = reader(completed)
    kernel = _small_kernel(smooth, response, folds[: len(in_sample)] == _FOLDS - 1, importance, rng)
    points = kernel.locate(smooth)
    if (local := neighbour_z(points.centres, replace(response, scores=in_sample))) > _NEIGHBOURS_Z:
        return True

    pitches, slopes = pitches_of(points.centres[:, :_AXES]), []
    booster = _CLASS_TREES if response.target.shape[1] > 1 else _TREES
    for look, (size, least) in enumerate(track(_LOOKS, "Trying the deep term")):
        if len(rows := order[:size]) > len(response.groups):
            completed, response = _read(draft, rows)
            smooth, binned = reader(completed)
            points = kernel.locate(smooth)
        view = tree_views(replace(binned, means=binned.features[:, :_INPUTS]), points, pitches)[1]
        if not (fit := booster.fit(view, replace(response, validation=folds[:size] == look), rng)):
            return False
        held = np.flatnonzero(folds[:size] == look)
        known = in_sample[held] if len(in_sample) == len(rows) else None
        scores = held_out_scores(draft, rows[held], known)
        move = towards(fit.held_out(view.take(held), held), scores)
        target, weight, groups = response.target[held], response.weight[held], response.groups[held]
        judged = Response(target, weight, groups, response.loss, scores)
        slopes.append(_slopes(judged, judged.loss(scores, target)[1], move))
        z = _z(np.hstack(slopes)) + _LOCAL_SHARE * max(local, 0)
        if not least < z < _TREES_Z:
            break
    return z >= _TREES_Z


def _read(draft: Draft, rows: Array) -> tuple[CompletedCells, Response]:
    cells, response = draft.cells.take(rows), draft.response
    target, weight = response.observed(cells.table), response.weight(cells.table)
    wanted = Response(target, weight, draft.groups[rows], response.loss)
    return draft.predictor.encoder.complete(cells), wanted


def _leans_on_narrow(draft: Draft, completed: CompletedCells, response: Response) -> bool:
    """Whether the joint term's narrow kernels remove much, beside the loss that is left."""
    joint = next((term for term in draft.predictor.further if isinstance(term, JointTerm)), None)
    if joint is None:
        return False
    scores, loss = response.scores_of(slice(None)), response.loss
    narrow = joint.narrow_scores(completed.positions)
    information = response.weight * loss.curvature(scores)
    narrow -= np.average(narrow, axis=0, weights=information)
    removed = information @ np.square(narrow).sum(axis=1) / 2
    left = response.weight @ loss(scores, response.target)[0]
    noise = loss.dispersion(scores, response.target, response.weight) if loss.has_dispersion else 1
    return bool(removed > max(_NARROW_SHARE * left, _NARROW_NATS * noise))


def _small_kernel(
    smooth: View, response: Response, teaches: Array, importance: Array, rng: np.random.Generator
) -> LaplaceRidge:
    """A kernel whose metric is learned from some of the rows that ``teaches`` marks."""
    # Only the metric is wanted, so the regression itself gets the fewest rows.
    learner = replace(kernel_learner(importance), rows=3, metric_rows=_METRIC_ROWS)
    fit = learner.fit(smooth, replace(response, validation=~teaches), rng)
    assert fit is not None
    assert isinstance(fit.predictor, LaplaceRidge)
    return fit.predictor


def neighbour_z(points: Array, response: Response) -> float:
    """How surely a row's residual is like those of the nearest rows from other groups."""
    residual = response.loss(response.scores_of(slice(None)), response.target)[1]
    residual = residual - np.average(residual, axis=0, weights=response.weight)
    nearest = _nearest((points - points.mean(axis=0)).astype(np.float32), response.groups)
    nearness = response.weight[nearest] / np.sqrt(1 + np.arange(_NEIGHBOURS))
    move = np.einsum("ij,ijk->ik", nearness, residual[nearest])
    return _z(_slopes(response, residual, move)) / _MUTUAL


def _nearest(points: Array, groups: Array) -> Array:
    """``(rows, neighbours)``: the nearest rows from other groups, in order."""
    left = np.column_stack([points, np.ones(len(points), points.dtype)])
    right = np.vstack([-2 * points.T, np.square(points).sum(axis=1)])
    nearest = np.empty((len(points), _NEIGHBOURS), int)
    shared, groups = len(np.unique(groups)) < len(groups), groups.astype(np.int32)
    for rows in blocks(len(points), _BLOCK_ROWS):
        squares = left[rows] @ right
        np.fill_diagonal(squares[:, rows], np.inf)
        if shared:
            squares[groups[rows, None] == groups] = np.inf
        for k in range(_NEIGHBOURS):
            nearest[rows, k] = squares.argmin(axis=1)
            squares[np.arange(len(squares)), nearest[rows, k]] = np.inf
    return nearest


def _slopes(response: Response, residual: Array, move: Array) -> Array:
    """``(3, rows)``: each row's group, how fast its loss falls along a move, and its variance.

    The move is bounded, lest a few rows decide. Only a label's scores imply a variance.
    """
    bounded = response.weight[:, None] * np.tanh(move / (np.median(np.abs(move)) or 1.0))
    scores, variance = response.scores_of(slice(None)), np.zeros(len(move))
    if scores.shape[1] > 1:
        chances = softmax(scores, axis=1)
        centred = bounded - np.sum(chances * bounded, axis=1, keepdims=True)
        variance = np.sum(chances * np.square(centred), axis=1)
    elif not response.loss.has_dispersion:
        variance = response.loss.curvature(scores) * np.square(bounded[:, 0])
    return np.array([response.groups, np.einsum("ik,ik->i", residual, bounded), variance])


def _z(slopes: Array) -> float:
    """The sum of some `_slopes` over its standard error, which allows for groups.

    Their own spread is far too small if the rows happen to lack a rare label.
    """
    groups, terms, variances = slopes
    sums = np.bincount(groups.astype(int), terms)
    error = max(scipy.linalg.norm(sums), np.sqrt(variances.sum()))
    return float(sums.sum() / (error or 1.0))
