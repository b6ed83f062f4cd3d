"""The missing coordinates of a vector, from its observed ones."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, blocks, stored
from graphlearn.kernels.protocol import mean_and_scale
from graphlearn.records import fenced, fit_fence

_FACTORS = 32
_STEPS = 4
_ROWS = 2000


@stored("vector-completion", new_in_2={"fence": None})
@dataclass
class VectorCompletion:
    """Probabilistic PCA of standardised vectors: ``loadings`` times factors, plus ``noise``.

    The ``fence`` keeps a wild coordinate from passing its error on to the missing ones.
    """

    mean: Array
    scale: Array
    loadings: Array
    noise: float
    fence: Array | None

    @classmethod
    def fit(cls, vectors: Array) -> "VectorCompletion":
        fence = fit_fence(vectors)
        vectors, gaps = fenced(vectors, fence), np.isnan(vectors)
        held = np.maximum((~gaps).sum(axis=0), 1)
        centre = np.where(gaps, 0.0, vectors).sum(axis=0) / held
        mean, scale = mean_and_scale(np.where(gaps, centre, vectors), None)
        scale = np.where(np.isinf(scale), 0.0, scale * np.sqrt(len(vectors) / held))
        model = cls(mean, scale, np.zeros((len(mean), 0)), 1.0, fence)
        every = slice(None, None, -(-len(vectors) // _ROWS))
        vectors, gaps = vectors[every], gaps[every]
        for _ in range(_STEPS if gaps.any() else 1):
            standard = model._standard(model(vectors))
            wide = standard.shape[1] > len(standard)
            spectrum, basis = np.linalg.eigh(
                standard @ standard.T if wide else standard.T @ standard
            )
            rank = min(_FACTORS, len(spectrum) - 1)
            spectrum, basis = spectrum[::-1].clip(1e-12), basis[:, ::-1][:, :rank]
            basis = standard.T @ basis / np.sqrt(spectrum[:rank]) if wide else basis
            variances = spectrum / len(standard)
            # Filled cells carry no noise, so the smallest variances understate it.
            left = variances[rank:].sum() / (len(mean) - rank)
            model.noise = float(left + 0.02 + 0.2 * gaps.mean() + rank / len(standard))
            model.loadings = basis * np.sqrt((variances[:rank] - left).clip(0))
        return model

    def _standard(self, vectors: Array) -> Array:
        return (fenced(vectors, self.fence) - self.mean) / np.where(
            self.scale > 0, self.scale, np.inf
        )

    def __call__(self, vectors: Array) -> Array:
        """The vectors with each NaN replaced by its conditional mean."""
        partial = np.flatnonzero(np.isnan(vectors).any(axis=1))
        if not len(partial):
            return vectors
        vectors = vectors.copy()
        ridge = self.noise * np.eye(self.loadings.shape[1])
        for block in blocks(len(partial), 2**21 // max(self.loadings.size, 1)):
            rows = vectors[partial[block]]
            held = ~np.isnan(rows)
            evidence = np.where(held, self._standard(rows), 0.0) @ self.loadings
            precision = (self.loadings.T * held[:, None, :]) @ self.loadings + ridge
            factors = np.linalg.solve(precision, evidence[..., None])[..., 0]
            expected = self.mean + self.scale * (factors @ self.loadings.T)
            vectors[partial[block]] = np.where(held, rows, expected)
        return vectors
