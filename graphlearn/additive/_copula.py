"""What a row's observed cells say of its missing ones: a Gaussian copula over the scales."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphlearn.additive._scales import DEVIATIONS, MEANS, REACH, Scale
from graphlearn.core import Array, blocks
from graphlearn.core._compile import compiled
from graphlearn.solvers._gaps import condition
from graphlearn.solvers._lookup import Coordinates

# A row costs the cube of its number of missing coordinates.
_MOST_DIMS = 256
_MOST_DUMMIES = 6
_LEAST_EIGENVALUE = 0.05
_LEAST_SHRINKAGE = 0.1
_BLOCK_CELLS = 2**15


@dataclass
class Copula:
    """Standardised normal scores and dummies, with their ``precision``.

    Scale q has ``sizes[q]`` points and the coordinates ``firsts[q]:firsts[q + 1]``. ``shares``
    holds the share of a dummy's level, and zero for a number. The conditional variance of the
    model's score is ⟨covariance of the missing coordinates, ``effect``⟩.
    """

    scores: Coordinates
    precision: Array
    effect: Array
    sizes: Array
    firsts: Array
    shares: Array

    def complete(self, positions: Array) -> Array:
        """Replace each -1 by the position of its conditional distribution; return the variances."""
        variance = np.zeros(len(positions))
        gaps = positions < 0
        if not gaps.any():
            return variance
        incomplete = np.flatnonzero(gaps.any(axis=1))
        for block in blocks(len(incomplete), max(2048, _BLOCK_CELLS // max(len(self.shares), 1))):
            rows = incomplete[block]
            part = positions[rows]
            missing = np.take(part < 0, self.scores.columns, axis=1)
            means, deviations, variance[rows] = condition(
                self.precision, self.scores(part), missing, self.effect
            )
            _place(part, means, deviations, self.sizes, self.firsts, self.shares)
            positions[rows] = part
        return variance


def fit_copula(scales: Sequence[Scale], positions: Array, target: Array, weight: Array) -> Copula:
    """Give the scales their ``dims``, and take their covariance pair by pair."""
    _allot_dims(scales, positions, target)
    scores = _coordinates(scales)
    root = np.sqrt(weight / weight.mean(), dtype=np.float32)[:, None]
    values = scores(positions, np.float32) * root
    held = (positions >= 0) * root
    together = (held.T @ held)[np.ix_(scores.columns, scores.columns)]
    # Few rows in common are little evidence of a correlation.
    covariance = (values.T @ values).astype(float) / (together + 3)
    np.fill_diagonal(covariance, 1.0)
    spectrum, axes = np.linalg.eigh(covariance)
    covariance = (axes * np.maximum(spectrum, _LEAST_EIGENVALUE)) @ axes.T
    covariance /= np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    dims = len(covariance)
    shrinkage = np.clip(dims / (len(positions) + dims), _LEAST_SHRINKAGE, 0.5)
    precision = np.linalg.inv((1 - shrinkage) * covariance + shrinkage * np.eye(dims))
    return Copula(
        scores,
        precision,
        np.zeros((dims, dims)),
        np.array([len(scale.points) for scale in scales], dtype=np.int64),
        np.cumsum([0, *(scale.dims for scale in scales)]),
        np.concatenate([[], *(scale.share[: scale.dims] * scale.is_label for scale in scales)]),
    )


def _coordinates(scales: Sequence[Scale]) -> Coordinates:
    return Coordinates.of([(q, s.copula_scores()) for q, s in enumerate(scales) if s.dims])


def _allot_dims(scales: Sequence[Scale], positions: Array, target: Array) -> None:
    """Fewer dummies if all do not fit, and then only the scales that say most of the target."""
    for dummies in (_MOST_DUMMIES, 4, 2):
        for scale in scales:
            scale.dims = min(dummies if scale.is_label else 1, len(scale.points) - 1)
        if sum(scale.dims for scale in scales) <= _MOST_DIMS:
            return
    scores = _coordinates(scales)
    moments = scores(positions, np.float32).T @ (target - target.mean(axis=0)).astype(np.float32)
    relevance = np.bincount(scores.columns, np.square(moments).sum(axis=1), len(scales))
    room = _MOST_DIMS // 2
    for scale in (scales[q] for q in np.argsort(-relevance, kind="stable")):
        scale.dims = scale.dims if scale.dims <= room else 0
        room -= scale.dims


@compiled
def _place(
    positions: Array, means: Array, deviations: Array, sizes: Array, firsts: Array, shares: Array
) -> None:
    """Each gap's position among the states of `Scale.gaps`."""
    missing = np.empty(positions.shape[1] + 1, np.uint32)
    for i in range(len(positions)):
        count = 0
        for q in range(positions.shape[1]):
            missing[count] = q
            count += positions[i, q] < 0
        for q in missing[:count]:
            first, last = firsts[q], firsts[q + 1]
            if first == last:
                position = -1.0
            elif shares[first] == 0:
                level = min(max(int(deviations[i, first] * DEVIATIONS - 0.5), 0), DEVIATIONS - 1)
                along = (min(max(means[i, first], -REACH), REACH) + REACH) / (2 * REACH)
                position = level * MEANS + along * (MEANS - 1)
            else:
                # The level whose chance has moved most takes it; the others keep their proportions.
                position, most, others, shift = 0.0, -1.0, 1.0, 0.0
                for j in range(first, last + 1):
                    share = shares[j] if j < last else max(others, 1e-9)
                    spread = np.sqrt(share * (1 - share))
                    moved = means[i, j] * spread if j < last else -shift
                    others, shift = others - share, shift + moved
                    if abs(moved) > (most + 1e-9) * spread:
                        most = abs(moved) / spread
                        position = 2 * (j - first) + min(max(share + moved, 0.0), 1.0)
            positions[i, q] = sizes[q] + 1 + position
