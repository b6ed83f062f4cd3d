"""Filled numbers under the user's bounds, and the intervals round them."""

from collections.abc import Hashable
from functools import partial

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.beliefs import Target
from graphlearn.networks.decoders import Decoder, Guess
from graphlearn.networks.encoding import RelatedTable
from graphlearn.networks.filling._constraints import Constraints
from graphlearn.networks.filling._rules import Rules
from graphlearn.networks.questions import FittedNetwork
from graphlearn.numerics import CensoredRegression, TruncatedNormal
from graphlearn.records import Column, Table, as_column, is_time, to_cells

# The records that a censored regression is fitted on, and the fewest that must hold the number.
_TAIL_ROWS, _FEWEST_VALUES = 2000, 10
# Added to a belief's spread, whose log is taken.
_LEAST_SPREAD = 1e-6


def within_bounds(
    decoder: Decoder, target: Target, table: Table, rules: Rules, name: Hashable, cells: Array
) -> Array:
    """The fills of a column in all of some records, as they are to be expected under its bounds."""
    if not np.isfinite(rules.informative_bounds(name)).any():
        return cells
    fills = _floats(cells)
    law = _law(decoder, target, table, rules, name, fills)
    expected = np.where(np.isfinite(law.low) | np.isfinite(law.high), law.mean(), fills)
    values = rules.valid(name, np.arange(len(table)), expected)
    if fills.ndim > 1:
        return np.where(np.isnan(target.source.read(table).values), values, fills)
    return to_cells(values, rules.dtype(name))


def _law(
    decoder: Decoder, target: Target, table: Table, rules: Rules, name: Hashable, fills: Array
) -> TruncatedNormal:
    """Each cell's law: round its fill, or by a censored regression beyond the training range."""
    errors, (low, high) = decoder.errors(target, table), rules.informative_bounds(name)
    errors = errors if fills.ndim > 1 else errors[:, target.source.columns.index(name)]
    (least, most, whole), (first, last) = rules.seen(name), rules.limits(name)
    # Beyond the training range, a far bound is informative too, and so is zero.
    low = np.where(first < least, first - whole / 2, low)
    high = np.where(last > most, last + whole / 2, high)
    positive = np.full(fills.shape, rules.is_positive(name))
    law = TruncatedNormal.with_moments(fills, errors, low, high, positive)
    for above, rows in enumerate([first < least, last > most] if decoder.is_scalar else []):
        fit = partial(_fit_tail, target, bool(above), bool(positive.all()))
        if rows.any() and (found := target.network.cache.get(f"tail {above} {target.index}", fit)):
            (regression, unit), bounds = found, np.array([low[rows], high[rows]])
            mean, spread = target.ask(table.take(rows), lambda _, b: (b.mean, b.spread))
            tail = regression.law(mean / unit, bounds, spread + _LEAST_SPREAD)
            law.location[rows], law.scale[rows] = tail.location, tail.scale
            law.in_logs[rows] = tail.in_logs
    return law


def _fit_tail(
    target: Target, above: bool, positive: bool
) -> tuple[CensoredRegression, float] | None:
    """A regression on the held-out belief, with the unit of the belief's mean.

    A record that lacks the number may have it below the training range, or else ``above``.
    """
    network, domain = target.network, target.domain
    rows = np.arange(0, len(target.sample), len(target.sample) // _TAIL_ROWS + 1)
    rows = rows[np.argsort(network.fold_of[rows], kind="stable")]
    values = target.sample.values[rows]
    if np.sum(~np.isnan(values)) < _FEWEST_VALUES or np.nanmin(values) == np.nanmax(values):
        return None
    batch, fold_of = network.batch.take(rows).showing(target.shown), network.fold_of[rows]
    beliefs = [
        network.fold_models[fold].belief(batch.take(fold_of == fold), target.index)
        for fold in np.unique(fold_of)
    ]
    mean = np.vstack([belief.mean for belief in beliefs])
    spread = np.concatenate([belief.spread for belief in beliefs]) + _LEAST_SPREAD
    unit, half = float(np.sqrt(mean.var(axis=0).sum())) or 1.0, domain.whole / 2
    beyond = (
        np.append(domain.high + half, np.inf) if above else np.append(-np.inf, domain.low - half)
    )
    bounds = np.where(np.isnan(values), beyond[:, None], values)
    regression = CensoredRegression.fit(
        mean / unit, bounds, np.ones(len(rows)), variance=spread, may_log=positive, may_stray=True
    )
    return regression, unit


def fill_intervals(
    fitted: FittedNetwork,
    constraints: Constraints,
    table: Table,
    rules: Rules,
    name: Hashable,
    fills: Column,
    guess: Guess,
    level: float,
) -> Array:
    """The intervals of a ``guess`` for each record, under the bounds and widened to hold the fill.

    A number that an equation settles is certain.
    """
    decoder, target = fitted.target(name)
    column, filled = target.source.columns[0], fills.quantified().values
    ends = guess.certainty.T.copy()
    if len(rows := np.flatnonzero(np.isfinite(rules.informative_bounds(column)).any(axis=0))):
        records, predicted = table.take(rows), guess.values[rows, 0]
        law = _law(decoder, target, records, rules.take(rows), column, predicted)
        ends[:, rows] = [law.quantile((1 + side * level) / 2) for side in (-1, 1)]
    # A gap in a series may hide its peak.
    ends = ends.clip(*(rules.widest if isinstance(table, RelatedTable) else rules.limits)(column))
    settled = constraints.settles(fitted.schema, table, target.index)
    ends = np.where(settled, filled, [np.fmin(ends[0], filled), np.fmax(ends[1], filled)]).T
    return target.typed(ends.ravel()).reshape(-1, 2) if is_time(rules.dtype(column)) else ends


def _floats(cells: Array) -> Array:
    return as_column(cells, "fills").quantified().values
