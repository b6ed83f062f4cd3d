"""Hiding cells of related records, in the shapes that gaps have.

A single hidden cell has close neighbours, so it says little of a run of gaps. A *round* therefore
cuts the records, in their order, into tiles, and deals each tile's classes to a few *passes*. A
pass hides what it was dealt, and so every cell is hidden once in a round.
"""

import numpy as np

from graphlearn.core import Array, deal

PASSES = 5
# A tile holds at most this share of the records.
_LONGEST = 0.1
# The lengths of the tiles that stand for gaps of any other shape.
_LENGTHS = 3 ** np.arange(6)
# The share of those tiles in which all classes are hidden together, as in an outage.
_OUTAGES = 0.3


def like_real_gaps(observed: Array, rng: np.random.Generator) -> Array:
    """Each cell's pass, where a tile has the length of a real gap and the classes that it lacks."""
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
