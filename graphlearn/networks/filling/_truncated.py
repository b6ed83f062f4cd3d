"""The value to expect of an uncertain number, once it is known to lie between two bounds."""

import numpy as np
from scipy.special import log_ndtr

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


def _log_normal(mean: Array, deviation: Array, low: Array, high: Array) -> Array:
    mean = np.maximum(mean, _LEAST_MEAN * deviation)
    sigma = np.sqrt(np.log1p(np.square(deviation / mean)))
    a, b = (np.log(end.clip(0) / mean) / sigma + sigma / 2 for end in (low, high))
    a, b = a.clip(-_FAR), b.clip(max=_FAR)
    return np.asarray(mean * np.exp(_log_mass(a - sigma, b - sigma) - _log_mass(a, b)))


def truncated_mean(
    mean: Array, deviation: Array, low: Array, high: Array, positive: Array
) -> Array:
    """E[x | low ≤ x ≤ high], for x of a given mean and standard deviation.

    x is log-normal if it is ``positive`` and the bounds allow that, and otherwise normal.
    """
    # A certain value or bounds that meet give NaN, and then the nearest value within them.
    with np.errstate(all="ignore"):
        expected = np.where(
            positive & (high > 0),
            _log_normal(mean, deviation, low, high),
            _normal(mean, deviation, low, high),
        )
    bounded = np.isfinite(low) | np.isfinite(high)
    return np.asarray(np.where(bounded & np.isfinite(expected), expected, mean).clip(low, high))
