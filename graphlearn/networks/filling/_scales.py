"""Numbers that take only a few values, such as codes, doses or prices from a list."""

import numpy as np

from graphlearn.core import Array

# The most common values, and the records that each value needs on average.
_MOST_VALUES, _RECORDS_A_VALUE = 24, 4
# A value is common if two records hold it, and this share of them. The others are strays.
_COMMON, _MOST_STRAYS = 0.005, 0.05


def find_scale(values: Array) -> Array | None:
    """The sorted values that a column's fills may take; None if rounding will do, or any number.

    A stray beyond the common values is among them, so that a rare extreme can still be filled.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    common = counts >= max(2, _COMMON * counts.sum())
    if (
        not 0 < common.sum() <= _MOST_VALUES
        or counts.sum() < _RECORDS_A_VALUE * len(counts)
        or counts[~common].sum() > _MOST_STRAYS * counts.sum()
    ):
        return None
    first, last = np.flatnonzero(common)[[0, -1]]
    common[:first] = common[last:] = True
    # A count has every whole number in its range, however rare some are.
    is_count = not (distinct % 1).any() and (np.diff(distinct[first : last + 1]) == 1).all()
    return None if is_count else distinct[common]


def on_scale(scale: Array, values: Array, low: Array, high: Array) -> Array:
    """The nearest of a scale's values within each range. Where it has none, a value stays."""
    first, last = np.searchsorted(scale, low), np.searchsorted(scale, high, "right") - 1
    nearest = np.searchsorted(scale[1:] / 2 + scale[:-1] / 2, values).clip(first, last)
    return np.where(first <= last, scale[nearest], values)
