"""Completed rows as the deep term's kernel and trees read them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.core import Array, stored
from graphlearn.solvers.deep import BINS, COARSE_BINS, DeepInputs
from graphlearn.solvers.smoothing import Coordinates

# The kernel's coordinates; the least important columns are left to the trees.
_MOST_DIMS = 128
# The commonest levels of a label that are coordinates.
_LEVELS = 12
# Where a number is missing in this share of the rows, the trees also see it without its fill.
_COMMON_GAPS = 0.02


@stored("deep-reader")
@dataclass
class DeepReader:
    """Tables from positions to `DeepInputs`.

    Attributes
    ----------
    means, variances : Coordinates
    bins : Coordinates
        A number's place among its knots, with a gap's expected place, or a label's level,
        the commonest first.
    limits : (inputs,)
        The position from which each of the bins is NaN.
    """

    means: Coordinates
    variances: Coordinates
    bins: Coordinates
    limits: Array

    def __call__(self, positions: Array) -> DeepInputs:
        bins = np.rint(self.bins(positions))
        bins[positions[:, self.bins.columns] >= self.limits] = np.nan
        return DeepInputs(self.means(positions), self.variances(positions), bins)


def fit_reader(bases: Sequence[ColumnBasis], importance: Array, gaps: Array) -> DeepReader:
    """A reader of some columns. ``importance`` and the share of ``gaps`` are of every grid."""
    means, variances, bins, limits, dims = [], [], [], [], 0
    for basis in sorted(bases, key=lambda basis: -importance[basis.column]):
        q, size = basis.column, basis.size
        if dims < _MOST_DIMS:
            mean, variance = basis.coordinates(_LEVELS)
            means.append((q, mean))
            variances.append((q, variance))
            dims += mean.shape[1]
        if basis.grid.is_label and size > 2:
            # The commonest levels stay apart even in coarse bins, and the rest share the last.
            places, ends = np.minimum(np.arange(size) / (COARSE_BINS - 1), 1) * (BINS - 1), [size]
        else:
            places = np.linspace(0, BINS - 1, size)
            ends = [basis.grid.states, size] if gaps[q] >= _COMMON_GAPS else [basis.grid.states]
        bins += [(q, basis.extended(places[:, None]))] * len(ends)
        limits += ends
    return DeepReader(
        Coordinates.of(means), Coordinates.of(variances), Coordinates.of(bins), np.array(limits)
    )
