"""Ridge regression from sums over the rows, at any penalty: (39) of Pelckmans et al.

    min ½‖W‖² + (C/2) [Σ_i s_i ‖y_i − Wᵀx_i − b‖² + tr(WᵀVW)]

s is the rows' weight, x holds each missing component at its mean, and V sums the covariances of
the missing components. The bracket is the expected squared loss over all completions.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.numerics.ridge._groups import by_size

_GRID = 48

Sums = tuple[float, Array, Array, Array, Array]


def ridge_sums(rows: Array, targets: Array, weight: Array, covariance: Array) -> Sums:
    """Σs, Σsx, Σsy, Σsxxᵀ + V and Σsxyᵀ; those of separate rows add up."""
    root = np.sqrt(weight)[:, None]
    scaled = rows * root
    moment = scaled.T @ scaled + covariance
    return float(weight.sum()), weight @ rows, weight @ targets, moment, scaled.T @ (targets * root)


@dataclass(frozen=True)
class RidgePath:
    """The centred normal equations in their eigenbasis, where each penalty costs one division.

    Attributes
    ----------
    weight : float
        Σs.
    row_mean : (features,)
    target_mean : (outputs,)
    spectrum : (features,)
    axes : (features, features)
        The eigenvalues and eigenvectors of the centred Σsxxᵀ + V.
    cross : (features, outputs)
        The centred Σsxyᵀ, along those axes.
    """

    weight: float
    row_mean: Array
    target_mean: Array
    spectrum: Array
    axes: Array
    cross: Array

    @classmethod
    def of(cls, sums: Sums) -> "RidgePath":
        weight, rows, targets, moment, cross = sums
        spectrum, axes = np.linalg.eigh(moment - np.outer(rows, rows / weight))
        cross = axes.T @ (cross - np.outer(rows, targets / weight))
        return cls(weight, rows / weight, targets / weight, spectrum.clip(0), axes, cross)

    def solve(self, cost: float) -> tuple[Array, Array]:
        """W and b for C = ``cost``."""
        coef = self.axes @ (self.cross / (self.spectrum + 1 / cost)[:, None])
        return coef, self.target_mean - self.row_mean @ coef

    def costs(self, n: int) -> Array:
        """Rising values of C for ``n`` rows, from a nearly constant fit to a nearly free one."""
        if not self.spectrum.any():
            return np.ones(1)
        return 1 / np.geomspace(4 * self.spectrum.max(), 1e-4 * self.spectrum.sum() / n, _GRID)

    def left_out(
        self, rows: Array, targets: Array, weight: Array, costs: Array, groups: Array | None = None
    ) -> Array:
        """``(rows, costs, outputs)``: each training row's scores from the fit without its group.

        Its part of V stays in, which holds nothing of its target.
        """
        inverse = 1 / (self.spectrum[:, None] + 1 / costs)
        turned = (rows - self.row_mean) @ self.axes
        fitted = np.tensordot(turned, inverse[:, :, None] * self.cross[:, None, :], axes=1)
        residuals = (targets - self.target_mean)[:, None, :] - fitted
        for members in by_size(np.arange(len(rows)) if groups is None else groups):
            own, size = turned[members], members.shape[1]
            products = np.stack([(own * own[:, [k]]) @ inverse for k in range(size)], axis=3)
            hat = (products.swapaxes(1, 2) + 1 / self.weight) * weight[members][:, None, None]
            kept = (1 + 1e-12) * np.eye(size) - hat
            solved = np.linalg.solve(kept, residuals[members].swapaxes(1, 2))
            residuals[members] = solved.swapaxes(1, 2)
        return np.asarray(targets[:, None, :] - residuals)
