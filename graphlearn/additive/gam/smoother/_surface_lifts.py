"""What a missing cell adds to the log of the mean through its interactions.

With t the tables of the missing cells and g the surfaces, log E exp(t + g) = log E exp(t) +
log E′ exp(g), where E′ is over each cell's distribution tilted by exp(t). The first part is the
cells' own lifts. The second is taken over quasi-random completions of the row.
"""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import qmc

from graphlearn.additive.gam.smoother._lookup import Lookup, Surface, interpolate
from graphlearn.additive.gam.smoother._mixtures import Mixtures, depths
from graphlearn.core import Array, blocks

# Sobol' points are balanced at a power of two. This many resolve a level with a share of 1%.
_COMPLETIONS = 64
_BLOCK_ROWS = 1024


def interacting_gaps(lookup: Lookup, mixtures: Mixtures, positions: Array) -> Array:
    """A mask of the mixed cells that some surface reads."""
    columns = [column for surface in lookup.surfaces for column in surface.columns]
    return np.asarray((positions >= mixtures.firsts) & np.isin(range(positions.shape[1]), columns))


def surface_lifts(lookup: Lookup, mixtures: Mixtures, positions: Array) -> Array:
    """``(rows,)``: log E′ exp(g), less the g that the lookup gives at the mixed states."""
    gaps, lifts = interacting_gaps(lookup, mixtures, positions), np.zeros(len(positions))
    if not len(rows := np.flatnonzero(gaps.any(axis=1))):
        return lifts
    columns = sorted({column for surface in lookup.surfaces for column in surface.columns})
    surfaces = [
        Surface((columns.index(s.columns[0]), columns.index(s.columns[1])), s.left, s.right)
        for s in lookup.surfaces
    ]
    ranks = (qmc.Sobol(len(columns), scramble=False).random(_COMPLETIONS).T * _COMPLETIONS).astype(
        int
    )
    for some in (rows[block] for block in blocks(len(rows), _BLOCK_ROWS)):
        # Each row as it stands comes last. Its first gaps get the first, and evenest, dimensions.
        filled = np.repeat(positions[some][:, None, columns], _COMPLETIONS + 1, axis=1)
        dimension = np.cumsum(gaps[some], axis=1) - 1
        for place, q in enumerate(columns):
            if len(own := np.flatnonzero(gaps[some, q])):
                points = _quantiles(lookup, mixtures, q, positions[some[own], q])
                filled[own, :-1, place] = np.take_along_axis(points, ranks[dimension[own, q]], 1)
        flat = np.ascontiguousarray(filled.reshape(-1, len(columns)))
        scores = np.zeros((len(flat), 1))
        for surface in surfaces:
            surface.add_to(scores, flat)
        scores = scores.reshape(len(some), -1)
        lifts[some] = logsumexp(scores[:, :-1], axis=1) - np.log(_COMPLETIONS) - scores[:, -1]
    return lifts


def _quantiles(lookup: Lookup, mixtures: Mixtures, q: int, positions: Array) -> Array:
    """``(cells, completions)``: equally likely points of column ``q``, under the tilt."""
    first, size = int(lookup.starts[q]), int(mixtures.firsts[q])
    points = slice(first, first + size)
    chances = mixtures.chances[first + size : int(lookup.starts[q + 1]), points].toarray()
    heights = np.exp(depths(lookup)[points, 0])
    below = np.cumsum(interpolate(chances, positions - size) * heights, 1)
    counts = np.diff(np.rint(_COMPLETIONS * below / below[:, -1:]), prepend=0).astype(int)
    return np.repeat(np.tile(np.arange(size), len(positions)), counts.ravel()).reshape(
        len(counts), -1
    )
