"""A kernel learned from a first fit: objects are alike if they score alike with the other side."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, stored

# The profiles' share of the new kernel. Alone, they would only repeat the first fit's errors.
_SHARE = 0.6
# Scores are standardised, so a distance this small is no difference.
_FLAT = 1e-3


@stored("profile-map")
@dataclass
class ProfileMap:
    """Features of a mix of one side's kernel and an RBF kernel on its objects' profiles.

    A profile is an object's scores with all the other side's objects, less their mean. A new
    object has one too, through its own kernel.

    Attributes
    ----------
    axes : (points' width, rank)
        From an object's point in the first fit to coordinates that keep the profiles' distances.
    profiles : (objects, rank)
    features : (objects, width)
        Those of the first fit, scaled to their share.
    projection : (objects, new width)
    offset : (new width,)
        From kernel values to a constant, and then uncorrelated features.
    """

    axes: Array
    profiles: Array
    features: Array
    projection: Array
    offset: Array

    @classmethod
    def fit(cls, features: Array, points: Array, others: Array) -> "ProfileMap":
        """From the side's features and points, and the other side's points."""
        axes = np.asarray(np.linalg.qr(others - others.mean(axis=0), mode="r")).T
        profiles = points @ axes
        # The mean squared distance becomes 1, unless the profiles hardly differ.
        unit = np.sqrt(2 * profiles.var(axis=0).sum()) + _FLAT
        scale = (1 - _SHARE) / (features.var(axis=0).sum() or np.inf)
        mapped = cls(axes / unit, profiles / unit, features * scale, np.zeros(0), np.zeros(0))
        gram = mapped._kernel(features, points)
        means = gram.mean(axis=0)
        values, vectors = np.linalg.eigh(gram - means - means[:, None] + means.mean())
        kept = np.flatnonzero(values > max(1e-6 * values[-1], 1e-9))[::-1]
        projection = (vectors - vectors.mean(axis=0))[:, kept] / np.sqrt(values[kept])
        mapped.projection = np.pad(projection, [(0, 0), (1, 0)])
        mapped.offset = np.append(-1.0, means @ projection)
        return mapped

    def _kernel(self, features: Array, points: Array) -> Array:
        own = points @ self.axes
        sizes = np.add.outer(np.sum(own**2, axis=1), np.sum(self.profiles**2, axis=1))
        return np.asarray(
            features @ self.features.T + _SHARE * np.exp(2 * own @ self.profiles.T - sizes)
        )

    def __call__(self, features: Array, points: Array) -> Array:
        return np.asarray(self._kernel(features, points) @ self.projection - self.offset)
