"""A design matrix that is never written out: groups of features, most of them tabulated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.additive.gam.smoother._lookup import (
    RANK_STEP,
    Coordinates,
    Lookup,
    Surface,
    histogram,
)
from graphlearn.additive.gam.smoother._mixtures import Mixtures
from graphlearn.additive.gam.smoother._surface_lifts import surface_lifts
from graphlearn.core import Array, blocks, cached_property, parallel_map

# A thread writes out this many features at a time, which stay in its cache.
_TASK_CELLS = 2**18


@dataclass
class TrainingRows:
    """A block of training rows.

    Attributes
    ----------
    positions : (n, columns)
    dense : tuple of (n, width)
    target : (n, outputs)
    weight : (n,)
    offset : (n, outputs) or None
        A fixed part of the score.
    mixtures : Mixtures or None
        Under a log link, the states whose lifts are a part of the score.
    lifts : (n, 1) or None
        What those states add through the surfaces. It is fixed during a fit, as the offset is.
    """

    positions: Array
    dense: tuple[Array, ...]
    target: Array
    weight: Array
    offset: Array | None = None
    mixtures: Mixtures | None = None
    lifts: Array | None = None

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: slice | Array) -> "TrainingRows":
        return replace(
            self,
            positions=self.positions[rows],
            dense=tuple(part[rows] for part in self.dense),
            target=self.target[rows],
            weight=self.weight[rows],
            offset=None if self.offset is None else self.offset[rows],
            lifts=None if self.lifts is None else self.lifts[rows],
        )

    def lifted(self, lookup: Lookup) -> "TrainingRows":
        """The rows with the ``lifts`` of a lookup's surfaces; these very rows if they have none."""
        if self.mixtures is None:
            return self
        lifts = surface_lifts(lookup, self.mixtures, self.positions)[:, None]
        return replace(self, lifts=lifts) if lifts.any() or self.lifts is not None else self

    def scores(self, lookup: Lookup) -> Array:
        scores = lookup.scores(self.positions, self.dense)
        if self.mixtures is not None:
            scores += self.mixtures.scores(lookup, self.positions)
        if self.lifts is not None:
            scores += self.lifts
        return scores if self.offset is None else scores + self.offset

    def histograms(self, lookup: Lookup, residual: Array) -> tuple[Any, ...]:
        """`Lookup.histograms` of these rows' `scores`."""
        intercept, values, *others = lookup.histograms(self.positions, self.dense, residual)
        if self.mixtures is not None:
            values += self.mixtures.gradient(lookup, self.positions, residual)
        return intercept, values, *others


@dataclass
class Tabulated:
    """Features of one column, as a ``(states, features)`` table and then a sparse ``tail``.

    The tail is for the many levels that few rows hold. Of their Hessian only the diagonal is used.
    """

    kind: str
    column: int
    table: Array
    tail: Any = None

    @property
    def width(self) -> int:
        return self.table.shape[1] + (0 if self.tail is None else self.tail.shape[1])


@dataclass
class TensorProduct:
    """All products of two columns' tabulated features."""

    kind: str
    columns: tuple[int, int]
    left: Array
    right: Array

    @property
    def width(self) -> int:
        return self.left.shape[1] * self.right.shape[1]


@dataclass
class Dense:
    """The features in the next of the rows' dense arrays."""

    kind: str
    width: int


Group = Tabulated | TensorProduct | Dense


