"""The support of the training data: floors and ceilings of a target, and ranges of its inputs.

A model is flat beyond the range of a number, or falls back to the mean. The truth may instead go on
as it was going, so the interval of such a row is widened by the difference between the two.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from graphlearn.core import Array, stored
from graphlearn.records import Column, fenced, fit_fence

# Values pile up at an end that has this many rows, and this many times those of an average value.
_PILE_ROWS, _PILE_HEIGHT = 3, 1.5
# A scale, such as 1 to 5 or 0 to 10, stops at both ends however few rows lie there.
_SCALE_POINTS, _FEW_POINTS = 11, 7
# Trends are measured over these shares of the range: near its end, and over all of it.
_STEPS = (0.2, 1.0)
# A row counts as at most this many ranges away, which keeps its interval finite.
_FURTHEST = 1e6
# Intervals are cut to the training range if they would miss this many of the training records.
_CUTTING_MISSES = 8


@stored("support")
@dataclass
class Support:
    """What training showed of a number and of its inputs.

    Attributes
    ----------
    stops : (2,)
        The target's floor and ceiling; infinite at an end where values do not pile up.
    ranges : dict of (2, d)
        The least and the greatest ordinary values of each class of numbers or vectors.
    limits : (2,)
        The range of the training targets.
    records : int
        How many those were.
    """

    stops: Array
    ranges: dict[int, Array]
    limits: Array
    records: int

    @classmethod
    def of(
        cls, target: Array, inputs: Mapping[int, Array], limits: Array, records: int
    ) -> "Support":
        """From a sample, whose ``inputs`` are ``(rows,)`` or ``(rows, d)`` with NaN for a gap."""
        ranges = {}
        for index, values in inputs.items():
            values = values.reshape(len(values), -1)
            values = fenced(values, fit_fence(values))
            ranges[index] = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        return cls(stops_of(target), ranges, limits, records)

    def bound(self, ends: Array, middle: Array, trends: Array, level: float) -> Array:
        """``(n, 2)`` intervals, widened by their `trends` and cut to what training showed.

        A share 2 / ``records`` of new targets lies outside the ``limits``, so few records give no
        cut. An interval keeps its far end if its prediction or its trend lies outside. None goes
        below zero if no target did, unless its trend clearly leads there, and none passes a stop.
        """
        (low, high), (down, up) = self.limits, trends.T
        cut = round(self.records * (1 - level), 6) >= _CUTTING_MISSES
        is_positive = (low >= 0) & (down <= np.maximum(middle, ends[:, 1] - middle))
        lows = np.where(cut & (middle - down >= low), low, np.where(is_positive, 0.0, -np.inf))
        highs = np.where(cut & (middle + up <= high), high, np.inf)
        ends = np.clip(ends + np.outer(trends.max(axis=1), [-1, 1]), lows[:, None], highs[:, None])
        return np.clip(ends, *self.stops)

    def trends(
        self,
        columns: Mapping[int, Column],
        predict: Callable[[Array, dict[int, Column]], Array],
        scores: Array,
        level: float,
    ) -> Array:
        """``(n, 2)``: how far below and above their ``scores`` rows may lie if trends go on.

        ``predict`` gives the scores of the rows at some positions, with other values in the classes
        of ``ranges``. A trend's effect is taken to be uncertain by half of itself.
        """
        # Each class that a row holds beyond its range is followed back by itself.
        found = {}
        for index, (low, high) in self.ranges.items():
            values = columns[index].values.reshape(len(scores), len(low))
            excess = np.nan_to_num(values - values.clip(low, high)) * (high > low)
            if len(rows := np.flatnonzero(excess.any(axis=1))):
                away = np.max(np.abs(excess[rows]) / np.where(high > low, high - low, 1), axis=1)
                found[index] = rows, away, excess[rows] / away[:, None]
        trends = np.zeros((len(scores), 2))
        if not found:
            return trends
        rows, away = (np.concatenate([parts[k] for parts in found.values()]) for k in (0, 1))
        owners = np.repeat(list(found), [len(parts[0]) for parts in found.values()])

        def inside(step: float) -> Array:
            moved = {}
            for index, (_, _, direction) in found.items():
                column = columns[index].take(rows)
                values = column.values.reshape(len(rows), -1).clip(*self.ranges[index])
                values[owners == index] -= step * direction
                moved[index] = replace(column, values=values.reshape(column.values.shape))
            return predict(rows, moved)

        edge, away = inside(0.0), np.minimum(away, _FURTHEST)
        moves = np.array([(edge - inside(step)) * away / step for step in _STEPS])
        trends[rows] = np.outer(edge - scores[rows], [-1, 1])
        np.add.at(trends, rows, np.column_stack([-moves.min(axis=0), moves.max(axis=0)]).clip(0))
        return np.asarray(trends.clip(0) * (1 + ndtri((1 + level) / 2) / 2))


def stops_of(target: Array) -> Array:
    """A target's floor and ceiling. Counts stop at 0 even if training has none so low."""
    values, counts = np.unique(target, return_counts=True)
    ends, rows = values[[0, -1]], counts[[0, -1]]
    is_short = len(values) <= _SCALE_POINTS and ends[1] - ends[0] < _SCALE_POINTS
    is_scale = (is_short or len(values) <= _FEW_POINTS) and counts.mean() >= _PILE_ROWS
    piled = rows >= (2 if is_scale else max(_PILE_ROWS, _PILE_HEIGHT * counts.mean()))
    are_counts = ends[0] >= 0 and counts.max() > 1 and not (values % 1).any()
    return np.where(piled, ends, [0.0 if are_counts else -np.inf, np.inf])
