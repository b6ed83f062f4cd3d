"""Checks that the arrays of a part fit together.

Checksums catch damage, but anyone can compute one. NumPy refuses a wrong shape or index by
itself; compiled loops do not look, so whatever they follow is checked here, on loading.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlearn.additive.gam.smoother import RANK_STEP, Coordinates, Surface
from graphlearn.additive.stored import AdditivePredictor, ColumnGrid, Copula
from graphlearn.core import Array
from graphlearn.features import FeatureMap
from graphlearn.learners import Trees
from graphlearn.networks import DECODERS
from graphlearn.networks.stored import FittedNetwork, PerceptronState
from graphlearn.records import Column


def _within(indices: Any, size: int) -> bool:
    indices = np.asarray(indices)
    return not indices.size or (
        indices.dtype.kind in "iu" and indices.min() >= 0 and indices.max() < size
    )


def _column(column: Column) -> bool:
    if column.codes is None:
        return len(column.values) == len(column.rows)
    codes = column.codes.astype(np.int64) + 1
    return codes.shape == (len(column.rows),) and _within(codes, len(column.values) + 1)


def _feature_map(features: FeatureMap) -> bool:
    vectors = (features.offset, features.variances, features.mean)
    return features.projection.ndim == 2 and all(v.shape == (features.width,) for v in vectors)


def _network(network: FittedNetwork) -> bool:
    schema, count = network.schema, len(network.schema.encoders)
    return (
        len(schema.domains) == len(network.sample) == count
        and list(map(type, network.decoders)) == [DECODERS[e.source.kind] for e in schema.encoders]
        and len(set(map(len, network.sample))) == 1
        and _within([member for members in schema.relations for member in members], count)
    )


def _stream(stream: PerceptronState) -> bool:
    members = [member for members in stream.relations for member in members]
    return (
        _within(members, len(stream.classes))
        and stream.slack.shape == (len(stream.relations),)
        and [total.ndim for total in stream.sums] == list(map(len, stream.relations))
        and all(
            member.moments.shape == (member.encoder.width + 1,) * 2 for member in stream.classes
        )
        and all(
            len(column) == len(stream.reservoir.priorities) for column in stream.reservoir.columns
        )
    )


def _grid(grid: ColumnGrid) -> bool:
    points = grid.points
    if points.ndim != 1 or points.shape != grid.share.shape or not 0 <= grid.dims < len(points):
        return False
    if grid.is_label:
        return bool((grid.share > 0).all())
    return grid.dims <= 1 and bool(np.isfinite(points).all() and (points[1:] > points[:-1]).all())


def _coordinates(coordinates: Coordinates, rows: Array) -> bool:
    """Whether each function has a table of its column's number of ``rows``, and a spare value."""
    return (
        _within(coordinates.columns, len(rows))
        and np.array_equal(coordinates.offsets, np.append(0, np.cumsum(rows[coordinates.columns])))
        and coordinates.values.shape == (coordinates.offsets[-1] + 1,)
    )


def _copula(copula: Copula, grids: list[ColumnGrid]) -> bool:
    sizes = np.array([len(grid.points) for grid in grids], dtype=int)
    dims = np.array([grid.dims for grid in grids], dtype=int)
    of_label = np.repeat([grid.is_label for grid in grids], dims)
    return (
        np.array_equal(copula.sizes, sizes)
        and np.array_equal(copula.firsts, np.append(0, np.cumsum(dims)))
        and np.array_equal(copula.scores.columns, np.repeat(np.arange(len(dims)), dims))
        and np.array_equal(copula.shares != 0, of_label)
        and copula.precision.shape == copula.effect.shape == (dims.sum(),) * 2
        and _coordinates(copula.scores, sizes)
        # A NaN would become a position, and that an index.
        and bool(np.isfinite(copula.precision).all() and np.isfinite(copula.scores.values).all())
        and bool(np.all((copula.shares >= 0) & (copula.shares < 1)))
        and bool(np.all(np.linalg.eigvalsh(copula.precision) > 0))
    )


def _surface(surface: Surface, states: Array, outputs: int) -> bool:
    if len(surface.columns) != 2 or not _within(surface.columns, len(states)):
        return False
    (left_rows, rank), (first, second) = surface.left.shape, states[list(surface.columns)]
    return (
        rank % RANK_STEP == 0
        and surface.right.shape[1:] == (outputs, rank)
        and left_rows > first
        and len(surface.right) > second
    )


def _predictor(predictor: AdditivePredictor) -> bool:
    encoder, lookup = predictor.encoder, predictor.lookup
    states, outputs = np.diff(encoder.starts), len(lookup.intercept)
    return (
        lookup.intercept.ndim == 1
        and outputs > 0
        and predictor.transfers.shape == lookup.values.shape
        and predictor.drift.shape == (outputs,)
        and np.array_equal(lookup.starts, encoder.starts)
        and lookup.values.shape == (encoder.starts[-1] + 1, outputs)
        and all(_surface(surface, states, outputs) for surface in lookup.surfaces)
        and _copula(encoder.copula, encoder.grids)
        and all(
            _coordinates(c, states)
            for term in predictor.further
            for c in getattr(term, "coordinates", ())
        )
    )


CHECKS: dict[type, Callable[[Any], bool]] = {
    Column: _column,
    FeatureMap: _feature_map,
    FittedNetwork: _network,
    PerceptronState: _stream,
    ColumnGrid: _grid,
    AdditivePredictor: _predictor,
    Trees: Trees.in_range,
}
