"""The decision whether a model gets the deep term.

The term is fitted if any of three screening tests is positive: a strong joint term, which shows
smooth interactions; residuals that correlate with their nearest neighbours', which show local
structure; or a gain from a few quick trees, which shows sharp rules. It is then kept if it lowers
the validation loss.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphlearn.additive.gam._model import AdditivePredictor
from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.additive.gam.terms._declared import add_term
from graphlearn.additive.gam.terms._draft import Draft
from graphlearn.additive.gam.terms._joint import JointTerm
from graphlearn.additive.gam.terms.deep._blend import DeepProblem, fit_deep
from graphlearn.additive.gam.terms.deep._inputs import fit_reader
from graphlearn.additive.gam.terms.deep._screening import neighbours_agree, quick_trees_help
from graphlearn.additive.gam.terms.deep._validation import gain, validation_folds
from graphlearn.core import Array, generator, subsample, warn
from graphlearn.learners import Response

# With fewer rows or groups than these, held-out ones cannot show a gain.
_LEAST_ROWS, _LEAST_GROUPS = 1000, 40
# The screening reads at most this many rows.
_TESTED_ROWS = 6000
# The share of the training loss that a strong joint term removes. It must also exceed this part of
# the whole model's optimism, which is about the most that fitting noise would give it.
_STRONG_JOINT, _JOINT_OPTIMISM = 0.03, 0.75
# This many interactions are found even in tables that need no deep term.
_FEW_INTERACTIONS = 3
# The share of the held-out loss that pays for slower answers and a blurred explanation.
_LEAST_GAIN = 0.01
# The most held-out rows that calibrate the intervals.
_CHECK_ROWS = 3000


def add_deep(draft: Draft, *, forced: bool) -> None:
    """Add the term if it is ``forced``, or if validation rows show that it pays."""
    bases = [basis for basis in draft.bases if basis.size > 1 and basis.free and basis.interacts]
    groups = len(np.unique(draft.groups))
    if not (_can_force(bases, groups) if forced else _is_promising(draft, bases, groups)):
        return
    problem, in_sample = _problem_on(draft, bases, np.arange(len(draft.groups)))
    if not len(held := problem.held):
        return
    term, held_out, scores = fit_deep(problem, draft.seed)
    share, error = gain(problem.response, held, scores)
    # The screening was positive, so the gain need only come within a standard error of the least.
    if not forced and share < max(_LEAST_GAIN - error, 0.0):
        return

    encoder, name = draft.predictor.encoder, draft.training.star.target
    index = add_term(draft.terms, encoder, name, [basis.column for basis in bases], "deep")
    # Too few validation rows can neither confirm the blend that they chose, nor calibrate it. It is
    # then shrunk, and the intervals are those of the other terms.
    shrinkage = min(len(np.unique(draft.groups[held])) / _LEAST_GROUPS, 1.0)
    draft.add(replace(term, steps=shrinkage * term.steps, shares=shrinkage * term.shares), index)
    if shrinkage < 1:
        draft.last_held_out = lambda inputs, _: 0 * inputs.scores
        return
    rng = generator(draft.seed, "deep", "checks")
    draft.validation, draft.last_held_out = held[subsample(len(held), _CHECK_ROWS, rng)], held_out
    draft.optimism = (in_sample - problem.response.scores).__getitem__


def _can_force(bases: Sequence[ColumnBasis], groups: int) -> bool:
    if not bases or groups < 3:
        warn(
            "interactions='deep' added no term. It needs three rows or groups, and a column of "
            "numbers or labels that varies and may interact."
        )
    return bool(bases) and groups >= 3


def _is_promising(draft: Draft, bases: Sequence[ColumnBasis], groups: int) -> bool:
    """Whether any of the three screening tests is positive on a sample of the rows."""
    if len(bases) < 2 or groups < _LEAST_GROUPS or draft.response.targets.effective < _LEAST_ROWS:
        return False
    predictor, rng = draft.predictor, generator(draft.seed, "deep", "test")
    has_joint = list(map(type, predictor.further)) == [JointTerm]
    # Trees are the costliest test, so they need many interactions, which sharp edges give rise to.
    is_sharp = len(predictor.lookup.surfaces) > len(predictor.drift) + _FEW_INTERACTIONS
    size = _TESTED_ROWS if has_joint or is_sharp else _TESTED_ROWS // 2
    problem, in_sample = _problem_on(draft, bases, rng.permutation(len(draft.groups))[:size])
    smooth, binned = problem.reader(problem.completed)
    return bool(len(problem.held)) and (
        (has_joint and _joint_is_strong(predictor, problem, in_sample))
        or neighbours_agree(smooth.features, problem.importance, problem.response)
        or (is_sharp and quick_trees_help(binned, problem.response, rng))
    )


def _joint_is_strong(predictor: AdditivePredictor, problem: DeepProblem, in_sample: Array) -> bool:
    """Whether the joint term removes so much loss that a richer learner would remove more."""
    completed, response = problem.completed, problem.response
    columns_alone = replace(predictor.lookup, values=predictor.lookup.values + predictor.transfers)
    without = columns_alone.scores(completed.positions, completed.dense)
    without += np.mean(in_sample - without, axis=0)
    worse, own = (
        response.weight @ response.loss(s, response.target)[0] for s in (without, in_sample)
    )
    optimism = gain(response, problem.held, in_sample[problem.held])[0]
    return bool(own < worse * (1 - max(_STRONG_JOINT, _JOINT_OPTIMISM * optimism)))


def _problem_on(
    draft: Draft, bases: Sequence[ColumnBasis], rows: Array
) -> tuple[DeepProblem, Array]:
    """The deep term's problem on some rows and columns, and those rows' in-sample scores."""
    predictor, response, cells = draft.predictor, draft.response, draft.cells.take(rows)
    target, groups, loss = response.observed(cells.table), draft.groups[rows], response.loss
    folds = validation_folds(groups, target, generator(draft.seed, "deep", "folds"))
    completed = predictor.encoder.complete(cells)
    in_sample = predictor.raw_scores(completed)[0]
    scores = in_sample.copy()
    if (held := folds >= 0).any():
        # A leverage near 1 is mostly an error of the sampled Hessian, so none counts as over ½.
        most = np.abs(loss(scores[held], target[held])[1]) / loss.curvature(scores[held])[:, None]
        scores[held] -= draft.optimism(rows[held]).clip(-most, most)
    importance = np.array([_deviation(draft, basis) for basis in draft.bases])
    reader = fit_reader(bases, importance, np.mean(cells.positions < 0, axis=0))
    importance = importance[reader.means.columns]
    importance /= importance.mean() or 1.0
    left = Response(target, response.weight(cells.table), groups, loss, scores, held)
    return DeepProblem(reader, completed, importance, left, folds), in_sample


def _deviation(draft: Draft, basis: ColumnBasis) -> float:
    """The standard deviation of a column's own term."""
    values, share = draft.predictor.table(basis.column)[: basis.size], basis.grid.share
    return float(np.sqrt(np.mean(share @ np.square(values - share @ values))))
