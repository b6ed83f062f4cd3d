"""The Laplace kernel between points that are known only up to a variance.

    k(a, b) = exp(−√(‖u_a − u_b‖² + v_a + v_b))

u is a row's mean in the metric, and v half the variance that its gaps leave there. This is the
ordinary Laplace kernel once each point is moved by √v along an extra axis of its own. So it is
positive definite, and a row with many gaps is far from every other.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, stored

# The root of a distance near zero would magnify its rounding, which depends on the batch.
_LEAST_SQUARE = 1e-6


@stored("kernel-points")
@dataclass
class KernelPoints:
    """Rows in the kernel's space.

    Attributes
    ----------
    centres : (rows, axes)
        The u of each.
    spreads : (rows,)
        Its v.
    """

    centres: Array
    spreads: Array

    @classmethod
    def of(cls, means: Array, variances: Array | None, metric: Array) -> "KernelPoints":
        """From independent coordinates, through a ``(dims, axes)`` or diagonal metric."""
        centres = means @ metric if metric.ndim == 2 else means * metric
        if variances is None:
            return cls(centres, np.zeros(len(means)))
        return cls(centres, variances @ np.square(metric).reshape(len(metric), -1).sum(axis=1) / 2)

    def take(self, rows: Array | slice) -> "KernelPoints":
        return KernelPoints(self.centres[rows], self.spreads[rows])

    def kernel(self, other: "KernelPoints", dtype: type) -> Array:
        """``(rows, other rows)``."""
        return _decayed(self._squares(other, dtype))

    def gram(self) -> Array:
        """The kernel among these rows, in single precision.

        The squares cancel, so they are taken in full; else the matrix could be indefinite.
        """
        return _decayed(self._squares(self, np.float64).astype(np.float32))

    def _squares(self, other: "KernelPoints", dtype: type) -> Array:
        """‖a‖² − 2a·b + ‖b‖² as one product, about a centre that keeps its terms small."""
        centre = other.centres.mean(axis=0, dtype=dtype)
        sides: list[Array] = []
        for points in (self, other):
            side: Array = np.ones((len(points.spreads), len(centre) + 2), dtype)
            centred = np.subtract(points.centres, centre, out=side[:, 2:])
            side[:, len(sides)] = np.einsum("ij,ij->i", centred, centred) + points.spreads
            sides.append(side)
        sides[0][:, 0] += _LEAST_SQUARE
        sides[0][:, 2:] *= -2
        return np.asarray(sides[0] @ sides[1].T)


def _decayed(squares: Array) -> Array:
    """exp(−√squares), in place. Rounding may have left a square just below 0."""
    np.sqrt(np.abs(squares, out=squares), out=squares)
    return np.exp(np.negative(squares, out=squares), out=squares)


def with_ridge(kernel: Array, ridge: float, weight: Array) -> Array:
    """The kernel among some weighted rows, with the ridge added in place."""
    # Whatever the weights, the ridge stays clear of single precision's rounding and range.
    np.fill_diagonal(kernel, 1 + ridge / np.clip(weight, 1e-12, 3))
    return kernel
