"""Coordinate ascent on the SVM's dual, with an augmented Lagrangian for s = Σαy = 0.

    α_j ← clip(α_j − (y_j(x_j·w + b + ρs) − 1) / (‖x_j‖² + ρ), 0, c_j)

After each sweep b += 0.3ρs. A step costs one example's features, however many those are.
"""

from collections.abc import Iterator

import numpy as np

from graphlearn.additive.svm.solver._problem import HingeProblem, HingeSolution
from graphlearn.core import Array, pulse
from graphlearn.core.compiling import compiled

_MOST_SWEEPS_A_ROUND = 20


def coordinate_rounds(problem: HingeProblem, rng: np.random.Generator) -> Iterator[HingeSolution]:
    """Ever better points. Each round sweeps the examples that are not at rest on a bound."""
    examples, signs, caps = problem.examples, problem.signs, problem.caps
    cells = np.concatenate([table.ravel() for table in examples.tables])
    starts = np.cumsum([0, *(table.size for table in examples.tables)])
    layout = cells, starts, examples.columns, examples.index
    rho = 0.1 * float(examples.squared_lengths.mean()) or 1.0
    curvature = examples.squared_lengths + rho
    alpha, coef, bias = np.zeros(len(caps)), np.zeros(examples.width), 0.0
    margins, imbalance = np.zeros(len(caps)), 0.0
    while True:
        moving = np.flatnonzero(
            ((alpha > 0) & (margins > 0.95)) | (alpha < caps) & (margins < 1.05)
        )
        for _ in range(min(len(caps) // (len(moving) + 1) + 1, _MOST_SWEEPS_A_ROUND)):
            pulse()
            rng.shuffle(moving)
            imbalance = _sweep(
                layout, signs, caps, curvature, moving, alpha, coef, bias, rho, imbalance
            )
            bias += 0.3 * rho * imbalance
        margins = signs * (examples.scores(coef) + bias)
        yield problem.certified(coef.copy(), bias, alpha.copy(), margins)


@compiled
def _sweep(
    layout: tuple[Array, Array, Array, Array],
    signs: Array,
    caps: Array,
    curvature: Array,
    order: Array,
    alpha: Array,
    coef: Array,
    bias: float,
    rho: float,
    imbalance: float,
) -> float:
    """Update ``alpha`` and ``coef`` in place, and return the new s."""
    cells, starts, columns, index = layout
    row = np.empty(len(coef))
    for j in order:
        for t in range(index.shape[1]):
            width = columns[t + 1] - columns[t]
            source = cells[starts[t] + index[j, t] * width :]
            target = row[columns[t] :]
            for k in range(width):
                target[k] = source[k]
        score = bias + rho * imbalance
        for k in range(len(coef)):
            score += row[k] * coef[k]
        moved = min(max(alpha[j] - (signs[j] * score - 1.0) / curvature[j], 0.0), caps[j])
        if moved != alpha[j]:
            step = (moved - alpha[j]) * signs[j]
            alpha[j] = moved
            imbalance += step
            for k in range(len(coef)):
                coef[k] += step * row[k]
    return imbalance
