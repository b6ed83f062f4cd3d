"""Normal and log-normal laws, given that the value lies between two bounds."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from graphlearn.core import Array

# A log-normal law needs a mean above zero; this least one, in standard deviations, also keeps its
# tail moderate.
_LEAST_MEAN = 0.1
# Past so many deviations all mass lies at the nearer bound, and the logs would lose their digits.
_FAR = 1e3


def on_scale(values: Array, in_logs: Array | bool) -> Array:
    """The values, or their logs, with minus infinity for any that is not positive."""
    with np.errstate(divide="ignore"):
        return np.where(in_logs, np.log(np.maximum(values, 0)), values)


def _left_tail(low: Array, high: Array) -> tuple[Array, Array, Array]:
    """log Φ at the ends of intervals, mirrored to the side where it is accurate; and which are."""
    mirrored = low > -high
    return (
        log_ndtr(np.where(mirrored, -high, low)),
        log_ndtr(np.where(mirrored, -low, high)),
        mirrored,
    )


def log_mass(low: Array, high: Array) -> Array:
    """log P(low < Z < high) for a standard normal Z."""
    far, near, _ = _left_tail(low, high)
    return np.asarray(near + np.log(-np.expm1(np.minimum(far - near, -1e-300))))


def log_density(scores: Array) -> Array:
    return np.asarray(-(np.square(scores) + np.log(2 * np.pi)) / 2)


@dataclass
class TruncatedNormal:
    """For each cell, the law of a value x given that ``low`` ≤ x ≤ ``high``.

    Without the bounds, x is N(``location``, ``scale``²), or its log is if ``in_logs``. The arrays
    have one shape.
    """

    location: Array
    scale: Array
    low: Array
    high: Array
    in_logs: Array

    @classmethod
    def with_moments(
        cls, mean: Array, deviation: Array, low: Array, high: Array, positive: Array
    ) -> "TruncatedNormal":
        """From the moments of x before truncation. It is log-normal where it is ``positive``."""
        lifted = np.maximum(mean, _LEAST_MEAN * deviation)
        in_logs = positive & (high > 0) & (lifted > 0)
        lifted = np.where(in_logs, lifted, np.nan)
        variance = np.log1p(np.square(deviation / lifted))
        location = np.where(in_logs, np.log(lifted) - variance / 2, mean)
        return cls(location, np.where(in_logs, np.sqrt(variance), deviation), low, high, in_logs)

    def mean(self) -> Array:
        with np.errstate(all="ignore"):
            (a, b), scale = self._standard_bounds(), self.scale
            mass = log_mass(a, b)
            plain = np.exp(log_density(a) - mass) - np.exp(log_density(b) - mass)
            of_logs = scale / 2 + (log_mass(a - scale, b - scale) - mass) / scale
            return self._value(np.where(self.in_logs, of_logs, plain), a < b)

    def quantile(self, share: Array | float) -> Array:
        """The value that a ``share`` lie below. Uniform shares give a draw."""
        with np.errstate(all="ignore"):
            a, b = self._standard_bounds()
            far, near, mirrored = _left_tail(a, b)
            share = np.where(mirrored, 1 - share, share)
            scores = ndtri_exp(np.logaddexp(far + np.log1p(-share), near + np.log(share)))
            return self._value(np.where(mirrored, -scores, scores), a < b)

    def _standard_bounds(self) -> Array:
        bounds = on_scale(np.array([self.low, self.high]), self.in_logs)
        return np.asarray(((bounds - self.location) / self.scale).clip(-_FAR, _FAR))

    def _value(self, scores: Array, has_room: Array) -> Array:
        """A certain value, or bounds that meet or lie far off, give the nearest value within."""
        values = self.location + np.where(has_room & np.isfinite(scores), self.scale * scores, 0)
        return np.asarray(np.where(self.in_logs, np.exp(values), values).clip(self.low, self.high))
