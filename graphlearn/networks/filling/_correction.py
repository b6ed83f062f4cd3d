"""What a linear fill misses, learned by kernel ridge regression on its held-out errors.

The kernel is exp(−‖w ∘ (x − x′)‖) + exp(−‖v · (e − e′)‖²), for a record's expected features x,
among them the target's own, e. The first part finds interactions. A class's weight in w grows with
the gradients of a first, small regression, so that idle classes drop out. The second straightens
the linear fill itself, which for instance seldom favours the middle levels of a graded label.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import scipy.linalg

from graphlearn.core import Array, blocks, cached

# The ridge, and the power of a class's squared gradients that becomes its weight. The benchmark
# fills.tables checks both; halving or doubling the ridge moves its errors by less than 1%.
_RIDGE, _POWER = 0.25, 0.35
# The rows of the small regression, and those and the outputs at which its gradients are taken.
_SMALL_ROWS, _GRADIENT_ROWS, _GRADIENT_OUTPUTS = 600, 200, 4
# The weights are learned again, up to so often, while that cuts the error to this share.
_ROUNDS, _PROGRESS = 4, 0.85
# The most features that are kept, by their weights.
_INPUTS = 64
# A correction must save the squared error of so many rows, and one that barely does is halved.
_DOUBT = 4.0
# Kernel values of this many rows stay in the cache.
_BLOCK_ROWS = 32


def _sides(first: Array, second: Array) -> tuple[Array, Array]:
    """Two matrices whose product is the squared distances between two sets of rows."""
    norms = [np.square(points).sum(axis=1, keepdims=True) for points in (first, second)]
    left = np.hstack([first, norms[0], np.ones_like(norms[0])])
    return left, np.vstack([-2 * second.T, np.ones_like(norms[1].T), norms[1].T])


def _roots(squares: Array) -> Array:
    """Distances, in place. The floor keeps the root from magnifying rounding error."""
    return np.sqrt(np.maximum(squares, 1e-6, out=squares), out=squares)


def _decay(distances: Array) -> Array:
    return np.exp(np.negative(distances, out=distances), out=distances)


def _solve(gram: Array, outputs: Array) -> tuple[Array, Array]:
    """The dual coefficients, and each row's leave-one-out prediction. ``gram`` is overwritten."""
    gram.flat[:: len(gram) + 1] += _RIDGE
    lower = scipy.linalg.cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
    root = scipy.linalg.lapack.strtri(lower, lower=True, overwrite_c=True)[0]
    coefficients = root.T @ (root @ outputs.astype(np.float32))
    return coefficients, outputs - coefficients / np.einsum("ij,ij->j", root, root)[:, None]


def _to_unit(weights: Array, features: Array) -> Array:
    """Weights at which two records typically lie 1 apart."""
    return weights / (np.sqrt(2 * np.square(weights) @ features.var(axis=0)) or 1.0)


def _weights(features: Array, owners: Array, outputs: Array) -> Array:
    """The weights w of some features, which are equal within each of their ``owners``."""
    features, outputs = features[:_SMALL_ROWS], outputs[:_SMALL_ROWS]
    outputs = outputs - outputs.mean(axis=0)
    outputs = outputs @ np.linalg.svd(outputs, full_matrices=False)[2][:_GRADIENT_OUTPUTS].T
    weights, error = _to_unit(np.ones(features.shape[1]), features), np.inf
    for _ in range(_ROUNDS):
        points = (features * weights).astype(np.float32)
        distances = _roots(np.matmul(*_sides(points, points)))
        coefficients, predicted = _solve(np.exp(-distances), outputs)
        before, error = error, np.sum(np.square(predicted - outputs))
        if error > _PROGRESS * before:
            break
        near = distances[:_GRADIENT_ROWS]
        # The kernel has no gradient at its peak.
        slopes = np.exp(-near) / near * (near > 0.02)
        power = np.zeros(len(weights))
        for dual in coefficients.T:
            gradients = (slopes * dual) @ points - (slopes @ dual)[:, None] * points[: len(near)]
            power += np.square(gradients * weights).sum(axis=0)
        weights = _to_unit(np.bincount(owners, power)[owners] ** _POWER, features)
    return weights


