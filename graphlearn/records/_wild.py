"""Gross outliers (*wild* values), such as 9999 typed for "unknown", and their winsorising.

A *fence* is a median and the largest distance of an ordinary value from it. A value is wild if it
lies ``_GAP`` times further out than that.
"""

from collections.abc import Iterable

import numpy as np

from graphlearn.core import Array
from graphlearn.records._column import Column

# A wild value is this many times as far from the median as any ordinary one. The tail of a
# skewed column thins out gradually, and seldom leaves such a gap.
_GAP = 10
# At most this share of a column can be wild; more would be a cluster of real values.
_WILD_SHARE = 0.02
# Over all coordinates, this many times that share of the rows may hold one.
_WILD_ROWS = 5
# Fewer values than this do not show what is ordinary.
_FEWEST = 10
# Fewer wild rows than this may lie side by side in some column by chance.
_FEWEST_MARKED = 3


def fit_fence(values: Array) -> Array:
    """``(2, d)``: each coordinate's median, and how far from it the ordinary values reach.

    ``values`` is ``(n, d)``, with NaN for a gap. The reach is infinite where nothing tells.
    If many rows hold a far value, each in its own coordinate, that is what the vectors are like.
    """
    if len(values) < _FEWEST:
        return np.full((2, values.shape[1]), [[0.0], [np.inf]])
    ordered, each = np.sort(np.ascontiguousarray(values.T)), np.arange(values.shape[1])
    held = np.count_nonzero(ordered == ordered, axis=1)
    median = ordered[each, held // 2]
    most = max(1, int(_WILD_SHARE * len(values)))
    far = np.sort(np.fmax(np.abs(ordered - median[:, None]), 0))[:, -most - 1 :]
    gaps = (far[:, 1:] / _GAP > far[:, :-1]) & (far[:, :-1] > 0)
    gaps &= np.arange(most, 0, -1) <= np.maximum(1, _WILD_SHARE * held)[:, None]

    def fence(reach: Array) -> Array:
        return np.array([median, np.where((held >= _FEWEST) & (reach > 0), reach, np.inf)])

    found = fence(far[each, np.where(gaps.any(axis=1), gaps.argmax(axis=1), most)])
    are_few = np.count_nonzero(are_wild(values, found).any(axis=1)) <= _WILD_ROWS * most
    return found if are_few else fence(far[:, most])


def target_fence(values: Array, columns: Iterable[Column] = ()) -> Array:
    """`fit_fence` for a target, without limits if another column predicts the outliers."""
    fence = fit_fence(values)
    wild = np.asarray(are_wild(values, fence).any(axis=1))
    if np.count_nonzero(wild) >= _FEWEST_MARKED and any(_predicts(c, wild) for c in columns):
        fence[1] = np.inf
    return fence


def _predicts(column: Column, rows: Array) -> bool:
    """Whether a column predicts the mask ``rows``: they dominate their levels or their range."""
    marked = rows & column.observed
    if column.is_vectors or (count := marked.sum()) < max(_FEWEST_MARKED, rows.sum() / 2):
        return False
    if column.codes is None:
        own = column.values[marked]
        alike = (column.values >= own.min()) & (column.values <= own.max())
    elif 2 * len(levels := np.unique(column.codes[marked])) <= count:
        alike = np.isin(column.codes, levels)
    else:
        return False
    return bool(np.count_nonzero(alike) < 2 * count)


def are_wild(values: Array, fence: Array) -> Array:
    return np.asarray(np.abs(values - fence[0]) / _GAP > fence[1])


def fenced(values: Array, fence: Array) -> Array:
    """The values, with each wild one moved to the edge of the ordinary ones."""
    if not (wild := are_wild(values, fence)).any():
        return values
    return np.where(wild, np.clip(values, fence[0] - fence[1], fence[0] + fence[1]), values)
