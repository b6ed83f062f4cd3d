"""The weights of a sum of kernels with the least leave-one-out error in kernel ridge regression.

With G = Σ w_c K_c + 1 + I, α = G⁻¹Y and d = diag G⁻¹, the error is L = Σ ‖α_i‖² / d_i², and

    ∂L/∂G = 2 G⁻¹ diag(‖α_i‖² / d_i³) G⁻¹ − 2 G⁻¹ (α / d²) αᵀ

The ridge stays at 1, so the weights' sum stands for its inverse.
"""

import numpy as np
import scipy.linalg
from scipy.optimize import OptimizeResult, minimize
from scipy.special import softmax

from graphlearn.core import Array, pulse

# The prior standard deviation of a log weight about an equal share. Without the prior, a few
# records would choose among many kernels by chance.
_PRIOR_DEVIATION = 3.0
# A log weight stops here. Given as a bound, it would draw the first step of L-BFGS-B all the way.
_MOST_LOG = 8.0
_STEPS = 12
# The search ends with a step that gains fewer nats than these, which is well within chance.
_LEAST_GAIN = 0.2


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
        pulse()
        weights = np.exp(logs.clip(max=_MOST_LOG))
        total = (flat * weights[owners]) @ flat.T + 1.0
        for weight, gram in zip(weights, grams, strict=False):
            total += weight * gram
        total.flat[:: n + 1] += 1.0 + gaps @ weights
        inverse = scipy.linalg.lapack.dpotri(scipy.linalg.cholesky(total, check_finite=False))[0]
        inverse += np.triu(inverse, 1).T
        duals, diagonal = inverse @ outputs, inverse.diagonal()
        errors = np.square(duals).sum(axis=1) / diagonal**2
        # The slope only steers the search, so single precision does for its largest product.
        root = (inverse * np.sqrt(errors / diagonal)).astype(np.float32)
        slope = root @ root.T - inverse @ (duals / diagonal[:, None] ** 2) @ duals.T
        gradient = slope.diagonal() @ gaps
        gradient[: len(grams)] += [np.vdot(slope, gram) for gram in grams]
        gradient += np.bincount(owners, np.einsum("ij,ij->j", slope @ flat, flat), count)
        # In nats, as if the errors were Gaussian.
        error, pull = errors.sum() + 1e-12, (logs - start) / _PRIOR_DEVIATION**2
        value = n / 2 * np.log(error / n) + pull @ (logs - start) / 2
        return float(value), n * gradient * weights * (logs < _MOST_LOG) / error + pull

    def stop_if_slow(intermediate_result: OptimizeResult) -> None:
        values.append(intermediate_result.fun)
        if values[-2] - values[-1] < _LEAST_GAIN:
            raise StopIteration

    values = [np.inf]
    best = minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        callback=stop_if_slow,
        options={"maxiter": _STEPS, "maxfun": 2 * _STEPS, "gtol": 0.2},
    )
    return np.asarray(softmax(best.x.clip(max=_MOST_LOG)))
