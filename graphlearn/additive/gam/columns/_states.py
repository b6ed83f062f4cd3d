"""A column of numbers or labels as positions among a few states.

The first states are the column's *points*: knots along a number's range, or a label's levels.
The rest stand for a missing cell, each being a distribution over the points. So any function of
the column, and its expectation for any missing cell, is one small table.
"""

import functools
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from graphlearn.additive._unused import coarsened
from graphlearn.core import Array, cached_property, stored
from graphlearn.core.compiling import compiled
from graphlearn.kernels import Categorical, Numeric, Ordinal
from graphlearn.kernels.protocol import acts_as, line_limits
from graphlearn.records import Chunks, Column, Table, level_counts, object_array
from graphlearn.relations import ObjectClass

# A missing number's conditional distribution is a Gaussian on the normal-score scale, rounded to
# one of so many standard deviations and so many means within ±REACH. All three are part of the
# model format: a stored table has one row for each such state.
DEVIATIONS = 5
MEANS = 17
REACH = 2.5

# Linear interpolation between this many knots follows the finest cosine of a curve.
_KNOTS = 128
# If values repeat, and so may be codes, each is a knot, up to this many.
_REPEATING_KNOTS = 2048
# A missing number's distribution is discretised into this many equally likely bins.
_CELLS = 64
# The equal-width bins of the guide table that starts the search for a value's knot.
_GUIDE_CELLS = 1024
# The values that are bisected together, so that the compiler can vectorise the loop.
_RUN = 512
# A number's kernel is fitted to at most this many quantiles.
_KERNEL_ROWS = 2048
# With more rows than this, a level that occurs once is dropped, and then counts as missing.
_FEW_ROWS = 20
# A label's levels are counted over all records, and not the sample, if over this share of the rows
# have a level that the sample lacks, unless nearly all do, as for an id. At most so many levels are
# kept.
_LEAST_UNSEEN, MAX_LEVELS = 0.002, 500_000
# With this many cosines, each of a dozen ordered levels can have an effect of its own.
_ORDER_TERMS = 12


@stored("scale", dimensions="dims")
@dataclass
class ColumnGrid:
    """The points at which the functions of one number or label are tabulated.

    Attributes
    ----------
    leaf : int
        Its position among the star's leaves.
    is_label : bool
        Whether the points are levels without an order.
    points : (points,)
        Rising knots, or levels with the commonest first.
    share : (points,)
        The part of the observed training rows at each.
    dims : int
        Its coordinates in the copula: one for a number, a dummy for each of a label's commonest
        levels, and none if its gaps take the plain mean.
    """

    leaf: int
    is_label: bool
    points: Array
    share: Array
    dims: int = 0

    @property
    def states(self) -> int:
        conditional = 2 * (self.dims + 1) if self.is_label else DEVIATIONS * MEANS
        return len(self.points) + 1 + (conditional if self.dims else 0)

    def locate(self, column: Column, positions: Array) -> None:
        """Write each row's position; -1 for a gap, or for a level that has no state."""
        if not self.is_label:
            # One layout, whatever the container, so that the loop is compiled once.
            values = np.ascontiguousarray(column.values).view()
            values.flags.writeable = False
            _locate(values, *self._guide, np.empty(_RUN), np.empty(_RUN, np.uint32), positions)
        elif column.is_numbers and self.points.dtype != object and len(self.points) <= 8:
            matches = ((column.values == level) * rank for rank, level in enumerate(self.points, 1))
            positions[:] = sum(matches) - 1
        else:
            positions[:] = column.index_in(self.points.tolist())

    @cached_property
    def _guide(self) -> tuple[Array, Array, Array, float, int]:
        """For `_locate`: padded knots, 1 / spacing, guide table, bins per unit, first step."""
        knots = self.points
        with np.errstate(over="ignore"):
            span, slopes = knots[-1] - knots[0], np.append(1 / np.diff(knots), 0.0)
        pitch = float((_GUIDE_CELLS - 1) / span) if span > 1e-300 else 0.0
        cells = ((knots - knots[0]) * pitch if pitch else 0 * knots).astype(int)
        before = (np.searchsorted(cells, np.arange(_GUIDE_CELLS + 1)) - 1).clip(0)
        padded = np.append(knots, np.full(len(knots) + 1, np.inf))
        top = 2 ** int(np.diff(before).max()).bit_length() // 2
        return padded, slopes, before.astype(np.uint32), pitch, top

    def normal_scores(self) -> Array:
        """``(points, 1)``: the normal quantile of each point's mid-rank, standardised."""
        scores = ndtri(np.clip(np.cumsum(self.share) - self.share / 2, 1e-4, 1 - 1e-4))
        return self._standard(scores[:, None])

    def copula_scores(self) -> Array:
        """``(points, dims)``."""
        if self.is_label:
            return self._standard(np.eye(len(self.points), self.dims))
        return self.normal_scores()

    def _standard(self, table: Array) -> Array:
        centred = table - self.share @ table
        return centred / np.sqrt(self.share @ np.square(centred) + 1e-12)

    def gaps(self) -> Array:
        """``(gap states, points)``: the distribution that each stands for, the marginal first."""
        share = self.share
        if not self.dims:
            return share[None, :]
        if not self.is_label:
            # How each of some equally likely cells of the normal score is spread over the points.
            below = np.clip(_CELLS * np.cumsum(share) - np.arange(_CELLS)[:, None], 0, 1)
            return np.vstack([share, _cell_chances() @ np.diff(below, axis=1, prepend=0)])
        # For each dummy, and then for all other levels together: "not that one", and "that one".
        inside = np.minimum(np.arange(len(share)), self.dims) == np.arange(self.dims + 1)[:, None]
        halves = (np.stack([~inside, inside], axis=1) * share).reshape(-1, len(share))
        return np.vstack([share, halves / halves.sum(axis=1, keepdims=True)])


