"""Matrix factorisation by variational Bayes: response ≈ u(a)ᵀ v(b).

Each object's factors have a Gaussian posterior, and a sweep updates one side exactly given the
other side's means and covariances. The noise and each factor's prior precision are estimated
along the way, so there is no penalty to tune, and a factor that explains nothing is dropped.
"""

import numpy as np
import scipy.sparse
from sklearn.utils.extmath import randomized_svd

from graphlearn.core import Array
from graphlearn.learners.pairs.solver._loops import dots, posteriors, sums

# A factor is dropped once its means hold less than this share of its second moment.
_DEAD = 1e-3
# The prior and the noise wait for this many sweeps, or weak factors are dropped too soon.
_FIXED_SWEEPS = 15
# Until then, the noise is taken as this share of the variance. More would drop them too.
_FIRST_NOISE = 0.3


class Factors:
    """Both sides' posteriors. Each call of `sweep` goes on from the last.

    Attributes
    ----------
    means : [(objects, rank), (objects, rank)]
    priors : (2, rank)
        The precisions.
    noise : float
    """

    def __init__(
        self,
        pairs: Array,
        response: Array,
        weight: Array,
        counts: tuple[int, int],
        rank: int,
        rng: np.random.Generator,
    ) -> None:
        """Start from the leading singular vectors, with frequent objects scaled down."""
        rank = min(rank, *counts)
        totals = [
            np.bincount(side, weight, count) for side, count in zip(pairs, counts, strict=True)
        ]
        scales = [(each + each.mean()) ** -0.5 for each in totals]
        cells = weight * response * scales[0][pairs[0]] * scales[1][pairs[1]]
        matrix = scipy.sparse.csr_array((cells, tuple(pairs)), shape=counts)
        axes = randomized_svd(matrix, rank, n_iter=4, random_state=rng.integers(2**31))[2].T
        variance = float(np.average(response**2, weights=weight)) or 1.0
        self.noise, spread = _FIRST_NOISE * variance, np.sqrt((1 - _FIRST_NOISE) * variance / rank)
        self.priors = np.full((2, rank), 1 / spread)
        axes *= scales[1][:, None]
        axes *= np.sqrt(spread / (np.average(axes**2, axis=0, weights=totals[1]) + 1e-30))
        self.means = [np.zeros((counts[0], rank)), np.ascontiguousarray(axes)]
        rows, columns = np.tril_indices(rank)
        self._moments = np.ascontiguousarray(axes[:, rows] * axes[:, columns], np.float32)
        self._sweeps = 0

    @property
    def is_tuned(self) -> bool:
        """Whether the priors and the noise have been estimated for long enough to settle."""
        return self._sweeps >= 2 * _FIXED_SWEEPS or not self.priors.size

    def scores(self, pairs: Array) -> Array:
        return dots(*pairs, *self.means)

    def sweep(self, pairs: Array, response: Array, weight: Array, noise: float | None) -> None:
        """Update both sides, and then the priors and, unless it is given, the noise."""
        if not (rank := self.priors.shape[1]):
            return
        rows, columns = np.tril_indices(rank)
        precision, seconds, firsts = weight / (noise or self.noise), [], []
        for side in (0, 1):
            own, other, count = pairs[side], pairs[1 - side], len(self.means[side])
            self._moments = sums(own, other, precision, self._moments, count)
            linear = sums(own, other, precision * response, self.means[1 - side], count)
            self.means[side] = posteriors(self._moments, linear, self.priors[side])
            held = np.bincount(own, minlength=count) > 0
            seconds.append(self._moments[:, rows == columns][held].mean(axis=0, dtype=float))
            firsts.append(np.mean(self.means[side][held] ** 2, axis=0))
        self._sweeps += 1
        if self._sweeps <= _FIXED_SWEEPS:
            return
        # The expected squared error, from the equations that the last update solved.
        freedom = held.sum() * np.sum(1 - self.priors[1] * seconds[1])
        left = precision @ response**2 - np.sum(linear * self.means[1]) + freedom
        self.noise = max((noise or self.noise) * left / len(response), self.noise / 10, 1e-6)
        alive = np.min(np.divide(firsts, seconds), axis=0) > _DEAD
        self.priors = 1 / np.array(seconds)[:, alive]
        if not alive.all():
            self.means = [np.ascontiguousarray(means[:, alive]) for means in self.means]
            self._moments = np.ascontiguousarray(self._moments[:, alive[rows] & alive[columns]])
