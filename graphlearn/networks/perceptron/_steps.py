"""The perceptron's pass over a block of records: from columns to look-up tables to steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse
from numpy.linalg import multi_dot

from graphlearn.core import Array, cached_property
from graphlearn.features import Encoder, blaming, has_sparse_features, sparse_features
from graphlearn.features.vector_bins import rough_features
from graphlearn.networks.encoding import Members
from graphlearn.networks.margin._operators import TensorOperator, weighted_tensor
from graphlearn.networks.margin.solver import (
    UNOBSERVED,
    Rates,
    score_by_level,
    sum_by_level,
    take_steps,
)
from graphlearn.networks.perceptron._running_features import with_constant
from graphlearn.records import Column


@dataclass
class CodedFeatures:
    """Row i has the raw features ``table[codes[i]]``, as [1, φ]; a code past the table is a gap.

    The table is ``values``, times any ``projection``. Beside a label it is never multiplied out.
    """

    values: Array
    codes: Array
    projection: Array | None = field(default=None, kw_only=True)

    @cached_property
    def table(self) -> Array:
        if self.projection is None:
            return self.values
        return np.asarray(self.values @ self.projection.astype(self.values.dtype))

    @classmethod
    def of(cls, encoder: Encoder, column: Column, *, rough: bool = False) -> "CodedFeatures":
        if has_sparse_features(encoder) and column.observed.any():
            return CodedWords.of(encoder, column)
        objects, codes = encoder.distinct(column)
        codes = np.where(codes < 0, len(objects), codes).astype(np.int32)
        if rough and (factors := rough_features(encoder, objects)):
            return cls(factors[0], codes, projection=factors[1])
        with blaming(encoder.source):
            return cls(with_constant(encoder.map(objects)), codes)

    def take(self, rows: Array) -> "CodedFeatures":
        return CodedFeatures(self.values, self.codes.take(rows), projection=self.projection)

    def moments(self) -> Array:
        counts = np.bincount(self.codes, minlength=len(self.table) + 1)[:-1]
        return np.asarray(self.table.T * counts @ self.table)


@dataclass
class CodedWords(CodedFeatures):
    """The table's objects also as ``sparse`` rows, whose columns are the sorted ``keys``."""

    sparse: Any
    keys: Array

    @classmethod
    def of(cls, encoder: Encoder, column: Column, *, rough: bool = False) -> "CodedWords":
        # An object whose words are all new is not missing: the stream learns them.
        objects, codes = column.distinct()
        with blaming(encoder.source):
            counts = sparse_features(encoder.source.kernel, objects)
        keys, places = np.unique(counts.keys, return_inverse=True)
        starts = np.searchsorted(counts.owners, np.arange(counts.n + 1))
        sparse = scipy.sparse.csr_array((counts.values, places, starts), (counts.n, len(keys)))
        codes = np.where(codes < 0, counts.n, codes).astype(np.int32)
        return cls(with_constant(counts.sketch(encoder.width)), codes, sparse, keys)


def along(tensor: Array, matrices: Sequence[Array]) -> Array:
    """The tensor with each axis mapped through its matrix."""
    if len(matrices) == 2:
        return np.asarray(matrices[0].T @ tensor @ matrices[1])
    for matrix in matrices:
        tensor = np.tensordot(tensor, matrix, axes=(0, 0))
    return tensor


def leading(whitenings: Sequence[Array], members: Members, shape: Sequence[int]) -> list[Array]:
    """Each member's whitening, cut to the raw features that a relation's sum holds."""
    return [whitenings[m][:size, : size - 1] for m, size in zip(members, shape, strict=True)]


class _ByRecord:
    """One relation's cells in the solver's arrays, one for each record."""

    def __init__(self, total: Array, parts: list[CodedFeatures], whitenings: list[Array]):
        self.total, self.parts = total, parts
        self.metrics = [white @ white.T for white in whitenings]

    @cached_property
    def tables(self) -> list[Array]:
        sizes = zip(self.parts, self.total.shape, strict=True)
        return [np.ascontiguousarray(part.table[:, :size]) for part, size in sizes]

    def score(self, run: slice, factor: float, cells: Array) -> None:
        """Write Ψ for a run of records, with W = ``factor`` × V."""
        held = np.all([part.codes[run] < len(part.table) for part in self.parts], axis=0)
        self.rows = run.start + np.flatnonzero(held)
        self.factors = [
            table.take(part.codes.take(self.rows), axis=0)
            for table, part in zip(self.tables, self.parts, strict=True)
        ]
        vote = TensorOperator(along(factor * self.total, self.metrics)).vote(0, self.factors[1:])
        cells[self.rows] = np.einsum("ij,ij->i", vote, self.factors[0])

    def absorb(self, run: slice, cells: Array) -> None:
        """Add the run's weights to V."""
        self.total += weighted_tensor(cells[self.rows], self.factors)


