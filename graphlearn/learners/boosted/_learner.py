"""The boosted-trees learner: Newton steps of any loss, until the validation loss stops falling."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from graphlearn.core import Array, deal, pulse
from graphlearn.learners._protocol import Fit, Inputs, Learner, Response
from graphlearn.learners.boosted._growing import binned, grow
from graphlearn.learners.boosted._trees import Trees

# A round grows a tree for each output. Past this many, they cost the most and add nothing.
_MOST_OUTPUTS = 10
# A tree takes time in proportion to its leaves, and few rows for each output need few leaves.
_ROWS_A_LEAF, _FEWEST_LEAVES, _MOST_LEAVES = 125, 10, 31
# Under a log link, a Newton step towards one very large value would overshoot it by far.
_LONGEST_LOG_STEP = 3.0


@dataclass(frozen=True)
class Boosted(Learner):
    """Boosted trees for a few outputs. A feature may be NaN.

    They are grown from scratch, so they give whole scores and ignore the scores so far.

    Attributes
    ----------
    rate : float
        The share of each tree that is added.
    rounds, patience : int
        The most rounds, and the most in a row that fail to lower the validation loss.
    leaves : int or None
        The most leaves of a tree; by default more rows get more.
    leaf_rows : int
        The fewest rows of a leaf.
    penalty : float
        The ridge on a leaf's value.
    feature_share : float
        The share of the features that each node may split on.
    folds : int
        Without validation rows, it boosts once without each of so many folds. The first of these
        fits is the predictor.
    """

    rate: float = 0.1
    rounds: int = 400
    patience: int = 15
    leaves: int | None = None
    leaf_rows: int = 3
    penalty: float = 1.0
    feature_share: float = 0.3
    folds: int = 5

    def fit(self, inputs: Inputs, response: Response, rng: np.random.Generator) -> Fit | None:
        if response.validation is None:
            folds, count = deal(response.groups, self.folds, rng), self.folds
        else:
            folds, count = np.where(response.validation, 0, -1), 1
        if not all(_can_boost(response.target, folds == fold) for fold in range(count)):
            return None
        features = np.ascontiguousarray(inputs.features, float)
        grown = [self._boost(features, response, folds == fold, rng) for fold in range(count)]

        def held_out(shown: Inputs, rows: Array) -> Array:
            return np.stack([trees(shown) for trees in grown])[folds[rows], np.arange(len(rows))]

        return Fit(grown[0], held_out)

    def _boost(
        self, features: Array, response: Response, held: Array, rng: np.random.Generator
    ) -> Trees:
        # With the held rows last, each round reads slices.
        order, count = np.argsort(held, kind="stable"), np.count_nonzero(~held)
        features, target, weight = features[order], response.target[order], response.weight[order]
        (rows, width), outputs, loss = features.shape, target.shape[1], response.loss
        leaves = int(np.clip(rows // outputs // _ROWS_A_LEAF, _FEWEST_LEAVES, _MOST_LEAVES))
        nodes = np.tile(np.arange(width), (2 * (self.leaves or leaves) - 1, 1))
        bins, edges = binned(features[:count])
        base = _constant(response, order[:count])
        scores, trees = np.tile(base, (rows, 1)), list[Trees]()
        # Curvatures are relative to a typical row's, so the penalty ignores the unit of a count.
        unit = loss.curvature(scores[:1])[0] if loss.has_dispersion else 1.0
        costs, shares = list[float](), weight[:count] / unit
        sums = np.empty((outputs, count, 2))
        for done in range(self.rounds + 1):
            losses, residual = loss(scores, target)
            costs.append(float(weight[count:] @ losses[count:]))
            if done == self.rounds or done - np.argmin(costs) >= self.patience:
                break
            size = np.abs(residual := residual[:count].T)
            curvature = loss.curvature(scores[:count]) if loss.has_dispersion else size * (1 - size)
            sums[..., 0], sums[..., 1] = residual * shares, curvature * shares
            for output in range(outputs):
                pulse()
                choices = rng.permuted(nodes, axis=1)[:, : math.ceil(self.feature_share * width)]
                columns, places, links, values = grow(
                    bins, sums[output], choices.copy(), self.penalty, self.leaf_rows
                )
                if loss.has_dispersion and not loss.quadratic:
                    values = values.clip(-_LONGEST_LOG_STEP, _LONGEST_LOG_STEP)
                splits = columns, edges[columns, places], links
                trees.append(Trees.one(width, outputs, output, *splits, self.rate * values))
                trees[-1].add_to(scores, features)
        return Trees.joined(width, base, trees[: int(np.argmin(costs)) * outputs])


def _can_boost(target: Array, held: Array) -> bool:
    """Whether some rows are ``held``, and a target of a few outputs varies among the others."""
    if held.all() or not held.any() or target.shape[1] > _MOST_OUTPUTS:
        return False
    return bool(np.ptp(target[~held], axis=0).any())


def _constant(response: Response, rows: Array) -> Array:
    """The scores of the mean target: itself, its logit for two classes, or else its log."""
    loss = response.loss
    mean: Array = np.average(response.target[rows], axis=0, weights=response.weight[rows] + 1e-12)
    if loss.quadratic:
        return mean
    if len(mean) > 1:
        # A class that these rows lack counts as half a row.
        return np.asarray(np.log(np.where(mean > 0, mean, 0.5 / len(rows))))
    return np.asarray(np.log(mean) if loss.has_dispersion else logit(mean))
