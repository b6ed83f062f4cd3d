"""The correction for missing cells under a log link: E exp(f) exceeds exp(E f).

A missing cell with the term f adds log E exp(f − E f) to the log of the mean. This *lift* is
computed from the term's table, since a normal approximation is poor where a count is either 0 or
large. Cells that are missing together are correlated through the copula, which multiplies the
variance of their sum by some c. Each then adds log E exp(c (f − E f)) / c, which is exact for
normal terms, for independent ones and for identical ones. What a cell adds through its
interactions depends on the rest of its row, and is shared among the row's gaps that interact.
"""

from dataclasses import dataclass, replace

import numpy as np

from graphlearn.additive.gam.columns._encoder import CompletedCells
from graphlearn.additive.gam.smoother import (
    Lookup,
    Mixtures,
    interacting_gaps,
    surface_lifts,
)
from graphlearn.core import Array, stored

# The values of c at which lifts are tabulated.
_POWERS = np.array([0.01, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0, 8.0])
# A column's lift is corrected if it has at least this many missing cells, and the predicted total
# of those rows is off by this many standard errors.
_FEWEST_GAPS, _LEAST_Z = 20, 2.5


@stored("gap-lift")
@dataclass
class GapLift:
    """The lifts of a model under a log link.

    Attributes
    ----------
    grids : list of int
        Those whose gaps are lifted by their tables. A pair model allows for its own gaps.
    untabulated : (leaves,)
        What each leaf's gap adds through the terms that have no table, with any correction that
        training showed.
    by_surfaces : bool
        Whether the interactions of two grids are lifted row by row, and not in ``untabulated``.
    """

    grids: list[int]
    untabulated: Array
    by_surfaces: bool = True

    def __call__(self, completed: CompletedCells, tables: Lookup, mixtures: Mixtures) -> Array:
        """``(rows, leaves)``."""
        encoder = completed.encoder
        lifts = ~encoder.measured(completed.cells) * self.untabulated
        rows, grids, at = mixtures.cells(tables, completed.positions)
        steps = np.arange(len(_POWERS))
        places = np.interp(_variance_ratios(completed)[rows], _POWERS, steps)
        shares = np.maximum(1 - np.abs(places[:, None] - steps), 0)
        leaves = np.array([grid.leaf for grid in encoder.grids], dtype=int)
        lifts[rows, leaves[grids]] += np.sum(shares * mixtures.lifts(tables, at, _POWERS), axis=1)
        if self.by_surfaces and tables.surfaces:
            gaps = interacting_gaps(tables, mixtures, completed.positions)
            each = surface_lifts(tables, mixtures, completed.positions) / gaps.sum(axis=1).clip(1)
            lifts[:, leaves] += gaps * each[:, None]
        return lifts


def untabulated_lift(variances: Array) -> Array:
    """log cosh √v: the lift of a term that is ±√v with equal chances. It is v / 2 for a small v."""
    deviations = np.sqrt(variances)
    return np.asarray(np.logaddexp(deviations, -deviations) - np.log(2))


def lift_corrections(gaps: Array, target: Array, mean: Array, weight: Array) -> Array:
    """``(leaves,)``: log factors that match predicted and observed totals where a leaf is missing.

    The fit ignores c and the untabulated lifts, so its missingness indicators may have absorbed
    them already. The most significant mismatch is corrected first, until none is significant.
    """
    corrections, gaps = np.zeros(gaps.shape[1]), gaps * (gaps.sum(axis=0) >= _FEWEST_GAPS)
    target, mean = (values * weight / (weight @ target or 1.0) for values in (target, mean))
    for _ in range(gaps.shape[1]):
        excess = target - mean
        z = np.abs(excess @ gaps) / (np.sqrt(np.square(excess) @ gaps) + 1e-12)
        rows = gaps[:, (leaf := int(np.argmax(z * (target @ gaps > 0))))]
        if z[leaf] < _LEAST_Z or not target[rows].any():
            break
        factor = target[rows].sum() / mean[rows].sum()
        corrections[leaf] += np.log(factor)
        mean[rows] *= factor
    return corrections


def _variance_ratios(completed: CompletedCells) -> Array:
    """Each row's c: the variance of the sum of its missing terms, over the sum of variances."""
    encoder, positions = completed.encoder, completed.cells.positions
    copula, ratios = encoder.copula, np.ones(len(positions))
    rows = np.flatnonzero(np.count_nonzero(positions < 0, axis=1) > 1)
    own = np.equal.outer(copula.scores.columns, copula.scores.columns)
    together, apart = (
        replace(copula, effect=effect).complete(positions[rows], encoder.monotone) + 1e-12
        for effect in (copula.effect, copula.effect * own)
    )
    ratios[rows] = together / apart
    return ratios