class _ByLevel(_ByRecord):
    """The same for two classes, of which the first has few levels: each level votes once a run."""

    def __init__(self, total: Array, parts: list[CodedFeatures], whitenings: list[Array]):
        super().__init__(total, parts, whitenings)
        self.levels, self.values = parts[0].table, parts[1].values
        self.projection = parts[1].projection

    def score(self, run: slice, factor: float, cells: Array) -> None:
        votes = self.levels @ along(factor * self.total, self.metrics)
        votes = votes if self.projection is None else votes @ self.projection.T
        levels, codes = (part.codes[run] for part in self.parts)
        score_by_level(votes, levels, self.values, codes, cells[run])

    def absorb(self, run: slice, cells: Array) -> None:
        sums = np.zeros((len(self.levels), self.values.shape[1]))
        levels, codes = (part.codes[run] for part in self.parts)
        sum_by_level(sums, levels, self.values, codes, cells[run])
        self.total += self.levels.T @ (sums if self.projection is None else sums @ self.projection)


class _ByPair(_ByRecord):
    """Two classes that both have few levels or bins: a cell for each pair of their codes."""

    def __init__(self, total: Array, parts: list[CodedFeatures], whitenings: list[Array]):
        super().__init__(total, parts, whitenings)
        self.shape = [len(part.table) + 1 for part in parts]

    def score(self, run: slice, factor: float, cells: Array) -> None:
        (first, second), weights = self.tables, along(factor * self.total, self.metrics)
        cells.reshape(self.shape)[:-1, :-1] = multi_dot([first, weights, second.T])

    def absorb(self, run: slice, cells: Array) -> None:
        first, second = self.tables
        self.total += multi_dot([first.T, cells.reshape(self.shape)[:-1, :-1], second])
        cells[:] = 0.0


def _view(total: Array, parts: list[CodedFeatures], whitenings: list[Array], run: int) -> _ByRecord:
    """A relation's quickest form for runs of that length. It changes ``total`` in place."""
    n, sizes = len(parts[0].codes), [len(part.values) + 1 for part in parts]
    if len(parts) == 2 and sizes[0] * sizes[1] <= max(n // 8, run, 1024):
        return _ByPair(total, parts, whitenings)
    if len(parts) > 2 or min(sizes) > n // 64:
        return _ByRecord(total, parts, whitenings)
    if sizes[0] > sizes[1]:
        return _ByLevel(total.T, parts[::-1], whitenings[::-1])
    return _ByLevel(total, parts, whitenings)


def learn_block(
    coded: list[CodedFeatures],
    whitenings: list[Array],
    relations: list[Members],
    sums: list[Array],
    slack: Array,
    steps: int,
    rates: Rates,
    run_length: Callable[[int], int],
) -> None:
    """Step through a block's records, changing ``sums`` and ``slack`` in place."""
    if not relations:
        return
    n, classes = len(coded[0].codes), len(coded)
    codes = np.stack(
        [*(part.codes for part in coded), np.arange(n), np.zeros(n)],
        dtype=np.int32,
        casting="unsafe",
    )
    views, pairs, ends = [], [], [0]
    for members, total in zip(relations, sums, strict=True):
        parts = [coded[member] for member in members]
        own = leading(whitenings, members, total.shape)
        views.append(view := _view(total, parts, own, min(run_length(steps), n)))
        if isinstance(view, _ByPair):
            pairs.append([members[0], view.shape[1], members[1], ends[-1]])
            ends.append(ends[-1] + view.shape[0] * view.shape[1])
        else:
            pairs.append([classes, 1, classes + 1, ends[-1]])
            ends.append(ends[-1] + n)
    scores, weights = np.full(ends[-1], UNOBSERVED), np.zeros(ends[-1])
    spans, layout, first = list(map(slice, ends, ends[1:])), np.array(pairs), 0
    while first < n:
        done = steps + first
        last = min(n, first + run_length(done))
        for view, span in zip(views, spans, strict=True):
            view.score(slice(first, last), rates.gain / max(done, 1), scores[span])
        take_steps(
            codes, layout, scores, weights, slack, first, last, done, rates.temperature, rates.share
        )
        for view, span in zip(views, spans, strict=True):
            view.absorb(slice(first, last), weights[span])
        first = last
