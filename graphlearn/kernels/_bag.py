"""The kernel for a cell that holds child rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from itertools import chain, repeat
from typing import Any, Self

import numpy as np

from graphlearn.core import Array, Remedy, generator, subsample
from graphlearn.kernels._base import PreparedKernel
from graphlearn.kernels._counting import UnsuitableObjects, as_list
from graphlearn.kernels._keys import owners_of, runs_of
from graphlearn.kernels._vectors import RBF
from graphlearn.records import Column, Table, as_column

# The child rows that a fit learns its scales from, and the most of them from one bag.
_FIT_ROWS, _FIT_ROWS_A_BAG = 40_000, 400
# The child rows that are encoded in one step, which bounds the memory.
_STEP_ROWS = 2**15


def is_frame(cell: Any) -> bool:
    """Whether a cell is a table of pandas, polars or Arrow."""
    return hasattr(cell, "columns") and (hasattr(cell, "to_dict") or hasattr(cell, "to_pylist"))


def is_bag(cell: Any) -> bool:
    """Whether a cell is a frame, or a list of dicts, which may be empty."""
    if isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim == 1):
        return all(issubclass(kind, Mapping) for kind in set(map(type, cell)))
    return is_frame(cell)


def rows_of(bag: Any) -> Any:
    """A bag as a sequence of dicts."""
    if isinstance(bag, list | tuple | np.ndarray):
        return bag
    if hasattr(bag, "iloc"):
        # pandas' own `to_dict` takes several times as long for a small frame.
        names = bag.columns.tolist()
        return list(map(dict, map(zip, repeat(names), bag.to_numpy(dtype=object).tolist())))
    return bag.to_dicts() if hasattr(bag, "to_dicts") else bag.to_pylist()


def _children(bags: list[Any]) -> Table:
    """The rows of all the bags as one table. Each is numbered within its bag, for messages."""
    rows, sizes = list(chain.from_iterable(bags)), np.array(list(map(len, bags)), dtype=int)
    numbers = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)

    def load(name: Any) -> Column:
        return replace(as_column([row.get(name) for row in rows], name), rows=numbers)

    return Table(tuple(dict.fromkeys(chain.from_iterable(rows))), range(len(rows)), load)


class Bag(PreparedKernel):
    """For cells that hold child rows, such as a customer's orders: lists of dicts, or frames.

    Each child column gets its inferred kernel, and its features are averaged over the rows that
    hold it. Each number is also averaged within each level of a label, as a result is for each
    test. The kernel is `RBF` on these means and the logarithm of the number of rows.

    The order of the rows does not matter, and ids among the columns are left out. An empty bag is
    an object; a gap is ``None``. A child cell may be a gap, and an unseen level counts as one.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> tea, jam = {"item": "tea", "price": 3}, {"item": "jam", "price": 5}
    >>> orders = [[tea, tea], [jam, {"item": "jam"}], [tea, jam], []]
    >>> kernels.Bag().fit(orders)([[tea, tea, tea]], orders).argmax()
    np.int64(0)
    """

    _implies = "object"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_gamma")

    def _screen(self, objects: Any) -> None:
        if faulty := [place for place, cell in enumerate(objects) if not is_bag(cell)]:
            remedy = Remedy(
                "Give each record a list of dicts or a frame: [] if it has no rows, and None if "
                "they are unknown.",
                "Give their file with --nest.",
            )
            raise UnsuitableObjects(faulty, "child rows", remedy)

    def _screened(self, objects: Any) -> list[Any]:
        self._screen(bags := as_list(objects))
        return bags

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn each child column's kernel, and the bandwidth, from a sample of the bags."""
        bags, rng = self._screened(objects), generator(0, "bags")
        sizes = np.array(list(map(len, bags)), dtype=int)
        order = rng.permutation(len(bags))
        chosen = np.sort(order[np.cumsum(sizes[order].clip(1, _FIT_ROWS_A_BAG)) <= _FIT_ROWS])
        listed = (rows_of(bags[at]) for at in chosen)
        some = [[rows[at] for at in subsample(len(rows), _FIT_ROWS_A_BAG, rng)] for rows in listed]
        # Child rows are records in their turn, so this one kernel needs the layers above it.
        summary = import_module("graphlearn.features").BagSummary
        table, owners = _children(some), owners_of(list(map(len, some)))
        self._summary = summary.fit(table, owners, sizes[chosen])
        vectors = self._summary(table, owners, sizes[chosen])
        self._gamma = RBF(standardize=False).fit(vectors).gamma_
        return self

    def _vectors(self, bags: list[Any]) -> Iterator[Array]:
        sizes = np.array(list(map(len, bags)), dtype=int)
        for part in runs_of(sizes + 1, _STEP_ROWS):
            table = _children(list(map(rows_of, bags[part])))
            yield self._summary(table, owners_of(sizes[part]), sizes[part])

    def _prepare(self, objects: Any) -> Array:
        self._check_fitted()
        return np.vstack(list(self._vectors(self._screened(objects)))) * np.sqrt(self._gamma)

    def _compare(self, a: Array, b: Array) -> Array:
        return RBF()._compare(a, b)
