"""The weights of a sum of kernels with the least leave-one-out error in kernel ridge regression.

With G = Σ w_c K_c + 1 + I, α = G⁻¹Y and d = diag G⁻¹, the error is L = Σ ‖α_i‖² / d_i², and

    ∂L/∂G = 2 G⁻¹ diag(‖α_i‖² / d_i³) G⁻¹ − 2 G⁻¹ (α / d²) αᵀ

The ridge stays at 1, so the weights' sum stands for its inverse.
"""

import numpy as np
import scipy.linalg
from scipy.optimize import minimize

from graphlearn.core import Array

# The prior standard deviation of a log weight about an equal share. Without the prior, a few
# records would choose among many kernels by chance.
_PRIOR_DEVIATION = 3.0
_LOG_BOUNDS = (-12.0, 8.0)
_STEPS = 12


def kernel_weights(grams: list[Array], features: list[Array], gaps: Array, outputs: Array) -> Array:
    """Weights that sum to 1, for kernels given as ``grams`` and then for those given as features.

    Each kernel has unit variance and is zero for the rows that lack it, which ``gaps``
    ``(rows, kernels)`` marks. There it adds its variance to the diagonal.
    """
    n, count = gaps.shape
    flat = np.hstack([np.zeros((n, 0)), *features])
    owners = np.repeat(np.arange(len(grams), count), [part.shape[1] for part in features])
    owners, start = owners.astype(int), np.full(count, -np.log(count))

    def objective(logs: Array) -> tuple[float, Array]:
        weights = np.exp(logs)
        total = (flat * weights[owners]) @ flat.T + 1.0
        for weight, gram in zip(weights, grams, strict=False):
            total += weight * gram
        total.flat[:: n + 1] += 1.0 + gaps @ weights
        inverse = scipy.linalg.lapack.dpotri(scipy.linalg.cholesky(total, check_finite=False))[0]
        inverse += np.triu(inverse, 1).T
        duals, diagonal = inverse @ outputs, inverse.diagonal()
        errors = np.square(duals).sum(axis=1) / diagonal**2
        root = inverse * np.sqrt(errors / diagonal)
        slope = root @ root.T - inverse @ (duals / diagonal[:, None] ** 2) @ duals.T
        gradient = slope.diagonal() @ gaps
        gradient[: len(grams)] += [np.vdot(slope, gram) for gram in grams]
        gradient += np.bincount(owners, np.einsum("ij,ij->j", slope @ flat, flat), count)
        # In nats, as if the errors were Gaussian.
        error, pull = errors.sum() + 1e-12, (logs - start) / _PRIOR_DEVIATION**2
        value = n / 2 * np.log(error / n) + pull @ (logs - start) / 2
        return float(value), n * gradient * weights / error + pull

    options = {"maxiter": _STEPS, "maxfun": 2 * _STEPS, "gtol": 0.2}
    bounds = [_LOG_BOUNDS] * count
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(np.exp(best.x) / np.exp(best.x).sum())
