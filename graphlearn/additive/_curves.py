"""How a leaf's training values were spread, and a term's curve over them."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.records import Column, in_order
from graphlearn.relations import ObjectClass

_POINTS = 128


@dataclass
class Profile:
    """Rising numbers, or levels in their order or commonest first, with each one's ``share``."""

    values: Array
    share: Array


@dataclass
class Curve:
    """A term of one number or label, over the values that training showed.

    ``grid`` holds rising numbers (days, if ``dtype`` is a time) or levels, and ``share`` the part
    of the observed training rows at or around each. ``values`` is ``(grid, outputs)``. ``error``
    is its standard error ``(grid,)``, or None for an estimator that has none. ``ordered`` levels
    are in their declared order.
    """

    name: Hashable
    kind: str
    dtype: str
    grid: Array
    share: Array
    values: Array
    error: Array | None
    ordered: bool


def profile(source: ObjectClass, column: Column, weight: Array | None = None) -> Profile | None:
    """The profile of a class of one number or label column; None for any other."""
    if source.stacked or source.kind not in ("number", "label") or not column.observed.any():
        return None
    values, codes = column.distinct()
    counts = np.bincount(codes + 1, weight, minlength=len(values) + 1)[1:]
    share = counts / (counts.sum() or 1)
    if source.kind == "label":
        commonest = np.argsort(-share, kind="stable")[:_POINTS]
        commonest = commonest[in_order(values[commonest], source.order)]
        return Profile(values[commonest], share[commonest])
    kept = np.unique(np.linspace(0, len(values) - 1, _POINTS).round().astype(int))
    return Profile(
        values[kept], np.add.reduceat(share, np.append(0, (kept[1:] + kept[:-1]) // 2 + 1))
    )
