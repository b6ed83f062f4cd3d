"""The Laplace learner: local kernel ridge regression.

An exact solve costs the cube of the rows. So a k-d tree cuts them into overlapping *cells*, and
each cell is solved exactly by itself. Held-out answers leave a group out in closed form.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, blocks, deal, parallel_map, stored, subsample
from graphlearn.learners._protocol import Fit, Inputs, Learner, Predictor, Response
from graphlearn.learners.laplace._kernel import KernelPoints, with_ridge
from graphlearn.learners.laplace._metric import fit_metric
from graphlearn.numerics.ridge import DualSolution, solve_dual

# Each half of a cut keeps this share of the rows, so a row near the cut has neighbours past it.
_KEPT = 0.55
# The rows whose kernel against a cell is held at once.
_BLOCK_ROWS = 256
# A label's loss is nearly flat where it is sure, and a Newton step there would be far too long.
_LEAST_CURVATURE = 0.07


@stored("laplace-ridge")
@dataclass
class LaplaceRidge(Predictor[Inputs]):
    """A row descends a complete binary tree to a cell, and gets that cell's kernel regression.

    Attributes
    ----------
    features : (dims,) of int
        The columns of the features that are read.
    metric : (dims, axes) or (dims,)
    points : KernelPoints
        The training rows.
    axes, cuts : (cells - 1,)
        Node k sends a row to node 2k + 2 if its centre is past the cut on the axis, else to 2k + 1.
    members : (cells, rows of a cell)
    duals : (cells, rows of a cell, outputs)
    unit : float
        Multiplies the answers. A target's unit may exceed the range of single precision.
    """

    features: Array
    metric: Array
    points: KernelPoints
    axes: Array
    cuts: Array
    members: Array
    duals: Array
    unit: float

    def __call__(self, inputs: Inputs) -> Array:
        duals = self.duals.astype(float)
        return self.by_cell(inputs, np.float64, lambda cell, _, kernel: kernel @ duals[cell])

    def locate(self, inputs: Inputs) -> KernelPoints:
        return KernelPoints.of(*_read(inputs, self.features), self.metric)

    def by_cell(
        self, inputs: Inputs, dtype: type, answer: Callable[[int, Array, Array], Array]
    ) -> Array:
        """Gather ``answer(cell, rows, kernel)``, given some rows' kernel against their cell."""
        points = self.locate(inputs)
        nodes = np.zeros(len(points.spreads), int)
        for _ in range(len(self.cuts).bit_length()):
            centres = points.centres[np.arange(len(nodes)), self.axes[nodes]]
            nodes = 2 * nodes + 1 + (centres > self.cuts[nodes])
        cells, values = nodes - len(self.cuts), np.zeros((len(nodes), self.duals.shape[2]))
        for cell in np.unique(cells):
            rows, known = np.flatnonzero(cells == cell), self.points.take(self.members[cell])
            for block in blocks(len(rows), _BLOCK_ROWS):
                kernel = points.take(rows[block]).kernel(known, dtype)
                values[rows[block]] = answer(cell, rows[block], kernel)
        return self.unit * values


