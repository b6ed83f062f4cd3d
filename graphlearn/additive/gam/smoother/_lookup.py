"""Sums of tabulated functions, and the histograms that are their gradients.

A cell is a *position* among its column's *states*: 3.25 is a quarter of the way from state 3 to
state 4, and a function of the column is a table with a row for each state, read by linear
interpolation. Every table ends with a spare row, so that the last state has a next one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlearn.core import Array, blocks, parallel_map, stored
from graphlearn.core.compiling import compiled

# The loops take this many of a surface's functions at a time.
RANK_STEP = 4
_BLOCK_ROWS = 2048
# Enough rows to be worth a thread.
_TASK_ROWS = 8192


@stored("coordinates")
@dataclass
class Coordinates:
    """Tabulated functions of single columns, all in one flat array.

    Attributes
    ----------
    columns : (functions,)
        The column that each reads.
    offsets : (functions + 1,)
        Function j's table is ``values[offsets[j]:offsets[j + 1]]``.
    values : (offsets[-1] + 1,)
    """

    columns: Array
    offsets: Array
    values: Array

    @classmethod
    def of(cls, tables: Sequence[tuple[int, Array]]) -> "Coordinates":
        """From columns and their ``(states, functions)`` tables."""
        widths = [table.shape[1] for _, table in tables]
        lengths = np.repeat([len(table) for _, table in tables], widths)
        return cls(
            np.repeat([column for column, _ in tables], widths).astype(np.uint32),
            np.append(0, np.cumsum(lengths)).astype(np.uint32),
            np.concatenate([*(table.T.ravel() for _, table in tables), [0.0]]),
        )

    def __call__(self, positions: Array, dtype: type = np.float64) -> Array:
        """``(rows, functions)``, zero at a negative position."""
        result: Array = np.empty((len(positions), len(self.columns)), dtype)
        _read(positions, self.columns, self.offsets, self.values, result)
        return result


@stored("surface")
@dataclass
class Surface:
    """A function of two columns: the dot product of a row of ``left`` with one of ``right``.

    Attributes
    ----------
    columns : (int, int)
    left : (states + 1, rank)
        For the first column. The rank is a multiple of `RANK_STEP`.
    right : (states + 1, outputs, rank)
        For the second.
    """

    columns: tuple[int, int]
    left: Array
    right: Array

    def add_to(self, scores: Array, positions: Array) -> Array:
        _add_surface(positions, *self.columns, self.left, self.right, scores)
        return scores


@stored("tables")
@dataclass
class Lookup:
    """An intercept, a function of each column, surfaces, and linear terms in dense features.

    Attributes
    ----------
    intercept : (outputs,)
    starts : (columns + 1,)
        Column q's table is ``values[starts[q]:starts[q + 1]]``.
    values : (states + 1, outputs)
    surfaces : list of Surface
    slopes : list of (width, outputs)
        One for each array of dense features.
    """

    intercept: Array
    starts: Array
    values: Array
    surfaces: list[Surface]
    slopes: list[Array]

    def scores(self, positions: Array, dense: Sequence[Array]) -> Array:
        """``(rows, outputs)``."""
        scores = np.tile(self.intercept, (len(positions), 1))
        add = _add_tables if scores.shape[1] == 1 else _add_wide_tables

        def fill(rows: slice) -> None:
            add(positions[rows], self.starts, self.values, scores[rows])
            for surface in self.surfaces:
                surface.add_to(scores[rows], positions[rows])
            for features, slopes in zip(dense, self.slopes, strict=True):
                scores[rows] += features[rows] @ slopes.astype(features.dtype)

        list(parallel_map(fill, blocks(len(positions), _TASK_ROWS)))
        return scores

    def mapped(self, matrix: Array, shift: Array) -> "Lookup":
        """The function whose scores are these times ``matrix``, plus ``shift``."""
        return Lookup(
            self.intercept @ matrix + shift,
            self.starts,
            self.values @ matrix,
            [Surface(s.columns, s.left, matrix.T @ s.right) for s in self.surfaces],
            [slopes @ matrix for slopes in self.slopes],
        )

    def histograms(
        self, positions: Array, dense: Sequence[Array], residual: Array
    ) -> tuple[Array, Array, tuple[Array, ...], tuple[Array, ...]]:
        """The gradient of Σ residual · scores by the intercept, values, rights and slopes."""
        rights = tuple(np.zeros(surface.right.shape) for surface in self.surfaces)
        for surface, right in zip(self.surfaces, rights, strict=True):
            _count_surface(positions, *surface.columns, surface.left, residual, right)
        slopes = tuple((part.T @ residual.astype(part.dtype)).astype(float) for part in dense)
        return residual.sum(axis=0), histogram(positions, self.starts, residual), rights, slopes


def interpolate(table: Array, positions: Array) -> Array:
    """The rows of a ``(states, width)`` table at one column's positions."""
    state = positions.astype(np.intp)
    low, high = table[state], table[np.minimum(state + 1, len(table) - 1)]
    return low + (positions - state)[:, None] * (high - low)


def histogram(positions: Array, starts: Array, amounts: Array) -> Array:
    """The totals of ``(rows, outputs)`` amounts at every column's states."""
    totals = np.zeros((int(starts[-1]) + 1, amounts.shape[1]))
    count = _count_tables if amounts.shape[1] == 1 else _count_wide_tables
    count(positions, starts, np.ascontiguousarray(amounts, dtype=float), totals)
    return totals


