"""Filling every gap of some records with a valid value."""

from collections.abc import Hashable
from functools import partial

import numpy as np
import scipy.sparse

from graphlearn.core import Array, track
from graphlearn.networks.beliefs._linear_readouts import decoding_map
from graphlearn.networks.decoders._values import tamed
from graphlearn.networks.questions._fitted_network import Fitted
from graphlearn.records import Table, to_cells

# Above this many classes, a read-out for each takes too long for what it gains.
_FEW_CLASSES = 12

Fill = tuple[Array, Array]


def fills_for(fitted: Fitted, table: Table, min_confidence: float | None) -> dict[Hashable, Fill]:
    """For each column, the rows to fill and their values. A column that two classes share is
    filled by the first."""
    schema = fitted.schema
    gaps = {
        index: np.flatnonzero(_is_absent(fitted, table, index))
        for index, domain in enumerate(schema.domains)
        if domain.held and not schema.is_identifier(index)
    }
    kinds = ("number", "vector", "label") if min_confidence is None else ("number", "vector")
    guesses = _at_a_glance(
        fitted, table, [i for i in gaps if len(gaps[i]) and schema.kind(i) in kinds]
    )
    fills: dict[Hashable, Fill] = {}
    for index, rows in track(gaps.items(), "Filling"):
        source = schema.encoders[index].source
        if index in guesses:
            values = guesses[index][rows]
        elif len(rows):
            sure, values = _by_readout(fitted, table.take(rows), index, min_confidence)
            rows = rows[sure]
        else:
            values = np.zeros((0, 1) if source.kind == "number" else 0)
        if source.kind == "vector":
            for name, fill in _vector_fills(fitted, table, index, rows, values).items():
                fills.setdefault(name, fill)
            continue
        if source.kind == "number":
            values = schema.domains[index].valid(values)[:, 0]
        fills.setdefault(source.columns[0], (rows, schema.typed(index, values)))
    return fills


def _by_readout(
    fitted: Fitted, table: Table, index: int, min_confidence: float | None
) -> tuple[Array, Array]:
    """Which rows are sure enough, and what ``predict`` gives for those."""
    sure = np.full(len(table), True)
    if fitted.schema.kind(index) in ("number", "vector"):
        return sure, fitted.ask(table, index, fitted.values(index).predict)
    decoder, objects = fitted.chooser(index)
    chosen, confidence = fitted.ask(table, index, decoder.choose)
    sure = sure if min_confidence is None else confidence >= min_confidence
    return sure, objects[chosen[sure]]


def _is_absent(fitted: Fitted, table: Table, index: int) -> Array:
    """Rows without the object. One that is there but unusable is still the user's, and stays."""
    source = fitted.schema.encoders[index].source
    return ~(source.read(table) if source.width else table[source.columns[0]]).observed


def _at_a_glance(fitted: Fitted, table: Table, targets: list[int]) -> dict[int, Array]:
    """Labels, numbers and vectors read from one pass of expected features, if the model has it.

    On plain tables a read-out for each column lowers the error by 1%, in many times the time.
    """
    schema = fitted.schema
    structured = any(encoder.source.kind in ("vector", "object") for encoder in schema.encoders)
    if not targets or (structured and len(schema.encoders) <= _FEW_CLASSES):
        return {}
    if fitted.model.expectations(fitted.batch.take(slice(0, 0))) is None:
        return {}
    maps = [fitted.cache.get(("glance", t), partial(_glance_map, fitted, t)) for t in targets]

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
        return decoding_map(
            levels, scipy.sparse.eye_array(len(levels)), schema.domains[target].level_counts
        )
    features = fitted.batch.block(target)[fitted.sample[target].observed]
    return decoding_map(features, tamed(fitted.sample_values(target)))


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
