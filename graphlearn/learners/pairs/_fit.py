"""The fit of a pair model: first without some pairs and objects, and then on all the records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array, deal, subsample, track
from graphlearn.learners import Fit, Inputs, Learner, Response
from graphlearn.learners.pairs._held_out import (
    FEWEST_RECORDS,
    MEASURED,
    as_known_to,
    blended,
    fit_blend,
    fit_intervals,
    held_out_scores,
    object_covariates,
    pair_keys,
    record_covariates,
    solver_for,
    stage_scores,
)
from graphlearn.learners.pairs._layout import Member
from graphlearn.learners.pairs._model import PairModel
from graphlearn.learners.pairs._records import PairRecords
from graphlearn.learners.pairs._sides import Side
from graphlearn.learners.pairs.solver import Pairs, PairSolver, Stages
from graphlearn.numerics.calibration import by_weight
from graphlearn.relations import ObjectClass

# A trial holds out one in this many pairs, and as many of the objects that have features.
_FOLDS = 10
# Small tables get several trials, until these have seen about this many records.
_TRIAL_RECORDS, _MOST_TRIALS = 60_000, 5
# No more pairs are held out than these, and fewer are scored again with an object hidden.
_HELD_PAIRS, _HIDDEN_PAIRS = 20_000, 3000
# A stage with less weight than this for known objects is left out of the final fit.
_LEAST_WEIGHT = 0.1


@dataclass(frozen=True)
class PairFit(Fit):
    predictor: PairModel


@dataclass(frozen=True)
class PairLearner(Learner):
    """Fits a `PairModel` to the records that `find_members` saw.

    A number should have a variance of about 1. Its held-out answers are worked out when they are
    first asked for, and leave out a record with its copies.

    Attributes
    ----------
    members : [Member, Member]
    sources : sequence of ObjectClass
        All the classes.
    seed : int
        For the members' kernels.
    mean : callable
        From scores to a number's expectation.
    """

    members: list[Member]
    sources: Sequence[ObjectClass]
    seed: int
    mean: Callable[[Array], Array] = np.asarray

    def fit(self, inputs: Inputs, response: Response, rng: np.random.Generator) -> PairFit:
        fitted = [(Side.fit(m, self.sources, inputs, self.seed), m.codes) for m in self.members]
        fitted.sort(key=lambda side: -side[0].features.shape[1])
        sides, n, loss = [side for side, _ in fitted], len(response.target), response.loss
        objects = np.array([codes % len(side.features) for side, codes in fitted])
        keys = pair_keys(*(codes for _, codes in fitted))
        keys, pair_codes = np.unique(
            np.where(keys < 0, -1 - np.arange(n), keys), return_inverse=True
        )
        target, noise = response.target.astype(float), None if loss.has_dispersion else 1.0
        offset = np.broadcast_to(response.scores, target.shape)
        given = Pairs(
            objects, pair_codes, inputs.features, target, offset, response.weight, loss, noise
        )
        # In this order, a pass goes through the larger side's memory in sequence.
        order = np.argsort(objects[np.argmax([len(side.keys) for side in sides])], kind="stable")
        pairs = given.take(order)

        solver = solver_for(sides, pairs, rng)
        groups = _held_out_groups(pair_codes, response.groups, rng)[order]
        # The fold of each record, and then that of each object of either side.
        dealt = [deal(groups, max(_FOLDS, n // _HELD_PAIRS), rng)]
        dealt += [deal(np.arange(len(side.features)), _FOLDS, rng) for side in sides]
        folds = range(np.clip(_TRIAL_RECORDS // n, 1, _MOST_TRIALS))
        trials = [_trial(solver, sides, pairs, dealt, k, rng) for k in track(folds, "Trying pairs")]
        rows, scores, cases, of_objects = map(np.concatenate, zip(*trials, strict=True))

        held = pairs.take(rows)
        is_repeated = bool(np.count_nonzero(cases == MEASURED) >= FEWEST_RECORDS)
        of_known = fit_blend(held, scores, cases)[[0, MEASURED * is_repeated]]
        used = of_known.max(axis=0) >= _LEAST_WEIGHT
        blend = fit_blend(held, scores * used, cases)
        stages = solver.fit(pairs, warm=True, factors=used[1], profiles=used[2])
        model = PairModel(sides, stages, blend, keys[(keys >= 0) & is_repeated], None, None, [])
        model.records = PairRecords.of(given, model.slopes)
        if loss.has_dispersion:
            answers = blended(scores, blend, cases) + held.offset
            errors = (held.target - self.mean(answers))[:, 0]
            covariates = record_covariates(answers[:, 0], cases, [of_objects])
            own = _by_weight_in_each(cases, held.weight, rng)
            model.intervals = fit_intervals(errors[own], covariates[own], rows[own], cases[own])
            model.objects = _object_covariates(stages, sides, pairs)
        return PairFit(model, model.held_out)


def _by_weight_in_each(cases: Array, weight: Array, rng: np.random.Generator) -> Array:
    """Positions that stand for the weighted population, with as many of each case as there are."""
    members = (np.flatnonzero(cases == case) for case in np.unique(cases))
    return np.concatenate([own[by_weight(weight[own], len(own), rng)] for own in members])


def _held_out_groups(pair_codes: Array, groups: Array, rng: np.random.Generator) -> Array:
    """A code for the records that are held out together.

    Half of the pairs that repeat go whole, to stand for unseen ones. The others' records go with
    their groups, and mostly stand for a pair that is measured again.
    """
    if len(np.unique(groups)) < _FOLDS:
        groups = np.arange(len(pair_codes))
    records = np.bincount(pair_codes)
    is_whole = (records > 1) & (deal(np.arange(len(records)), 2, rng) == 0)
    return np.where(
        is_whole[pair_codes], -1 - pair_codes, np.unique(groups, return_inverse=True)[1]
    )


def _trial(
    solver: PairSolver,
    sides: list[Side],
    pairs: Pairs,
    dealt: list[Array],
    fold: int,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array, Array]:
    """Fit without a fold, and give each validation row's record, scores, case and covariates."""
    out = dealt[0] == fold
    for side, codes, own_folds in zip(sides, pairs.objects, dealt[1:], strict=True):
        gone = out | (own_folds == fold)[codes]
        # One object may hold most of the records.
        out = gone if side.encoders and gone.mean() < 0.6 else out
    training, rows = pairs.take(~out), np.flatnonzero(out)
    stages = solver.fit(training)

    rows = rows[subsample(len(rows), 2 * _HELD_PAIRS, rng)]
    again = rows[subsample(len(rows), _HIDDEN_PAIRS, rng)]
    hidden = np.repeat([[0, 1, 0, 1], [0, 0, 1, 1]], [len(rows), *[len(again)] * 3], axis=1)
    rows = np.concatenate([rows, again, again, again])
    held = pairs.take(rows)
    held = replace(held, objects=np.where(hidden, -1, held.objects))
    scores, cases, known = held_out_scores(stages, sides, training, held)
    tables = zip(_object_covariates(stages, sides, training), known, strict=True)
    return rows, scores, cases, np.hstack([table[own] for table, own in tables])


def _object_covariates(stages: list[Stages], sides: list[Side], pairs: Pairs) -> list[Array]:
    plain = [replace(output, factors=None, profiles=None) for output in stages]
    described = as_known_to(pairs, sides, pairs.objects)
    scores = stage_scores(plain, described, pairs.covariates)[0][:, :, 0]
    errors = pairs.loss(scores + pairs.offset, pairs.target)[1][:, 0]
    return [
        object_covariates(codes, errors, len(side.features))
        for side, codes in zip(sides, pairs.objects, strict=True)
    ]