# Indices are unsigned throughout, which spares numba its test for negative ones.
_ONE, _TWO, _THREE = map(np.uint32, (1, 2, 3))


@compiled
def _read(positions: Array, columns: Array, offsets: Array, values: Array, result: Array) -> None:
    for i in range(len(positions)):
        for j in range(len(columns)):
            position = positions[i, columns[j]]
            state = np.uint32(max(position, np.float32(0)))
            at = offsets[j] + state
            value = values[at] + (position - np.float32(state)) * (values[at + _ONE] - values[at])
            result[i, j] = value * (position >= 0)


@compiled
def _add_tables(positions: Array, starts: Array, values: Array, scores: Array) -> None:
    flat = values.ravel()
    for i in range(len(positions)):
        total = 0.0
        for q in range(positions.shape[1]):
            state = np.uint32(positions[i, q])
            at, part = starts[q] + state, positions[i, q] - np.float32(state)
            total += flat[at] + part * (flat[at + _ONE] - flat[at])
        scores[i, 0] += total


@compiled
def _count_tables(positions: Array, starts: Array, amounts: Array, totals: Array) -> None:
    flat = totals.ravel()
    for i in range(len(positions)):
        amount = amounts[i, 0]
        for q in range(positions.shape[1]):
            state = np.uint32(positions[i, q])
            at, part = starts[q] + state, positions[i, q] - np.float32(state)
            flat[at] += amount - part * amount
            flat[at + _ONE] += part * amount


# With several outputs the tables overflow the cache, so these two take one column at a time.
@compiled
def _add_wide_tables(positions: Array, starts: Array, values: Array, scores: Array) -> None:
    for first in range(0, len(positions), _BLOCK_ROWS):
        block, sums = positions[first : first + _BLOCK_ROWS], scores[first : first + _BLOCK_ROWS]
        for q in range(block.shape[1]):
            for i in range(len(block)):
                state = np.uint32(block[i, q])
                at, part = starts[q] + state, block[i, q] - np.float32(state)
                for k in range(sums.shape[1]):
                    sums[i, k] += values[at, k] + part * (values[at + _ONE, k] - values[at, k])


@compiled
def _count_wide_tables(positions: Array, starts: Array, amounts: Array, totals: Array) -> None:
    for first in range(0, len(positions), _BLOCK_ROWS):
        block, given = positions[first : first + _BLOCK_ROWS], amounts[first : first + _BLOCK_ROWS]
        for q in range(block.shape[1]):
            for i in range(len(block)):
                state = np.uint32(block[i, q])
                at, part = starts[q] + state, block[i, q] - np.float32(state)
                for k in range(given.shape[1]):
                    amount = given[i, k]
                    totals[at, k] += amount - part * amount
                    totals[at + _ONE, k] += part * amount


@compiled
def _four(table: Array, low: Any, stride: Any, part: Any) -> tuple[float, float, float, float]:
    """Four neighbouring functions of a flat table, whose next state lies ``stride`` further on."""
    high = low + stride
    return (
        table[low] + part * (table[high] - table[low]),
        table[low + _ONE] + part * (table[high + _ONE] - table[low + _ONE]),
        table[low + _TWO] + part * (table[high + _TWO] - table[low + _TWO]),
        table[low + _THREE] + part * (table[high + _THREE] - table[low + _THREE]),
    )


@compiled
def _add_surface(
    positions: Array, first: int, second: int, left: Array, right: Array, scores: Array
) -> None:
    outputs, rank = np.uint64(right.shape[1]), np.uint64(right.shape[2])
    lefts, rights = left.ravel(), right.ravel()
    for k in range(outputs):
        for r in range(np.uint64(0), rank, np.uint64(RANK_STEP)):
            for i in range(len(positions)):
                a, b = np.uint32(positions[i, first]), np.uint32(positions[i, second])
                s, t = positions[i, first] - np.float32(a), positions[i, second] - np.float32(b)
                x = _four(lefts, a * rank + r, rank, s)
                z = _four(rights, (b * outputs + k) * rank + r, outputs * rank, t)
                scores[i, k] += x[0] * z[0] + x[1] * z[1] + x[2] * z[2] + x[3] * z[3]


@compiled
def _count_surface(
    positions: Array, first: int, second: int, left: Array, amounts: Array, totals: Array
) -> None:
    outputs, rank = np.uint64(totals.shape[1]), np.uint64(totals.shape[2])
    lefts, flat = left.ravel(), totals.ravel()
    for k in range(outputs):
        for r in range(np.uint64(0), rank, np.uint64(RANK_STEP)):
            for i in range(len(positions)):
                a, b = np.uint32(positions[i, first]), np.uint32(positions[i, second])
                s, t = positions[i, first] - np.float32(a), positions[i, second] - np.float32(b)
                x = _four(lefts, a * rank + r, rank, s)
                at, upper = (b * outputs + k) * rank + r, t * amounts[i, k]
                for to, amount in ((at, amounts[i, k] - upper), (at + outputs * rank, upper)):
                    flat[to] += amount * x[0]
                    flat[to + _ONE] += amount * x[1]
                    flat[to + _TWO] += amount * x[2]
                    flat[to + _THREE] += amount * x[3]
