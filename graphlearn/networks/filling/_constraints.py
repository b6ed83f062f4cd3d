"""The rules that every record of the sample obeyed, which fills and draws then obey too.

A label that settles another column takes the likeliest level that the record allows. Under an
equation, fills move as little as they can in standard deviations, and whole numbers stay whole.
Under an order, a fill moves just far enough to keep the smallest distance that training showed. A
number with a few common values takes the nearest of those that is left.
"""

import numbers
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

import numpy as np

from graphlearn.core import Array, cached
from graphlearn.networks.beliefs import SampledModel
from graphlearn.networks.encoding import Schema
from graphlearn.networks.filling._filled_cells import Expected, FilledCells, coded
from graphlearn.networks.filling._hierarchies import Hierarchy
from graphlearn.networks.filling._orders import Orders
from graphlearn.networks.filling._rules import Rules
from graphlearn.networks.filling._scales import find_scale
from graphlearn.networks.filling._sums import Sums, find_sums
from graphlearn.networks.questions import FittedNetwork
from graphlearn.records import Fills, Table

# The columns of a wider vector are measurements, and searching them would take long.
_WIDEST_VECTOR = 128


@cached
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
    scales : list of (int, ndarray)
        The place of each number that has few values, and those.
    """

    places: list[tuple[int, int]]
    hierarchies: list[Hierarchy]
    sums: list[Sums]
    orders: Orders
    scales: list[tuple[int, Array]]

    @classmethod
    def fit(cls, network: SampledModel) -> "Constraints":
        schema, places = network.schema, plain_places(network.schema)
        cells = np.zeros((len(network.sample[0]), len(places)))
        for place, (index, at) in enumerate(places):
            cells[:, place] = coded(schema, index, at, network.sample[index])
        levels = [schema.domains[index].levels for index, _ in places]
        sizes = np.array(list(map(len, levels)), dtype=int)
        labels = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
        hierarchies = (Hierarchy.find(cells, label, sizes[label]) for label in labels)
        scales = ((int(place), find_scale(cells[:, place])) for place in np.flatnonzero(sizes == 0))
        return cls(
            places,
            [hierarchy for hierarchy in hierarchies if len(hierarchy.settled)],
            find_sums(cells, np.flatnonzero(list(map(_can_be_added, levels)))),
            Orders.find(cells, np.flatnonzero(sizes == 0)),
            [(place, scale) for place, scale in scales if scale is not None],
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
        scales = dict(self.scales)
        used = [self.orders.columns, np.array([*scales]), *(sums.columns for sums in self.sums)]
        used += [np.append(hierarchy.settled, hierarchy.label) for hierarchy in self.hierarchies]
        if not len(places := np.unique(np.concatenate(used)).astype(int)):
            return fills
        records = FilledCells(self.places, places, scales, table, fills, rules, expected, rng)
        for hierarchy in self.hierarchies:
            records.settle(hierarchy)
        if rng is None:  # A draw is rounded by its own model.
            records.put_on_scales()
        ordered = partial(self.orders.limits, *records.known(self.orders))
        for sums in self.sums:
            records.add_up(sums, ordered)
        records.put_in_order(self.orders)
        return {**fills, **dict(records.fill(place) for place in places if records.has(place))}

    def settles(self, schema: Schema, table: Table, index: int) -> Array:
        """A mask of the records that hold all the other terms of an equation for a number."""
        settled = np.zeros(len(table), dtype=bool)
        for sums in self.sums:
            for slopes in sums.slopes:
                terms = [self.places[place] for place in sums.columns[slopes != 0]]
                if (index, 0) in terms:
                    others = (
                        schema.encoders[i].source.given(table)[at] for i, at in terms if i != index
                    )
                    settled |= np.all([column.observed for column in others], axis=0)
        return settled


def plain_places(schema: Schema) -> list[tuple[int, int]]:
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


def _can_be_added(levels: Array) -> bool:
    """A number can, and a label whose codes are a multiple of its values, plus a constant."""
    if len(levels) <= 2:
        return True
    return all(isinstance(level, numbers.Real) for level in levels) and not np.diff(levels, 2).any()


def constraints_of(fitted: FittedNetwork) -> Constraints:
    """The exact rules between columns that the sample obeys, found when first needed."""
    found: Constraints = fitted.cache.fill(
        fitted, "learned_constraints", lambda: Constraints.fit(fitted)
    )
    return found
