"""Filling every gap of some records with a valid value."""

from collections.abc import Hashable

import numpy as np

from graphlearn.core import Array, track
from graphlearn.networks._fitted import Fitted
from graphlearn.networks._readouts import decoding_map
from graphlearn.records import Table, to_cells

# Above this many classes, a read-out for each costs far more than it gains.
FEW_CLASSES = 12

Fill = tuple[Array, Array]


def fills_for(fitted: Fitted, table: Table, min_confidence: float | None) -> dict[Hashable, Fill]:
    """For each column, the rows to fill and their values."""
    schema = fitted.schema
    gaps = {
        index: rows
        for index, encoder in enumerate(schema.encoders)
        if schema.domains[index].held
        and len(rows := np.flatnonzero(_is_absent(fitted, table, index)))
        + (not set(encoder.source.columns) <= set(table.names))
    }
    direct = ("number", "vector") if min_confidence is not None else ("number", "vector", "label")
    quick = [index for index in gaps if schema.kind(index) in direct]
    guesses = _at_a_glance(fitted, table, quick) if len(schema.encoders) > FEW_CLASSES else {}
    fills: dict[Hashable, Fill] = {}
    for index in track(range(len(schema.encoders)), "Filling"):
        rows, values = gaps.get(index, np.zeros(0, dtype=int)), np.zeros(0)
        if index in guesses:
            values = guesses[index][rows]
        elif index in gaps and schema.kind(index) in ("number", "vector"):
            values = fitted.ask(table.take(rows), index, fitted.values(index).predict)
        elif index in gaps:
            decoder, objects = fitted.chooser(index)
            chosen, confidence = fitted.ask(table.take(rows), index, decoder.choose)
            sure = (
                np.full(len(rows), True) if min_confidence is None else confidence >= min_confidence
            )
            rows, values = rows[sure], objects[chosen[sure]]
        if schema.kind(index) == "vector" and schema.domains[index].held:
            fills = _vector_fills(fitted, table, index, rows, values) | fills
        elif index in gaps:
            values = (
                schema.domains[index].valid(values)[:, 0]
                if schema.kind(index) == "number"
                else values
            )
            fills.setdefault(
                schema.encoders[index].source.columns[0], (rows, schema.typed(index, values))
            )
    return fills


def _is_absent(fitted: Fitted, table: Table, index: int) -> Array:
    """Rows without the object. One that is there but unusable is still the user's, and stays."""
    source = fitted.schema.encoders[index].source
    return ~(source.read(table) if source.width else table[source.columns[0]]).observed


def _at_a_glance(fitted: Fitted, table: Table, targets: list[int]) -> dict[int, Array]:
    """Labels, numbers and vectors read from one pass of expected features, if the model has it."""
    schema = fitted.schema
    if not targets or fitted.model.expectations(fitted.batch.take(slice(0, 0))) is None:
        return {}
    maps = [fitted.cache.get(("glance", t), lambda t=t: _glance_map(fitted, t)) for t in targets]  # type: ignore[misc]

    def read(block: Table) -> tuple[Array, ...]:
        expected = fitted.model.expectations(schema.encode(block))
        assert expected is not None
        outputs = (
            expected[:, schema.bounds[t] : schema.bounds[t + 1]] @ slopes + offset
            for t, (slopes, offset) in zip(targets, maps, strict=True)
        )
        return tuple(
            schema.domains[t].levels[output.argmax(axis=1)] if schema.kind(t) == "label" else output
            for t, output in zip(targets, outputs, strict=True)
        )

    return dict(zip(targets, fitted.each_block(schema.blocks(table), read), strict=True))


def _glance_map(fitted: Fitted, target: int) -> tuple[Array, Array]:
    schema = fitted.schema
    if schema.kind(target) == "label":
        levels = schema.encoders[target].encode(schema.level_column(target))[0]
        return decoding_map(levels, np.eye(len(levels)), schema.domains[target].level_counts)
    features = fitted.batch.block(target)[fitted.sample[target].observed]
    return decoding_map(features, fitted.sample_values(target))


def _vector_fills(
    fitted: Fitted, table: Table, index: int, absent: Array, predicted: Array
) -> dict[Hashable, Fill]:
    """Absent vectors as predicted; those that lack some coordinates, from the ones they have."""
    encoder, domain = fitted.schema.encoders[index], fitted.schema.domains[index]
    source, column = encoder.source, encoder.source.read(table)
    assert encoder.completion is not None
    gaps = np.isnan(column.values)
    rows = np.flatnonzero(gaps.any(axis=1))
    vectors = encoder.completion(column.values[rows])
    vectors[np.searchsorted(rows, absent)] = predicted.reshape(len(absent), source.width)
    vectors = np.where(gaps[rows], domain.valid(vectors), column.values[rows])
    if not source.stacked:
        flat = source.dtypes[0] in ("int", "float")
        return {source.columns[0]: (rows, vectors[:, 0] if flat else vectors)}
    return {
        name: (rows[missing], to_cells(values[missing], dtype))
        for name, dtype, values, missing, seen in zip(
            source.columns,
            source.dtypes,
            vectors.T,
            gaps[rows].T,
            ~np.isnan(domain.low),
            strict=True,
        )
        if seen
    }
