"""Single cells: what "missing" means, and how cells are held and ordered."""

import decimal
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from graphlearn.core import Array


def is_missing(cell: Any) -> bool:
    """Whether a cell is ``None``, NaN, ``pd.NA``, ``NaT``, masked, or a vector of only those."""
    if cell is None or cell is np.ma.masked:
        return True
    if isinstance(cell, str):
        return False
    if isinstance(cell, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(cell != cell)
    if isinstance(cell, decimal.Decimal):
        return cell.is_nan()
    if isinstance(cell, np.ndarray) and cell.dtype.kind == "f":
        return cell.size > 0 and bool(np.isnan(np.ma.filled(cell, np.nan)).all())
    if isinstance(cell, list | tuple):
        return len(cell) > 0 and all(map(is_missing, cell))
    # By name, because pandas is optional.
    return type(cell).__name__ in ("NAType", "NaTType")


def object_array(objects: Iterable[Any]) -> Array:
    """A flat array of objects; ``np.array`` would unpack graphs and lists of equal size."""
    return np.fromiter(objects, dtype=object)


def sorted_levels(levels: Iterable[Any]) -> Array:
    """Distinct values in an order that is the same in every process, even for mixed types."""
    distinct = list(dict.fromkeys(levels))
    if all(isinstance(level, str) for level in distinct):
        return object_array(sorted(distinct))
    return object_array(sorted(distinct, key=_order))


def in_order(levels: Iterable[Any], order: Iterable[Any] | None) -> Array:
    """The positions that put levels in a declared order. Any that it lacks keep theirs, last."""
    place = {level: index for index, level in enumerate(() if order is None else order)}
    return np.argsort([place.get(level, len(place)) for level in levels], kind="stable")


def _order(level: Any) -> tuple[str, Any]:
    if isinstance(level, numbers.Real):
        return "", level
    if isinstance(level, frozenset):
        return "frozenset", repr(sorted(map(repr, level)))
    return type(level).__name__, str(level)
