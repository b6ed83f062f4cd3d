"""Filled numbers under the user's bounds, and the intervals round them."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.beliefs._target import Target
from graphlearn.networks.decoders._base import Decoder, Guess
from graphlearn.networks.filling._censored import TailRegression
from graphlearn.networks.filling._truncated import truncated_mean, truncated_quantile
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.networks.questions._rules import Rules
from graphlearn.records import Column, Table, as_column, is_time, to_cells


def within_bounds(
    decoder: Decoder, target: Target, table: Table, rules: Rules, name: Hashable, cells: Array
) -> Array:
    """The fills of a column in all of some records, as they are to be expected under its bounds."""
    if not np.isfinite(rules.news(name)).any():
        return cells
    fills = _floats(cells)
    expected = truncated_mean(*_law(decoder, target, table, rules, name, fills))
    values = rules.valid(name, np.arange(len(table)), expected)
    if fills.ndim > 1:
        return np.where(np.isnan(target.source.read(table).values), values, fills)
    return to_cells(values, rules.dtype(name))


def _law(
    decoder: Decoder, target: Target, table: Table, rules: Rules, name: Hashable, fills: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """Each cell's mean, deviation and bounds, and whether its law is log-normal."""
    errors, (low, high) = decoder.errors(target, table), rules.news(name)
    errors = errors if fills.ndim > 1 else errors[:, target.source.columns.index(name)]
    mean, in_logs = fills.copy(), np.full(fills.shape, rules.is_positive(name))
    (least, most, whole), (first, last) = rules.seen(name), rules.limits(name)
    # Beyond the training range, a far bound is news too, and so is zero.
    low = np.where(first < least, first - whole / 2, low)
    high = np.where(last > most, last + whole / 2, high)
    for above, beyond in enumerate([first < least, last > most] if decoder.is_scalar else []):
        if beyond.any() and (fit := _censored(target, bool(above), bool(rules.is_positive(name)))):
            mean[beyond], errors[beyond] = _ask(target, table.take(beyond), fit)
            in_logs[beyond] = fit.in_logs
    return mean, errors, low, high, in_logs


def _ask(target: Target, table: Table, fit: TailRegression) -> Any:
    return target.ask(table, lambda _, belief: fit(belief))


def _censored(target: Target, above: bool, positive: bool) -> TailRegression | None:
    name = f"censored {'above' if above else 'below'} of {target.index}"
    return target.network.cache.get(name, lambda: TailRegression.fit(target, above, positive))


def fill_intervals(
    fitted: FittedNetwork,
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
    if len(rows := np.flatnonzero(np.isfinite(rules.news(column)).any(axis=0))):
        records, predicted = table.take(rows), guess.values[rows, 0]
        law = _law(decoder, target, records, rules.take(rows), column, predicted)
        ends[:, rows] = [truncated_quantile((1 + side * level) / 2, *law) for side in (-1, 1)]
    ends = ends.clip(*rules.limits(column))
    settled = fitted.constraints().settles(fitted.schema, table, target.index)
    ends = np.where(settled, filled, [np.fmin(ends[0], filled), np.fmax(ends[1], filled)]).T
    return target.typed(ends.ravel()).reshape(-1, 2) if is_time(rules.dtype(column)) else ends


def _floats(cells: Array) -> Array:
    return as_column(cells, "fills").quantified().values
