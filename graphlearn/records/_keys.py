"""Keys that equal cells and equal rows share."""

import hashlib
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np

from graphlearn.core import Array, generator
from graphlearn.records._column import Column
from graphlearn.records._table import Table


def row_keys(table: Table, names: Sequence[Hashable]) -> Array:
    """A hash of each row's cells, target and weight, which is the same in any chunk or process."""
    keys = np.zeros(len(table), np.uint64)
    for place, column in enumerate([*map(table.__getitem__, names), table.y]):
        if column is not None:
            keys += mixed(cell_keys(column) if column.codes is None else _digests(column), place)
    return keys if table.weight is None else keys + mixed(table.weight, len(names) + 1)


def _digests(column: Column) -> Array:
    def digest(cell: Any) -> float:
        if isinstance(cell, Real):
            return hash(cell) % 2**53 if column.dtype == "long" else float(cell)
        text = sorted(map(repr, cell)) if isinstance(cell, set | frozenset) else _content(cell)
        return int.from_bytes(hashlib.blake2b(repr(text).encode(), digest_size=6).digest())

    cells, codes = column.distinct()
    return np.array([*map(digest, cells), np.nan])[codes]


def cell_keys(column: Column) -> Array:
    """A number for each row, the same for equal cells, and NaN for a gap."""
    if column.is_numbers:
        return column.values
    if column.codes is None:
        mix = generator(0, "copies").random(column.values.shape[1])
        # Unlike a matrix product, this rounds equal rows alike.
        sums = np.einsum("ij,j->i", np.nan_to_num(column.values, nan=np.pi), mix)
        return np.where(column.observed, sums, np.nan)
    codes = np.arange(len(column.values))
    if column.dtype == "object":
        seen: dict[Any, int] = {}
        codes = np.array([seen.setdefault(_content(cell), len(seen)) for cell in column.values])
    return np.asarray(np.append(codes, np.nan)[column.codes])


def _content(cell: Any) -> Hashable:
    """What equal objects share, though they were made apart."""
    if isinstance(cell, set):
        return frozenset(cell)
    if isinstance(cell, nx.Graph):
        return repr((list(cell.nodes(data=True)), list(cell.edges(data=True))))
    if isinstance(cell, np.ndarray) and cell.dtype != object:
        return cell.shape, hashlib.blake2b(cell.tobytes(), digest_size=8).digest()
    if isinstance(cell, list | tuple | np.ndarray):
        return repr(list(cell))
    return cell if isinstance(cell, Hashable) else id(cell)


def mixed(values: Array, place: int) -> Array:
    """The bits of a column's values, mixed so that sums over columns tell rows apart."""
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64) + np.uint64(place)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB + 2 * place):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(multiplier)
    return np.asarray(bits)


def count_distinct(keys: Array) -> int:
    """The number of distinct keys."""
    return int(np.count_nonzero(np.diff(np.sort(keys)))) + 1


def turns(keys: Array) -> Array:
    """For each key, how many equal ones come before it."""
    order, turn = np.argsort(keys, kind="stable"), np.empty(len(keys), int)
    turn[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return turn


def matched_rows(table: Table, others: Table) -> Array:
    """For each row, the position of an equal one of the ``others``, each taken once; else -1."""
    own, theirs = (row_keys(each, table.names) for each in (table, others))
    order = np.argsort(theirs, kind="stable")
    first, last = (np.searchsorted(theirs[order], own, side) for side in ("left", "right"))
    places = first + turns(own)
    return np.append(order, -1)[np.where(places < last, places, -1)]
