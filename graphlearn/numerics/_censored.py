"""Censored (Tobit) regression, for numbers that are partly known only to lie in an interval.

The values that were measured all lie on one side of a detection limit, so a regression on them
alone is too flat and too sure. This one also counts the other rows:

    measured   (1 − π) · N(y; m, σ²)
    censored   π + (1 − π) · P(low < y < high)

m is linear in some covariates, and log σ in others. y is the number or its log, whichever is
likelier. π is the share of rows that are missing for other reasons, which may be fixed at 0.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from graphlearn.core import Array
from graphlearn.numerics._penalised import LinearInputs, Objective, Prior, fit_penalised
from graphlearn.numerics._truncated import TruncatedNormal, log_density, log_mass, on_scale

# Prior precisions: of the slopes about 0; of the exponent in σ ∝ variance ** p about p = ½; and of
# the log odds of π, which only keeps them finite.
_ON_SLOPES, _ON_POWER, _ON_ODDS = 0.5, 20.0, 0.01
# A bound on log σ, so that a perfect fit cannot run away.
_MOST_LOG_SIGMA = 8.0


@dataclass
class CensoredRegression:
    """y ~ N(m, σ²), where m = (1, x) · ``slopes`` and log σ = (1, log variance) · ``widths``.

    ``loss`` is minus the log likelihood of the numbers themselves, so it compares the two scales.
    """

    in_logs: bool
    slopes: Array
    widths: Array
    loss: float

    @classmethod
    def fit(
        cls,
        covariates: Array,
        bounds: Array,
        weight: Array,
        *,
        variance: Array | float = 1.0,
        may_log: bool = True,
        may_stray: bool = False,
    ) -> "CensoredRegression":
        """Fit the number and its log, and keep the likelier.

        Parameters
        ----------
        covariates : (n, d)
            Of about unit variance.
        bounds : (2, n)
            Each row's interval. That of a measured row has its value at both ends.
        weight : (n,)
        variance : (n,), optional
            Any measure of each row's uncertainty. σ is a power of it.
        may_log : bool
            Whether to try logs, if all the numbers can be positive.
        may_stray : bool
            Whether π is fitted, since a row that is given as censored may be missing by chance.
        """
        designs = _designs(covariates, variance)
        scales = [False, True] if may_log and bounds[1].min() > 0 else [False]
        fits = (cls._fit(*designs, bounds, weight, in_logs, may_stray) for in_logs in scales)
        return min(fits, key=lambda fit: fit.loss)

    @classmethod
    def _fit(
        cls, X: Array, Z: Array, bounds: Array, weight: Array, in_logs: bool, may_stray: bool
    ) -> "CensoredRegression":
        is_exact, y, d = bounds[0] == bounds[1], on_scale(bounds, in_logs), X.shape[1]
        measured, own = y[0, is_exact], weight[is_exact]
        centre = measured.mean()
        unit = np.hypot.reduce(np.abs(measured - centre)) / np.sqrt(len(own)) or abs(centre) or 1.0
        z = (y - centre) / unit
        prior = Prior(
            np.append(np.zeros(d), [0, 0.5, -1]),
            np.repeat([0, _ON_SLOPES, 0, _ON_POWER, _ON_ODDS], [1, d - 1, 1, 1, 1]),
        )
        # The search starts from least squares on the measured rows.
        weighted = X[is_exact].T * own
        gram = weighted @ X[is_exact] + _ON_SLOPES * np.eye(d)
        slopes = np.linalg.solve(gram, weighted @ z[0, is_exact])
        errors = (z[0] - X @ slopes)[is_exact] * np.exp(-Z[is_exact, 1] / 2)
        width = np.log((own @ errors**2 + 1) / (own.sum() + 1)) / 2
        inputs = LinearInputs(
            lambda w: np.array([X @ w[:d], Z @ w[d:-1], np.full(len(X), w[-1])]),
            lambda slope: np.concatenate([slope[0] @ X, slope[1] @ Z, [slope[2].sum()]]),
        )
        loss = _censored_loss(z, is_exact, weight, may_stray)
        best = fit_penalised(loss, inputs, prior, start=np.append(slopes, [width, 0.5, -1]))
        total = loss(inputs.scores(best))[0] + prior.precision @ (best - prior.mean) ** 2 / 2
        total += own @ (np.log(unit) + measured * in_logs)
        slopes, widths = unit * best[:d], best[d:-1]
        slopes[0] += centre
        widths[0] += np.log(unit)
        return cls(in_logs, slopes, widths, float(total))

    def law(
        self, covariates: Array, bounds: Array, variance: Array | float = 1.0
    ) -> TruncatedNormal:
        """The distribution of each row's number within its ``bounds``, ``(2, n)``."""
        X, Z = _designs(covariates, variance)
        in_logs = np.full(len(X), self.in_logs)
        return TruncatedNormal(
            X @ self.slopes, np.exp(Z @ self.widths), bounds[0], bounds[1], in_logs
        )


def _designs(covariates: Array, variance: Array | float) -> tuple[Array, Array]:
    ones = np.ones(len(covariates))
    return np.column_stack([ones, covariates]), np.column_stack([ones, np.log(variance * ones)])


def _censored_loss(bounds: Array, is_exact: Array, weight: Array, may_stray: bool) -> Objective:
    """Minus the log likelihood, as a function of each row's m, log σ and log odds of π."""
    y, limits = bounds[0, is_exact], bounds[:, ~is_exact]

    def loss(scores: Array) -> tuple[float, Array]:
        log_sigma = scores[1].clip(-_MOST_LOG_SIGMA, _MOST_LOG_SIGMA)
        inverse_sigma, odds = np.exp(-log_sigma), scores[2, 0] if may_stray else -np.inf
        errors = (y - scores[0, is_exact]) * inverse_sigma[is_exact]
        ends = ((limits - scores[0, ~is_exact]) * inverse_sigma[~is_exact]).clip(-1e100, 1e100)
        mass = np.logaddexp(odds, log_mass(*ends))
        density = np.exp((log_density(ends) - mass).clip(max=50))
        # The rows of this table are each record's loss, and its derivatives by the three scores.
        table = np.zeros((4, len(weight)))
        table[:3, is_exact] = errors**2 / 2 + log_sigma[is_exact], -errors, 1 - errors**2
        by_mean, by_width = density[1] - density[0], density[1] * ends[1] - density[0] * ends[0]
        table[:, ~is_exact] = -mass, by_mean, by_width, -np.exp(odds - mass)
        table[1] *= inverse_sigma
        table[2] *= log_sigma == scores[1]
        table[3] += expit(odds)
        return float(weight @ (table[0] - log_expit(-odds))), table[1:] * weight

    return loss
