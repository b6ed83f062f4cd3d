"""Filling every gap of some records with a valid value."""

from collections.abc import Hashable

import numpy as np

from graphlearn.core import Array, track
from graphlearn.networks.beliefs._target import Target, each_block
from graphlearn.networks.decoders._base import Decoder
from graphlearn.networks.filling._truncated import truncated_mean
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.networks.questions._rules import Rules
from graphlearn.records import Fills, Table, as_column, is_date, to_cells

# Above this many classes, a read-out for each takes too long for what it gains.
_FEW_CLASSES = 12


def fills_for(
    fitted: FittedNetwork, table: Table, rules: Rules, min_confidence: float | None
) -> Fills:
    """For each column, the rows to fill and their values.

    A column that two classes share is filled by the first.
    """
    gaps = [
        (
            decoder,
            target,
            np.flatnonzero(_is_absent(target, table) | decoder.unfinished(target, table)),
        )
        for decoder, target in fitted.targets()
        if target.domain.held and not fitted.schema.is_identifier(target.index)
    ]
    unchecked = [
        (decoder, target)
        for decoder, target, rows in gaps
        if len(rows) and (min_confidence is None or "confidence" not in decoder.questions)
    ]
    guesses = _in_one_pass(fitted, table, unchecked)
    fills: dict[Hashable, tuple[Array, Array]] = {}
    for decoder, target, rows in track(gaps, "Filling"):
        values = np.zeros(0)
        if target.index in guesses:
            values = guesses[target.index][rows]
        elif len(rows):
            sure, values = decoder.guess(target, table.take(rows), min_confidence)
            rows = rows[sure]
        for name, fill in decoder.fills(target, table, rows, values).items():
            if name not in fills:
                bounded = name in rules.bounds and len(fill[0])
                fills[name] = (
                    _bounded(decoder, target, table, rules, name, *fill) if bounded else fill
                )

    def expected(index: int, rows: Array) -> Array:
        return fitted.decoders[index].predict_proba(Target(fitted, index), table.take(rows))

    return rules.allowed(fitted.constraints().apply(table, fills, rules, expected=expected))


def _bounded(
    decoder: Decoder,
    target: Target,
    table: Table,
    rules: Rules,
    name: Hashable,
    rows: Array,
    cells: Array,
) -> tuple[Array, Array]:
    """A column's fills, as they are to be expected within their bounds."""
    source, records = target.source, table.take(rows)
    fills, errors = as_column(cells, name).quantified().values, decoder.errors(target, records)
    at = slice(None) if fills.ndim > 1 else source.columns.index(name)
    (least, most, whole), (low, high) = rules.seen(name), rules.bounds[name]
    # A bound that all of training met is no news.
    low = np.where(low[rows] > least, low[rows], -np.inf)
    high = np.where(high[rows] < most, high[rows], np.inf)
    # A whole number stands for the values that round to it.
    low, high = (
        np.where(whole, np.ceil(low) - 0.5, low),
        np.where(whole, np.floor(high) + 0.5, high),
    )
    positive = (least >= 0) & (not is_date(rules.dtype(name)))
    values = rules.valid(name, rows, truncated_mean(fills, errors[:, at], low, high, positive))
    if fills.ndim > 1:
        return rows, np.where(np.isnan(source.read(records).values), values, fills)
    return rows, to_cells(values, rules.dtype(name))


def _is_absent(target: Target, table: Table) -> Array:
    """Rows without the object. One that is there but unusable is still the user's, and stays."""
    source = target.source
    return ~(source.read(table) if source.width else table[source.columns[0]]).observed


def _in_one_pass(
    fitted: FittedNetwork, table: Table, targets: list[tuple[Decoder, Target]]
) -> dict[int, Array]:
    """Values for every row from one pass of expected features, where model and kind allow it.

    On plain tables a read-out for each column lowers the error by 1%, in many times the time.
    """
    schema = fitted.schema
    plain = all(decoder.is_scalar for decoder in fitted.decoders)
    if not fitted.model.has_expectations or (not plain and len(fitted.decoders) <= _FEW_CLASSES):
        return {}
    readers = {t.index: read for decoder, t in targets if (read := decoder.from_features(t))}
    if not readers:
        return {}

    def guess(block: Table) -> tuple[Array, ...]:
        expected = fitted.model.expectations(schema.encode(block))
        return tuple(
            read(expected[:, schema.bounds[index] : schema.bounds[index + 1]])
            for index, read in readers.items()
        )

    return dict(zip(readers, each_block(schema.blocks(table), guess), strict=True))
