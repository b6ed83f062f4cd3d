"""The deep term, and the decision whether a model gets it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphlearn.additive.gam.columns._encoder import CompletedCells
from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.additive.gam.terms._base import FurtherTerm
from graphlearn.additive.gam.terms._declared import add_term
from graphlearn.additive.gam.terms._draft import Draft
from graphlearn.additive.gam.terms._joint import JointTerm
from graphlearn.additive.gam.terms.deep._inputs import DeepReader, fit_reader
from graphlearn.core import Array, generator, stored, subsample, warn
from graphlearn.solvers.deep import (
    DeepBlend,
    DeepProblem,
    fit_deep,
    hold_out,
    neighbours_agree,
    quick_trees_help,
)
from graphlearn.solvers.smoothing import Coordinates

# With fewer rows or groups than these, held-out ones cannot show a gain.
_LEAST_ROWS, _LEAST_GROUPS = 1000, 40
# The cheap test reads at most this many rows.
_TESTED_ROWS = 6000
# A joint term that removes this share of the loss is a sign of more than it can hold.
_STRONG_JOINT = 0.02
# The share of the held-out loss that pays for slower answers and a blurred explanation.
_LEAST_GAIN = 0.01
# The most held-out rows that calibrate the intervals.
_CHECK_ROWS = 3000


@stored("deep-term")
@dataclass
class DeepTerm(FurtherTerm):
    """The move from the scores so far to their blend with a kernel and trees."""

    reader: DeepReader
    blend: DeepBlend

    def __call__(self, completed: CompletedCells, so_far: Array) -> tuple[Array, float]:
        return self.blend(self.reader(completed.positions), so_far), 0.0

    @property
    def coordinates(self) -> list[Coordinates]:
        return [self.reader.means, self.reader.variances, self.reader.bins]


def add_deep(draft: Draft, *, forced: bool) -> None:
    """Add the term if it is ``forced``, or if held-out rows show that it pays."""
    bases = [basis for basis in draft.bases if basis.size > 1 and basis.free and basis.interacts]
    groups = np.count_nonzero(np.bincount(draft.groups))
    if not (_can_force(bases, groups) if forced else _is_promising(draft, bases, groups)):
        return
    reader, problem = _problem(draft, bases, np.arange(len(draft.groups)))
    if not len(problem.held):
        return
    fit = fit_deep(problem, draft.seed)
    gain, error = problem.gain(fit.held_out)
    if not forced and gain < max(_LEAST_GAIN, error):
        return

    predictor, name = draft.predictor, draft.training.star.target
    chosen = subsample(len(problem.held), _CHECK_ROWS, generator(draft.seed, "deep", "checks"))
    checked, stand_in = problem.held[chosen], DeepTerm(reader, fit.stand_in)
    completed = predictor.encoder.complete(draft.cells.take(checked))
    so_far, optimism = predictor.raw_scores(completed)[0], np.zeros(problem.scores.shape)
    optimism[checked] = so_far + stand_in(completed, so_far)[0] - fit.held_out[chosen]
    index = add_term(draft.terms, predictor.encoder, name, [b.column for b in bases], "deep")
    draft.add(DeepTerm(reader, fit.blend), index)
    draft.stand_in, draft.optimism = (stand_in, checked), optimism.__getitem__


def _can_force(bases: Sequence[ColumnBasis], groups: int) -> bool:
    if not bases or groups < 3:
        warn(
            "interactions='deep' added no term. It needs three rows or groups, and a column of "
            "numbers or labels that varies and may interact."
        )
    return bool(bases) and groups >= 3


def _is_promising(draft: Draft, bases: Sequence[ColumnBasis], groups: int) -> bool:
    """The cheap test: whether some rows show any of three signs that the term would pay."""
    if len(bases) < 2 or groups < _LEAST_GROUPS or draft.response.targets.effective < _LEAST_ROWS:
        return False
    rng = generator(draft.seed, "deep", "test")
    rows = rng.permutation(len(draft.groups))[:_TESTED_ROWS]
    problem = _problem(draft, bases, rows)[1]
    # The trees are the dearest sign, and sharp edges leave a trail of pairs.
    many_pairs = len(draft.predictor.lookup.surfaces) > problem.target.shape[1] + 1
    return bool(len(problem.held)) and (
        _joint_is_strong(draft, problem, rows[problem.held])
        or neighbours_agree(problem)
        or (many_pairs and quick_trees_help(problem, rng))
    )


def _joint_is_strong(draft: Draft, problem: DeepProblem, held: Array) -> bool:
    """Whether the other terms fit seen rows worse than the whole model does held-out ones."""
    predictor = draft.predictor
    if not predictor.further or not isinstance(predictor.further[0], JointTerm):
        return False
    parts = predictor.raw_contributions(predictor.encoder.complete(draft.cells.take(held)))
    joint = parts[:, predictor.slots.further[0]]
    without = predictor.lookup.intercept + parts.sum(axis=1) - joint + joint.mean(axis=0)
    return problem.gain(without)[0] < -_STRONG_JOINT


def _problem(
    draft: Draft, bases: Sequence[ColumnBasis], rows: Array
) -> tuple[DeepReader, DeepProblem]:
    """What some rows of the sample leave to be learned from some columns."""
    predictor, response, cells = draft.predictor, draft.response, draft.cells.take(rows)
    target, groups, loss = response.observed(cells.table), draft.groups[rows], response.loss
    folds = hold_out(groups, target, generator(draft.seed, "deep", "folds"))
    completed = predictor.encoder.complete(cells)
    scores = predictor.raw_scores(completed)[0]
    if (held := folds >= 0).any():
        # A leverage near 1 is mostly an error of the sampled Hessian, so none counts as over ½.
        most = np.abs(loss(scores[held], target[held])[1]) / loss.curvature(scores[held])[:, None]
        scores[held] -= draft.optimism(rows[held]).clip(-most, most)
    importance = np.array([_spread(draft, basis) for basis in draft.bases])
    reader = fit_reader(bases, importance, np.mean(cells.positions < 0, axis=0))
    inputs, weight = reader(completed.positions), response.weight(cells.table)
    return reader, DeepProblem(
        inputs, importance[reader.means.columns], loss, target, weight, scores, groups, folds
    )


def _spread(draft: Draft, basis: ColumnBasis) -> float:
    """The standard deviation of a column's own term."""
    values, share = draft.predictor.table(basis.column)[: basis.size], basis.grid.share
    return float(np.sqrt(np.mean(share @ np.square(values - share @ values))))
