"""Filled records as one matrix of numbers, on which the constraints work."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.encoding import Schema
from graphlearn.networks.filling._hierarchies import Hierarchy
from graphlearn.networks.filling._orders import Orders
from graphlearn.networks.filling._rules import Rules
from graphlearn.networks.filling._scales import on_scale
from graphlearn.networks.filling._sums import Sums
from graphlearn.records import Column, Fills, Table, as_column, to_cells

# From a label's class and some rows to the probabilities of its levels, ``(rows, levels)``.
Expected = Callable[[int, Array], Array]


def coded(schema: Schema, index: int, at: int, column: Column) -> Array:
    """One column of a class's objects as cells. An unseen level is missing."""
    if len(levels := schema.domains[index].levels):
        codes = column.index_in(levels)
        return np.where(codes < 0, np.nan, codes)
    return column.values[:, at] if column.is_vectors else column.quantified().values


@dataclass
class FilledCells:
    """Records as ``cells`` ``(n, places)``, of which the ``free`` ones may still be changed.

    Only the ``used`` places are read. The other fields are as in `Constraints` and its ``apply``.
    """

    places: list[tuple[int, int]]
    used: Array
    scales: dict[int, Array]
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
            self.cells[:, place] = coded(schema, index, at, source.read(self.table))
            if self.has(place):
                rows, values = self.fills[self.name(place)]
                self.cells[rows, place] = coded(schema, index, at, as_column(values, "fills"))
                self.free[rows, place] = True

    def name(self, place: int) -> Hashable:
        index, at = self.places[place]
        return self.rules.schema.encoders[index].source.columns[at]

    def levels(self, place: int) -> Array:
        return self.rules.schema.domains[self.places[place][0]].levels

    def has(self, place: int) -> bool:
        """Whether a column has any fills."""
        return self.name(place) in self.fills and len(self.fills[self.name(place)][0]) > 0

    def settle(self, hierarchy: Hierarchy) -> None:
        """Make the fills of a label and of the columns that it determines agree."""
        index, firm = self.places[hierarchy.label][0], np.zeros(len(self.places), dtype=bool)
        counts = self.rules.schema.domains[index].level_counts

        def scores(rows: Array) -> Array:
            if self.expected is not None:
                return self.expected(index, rows)
            return self._randomised(np.tile(counts, (len(rows), 1)))

        # Counts alone choose worse than whatever chose the fill, which is then kept if it can be.
        if self.expected is not None:
            firm[hierarchy.settled] = [len(self.levels(place)) for place in hierarchy.settled]
        hierarchy.apply(self.cells, self.free, firm, scores)

    def _randomised(self, weights: Array) -> Array:
        """With ``rng``, weights over exponential draws, so a row's largest is a random pick."""
        return weights if self.rng is None else weights / self.rng.exponential(size=weights.shape)

    def _range(self, place: int, wide: bool) -> tuple[Array, Array]:
        """Where each row's fill may lie: within the training range or, if ``wide``, beyond it."""
        if count := len(self.levels(place)):
            return np.zeros(len(self.cells)), np.full(len(self.cells), count - 1.0)
        limits = self.rules.widest if wide else self.rules.limits
        return self._inward(place, *limits(self.name(place)))

    def _inward(self, place: int, low: Array, high: Array) -> tuple[Array, Array]:
        """A range with whole ends, if the column is whole and the range holds such a number."""
        room = self._is_whole(place) & (np.ceil(low) <= np.floor(high))
        return np.where(room, np.ceil(low), low), np.where(room, np.floor(high), high)

    def put_on_scales(self) -> None:
        for place, scale in self.scales.items():
            free, column = self.free[:, place], self.cells[:, place]
            column[free] = on_scale(scale, column, *self._range(place, False))[free]

    def known(self, orders: Orders) -> tuple[Array, Array]:
        """The least and the most that each cell can be, among those that have an order."""
        least, most = self.cells.copy(), self.cells.copy()
        for place in orders.columns:
            free = self.free[:, place]
            least[free, place], most[free, place] = (e[free] for e in self._range(place, True))
        return least, most

    def put_in_order(self, orders: Orders) -> None:
        """Move each free cell just far enough to obey the orders, one column after another."""
        least, most = self.known(orders)
        for place in orders.columns:
            low, high = self._inward(place, *orders.limits(least, most, place))
            free, column = self.free[:, place], self.cells[:, place]
            low, high = np.clip((low, high), least[:, place], most[:, place])
            moved = column.clip(low, high)
            moved = np.round(moved) if self._is_whole(place) else moved
            if place in self.scales:
                snapped = on_scale(self.scales[place], moved, low, high)
                moved = np.where(moved == column, column, snapped)
            column[free] = moved[free]
            least[:, place] = most[:, place] = column

    def _is_whole(self, place: int) -> bool:
        return bool(len(self.levels(place)) or self.rules.seen(self.name(place))[2])

    def add_up(self, sums: Sums, ordered: Callable[[int], tuple[Array, Array]]) -> None:
        """Meet some equations within the training range and the ``ordered`` one, or else beyond."""
        columns = sums.columns
        free, whole = self.free[:, columns], np.array(list(map(self._is_whole, columns)))
        for wide in (False, True):
            rows = np.flatnonzero(free.any(axis=1) & sums.are_broken(self.cells[:, columns]))
            if not len(rows):
                break
            values, ranges = self.cells[np.ix_(rows, columns)], []
            for at, place in enumerate(columns):
                low, high = (end[rows] for end in self._range(place, wide))
                narrow = self._inward(place, *(end[rows] for end in ordered(place)))
                ranges.append(np.clip((low, high) if wide else narrow, low, high))
                if self.expected and len(self.levels(place)) and (gaps := free[rows, at]).any():
                    shares = self.expected(self.places[place][0], rows[gaps])
                    values[gaps, at] = shares @ np.arange(shares.shape[1])
            low, high = np.stack(ranges, axis=2)
            give = self._randomised(free[rows].astype(float))
            scales = {k: self.scales[p] for k, p in enumerate(columns) if p in self.scales}
            self.cells[np.ix_(rows, columns)] = sums.solve(
                values, give, (low, high), whole, {} if wide else scales
            )
        self.free[:, columns] &= np.isnan(self.cells[:, columns]).any(axis=1, keepdims=True)

    def fill(self, place: int) -> tuple[Hashable, tuple[Array, Array]]:
        """A column's name and its fills, in their type again. The user's bounds come first."""
        name, index = self.name(place), self.places[place][0]
        rows = self.fills[name][0]
        values = self.cells[rows, place]
        if len(levels := self.levels(place)):
            return name, (rows, self.rules.schema.typed(index, levels[values.astype(int)]))
        low, high = (end[rows] for end in self._range(place, wide=True))
        return name, (rows, to_cells(values.clip(low, high), self.rules.dtype(name)))
