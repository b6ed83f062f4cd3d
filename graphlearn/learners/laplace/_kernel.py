"""The Laplace kernel between points that are known only up to a variance.

    k(a, b) = exp(−√(‖u_a − u_b‖² + v_a + v_b))

It is that of points which each stand √v off the space along an axis of their own, so it is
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

    def distances(self, other: "KernelPoints", dtype: type = np.float32) -> Array:
        """``(rows, other rows)``. The squares cancel, so they are always taken in full."""
        mine, theirs = self.centres.astype(float), other.centres.astype(float)
        own = np.square(mine).sum(axis=1) + self.spreads + _LEAST_SQUARE
        left = np.column_stack([-2 * mine, own, np.ones(len(mine))])
        own = np.square(theirs).sum(axis=1) + other.spreads
        right = np.column_stack([theirs, np.ones(len(theirs)), own])
        squares: Array = (left @ right.T).astype(dtype, copy=False)
        return np.sqrt(squares, out=squares)

    def kernel(self, other: "KernelPoints", dtype: type = np.float32) -> Array:
        values = self.distances(other, dtype)
        return np.exp(np.negative(values, out=values), out=values)


def with_ridge(kernel: Array, ridge: float, weight: Array) -> Array:
    """The kernel among some weighted rows, with the ridge added in place."""
    # Whatever the weights, the ridge stays clear of single precision's rounding and range.
    np.fill_diagonal(kernel, 1 + ridge / np.clip(weight, 1e-12, 3))
    return kernel
