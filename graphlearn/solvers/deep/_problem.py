"""The rows that the deep learners see, and which of them are held out."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from graphlearn.core import Array, deal
from graphlearn.solvers.smoothing import Loss

# Of every so many groups, one goes to each of two held-out folds.
_PARTS = 8


@dataclass
class DeepInputs:
    """Rows as the kernel and the trees read them.

    Attributes
    ----------
    means, variances : (rows, dims)
        The kernel's coordinates. Only a gap has a variance.
    bins : (rows, inputs)
        The trees' inputs: whole numbers below `BINS`, or NaN.
    """

    means: Array
    variances: Array
    bins: Array


@dataclass
class DeepProblem:
    """Training rows, with the scores that are to be improved.

    Attributes
    ----------
    inputs : DeepInputs
    importance : (dims,)
        How much each coordinate matters to the scores so far.
    loss : Loss
    target : (rows, outputs)
    weight : (rows,)
    scores : (rows, outputs)
        For a held-out row, the one that it would have had the fit not seen it.
    groups : (rows,)
        A code that the rows of one group share.
    folds : (rows,)
        0 or 1 for a held-out row, and -1 for the others.
    """

    inputs: DeepInputs
    importance: Array
    loss: Loss
    target: Array
    weight: Array
    scores: Array
    groups: Array
    folds: Array

    @property
    def held(self) -> Array:
        return np.flatnonzero(self.folds >= 0)

    def gain(self, scores: Array) -> tuple[float, float]:
        """The share of the held-out loss that other scores remove, and its standard error."""
        held = self.held
        before, after = (self.loss(s, self.target[held])[0] for s in (self.scores[held], scores))
        whole = self.weight[held] @ before or 1.0
        codes = np.unique(self.groups[held], return_inverse=True)[1]
        gains = np.bincount(codes, self.weight[held] * (before - after) / whole)
        return float(gains.sum()), float(gains.std() * np.sqrt(len(gains)))

    def line_search(
        self, rows: Array, scores: Array, move: Array, longest: float, prior: float = 0.0
    ) -> float:
        """The length of a move with the least loss, plus ``prior`` nats × (length − ½)²."""
        target, weight, noise = self.target[rows], self.weight[rows], 1.0
        if self.loss.has_dispersion:
            noise = self.loss.dispersion(scores, target, weight) or 1.0

        def cost(length: float) -> float:
            nats = weight @ self.loss(scores + length * move, target)[0] / noise
            return float(nats + prior * (length - 0.5) ** 2)

        return float(minimize_scalar(cost, bounds=(0, longest), method="bounded").x)


def hold_out(groups: Array, target: Array, rng: np.random.Generator) -> Array:
    """`DeepProblem.folds`, of whole groups spread evenly over the targets.

    No class is held out altogether. Given too few groups, a fold is left empty.
    """
    values = target.argmax(axis=1) if target.shape[1] > 1 else target[:, 0]
    parts = min(_PARTS, max(len(np.unique(groups)), 3))
    # A stratum is a class, or a run of numbers that is just long enough to go round the parts.
    strata = np.searchsorted(np.sort(values), values) // (parts if target.shape[1] == 1 else 1)
    places = deal(groups, parts, rng, strata)
    folds = np.select([places == parts // 3, places == 2 * parts // 3], [0, 1], -1)
    for holds in target.T if target.shape[1] > 1 else (values, -values):
        rows = np.flatnonzero(holds > holds.min())
        if len(rows) and (folds[rows] >= 0).all():
            folds[groups == groups[rows[0]]] = -1
    return folds
