"""The deep term, and the decision whether a model gets it.

Any of three signs leads to a fit: a strong joint term, which shows smooth interactions; residuals
that agree with their nearest neighbours', which show local structure; or a gain from a few quick
trees, which shows sharp rules. A regressor's intervals are calibrated on the held-out folds, with
the kernel that never saw them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphlearn.additive.gam._model import AdditivePredictor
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
# The share of the training loss that a strong joint term removes. It must also exceed this part of
# the whole model's optimism, which is about the most that fitting noise would give it.
_STRONG_JOINT, _JOINT_OPTIMISM = 0.03, 0.75
# So many pairs are found in tables that need nothing more.
_FEW_PAIRS = 3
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


class _Posed(NamedTuple):
    """A problem, with the rows behind it and the scores of the model that has ``seen`` them."""

    reader: DeepReader
    problem: DeepProblem
    completed: CompletedCells
    seen: Array


def add_deep(draft: Draft, *, forced: bool) -> None:
    """Add the term if it is ``forced``, or if held-out rows show that it pays."""
    bases = [basis for basis in draft.bases if basis.size > 1 and basis.free and basis.interacts]
    groups = len(np.unique(draft.groups))
    if not (_can_force(bases, groups) if forced else _is_promising(draft, bases, groups)):
        return
    reader, problem, _, seen = _pose(draft, bases, np.arange(len(draft.groups)))
    if not len(problem.held):
        return
    fit = fit_deep(problem, draft.seed)
    gain, error = problem.gain(fit.held_out)
    # The test has already spoken for the term, so small folds give it the benefit of the doubt.
    if not forced and gain < max(_LEAST_GAIN - error, 0.0):
        return

    predictor, name = draft.predictor, draft.training.star.target
    rng = generator(draft.seed, "deep", "checks")
    index = add_term(draft.terms, predictor.encoder, name, [b.column for b in bases], "deep")
    # Too few held-out rows can neither vouch for the blend that they chose, nor calibrate it. It
    # then counts in part, and the intervals are those of the other terms.
    trust = min(len(np.unique(problem.groups[problem.held])) / _LEAST_GROUPS, 1.0)
    blend = replace(fit.blend, step=trust * fit.blend.step, shares=trust * fit.blend.shares)
    draft.add(DeepTerm(reader, blend), index)
    if trust < 1:
        idle = replace(blend, step=0.0, shares=0 * blend.shares)
        draft.stand_in = DeepTerm(reader, idle), subsample(len(seen), _CHECK_ROWS, rng)
        return
    chosen = subsample(len(problem.held), _CHECK_ROWS, rng)
    checked, stand_in = problem.held[chosen], DeepTerm(reader, fit.stand_in)
    completed = predictor.encoder.complete(draft.cells.take(checked))
    so_far, optimism = seen[checked], np.zeros(seen.shape)
    optimism[checked] = so_far + stand_in(completed, so_far)[0] - fit.held_out[chosen]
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
    predictor, rng = draft.predictor, generator(draft.seed, "deep", "test")
    has_joint = list(map(type, predictor.further)) == [JointTerm]
    # Trees are the dearest sign, with one for each output; and sharp edges leave a trail of pairs.
    many_pairs = len(predictor.lookup.surfaces) > len(predictor.drift) + _FEW_PAIRS
    size = _TESTED_ROWS if has_joint or many_pairs else _TESTED_ROWS // 2
    _, problem, completed, seen = _pose(draft, bases, rng.permutation(len(draft.groups))[:size])
    return bool(len(problem.held)) and (
        (has_joint and _joint_is_strong(predictor, problem, completed, seen))
        or neighbours_agree(problem)
        or (many_pairs and quick_trees_help(problem, rng))
    )


def _joint_is_strong(
    predictor: AdditivePredictor, problem: DeepProblem, completed: CompletedCells, seen: Array
) -> bool:
    """Whether the joint term earns so much that there is likely more than it can hold."""
    columns_alone = replace(predictor.lookup, values=predictor.lookup.values + predictor.transfers)
    without = columns_alone.scores(completed.positions, completed.dense)
    without += np.mean(seen - without, axis=0)
    worse, own = (problem.weight @ problem.loss(s, problem.target)[0] for s in (without, seen))
    optimism = problem.gain(seen[problem.held])[0]
    return bool(own < worse * (1 - max(_STRONG_JOINT, _JOINT_OPTIMISM * optimism)))


def _pose(draft: Draft, bases: Sequence[ColumnBasis], rows: Array) -> _Posed:
    """What some rows of the sample leave to be learned from some columns."""
    predictor, response, cells = draft.predictor, draft.response, draft.cells.take(rows)
    target, groups, loss = response.observed(cells.table), draft.groups[rows], response.loss
    folds = hold_out(groups, target, generator(draft.seed, "deep", "folds"))
    completed = predictor.encoder.complete(cells)
    seen = predictor.raw_scores(completed)[0]
    scores = seen.copy()
    if (held := folds >= 0).any():
        # A leverage near 1 is mostly an error of the sampled Hessian, so none counts as over ½.
        most = np.abs(loss(scores[held], target[held])[1]) / loss.curvature(scores[held])[:, None]
        scores[held] -= draft.optimism(rows[held]).clip(-most, most)
    importance = np.array([_spread(draft, basis) for basis in draft.bases])
    reader = fit_reader(bases, importance, np.mean(cells.positions < 0, axis=0))
    inputs, weight = reader(completed.positions), response.weight(cells.table)
    problem = DeepProblem(
        inputs, importance[reader.means.columns], loss, target, weight, scores, groups, folds
    )
    return _Posed(reader, problem, completed, seen)


def _spread(draft: Draft, basis: ColumnBasis) -> float:
    """The standard deviation of a column's own term."""
    values, share = draft.predictor.table(basis.column)[: basis.size], basis.grid.share
    return float(np.sqrt(np.mean(share @ np.square(values - share @ values))))
