"""The targets and weights of a table estimator, checked chunk by chunk."""

import numbers
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from graphlearn.core import Array, warn
from graphlearn.records import Chunks, Column, Table, is_dask, level_counts, sorted_levels, to_cells


@dataclass
class Targets:
    """What one pass learns of ``y``.

    ``rows`` counts the records of positive weight, and ``weight`` is their total. ``mean`` holds
    the weighted share of each of the sorted ``classes``; for numbers there are no classes, and
    it holds their mean alone.
    """

    rows: int
    weight: float
    classes: Array | None
    mean: Array

    def read(self, table: Table) -> Array:
        """A table's targets: positions in ``classes``, or numbers."""
        assert table.y is not None
        if self.classes is None:
            return _numbers(table.y)
        return table.y.index_in(self.classes.tolist())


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
            "GaussianNetwork for several."
        )
    warn(
        "A column-vector y was passed when a 1d array was expected. Pass it with shape (n,).",
        DataConversionWarning,
    )
    return np.asarray(y)[:, 0]


def survey_targets(chunks: Chunks, *, labels: bool) -> Targets:
    """Refuse missing or unsuitable targets, and sum up the rest."""
    whole = chunks.whole()
    count = partial(_census, labels)
    seen, gaps, rows, weight, sums, dtypes = (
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
        raise ValueError("sample_weight is zero in every row. Give some rows a positive weight.")
    if not labels:
        return Targets(rows, weight, None, np.array([sums / weight]))
    totals = dict(sums)
    levels = sorted_levels(totals)
    shares = np.array([totals[level] for level in levels]) / weight
    return Targets(rows, weight, to_cells(levels, dtypes.most_common(1)[0][0]), shares)


class _Totals(dict[Any, float]):
    """Weights by level that add up; a Counter would drop the levels of weight zero."""

    def __add__(self, other: "_Totals") -> "_Totals":
        return _Totals({key: self.get(key, 0) + other.get(key, 0) for key in {**self, **other}})


def _census(labels: bool, table: Table) -> tuple[int, int, int, float, Any, Counter[str]]:
    y, weight = table.y, table.weight
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    sums: Any
    if labels:
        _check_labels(y)
        sums = _Totals(level_counts(y, weight))
    else:
        values = _numbers(y)
        sums = float(np.nansum(values if weight is None else values * weight))
    return (
        len(y),
        len(y) - int(np.count_nonzero(y.observed)),
        len(y) if weight is None else int(np.count_nonzero(weight)),
        float(len(y) if weight is None else weight.sum()),
        sums,
        Counter({y.dtype: len(y)}),
    )


def _check_labels(y: Column) -> None:
    if y.dtype == "float" and (fractional := y.observed & (y.values != np.round(y.values))).any():
        raise replace(y, name="y").complaint(
            fractional,
            "must hold labels (Unknown label type: continuous)",
            "Use AdditiveRegressor for numbers.",
        )
    hashable = y.codes is None or all(type(level).__hash__ for level in y.values)
    if y.is_vectors or not hashable or y.dtype in ("date", "datetime", "duration"):
        raise ValueError(
            "Unknown label type: y must hold one text, whole number or boolean for each record."
        )


def _numbers(y: Column) -> Array:
    if y.is_vectors:
        raise ValueError("y must hold one number for each record, not a vector.")
    if y.codes is None:
        return y.values
    numeric = np.array([isinstance(cell, numbers.Real) for cell in y.values], dtype=bool)
    if (faulty := np.append(~numeric, False)[y.codes]).any():
        raise y.complaint(faulty, "must hold numbers", "Use AdditiveClassifier for labels.")
    return np.append(np.where(numeric, y.values, np.nan).astype(float), np.nan)[y.codes]
