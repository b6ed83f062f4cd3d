"""The worth of measuring what a row lacks: the expected drop in Brier loss.

That drop is Σ_k Var p_k over the values that the measurement may give. They are drawn one leaf
after another, each from its conditional distribution, at a fixed Latin hypercube of quantiles.
"""

from collections.abc import Sequence

import numpy as np

from graphlearn.additive._coder import Cells
from graphlearn.additive._predictor import Predictor
from graphlearn.core import Array, blocks, generator
from graphlearn.solvers._lookup import interpolate

_DRAWS = 32
_BLOCK_ROWS = 256


def measurement_values(
    predictor: Predictor, cells: Cells, panels: Sequence[Sequence[int]]
) -> Array:
    """``(rows, panels)``, for panels of leaves; zero where a row holds the whole panel."""
    held = predictor.coder.measured(cells)
    values = np.zeros((len(held), len(panels)))
    for index, panel in enumerate(panels):
        lacking = np.flatnonzero(~held[:, list(panel)].all(axis=1))
        for block in blocks(len(lacking), _BLOCK_ROWS):
            rows = lacking[block]
            draws = cells.take(np.repeat(rows, _DRAWS))
            for leaf in sorted(panel):
                _draw(predictor, draws, leaf)
            chances = predictor.probabilities(draws).reshape(len(rows), _DRAWS, len(predictor.base))
            values[rows, index] = (chances - chances[:, :1]).var(axis=1).sum(axis=1)
    return values


def _draw(predictor: Predictor, draws: Cells, leaf: int) -> None:
    """Fill one leaf's gaps, in rows that come in runs of ``_DRAWS`` copies."""
    coder = predictor.coder
    lots = np.resize(generator(0, "measurement", leaf).permutation(_DRAWS), len(draws.positions))
    for k, part in enumerate(coder.objects):
        if part.leaf == leaf:
            gaps = ~draws.present[:, k]
            draws.features[k][gaps] = part.examples[lots[gaps] % len(part.examples)]
            draws.present[:, k] = True
    for q, scale in enumerate(coder.scales):
        if scale.leaf == leaf:
            gaps = draws.positions[:, q] < 0
            positions = draws.positions[gaps]
            coder.copula.complete(positions)
            states, which = np.unique(positions[:, q] - len(scale.points), return_inverse=True)
            below = interpolate(np.cumsum(scale.gaps(), axis=1), states)
            quantiles = (np.arange(_DRAWS) + 0.5) / _DRAWS
            points = np.array([np.searchsorted(row, quantiles) for row in below])
            draws.positions[gaps, q] = points.reshape(-1, _DRAWS)[which, lots[gaps]]
