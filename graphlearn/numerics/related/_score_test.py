"""A permutation test of whether a kernel relates some records at all."""

import numpy as np

from graphlearn.core import Array
from graphlearn.numerics.related._kernels import RecordKernel

_PERMUTATIONS = 12


def dependence(
    kernel: RecordKernel, residuals: Array, strata: Array, rng: np.random.Generator
) -> float:
    """By how many standard errors rᵀKr exceeds chance, in all the features or in the best one.

    ``residuals`` is ``(n, D)``, with 0 at the gaps. Chance is what shuffling the records within
    their ``strata`` gives. The features share one standard error, relative to their size, since
    so few shuffles could not give each its own.
    """
    order, sizes = np.argsort(strata, kind="stable"), np.sum(residuals**2, axis=0) + 1e-12

    def score(values: Array) -> Array:
        return np.asarray(np.sum(values * kernel.times(values), axis=0) / sizes)

    def shuffled() -> Array:
        values = np.empty_like(residuals)
        values[order] = residuals[np.lexsort((rng.random(len(order)), strata))]
        return values

    chance = np.array([score(shuffled()) for _ in range(_PERMUTATIONS)])
    excess, variances = score(residuals) - chance.mean(axis=0), chance.var(axis=0, ddof=1)
    variances = (variances + variances.mean()) / 2 + 1e-12
    return float(max(np.max(excess / np.sqrt(variances)), excess.sum() / np.sqrt(variances.sum())))
