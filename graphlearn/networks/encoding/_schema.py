"""A network's fitted classes and relations, and records encoded by them."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from graphlearn.core import Array, blocks, cached_property, listing, nearest, stored
from graphlearn.features import Encoder, SideBySide
from graphlearn.networks.encoding._domain import Domain
from graphlearn.networks.encoding._related import RelatedEvidence, RelatedTable
from graphlearn.records import Chunks, Column, Table, as_table, check_width, object_array, to_cells
from graphlearn.relations import ObjectClass, Relating, check_names

Members = tuple[int, ...]

# A block of records holds about this many features.
_BLOCK_CELLS = 2**21


class _Taken(Sequence[Column]):
    """Some rows of each column. A wide table has many, so each is taken when it is first read."""

    def __init__(self, columns: Sequence[Column], rows: Array | slice) -> None:
        self._count, self._column = len(columns), cache(lambda index: columns[index].take(rows))

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._column(index)


@dataclass
class FeatureBatch:
    """Records as the features of all their classes.

    Attributes
    ----------
    features : (n, D)
        Zero for a class that a record lacks.
    observed : (n, classes) of bool
    bounds : (classes + 1,)
        Where each class's features start.
    columns : sequence of Column
        The objects themselves.
    is_known : (n,) of bool, or None
        Whether each record is of a subject that training showed, if records have subjects.
    related : RelatedEvidence or None
        What other records say of these, if they are related.
    """

    features: Array
    observed: Array
    bounds: Array
    columns: Sequence[Column]
    is_known: Array | None = None
    related: RelatedEvidence | None = None

    def __len__(self) -> int:
        return len(self.observed)

    def block(self, index: int) -> Array:
        return self.features[:, self.bounds[index] : self.bounds[index + 1]]

    def take(self, rows: Array | slice) -> "FeatureBatch":
        columns = _Taken(self.columns, rows)
        is_known = None if self.is_known is None else self.is_known[rows]
        related = self.related and self.related.take(rows)
        return FeatureBatch(
            self.features[rows], self.observed[rows], self.bounds, columns, is_known, related
        )

    def showing(self, shown: Array) -> "FeatureBatch":
        """The batch with only the classes of a mask, which is by class or by record and class."""
        observed = self.observed & shown
        features = self.features * np.repeat(observed, np.diff(self.bounds), axis=1)
        return replace(self, features=features, observed=observed)


@stored("classes")
@dataclass
class Schema:
    """A network's classes, which are known by their positions.

    Attributes
    ----------
    encoders : list of Encoder
    domains : list of Domain
    relations : list of tuple of int
    hyperedges : dict
        From the names of a hyperedge's members to its own name.
    array_width : int or None
        The number of columns, if training had no headers.
    unused : tuple
        The training columns that no class reads, such as ids.
    relating : tuple of Relating
        The nodes that relate the records.
    """

    encoders: list[Encoder]
    domains: list[Domain]
    relations: list[Members]
    hyperedges: dict[tuple[Hashable, ...], Hashable]
    array_width: int | None
    unused: tuple[Hashable, ...] = ()
    relating: tuple[Relating, ...] = ()

    @cached_property
    def names(self) -> list[Hashable]:
        return [encoder.source.name for encoder in self.encoders]

    @cached_property
    def columns(self) -> list[Hashable]:
        return list(dict.fromkeys(c for encoder in self.encoders for c in encoder.source.columns))

    @cached_property
    def _side_by_side(self) -> SideBySide:
        return SideBySide(self.encoders)

    @property
    def bounds(self) -> Array:
        return self._side_by_side.bounds

    def named(self, members: Members) -> tuple[Hashable, ...]:
        return tuple(self.names[member] for member in members)

    def of_kind(self, kind: str) -> list[int]:
        """The classes that relate the records as a "group", or as the "time"."""
        return [self.names.index(node.name) for node in self.relating if node.kind == kind]

    def is_identifier(self, index: int) -> bool:
        """Whether a label's levels never repeat, so that it has no features and no valid fill."""
        return len(self.domains[index].values) > 1 and not self.encoders[index].width

    def index(self, target: Hashable) -> int:
        """The position of the class that a question is about."""
        if isinstance(target, Hashable) and target in self.names:
            index = self.names.index(target)
            if not self.domains[index].held:
                raise ValueError(f"class {target!r} was wholly missing in training. Fit with some.")
            return index
        for encoder in self.encoders:
            if isinstance(target, Hashable) and target in encoder.source.columns:
                raise ValueError(
                    f"target {target!r} is a column of the class {encoder.source.name!r}. "
                    "Ask for that class."
                )
        raise ValueError(f"target {target!r} is not a class. {nearest(target, self.names)}")

    def apart_from(self, target: int) -> Array:
        """Which classes share no column with the target, and so cannot give it away."""
        own = set(self.encoders[target].source.columns)
        return np.array([own.isdisjoint(encoder.source.columns) for encoder in self.encoders])

    def read(self, table: Table) -> list[Column]:
        """Every class's objects in some records."""
        return [encoder.source.read(table) for encoder in self.encoders]

    def widened(self, table: Table) -> "Schema":
        """The schema with the ranges of its numbers stretched to those of some records."""
        domains = [
            domain + Domain.of(encoder.source, encoder.source.read(table))
            if len(domain.low)
            else domain
            for encoder, domain in zip(self.encoders, self.domains, strict=True)
        ]
        return replace(self, domains=domains)

    def table(self, X: Any, target: int | None = None) -> Table:
        """Records to answer for. Columns go by name, so a wholesale mismatch is a mistake."""
        table = as_table(X)
        check_array_width(table, self.array_width)
        asked = () if target is None else self.encoders[target].source.columns
        read = dict.fromkeys([*self.columns, *(c for node in self.relating for c in node.columns)])
        check_names([c for c in read if c not in asked], table, asked + self.unused)
        if set(table.names) - set(self.unused) and read.keys().isdisjoint(table.names):
            remedy = "Rename its own, or for empty records add one of these with None."
            if table.naming == "position" or self.array_width is not None:
                remedy = "Pass the kind of container that fit had."
            raise ValueError(
                f"X has none of the network's columns, which are {listing(self.columns)}. {remedy}"
            )
        return table

    def blocks(self, table: Table, shown: Array | None = None) -> list[Table]:
        """The table in blocks of bounded size, with the columns of the ``shown`` classes typed."""
        for index, encoder in enumerate(self.encoders):
            if encoder.source.seen and (shown is None or shown[index]):
                table.prepare(encoder.source.columns)
        size = int(np.clip(_BLOCK_CELLS // max(self.bounds[-1], 1), 256, 8192))
        return [table] if len(table) <= size else list(map(table.take, blocks(len(table), size)))

    def encode(self, table: Table, shown: Array | None = None) -> FeatureBatch:
        """Features of the ``shown`` classes; the columns of the others are not even read."""
        columns = [
            encoder.source.read(table)
            if shown is None or shown[index]
            else Column.empty(encoder.source.name, table.rows)
            for index, encoder in enumerate(self.encoders)
        ]
        batch = self.encode_columns(columns)
        batch.related = table.related if isinstance(table, RelatedTable) else None
        return batch

    def encode_columns(self, columns: list[Column]) -> FeatureBatch:
        features, observed = self._side_by_side.encode(columns)
        # A class without features, such as a constant, tells nothing by being there.
        observed &= self.bounds[1:] > self.bounds[:-1]
        return FeatureBatch(features, observed, self.bounds, columns)

    def rare_levels(self, batch: FeatureBatch, count: int) -> Array:
        """``(n, classes)``: where a record holds a level that was seen at most ``count`` times."""
        rare = np.zeros(batch.observed.shape, dtype=bool)
        for index, domain in enumerate(self.domains):
            if len(domain.values) and self.encoders[index].width:
                column = batch.columns[index]
                seen = np.append(domain.counts, 0)[column.index_in(domain.values)]
                rare[:, index] = column.observed & (seen <= count)
        return rare

    def level_column(self, index: int) -> Column:
        """A label's sorted levels as a column."""
        return column_of_levels(self.encoders[index].source, self.domains[index])

    def typed(self, index: int, values: Array) -> Array:
        """Values of a class in the type that they had in training."""
        source = self.encoders[index].source
        if source.kind == "vector" or values.ndim > 1:
            return values
        typed = to_cells(values, source.dtypes[0])
        return typed if source.kind in ("label", "number") else object_array(typed.tolist())


def check_array_width(records: Table | Chunks, width: int | None) -> None:
    if records.naming == "position" and width is not None:
        check_width(len(records.names), width, "the network")


def column_of_levels(source: ObjectClass, domain: Domain) -> Column:
    rows = range(len(domain.levels))
    return source.accept(Column(source.name, "category", domain.levels, np.array(rows), rows))


def observers(observed: Array, relations: Sequence[Collection[int]]) -> Iterator[Array]:
    """For each relation, the mask of the records that hold all its classes."""
    by_class = np.ascontiguousarray(observed.T)
    return (np.logical_and.reduce(by_class[list(members)]) for members in relations)
