"""The fit of a pair model: first without some pairs and objects, and then on all the records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array, deal, generator, subsample, track
from graphlearn.pairs._held_out import (
    FEWEST_RECORDS,
    MEASURED,
    PairIntervals,
    fit_blend,
    object_clues,
    record_clues,
)
from graphlearn.pairs._layout import Member
from graphlearn.pairs._model import PairModel, blended, pair_keys, stage_scores
from graphlearn.pairs._sides import KNOWN, NEW, UNKNOWN, Described, Side
from graphlearn.records import Column
from graphlearn.relations import ObjectClass
from graphlearn.solvers.pairs import Basis, Pairs, PairSolver, Stages
from graphlearn.solvers.smoothing import Loss

# A trial holds out one in this many pairs, and as many of the objects that have features.
_FOLDS = 10
# Small tables get several trials, until these have seen about this many records.
_TRIAL_RECORDS, _MOST_TRIALS = 60_000, 5
# No more pairs are held out than these, and fewer are asked again with an object hidden.
_HELD_PAIRS, _HIDDEN_PAIRS = 20_000, 3000
# Objects have slopes on as many of the other side's features as make a pass cost this much.
_SLOPE_CELLS, _FEWEST_SLOPES, _MOST_SLOPES = 6_000_000, 32, 96
# A stage with less weight than this for known objects is left out.
_LEAST_WEIGHT = 0.1


@dataclass(frozen=True)
class PairTarget:
    """What a pair model is to learn.

    Attributes
    ----------
    values : (n, outputs)
        As the loss takes them. A number should have a variance of about 1.
    offset : (n, outputs)
        The score that the intercept and the other classes give.
    weight : (n,)
        Positive, and about 1 on average.
    loss : Loss
    is_label : bool
    context : (n, width) or None
        Centred features of other classes, whose slopes are to be fitted too.
    mean : callable
        From scores to a number's expectation.
    groups : (n,) of int, or None
        Records of one group are held out together.
    """

    values: Array
    offset: Array
    weight: Array
    loss: Loss
    is_label: bool
    context: Array | None = None
    mean: Callable[[Array], Array] = np.asarray
    groups: Array | None = None


def fit_pair_model(
    members: list[Member],
    sources: Sequence[ObjectClass],
    columns: Sequence[Column],
    target: PairTarget,
    seed: int,
) -> PairModel:
    """Fit to the records that `find_members` saw."""
    fitted = [(Side.fit(member, sources, columns, seed), member.codes) for member in members]
    fitted.sort(key=lambda side: -side[0].features.shape[1])
    sides = [side for side, _ in fitted]
    objects = np.array([codes % len(side.features) for side, codes in fitted])
    values, noise = target.values.astype(float), 1.0 if target.is_label else None
    context = np.zeros((len(values), 0)) if target.context is None else target.context
    keys = pair_keys(*(codes for _, codes in fitted))
    keys = np.where(keys < 0, -1 - np.arange(len(keys)), keys)
    keys, cells = np.unique(keys, return_inverse=True)
    pairs = Pairs(objects, cells, context, values, target.offset, target.weight, target.loss, noise)
    # In this order, a pass goes through the larger side's memory in sequence.
    order = np.argsort(objects[np.argmax([len(side.keys) for side in sides])], kind="stable")
    pairs = pairs.take(order)

    rng, n = generator(seed, "pairs"), len(values)
    slopes = int(np.clip(_SLOPE_CELLS // n, _FEWEST_SLOPES, _MOST_SLOPES))
    bases = [Basis(s.features, s.groups, min(slopes, s.features.shape[1])) for s in sides]
    solver = PairSolver(bases, pairs, rng)
    units = _units(cells, target.groups, rng)[order]
    lots = [deal(units, max(_FOLDS, n // _HELD_PAIRS), rng)]
    lots += [deal(np.arange(len(side.features)), _FOLDS, rng) for side in sides]
    folds = range(np.clip(_TRIAL_RECORDS // n, 1, _MOST_TRIALS))
    trials = [_trial(solver, sides, pairs, lots, k, rng) for k in track(folds, "Trying pairs")]
    rows, scores, cases, clues = map(np.concatenate, zip(*trials, strict=True))

    held = pairs.take(rows)
    is_repeated = np.count_nonzero(cases == MEASURED) >= FEWEST_RECORDS
    used = (fit_blend(held, scores, cases)[[0, MEASURED * is_repeated]] >= _LEAST_WEIGHT).any(
        axis=0
    )
    blend = fit_blend(held, scores * used, cases)
    stages = solver.fit(pairs, warm=True, factors=used[1], profiles=used[2])
    model = PairModel(sides, stages, blend, None, keys[(keys >= 0) & is_repeated])
    if not target.is_label:
        answers = blended(scores, blend, cases) + held.offset
        model.intervals = PairIntervals.fit(
            _object_clues(stages, sides, pairs),
            (held.target - target.mean(answers))[:, 0],
            record_clues(answers[:, 0], cases, [clues]),
            cases,
        )
    return model


def _units(cells: Array, groups: Array | None, rng: np.random.Generator) -> Array:
    """A code for the records that are held out together.

    Half of the pairs that repeat go whole, to stand for unseen ones. The others' records go with
    their groups, and mostly stand for a pair that is measured again.
    """
    if groups is None or len(np.unique(groups)) < _FOLDS:
        groups = np.arange(len(cells))
    records = np.bincount(cells)
    is_whole = (records > 1) & (deal(np.arange(len(records)), 2, rng) == 0)
    return np.where(is_whole[cells], -1 - cells, np.unique(groups, return_inverse=True)[1])


def _trial(
    solver: PairSolver,
    sides: list[Side],
    pairs: Pairs,
    lots: list[Array],
    fold: int,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array, Array]:
    """Fit without a fold, and ask about it: each question's record, scores, case and clues."""
    out = lots[0] == fold
    for side, codes, lot in zip(sides, pairs.objects, lots[1:], strict=True):
        gone = out | (lot == fold)[codes]
        # One object may hold most of the records.
        out = gone if side.encoders and gone.mean() < 0.6 else out
    training, rows = pairs.take(~out), np.flatnonzero(out)
    stages = solver.fit(training)

    rows = rows[subsample(len(rows), 2 * _HELD_PAIRS, rng)]
    again = rows[subsample(len(rows), _HIDDEN_PAIRS, rng)]
    hidden = np.repeat([[0, 1, 0, 1], [0, 0, 1, 1]], [len(rows), *[len(again)] * 3], axis=1)
    rows = np.concatenate([rows, again, again, again])
    described = _described(sides, training, np.where(hidden, -1, pairs.objects[:, rows]))
    clues = [
        table[side.known[side.codes]]
        for table, side in zip(_object_clues(stages, sides, training), described, strict=True)
    ]
    scores, cases = stage_scores(stages, described, pairs.context[rows])
    cases[(cases == 0) & np.isin(pairs.cells[rows], training.cells)] = MEASURED
    return rows, scores, cases, np.hstack(clues)


def _described(sides: list[Side], training: Pairs, asked: Array) -> list[Described]:
    """The objects at positions ``asked``, ``(2, n)``, as a fit to some pairs knows them."""
    described = []
    for side, seen, codes in zip(sides, training.objects, asked, strict=True):
        count = len(side.features)
        states = np.where(side.features[:, 1:].any(axis=1), NEW, UNKNOWN)
        states[seen], states[-1] = KNOWN, UNKNOWN
        known = np.where(states == KNOWN, np.arange(count), -1)
        described.append(Described(side.features, known, states, codes % count))
    return described


def _object_clues(stages: list[Stages], sides: list[Side], pairs: Pairs) -> list[Array]:
    plain = [replace(output, factors=None, profiles=None) for output in stages]
    scores = stage_scores(plain, _described(sides, pairs, pairs.objects), pairs.context)[0][:, :, 0]
    errors = pairs.loss(scores + pairs.offset, pairs.target)[1][:, 0]
    return [
        object_clues(codes, errors, len(side.features))
        for side, codes in zip(sides, pairs.objects, strict=True)
    ]
