"""A leaf's marginal distribution in training, and its term's curve over those values."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlearn.additive._unused import coarsened
from graphlearn.core import Array, stored
from graphlearn.records import Column, in_order, to_cells
from graphlearn.relations import ObjectClass

# More points than this would not show in a figure.
_POINTS = 128


@stored("profile")
@dataclass
class Marginal:
    """How the training values of a number or a label were distributed.

    Attributes
    ----------
    values : (points,)
        Rising numbers, or levels: in their order if they have one, else commonest first.
    share : (points,)
        The part of the observed rows at or around each.
    """

    values: Array
    share: Array


@dataclass
class Curve:
    """A term of one number or label, over the values that training showed.

    Attributes
    ----------
    name, kind, dtype
        Those of the leaf.
    grid : (points,)
        Rising numbers (days, if ``dtype`` is a time) or levels.
    share : (points,)
        The part of the observed training rows at or around each.
    values : (points, outputs)
    error : (points,) or None
        The standard error, if the estimator has one.
    ordered : bool
        Whether the levels are in a declared order.
    """

    name: Hashable
    kind: str
    dtype: str
    grid: Array
    share: Array
    values: Array
    error: Array | None
    ordered: bool

    def frame(self, classes: Array | None) -> Any:
        """What ``effects`` returns."""
        import polars as pl

        points, outputs = self.values.shape
        centred = self.values - np.average(self.values, axis=0, weights=self.share + 1e-300)
        errors = np.full(points, np.nan) if self.error is None else self.error
        columns = {"value": np.repeat(to_cells(self.grid, self.dtype), outputs)}
        if classes is not None and outputs > 1:
            columns["class"] = np.tile(classes, points)
        columns |= {"effect": centred.ravel(), "standard_error": np.repeat(errors, outputs)}
        listed = {k: v.tolist() if v.dtype == object else v for k, v in columns.items()}
        return pl.DataFrame(listed, strict=False, nan_to_null=True)


def marginal(source: ObjectClass, column: Column, weight: Array | None = None) -> Marginal | None:
    """The marginal of a class of one number or label column; None for any other."""
    if source.stacked or source.kind not in ("number", "label"):
        return None
    if (known := source.known_levels) is not None:
        column = column.without(column.index_in(known) < 0)
    elif source.kind == "number":
        column = coarsened(column)
    if not column.observed.any():
        return None
    values, codes = column.distinct()
    counts = np.bincount(codes + 1, weight, minlength=len(values) + 1)[1:]
    share = counts / (counts.sum() or 1)
    if source.kind == "label":
        commonest = np.argsort(-share, kind="stable")[:_POINTS]
        commonest = commonest[in_order(values[commonest], source.order)]
        return Marginal(values[commonest], share[commonest])
    kept = np.unique(np.linspace(0, len(values) - 1, _POINTS).round().astype(int))
    return Marginal(
        values[kept], np.add.reduceat(share, np.append(0, (kept[1:] + kept[:-1]) // 2 + 1))
    )
