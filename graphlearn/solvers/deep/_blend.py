"""The kernel and two sets of trees, blended with the scores so far on held-out rows.

    s′ = s + step · kernel                         the kernel is fitted to the residuals of s
    blend = s′ + g · Σ_t share_t · (trees_t − s′)  the trees are fitted to the target

The first trees read the columns, and the second also the metric's principal axes, so they can cut
obliquely. Each stops, and earns its share, on a fold of its own. Trees cannot tell a gap's fill
from a measurement, so g falls from 1 as a row's gaps outgrow those of training.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphlearn.core import Array, generator, stored, track
from graphlearn.solvers.deep._boosting import COARSE_BINS, boost, can_boost, coarse
from graphlearn.solvers.deep._laplace import KernelPoints
from graphlearn.solvers.deep._local_ridge import LocalRidge, fit_local_ridge
from graphlearn.solvers.deep._metric import fit_metric
from graphlearn.solvers.deep._problem import DeepInputs, DeepProblem
from graphlearn.solvers.trees import Trees

# The principal axes that the second trees read, and their bins to a standard deviation.
_OBLIQUE_AXES, _BINS_A_DEVIATION = 12, 10
# The longest step along the kernel's fit, and the least curvature of a label's loss.
_LONGEST_STEP, _LEAST_CURVATURE = 1.5, 0.07
# A fold is small, so a share pays this many nats times its squared distance from a half.
_SHARE_PRIOR = 10.0
# The quantile of the training rows' spreads that is still familiar, and the excess that halves g.
_FAMILIAR, _HALVING = 0.95, 0.002


@stored("deep-blend")
@dataclass
class DeepBlend:
    """What the kernel and the trees add to the scores so far.

    Attributes
    ----------
    metric : (dims, axes)
    kernel : LocalRidge
    step : float
    pitches : (oblique axes,)
        The bins to a unit of each of the first axes.
    trees : list of Trees
        None, or the plain trees, or those and the oblique ones.
    shares : (trees,)
    familiar : float
        The largest spread at which the trees count in full.
    """

    metric: Array
    kernel: LocalRidge
    step: float
    pitches: Array
    trees: list[Trees]
    shares: Array
    familiar: float

    def __call__(self, inputs: DeepInputs, so_far: Array) -> Array:
        """``(rows, outputs)``."""
        points = KernelPoints.of(inputs.means, inputs.variances, self.metric)
        added = self.step * self.kernel(points)
        views, nearer = _views(inputs.bins, points, self.pitches), so_far + added
        trust = _HALVING / (_HALVING + np.maximum(points.spreads - self.familiar, 0))[:, None]
        for trees, share, view in zip(self.trees, self.shares, views, strict=False):
            added += share * trust * _towards(trees(view), nearer)
        return added


def _views(bins: Array, points: KernelPoints, pitches: Array) -> tuple[Array, Array]:
    """The inputs of the plain trees, and of the oblique ones."""
    axes = np.rint(points.centres[:, : len(pitches)] * pitches) + COARSE_BINS // 2
    return bins, np.hstack([coarse(bins), axes.clip(0, COARSE_BINS - 1)])


def _towards(goal: Array, scores: Array) -> Array:
    """The move from scores to a goal. Among several classes only differences count."""
    move = goal - scores
    return move - move.mean(axis=1, keepdims=True) if move.shape[1] > 1 else move


class DeepFit(NamedTuple):
    """A blend, and what tells how it will do on new rows.

    Attributes
    ----------
    blend : DeepBlend
    stand_in : DeepBlend
        The same, with a kernel that never saw the held-out rows.
    held_out : (held-out rows, outputs)
        Their scores from that kernel, and from the trees of their own fold alone.
    """

    blend: DeepBlend
    stand_in: DeepBlend
    held_out: Array


def fit_deep(problem: DeepProblem, seed: int) -> DeepFit:
    """Fit the metric, the kernel and the trees in turn."""
    inputs, loss, held = problem.inputs, problem.loss, problem.held
    metric, ridge = fit_metric(problem, generator(seed, "deep", "metric"))
    points = KernelPoints.of(inputs.means, inputs.variances, metric)

    curvature = loss.curvature(problem.scores)[:, None]
    typical = float(np.average(curvature[:, 0], weights=problem.weight))
    residual = loss(problem.scores, problem.target)[1]
    if loss.has_dispersion:
        # A damped Newton step: under a log link, the residual of a large mean counts for less.
        residual = residual * 2 / (curvature + typical)
    else:
        residual = residual / max(typical, _LEAST_CURVATURE)
    # The solves are in single precision, whose range a target's unit may exceed.
    unit = float(np.abs(residual).max()) or 1.0
    kernel, blind = fit_local_ridge(
        points, residual / unit, problem.weight, ridge, problem.folds >= 0
    )
    move = unit * blind(points.take(held))
    step = problem.line_search(held, problem.scores[held], move, _LONGEST_STEP)
    scores = problem.scores[held] + step * move

    pitches = _BINS_A_DEVIATION / (points.centres[:, :_OBLIQUE_AXES].std(axis=0) + 1e-6)
    folds = np.unique(problem.folds[held]).tolist() if can_boost(problem) else []
    views = dict(zip(folds, _views(inputs.bins, points, pitches), strict=False))

    grown, shares = [], []
    # One at a time: scikit-learn swaps the process's warning filters, and threads would lose them.
    for fold in track(folds, "Growing trees", len(folds)):
        trees = boost(problem, views[fold], problem.folds == fold, generator(seed, "trees", fold))
        grown.append(trees)
        mine = problem.folds[held] == fold
        move = _towards(trees(views[fold][held[mine]]), scores[mine])
        shares.append(problem.line_search(held[mine], scores[mine], move, 1.0, _SHARE_PRIOR))
        scores[mine] += shares[-1] * move
    familiar = float(np.quantile(points.spreads, _FAMILIAR))
    shared = np.array(shares) / max(len(shares), 1)
    blend = DeepBlend(metric, kernel, step * unit, pitches, grown, shared, familiar)
    return DeepFit(blend, replace(blend, kernel=blind), scores)
