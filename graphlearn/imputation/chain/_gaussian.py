"""Where each chain starts: a draw of all the gaps from a Gaussian, itself drawn from its posterior.

Sweeps move a relation that few rows show only a little at a time, and would need hundreds of steps
to forget a common start. So each chain has its own Gaussian, fitted by EM to a bootstrap sample of
the linear features, as in Amelia (Honaker and King, 2010). The sweeps then have only to mend what
is not Gaussian.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from graphlearn.core import Array, blocks, subsample
from graphlearn.numerics.gaussian import BlockGaussian

# The ridge on unit variances is the square of the features for each row, and at least this. The
# gaps multiply its bias, so it is slight unless the rows are few.
_LEAST_RIDGE, _MOST_RIDGE = 1e-4, 0.3
# EM stops at a step of this many standard errors, summed over all its parameters.
_TOLERANCE = 0.1
# It takes about as many operations as the sweeps do: so many for each row and variable.
_WORK, _FEWEST_STEPS, _MOST_STEPS = 2.5e4, 3, 60
# The earlier steps from which Anderson's method extrapolates.
_MEMORY = 6
_FITTED_ROWS, _BLOCK_ROWS = 20_000, 4096
# A covariance that no row shows keeps within this share of the range that the others allow.
_ROOM = 0.95


@dataclass
class GaussianStart:
    """A Gaussian of the linear features, with a block for each variable.

    Attributes
    ----------
    model : BlockGaussian
        Fitted to all the counted rows.
    observed : (n, variables) of bool
    counted : (rows,) of int
    apart : (variables, variables) of bool
        The pairs that no counted row holds together.
    """

    model: BlockGaussian
    observed: Array
    counted: Array
    apart: Array

    @classmethod
    def fit(
        cls,
        features: Array,
        observed: Array,
        widths: Array,
        counted: Array,
        rng: np.random.Generator,
    ) -> "GaussianStart":
        counted, bounds = np.flatnonzero(counted), np.append(0, np.cumsum(widths))
        rows = counted[subsample(len(counted), _FITTED_ROWS, rng)]
        start = BlockGaussian(np.zeros(bounds[-1]), np.eye(bounds[-1]), bounds)
        held = observed[counted].astype(np.float32)
        model = _converged(start, features[rows], observed[rows], patience=2)
        return cls(model, observed, counted, held.T @ held == 0)

    def resampled(self, features: Array, rng: np.random.Generator) -> BlockGaussian:
        """The Gaussian of a bootstrap sample, with a random covariance for pairs that are apart."""
        rows = rng.choice(self.counted, min(len(self.counted), _FITTED_ROWS))
        model = _converged(self.model, features[rows], self.observed[rows])
        if not self.apart.any():
            return model
        # One step of hit-and-run among the covariances that fit the data equally well.
        owner = np.repeat(np.arange(len(self.apart)), np.diff(model.bounds))
        way = np.triu(rng.standard_normal(model.covariance.shape)) * self.apart[owner][:, owner]
        rates = eigh(way + way.T, model.covariance, eigvals_only=True)
        length = _ROOM * rng.uniform(-1 / rates[-1], -1 / rates[0])
        return BlockGaussian(model.mean, model.covariance + length * (way + way.T), model.bounds)

    def completed(self, model: BlockGaussian, features: Array, rng: np.random.Generator) -> Array:
        """The features with their gaps drawn: a simulated row, plus the fill of what it misses."""
        root, drawn = np.linalg.cholesky(model.covariance), np.empty_like(features)
        for rows in blocks(len(features), _BLOCK_ROWS):
            noise = rng.standard_normal(features[rows].shape) @ root.T
            drawn[rows] = (
                model.condition(features[rows] - noise, self.observed[rows]).filled + noise
            )
        return drawn


def _converged(
    model: BlockGaussian, features: Array, observed: Array, patience: int = 1
) -> BlockGaussian:
    """EM from ``model``, with Anderson's acceleration."""
    (n, width), missing = features.shape, ~observed @ np.diff(model.bounds)
    ridge = np.clip((width / n) ** 2, _LEAST_RIDGE, _MOST_RIDGE) * np.eye(width)
    work = np.mean(np.minimum(missing, width - missing) ** 3.0) + 4 * width**2
    steps = int(np.clip(_WORK * observed.shape[1] / work, _FEWEST_STEPS, _MOST_STEPS))
    # Changes are measured where the Gaussian is white, so that small variances count too.
    white = np.linalg.inv(np.linalg.cholesky(model.covariance))

    def change(moments: Array) -> Array:
        own = (moments - np.vstack([model.mean, model.covariance])) @ white.T
        return np.sqrt(n) * np.append(own[0], white @ own[1:])

    images: list[Array] = []
    residuals: list[Array] = []
    for _ in range(patience * steps):
        expected = model.condition(features, observed, spread=True)
        mean = expected.filled.mean(axis=0)
        centred = expected.filled - mean
        image = np.vstack([mean, (centred.T @ centred + expected.covariance) / n + ridge])
        images, residuals = [*images[-_MEMORY:], image], [*residuals[-_MEMORY:], change(image)]
        mix = np.linalg.lstsq(np.diff(residuals, axis=0).T, residuals[-1], rcond=1e-6)[0]
        ahead = image - np.tensordot(mix, np.diff(images, axis=0), 1)
        try:
            # An extrapolation may take no variance below half of what EM gives it.
            np.linalg.cholesky(ahead[1:] - image[1:] / 2)
        except np.linalg.LinAlgError:
            ahead, images, residuals = image, images[-1:], residuals[-1:]
        length = max(np.linalg.norm(change(ahead)), np.linalg.norm(residuals[-1]))
        model = BlockGaussian(ahead[0], (ahead[1:] + ahead[1:].T) / 2, model.bounds)
        if length < _TOLERANCE:
            break
    return model
