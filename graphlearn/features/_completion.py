"""The missing coordinates of a vector, from its observed ones."""

from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array, blocks, generator, stored
from graphlearn.features._held_out_cells import HeldOutCells, fill_loss
from graphlearn.kernels.protocol import mean_and_scale
from graphlearn.records import fenced, fit_fence

# The usual number of factors, and the most that held-out cells may choose. A row costs the
# square of their number.
_FACTORS, _MOST_FACTORS = 32, 128
# Rounds of filling and factoring: in the usual fit, while choosing, and then on all the cells.
_STEPS, _TUNING_STEPS, _FINAL_STEPS = 4, 5, 2
# The noise that the choice starts from, and the factors by which a round may move it.
_FIRST_NOISE, _NOISE_MOVES = 0.3, np.array([1, 1 / 3, 3])
_ROWS = 2000


@stored("vector-completion")
@dataclass
class VectorCompletion:
    """Probabilistic PCA of standardised vectors: ``loadings`` times factors, plus ``noise``.

    Attributes
    ----------
    mean, scale : (d,)
    loadings : (d, factors)
    noise : float
        A variance.
    fence : (2, d)
        Bounds to which coordinates are clipped, so that an outlier does not spoil the fills.
    """

    mean: Array
    scale: Array
    loadings: Array
    noise: float
    fence: Array

    @classmethod
    def fit(cls, vectors: Array) -> "VectorCompletion":
        """If the vectors have gaps, held-out cells choose the number of factors and the noise.

        A needless factor does most harm then, because it learns the fills of its own rows.
        """
        fence = fit_fence(vectors)
        vectors, gaps = fenced(vectors, fence), np.isnan(vectors)
        held = np.maximum((~gaps).sum(axis=0), 1)
        centre = np.where(gaps, 0.0, vectors).sum(axis=0) / held
        mean, scale = mean_and_scale(np.where(gaps, centre, vectors), None)
        scale = np.where(np.isinf(scale), 0.0, scale * np.sqrt(len(vectors) / held))
        model = cls(mean, scale, np.zeros((len(mean), 0)), 1.0, fence)
        vectors = vectors[:: -(-len(vectors) // _ROWS)]
        if gaps.any() and (tuned := model._tuned(vectors)):
            return tuned
        return model._usual(vectors)

    def _usual(self, vectors: Array) -> "VectorCompletion":
        """The fit with `_FACTORS` factors, by rounds of filling and PCA."""
        model, missing = self, np.isnan(vectors).mean()
        for _ in range(_STEPS if missing else 1):
            axes, variances = _principal(model.standard(model(vectors)), _FACTORS)
            rank = axes.shape[1]
            left = variances[rank:].sum() / (len(self.mean) - rank)
            # Filled cells carry no noise, so the smallest variances understate it.
            noise = float(left + 0.02 + 0.2 * missing + rank / len(vectors))
            loadings = axes * np.sqrt((variances[:rank] - left).clip(0))
            model = replace(model, loadings=loadings, noise=noise)
        return model

    def _tuned(self, vectors: Array) -> "VectorCompletion | None":
        """The fit that held-out cells choose, if it fills them clearly better than the usual."""
        trial = HeldOutCells.of(vectors, generator(0, "completion"))
        if not trial.are_enough:
            return None
        model, rest, most = replace(self, noise=_FIRST_NOISE), trial.hidden_in(vectors), _FACTORS
        for _ in range(_TUNING_STEPS):
            model._factor(rest, most)
            model._choose(vectors[trial.rows], trial.coordinates)
            most = int(np.clip(2 * model.loadings.shape[1], _FACTORS // 2, _MOST_FACTORS))
        if not trial.favour(model(rest), self._usual(rest)(rest), self.scale):
            return None
        for _ in range(_FINAL_STEPS):
            model._factor(vectors, model.loadings.shape[1])
        return model

    def _factor(self, vectors: Array, rank: int) -> None:
        standard = self.standard(self(vectors))
        # The mean of a coordinate's observed cells is off by the factors of the rows that lack it.
        shift = standard.mean(axis=0)
        axes, variances = _principal(standard - shift, rank)
        self.mean = self.mean + self.scale * shift
        self.loadings = axes * np.sqrt(variances[: axes.shape[1]])

    def _choose(self, vectors: Array, hidden: Array) -> None:
        """Keep the leading factors, and take the noise, that best fill the ``hidden`` coordinates.

        The Cholesky factor of a row's precision holds that of every smaller rank, so one solve
        gives the fills of all ranks.
        """
        standard, rank = self.standard(vectors), self.loadings.shape[1]
        truth = np.take_along_axis(standard, hidden, axis=1)
        np.put_along_axis(standard, hidden, np.nan, axis=1)
        noises, losses = self.noise * _NOISE_MOVES, np.zeros((len(_NOISE_MOVES), rank + 1))
        losses[:, 0] = fill_loss(truth).sum()
        for rows in self._blocks(len(vectors)):
            side, precision = self._normal_equations(standard[rows])
            sides = np.concatenate([side, self.loadings[hidden[rows]].swapaxes(1, 2)], axis=2)
            for loss, noise in zip(losses, noises, strict=True):
                white = np.linalg.solve(np.linalg.cholesky(precision + noise * np.eye(rank)), sides)
                fills = np.cumsum(white[..., :1] * white[..., 1:], axis=1)
                loss[1:] += fill_loss(fills - truth[rows, None]).sum(axis=(0, 2))
        move, best = np.unravel_index(losses.argmin(), losses.shape)
        self.noise, self.loadings = float(noises[move]), self.loadings[:, :best].copy()

    def standard(self, vectors: Array) -> Array:
        scale = np.where(self.scale > 0, self.scale, np.inf)
        return (fenced(vectors, self.fence) - self.mean) / scale

    def _blocks(self, n: int) -> list[slice]:
        return list(blocks(n, 2**21 // max(self.loadings.size, 1)))

    def _normal_equations(self, standard: Array) -> tuple[Array, Array]:
        """Each row's normal equations for its factors, without the noise: right side, matrix."""
        held = ~np.isnan(standard)
        side = np.where(held, standard, 0.0) @ self.loadings
        return side[..., None], (self.loadings.T * held[:, None, :]) @ self.loadings

    def __call__(self, vectors: Array) -> Array:
        """The vectors with each NaN replaced by its conditional mean."""
        if not (gaps := np.isnan(vectors)).any():
            return vectors
        vectors, partial = vectors.copy(), np.flatnonzero(gaps.any(axis=1))
        ridge = self.noise * np.eye(self.loadings.shape[1])
        for block in self._blocks(len(partial)):
            rows = vectors[partial[block]]
            side, precision = self._normal_equations(self.standard(rows))
            factors = np.linalg.solve(precision + ridge, side)[..., 0]
            expected = self.mean + self.scale * (factors @ self.loadings.T)
            vectors[partial[block]] = np.where(np.isnan(rows), expected, rows)
        return vectors


def _principal(standard: Array, most: int) -> tuple[Array, Array]:
    """At most so many leading axes, short of the full rank, and the variances along all axes."""
    wide = standard.shape[1] > len(standard)
    spectrum, basis = np.linalg.eigh(standard @ standard.T if wide else standard.T @ standard)
    rank = min(most, len(spectrum) - 1)
    spectrum, basis = spectrum[::-1].clip(1e-12), basis[:, ::-1][:, :rank]
    axes = standard.T @ basis / np.sqrt(spectrum[:rank]) if wide else basis
    return axes, spectrum / len(standard)
