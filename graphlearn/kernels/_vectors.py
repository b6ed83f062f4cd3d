"""Kernels for vectors. A number is a vector of length one."""

import math
from typing import Any, Self

import numpy as np

from graphlearn.core import Array, check_number
from graphlearn.kernels._base import FeatureKernel, Kernel, PreparedKernel
from graphlearn.records import fenced, fit_fence

# NumPy is slow along rows shorter than this, so such vectors are worked on column by column.
_SHORT = 16


def as_vectors(objects: Any) -> Array:
    """Numbers or vectors as a finite ``(n, d)`` array."""
    listed = objects.tolist() if getattr(objects, "dtype", None) == np.dtype(object) else objects
    try:
        vectors = np.asarray(listed, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"this kernel takes numbers, or vectors of one length ({error})."
        ) from error
    if not np.isfinite(vectors).all():
        raise ValueError("this kernel takes finite values. Leave out the missing objects.")
    return vectors.reshape(len(vectors), math.prod(vectors.shape[1:]))


def mean_and_scale(vectors: Array, weight: Array | None) -> tuple[Array, Array]:
    """Each coordinate's mean and deviation. A constant one gets an infinite scale, to drop out."""
    size = np.abs(vectors).max(axis=0)
    size[size == 0] = 1.0
    share = (
        np.full(len(vectors), 1 / len(vectors))
        if weight is None
        else np.divide(weight, np.sum(weight))
    )
    # Measuring from the first row makes a constant exactly zero.
    apart = (vectors - vectors[0]) / size
    shift = share @ apart
    mean, spread = vectors[0] / size + shift, np.sqrt(share @ (apart - shift) ** 2)
    return mean * size, np.where(spread > 1e-13, spread * size, np.inf)


class _Standardized(Kernel):
    _implies = "numeric"
    standardize: bool
    _fence: Array

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn each coordinate's mean and standard deviation, which no wild value sways."""
        vectors = as_vectors(objects)
        counted = vectors if sample_weight is None else vectors[np.asarray(sample_weight) > 0]
        self._fence = fit_fence(counted)
        self._mean, self._scale = mean_and_scale(fenced(vectors, self._fence), sample_weight)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_mean")

    def _vectors(self, objects: Any) -> Array:
        vectors = as_vectors(objects)
        if not self.standardize:
            return vectors
        self._check_fitted()
        if vectors.shape[1] != len(self._mean):
            raise ValueError(
                f"the kernel was fitted to vectors of length {len(self._mean)}; "
                f"got length {vectors.shape[1]}."
            )
        if vectors.shape[1] < _SHORT:
            vectors = np.asfortranarray(vectors)
        return (fenced(vectors, self._fence) - self._mean) / self._scale


class Linear(_Standardized, FeatureKernel):
    """The dot product x·z.

    Parameters
    ----------
    standardize : bool
        First give each coordinate mean 0 and variance 1, as learned in ``fit``. A wild value
        counts as the edge of the ordinary ones.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> kernels.Linear(standardize=False)([[1, 2]], [[3, 4]])
    array([[11.]])
    """

    def __init__(self, standardize: bool = True) -> None:
        self.standardize = standardize

    def transform(self, objects: Any) -> Array:
        """The vectors themselves, standardised on request."""
        return self._vectors(objects)


def _shared_scale(vectors: Array, scale: Array) -> float:
    """A floor for the scales of coordinates that plainly share a unit, as pixels do; else 0.

    Standardising alone would magnify those that hardly ever vary.
    """
    spans = np.ptp(vectors, axis=0)[np.isfinite(scale)]
    full = spans >= 0.8 * spans.max(initial=0)
    if len(spans) < 8 or full.mean() < 0.6:
        return 0.0
    return 0.9 * float(np.median(scale[np.isfinite(scale)][full]))


