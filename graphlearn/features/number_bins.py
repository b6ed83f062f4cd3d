"""Many numbers to a small table of features, through bins that need no search.

A number's bin is read from the floating-point bits of its distance to the median: eight bins for
each doubling, over sixteen doublings on each side. So bins are narrow in the bulk of the values
and wide in the tails.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled
from graphlearn.features._maps import FeatureMap

_SIDE = 128
# Distances are shifted by this, so the first doubling is linear; its bits count as bin 0.
_NEAREST = 2.0**-4
_FIRST = int(np.float64(_NEAREST).view(np.int64) >> 49)


@dataclass
class NumberBins:
    """The features of each bin's middle, for numbers in units of ``scale`` from ``centre``."""

    centre: float
    scale: float
    table: Array

    @classmethod
    def fit(cls, mapped: FeatureMap, numbers: Array) -> "NumberBins":
        centre = float(np.median(numbers))
        apart = np.abs(numbers - centre)
        scale = float(np.quantile(apart[apart > 0], 0.25)) if apart.any() else 1.0
        edges = ((np.arange(_SIDE + 1) + _FIRST) << 49).view(np.float64) - _NEAREST
        middles = np.append(0.0, (edges[1:-1] + edges[2:]) / 2)
        return cls(centre, scale, mapped(centre + scale * np.concatenate([middles, -middles])))

    def __call__(self, numbers: Array) -> Array:
        """The bin of each number; a missing number's is one past the last."""
        codes = np.empty(len(numbers), dtype=np.int16)
        _bin(np.ascontiguousarray(numbers), self.centre, 1 / self.scale, codes)
        return codes


@compiled
def _bin(numbers: Array, centre: float, gain: float, codes: Array) -> None:
    # Without branches: gaps come at random, and a mispredicted branch costs more than the rest.
    for i in range(len(numbers)):
        z = (numbers[i] - centre) * gain
        step = (np.float64(abs(z) + _NEAREST).view(np.int64) >> 49) - _FIRST
        code = min(step, _SIDE - 1) + _SIDE * (z < 0)
        codes[i] = code + (z != z) * (2 * _SIDE - code)
