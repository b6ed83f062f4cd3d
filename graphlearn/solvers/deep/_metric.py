"""A metric that stretches the directions along which the target changes.

Kernel ridge regression is fitted to some rows, and the metric becomes a power of the mean outer
product of its gradients. That is repeated while the error on held-out rows falls.
"""

import numpy as np
from scipy.linalg import cho_solve

from graphlearn.core import Array
from graphlearn.solvers.deep._laplace import KernelPoints, factor
from graphlearn.solvers.deep._problem import DeepProblem

# The rows that are fitted (and as many that judge the fit), and those whose gradients are taken.
_ROWS, _GRADIENT_ROWS = 1500, 500
_ROUNDS = 3
_RIDGES: tuple[float, ...] = (0.003, 0.03, 0.3)
# A coordinate with no effect of its own may still interact, so it starts with this weight.
_LEAST_WEIGHT = 0.25
# The full root of the outer product would drop weak directions for good.
_POWER, _FLOOR = 0.35, 1e-3
# The root mean square distance between two rows, at which the kernel is still nearly linear.
_DISTANCE = 1 / 3
# Every training row is stored along this many principal axes at most.
_MOST_AXES = 48


def fit_metric(problem: DeepProblem, rng: np.random.Generator) -> tuple[Array, float]:
    """A ``(dims, axes)`` matrix onto principal axes, the widest first, and the ridge for it."""
    fitted, held = (
        rng.permutation(np.flatnonzero(rows))[:_ROWS]
        for rows in (problem.folds < 0, problem.folds >= 0)
    )
    inputs, weight = problem.inputs, problem.weight
    target = problem.target - np.average(problem.target, axis=0, weights=weight)
    target = (target / (np.abs(target).max() or 1.0)).astype(np.float32)
    shares = problem.importance / (problem.importance.mean() or 1.0)
    metric, ridges = np.diag(np.sqrt(shares + _LEAST_WEIGHT)), _RIDGES
    covariance = np.atleast_2d(np.cov(inputs.means, rowvar=False))
    best, least = (metric, ridges[-1]), np.inf
    for remaining in range(_ROUNDS, -1, -1):
        spreads, axes = np.linalg.eigh(metric.T @ covariance @ metric)
        metric = metric @ axes[:, ::-1][:, :_MOST_AXES]
        metric *= _DISTANCE / np.sqrt(2 * spreads.sum() + 1e-12)
        points, new = (
            KernelPoints.of(inputs.means[rows], inputs.variances[rows], metric)
            for rows in (fitted, held)
        )
        kernel, across = points.kernel(points), new.kernel(points)
        duals = [
            cho_solve((factor(kernel, r, weight[fitted]), True), target[fitted], check_finite=False)
            for r in ridges
        ]
        errors = [weight[held] @ np.square(across @ d - target[held]).sum(axis=1) for d in duals]
        chosen = int(np.argmin(errors))
        if errors[chosen] >= least:
            break
        best, least, ridges = (metric, ridges[chosen]), errors[chosen], ridges[chosen:][:1]
        if remaining:
            outer = metric @ _gradient_products(points, duals[chosen], weight[fitted]) @ metric.T
            sizes, axes = np.linalg.eigh(outer)
            metric = axes * (np.maximum(sizes, 0) / (sizes.mean() or 1.0) + _FLOOR) ** _POWER
    return best


def _gradient_products(points: KernelPoints, duals: Array, weight: Array) -> Array:
    """``(axes, axes)``: Σ ∇f ∇fᵀ over the first rows, and over the outputs of a kernel fit f."""
    some = points.take(slice(_GRADIENT_ROWS))
    distances = some.distances(points)
    slopes = np.exp(-distances) / distances
    centres, root = points.centres.astype(np.float32), np.sqrt(weight[:_GRADIENT_ROWS, None])
    total = np.zeros((centres.shape[1],) * 2)
    for dual in duals.T:
        pulls = slopes @ (dual[:, None] * centres) - (slopes @ dual)[:, None] * some.centres
        total += (root * pulls).T @ (root * pulls)
    return total
