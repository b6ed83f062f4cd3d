"""A number's law beyond the end of its training range, as below a detection limit.

The values that were measured all lie on one side of such a limit, so a regression on them alone is
too flat and too sure. A censored regression also counts the records that lack the number:

    held      (1 − π) · N(y; m, σ²)
    missing   π + (1 − π) · P(y lies beyond the end)

π is the share that is missing for other reasons. m is linear in the network's held-out belief,
and σ is a power of its spread. y is the number or its log, whichever is likelier.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, log_ndtr

from graphlearn.core import Array
from graphlearn.networks.beliefs._belief import Belief
from graphlearn.networks.beliefs._target import Target

# The records that are used, and the fewest that must hold the number.
_ROWS, _FEWEST = 2000, 10
# In records: how firmly slopes are held to zero, and the power of the spread to that of a Gaussian.
_RIDGE, _TO_ROOT = 1.0, 20.0
# On log σ and on the log odds of π, so that a perfect fit cannot run away.
_REACH = (-8.0, 8.0)


@dataclass
class TailRegression:
    """Its values are y = ``centre`` + ``scale`` · z, or the exponential of that if ``in_logs``.

    Attributes
    ----------
    in_logs : bool
    centre, scale : float
    slopes : (width + 1,)
        Of z's mean on a belief's mean, and last an offset.
    widths : (2,)
        Of log σ on the log of a belief's spread, and an offset.
    loss : float
        The negative log likelihood of the numbers themselves.
    """

    in_logs: bool
    centre: float
    scale: float
    slopes: Array
    widths: Array
    loss: float

    @classmethod
    def fit(cls, target: Target, above: bool, positive: bool) -> "TailRegression | None":
        """For the lower end of the range, or the end ``above``; None without enough to go by."""
        network, domain = target.network, target.domain
        rows = np.arange(0, len(target.sample), len(target.sample) // _ROWS + 1)
        rows = rows[np.argsort(network.fold_of[rows], kind="stable")]
        values = target.sample.values[rows]
        if np.sum(~np.isnan(values)) < _FEWEST or np.nanmin(values) == np.nanmax(values):
            return None
        batch, fold_of = network.batch.take(rows).showing(target.shown), network.fold_of[rows]
        beliefs = [
            network.fold_models[fold].belief(batch.take(fold_of == fold), target.index)
            for fold in np.unique(fold_of)
        ]
        design, clues = (np.vstack(parts) for parts in zip(*map(_inputs, beliefs), strict=True))
        end = float((domain.high + domain.whole / 2 if above else domain.low - domain.whole / 2)[0])
        scales = [False, True] if positive and domain.low[0] > 0 else [False]
        fits = (cls._fit(design, clues, values, end, above, in_logs) for in_logs in scales)
        return min(fits, key=lambda fit: fit.loss)

    @classmethod
    def _fit(
        cls, design: Array, clues: Array, values: Array, end: float, above: bool, in_logs: bool
    ) -> "TailRegression":
        held, side = ~np.isnan(values), 1.0 if above else -1.0
        y = np.log(np.where(held, values, end)) if in_logs else np.where(held, values, end)
        centre = float(y[held].mean())
        scale = float(np.hypot.reduce(y[held] - centre) / np.sqrt(held.sum()))
        # A belief's mean has any scale, so the slopes are sought in units of its deviation.
        z, unit = (y - centre) / scale, np.append(np.full(design.shape[1] - 1, 1.0), 0.0)
        units = np.where(unit, np.sqrt(design.var(axis=0).sum()) or 1.0, 1.0)
        start = np.append(0 * unit, [0.5, 0.0, -1.0])
        firmness = np.append(_RIDGE * unit, [_TO_ROOT, 0.0, 0.0])

        def loss(x: Array) -> float:
            log_width = (clues @ x[-3:-1]).clip(*_REACH)
            scores = (z - design @ (x[:-3] / units)) / np.exp(log_width)
            beyond = np.logaddexp(x[-1], log_ndtr(-side * scores[~held]))
            density = -(scores[held] ** 2) / 2 - log_width[held]
            likelihood = beyond.sum() + density.sum() + len(z) * log_expit(-x[-1])
            return float(firmness @ (x - start) ** 2 / 2 - likelihood) / len(z)

        best = minimize(
            loss, start, method="L-BFGS-B", bounds=[(None, None)] * len(unit) + [_REACH] * 3
        )
        stretch = np.sum(np.log(scale) + y[held] * in_logs)
        return cls(
            in_logs, centre, scale, best.x[:-3] / units, best.x[-3:-1], best.fun * len(z) + stretch
        )

    def __call__(self, belief: Belief) -> tuple[Array, Array]:
        """The mean and the standard deviation of each record's number."""
        design, clues = _inputs(belief)
        middle = self.centre + self.scale * (design @ self.slopes)
        width = self.scale * np.exp((clues @ self.widths).clip(*_REACH))
        if not self.in_logs:
            return middle, width
        mean = np.exp(middle + width**2 / 2)
        return mean, mean * np.sqrt(np.expm1(width**2))


def _inputs(belief: Belief) -> tuple[Array, Array]:
    ones = np.ones(len(belief.mean))
    return np.column_stack([belief.mean, ones]), np.column_stack(
        [np.log(belief.spread + 1e-6), ones]
    )
