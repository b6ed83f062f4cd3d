"""The joint term: Gaussian kernels of several widths on all the columns at once (Nyström).

A missing cell is a coordinate with mean μ and variance v, and the kernel is its expectation,

    Π_j (1 + 2γv_j)^−½ exp(−γ(μ_j − c_j)² / (1 + 2γv_j)).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.additive.gam.smoother import Coordinates
from graphlearn.additive.gam.terms._base import TermInputs
from graphlearn.core import Array, blocks, parallel_map, stored
from graphlearn.learners import Predictor

# Two rows lie at a mean squared distance of 1, so these run from a broad trend to a local bump.
GAMMAS = (1.0, 4.0, 16.0)
# A kernel value costs this many products; the least important columns are left out.
_MOST_DIMS = 96
_BLOCK_ROWS = 1024
# A column with no effect of its own may still interact, so it keeps this weight in the metric.
_LEAST_WEIGHT = 0.25


@stored("joint-term")
@dataclass
class JointTerm(Predictor[TermInputs]):
    """A sum of Gaussian kernels against landmarks, one kernel for each γ.

    Attributes
    ----------
    means, variances : Coordinates
        From positions to the μ and v of each of the ``dims`` coordinates.
    gammas : (kernels,)
    landmarks : (kernels,) of (landmarks, dims)
    maps : (kernels,) of (landmarks, width)
        Multiply the kernel values. During the fit they whiten them into features; afterwards they
        give the scores, and the width is the number of outputs.
    """

    means: Coordinates
    variances: Coordinates
    gammas: list[float]
    landmarks: list[Array]
    maps: list[Array]

    @property
    def columns(self) -> list[int]:
        return np.unique(self.means.columns).tolist()

    @property
    def coordinates(self) -> list[Coordinates]:
        return [self.means, self.variances]

    def features(self, positions: Array) -> Array:
        """Those of each γ side by side, in single precision."""
        features = np.empty((len(positions), len(self.maps), self.maps[0].shape[1]), np.float32)

        def fill(rows: slice) -> None:
            for index, part in enumerate(self._mapped(positions[rows], np.float32)):
                features[rows, index] = part

        list(parallel_map(fill, blocks(len(positions), _BLOCK_ROWS)))
        return features.reshape(len(positions), -1)

    def scores(self, positions: Array, dtype: type = np.float64) -> Array:
        parts = blocks(len(positions), _BLOCK_ROWS)
        return np.vstack([sum(self._mapped(positions[rows], dtype)) for rows in parts])

    def narrow_scores(self, positions: Array) -> Array:
        """The scores without those of the widest kernel."""
        parts = self.gammas[1:], self.landmarks[1:], self.maps[1:]
        return (
            JointTerm(self.means, self.variances, *parts)
            .scores(positions, np.float32)
            .astype(float)
        )

    def __call__(self, inputs: TermInputs) -> Array:
        return self.scores(inputs.completed.positions)

    def _mapped(self, positions: Array, dtype: type) -> Iterator[Array]:
        means, variances = self.means(positions, dtype), self.variances(positions, dtype)
        for gamma, landmarks, matrix in zip(self.gammas, self.landmarks, self.maps, strict=True):
            yield _kernel(means, variances, gamma, landmarks) @ matrix.astype(dtype)


def _kernel(means: Array, variances: Array, gamma: float, landmarks: Array) -> Array:
    spread = 1 + 2 * gamma * variances
    rate = gamma / spread
    pulled = rate * means
    own = (pulled * means + 0.5 * np.log(spread)) @ np.ones(means.shape[1], means.dtype)
    landmarks = landmarks.T.astype(means.dtype)
    exponent = pulled @ (2 * landmarks)
    exponent -= rate @ np.square(landmarks)
    exponent -= own[:, None]
    # Values near underflow would slow every later product many times over.
    return np.exp(np.maximum(exponent, -25, out=exponent), out=exponent)


def fit_joint(
    bases: Sequence[ColumnBasis],
    importance: Array,
    positions: Array,
    residual: Array,
    count: int,
    rng: np.random.Generator,
) -> JointTerm | None:
    """About ``count`` landmarks where residuals are large, in a metric that follows importance."""
    if (each := count // len(GAMMAS)) < 4:
        return None
    ranked = (bases[q] for q in np.argsort(-importance, kind="stable"))
    tables: list[tuple[int, Array, Array]] = []
    dims = 0
    for basis in (basis for basis in ranked if basis.size > 1 and basis.free and basis.interacts):
        if dims < _MOST_DIMS:
            tables.append((basis.column, *basis.coordinates()))
            dims += tables[-1][1].shape[1]
    if len(tables) < 2:
        return None
    weights = importance[[column for column, _, _ in tables]]
    weights = weights / (weights.mean() or 1.0) + _LEAST_WEIGHT
    # Two rows are then at a mean squared distance of 1.
    weights /= 2 * weights.sum()
    pairs = list(zip(tables, weights, strict=True))
    means = Coordinates.of([(q, table * np.sqrt(w)) for (q, table, _), w in pairs])
    variances = Coordinates.of([(q, table * w) for (q, _, table), w in pairs])

    size = np.linalg.norm(residual, axis=1)
    # Without the cap, the few rows of a rare label would be all the landmarks.
    weight = np.minimum(size / (size.mean() or 1.0), 2) + 0.2
    priorities = rng.exponential(size=len(weight)) / weight
    drawn = np.flatnonzero(priorities <= np.partition(priorities, count - 1)[count - 1])
    drawn = rng.permutation(drawn)[: each * len(GAMMAS)]
    landmarks = np.split(means(positions[drawn]), len(GAMMAS))
    maps = []
    for gamma, points in zip(GAMMAS, landmarks, strict=True):
        gram = _kernel(points, np.zeros(points.shape), gamma, points) + 1e-4 * np.eye(each)
        maps.append(lapack.dtrtri(np.linalg.cholesky(gram), lower=True)[0].T)
    return JointTerm(means, variances, list(GAMMAS), landmarks, maps)
