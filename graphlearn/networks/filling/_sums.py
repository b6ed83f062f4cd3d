"""Exact linear equations between columns: a total and its parts, or dummies that sum to 1.

A product or a ratio, such as a body-mass index, is such an equation between logs.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from graphlearn.core import Array, cached
from graphlearn.networks.filling._scales import on_scale
from graphlearn.numerics.gaussian import Structure
from graphlearn.numerics.rounding import rounding_of, step_of

# The rows of the Gaussian that suggests each equation's terms, and its ridge, which must be slight.
_ROWS, _RIDGE = 2000, 0.03
# A column is tried if that Gaussian leaves less than this of its variance. With many gaps, a few
# steps of EM leave much more than nothing.
_UNEXPLAINED = 0.5
# How many of the likeliest terms are tried in turn.
_TERMS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
# An equation needs so many complete rows beyond two for each term, and so many in which its
# column departs from its median.
_SPARE_ROWS, _VARIED_ROWS = 15, 5
# In deviations: the error of an exact equation, which leaves room for single precision.
_EXACT = 1e-5
# In deviations: the error that double precision leaves, and one that small terms could explain.
_ROUNDING, _CLOSE = 1e-11, 0.05
# So many small terms are sought, on so many rows, while the best has this χ² with the errors.
_SMALL_TERMS, _SMALL_ROWS, _SMALL_EVIDENCE = 12, 500, 10
# If the median error is under this share of the largest, the worst rows may be mistyped, and this
# share of the rows are left out.
_TYPICAL, _SLIPS = 0.05, 0.01
# The most columns among which the factors of a rounded product are sought.
_FACTORS = 4
# A group with more equations is a table of low rank, which the network fills well by itself.
_MOST_EQUATIONS = 32


@cached
@dataclass
class Sums:
    """Equations that share columns: ``cells[:, columns] @ slopes.T == totals``.

    Attributes
    ----------
    columns : (k,) of int
    slopes : (equations, k)
    totals : (equations,)
    deviations : (k,)
        A column's share of a correction grows with the square of its standard deviation.
    in_logs : bool
        Whether the equations and the deviations are those of the cells' logs.
    """

    columns: Array
    slopes: Array
    totals: Array
    deviations: Array
    in_logs: bool = False

    def _terms(self, values: Array) -> Array:
        return _logs(values) if self.in_logs else values

    def errors(self, values: Array) -> Array:
        """By how much ``(n, k)`` values miss each equation; 0 where one of its terms is missing."""
        terms = self._terms(values)
        errors = np.nan_to_num(terms) @ self.slopes.T - self.totals
        return np.where(np.isnan(terms) @ (self.slopes != 0).T, 0.0, errors)

    def are_broken(self, values: Array) -> Array:
        sizes = np.abs(self.slopes) @ self.deviations
        return np.asarray((np.abs(self.errors(values)) > _ROUNDING * sizes).any(axis=1))

    def solve(
        self,
        values: Array,
        give: Array,
        limits: tuple[Array, Array],
        whole: Array,
        scales: dict[int, Array],
    ) -> Array:
        """Nearby values that meet the equations, as far as ``limits``, ``whole`` and ``scales`` do.

        Each round finds the least Σ (change / deviation)² / ``give``, and then fixes one cell of
        each record: the furthest out of range, one on a scale, or the nearest to being whole.
        """
        low, high = limits
        values, give, rows = values.copy(), give.copy(), np.arange(len(values))
        usable = ~(np.isnan(self._terms(values)) @ (self.slopes != 0).T)
        while len(rows):
            roots = np.sqrt(give[rows]) * self.deviations
            slopes = self.slopes * usable[rows, :, None] * roots[:, None]
            steps = np.linalg.pinv(slopes, 1e-9) @ self.errors(values[rows])[:, :, None]
            change = roots * steps[:, :, 0]
            moved = values[rows] * np.exp(-change) if self.in_logs else values[rows] - change
            within = moved.clip(low[rows], high[rows])
            valid = np.where(whole, np.round(within), within).clip(low[rows], high[rows])
            outside = np.abs(self._terms(moved) - self._terms(within)) / self.deviations
            urgency = whole * (1 - np.abs(moved - valid)) / 2
            for k, scale in scales.items():
                valid[:, k] = on_scale(scale, valid[:, k], low[rows, k], high[rows, k])
                urgency[:, k] = 1.0
            urgency = np.where(outside > 1e-9, 1 + outside, urgency)
            urgency = np.where(roots > 0, urgency, 0.0)
            values[rows] = np.where(roots > 0, within, values[rows])
            left, at = urgency.max(axis=1) > 0, urgency.argmax(axis=1)
            rows, at = rows[left], at[left]
            values[rows, at], give[rows, at] = valid[left, at], 0.0
        return values


def find_sums(cells: Array, columns: Array) -> list[Sums]:
    """The equations among some ``columns`` of the training ``cells``, NaN where missing."""
    sums = _find(cells, columns, in_logs=False)
    positive = columns[np.fmin.reduce(cells[:, columns], initial=np.inf) > 0]
    # A multiple of another column is an equation on both scales.
    return sums + [
        product
        for product in _find(cells, positive, in_logs=True)
        if not any(np.isin(product.columns, each.columns).all() for each in sums)
    ]


def _logs(values: Array) -> Array:
    """A product says nothing of a record with a factor of zero or less."""
    return np.log(np.where(values > 0, values, np.nan))


def _find(cells: Array, columns: Array, *, in_logs: bool) -> list[Sums]:
    columns = columns[np.sum(~np.isnan(cells[:, columns]), axis=0) > _SPARE_ROWS]
    columns = columns[np.fmin.reduce(cells[:, columns]) < np.fmax.reduce(cells[:, columns])]
    if len(columns) < 2:
        return []
    terms = _logs(cells[:, columns]) if in_logs else cells[:, columns]
    centred, found = terms - np.nanmean(terms, axis=0), []
    # Squares of the cells themselves could underflow or overflow.
    reach = np.nanmax(np.abs(centred), axis=0)
    scale = reach * np.nanstd(centred / reach, axis=0)
    standard = centred / scale
    precision = _precision(standard[:: len(cells) // _ROWS + 1])
    for column in np.flatnonzero(precision.diagonal() > 1 / _UNEXPLAINED).tolist():
        likeliest = np.argsort(-(precision[column] ** 2) / precision.diagonal(), kind="stable")
        likeliest = likeliest[likeliest != column]
        if (equation := _equation(standard, column, likeliest)) is not None:
            found.append(equation / scale / np.abs(equation / scale).max())
        elif (
            in_logs
            and (powers := _rounded_product(terms, cells[:, columns[column]], column, likeliest))
            is not None
        ):
            found.append(powers / np.abs(powers).max())
    if not found:
        return []
    # Slopes such as 1 and −1 are made exact, and then each equation is found several times over.
    slopes = np.where(
        np.abs(np.round(found) - found) < _EXACT * np.abs(found), np.round(found), found
    )
    slopes = slopes[np.sort(np.unique(slopes != 0, axis=0, return_index=True)[1])]
    totals = np.array([np.nanmedian(terms[:, s != 0] @ s[s != 0]) for s in slopes])
    count, group = connected_components((slopes != 0) @ (slopes != 0).T.astype(float))
    sums = []
    for own in (group == number for number in range(count)):
        used = slopes[own].any(axis=0)
        sums.append(Sums(columns[used], slopes[own][:, used], totals[own], scale[used], in_logs))
    return [each for each in sums if len(each.totals) <= _MOST_EQUATIONS]


def _precision(standard: Array) -> Array:
    width, observed = standard.shape[1], ~np.isnan(standard)
    if not observed.any():
        return np.eye(width)
    structure = Structure(np.arange(width + 1), np.ones((width, width), dtype=bool))
    steps = structure.affordable_steps(observed)
    return structure.fit(np.nan_to_num(standard), observed, _RIDGE, steps).precision


def _equation(standard: Array, column: int, likeliest: Array) -> Array | None:
    """Slopes of the columns whose sum is constant, from the fewest likely terms that have such."""
    searched = False
    for count in sorted({min(count, len(likeliest)) for count in _TERMS}):
        if (fit := _Fit.of(standard, column, likeliest[:count])) is None:
            break
        if fit.error <= _EXACT or (fit.error < _CLOSE and not searched):
            fit, searched = _with_small_terms(standard, column, fit), True
        if fit.error <= _EXACT:
            # Without its idle terms, the equation faces more rows.
            needed = np.abs(fit.slopes) > 10 * max(fit.error, _ROUNDING)
            if (fit := _Fit.of(standard, column, fit.terms[needed])) and fit.error <= _EXACT:
                equation = np.zeros(standard.shape[1])
                equation[column], equation[fit.terms] = -1.0, fit.slopes
                return equation
    return None


def _rounded_product(logs: Array, values: Array, column: int, likeliest: Array) -> Array | None:
    """Whole powers of a few columns, if the ``values`` of one more are their product, rounded."""
    if not (half := (1 + _EXACT) * step_of(rounding_of(values[~np.isnan(values)])) / 2):
        return None
    for count in range(2, min(_FACTORS, len(likeliest)) + 1):
        if (fit := _Fit.of(logs, column, likeliest[:count])) and np.std(fit.errors) < _CLOSE:
            powers, own = np.round(fit.slopes), values[fit.rows]
            product = logs[np.ix_(fit.rows, fit.terms)] @ powers
            # One constant factor must put every row's product within half a step of its value.
            fits = np.max(np.log(own - half) - product) <= np.min(np.log(own + half) - product)
            if fits and np.count_nonzero(powers) > 1:
                equation = np.zeros(logs.shape[1])
                equation[column], equation[fit.terms] = -1.0, powers
                return equation
    return None


@dataclass
class _Fit:
    """A regression on some ``terms``, with its ``errors`` in the ``rows`` that hold them all."""

    terms: Array
    slopes: Array
    rows: Array
    errors: Array

    @classmethod
    def of(cls, standard: Array, column: int, terms: Array) -> "_Fit | None":
        """Errors are in deviations of the column. None if the rows tell too little."""
        values = standard[:, [column, *terms]]
        rows = np.flatnonzero(~np.isnan(values).any(axis=1))
        fit = cls._on(values[rows], terms, rows)
        if fit is None or np.median(sizes := np.abs(fit.errors)) > _TYPICAL * fit.error:
            return fit
        rows = np.sort(rows[np.argsort(sizes)[: len(rows) - int(_SLIPS * len(rows))]])
        return cls._on(values[rows], terms, rows) or fit

    @classmethod
    def _on(cls, values: Array, terms: Array, rows: Array) -> "_Fit | None":
        if len(values) < 2 * len(terms) + _SPARE_ROWS:
            return None
        if np.sum(values[:, 0] != np.quantile(values[:, 0], 0.5, method="lower")) < _VARIED_ROWS:
            return None
        values -= values.mean(axis=0)
        slopes = np.linalg.lstsq(values[:, 1:], values[:, 0], rcond=_ROUNDING)[0]
        errors = (values[:, 1:] @ slopes - values[:, 0]) / values[:, 0].std()
        return cls(terms, slopes, rows, errors)

    @property
    def error(self) -> float:
        return float(np.abs(self.errors).max())


def _with_small_terms(standard: Array, column: int, fit: _Fit) -> _Fit:
    """Add the columns that go with a fit's errors. A fee shows there, but not beside a price."""
    for _ in range(_SMALL_TERMS):
        if fit.error <= _ROUNDING:
            break
        others, errors = standard[fit.rows[:_SMALL_ROWS]], fit.errors[:_SMALL_ROWS]
        held, others = ~np.isnan(others), np.nan_to_num(others)
        sizes = (errors**2 @ held) * np.square(others).sum(axis=0)
        evidence = held.sum(axis=0) * np.square(errors @ others) / np.where(sizes > 0, sizes, 1)
        evidence[[column, *fit.terms]] = 0
        if evidence.max() < _SMALL_EVIDENCE:
            break
        if (wider := _Fit.of(standard, column, np.append(fit.terms, evidence.argmax()))) is None:
            break
        fit = wider
    return fit
