"""The stages' weights and the intervals of a pair model, from held-out pairs and objects.

Each of a record's two objects is known, new but described by features, or unknown. That makes nine
*cases*, and a tenth is a pair that training measured already. Errors differ widely between them, so
each has its own weights and intervals, learned from validation rows in the same case.
"""

import numpy as np

from graphlearn.core import Array
from graphlearn.learners.pairs._sides import KNOWN, NEW, UNKNOWN, Described, Side
from graphlearn.learners.pairs.solver import STAGES, Basis, PairInputs, Pairs, PairSolver, Stages
from graphlearn.numerics import Prior, fit_penalised
from graphlearn.numerics.calibration import Intervals

# Objects have slopes on as many of the other side's features as make a pass cost this much.
_SLOPE_CELLS, _FEWEST_SLOPES, _MOST_SLOPES = 6_000_000, 32, 96
# The last of the cases by states, and the case of a pair that training measured.
UNINFORMED, MEASURED = 8, 9
CASES = 10
# The stages' weights are pulled towards the product kernel alone, as by this many records.
_PRIOR_RECORDS = 30
# A case with fewer held-out records borrows the intervals of one in which less is known.
FEWEST_RECORDS = 40
# An object's mean error is shrunk to that of all objects, as by this many records.
_SHRINKING_RECORDS = 8


def case_of(first: Array, second: Array) -> Array:
    """The case of records whose objects have these states."""
    return np.asarray(3 * first + second)


def pair_keys(first: Array, second: Array) -> Array:
    """A number for each pair of positions, which is negative if either is."""
    return np.asarray(first.astype(np.int64) << 32 | second)


def solver_for(sides: list[Side], pairs: Pairs, rng: np.random.Generator) -> PairSolver:
    slopes = int(np.clip(_SLOPE_CELLS // len(pairs.weight), _FEWEST_SLOPES, _MOST_SLOPES))
    bases = [Basis(s.features, s.groups, min(slopes, s.features.shape[1])) for s in sides]
    return PairSolver(bases, pairs, rng)


def stage_scores(
    stages: list[Stages], sides: list[Described], covariates: Array
) -> tuple[Array, Array]:
    """The records' ``(n, outputs, stages)`` scores, and their cases."""
    given = [side.features for side in sides], [side.known for side in sides]
    pairs = PairInputs(np.array([side.codes for side in sides]), covariates)
    scores = np.stack([output.scores(*given, pairs) for output in stages], axis=1)
    return scores, case_of(*(side.states[side.codes] for side in sides))


def as_known_to(training: Pairs, sides: list[Side], asked: Array) -> list[Described]:
    """The objects at positions ``asked``, ``(2, n)``, as a fit to some pairs knows them."""
    described = []
    for side, seen, codes in zip(sides, training.objects, asked, strict=True):
        count = len(side.features)
        states = np.where(side.features[:, 1:].any(axis=1), NEW, UNKNOWN)
        states[seen], states[-1] = KNOWN, UNKNOWN
        known = np.where(states == KNOWN, np.arange(count), -1)
        described.append(Described(side.features, known, states, codes % count))
    return described


def held_out_scores(
    stages: list[Stages], sides: list[Side], training: Pairs, held: Pairs
) -> tuple[Array, Array, list[Array]]:
    """`stage_scores` of pairs that a fit to ``training`` left out, and the objects that it knew."""
    described = as_known_to(training, sides, held.objects)
    scores, cases = stage_scores(stages, described, held.covariates)
    cases[(cases == 0) & np.isin(held.pair_codes, training.pair_codes)] = MEASURED
    return scores, cases, [side.known[side.codes] for side in described]


def blended(scores: Array, blend: Array, cases: Array) -> Array:
    return np.asarray(np.einsum("nks,ns->nk", scores, blend[cases]))


def fit_blend(pairs: Pairs, stages: Array, cases: Array) -> Array:
    """``(cases, stages)``: weights for the ``(n, outputs, stages)`` scores of held-out pairs."""
    blend = np.tile(np.eye(1, STAGES), (CASES, 1))
    # Newton's approximation shrinks scores too much, so outside least squares they may grow.
    bounds = ([1, 0, 0], [1, 1, 1]) if pairs.loss.quadratic else ([0.5, 0, 0], [1.5, 2, 1.5])
    low, high = np.array(bounds, dtype=float)
    for case in np.unique(cases):
        own, scores, usual = pairs.take(cases == case), stages[cases == case], blend[case]
        loss, weights = own.loss.total(own.target, own.weight, own.offset), usual
        # The prior is in records, whose curvature depends on the weights.
        for _ in range(1 if own.loss.quadratic else 3):
            curvature = own.weight * own.loss.curvature(scores @ weights + own.offset)
            information = np.einsum("n,nks,nks->s", curvature, scores, scores)
            precision = information * _PRIOR_RECORDS / len(scores)
            weights = fit_penalised(loss, scores, Prior(usual, precision, low, high))
        # A move from the prior is shrunk to nothing unless it exceeds its standard error.
        slopes = np.einsum("nk,nks->ns", loss(scores @ weights)[1], scores)
        variance = np.sum(slopes**2, axis=0) / ((information + precision) ** 2 + 1e-30)
        move = weights - usual
        blend[case] = weights - move * np.minimum(variance / (move**2 + 1e-30), 1)
    return blend


def object_covariates(codes: Array, errors: Array, count: int) -> Array:
    """``(objects, 2)``: how rare each object is, and how large its errors in training are."""
    records, typical = np.bincount(codes, minlength=count), np.abs(errors).mean() + 1e-12
    sizes = np.bincount(codes, np.abs(errors), count) / typical + _SHRINKING_RECORDS
    covariates = np.column_stack(
        [(1 + records) ** -0.5, np.log(sizes / (records + _SHRINKING_RECORDS))]
    )
    covariates[-1] = 1, 0
    return covariates


def record_covariates(scores: Array, cases: Array, objects: list[Array]) -> Array:
    """The inputs of the intervals' scale model: what the size of an error may depend on."""
    bounded = np.tanh(scores / 2)
    return np.column_stack([bounded, bounded**2, *objects, cases[:, None] == np.arange(MEASURED)])


def fit_intervals(errors: Array, covariates: Array, rows: Array, cases: Array) -> Intervals:
    """Each case gets the quantiles of its own errors, or of a case in which less is known."""
    counts, borrowed = np.bincount(cases, minlength=CASES), []
    for case in range(CASES):
        first, second = (KNOWN, KNOWN) if case == MEASURED else np.divmod(case, 3)
        wider = case_of(
            np.array([first, UNKNOWN, first, UNKNOWN]), np.array([second, second, UNKNOWN, UNKNOWN])
        )
        borrowed.append(
            next((c for c in [case, *wider] if counts[c] >= FEWEST_RECORDS), UNINFORMED)
        )
    return Intervals.fit(errors, covariates, rows, cases=[cases == case for case in borrowed])
