"""Numbers whose bounds lie where there are no donors, as below a detection limit.

They are drawn from a truncated Gaussian regression of the number or its log, whichever is likelier,
fitted to the observed values and the bounded gaps together. The draws then serve as donors, so a
gap without bounds can fall below the limit too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtri_exp

from graphlearn.core import Array
from graphlearn.solvers.chained._regression import as_terms, design
from graphlearn.solvers.chained._variables import Variable

# An interval that holds fewer donors, and less than this share of them, cannot rely on donors.
_FEW_DONORS, _FEW_SHARE = 5, 0.05
# Nor can one whose donors are all equal, unless the column is a scale of so few grades.
_GRADES = 20
# Rows' worth of prior on standardised coefficients, for columns that are mostly censored.
_RIDGE = 0.5


def censored_rows(variable: Variable) -> Array:
    """The gaps that a censored regression must draw.

    Once some interval lacks donors, so do all that hold under half of them: with two detection
    limits, the values between the two do not stand for everything below the higher.
    """
    if variable.bounds is None:
        return variable.gaps[:0]
    ordered, (low, high) = variable.values[variable.donors], variable.bounds[:, variable.gaps]
    inside = np.searchsorted(ordered, high) - np.searchsorted(ordered, low, side="right")
    first, end = variable.allowed
    held = end - first
    beyond = (low < ordered[0]) | (high > ordered[-1])
    narrow = held < len(ordered) / 2
    few = inside < max(_FEW_DONORS, _FEW_SHARE * len(ordered))
    if len(np.unique(ordered)) > _GRADES:
        few |= ordered[first.clip(max=len(ordered) - 1)] == ordered[end - 1]
    starved = (held == 0) | (few & beyond & narrow)
    return variable.gaps[starved | (narrow & beyond & starved.any())]


@dataclass
class CensoredRegression:
    """A Gaussian regression of a number, or of its logarithm, fitted on values and on intervals.

    Attributes
    ----------
    rows : (m,) of int
        The gaps that it draws.
    bounds : (2, m)
    terms : (t, 1) of int
    logarithmic : bool
    coefficients : (t,)
    deviation : float
    loss : float
        Minus the log-likelihood, which is comparable between the two scales.
    """

    rows: Array
    bounds: Array
    terms: Array
    logarithmic: bool
    coefficients: Array
    deviation: float
    loss: float

    @classmethod
    def fit(
        cls, variable: Variable, rows: Array, table: Array, inputs: Array, weight: Array
    ) -> "CensoredRegression":
        """The likelier of the two scales."""
        assert variable.bounds is not None
        donors, bounds = variable.donors, variable.bounds[:, rows]
        terms, values = as_terms(zip(inputs)), variable.values[donors]
        taught = (weight[rows] > 0) & (bounds[0] < bounds[1])
        both = np.append(donors, rows[taught])
        X, weight = design(table, both, terms).astype(float), weight[both]

        def on_scale(logarithmic: bool) -> CensoredRegression:
            y, limits = _scaled(values, logarithmic), _scaled(bounds[:, taught], logarithmic)
            coefficients, deviation, loss = _maximise(X, y, limits, weight)
            loss += weight[: len(y)] @ y if logarithmic else 0
            return cls(rows, bounds, terms, logarithmic, coefficients, deviation, loss)

        positive = values.min() > 0 and bounds[1].min() > 0
        return min(map(on_scale, [False, True][: 1 + positive]), key=lambda fit: fit.loss)

    def draw(self, table: Array, rng: np.random.Generator) -> Array:
        """A value for each of the rows, from the distribution truncated to its bounds."""
        mean = design(table, self.rows, self.terms) @ self.coefficients
        low, high, sign = _left_tail(
            *(_scaled(self.bounds, self.logarithmic) - mean) / self.deviation
        )
        lot = rng.uniform(1e-12, 1, len(mean))
        level = np.logaddexp(log_ndtr(low) + np.log1p(-lot), log_ndtr(high) + np.log(lot))
        drawn = mean + self.deviation * sign * ndtri_exp(level)
        return np.asarray((np.exp(drawn) if self.logarithmic else drawn).clip(*self.bounds))


def _scaled(values: Array, logarithmic: bool) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(values.clip(0)) if logarithmic else values


def _left_tail(low: Array, high: Array) -> tuple[Array, Array, Array]:
    """Standard intervals, mirrored to the side on which their probabilities are accurate."""
    mirrored = low > -high
    return np.where(mirrored, -high, low), np.where(mirrored, -low, high), 1 - 2 * mirrored


def _maximise(X: Array, y: Array, limits: Array, weight: Array) -> tuple[Array, float, float]:
    """Coefficients, deviation and loss. The rows of ``X`` are those of ``y``, then of ``limits``.

    In Olsen's parameters, coefficients over the deviation and its inverse, the loss is convex.
    """
    centre, scale = y.mean(), y.std() or abs(y.mean()) or 1.0
    y, limits, exact = (y - centre) / scale, (limits - centre) / scale, weight[: len(y)].sum()
    finite = np.where(np.isfinite(limits), limits, 0)

    def loss(parameters: Array) -> tuple[float, Array]:
        slopes, sharpness = parameters[:-1], parameters[-1]
        mean = X @ slopes
        errors, ends = sharpness * y - mean[: len(y)], sharpness * limits - mean[len(y) :]
        low, high = map(log_ndtr, _left_tail(*ends)[:2])
        log_mass = high + np.log(-np.expm1(np.minimum(low - high, -1e-300)))
        density = np.exp((-np.square(ends) / 2 - log_mass).clip(None, 50)) / np.sqrt(2 * np.pi)
        total = weight @ np.append(np.square(errors) / 2, -log_mass) - exact * np.log(sharpness)
        by_mean = weight * np.append(-errors, density[1] - density[0])
        by_sharpness = weight @ np.append(errors * y, -np.diff(density * finite, axis=0))
        prior = _RIDGE * np.append(0, slopes[1:])
        gradient = np.append(by_mean @ X + prior, by_sharpness - exact / sharpness)
        return (total + prior @ slopes / 2) / len(X), gradient / len(X)

    start = np.append(np.zeros(X.shape[1]), 1)
    box = [(None, None)] * X.shape[1] + [(1e-6, 1e3)]
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=box)
    deviation = scale / found.x[-1]
    coefficients = found.x[:-1] * deviation
    coefficients[0] += centre
    return coefficients, deviation, found.fun * len(X) + exact * np.log(scale)
