"""Fitting the covariances, by the minorise-maximise update for variance components.

For each kernel, S = αᵀKα measures what the data shares through it. W is the same for tables that
are simulated from the model, with the same gaps. The update solves B_new W B_new = B S B, and
stands still where the two agree.
"""

from collections.abc import Sequence

import numpy as np

from graphlearn.core import Array, parallel_map
from graphlearn.numerics.related._kernels import RecordKernel
from graphlearn.numerics.related._solver import Coregionalisation, JointGaussian, root

# Added to the diagonal of B₀, for standardised features. Collinear ones slow the solves without it.
FLOOR = 3e-4
# Each covariance has a prior towards its own diagonal: one record, and this much for each entry.
_PRIOR = 0.03
# Enough tables are simulated to hold so many records.
_SIMULATED_RECORDS = 8000
# Each solve starts where the last ended, and so needs only so many steps.
_STEPS, _TOLERANCE = 15, 1e-2
# A preconditioner serves so many updates.
_REUSED = 3
# An update is taken this many times over, as far as that changes no variance by the factor.
_STRIDE, _MOST_CHANGE = 1.8, 4.0


def fit_coregionalisation(
    kernels: Sequence[RecordKernel],
    values: Array,
    observed: Array,
    start: Coregionalisation,
    rng: np.random.Generator,
    updates: int = 12,
    most_tables: int = 8,
) -> Coregionalisation:
    """From standardised ``values`` ``(n, D)``, of which a mask is ``observed``."""
    joint = JointGaussian(kernels, start, observed)
    count = int(np.clip(_SIMULATED_RECORDS // len(values), 1, most_tables))
    noises = [None, *(joint.noise(rng) for _ in range(count))]
    alphas: list[Array | None] = [None] * len(noises)

    def sums_of_squares(table: int) -> Array:
        noise = noises[table]
        own = values if noise is None else np.add(*joint.simulate(noise))
        alphas[table] = alpha = joint.solve(own, alphas[table], _STEPS, _TOLERANCE)
        return np.array([alpha.T @ alpha, *(alpha.T @ kernel.times(alpha) for kernel in kernels)])

    for update in range(1, updates + 1):
        # It is made before the threads need it.
        preconditioner = joint.preconditioner
        seen, *simulated = parallel_map(sums_of_squares, range(len(noises)))
        before = joint.model.own, *joint.model.shared
        own, *shared = map(_update, before, seen, np.mean(simulated, axis=0))
        variances, axes = np.linalg.eigh(own)
        own = (axes * variances.clip(FLOOR)) @ axes.T
        joint = JointGaussian(kernels, Coregionalisation(own, np.array(shared)), observed)
        if update % _REUSED:
            joint.preconditioner = preconditioner
    return joint.model


def _update(covariance: Array, seen: Array, expected: Array) -> Array:
    """It works where the covariance is the identity, and finds X with X · expected · X = seen."""
    half, white = root(covariance), root(covariance, -0.5)
    prior = 1 + _PRIOR * covariance.size
    seen = half @ seen @ half + prior * (white * covariance.diagonal()) @ white
    expected = half @ expected @ half + prior * np.eye(len(half))
    outer, inner = root(expected, -0.5), root(expected)
    factors, axes = np.linalg.eigh(outer @ root(inner @ seen @ inner) @ outer)
    factors = np.clip(factors.clip(0) ** _STRIDE, 1 / _MOST_CHANGE, _MOST_CHANGE)
    return np.asarray(half @ (axes * factors) @ axes.T @ half)
