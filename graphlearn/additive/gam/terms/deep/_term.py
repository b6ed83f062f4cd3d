"""The decision whether a model gets the deep term.

The whole term costs many times as much as the other terms, so a trial decides whether it is fitted.
It is then kept unless its validation rows show that it gains next to nothing.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.additive.gam.terms._declared import add_term
from graphlearn.additive.gam.terms._draft import Draft
from graphlearn.additive.gam.terms.deep._blend import DeepProblem, fit_deep
from graphlearn.additive.gam.terms.deep._inputs import DeepReader, fit_reader
from graphlearn.additive.gam.terms.deep._trial import is_promising
from graphlearn.additive.gam.terms.deep._validation import gain, held_out_scores, validation_folds
from graphlearn.core import Array, generator, subsample, warn
from graphlearn.learners import Response

# With fewer rows or groups than these, held-out ones cannot show a gain.
_LEAST_ROWS, _LEAST_GROUPS = 1000, 40
# The share of the loss that pays for slower answers, a blurred explanation and a copy of the rows.
_LEAST_GAIN = 0.01
# The most held-out rows that calibrate the intervals.
_CHECK_ROWS = 3000


def add_deep(draft: Draft, *, forced: bool) -> None:
    """Add the term if it is ``forced``, or if held-out rows show that it pays."""
    bases = [basis for basis in draft.bases if basis.size > 1 and basis.free and basis.interacts]
    groups = len(np.unique(draft.groups))
    if not (_can_force(bases, groups) if forced else _can_try(draft, bases, groups)):
        return
    reader, importance = _reader_of(draft, bases)
    if not forced and not is_promising(draft, reader, importance):
        return
    problem, in_sample = _problem(draft, reader, importance)
    if not len(held := problem.held):
        return
    term, held_out, scores = fit_deep(problem, draft.seed)
    share, error = gain(problem.response, held, scores)
    if not forced and share + 2 * error < _LEAST_GAIN:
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


def _can_try(draft: Draft, bases: Sequence[ColumnBasis], groups: int) -> bool:
    rows = draft.response.targets.effective
    return len(bases) > 1 and groups >= _LEAST_GROUPS and rows >= _LEAST_ROWS


def _reader_of(draft: Draft, bases: Sequence[ColumnBasis]) -> tuple[DeepReader, Array]:
    """The reader of some columns, and the importance of each of its coordinates."""
    importance = np.array([_deviation(draft, basis) for basis in draft.bases])
    reader = fit_reader(bases, importance, np.mean(draft.cells.positions < 0, axis=0))
    importance = importance[reader.means.columns]
    return reader, importance / (importance.mean() or 1.0)


def _problem(draft: Draft, reader: DeepReader, importance: Array) -> tuple[DeepProblem, Array]:
    """The deep term's problem, and the rows' in-sample scores."""
    predictor, response, table = draft.predictor, draft.response, draft.cells.table
    target, completed = response.observed(table), predictor.encoder.complete(draft.cells)
    folds = validation_folds(draft.groups, target, generator(draft.seed, "deep", "folds"))
    in_sample = predictor.raw_scores(completed)[0]
    scores = in_sample.copy()
    if (held := folds >= 0).any():
        scores[held] = held_out_scores(draft, np.flatnonzero(held), in_sample[held])
    left = Response(target, response.weight(table), draft.groups, response.loss, scores, held)
    return DeepProblem(reader, completed, importance, left, folds), in_sample


def _deviation(draft: Draft, basis: ColumnBasis) -> float:
    """The standard deviation of a column's own term."""
    values, share = draft.predictor.table(basis.column)[: basis.size], basis.grid.share
    return float(np.sqrt(np.mean(share @ np.square(values - share @ values))))
