"""Exact linear equations between columns: a total and its parts, or dummies that sum to 1."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from graphlearn.core import Array, cached
from graphlearn.solvers.gaussian import Structure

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
    variances : (k,)
        A column's share of a correction grows with its variance.
    """

    columns: Array
    slopes: Array
    totals: Array
    variances: Array

    def errors(self, values: Array) -> Array:
        """By how much ``(n, k)`` values miss each equation; 0 where one of its terms is missing."""
        errors = np.nan_to_num(values) @ self.slopes.T - self.totals
        return np.where(np.isnan(values) @ (self.slopes != 0).T, 0.0, errors)

    def are_broken(self, values: Array) -> Array:
        sizes = np.sqrt(self.slopes**2 @ self.variances)
        return np.asarray((np.abs(self.errors(values)) > 1e-10 * sizes).any(axis=1))

    def solve(self, values: Array, give: Array, low: Array, high: Array, whole: Array) -> Array:
        """Nearby values that meet the equations, as far as ``low``, ``high`` and ``whole`` allow.

        Each round finds the least Σ change² / ``give``, and then fixes one cell of each record: the
        furthest out of range, or else the one that is nearest to being whole.
        """
        values, give, rows = values.copy(), give.copy(), np.arange(len(values))
        usable = ~(np.isnan(values) @ (self.slopes != 0).T)
        while len(rows):
            roots = np.sqrt(give[rows])
            slopes = self.slopes * usable[rows, :, None] * roots[:, None]
            steps = np.linalg.pinv(slopes, 1e-9) @ self.errors(values[rows])[:, :, None]
            moved = values[rows] - roots * steps[:, :, 0]
            within = moved.clip(low[rows], high[rows])
            valid = np.where(whole, np.round(within), within).clip(low[rows], high[rows])
            outside = np.abs(moved - within) / np.sqrt(self.variances)
            urgency = np.where(outside > 1e-9, 1 + outside, whole * (1 - np.abs(moved - valid)))
            urgency = np.where(roots > 0, urgency, 0.0)
            values[rows] = np.where(roots > 0, within, values[rows])
            left, at = urgency.max(axis=1) > 0, urgency.argmax(axis=1)
            rows, at = rows[left], at[left]
            values[rows, at], give[rows, at] = valid[left, at], 0.0
        return values


def find_sums(cells: Array, columns: Array) -> list[Sums]:
    """The equations among some ``columns`` of the training ``cells``, NaN where missing."""
    columns = columns[np.sum(~np.isnan(cells[:, columns]), axis=0) > _SPARE_ROWS]
    columns = columns[np.fmin.reduce(cells[:, columns]) < np.fmax.reduce(cells[:, columns])]
    if len(columns) < 2:
        return []
    centre, scale = np.nanmean(cells[:, columns], axis=0), np.nanstd(cells[:, columns], axis=0)
    standard, found = (cells[:, columns] - centre) / scale, []
    precision = _precision(standard[:: len(cells) // _ROWS + 1])
    for column in np.flatnonzero(precision.diagonal() > 1 / _UNEXPLAINED).tolist():
        likeliest = np.argsort(-(precision[column] ** 2) / precision.diagonal(), kind="stable")
        if (equation := _equation(standard, column, likeliest[likeliest != column])) is not None:
            found.append(equation / scale / np.abs(equation / scale).max())
    if not found:
        return []
    # Slopes such as 1 and −1 are made exact, and then each equation is found several times over.
    slopes = np.where(
        np.abs(np.round(found) - found) < _EXACT * np.abs(found), np.round(found), found
    )
    slopes = slopes[np.sort(np.unique(slopes != 0, axis=0, return_index=True)[1])]
    totals = np.array([np.nanmedian(cells[:, columns[s != 0]] @ s[s != 0]) for s in slopes])
    count, group = connected_components((slopes != 0) @ (slopes != 0).T.astype(float))
    sums = []
    for own in (group == number for number in range(count)):
        used = slopes[own].any(axis=0)
        sums.append(Sums(columns[used], slopes[own][:, used], totals[own], scale[used] ** 2))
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
    for count in sorted({min(count, len(likeliest)) for count in _TERMS}):
        terms = likeliest[:count]
        if (fit := _regression(standard, column, terms)) is None:
            break
        slopes, is_exact = fit
        if is_exact:
            # Without its idle terms, the equation faces more rows.
            terms = terms[np.abs(slopes) > 10 * _EXACT]
            if (fit := _regression(standard, column, terms)) is not None and fit[1]:
                equation = np.zeros(standard.shape[1])
                equation[column], equation[terms] = -1.0, fit[0]
                return equation
    return None


def _regression(standard: Array, column: int, terms: Array) -> tuple[Array, bool] | None:
    """Slopes on the complete rows, and whether they fit exactly; None if those tell too little."""
    values = standard[:, [column, *terms]]
    values = values[~np.isnan(values).any(axis=1)]
    if len(values) < 2 * len(terms) + _SPARE_ROWS:
        return None
    if np.sum(values[:, 0] != np.quantile(values[:, 0], 0.5, method="lower")) < _VARIED_ROWS:
        return None
    values -= values.mean(axis=0)
    slopes = np.linalg.lstsq(values[:, 1:], values[:, 0], rcond=_EXACT)[0]
    errors = values[:, 1:] @ slopes - values[:, 0]
    return slopes, bool(np.abs(errors).max() <= _EXACT * values[:, 0].std())
