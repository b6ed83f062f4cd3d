"""Held-out residuals to intervals whose width follows what a record leaves unknown."""

from dataclasses import dataclass

import numpy as np
from sklearn.isotonic import isotonic_regression

from graphlearn.core import Array, check_number, stored

# Each bin of spread needs enough residuals for a quantile in the tail.
_BINS = 6
_BIN_ROWS = 150
# With this many records, the bins count as much as the one pooled quantile.
_EVEN_RECORDS = 1500
# Intervals are cut to the training range if they would miss this many of the training records.
_CUTTING_MISSES = 8


@stored("intervals")
@dataclass
class IntervalCalibrator:
    """Held-out residuals, from which an interval's width is read at any level.

    Attributes
    ----------
    residuals : (n,)
        Their absolute values, in the order of ``spreads``.
    spreads : (n,)
        Rising. Any measure that grows with a record's uncertainty.
    """

    residuals: Array
    spreads: Array

    @classmethod
    def fit(cls, residuals: Array, spreads: Array) -> "IntervalCalibrator":
        order = np.argsort(spreads, kind="stable")
        return cls(np.abs(residuals)[order], spreads[order])

    def half_width(self, spreads: Array, level: float) -> Array:
        """The residuals' quantile in bins of spread, made monotone and interpolated."""
        check_number("level", level, above=0, below=1)
        n = len(self.spreads)
        if not n:
            return np.zeros(len(spreads))
        bins = int(np.clip(n // _BIN_ROWS, 1, _BINS))
        # Equal spreads stay in one bin.
        starts = np.unique(np.searchsorted(self.spreads, self.spreads[np.arange(bins) * n // bins]))
        groups = np.split(np.arange(n), starts[1:])
        widths = [
            np.quantile(self.residuals[rows], min(1.0, level * (1 + 1 / len(rows))))
            for rows in groups
        ]
        monotone = isotonic_regression(widths, sample_weight=[len(rows) for rows in groups])
        return np.interp(spreads, [np.median(self.spreads[rows]) for rows in groups], monotone)


@stored("scaled-intervals")
@dataclass
class ScaledIntervals:
    """Widths for residuals whose expected sizes are known.

    One quantile of residual over size is steady, but assumes one shape for all residuals. Bins
    assume nothing, but each rests on few records. The more records, the more the bins count.

    Attributes
    ----------
    binned : IntervalCalibrator
        Its spreads are the expected sizes.
    records : int
        How many distinct records the residuals came from.
    """

    binned: IntervalCalibrator
    records: int

    def half_width(self, sizes: Array, level: float) -> Array:
        ratios = self.binned.residuals / self.binned.spreads
        pooled = sizes * np.quantile(ratios, min(1.0, level * (1 + 1 / self.records)))
        trust = self.records / (self.records + _EVEN_RECORDS)
        return np.asarray((1 - trust) * pooled + trust * self.binned.half_width(sizes, level))


@stored("scale-model")
@dataclass
class ScaleModel:
    """The expected size of a residual, log-linear in some clues: a ridge Gamma regression.

    Attributes
    ----------
    centre, weights : (clues,)
        The clues' means and slopes.
    base : float
        The size at the centre.
    limits : (2,)
        Bounds on the log of size over ``base``, a little beyond what training showed.
    """

    centre: Array
    weights: Array
    base: float
    limits: Array

    @classmethod
    def fit(cls, residuals: Array, clues: Array, ridge: float = 10.0) -> "ScaleModel":
        size = np.abs(residuals)
        size = np.minimum(size, np.quantile(size, 0.995))
        unit = float(size.mean()) or 1.0
        centre = clues.mean(axis=0)
        design = np.column_stack([np.ones(len(clues)), clues - centre])
        penalty = np.diag([1e-6] + [ridge] * clues.shape[1])
        step = np.linalg.inv(design.T @ design + penalty)
        weights = np.zeros(design.shape[1])
        for _ in range(20):
            excess = np.minimum((size / unit + 1e-3) * np.exp(-design @ weights) - 1, 10.0)
            weights += 0.7 * step @ (design.T @ excess - penalty @ weights)
        fitted = design[:, 1:] @ weights[1:]
        limits = np.array([fitted.min() - 0.3, fitted.max() + 0.3])
        return cls(centre, weights[1:], float(unit * np.exp(weights[0])), limits)

    def __call__(self, clues: Array) -> Array:
        return self.base * np.exp(np.clip((clues - self.centre) @ self.weights, *self.limits))


def by_weight(weight: Array, count: int, rng: np.random.Generator) -> Array:
    """The positions of ``count`` rows that stand for the weighted population; some may repeat."""
    order = rng.permutation(len(weight))
    totals = np.cumsum(weight[order])
    return np.sort(order[np.searchsorted(totals, (np.arange(count) + 0.5) * (totals[-1] / count))])


def within(
    ends: Array, middle: Array, limits: Array, records: int, level: float, trends: Array
) -> Array:
    """``(n, 2)`` intervals, widened by `Support.trends` and cut to the range of training targets.

    A share 2 / ``records`` of new targets lies outside those ``limits``, so few records give no
    cut. An interval keeps its far end if its prediction or its trend lies outside. None goes below
    zero if no target did, unless its trend clearly leads there.
    """
    (low, high), cut = limits, round(records * (1 - level), 6) >= _CUTTING_MISSES
    down, up = trends.T
    is_positive = (low >= 0) & (down <= np.maximum(middle, ends[:, 1] - middle))
    lows = np.where(cut & (middle - down >= low), low, np.where(is_positive, 0.0, -np.inf))
    highs = np.where(cut & (middle + up <= high), high, np.inf)
    return np.clip(ends + np.outer(trends.max(axis=1), [-1, 1]), lows[:, None], highs[:, None])
