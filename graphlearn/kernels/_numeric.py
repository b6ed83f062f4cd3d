"""The kernel for a single number: a line plus a smooth curve."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from graphlearn.core import Array, check_number
from graphlearn.kernels._base import FeatureKernel
from graphlearn.kernels._vectors import as_vectors, mean_and_scale

# The share of each tail that the line clips, and the most knots of the rank transform.
_TAIL = 0.005
_KNOTS = 256
# The line ends this many interdecile ranges out: in a small table, one wild value is more
# than the tail.
_FENCE = 6.0


def _as_numbers(objects: Any) -> Array:
    vectors = as_vectors(objects)
    if vectors.shape[1] != 1:
        raise ValueError("Numeric takes single numbers. Use RBF or Linear for vectors.")
    return vectors[:, 0]


class Numeric(FeatureKernel):
    """A line plus a smooth curve, whatever the number's unit and distribution.

    The first feature, the line, is the value with its extreme 0.5% clipped, standardised. The
    others, the curve, are cos(πku)/k for k = 1, 2, …, where u is the value's rank between 0
    and 1; they are centred, and their variances sum to 1.

    Parameters
    ----------
    terms : int or "auto"
        The number of cosines. By default the cube root of the number of values, from 4 to 12, and
        the self-tuning estimators add what else the data supports. A number is final: 0 is a line.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> kernels.Numeric().fit(range(100)).transform([3, 50]).shape
    (2, 5)
    """

    _implies = "numeric"

    def __init__(self, terms: int | str = "auto") -> None:
        self.terms = terms

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_knots")

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn the ranks and scales."""
        check_number("terms", self.terms, least=0, whole=True, also=["auto"])
        numbers = _as_numbers(objects)
        if sample_weight is None:
            values, counts = np.unique(numbers, return_counts=True)
        else:
            values, codes = np.unique(numbers, return_inverse=True)
            counts = np.bincount(codes, sample_weight)
            values, counts = values[counts > 0], counts[counts > 0]
        # Ranks by the root of the count leave room for the tail of a column that is mostly zero.
        mass = np.sqrt(counts)
        ranks = (np.cumsum(mass) - mass / 2) / mass.sum()
        knots = np.unique(np.searchsorted(ranks, np.linspace(ranks[0], ranks[-1], _KNOTS)))
        knots = np.arange(len(values)) if len(values) <= _KNOTS else knots
        self._knots, self._ranks = values[knots], ranks[knots]

        share = np.cumsum(counts) / counts.sum()
        low, high = values[np.searchsorted(share, [_TAIL, 1 - _TAIL])]
        if low == high:
            low, high = values[0], values[-1]
        first, last = values[np.searchsorted(ranks, [0.1, 0.9]).clip(max=len(values) - 1)]
        if last > first:
            reach = _FENCE * (last - first)
            low, high = max(low, first - reach), min(high, last + reach)
        self._limits = np.array([low, high])
        mean, scale = mean_and_scale(np.clip(values, low, high)[:, None], counts)
        self._line_mean, self._line_scale = float(mean[0]), float(scale[0])

        terms = np.clip(np.cbrt(counts.sum()), 4, 12) if self.terms == "auto" else self.terms
        cosines = _cosines(self._rank(values), min(int(terms), len(values) - 1))
        self._curve_mean = counts @ cosines / counts.sum()
        variance = counts @ np.square(cosines - self._curve_mean).sum(axis=1) / counts.sum()
        self._curve_scale = float(np.sqrt(variance)) or 1.0
        return self

    def transform(self, objects: Any) -> Array:
        """The line in the first column, and the curve in the rest."""
        self._check_fitted()
        numbers = _as_numbers(objects)
        return _features(self, numbers, self._rank(numbers))

    def _rank(self, numbers: Array) -> Array:
        return np.interp(numbers, self._knots, self._ranks)


class NumericStack:
    """Several fitted `Numeric` kernels as one. A narrower one is padded with unused features."""

    def __init__(self, kernels: Sequence[Any]) -> None:
        self._kernels = kernels
        self.width = 1 + max((len(kernel._curve_mean) for kernel in kernels), default=0)
        self._limits = np.reshape([kernel._limits for kernel in kernels], (-1, 2)).T
        self._line_mean = np.array([kernel._line_mean for kernel in kernels])
        self._line_scale = np.array([kernel._line_scale for kernel in kernels])
        self._curve_scale = np.array([kernel._curve_scale for kernel in kernels])[:, None]
        self._curve_mean = np.zeros((len(kernels), self.width - 1))
        for mean, kernel in zip(self._curve_mean, kernels, strict=True):
            mean[: len(kernel._curve_mean)] = kernel._curve_mean

    def __call__(self, numbers: Array) -> Array:
        """From ``(kernels, n)`` to ``(kernels, n, width)``."""
        ranks = np.array(list(map(Numeric._rank, self._kernels, numbers)))
        return _features(self, numbers.T, ranks.T).swapaxes(0, 1)


def _features(fitted: Numeric | NumericStack, numbers: Array, ranks: Array) -> Array:
    line = (np.clip(numbers, *fitted._limits) - fitted._line_mean) / fitted._line_scale
    cosines = _cosines(ranks, fitted._curve_mean.shape[-1])
    curve = (cosines - fitted._curve_mean) / fitted._curve_scale
    return np.concatenate([line[..., None], curve], axis=-1)


def _cosines(ranks: Array, terms: int) -> Array:
    """cos(πku)/k for k from 1 to ``terms``, by the Chebyshev recurrence."""
    cosines = np.ones((terms + 2, *ranks.shape))
    cosines[1] = np.cos(np.pi * ranks)
    twice = 2 * cosines[1]
    for k in range(2, terms + 1):
        cosines[k] = cosines[k - 1] * twice - cosines[k - 2]
    return np.moveaxis(cosines[1:-1], 0, -1) / np.arange(1, terms + 1)