@dataclass(frozen=True)
class Laplace(Learner):
    """Kernel ridge regression of one Newton step of the loss, in a learned metric.

    Under the squared loss that step is the target less the scores so far, which should be centred.

    Attributes
    ----------
    rows : int or None
        The most training rows that are used; by default all.
    cell_rows : int
        The most that are solved at once. The time is about ``rows × cell_rows²``.
    metric_rows : int
        The most from which the metric is learned, with as many to judge it.
    features : int or None
        The most features that are read: those with the largest standard deviation × emphasis.
    axes : int or None
        The most principal axes of a full metric. By default the metric is diagonal, and so has too
        few weights to overfit the rows whose held-out answers are asked.
    least_gain : float
        The share of the error that a change of the metric must remove to be kept.
    emphasis : (d,) or None
        The factor of each feature at which the metric starts; by default 1.
    """

    rows: int | None = None
    cell_rows: int = 2000
    metric_rows: int = 1500
    features: int | None = None
    axes: int | None = None
    least_gain: float = 0.05
    emphasis: Array | None = None

    def fit(self, inputs: Inputs, response: Response, rng: np.random.Generator) -> Fit | None:
        (count, width), groups = inputs.features.shape, response.groups
        if count < 3 or not width:
            return None
        start = np.ones(width) if self.emphasis is None else self.emphasis
        widest = np.argsort(-start * inputs.features.std(axis=0), kind="stable")
        features = np.sort(widest[: self.features])
        means, variances = _read(inputs, features)
        judged = deal(groups, 2, rng) > 0 if response.validation is None else response.validation
        first, second = (rng.permutation(np.flatnonzero(half)) for half in (~judged, judged))
        tuning = first[: self.metric_rows], second[: self.metric_rows]
        metric, ridge = fit_metric(
            means,
            variances,
            response.target,
            response.weight,
            start[features],
            tuning,
            self.axes,
            self.least_gain,
        )

        used = subsample(count, self.rows or count, rng)
        points = KernelPoints.of(means, variances, metric).take(used)
        points = KernelPoints(points.centres.astype(np.float32), points.spreads.astype(np.float32))
        axes, cuts, members = _cells(points.centres, self.cell_rows)
        step = _newton_step(response)
        unit = float(np.abs(step).max()) or 1.0
        asked = np.ones(count, bool) if response.validation is None else judged
        # `solve_dual` is quickest if the validation rows come last.
        members = np.take_along_axis(members, asked[used[members]].argsort(kind="stable"), axis=1)

        def solve(cell: Array) -> DualSolution:
            rows = used[cell]
            matrix = with_ridge(points.take(cell).gram(), ridge, response.weight[rows])
            return solve_dual(matrix, step[rows] / unit, groups[rows], np.flatnonzero(asked[rows]))

        solved = list(parallel_map(solve, members))
        duals = np.array([solution.coefficients for solution in solved])
        predictor = LaplaceRidge(features, metric, points, axes, cuts, members, duals, unit)

        def held_out(shown: Inputs, rows: Array) -> Array:
            def answer(cell: int, some: Array, kernel: Array) -> Array:
                return solved[cell].without(kernel, groups[rows[some]])

            return predictor.by_cell(shown, np.float32, answer)

        return Fit(predictor, held_out)


def _read(inputs: Inputs, features: Array) -> tuple[Array, Array | None]:
    variances = inputs.variances
    return inputs.features[:, features], None if variances is None else variances[:, features]


def _newton_step(response: Response) -> Array:
    """The residuals of the scores so far, on the scale of the scores."""
    loss, scores = response.loss, response.scores_of(slice(None))
    residual, curvature = loss(scores, response.target)[1], loss.curvature(scores)
    typical = float(np.average(curvature, weights=response.weight))
    if loss.has_dispersion:
        # Under a log link, the residual of a large mean counts for less.
        return np.asarray(residual * 2 / (curvature[:, None] + typical))
    return residual / max(typical, _LEAST_CURVATURE)


def _cells(centres: Array, most: int) -> tuple[Array, Array, Array]:
    """`LaplaceRidge`'s axes, cuts and members: each cell is halved along its widest axis."""
    cells, axes, cuts = [np.arange(len(centres))], [], []
    while len(cells[0]) > most:
        rows = cells.pop(0)
        axes.append(int(centres[rows].var(axis=0).argmax()))
        rows = rows[np.argsort(centres[rows, axes[-1]], kind="stable")]
        # A cut through a training row would leave that row's side to rounding.
        cuts.append(float(centres[rows[len(rows) // 2], axes[-1]]) + 1e-6)
        kept = int(_KEPT * len(rows))
        cells += [rows[:kept], rows[-kept:]]
    return np.array(axes, np.int32), np.array(cuts), np.array(cells, np.int32)
