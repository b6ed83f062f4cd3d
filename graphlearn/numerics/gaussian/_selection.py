"""Covariance selection: the likeliest covariance whose precision is zero between unlinked blocks.

It equals the sample's between linked blocks. Elsewhere it is what the regression of a block on its
neighbours implies. A block whose neighbours are all linked to each other takes one regression, so
a decomposable graph has a closed form. The blocks on loops are regressed in turn until they settle.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from graphlearn.core import Array

# A block's variances sum to about 1, so this is far below a covariance's sampling error.
_SWEEPS, _TOLERANCE = 50, 1e-5
# Over-relaxation: any step below 2 raises the likelihood, and this one halves the sweeps of graphs
# with many loops.
_OVERSHOOT = 1.3


@dataclass
class _Step:
    """The features of some blocks, of their neighbours, and of the blocks not linked to them."""

    own: Array
    near: Array
    far: Array

    def take(self, covariance: Array, length: float = 1.0) -> float:
        """Move the far covariances towards what the neighbours imply; return the largest gap."""
        rows, apart = covariance[self.near], (self.own[:, None], self.far)
        slopes = rows.take(self.own, axis=1)
        if len(slopes):
            _, slopes, failed = dposv(
                rows.take(self.near, axis=1).T, slopes, lower=1, overwrite_a=1
            )
            if failed:
                raise ArithmeticError("The covariance of the features is not positive definite.")
        old = covariance[apart]
        change = (slopes.T @ rows).take(self.far, axis=1) - old
        covariance[apart] = covariance.T[apart] = old + length * change
        return float(np.abs(change).max())


@dataclass
class CovarianceSelection:
    """The regressions that a graph calls for: those to repeat, and then those to take once."""

    repeated: list[_Step]
    once: list[_Step]

    @classmethod
    def of(cls, bounds: Array, linked: Array) -> "CovarianceSelection":
        widths = np.diff(bounds)
        linked, left = linked | np.eye(len(linked), dtype=bool), widths > 0

        def steps(own: Array, near: Array) -> list[_Step]:
            masks = own, near & ~own, left & ~near
            step = _Step(*(np.flatnonzero(np.repeat(mask, widths)) for mask in masks))
            return [step] if len(step.far) else []

        # Narrow blocks go first, so that wide ones are left, and need no regression of their own.
        order, once, count = np.argsort(widths, kind="stable"), [], -1
        while count != left.sum():
            count = left.sum()
            for block in order:
                near = left & linked[block]
                if left[block] and linked[near][:, near].all():
                    # Blocks with the same neighbours share a regression.
                    own = near & ~linked[left & ~near].any(axis=0)
                    once += steps(own, near)
                    left &= ~own
        # A missing link can be updated from either end, so the widest clique needs no regression.
        still, repeated = np.zeros_like(left), []
        for block in order[left[order]][::-1]:
            if linked[block, still].all():
                still[block] = True
            else:
                repeated += steps(np.arange(len(left)) == block, left & linked[block])
        return cls(repeated, once[::-1])

    def __call__(self, covariance: Array) -> Array:
        """Overwrite a sample's covariance with the selected one."""
        for _ in range(_SWEEPS):
            moved = [step.take(covariance, _OVERSHOOT) for step in self.repeated]
            if max(moved, default=0.0) < _TOLERANCE:
                break
        for step in self.once:
            step.take(covariance)
        return covariance
