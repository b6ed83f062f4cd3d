"""A sample of related records. A random one would cut every record off from its neighbours."""

import numpy as np

from graphlearn.core import Array, subsample
from graphlearn.networks.encoding import SAMPLE_FLOOR, SAMPLE_ROWS
from graphlearn.networks.related._layout import Layout

# Time is sampled in so many stretches, and from at least so many series.
_STRETCHES, _FEWEST_SERIES = 4, 12
# Linked records are taken this many times more, as the outermost lack some of their links.
_LINKED = 3


def window(layout: Layout, observed: Array, rng: np.random.Generator) -> Array:
    """The positions of whole groups, stretches of time, or neighbourhoods of linked records.

    A class that few of those hold, by the mask ``(n, classes)``, gets more of its records.
    """
    n, size = len(layout), SAMPLE_ROWS * (_LINKED if layout.links else 1)
    if n <= size:
        return np.arange(n)
    chosen = np.zeros(n, dtype=bool)
    chosen[_stretches(layout, _series(layout, rng), rng)[: SAMPLE_FLOOR if layout.links else n]] = (
        True
    )
    for held in observed.T:
        if (lacking := SAMPLE_FLOOR - int(np.sum(held & chosen))) > 0:
            rest = np.flatnonzero(held & ~chosen)
            chosen[rest[subsample(len(rest), lacking, rng)]] = True
    while layout.links and (room := size - int(chosen.sum())) > 0:
        near = np.flatnonzero((sum(links @ chosen for links in layout.links) > 0) & ~chosen)
        if not len(near):
            near, room = np.flatnonzero(~chosen), min(room, SAMPLE_ROWS // 4)
        chosen[near[subsample(len(near), room, rng)]] = True
    return np.flatnonzero(chosen)


def _series(layout: Layout, rng: np.random.Generator) -> Array:
    """The records of some random series: enough to fill the sample, and to be typical."""
    codes = np.where(layout.finest < 0, -1 - np.arange(len(layout)), layout.finest)
    _, series, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    lots = rng.permutation(len(sizes))
    count = max(int(np.searchsorted(np.cumsum(sizes[lots]), SAMPLE_ROWS)), _FEWEST_SERIES)
    return np.flatnonzero(np.isin(series, lots[:count]))


def _stretches(layout: Layout, rows: Array, rng: np.random.Generator) -> Array:
    """At most a sample's worth of some records, in stretches that are spread over their time."""
    rows = rows[np.lexsort((rng.random(len(rows)), layout.time[rows]))]
    parts, length = np.array_split(rows, _STRETCHES), SAMPLE_ROWS // _STRETCHES
    return np.concatenate([part[max(len(part) - length, 0) // 2 :][:length] for part in parts])
