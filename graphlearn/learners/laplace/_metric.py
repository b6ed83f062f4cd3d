"""A metric that stretches the directions along which the target changes.

Kernel ridge regression f is fitted to some rows, and the metric becomes a power of the mean outer
product of its gradients, Σ ∇f ∇fᵀ. That is repeated while the error on other rows falls (a
recursive feature machine: Radhakrishnan et al., Science 2024). The metric is a matrix, or only
its diagonal.
"""

import numpy as np
from scipy.linalg import cho_solve

from graphlearn.core import Array
from graphlearn.learners.laplace._kernel import KernelPoints, with_ridge
from graphlearn.numerics.ridge import cholesky

# The rows whose gradients are taken, and the target's principal components that are followed.
_GRADIENT_ROWS, _MOST_OUTPUTS = 500, 32
_ROUNDS = 3
_RIDGES: tuple[float, ...] = (0.003, 0.03, 0.1, 0.3, 1.0)
# The exponent of the outer product, and a floor on its eigenvalues. The square root would drop
# weak directions for good.
_POWER, _FLOOR = 0.35, 1e-3
# The root mean square distance between two rows, at which the kernel is still nearly linear.
_DISTANCE = 1 / 3


def fit_metric(
    means: Array,
    variances: Array | None,
    target: Array,
    weight: Array,
    start: Array,
    rows: tuple[Array, Array],
    axes: int | None,
    least_gain: float,
) -> tuple[Array, float]:
    """A metric for `KernelPoints.of`, and the ridge that suits it.

    It starts as the diagonal ``start``, is learned on the first of the ``rows``, and is judged on
    the second. It maps onto so many principal ``axes``, the widest first, or stays diagonal.
    A round must remove the share ``least_gain`` of the error.
    """
    fitted, judged = rows
    target = _principal(target - np.average(target, axis=0, weights=weight), fitted)
    covariance = np.atleast_2d(np.cov(means, rowvar=False)) if axes else means.var(axis=0)
    metric, ridges = _normalised(np.diag(start) if axes else start, covariance, axes), _RIDGES
    best, least = (metric, ridges[-1]), np.inf
    if not len(fitted) or not len(judged):
        return best
    for remaining in range(_ROUNDS, -1, -1):
        points, new = (
            KernelPoints.of(means[part], None if variances is None else variances[part], metric)
            for part in rows
        )
        kernel, across = points.gram(), new.kernel(points, np.float32)
        factors = (cholesky(with_ridge(kernel.copy(), ridge, weight[fitted])) for ridge in ridges)
        duals = [cho_solve(factor, target[fitted], check_finite=False) for factor in factors]
        errors = [weight[judged] @ np.square(across @ d - target[judged]).sum(1) for d in duals]
        chosen = int(np.argmin(errors))
        if errors[chosen] >= (1 - least_gain) * least:
            break
        best, least, ridges = (metric, ridges[chosen]), errors[chosen], ridges[chosen:][:1]
        if remaining:
            gradients = _gradients(points, kernel, duals[chosen], weight[fitted])
            metric = _normalised(_stretched(metric, gradients), covariance, axes)
    return best


def _principal(target: Array, rows: Array) -> Array:
    """A centred target's first principal components, within the range of single precision."""
    target = target / (np.abs(target).max() or 1.0)
    if target.shape[1] > _MOST_OUTPUTS:
        axes = np.linalg.svd(target[rows[:_GRADIENT_ROWS]], full_matrices=False)[2]
        target = target @ axes[:_MOST_OUTPUTS].T
    return target.astype(np.float32)


def _normalised(metric: Array, covariance: Array, most_axes: int | None) -> Array:
    """The metric at which two rows typically lie `_DISTANCE` apart."""
    if metric.ndim == 1:
        spreads = np.square(metric) * covariance
    else:
        spreads, axes = np.linalg.eigh(metric.T @ covariance @ metric)
        metric = metric @ axes[:, ::-1][:, :most_axes]
    return metric * _DISTANCE / np.sqrt(2 * spreads.sum() + 1e-12)


def _gradients(points: KernelPoints, gram: Array, duals: Array, weight: Array) -> Array:
    """``(rows × outputs, axes)``: ∇f at the first rows, times the root of their weights."""
    kernel = gram[:_GRADIENT_ROWS]
    slopes = kernel / -np.log(np.maximum(kernel, 1e-30))
    # The kernel has no gradient at its peak, where rounding would otherwise decide.
    np.fill_diagonal(slopes, 0)
    centres = (points.centres - points.centres.mean(axis=0)).astype(np.float32)
    some, root = centres[: len(kernel)], np.sqrt(weight[: len(kernel), None], dtype=np.float32)
    return np.vstack(
        [
            root * (slopes @ (dual[:, None] * centres) - (slopes @ dual)[:, None] * some)
            for dual in duals.T
        ]
    )


def _stretched(metric: Array, gradients: Array) -> Array:
    """The next metric, from gradients along the axes of the last."""
    if metric.ndim == 1:
        return _stretches(np.square(gradients * metric).sum(axis=0))
    sizes, axes = np.linalg.eigh(metric @ (gradients.T @ gradients).astype(float) @ metric.T)
    return np.asarray(axes * _stretches(sizes))


def _stretches(sizes: Array) -> Array:
    return np.asarray((np.maximum(sizes, 0) / (sizes.mean() or 1.0) + _FLOOR) ** _POWER)
