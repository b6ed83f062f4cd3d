"""Kernel ridge regression in overlapping cells, each small enough to be solved exactly."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from graphlearn.core import Array, blocks, parallel_map, stored, track
from graphlearn.solvers.deep._laplace import KernelPoints, factor

# A cell's solve is cubic in its rows; larger cells gained next to nothing.
_CELL_ROWS = 2000
# Each half of a cut keeps this share of the rows, so a row near the cut has neighbours past it.
_KEPT = 0.55
# The rows whose kernel against a cell is held at once.
_BLOCK_ROWS = 256


@stored("local-ridge")
@dataclass
class LocalRidge:
    """A row descends a complete binary tree to a cell, and gets that cell's kernel regression.

    Attributes
    ----------
    points : KernelPoints
        The training rows.
    axes, cuts : (cells - 1,)
        Node k sends a row to node 2k + 2 if its centre is past the cut on the axis, else to 2k + 1.
    members : (cells, rows of a cell)
    duals : (cells, rows of a cell, outputs)
    """

    points: KernelPoints
    axes: Array
    cuts: Array
    members: Array
    duals: Array

    def __call__(self, points: KernelPoints) -> Array:
        """``(rows, outputs)``."""
        nodes = np.zeros(len(points.spreads), int)
        for _ in range(len(self.cuts).bit_length()):
            centres = points.centres[np.arange(len(nodes)), self.axes[nodes]]
            nodes = 2 * nodes + 1 + (centres > self.cuts[nodes])
        cells, values = nodes - len(self.cuts), np.zeros((len(nodes), self.duals.shape[2]))
        for cell in np.unique(cells):
            rows, known = np.flatnonzero(cells == cell), self.points.take(self.members[cell])
            duals = self.duals[cell].astype(float)
            for block in blocks(len(rows), _BLOCK_ROWS):
                values[rows[block]] = points.take(rows[block]).kernel(known, np.float64) @ duals
        return values


def fit_local_ridge(
    points: KernelPoints, target: Array, weight: Array, ridge: float, held: Array
) -> tuple[LocalRidge, LocalRidge]:
    """The regression on all the rows, and that without the ``held`` ones.

    The held rows come last in a cell, so one Cholesky factor serves both.
    """
    points = KernelPoints(points.centres.astype(np.float32), points.spreads.astype(np.float32))
    cells, axes, cuts = [np.arange(len(target))], [], []
    while len(cells[0]) > _CELL_ROWS:
        rows = cells.pop(0)
        axes.append(int(points.centres[rows].var(axis=0).argmax()))
        rows = rows[np.argsort(points.centres[rows, axes[-1]], kind="stable")]
        # A cut through a training row would leave that row's side to rounding.
        cuts.append(float(points.centres[rows[len(rows) // 2], axes[-1]]) + 1e-6)
        kept = int(_KEPT * len(rows))
        cells += [rows[:kept], rows[-kept:]]
    members = np.array([rows[np.argsort(held[rows], kind="stable")] for rows in cells], np.int32)

    def solve(rows: Array) -> list[Array]:
        known = points.take(rows)
        root = factor(known.kernel(known), ridge, weight[rows])
        half = solve_triangular(root, target[rows].astype("f4"), lower=True, check_finite=False)
        both = np.hstack([half, half * ~held[rows, None]])
        return np.hsplit(solve_triangular(root, both, trans=1, lower=True, check_finite=False), 2)

    solved = list(track(parallel_map(solve, members), "Fitting the deep kernel", len(members)))
    whole, without = (
        LocalRidge(points, np.array(axes, np.int32), np.array(cuts), members, np.array(duals))
        for duals in zip(*solved, strict=True)
    )
    return whole, without