def _screened(centred: Array, usable: Array, outputs: Array) -> Array:
    """Those of the usable features that go most with the outputs, if rows are too few for all."""
    strength = np.square((outputs - outputs.mean(axis=0)).T.astype(np.float32) @ centred).sum(
        axis=0
    )[usable]
    most = max(2 * _INPUTS, len(centred) // 2)
    return np.sort(usable[np.argsort(-strength, kind="stable")[:most]])


def _none() -> Array:
    return np.zeros(0, dtype=int)


@cached
@dataclass
class Correction:
    """An addition to one class's linear fills. With no inputs, none was found to pay.

    Attributes
    ----------
    inputs : (k,) of int
        Features of a batch: first those of x, and from ``split`` on those of e.
    split : int
    centre, weights : (k,)
    points : (m, k)
        The training records' inputs, less the centre and times the weights.
    coefficients : (m, outputs)
    """

    inputs: Array = field(default_factory=_none)
    split: int = 0
    centre: Array = field(default_factory=_none)
    weights: Array = field(default_factory=_none)
    points: Array = field(default_factory=_none)
    coefficients: Array = field(default_factory=_none)

    @classmethod
    def fit(
        cls, features: Array, owners: Array, target: int, outputs: Array, linear: Array
    ) -> "Correction":
        """From held-out records in random order: their expected ``features`` and ``linear`` fills.

        ``owners`` are the class of each feature, or -1 for one that is not to be used.
        """
        centre, errors = features.mean(axis=0), outputs - linear
        # Squares of the errors themselves could underflow or overflow.
        if not (size := np.hypot.reduce(errors.ravel()) / np.sqrt(errors.size)):
            return cls()
        centred = features - centre
        near = _screened(centred, np.flatnonzero(owners >= 0), outputs / size)
        # Straightening a single feature would only blur the point at which its label flips.
        own = np.flatnonzero((owners == target) & (np.sum(owners == target) > 1))
        weights = _weights(centred[:, near], owners[near], outputs / size)
        kept = np.argsort(-weights * centred[:, near].std(axis=0), kind="stable")[:_INPUTS]
        near, weights = near[kept], _to_unit(weights[kept], centred[:, near[kept]])
        inputs = np.append(near, own)
        weights = np.append(weights, _to_unit(np.ones(len(own)), centred[:, own]))
        points = (centred[:, inputs] * weights).astype(np.float32)
        found = cls(inputs, len(near), centre[inputs].astype(float), weights, points)
        coefficients, predicted = _solve(np.vstack([*found._kernel(points, points)]), errors / size)
        agreement, power = np.sum(predicted * errors / size), np.sum(np.square(predicted))
        saved = max(agreement, 0.0) ** 2 / (power or 1.0) / errors.shape[1]
        if saved <= _DOUBT:
            return cls()
        trust = agreement / power * saved / (saved + _DOUBT)
        found.coefficients = coefficients.astype(float) * (size * trust)
        return found

    def _kernel(self, first: Array, second: Array) -> Iterator[Array]:
        """The kernel's values, for a few of the ``first`` points at a time.

        Only sums need double precision, lest their rounding vary with the other rows of a block.
        """
        near, to_near = _sides(first[:, : self.split], second[:, : self.split])
        own, to_own = _sides(first[:, self.split :], second[:, self.split :])
        for rows in blocks(len(first), _BLOCK_ROWS):
            values = _decay(_roots(np.asarray(near[rows] @ to_near, np.float32)))
            if self.split < len(self.inputs):
                values += _decay(np.asarray(own[rows] @ to_own, np.float32))
            yield values

    def __call__(self, features: Array) -> Array | float:
        """The additions ``(n, outputs)``, for some records' expected features."""
        if not len(self.inputs):
            return 0.0
        asked = (features[:, self.inputs] - self.centre) * self.weights
        points, coefficients = self.points.astype(float), self.coefficients
        return np.vstack([values @ coefficients for values in self._kernel(asked, points)])
