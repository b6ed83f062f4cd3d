"""Which objects go together, from how often each pair occurred.

The *lift* of a pair is its probability over what independence would give it. It is estimated by
the leading singular vectors of the counts, with busy objects scaled down.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils.extmath import randomized_svd

from graphlearn.core import Array, cached, subsample

# The ranks, and the floors under the lift, among which held-out pairs choose.
_RANKS, _FLOORS = (2, 4, 8, 16, 32, 64, 128), (0.01, 0.1, 0.4)
_HELD_SHARE, _HELD_CELLS = 0.1, 2**22


@cached
@dataclass
class Affinities:
    """lift(a, b) = max(``left[a] @ right[b]``, 0) + ``floor``.

    Attributes
    ----------
    left : (rows, rank)
    right : (columns, rank)
    floor : float
    """

    left: Array
    right: Array
    floor: float

    @classmethod
    def fit(cls, counts: Any, rank: int, floor: float, rng: np.random.Generator) -> "Affinities":
        """From a sparse matrix of counts."""
        rows, columns = counts.sum(axis=1), counts.sum(axis=0)
        # Adding the mean keeps rare objects from taking whole singular vectors for themselves.
        down, across = ((each + each.mean() + 1e-9) ** -0.5 for each in (rows, columns))
        scaled = scipy.sparse.diags_array(down) @ counts @ scipy.sparse.diags_array(across)
        left, values, right = randomized_svd(
            scaled, min(rank, *counts.shape), n_iter=5, random_state=rng.integers(2**31)
        )
        left *= values * rows.sum() / (down * np.maximum(rows, 1))[:, None]
        return cls(left, right.T / (across * (columns + 1))[:, None], floor)

    @classmethod
    def tuned(cls, counts: Any, rng: np.random.Generator) -> "Affinities":
        """Fit to most of the counts, at the rank and floor that make the rest likeliest."""
        held = scipy.sparse.coo_array(counts, copy=True)
        held.data = rng.binomial(held.data.astype(int), _HELD_SHARE).astype(float)
        held.eliminate_zeros()
        kept = counts - held
        whole, prior = cls.fit(kept, _RANKS[-1], 0.0, rng), kept.sum(axis=0) + 1
        asked = subsample(held.nnz, max(_HELD_CELLS // len(prior), 400), rng)
        rows, columns = held.row[asked], held.col[asked]
        best, most = whole, -np.inf
        for rank in _RANKS:
            left, right = whole.left[:, :rank], whole.right[:, :rank]
            lifts = np.maximum(left[rows] @ right.T, 0)
            own, totals = lifts[np.arange(len(rows)), columns], lifts @ prior
            for floor in _FLOORS:
                likelihood = np.log((own + floor) / (totals + floor * prior.sum())).sum()
                if likelihood > most:
                    best, most = cls(left, right, floor), likelihood
        return best

    def log_lifts(self, rows: Array) -> Array:
        """``(len(rows), columns)``."""
        return np.asarray(np.log(np.maximum(self.left[rows] @ self.right.T, 0) + self.floor))