@functools.cache
def _cell_chances() -> Array:
    edges = ndtri(np.arange(_CELLS + 1) / _CELLS)
    means = np.linspace(-REACH, REACH, MEANS)[:, None]
    deviations = np.arange(1, DEVIATIONS + 1)[:, None, None] / DEVIATIONS
    return np.diff(ndtr((edges - means) / deviations)).reshape(-1, _CELLS)


def has_grid(source: ObjectClass) -> bool:
    """Whether a class is one number or label under its usual kernel, and so can be tabulated."""
    kinds = (Numeric, Categorical) if source.order is None else (Ordinal,)
    return acts_as(source.kernel, *kinds) and not source.width


def on_grid(source: ObjectClass, column: Column) -> Column:
    """A column as its grid takes it: an ordered label is a number, its place in the order."""
    if (order := source.order) is None:
        return column
    places = column.index_in(order)
    return Column(column.name, "int", np.where(places < 0, np.nan, places), None, column.rows)


def curve_kernel(source: ObjectClass, grid: ColumnGrid) -> Numeric | None:
    """The fitted kernel that supplies the features of a grid of numbers or places."""
    if isinstance(source.kernel, Ordinal):
        return Numeric(min(len(grid.points), _ORDER_TERMS)).fit(grid.points, grid.share)
    return source.kernel if isinstance(source.kernel, Numeric) else None


def fit_grid(leaf: int, source: ObjectClass, table: Table, everywhere: Chunks | None) -> ColumnGrid:
    """Fit the class's kernel in place, and choose its points.

    If the table is a sample, ``everywhere`` holds all the records.
    """
    column, weight = source.read(table), table.weight
    if isinstance(source.kernel, Categorical):
        return _of_labels(leaf, source, table, everywhere)
    if isinstance(source.kernel, Ordinal):
        places = on_grid(source, column)
        if (strays := column.observed & ~places.observed).any():
            raise column.complaint(strays, "has an order", "Add that level to the order.")
        source.kernel.fit(column.distinct()[0])
        return _of_numbers(leaf, Numeric(), places, weight)
    assert isinstance(source.kernel, Numeric)
    return _of_numbers(leaf, source.kernel, column, weight)