def _sharpness(vectors: Array) -> float:
    """γ times the mean squared distance: from ½ at 8 effective dimensions to 1 at 32.

    In more dimensions distances differ less, by the root of their number, so the kernel must be
    sharper to tell them apart.
    """
    if vectors.shape[1] <= 8:
        return 0.5
    some = vectors[:: -(-len(vectors) // 400)]
    some = some - some.mean(axis=0)
    gram = some @ some.T
    dimensions = np.trace(gram) ** 2 / (np.sum(gram**2) or 1.0)
    return float(np.clip(np.sqrt(dimensions / 32), 0.5, 1.0))


class RBF(_Standardized, PreparedKernel):
    """The Gaussian kernel exp(−γ‖x − z‖²).

    Parameters
    ----------
    gamma : float, optional
        By default, ½ to 1 over the mean squared distance between training objects: more for
        vectors that vary in many directions.
    standardize : bool
        First give each coordinate mean 0 and variance 1, as learned in ``fit``. With the default
        γ, coordinates that span one range, as pixels do, keep their proportions.

    Attributes
    ----------
    gamma_ : float
        The γ in use.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> kernels.RBF(gamma=1.0, standardize=False)([[0, 0]], [[0, 1]]).round(3)
    array([[0.368]])
    """

    def __init__(self, gamma: float | None = None, standardize: bool = True) -> None:
        self.gamma = gamma
        self.standardize = standardize

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn the coordinates' scales and, unless it is given, γ."""
        check_number("gamma", self.gamma, above=0, also=[None])
        super().fit(objects, sample_weight)
        vectors, varying = fenced(as_vectors(objects), self._fence), np.isfinite(self._scale)
        deviations = self._scale[varying]
        if self.gamma is None:
            self._scale = np.maximum(self._scale, _shared_scale(vectors, self._scale))
        variance = np.sum((deviations / (self._scale[varying] if self.standardize else 1.0)) ** 2)
        self.gamma_ = float(self.gamma or 1.0)
        if self.gamma is None and variance:
            self.gamma_ = _sharpness(self._vectors(vectors)) / float(2 * variance)
        return self

    def _prepare(self, objects: Any) -> Array:
        if self.gamma is None:
            self._check_fitted()
        return self._vectors(objects) * np.sqrt(self.gamma or self.gamma_)

    def _compare(self, a: Array, b: Array) -> Array:
        left, right = self._factors(a, b)
        exponent = left @ right.T
        return np.exp(np.minimum(exponent, 0.0, out=exponent), out=exponent)

    def _factors(self, a: Array, b: Array) -> tuple[Array, Array]:
        # Distances from dot products lose their digits far from the origin.
        origin = b[:1] if len(b) else 0.0
        a, b = a - origin, b - origin
        # One product gives 2a·b − ‖a‖² − ‖b‖², which saves three passes over the block.
        left = np.column_stack([2 * a, np.einsum("ij,ij->i", a, a), np.ones(len(a), a.dtype)])
        right = np.column_stack([b, -np.ones(len(b), b.dtype), -np.einsum("ij,ij->i", b, b)])
        return left, right


class Polynomial(_Standardized, PreparedKernel):
    """The kernel (1 + x·z / d)^degree for vectors of length d.

    Parameters
    ----------
    degree : int
        The highest order of the products of coordinates.
    standardize : bool
        First give each coordinate mean 0 and variance 1, as learned in ``fit``.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> kernels.Polynomial(degree=2, standardize=False)([[1, 1]], [[2, 2]])
    array([[9.]])
    """

    def __init__(self, degree: int = 2, standardize: bool = True) -> None:
        self.degree = degree
        self.standardize = standardize

    def _prepare(self, objects: Any) -> Array:
        check_number("degree", self.degree, least=1, whole=True)
        return self._vectors(objects)

    def _compare(self, a: Array, b: Array) -> Array:
        return (1.0 + a @ b.T / a.shape[1]) ** self.degree
