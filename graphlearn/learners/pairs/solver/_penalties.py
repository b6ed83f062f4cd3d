"""The penalties of the product kernel's weights, and their update from the evidence.

A *block* joins a group of features, or the objects themselves, of one side with one of the other.
Each block has a penalty. A *band* is the features of a group whose variances lie within a factor of
two. The penalty on a product of two features is divided by the *relevances* of their bands, so a
kernel's rough features can be dropped while its smooth ones are kept. This is automatic relevance
determination, by bands.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import isotonic_regression

from graphlearn.core import Array, cached_property

# One update moves a penalty by at most this factor.
_LONGEST_MOVE = 8.0
_LIMITS = (1e-4, 1e7)
# A band's relevance is pulled towards 1, as by so many degrees of freedom.
_PRIOR_FREEDOM = 4
# Features of less variance than this share one band.
_FAINTEST = 2.0**-24


@dataclass(frozen=True)
class Bands:
    """One side's bands, in order of their groups, and then of falling variance.

    Attributes
    ----------
    codes : (features,) of int
        The constant's is 0.
    groups, relevance : (bands,)
    """

    codes: Array
    groups: Array
    relevance: Array

    @classmethod
    def of(cls, groups: Array, variances: Array) -> "Bands":
        octaves = np.ceil(-np.log2(np.maximum(variances, _FAINTEST)))
        bands, codes = np.unique([groups, octaves], axis=1, return_inverse=True)
        return cls(codes.ravel(), bands[0], np.ones(bands.shape[1]))

    def updated(self, freedom: Array, sizes: Array) -> "Bands":
        """From each feature's degrees of freedom and size. No band outranks a smoother one."""
        total = np.bincount(self.codes, freedom) + _PRIOR_FREEDOM
        relevance = (np.bincount(self.codes, sizes) * self.relevance + _PRIOR_FREEDOM) / total
        for own in self.groups == np.unique(self.groups)[:, None]:
            falling = isotonic_regression(relevance[own], weights=total[own], increasing=False)
            relevance[own] = falling.x if own.sum() > 1 else 1.0
        return replace(self, relevance=relevance)


@dataclass(frozen=True)
class Penalties:
    """The penalties of a vector of weights that starts with the products of features.

    Attributes
    ----------
    blocks : (weights,) of int
    values : (blocks,)
    bands : (Bands, Bands)
    """

    blocks: Array
    values: Array
    bands: tuple[Bands, Bands]

    @cached_property
    def each(self) -> Array:
        """Each weight's penalty."""
        each = self.values[self.blocks]
        relevance = np.outer(*(side.relevance[side.codes] for side in self.bands))
        each[: relevance.size] /= relevance.ravel()
        return np.asarray(each)

    def totals(self, values: Array) -> Array:
        return np.bincount(self.blocks, values)

    def updated(self, weights: Array, freedom: Array, noise: float) -> "Penalties":
        """MacKay's update, from each weight's degrees of freedom."""
        sizes = self.each * weights**2 / noise
        factors = self.totals(freedom) / (self.totals(sizes) + 1e-30)
        values = self.values * factors.clip(1 / _LONGEST_MOVE, _LONGEST_MOVE)
        rows, columns = (len(side.codes) for side in self.bands)
        freedom, sizes = (
            part[: rows * columns].reshape(rows, columns)
            for part in (freedom, sizes * factors[self.blocks])
        )
        first = self.bands[0].updated(freedom.sum(axis=1), sizes.sum(axis=1))
        second = self.bands[1].updated(freedom.sum(axis=0), sizes.sum(axis=0))
        return Penalties(self.blocks, values.clip(*_LIMITS), (first, second))
