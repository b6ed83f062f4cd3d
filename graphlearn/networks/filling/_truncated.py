"""An uncertain number, once it is known to lie between two bounds.

It has a mean and a standard deviation. It is log-normal if it is ``positive`` and the bounds allow
that, and otherwise normal.
"""

import numpy as np
from scipy.special import log_ndtr
from scipy.stats import truncnorm

from graphlearn.core import Array

# A log-normal law needs a mean above zero; this one, in deviations, keeps its tail moderate.
_LEAST_MEAN = 0.1
# Past so many deviations all mass lies at the nearer bound, and the logs would lose their digits.
_FAR = 1e3


def _log_mass(low: Array, high: Array) -> Array:
    """log P(low < Z < high) for a standard normal Z, from the tail in which it is exact."""
    upper = low > 0
    near, far = log_ndtr(np.where(upper, -low, high)), log_ndtr(np.where(upper, -high, low))
    return np.asarray(near + np.log(-np.expm1(far - near)))


def _normal(mean: Array, deviation: Array, low: Array, high: Array) -> Array:
    a, b = ((low - mean) / deviation).clip(-_FAR), ((high - mean) / deviation).clip(max=_FAR)
    norm = _log_mass(a, b) + np.log(2 * np.pi) / 2
    return np.asarray(mean + deviation * (np.exp(-a * a / 2 - norm) - np.exp(-b * b / 2 - norm)))


def _in_logs(mean: Array, deviation: Array, low: Array, high: Array) -> tuple[Array, ...]:
    """A log-normal law's mean and σ, and the bounds as standard scores."""
    mean = np.maximum(mean, _LEAST_MEAN * deviation)
    sigma = np.sqrt(np.log1p(np.square(deviation / mean)))
    a, b = (np.log(end.clip(0) / mean) / sigma + sigma / 2 for end in (low, high))
    return mean, sigma, a.clip(-_FAR), b.clip(max=_FAR)


def _log_normal(mean: Array, deviation: Array, low: Array, high: Array) -> Array:
    mean, sigma, a, b = _in_logs(mean, deviation, low, high)
    return np.asarray(mean * np.exp(_log_mass(a - sigma, b - sigma) - _log_mass(a, b)))


def truncated_mean(
    mean: Array, deviation: Array, low: Array, high: Array, positive: Array
) -> Array:
    """E[x | low ≤ x ≤ high]."""
    # A certain value or bounds that meet give NaN, and then the nearest value within them.
    with np.errstate(all="ignore"):
        expected = np.where(
            positive & (high > 0),
            _log_normal(mean, deviation, low, high),
            _normal(mean, deviation, low, high),
        )
    bounded = np.isfinite(low) | np.isfinite(high)
    return np.asarray(np.where(bounded & np.isfinite(expected), expected, mean).clip(low, high))


def truncated_quantile(
    share: float, mean: Array, deviation: Array, low: Array, high: Array, positive: Array
) -> Array:
    """The value that a ``share`` of those within the bounds lie below."""
    with np.errstate(all="ignore"):
        scale, sigma, a, b = _in_logs(mean, deviation, low, high)
        scores = truncnorm.ppf(share, (low - mean) / deviation, (high - mean) / deviation)
        quantile = np.where(
            positive & (high > 0),
            scale * np.exp(sigma * (truncnorm.ppf(share, a, b) - sigma / 2)),
            mean + deviation * scores,
        )
    return np.asarray(np.where(np.isfinite(quantile), quantile, mean).clip(low, high))
