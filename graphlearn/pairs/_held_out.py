"""What held-out pairs and objects say: which stages pay, and how large the errors are.

A record's *case* is the states of its two objects, or else that training measured this very pair.
Each of the ten cases has its own weights for the stages and its own intervals, learned from
held-out records in the same case. So a pair's second measurement never vouches for unseen pairs.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.calibration import IntervalCalibrator, ScaledIntervals, ScaleModel
from graphlearn.core import Array, stored
from graphlearn.pairs._sides import KNOWN, UNKNOWN
from graphlearn.solvers.pairs import STAGES, Pairs

# The last of the cases by states, and the case of a pair that training measured.
UNINFORMED, MEASURED = 8, 9
CASES = 10
# The stages' weights are pulled towards the product kernel alone, as by this many records.
_PRIOR_RECORDS = 30
_BLEND_ROUNDS = 12
# A case with fewer held-out records borrows the intervals of one in which less is known.
FEWEST_RECORDS = 40
# An object's mean error is shrunk to that of all objects, as by this many records.
_SHRINKING_RECORDS = 8


def case_of(first: Array, second: Array) -> Array:
    """The case of records whose objects have these states."""
    return np.asarray(3 * first + second)


def fit_blend(pairs: Pairs, stages: Array, cases: Array) -> Array:
    """``(cases, stages)``: weights for the ``(n, outputs, stages)`` scores of held-out pairs."""
    blend = np.tile(np.eye(1, STAGES), (CASES, 1))
    # Newton's approximation shrinks scores too much, so outside least squares they may grow.
    low, high = ([1, 0, 0], [1, 1, 1]) if pairs.loss.quadratic else ([0.5, 0, 0], [1.5, 2, 1.5])
    for case in np.unique(cases):
        own, scores, weights = pairs.take(cases == case), stages[cases == case], blend[case]
        prior, outputs = weights.copy(), range(scores.shape[1])
        for stage in np.tile(np.flatnonzero(scores.any(axis=(0, 1))), _BLEND_ROUNDS):
            steps, curvatures = np.stack([own.newton(scores @ weights, k) for k in outputs], axis=2)
            along = scores[:, :, stage]
            curvature = np.sum(curvatures * along**2)
            pull = curvature * _PRIOR_RECORDS / len(along)
            slope = np.sum(curvatures * steps * along) - pull * (weights[stage] - prior[stage])
            moved = weights[stage] + slope / (curvature + pull + 1e-30)
            # A move from the prior is shrunk to nothing unless it exceeds its standard error.
            doubt = np.sum((curvatures * steps * along) ** 2) / (curvature + pull + 1e-30) ** 2
            moved -= (moved - prior[stage]) * min(doubt / ((moved - prior[stage]) ** 2 + 1e-30), 1)
            weights[stage] = np.clip(moved, low[stage], high[stage])
    return blend


def object_clues(codes: Array, errors: Array, count: int) -> Array:
    """``(objects, 2)``: how rare each object is, and how large its errors in training are."""
    records, typical = np.bincount(codes, minlength=count), np.abs(errors).mean() + 1e-12
    sizes = np.bincount(codes, np.abs(errors), count) / typical + _SHRINKING_RECORDS
    clues = np.column_stack([(1 + records) ** -0.5, np.log(sizes / (records + _SHRINKING_RECORDS))])
    clues[-1] = 1, 0
    return clues


def record_clues(scores: Array, cases: Array, objects: list[Array]) -> Array:
    """What the size of a record's error may depend on."""
    tame = np.tanh(scores / 2)
    return np.column_stack([tame, tame**2, *objects, cases[:, None] == np.arange(MEASURED)])


@stored("pair-intervals")
@dataclass
class PairIntervals:
    """The widths of a number's intervals.

    Attributes
    ----------
    objects : [(objects + 1, 2), (objects + 1, 2)]
        See `object_clues`.
    sizes : ScaleModel
    cases : (cases,) of ScaledIntervals
    """

    objects: list[Array]
    sizes: ScaleModel
    cases: list[ScaledIntervals]

    @classmethod
    def fit(
        cls, objects: list[Array], errors: Array, clues: Array, cases: Array
    ) -> "PairIntervals":
        sizes, intervals = ScaleModel.fit(errors, clues, 1.0), []
        for case in range(CASES):
            first, second = (KNOWN, KNOWN) if case == MEASURED else np.divmod(case, 3)
            wider = case_of(
                np.array([first, UNKNOWN, first, UNKNOWN]),
                np.array([second, second, UNKNOWN, UNKNOWN]),
            )
            enough = (c for c in [case, *wider] if np.count_nonzero(cases == c) >= FEWEST_RECORDS)
            rows = cases == next(enough, UNINFORMED)
            binned = IntervalCalibrator.fit(errors[rows], sizes(clues[rows]))
            intervals.append(ScaledIntervals(binned, int(rows.sum())))
        return cls(objects, sizes, intervals)

    def half_width(self, scores: Array, cases: Array, known: list[Array], level: float) -> Array:
        objects = [clues[rows] for clues, rows in zip(self.objects, known, strict=True)]
        widths = self.sizes(record_clues(scores, cases, objects))
        for case in np.unique(cases):
            widths[cases == case] = self.cases[case].half_width(widths[cases == case], level)
        return widths
