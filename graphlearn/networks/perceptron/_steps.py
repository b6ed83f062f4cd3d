"""The perceptron's pass over a block of records: from columns to look-up tables to steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.features import Encoder, blaming
from graphlearn.networks.encoding._schema import Members
from graphlearn.networks.margin._operators import TensorOperator, weighted_tensor
from graphlearn.networks.perceptron._running_features import with_constant
from graphlearn.records import Column
from graphlearn.solvers.margin import UNOBSERVED, Rates, take_steps


@dataclass
class CodedFeatures:
    """Row i has the raw features ``table[codes[i]]``, as [1, φ]; a code past the table is a gap."""

    table: Array
    codes: Array

    @classmethod
    def of(cls, encoder: Encoder, column: Column) -> "CodedFeatures":
        objects, codes = encoder.distinct(column)
        with blaming(encoder.source):
            table = with_constant(encoder.map(objects))
        return cls(table, np.where(codes < 0, len(table), codes).astype(np.int32))

    def take(self, rows: Array) -> "CodedFeatures":
        return CodedFeatures(self.table, self.codes.take(rows))

    def moments(self) -> Array:
        counts = np.bincount(self.codes, minlength=len(self.table) + 1)[:-1]
        return np.asarray(self.table.T * counts @ self.table)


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


class _Relation:
    """One relation's cells in the solver's arrays: one a record, or one a pair of codes."""

    def __init__(
        self, total: Array, parts: list[CodedFeatures], whitenings: list[Array], by_pair: bool
    ):
        self.total, self.parts, self.by_pair = total, parts, by_pair
        self.metrics = [white @ white.T for white in whitenings]
        self.tables = [
            np.ascontiguousarray(part.table[:, :size])
            for part, size in zip(parts, total.shape, strict=True)
        ]
        self.shape = [len(part.table) + 1 for part in parts]
        if by_pair:
            self.duals = [t @ metric for t, metric in zip(self.tables, self.metrics, strict=True)]

    def score(self, run: slice, factor: float, cells: Array) -> None:
        """Write Ψ for a run of records, with W = ``factor`` × V."""
        if self.by_pair:
            first, second = self.duals
            cells.reshape(self.shape)[:-1, :-1] = first @ (factor * self.total) @ second.T
            return
        held = np.all([part.codes[run] < len(part.table) for part in self.parts], axis=0)
        self.rows = run.start + np.flatnonzero(held)
        self.factors = [
            table.take(part.codes.take(self.rows), axis=0)
            for table, part in zip(self.tables, self.parts, strict=True)
        ]
        vote = TensorOperator(along(factor * self.total, self.metrics)).vote(0, self.factors[1:])
        cells[self.rows] = np.einsum("ij,ij->i", vote, self.factors[0])

    def absorb(self, cells: Array) -> None:
        """Add the run's weights to V."""
        if self.by_pair:
            self.total += self.tables[0].T @ cells.reshape(self.shape)[:-1, :-1] @ self.tables[1]
            cells[:] = 0.0
        else:
            self.total += weighted_tensor(cells[self.rows], self.factors)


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
        cells = (len(parts[0].table) + 1) * (len(parts[1].table) + 1)
        by_pair = len(members) == 2 and cells <= max(n // 8, 1024)
        views.append(_Relation(total, parts, leading(whitenings, members, total.shape), by_pair))
        first, stride, second = (
            (members[0], len(parts[1].table) + 1, members[1])
            if by_pair
            else (classes, 1, classes + 1)
        )
        pairs.append([first, stride, second, ends[-1]])
        ends.append(ends[-1] + (cells if by_pair else n))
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
            view.absorb(weights[span])
        first = last
