"""Each member of a set regressed on all the others: Gaussian conditioning on their indicators.

With Z the training sets and P = (ZᵀZ + λI)⁻¹, the scores of a set z are z(I − P / diag P), which
is Steck's EASE (2019). With ZᵀZ = V S² Vᵀ and B = V S²(S² + λ)⁻¹ Vᵀ, a member that z lacks scores

    (zB)_j / (1 − B_jj)

so the leading directions V are all that is kept, and every λ costs one product.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from graphlearn.core import Array, cached

# On MovieLens likes, 512 directions complete as well as all of them, and 128 lose 2%.
_RANK = 512
# The directions take at most 64 MB.
_CELLS = 2**23


@cached
@dataclass
class MemberRidge:
    """The leading right singular vectors V of the sets' indicators, with the ridge λ.

    Attributes
    ----------
    directions : (members, rank)
    powers : (rank,)
        The squared singular values.
    ridge : float
    """

    directions: Array
    powers: Array
    ridge: float = 1.0

    @classmethod
    def fit(cls, sets: Any, rng: np.random.Generator) -> "MemberRidge":
        """From sparse indicators ``(n, members)``."""
        if (members := sets.shape[1]) <= _RANK:
            powers, directions = np.linalg.eigh((sets.T @ sets).toarray())
            return cls(directions, powers.clip(0))
        rank, seed = min(_RANK, _CELLS // members, sets.shape[0]), int(rng.integers(2**31))
        if sets.shape[0] <= 2 * _RANK:
            # The Gram matrix of few sets is quicker to decompose.
            powers, left = np.linalg.eigh((sets @ sets.T).toarray())
            top = np.flatnonzero(powers > 1e-6)[::-1][:rank]
            return cls(sets.T @ (left[:, top] / np.sqrt(powers[top])), powers[top])
        _, singular, rows = randomized_svd(sets, rank, n_iter=2, random_state=seed)
        return cls(np.ascontiguousarray(rows.T), singular**2)

    @property
    def _is_truncated(self) -> bool:
        return len(self.powers) < len(self.directions)

    def __call__(self, known: Any) -> Array:
        """The scores of the members that sparse sets lack, and 0 for those that they hold."""
        kept = self.powers / (self.powers + self.ridge)
        scores = (known @ self.directions * kept) @ self.directions.T
        scores /= 1 - np.einsum("jr,jr,r->j", self.directions, self.directions, kept)
        scores[known.nonzero()] = 0.0
        return np.asarray(scores)

    def leverage(self, sets: Any) -> Array:
        """Each training set's diagonal entry of the hat matrix, zᵀ(ZᵀZ + λI)⁻¹z."""
        return np.asarray(np.square(sets @ self.directions) @ (1 / (self.powers + self.ridge)))

    def coordinates(self, sets: Any) -> Array:
        """Dense outputs for a regression: the indicators themselves, unless they are many."""
        return np.asarray(sets @ self.directions if self._is_truncated else sets.toarray())

    def members(self, points: Array, own: Any = None) -> Array:
        """From `coordinates` back to a score for each member.

        For points that answer for training sets, what each owes to its ``own`` set having shaped
        the directions is taken out, as in leave-one-out.
        """
        if not self._is_truncated:
            return points
        scores = points @ self.directions.T
        if own is not None:
            place = own @ self.directions
            scaled = place / (self.powers + 1e-6)
            others = np.maximum(1 - (place * scaled).sum(axis=1), 1e-3)
            share = (points * scaled).sum(axis=1) / others
            scores -= share[:, None] * (own.toarray() - place @ self.directions.T)
        return np.asarray(scores)
