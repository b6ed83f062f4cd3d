"""The rules that every training record obeyed, which fills and draws then obey too."""

import numbers
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial

import numpy as np

from graphlearn.core import Array, stored
from graphlearn.networks.beliefs._target import SampledModel
from graphlearn.networks.encoding._schema import Schema
from graphlearn.networks.filling._hierarchies import Hierarchy
from graphlearn.networks.filling._orders import Orders
from graphlearn.networks.filling._sums import Sums, find_sums
from graphlearn.networks.questions._rules import Rules
from graphlearn.records import Column, Fills, Table, as_column, to_cells

# The columns of a wider vector are measurements, and searching them would take long.
_WIDEST_VECTOR = 128

# From a label's class and some rows to the probabilities of its levels, ``(rows, levels)``.
Expected = Callable[[int, Array], Array]


@stored("constraints")
@dataclass
class Constraints:
    """Exact rules between the plain columns of a network.

    They work on *cells*: a matrix with a column for each place, and labels as codes.

    Attributes
    ----------
    places : list of (int, int)
        A class, and one of its columns.
    hierarchies : list of Hierarchy
        The finest label first.
    sums : list of Sums
    orders : Orders
    """

    places: list[tuple[int, int]]
    hierarchies: list[Hierarchy]
    sums: list[Sums]
    orders: Orders

    @classmethod
    def fit(cls, network: SampledModel) -> "Constraints":
        schema, places = network.schema, _places(network.schema)
        cells = np.zeros((len(network.sample[0]), len(places)))
        for place, (index, at) in enumerate(places):
            cells[:, place] = _coded(schema, index, at, network.sample[index])
        levels = [schema.domains[index].levels for index, _ in places]
        sizes = np.array(list(map(len, levels)), dtype=int)
        labels = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
        hierarchies = (Hierarchy.find(cells, label, sizes[label]) for label in labels)
        return cls(
            places,
            [hierarchy for hierarchy in hierarchies if len(hierarchy.settled)],
            find_sums(cells, np.flatnonzero(list(map(_can_be_added, levels)))),
            Orders.find(cells, np.flatnonzero(sizes == 0)),
        )

    def apply(
        self,
        table: Table,
        fills: Fills,
        rules: Rules,
        *,
        expected: Expected | None = None,
        rng: np.random.Generator | None = None,
    ) -> Fills:
        """The fills of some records, changed as little as the constraints and the bounds need.

        What is ``expected`` chooses between changes. Without it the commonest level wins, or with
        ``rng``, for drawn records, one that is drawn.
        """
        used = [self.orders.columns, *(sums.columns for sums in self.sums)]
        used += [[hierarchy.label, *hierarchy.settled] for hierarchy in self.hierarchies]
        if not len(places := np.unique(np.concatenate(used)).astype(int)):
            return fills
        records = _Records(self.places, places, table, fills, rules, expected, rng)
        for hierarchy in self.hierarchies:
            hierarchy.apply(records.cells, records.free, partial(records.scores, hierarchy.label))
        for sums in self.sums:
            records.add_up(sums, self.orders)
        known = np.where(records.free, np.nan, records.cells)
        for place in self.orders.columns:
            ordered = records.cells[:, place].clip(*self.orders.limits(known, place))
            known[:, place] = records.cells[:, place] = np.where(
                records.free[:, place], ordered, records.cells[:, place]
            )
        return {**fills, **dict(records.fill(place) for place in places if records.has(place))}

    def settles(self, schema: Schema, table: Table, index: int) -> Array:
        """A mask of the records that hold all the other terms of an equation for a number."""
        settled = np.zeros(len(table), dtype=bool)
        for sums in self.sums:
            for slopes in sums.slopes:
                terms = [self.places[place] for place in sums.columns[slopes != 0]]
                if (index, 0) in terms:
                    others = (
                        schema.encoders[i].source.columns[at] for i, at in terms if i != index
                    )
                    settled |= np.all([table[name].observed for name in others], axis=0)
        return settled


def _places(schema: Schema) -> list[tuple[int, int]]:
    """The columns that hold a number or a label, each under the class that fills it."""
    owners: dict[Hashable, tuple[int, int]] = {}
    for index, encoder in enumerate(schema.encoders):
        for at, name in enumerate(encoder.source.columns):
            owners.setdefault(name, (index, at))

    def is_plain(index: int) -> bool:
        source = schema.encoders[index].source
        narrow = source.kind == "vector" and source.stacked and source.width <= _WIDEST_VECTOR
        return schema.encoders[index].width > 0 and (narrow or source.kind in ("number", "label"))

    return [(index, at) for index, at in owners.values() if is_plain(index)]


