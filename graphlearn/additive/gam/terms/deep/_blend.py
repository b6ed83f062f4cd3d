"""The deep term: base learners, blended with the scores s so far on validation rows.

    s′ = s + Σ_c step_c · correction_c           a correction is fitted to the residuals of s
    blend = s′ + g · Σ_t share_t · (trees_t − s′)  the trees are fitted to the target

The first trees read the columns, and the second also the principal axes of the Laplace learner's
metric, so they can cut obliquely. Each stops, and earns its share, on a fold of its own. Trees
cannot tell a gap's fill from a measurement, so g falls from 1 as a row's gaps outgrow those of
training.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphlearn.additive.gam.columns._encoder import CompletedCells
from graphlearn.additive.gam.smoother import Coordinates
from graphlearn.additive.gam.terms._base import TermInputs
from graphlearn.additive.gam.terms.deep._inputs import COARSE_BINS, DeepReader, View, coarse
from graphlearn.additive.gam.terms.deep._validation import line_search
from graphlearn.core import Array, generator, stored, track
from graphlearn.learners import (
    Boosted,
    Inputs,
    KernelPoints,
    Laplace,
    LaplaceRidge,
    Learner,
    Predictor,
    Response,
)

# The principal axes that the second trees read, and their bins to a standard deviation.
_OBLIQUE_AXES, _BINS_A_DEVIATION = 12, 10
_LONGEST_STEP = 1.5
# A fold is small, so a share has a prior of this many nats times its squared distance from ½.
_SHARE_PRIOR = 10.0
# The quantile of the training rows' gap variances up to which g is 1, and the excess that halves g.
_FAMILIAR, _HALVING = 0.95, 0.002


def kernel_learner(importance: Array) -> Laplace:
    # A coordinate with no effect of its own may still interact.
    return Laplace(axes=48, least_gain=0.0, emphasis=np.sqrt(importance + 0.25))


def _correctors(importance: Array) -> list[Learner]:
    """The base learners of the residuals. The oblique trees take the first one's metric."""
    return [kernel_learner(importance)]


# A round grows a tree for each class, so several classes take fewer and longer steps.
_TREES = Boosted()
_CLASS_TREES = Boosted(0.3, 60, 4, leaf_rows=10, penalty=3.0, feature_share=0.4)


@stored("deep-term")
@dataclass
class DeepTerm(Predictor[TermInputs]):
    """The move from the scores so far to the blend.

    Attributes
    ----------
    reader : DeepReader
    corrections : list of Predictor
    steps : (corrections,)
    metric : (dims, axes)
    pitches : (oblique axes,)
        The bins to a unit of each of the first axes.
    trees : list of Predictor
        None, or the plain trees, or those and the oblique ones.
    shares : (trees,)
    familiar : float
        The largest variance from a row's gaps at which g is still 1.
    """

    reader: DeepReader
    corrections: list[Predictor[Inputs]]
    steps: Array
    metric: Array
    pitches: Array
    trees: list[Predictor[Inputs]]
    shares: Array
    familiar: float

    @property
    def coordinates(self) -> list[Coordinates]:
        return [self.reader.means, self.reader.variances, self.reader.bins]

    def __call__(self, inputs: TermInputs) -> Array:
        return self.blended(inputs, lambda view: [f(view) for f in self.corrections], self.shares)

    def blended(
        self, inputs: TermInputs, correct: Callable[[View], list[Array]], shares: Iterable[Array]
    ) -> Array:
        """The term, with the corrections that ``correct`` gives and these shares of the trees."""
        smooth, binned = self.reader(inputs.completed)
        points = KernelPoints.of(smooth.features, smooth.variances, self.metric)
        added = np.zeros(inputs.scores.shape)
        for correction, step in zip(correct(smooth), self.steps, strict=True):
            added += step * correction
        views, nearer = tree_views(binned, points, self.pitches), inputs.scores + added
        trust = _HALVING / (_HALVING + np.maximum(points.spreads - self.familiar, 0))[:, None]
        for trees, share, view in zip(self.trees, shares, views, strict=False):
            added += share * trust * towards(trees(view), nearer)
        return added