class DesignMatrix:
    """Weight 0 is the intercept and the groups follow, so adding a group moves no weight.

    The weights outside the tails are the ``head``.
    """

    def __init__(self, starts: Array, groups: Sequence[Group]) -> None:
        self.starts, self.groups = starts, list(groups)
        self.bounds = np.cumsum([1, *(group.width for group in groups)])
        self.size = int(self.bounds[-1])
        spans = list(zip(groups, map(slice, self.bounds, self.bounds[1:]), strict=True))
        self._products = [(g, span) for g, span in spans if isinstance(g, TensorProduct)]
        self._dense = [span for g, span in spans if isinstance(g, Dense)]
        tabled = [(g, span) for g, span in spans if isinstance(g, Tabulated)]
        self._tables = Coordinates.of([(g.column, g.table) for g, _ in tabled])
        self._factors = [
            [Coordinates.of([side]) for side in zip(g.columns, (g.left, g.right), strict=True)]
            for g, _ in self._products
        ]

        heads = [slice(span.start, span.start + g.table.shape[1]) for g, span in tabled]
        tails = [slice(span.start + g.table.shape[1], span.stop) for g, span in tabled]
        self.head = _indices([slice(0, 1), *heads, *(s for _, s in self._products), *self._dense])
        self.tail = _indices(tails)
        self._tabled = np.append(_indices(heads), self.tail)
        offsets = self._tables.offsets.astype(np.int64)
        shifts = np.repeat(starts[self._tables.columns] - offsets[:-1], np.diff(offsets))
        states = int(starts[-1]) + 1
        parts = [
            scipy.sparse.csc_array(
                (self._tables.values[:-1], np.arange(offsets[-1]) + shifts, offsets),
                shape=(states, len(offsets) - 1),
            )
        ]
        for g in (g for g, _ in tabled if g.tail is not None):
            entries = (g.tail.data, g.tail.indices + int(starts[g.column]), g.tail.indptr)
            parts.append(scipy.sparse.csc_array(entries, shape=(states, g.tail.shape[1])))
        self._basis = scipy.sparse.hstack(parts, format="csc") if len(parts) > 1 else parts[0]
        self._transposed = self._basis.T

    def lookup(self, weights: Array) -> Lookup:
        """The function that ``(size, outputs)`` weights stand for."""
        surfaces = []
        for group, span in self._products:
            square = weights[span].reshape(group.left.shape[1], group.right.shape[1], -1)
            right = np.tensordot(group.right, square.transpose(1, 2, 0), 1)
            surfaces.append(Surface(group.columns, _padded(group.left), _padded(right)))
        values = self._basis @ weights[self._tabled]
        return Lookup(weights[0], self.starts, values, surfaces, [weights[s] for s in self._dense])

    def gradient(self, histograms: tuple[Any, ...]) -> Array:
        """`Lookup.histograms` as a gradient by the weights."""
        intercept, values, rights, slopes = histograms
        gradient = np.empty((self.size, len(intercept)))
        gradient[0], gradient[self._tabled] = intercept, self._transposed @ values
        for (group, span), right in zip(self._products, rights, strict=True):
            square = np.tensordot(group.right.T, right[:-1, :, : group.left.shape[1]], 1)
            gradient[span] = square.transpose(2, 0, 1).reshape(group.width, -1)
        for span, part in zip(self._dense, slopes, strict=True):
            gradient[span] = part
        return gradient

    def matrix(self, rows: TrainingRows) -> Array:
        """The head's features written out, in single precision."""
        matrix = np.empty((len(rows), len(self.head)), np.float32)
        parts = blocks(len(rows), _TASK_CELLS // len(self.head))
        list(parallel_map(lambda part: self._write(rows.take(part), matrix[part]), parts))
        return matrix

    def _write(self, rows: TrainingRows, matrix: Array) -> None:
        parts = [np.ones((len(rows), 1), np.float32), self._tables(rows.positions, np.float32)]
        for factors in self._factors:
            left, right = (factor(rows.positions, np.float32) for factor in factors)
            products = np.einsum("ia,ib->iab", left, right)
            parts.append(products.reshape(len(rows), left.shape[1] * right.shape[1]))
        np.concatenate([*parts, *rows.dense], axis=1, out=matrix)

    def diagonal(self, positions: Array, curvature: Array) -> Array:
        """Σ curvature · feature² for each tabulated feature, or a little more; zero for others."""
        diagonal = np.zeros(self.size)
        totals = histogram(positions, self.starts, curvature[:, None])[:, 0]
        diagonal[self._tabled] = self._squares.T @ totals
        return diagonal

    def leverage(self, positions: Array, variances: Array) -> Array:
        """Σ variance · feature² over the tabulated features, for each row."""
        values = self._squares @ variances[self._tabled, None]
        return Lookup(np.zeros(1), self.starts, values, [], []).scores(positions, ())[:, 0]

    @cached_property
    def _squares(self) -> Any:
        return self._basis.power(2)


def _indices(spans: Sequence[slice]) -> Array:
    return np.concatenate([np.zeros(0, int), *(np.arange(s.start, s.stop) for s in spans)])


def _padded(table: Array) -> Array:
    """A surface's table with its spare row, and with zeros up to a whole rank."""
    rank = table.shape[-1]
    padded = np.zeros((len(table) + 1, *table.shape[1:-1], rank + -rank % RANK_STEP))
    padded[:-1, ..., :rank] = table
    return padded