def _coded(schema: Schema, index: int, at: int, column: Column) -> Array:
    """One column of a class's objects as cells. An unseen level is missing."""
    if len(levels := schema.domains[index].levels):
        codes = column.index_in(levels)
        return np.where(codes < 0, np.nan, codes)
    return column.values[:, at] if column.is_vectors else column.quantified().values


def _can_be_added(levels: Array) -> bool:
    """A number can, and a label whose codes are a multiple of its values, plus a constant."""
    if len(levels) <= 2:
        return True
    return all(isinstance(level, numbers.Real) for level in levels) and not np.diff(levels, 2).any()


@dataclass
class _Records:
    """Filled records as ``cells``, of which the ``free`` ones may still be changed."""

    places: list[tuple[int, int]]
    used: Array
    table: Table
    fills: Fills
    rules: Rules
    expected: Expected | None
    rng: np.random.Generator | None

    def __post_init__(self) -> None:
        schema = self.rules.schema
        self.cells = np.full((len(self.table), len(self.places)), np.nan, order="F")
        self.free = np.zeros(self.cells.shape, dtype=bool, order="F")
        for place in self.used:
            index, at = self.places[place]
            source = schema.encoders[index].source
            self.cells[:, place] = _coded(schema, index, at, source.read(self.table))
            if self.has(place):
                rows, values = self.fills[self.name(place)]
                self.cells[rows, place] = _coded(schema, index, at, as_column(values, "fills"))
                self.free[rows, place] = True

    def name(self, place: int) -> Hashable:
        index, at = self.places[place]
        return self.rules.schema.encoders[index].source.columns[at]

    def levels(self, place: int) -> Array:
        return self.rules.schema.domains[self.places[place][0]].levels

    def has(self, place: int) -> bool:
        """Whether a column has any fills."""
        return self.name(place) in self.fills and len(self.fills[self.name(place)][0]) > 0

    def scores(self, place: int, rows: Array) -> Array:
        index = self.places[place][0]
        if self.expected is not None:
            return self.expected(index, rows)
        counts = self.rules.schema.domains[index].level_counts
        return self._raffled(np.tile(counts, (len(rows), 1)))

    def _raffled(self, weights: Array) -> Array:
        """With ``rng``, each weight of a row becomes its largest with a chance in proportion."""
        return weights if self.rng is None else weights / self.rng.exponential(size=weights.shape)

    def _range(self, place: int, wide: bool) -> tuple[Array, Array]:
        if count := len(self.levels(place)):
            return np.zeros(len(self.cells)), np.full(len(self.cells), count - 1.0)
        low, high = (self.rules.widest if wide else self.rules.limits)(self.name(place))
        if self._is_whole(place):
            room = np.ceil(low) <= np.floor(high)
            return np.where(room, np.ceil(low), low), np.where(room, np.floor(high), high)
        return low, high

    def _is_whole(self, place: int) -> bool:
        return bool(len(self.levels(place)) or self.rules.seen(self.name(place))[2])

    def add_up(self, sums: Sums, orders: Orders) -> None:
        """Meet some equations within the training range, or if that cannot be, beyond it."""
        columns, known = sums.columns, np.where(self.free, np.nan, self.cells)
        free, whole = self.free[:, columns], np.array(list(map(self._is_whole, columns)))
        for wide in (False, True):
            rows = np.flatnonzero(free.any(axis=1) & sums.are_broken(self.cells[:, columns]))
            if not len(rows):
                break
            values, ranges = self.cells[np.ix_(rows, columns)], []
            for at, place in enumerate(columns):
                low, high = (end[rows] for end in self._range(place, wide))
                ordered = (low, high) if wide else orders.limits(known[rows], place)
                ranges.append(np.clip(ordered, low, high))
                if self.expected and len(self.levels(place)) and (gaps := free[rows, at]).any():
                    shares = self.expected(self.places[place][0], rows[gaps])
                    values[gaps, at] = shares @ np.arange(shares.shape[1])
            low, high = np.stack(ranges, axis=2)
            give = self._raffled(free[rows] * sums.variances)
            self.cells[np.ix_(rows, columns)] = sums.solve(values, give, low, high, whole)
        self.free[:, columns] &= np.isnan(self.cells[:, columns]).any(axis=1, keepdims=True)

    def fill(self, place: int) -> tuple[Hashable, tuple[Array, Array]]:
        """A column's name and its fills, in their type again. The user's bounds come first."""
        name, index = self.name(place), self.places[place][0]
        rows = self.fills[name][0]
        values = self.cells[rows, place]
        if len(levels := self.levels(place)):
            return name, (rows, self.rules.schema.typed(index, levels[values.astype(int)]))
        low, high = (end[rows] for end in self.rules.widest(name))
        if self._is_whole(place) and self.rules.dtype(name) in ("int", "date"):
            low, high = np.ceil(low), np.floor(high)
        return name, (rows, to_cells(values.clip(low, high), self.rules.dtype(name)))