def _of_labels(
    leaf: int, source: ObjectClass, table: Table, everywhere: Chunks | None
) -> ColumnGrid:
    levels, codes = source.read(table).distinct()
    counts = np.bincount(codes + 1, minlength=len(levels) + 1)[1:]
    mass = np.bincount(codes + 1, table.weight, len(levels) + 1)[1:]
    # Ties go to the level that came first, so that renaming the levels changes nothing.
    first = np.zeros(len(levels) + 1, int)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    order, once = np.lexsort((first[:-1], -mass)), np.mean(counts[codes[codes >= 0]] == 1)
    if table.groups is not None:
        # A level that one group alone holds says nothing of a new group.
        held = np.unique(np.column_stack([codes + 1, table.groups]), axis=0)[:, 0]
        counts = np.bincount(held, minlength=len(levels) + 1)[1:]
    elif everywhere is not None and _LEAST_UNSEEN < once < 1 - _LEAST_UNSEEN:
        # Good-Turing: the share of singletons estimates that of rows whose level the sample lacks.
        found = everywhere.total(functools.partial(_level_counts, source), "Counting levels")
        names, totals = zip(*found.most_common(MAX_LEVELS), strict=True)
        levels = np.array(names) if levels.dtype != object else object_array(names)
        counts, order, everywhere = np.array(totals), np.arange(len(levels)), None
        mass = counts.astype(float)
    if np.sum(codes >= 0) > _FEW_ROWS and (everywhere is None or 2 * len(levels) >= counts.sum()):
        order = order[counts[order] > 1] if counts.max() > 1 else order[:1]
    source.kernel.fit(levels[order])
    return ColumnGrid(leaf, True, levels[order], mass[order] / mass[order].sum())


def is_unused(grid: ColumnGrid, source: ObjectClass, table: Table) -> bool:
    """Whether none of a label's levels repeats, so that its grid has only a placeholder."""
    if not grid.is_label or len(grid.points) > 1:
        return False
    column = source.read(table)
    units = table.units[column.index_in(grid.points.tolist()) == 0]
    return bool(np.ptp(units) == 0 and len(units) < np.count_nonzero(column.observed))


def _level_counts(source: ObjectClass, table: Table) -> Counter[Any]:
    return level_counts(source.read(table))


def _of_numbers(leaf: int, kernel: Numeric, column: Column, weight: Array | None) -> ColumnGrid:
    numbers = coarsened(column).objects()
    if weight is None:
        values, counts = np.unique(numbers, return_counts=True)
    else:
        values, codes = np.unique(numbers, return_inverse=True)
        counts = np.bincount(codes, weight[column.observed])
    if len(values) <= _KERNEL_ROWS:
        kernel.fit(values, counts)
    else:
        quantiles = (np.arange(_KERNEL_ROWS) + 0.5) * (counts.sum() / _KERNEL_ROWS)
        kernel.fit(values[np.searchsorted(np.cumsum(counts), quantiles)])
    if len(values) <= _KNOTS or len(values) <= min(_REPEATING_KNOTS, len(numbers) / 3):
        return ColumnGrid(leaf, False, values, counts / counts.sum())
    # The kernel's ranks weigh a value by the root of its count, and so do the knots.
    ranks = np.cumsum(np.sqrt(counts))
    steps = np.append(np.linspace(0, 1, _KNOTS - 7), [0.001, 0.003, 0.997, 0.999]) * ranks[-1]
    knots = np.unique(np.append(values[np.searchsorted(ranks, steps)], line_limits(kernel)))
    ends = np.searchsorted(values, np.append(knots[:-1] / 2 + knots[1:] / 2, np.inf), side="right")
    mass = np.diff(np.cumsum(counts)[ends - 1], prepend=0)
    return ColumnGrid(leaf, False, knots, mass / mass.sum())


@compiled
def _locate(
    values: Array,
    knots: Array,
    slopes: Array,
    before: Array,
    pitch: float,
    top: int,
    value: Array,
    state: Array,
    positions: Array,
) -> None:
    """Start at the last knot ``before`` each value's even cell, and bisect without branches.

    Infinities follow the ``knots``, and ``top`` is the first step. ``value`` and ``state`` are room
    for a run.
    """
    low, high = knots[0], knots[len(slopes) - 1]
    for start in range(0, len(values), _RUN):
        part, written = values[start : start + _RUN], positions[start : start + _RUN]
        for i in range(len(part)):
            value[i] = (part[i] if part[i] < high else high) if part[i] > low else low
            state[i] = before[np.uint32((value[i] - low) * pitch if pitch else 0.0)]
        step = np.uint32(top)
        while step:
            for i in range(len(part)):
                state[i] += step * np.uint32(knots[state[i] + step] <= value[i])
            step = np.uint32(step // 2)
        for i in range(len(part)):
            position = np.int32(state[i]) + (value[i] - knots[state[i]]) * slopes[state[i]]
            written[i] = position if part[i] == part[i] else -1.0
