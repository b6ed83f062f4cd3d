"""Completed rows as the deep term's kernel and trees read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from graphlearn.additive.gam.columns._encoder import CompletedCells, EncodedCells, RowEncoder
from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.additive.gam.smoother import Coordinates
from graphlearn.core import Array, stored
from graphlearn.learners import Inputs
from graphlearn.records import Column

# The trees read each column in so many bins. The oblique and the quick trees take fewer.
BINS, COARSE_BINS = 255, 64
# The kernel's coordinates; the least important columns are left to the trees.
_MOST_DIMS = 128
# The commonest levels of a label that are coordinates.
_LEVELS = 12
# Where a number is missing in this share of the rows, the trees also see it without its fill.
_COMMON_GAPS = 0.02


@dataclass
class View(Inputs):
    """An additive model's rows as a base learner reads them, with some choice of features."""

    cells: EncodedCells
    encoder: RowEncoder
    means: Array
    spreads: Array | None = None

    @property
    def features(self) -> Array:
        return self.means

    @property
    def variances(self) -> Array | None:
        return self.spreads

    @property
    def observed(self) -> Array:
        return self.encoder.measured(self.cells)

    def column(self, index: int) -> Column:
        return self.encoder.leaves[index].read(self.cells.table)

    def take(self, rows: Array) -> "View":
        spreads = None if self.spreads is None else self.spreads[rows]
        return View(self.cells.take(rows), self.encoder, self.means[rows], spreads)


def coarse(bins: Array) -> Array:
    """`BINS` merged into `COARSE_BINS`."""
    return np.floor(bins * (COARSE_BINS / BINS))


@stored("deep-reader")
@dataclass
class DeepReader:
    """Tables from positions to the learners' features.

    Attributes
    ----------
    means, variances : Coordinates
        The kernel's coordinates. Only a gap has a variance.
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

    def __call__(self, completed: CompletedCells) -> tuple[View, View]:
        """The kernel's view of some rows, and the trees'."""
        positions, view = completed.positions, partial(View, completed.cells, completed.encoder)
        bins = np.rint(self.bins(positions))
        bins[positions[:, self.bins.columns] >= self.limits] = np.nan
        return view(self.means(positions), self.variances(positions)), view(bins)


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
