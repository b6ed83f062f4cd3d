"""Cells of some vectors that are hidden, so as to judge ways of filling them."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, subsample

# The share of each row that is hidden. It is small,
# so that the rows stay much as they will be filled.
_SHARE = 0.1
# About so many cells tell two fills apart. They come from so many rows, at least and at most.
_CELLS, _ROWS = 2000, (100, 1000)
# With fewer cells than this, a choice would be a matter of luck.
_FEWEST = 100
# A fill is better if it wins by this many standard errors.
_CLEAR = 2.0


def fill_loss(errors: Array) -> Array:
    """The pseudo-Huber loss √(1 + e²) − 1 of standardised errors, so that no outlier decides.

    It is 0 for NaN, which marks a cell that was missing anyway.
    """
    return np.asarray(np.hypot(1, np.nan_to_num(errors)) - 1)


@dataclass
class HeldOutCells:
    """In each of the ``rows`` ``(m,)``, some ``coordinates`` and their ``values``, ``(m, h)``."""

    rows: Array
    coordinates: Array
    values: Array

    @classmethod
    def of(cls, vectors: Array, rng: np.random.Generator) -> "HeldOutCells":
        n, width = vectors.shape
        each = max(1, round(_SHARE * width))
        rows = subsample(n, int(np.clip(_CELLS // each, *_ROWS)), rng)
        coordinates = np.argsort(rng.random((len(rows), width)), axis=1)[:, :each]
        return cls(rows, coordinates, vectors[rows[:, None], coordinates])

    @property
    def are_enough(self) -> bool:
        return int(np.count_nonzero(~np.isnan(self.values))) >= _FEWEST

    def hidden_in(self, vectors: Array) -> Array:
        rest = vectors.copy()
        rest[self.rows[:, None], self.coordinates] = np.nan
        return rest

    def losses(self, filled: Array, scale: Array) -> Array:
        """For each of the rows, how far its filled cells are from the truth."""
        errors = filled[self.rows[:, None], self.coordinates] - self.values
        return fill_loss(errors / np.where(scale > 0, scale, np.inf)[self.coordinates]).sum(axis=1)

    def favour(self, filled: Array, rival: Array, scale: Array) -> bool:
        """Whether one filling of the vectors is clearly nearer the truth than another."""
        gains = self.losses(rival, scale) - self.losses(filled, scale)
        return bool(gains.mean() > _CLEAR * gains.std() / np.sqrt(len(gains)))
