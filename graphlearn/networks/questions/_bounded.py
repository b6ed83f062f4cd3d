"""Filled numbers under the user's bounds, and the intervals round them."""

from collections.abc import Hashable

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.beliefs._target import Target
from graphlearn.networks.decoders._base import Decoder
from graphlearn.networks.filling._truncated import truncated_mean, truncated_quantile
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.networks.questions._rules import Rules
from graphlearn.records import Column, Table, as_column, is_time, to_cells


def within_bounds(
    decoder: Decoder, target: Target, table: Table, rules: Rules, name: Hashable, cells: Array
) -> Array:
    """The fills of a column in all of some records, as they are to be expected under its bounds."""
    fills, news = _floats(cells), rules.news(name)
    if not np.isfinite(news).any():
        return cells
    errors = decoder.errors(target, table)
    errors = errors if fills.ndim > 1 else errors[:, target.source.columns.index(name)]
    expected = truncated_mean(fills, errors, *news, rules.is_positive(name))
    values = rules.valid(name, np.arange(len(table)), expected)
    if fills.ndim > 1:
        return np.where(np.isnan(target.source.read(table).values), values, fills)
    return to_cells(values, rules.dtype(name))


def fill_intervals(
    fitted: FittedNetwork, table: Table, rules: Rules, name: Hashable, fills: Column, level: float
) -> Array:
    """The interval of ``predict_interval``, under the bounds and widened to hold the fill.

    A number that an equation settles is certain.
    """
    decoder, target = fitted.target(name)
    column, filled = target.source.columns[0], fills.quantified().values
    ends = _floats(decoder.predict_interval(target, table, level).ravel()).reshape(-1, 2).copy()
    low, high = rules.news(column)
    if len(rows := np.flatnonzero(np.isfinite(low) | np.isfinite(high))):
        records = table.take(rows)
        law = _floats(decoder.predict(target, records)), decoder.errors(target, records)[:, 0]
        for side, share in enumerate([(1 - level) / 2, (1 + level) / 2]):
            ends[rows, side] = truncated_quantile(
                share, *law, low[rows], high[rows], rules.is_positive(column)
            )
    ends = ends.T.clip(*rules.limits(column))
    settled = fitted.constraints().settles(fitted.schema, table, target.index)
    ends = np.where(settled, filled, [np.fmin(ends[0], filled), np.fmax(ends[1], filled)]).T
    return target.typed(ends.ravel()).reshape(-1, 2) if is_time(rules.dtype(column)) else ends


def _floats(cells: Array) -> Array:
    return as_column(cells, "fills").quantified().values
