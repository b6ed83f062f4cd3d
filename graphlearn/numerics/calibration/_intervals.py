"""Prediction intervals from held-out residuals: normalised split conformal prediction.

    half width = s(x) · quantile of |residual| / s

s is the expected size of a residual, given covariates x such as the prediction and the gaps. That
one quantile is steady, but assumes one shape for all residuals. Quantiles in bins of s assume
nothing, but each rests on few records. The two are mixed, and the more records, the more the bins
count.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.isotonic import isotonic_regression

from graphlearn.core import Array, check_number, stored
from graphlearn.numerics import Gamma, Prior, fit_penalised

# Each bin needs enough residuals for a quantile in the tail.
_BINS, _BIN_ROWS = 6, 150
# With this many records, the bins count as much as the one pooled quantile.
_EVEN_RECORDS = 1500
# Grouped records count as at least so many, lest the quantile reach the largest residual.
_FEWEST_RECORDS = 50
# The prior precision of the scale model's slopes, in records.
_PRECISION = 10.0


@stored("scale-model")
@dataclass
class ScaleModel:
    """s(x) = ``base`` · exp((x − ``centre``) · ``weights``), by a ridge Gamma regression.

    Attributes
    ----------
    centre, weights : (covariates,)
    base : float
    limits : (2,)
        Bounds on the exponent, a little beyond what training showed.
    """

    centre: Array
    weights: Array
    base: float
    limits: Array

    @classmethod
    def fit(
        cls, residuals: Array, covariates: Array, precision: float = _PRECISION
    ) -> "ScaleModel":
        """A covariate with a larger scale is shrunk less."""
        size = np.abs(residuals)
        size = np.minimum(size, np.quantile(size, 0.995))
        unit, centre = float(size.mean()) or 1.0, covariates.mean(axis=0)
        design = np.column_stack([np.ones(len(size)), covariates - centre])
        penalty = np.diag([1e-6] + [precision] * len(centre))
        # Along these axes the expected Hessian is the identity, so a few steps suffice.
        axes = np.linalg.inv(np.linalg.cholesky(design.T @ design + penalty)).T
        loss = Gamma().total(size / unit + 1e-3, np.ones(len(size)))
        prior = Prior(np.zeros(len(axes)), axes.T @ penalty @ axes)
        weights = axes @ fit_penalised(loss, design @ axes, prior, tolerance=1e-6)
        fitted = design[:, 1:] @ weights[1:]
        limits = np.array([fitted.min() - 0.3, fitted.max() + 0.3])
        return cls(centre, weights[1:], float(unit * np.exp(weights[0])), limits)

    def __call__(self, covariates: Array) -> Array:
        exponent = (covariates - self.centre) @ self.weights
        return self.base * np.exp(np.clip(exponent, *self.limits))


@stored("interval-widths")
@dataclass
class Intervals:
    """The widths of a number's intervals, at any level.

    Records may fall into *cases*, which share the scale model but have quantiles of their own.

    Attributes
    ----------
    scale : ScaleModel
    residuals : (cases,) of (n,)
        Absolute values, in the order of ``sizes``.
    sizes : (cases,) of (n,)
        Their expected sizes, rising.
    records : (cases,) of int
        How many independent records they are worth.
    """

    scale: ScaleModel
    residuals: list[Array]
    sizes: list[Array]
    records: list[int]

    @classmethod
    def fit(
        cls,
        residuals: Array,
        covariates: Array,
        rows: Array,
        groups: Array | None = None,
        cases: Sequence[Array] | None = None,
    ) -> "Intervals":
        """From held-out residuals. To weight their records, draw them with `by_weight`.

        Parameters
        ----------
        residuals : (n,)
        covariates : (n, covariates)
        rows : (n,) of int
            Each residual's record. A record may come again, with more of its cells hidden.
        groups : (n,) of int, optional
            Records of one group may share their error.
        cases : sequence of (n,) of bool, optional
            For each case, the residuals that give its quantiles. By default one case has all.
        """
        groups = rows if groups is None else groups
        # Copies of a record repeat its noise, so the prior must grow with their number.
        copies = len(rows) / _independent_records(residuals, rows, groups)[1]
        intervals = cls(ScaleModel.fit(residuals, covariates, _PRECISION * copies), [], [], [])
        sizes = intervals.scale(covariates)
        for own in [np.full(len(rows), True)] if cases is None else cases:
            order = np.argsort(sizes[own], kind="stable")
            worth, records = _independent_records(residuals[own], rows[own], groups[own])
            # Few groups show their spread only roughly. This is about Student's t over the normal.
            allowance = 1 + 1 / worth - 1 / records
            intervals.residuals.append(allowance * np.abs(residuals[own])[order])
            intervals.sizes.append(sizes[own][order])
            intervals.records.append(records)
        return intervals

    def half_width(self, covariates: Array, level: float, cases: Array | int = 0) -> Array:
        """``(n,)``: an interval is the prediction, plus or minus this."""
        check_number("level", level, above=0, below=1)
        widths = self.scale(covariates)
        for case in np.unique(cases):
            own = np.broadcast_to(cases == case, len(widths))
            residuals, sizes, records = self.residuals[case], self.sizes[case], self.records[case]
            pooled = widths[own] * _quantile(residuals / sizes, level, records)
            binned = np.interp(widths[own], *_in_bins(residuals, sizes, level))
            trust = records / (records + _EVEN_RECORDS)
            widths[own] = (1 - trust) * pooled + trust * binned
        return widths


def _quantile(values: Array, level: float, records: int) -> float:
    """With the conformal allowance for few records."""
    return float(np.quantile(values, min(1.0, level * (1 + 1 / records))))


def _in_bins(residuals: Array, sizes: Array, level: float) -> tuple[Array, Array]:
    """Each bin's median size, and its quantile of the residuals, made to rise with the size."""
    bins = int(np.clip(len(sizes) // _BIN_ROWS, 1, _BINS))
    # Equal sizes stay in one bin.
    starts = np.unique(np.searchsorted(sizes, sizes[np.arange(bins) * len(sizes) // bins]))[1:]
    parts = np.split(residuals, starts)
    widths = [_quantile(part, level, len(part)) for part in parts]
    middles = np.array([np.median(part) for part in np.split(sizes, starts)])
    return middles, isotonic_regression(widths, sample_weight=list(map(len, parts)))


def _independent_records(residuals: Array, rows: Array, groups: Array) -> tuple[int, int]:
    """The distinct records over the design effect of their groups; and that, raised to a floor."""
    firsts = np.unique(rows, return_index=True)[1]
    own = residuals[firsts] / (np.abs(residuals).max() or 1.0)
    own -= own.mean()
    totals = np.bincount(np.unique(groups[firsts], return_inverse=True)[1], own)
    effect = max(float(totals @ totals / (own @ own or 1.0)), 1.0)
    worth = max(round(len(own) / effect), 1)
    return worth, max(worth, min(len(own), _FEWEST_RECORDS))


def by_weight(weight: Array, count: int, rng: np.random.Generator) -> Array:
    """Systematic resampling: ``count`` positions, drawn in proportion to their weights."""
    order = rng.permutation(len(weight))
    totals = np.cumsum(weight[order])
    return np.sort(order[np.searchsorted(totals, (np.arange(count) + 0.5) * (totals[-1] / count))])
