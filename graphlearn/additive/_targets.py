"""The targets and weights of a table estimator, checked chunk by chunk."""

import math
import numbers
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
from sklearn.exceptions import DataConversionWarning

from graphlearn.core import Array, Remedy, as_flag, warn
from graphlearn.records import (
    TIMES,
    Chunks,
    Column,
    Table,
    are_wild,
    as_column,
    concat_columns,
    fenced,
    is_dask,
    level_counts,
    sorted_levels,
    target_fence,
    to_cells,
)
from graphlearn.relations import check_labels, warn_of_one_class, warn_of_wild, without_blanks


@dataclass
class Targets:
    """Summary statistics of ``y``, from one pass over the records.

    Attributes
    ----------
    rows : int
        The number of records of positive weight.
    weight : float
        Their total weight.
    effective : float
        Kish's effective sample size, (Σw)² / Σw².
    classes : (classes,) or None
        The sorted classes; None for a number.
    mean : (classes,) or (1,)
        The weighted share of each class, or the weighted mean of the number.
    order : list or None
        The levels of an ordered category, lowest first.
    limits : (float, float)
        The range of the number.
    fence : (2, 1) or None
        Outliers are clipped to it before ``mean`` and ``limits`` are taken; see `fit_fence`.
    """

    rows: int
    weight: float
    effective: float
    classes: Array | None
    mean: Array
    order: list[Any] | None = None
    limits: tuple[float, float] = (0.0, 1.0)
    fence: Array | None = None

    def read(self, table: Table) -> Array:
        """A table's targets: positions in ``classes``, or numbers."""
        assert table.y is not None
        if self.classes is None:
            return _within(self.fence, table.y)
        return class_codes(table.y, self.classes)


def class_codes(y: Column, classes: Array) -> Array:
    """Each row's position in ``classes``, or -1. A column holds times as days."""
    held = as_column(classes, "classes").values if y.codes is None and y.dtype in TIMES else classes
    return y.index_in(held.tolist())


def flattened(y: Any) -> Any:
    """``y`` with one dimension; a single column is accepted with scikit-learn's warning."""
    if y is None or is_dask(y):
        return y
    if isinstance(y, list | tuple) and len(y) and isinstance(y[0], list | tuple | np.ndarray):
        y = np.array(y, dtype=object)
    elif not hasattr(y, "shape") and not hasattr(y, "__len__") and hasattr(y, "__array__"):
        y = np.asarray(y)
    shape = getattr(y, "shape", ())
    if len(shape) < 2:
        return y
    if shape[1:] != (1,):
        raise ValueError(
            f"y should be a 1d array, got shape {shape}. Fit one model for each target, or use "
            "GaussianNetwork for several, or AdditiveSurvival for a time and an event."
        )
    warn(
        "A column-vector y was passed when a 1d array was expected. Pass it with shape (n,).",
        DataConversionWarning,
    )
    return np.asarray(y)[:, 0]


def survey_targets(chunks: Chunks, *, labels: bool, fence: Array | None = None) -> Targets:
    """Refuse missing or unsuitable targets, and sum up the rest."""
    whole = chunks.whole()
    count = partial(_chunk_summary, labels, fence)
    seen, gaps, rows, weight, norms, sums, ends, types = (
        chunks.total(count, "Reading targets") if whole is None else count(whole)
    )
    if not seen:
        raise ValueError("X has no records: found 0 sample(s), while a minimum of 1 is required.")
    if gaps:
        raise ValueError(
            f"y is missing (None or NaN) in {gaps:,} of {seen:,} rows. Leave those rows out, or "
            "use GaussianNetwork, which learns from records without a target."
        )
    if not rows:
        weights = Remedy("sample_weight", "the column of --weights")
        raise ValueError(weights + " is zero in every row. Give some rows a positive weight.")
    effective = min((weight / math.hypot(*norms)) ** 2, rows) if norms else rows
    if not labels:
        mean = np.array([sums / weight])
        return Targets(rows, weight, effective, None, mean, None, (min(ends), max(ends)), fence)
    totals = dict(sums)
    levels = sorted_levels(totals)
    shares = np.array([totals[level] for level in levels]) / weight
    dtype, order = types.most_common(1)[0][0]
    classes = to_cells(levels, dtype)
    if dtype == "float":
        # Each chunk may have shown two values at most.
        check_labels(as_column(classes, "y"), "AdditiveRegressor")
    warn_of_one_class("y", classes[shares > 0].tolist())
    return Targets(rows, weight, effective, classes, shares, list(order) or None)


def without_wild(targets: Targets, chunks: Chunks, sample: Table) -> Targets:
    """Winsorise the targets' gross outliers, with a notice that names the row."""
    fence = target_fence(targets.read(sample)[:, None], map(sample.__getitem__, sample.names))
    if not are_wild(np.array(targets.limits), fence[:, 0]).any():
        return targets
    if wild := chunks.total(partial(_wild_cells, fence), "Reading targets"):
        warn_of_wild(concat_columns(wild), fence)
    return survey_targets(chunks, labels=False, fence=fence)


def _wild_cells(fence: Array, table: Table) -> list[Column]:
    assert table.y is not None
    y = replace(table.y, values=as_numbers(table.y), codes=None)
    wild = are_wild(y.values, fence[:, 0]) & (table.weight is None or table.weight > 0)
    return [y.take(wild)] if wild.any() else []


class _Totals(dict[Any, float]):
    """Weights by level that add up; a Counter would drop the levels of weight zero."""

    def __add__(self, other: "_Totals") -> "_Totals":
        return _Totals({key: self.get(key, 0) + other.get(key, 0) for key in {**self, **other}})


def _chunk_summary(labels: bool, fence: Array | None, table: Table) -> tuple[Any, ...]:
    """One chunk's part of what `survey_targets` unpacks. The entries add up over the chunks."""
    y, weight = table.y, table.weight
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = without_blanks(y) if labels else y.quantified()
    sums: Any
    ends = []
    if labels:
        check_labels(y, "AdditiveRegressor")
        sums = _Totals(level_counts(y, weight))
    else:
        values = _within(fence, y)
        sums = float(np.nansum(values if weight is None else values * weight))
        if len(held := values if weight is None else values[weight > 0]):
            ends = [float(held.min()), float(held.max())]
    return (
        len(y),
        len(y) - int(np.count_nonzero(y.observed)),
        len(y) if weight is None else int(np.count_nonzero(weight)),
        float(len(y) if weight is None else weight.sum()),
        [] if weight is None else [float(scipy.linalg.norm(weight))],
        sums,
        ends,
        Counter({(y.dtype, () if y.order is None else tuple(y.order)): len(y)}),
    )


def _within(fence: Array | None, y: Column) -> Array:
    return as_numbers(y) if fence is None else fenced(as_numbers(y), fence[:, 0])


def as_numbers(y: Column) -> Array:
    """A regressor's targets, with times as days."""
    if y.is_vectors:
        raise ValueError("y must hold one number for each record, not a vector.")
    if (y := y.quantified()).codes is None:
        return y.values
    numeric = np.array([isinstance(cell, numbers.Real) for cell in y.values], dtype=bool)
    if (faulty := np.append(~numeric, False)[y.codes]).any():
        remedy = Remedy("Use AdditiveClassifier", f"Add {as_flag('labels', y.name)}")
        raise y.complaint(faulty, "must hold numbers", remedy + " for labels.")
    return np.append(np.where(numeric, y.values, np.nan).astype(float), np.nan)[y.codes]