def pitches_of(centres: Array) -> Array:
    """The bins to a unit of each axis."""
    return np.asarray(_BINS_A_DEVIATION / (centres.std(axis=0) + 1e-6))


def tree_views(binned: View, points: KernelPoints, pitches: Array) -> tuple[View, View]:
    """The inputs of the plain trees, and of the oblique ones."""
    axes = np.rint(points.centres[:, : len(pitches)] * pitches) + COARSE_BINS // 2
    oblique = np.hstack([coarse(binned.features), axes.clip(0, COARSE_BINS - 1)])
    return binned, View(binned.cells, binned.encoder, oblique)


def towards(goal: Array, scores: Array) -> Array:
    """The move from scores to a goal. Among several classes only differences count."""
    move = goal - scores
    return move - move.mean(axis=1, keepdims=True) if move.shape[1] > 1 else move


class DeepProblem(NamedTuple):
    """Training rows, with their targets and the scores so far.

    Attributes
    ----------
    reader : DeepReader
    completed : CompletedCells
    importance : (dims,)
        How much each of the reader's coordinates matters to the scores so far; 1 on average.
    response : Response
        A validation row has the scores that it would have had, had the model not seen it.
    folds : (rows,)
        From `validation_folds`.
    """

    reader: DeepReader
    completed: CompletedCells
    importance: Array
    response: Response
    folds: Array

    @property
    def held(self) -> Array:
        return np.flatnonzero(self.folds >= 0)


class DeepFit(NamedTuple):
    """A ``term``, its held-out answers as in a `Fit`, and the validation rows' blended scores."""

    term: DeepTerm
    held_out: Callable[[TermInputs, Array], Array]
    scores: Array


def fit_deep(problem: DeepProblem, seed: int) -> DeepFit:
    """Fit the corrections and then the trees, each with its weight."""
    reader, completed, importance, response, folds = problem
    (smooth, binned), held = reader(completed), problem.held
    learners, rng = _correctors(importance), generator(seed, "deep", "metric")
    tried = (learner.fit(smooth, response, rng) for learner in learners)
    fits = list(filter(None, track(tried, "Fitting the deep kernel", len(learners))))
    scores, steps = response.scores_of(held), []
    for fit in fits:
        move = fit.held_out(smooth.take(held), held)
        steps.append(line_search(response, held, scores, move, _LONGEST_STEP))
        scores = scores + steps[-1] * move

    kernel = fits[0].predictor
    assert isinstance(kernel, LaplaceRidge)
    points = kernel.locate(smooth)
    pitches = pitches_of(points.centres[:, :_OBLIQUE_AXES])
    views, grown, shares = tree_views(binned, points, pitches), [], []
    booster = _CLASS_TREES if response.target.shape[1] > 1 else _TREES
    for fold in track(range(len(views)), "Growing trees", len(views)):
        own, mine = replace(response, validation=folds == fold), folds[held] == fold
        boosted = booster.fit(views[fold], own, generator(seed, "trees", fold))
        if boosted is None:
            break
        rows = held[mine]
        move = towards(boosted.held_out(views[fold].take(rows), rows), scores[mine])
        shares.append(line_search(response, rows, scores[mine], move, 1.0, _SHARE_PRIOR))
        scores[mine] += shares[-1] * move
        grown.append(boosted.predictor)

    term = DeepTerm(
        reader,
        [fit.predictor for fit in fits],
        np.array(steps),
        kernel.metric,
        pitches,
        grown,
        np.array(shares) / max(len(shares), 1),
        float(np.quantile(points.spreads, _FAMILIAR)),
    )

    def held_out(inputs: TermInputs, rows: Array) -> Array:
        # A validation row takes only the trees that held its fold out.
        own = [share * (folds[rows, None] == fold) for fold, share in enumerate(shares)]
        return term.blended(inputs, lambda view: [f.held_out(view, rows) for f in fits], own)

    return DeepFit(term, held_out, scores)
