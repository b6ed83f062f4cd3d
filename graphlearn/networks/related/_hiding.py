"""Hiding cells of related records, in the shapes that gaps have.

A single hidden cell has close neighbours, so it says little of a run of gaps. A *round* therefore
cuts the records, in their order, into tiles, and deals each tile's classes to a few *passes*. A
pass hides what it was dealt, and so every cell is hidden once in a round.
"""

import numpy as np

from graphlearn.core import Array, deal
from graphlearn.networks.related._layout import Layout

PASSES = 5
# A tile holds at most this share of the records.
_LONGEST = 0.1
# The lengths of the tiles that stand for gaps of any other shape.
_LENGTHS = 3 ** np.arange(6)
# The share of those tiles in which all classes are hidden together, as in an outage.
_OUTAGES = 0.3
# Side by side, fewer times would hold too few tiles to stand for the real gaps.
_FEWEST_TIMES = 100
# Series keep one clock if each has about one record at each time.
_ONE_CLOCK = 0.5, 1.1


def like_real_gaps(observed: Array, layout: Layout, rng: np.random.Generator) -> Array:
    """Each cell's pass, where a tile has the length of a real gap and the classes that it lacks.

    An outage may take several series at once, so long ones that keep one clock lie side by side,
    with a row for each time. Any others lie end to end.
    """
    rows, series = (np.unique_inverse(each)[1] for each in (layout.time, layout.finest))
    fullness = len(rows) / ((rows.max() + 1) * (series.max() + 1))
    if rows.max() < _FEWEST_TIMES or not _ONE_CLOCK[0] < fullness < _ONE_CLOCK[1]:
        rows, series = np.argsort(layout.order(rng.random(len(rows)))), np.zeros_like(series)
    grid = np.ones((rows.max() + 1, series.max() + 1, observed.shape[1]), dtype=bool)
    grid[rows, series] = observed
    return _like_runs(grid.reshape(len(grid), -1), rng).reshape(grid.shape)[rows, series]


def _like_runs(observed: Array, rng: np.random.Generator) -> Array:
    gaps = np.pad(~observed & observed.any(axis=0), ((1, 1), (0, 0))).T
    (_, starts), (_, ends) = (np.nonzero(np.diff(gaps.astype(np.int8)) == e) for e in (1, -1))
    if not len(starts):
        return rng.integers(PASSES, size=observed.shape)
    picks = rng.integers(len(starts), size=len(observed))
    starts, ends = starts[picks], ends[picks]
    return _dealt(ends - starts, ~observed[(starts + ends - 1) // 2], rng)


def like_any_gaps(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Each cell's pass, where each length of tile covers as many records."""
    lengths = _LENGTHS[max(_LONGEST * shape[0], 1) >= _LENGTHS]
    drawn = rng.choice(lengths, shape[0], p=1 / lengths / np.sum(1 / lengths))
    return _dealt(drawn, np.tile(rng.random((shape[0], 1)) < _OUTAGES, shape[1]), rng)


def like_absent_columns(series: Array, classes: int, rng: np.random.Generator) -> Array:
    """Each cell's pass, where a whole series lacks the class, as a new group lacks its target."""
    return np.asarray((deal(series, PASSES, rng)[:, None] + np.arange(classes)) % PASSES)


def _dealt(lengths: Array, together: Array, rng: np.random.Generator) -> Array:
    """Lay tiles end to end. The classes that are ``together`` in a tile go to one pass."""
    n = len(lengths)
    tile = np.searchsorted(np.cumsum(lengths.clip(1, max(_LONGEST * n, 1))), np.arange(n), "right")
    passes = np.where(
        together, *(rng.integers(PASSES, size=(n, k)) for k in (1, together.shape[1]))
    )
    return np.asarray(passes[tile])
