"""The features of many classes, side by side in one array.

With few records, the time goes into Python calls. So all the numbers are then encoded in one call.
"""

from collections.abc import Sequence

import numpy as np

from graphlearn.core import Array
from graphlearn.features._encoder import Encoder
from graphlearn.kernels import Numeric
from graphlearn.kernels.protocol import NumericStack, acts_as
from graphlearn.records import Column

# With more records than this, a column at a time is as quick, and stays in the cache.
_FEW_ROWS = 64


class SideBySide:
    """The features of some encoders; those of encoder q are ``bounds[q]:bounds[q + 1]``."""

    def __init__(self, encoders: Sequence[Encoder]) -> None:
        self.encoders = encoders
        self.bounds = np.cumsum([0] + [encoder.width for encoder in encoders])
        self._numbers = [q for q, encoder in enumerate(encoders) if _is_plain_number(encoder)]
        self._others = sorted(set(range(len(encoders))).difference(self._numbers))
        maps = [encoders[q].map for q in self._numbers]
        self._kernels = NumericStack([mapped.kernel for mapped in maps])
        widths = np.diff(self.bounds)[self._numbers]
        # Every map is padded to the widest; these of its features are real, and go to these places.
        features = np.arange(widths.max(initial=0))
        self._real = features < widths[:, None]
        self._places = (self.bounds[self._numbers, None] + features)[self._real]
        # A last row takes the offset away.
        self._maps = np.zeros((len(maps), self._kernels.width + 1, len(features)))
        for padded, mapped in zip(self._maps, maps, strict=True):
            padded[: len(mapped.projection), : mapped.width] = mapped.projection
            padded[-1, : mapped.width] = -mapped.offset

    def encode(self, columns: Sequence[Column]) -> tuple[Array, Array]:
        """Features ``(n, all widths)``, zero at a gap, and which classes each record holds."""
        n, left = len(columns[0]), list(range(len(columns)))
        features, observed = np.zeros((n, self.bounds[-1])), np.zeros((n, len(columns)), bool)
        if n <= _FEW_ROWS and self._numbers:
            numbers = np.array([columns[q].values for q in self._numbers])
            held = numbers == numbers
            mapped = self._kernels(numbers) @ self._maps[:, :-1] + self._maps[:, -1:]
            mapped[~held] = 0.0
            features[:, self._places] = mapped.swapaxes(0, 1)[:, self._real]
            observed[:, self._numbers], left = held.T, self._others
        for q in left:
            if columns[q].observed.any():
                block = features[:, self.bounds[q] : self.bounds[q + 1]]
                block[:], observed[:, q] = self.encoders[q].encode(columns[q])
        return features, observed


def _is_plain_number(encoder: Encoder) -> bool:
    own = encoder.source.seen and not encoder.source.width and encoder.map.landmarks is None
    return own and acts_as(encoder.map.kernel, Numeric)
