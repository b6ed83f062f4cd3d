"""The worth of measuring what a row lacks: the expected drop in Brier loss.

That drop is Σ_k Var p_k over the values that the measurement may give. They are drawn one leaf
after another, each from its conditional distribution, at the quantiles of a Sobol sequence.
"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import qmc

from graphlearn.additive.gam._model import Predictor
from graphlearn.additive.gam.columns._encoder import Cells
from graphlearn.core import Array, blocks
from graphlearn.solvers.smoothing import interpolate

_DRAWS = 64
_BLOCK_ROWS = 256


def measurement_values(
    predictor: Predictor, cells: Cells, panels: Sequence[Sequence[int]]
) -> Array:
    """``(rows, panels)``, for panels of leaves; zero where a row holds the whole panel."""
    held = predictor.coder.measured(cells)
    values = np.zeros((len(held), len(panels)))
    for index, panel in enumerate(panels):
        lacking = np.flatnonzero(~held[:, list(panel)].all(axis=1))
        lots = qmc.Sobol(max(len(panel), 1), scramble=False).random(_DRAWS) * _DRAWS
        for block in blocks(len(lacking), _BLOCK_ROWS):
            rows = lacking[block]
            draws = cells.take(np.repeat(rows, _DRAWS))
            for leaf, lot in zip(panel, lots.T.astype(int), strict=False):
                _draw(predictor, draws, leaf, np.tile(lot, len(rows)))
            chances = predictor.probabilities(draws).reshape(len(rows), _DRAWS, len(predictor.base))
            values[rows, index] = (chances - chances[:, :1]).var(axis=1).sum(axis=1)
    return values


def _draw(predictor: Predictor, draws: Cells, leaf: int, lots: Array) -> None:
    """Fill one leaf's gaps, each at the quantile (lot + ½) / ``_DRAWS``."""
    coder = predictor.coder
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
