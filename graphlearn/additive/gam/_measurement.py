"""The value of information of a missing cell: the expected drop in Brier loss if measured.

That drop is Σ_k Var p_k over the values that the measurement may give. They are drawn one leaf
after another, each from its conditional distribution, at the quantiles of a Sobol sequence.
"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import qmc

from graphlearn.additive.gam._model import AdditivePredictor
from graphlearn.additive.gam.columns._encoder import EncodedCells
from graphlearn.additive.gam.smoother import interpolate
from graphlearn.core import Array, blocks

# A power of two, at which a Sobol sequence puts one draw in each equally likely stratum.
_DRAWS = 64
_BLOCK_ROWS = 256


def measurement_values(
    predictor: AdditivePredictor, cells: EncodedCells, panels: Sequence[Sequence[int]]
) -> Array:
    """``(rows, panels)``, for panels of leaves; zero where a row holds the whole panel."""
    held = predictor.encoder.measured(cells)
    values = np.zeros((len(held), len(panels)))
    for index, panel in enumerate(panels):
        lacking = np.flatnonzero(~held[:, list(panel)].all(axis=1))
        strata = qmc.Sobol(max(len(panel), 1), scramble=False).random(_DRAWS) * _DRAWS
        for block in blocks(len(lacking), _BLOCK_ROWS):
            rows = lacking[block]
            draws = cells.take(np.repeat(rows, _DRAWS))
            for leaf, stratum in zip(panel, strata.T.astype(int), strict=False):
                _draw(predictor, draws, leaf, np.tile(stratum, len(rows)))
            probabilities = predictor.probabilities(draws).reshape(
                len(rows), _DRAWS, len(predictor.base)
            )
            values[rows, index] = (probabilities - probabilities[:, :1]).var(axis=1).sum(axis=1)
    return values


def _draw(predictor: AdditivePredictor, draws: EncodedCells, leaf: int, strata: Array) -> None:
    """Fill one leaf's gaps, each at the quantile (stratum + ½) / ``_DRAWS``."""
    encoder = predictor.encoder
    for k, part in enumerate(encoder.objects):
        if part.leaf == leaf:
            gaps = ~draws.present[:, k]
            draws.features[k][gaps] = part.examples[strata[gaps] % len(part.examples)]
            draws.present[:, k] = True
    for q, grid in enumerate(encoder.grids):
        if grid.leaf == leaf:
            gaps = draws.positions[:, q] < 0
            positions = draws.positions[gaps]
            encoder.copula.complete(positions)
            states, which = np.unique(positions[:, q] - len(grid.points), return_inverse=True)
            below = interpolate(np.cumsum(grid.gaps(), axis=1), states)
            quantiles = (np.arange(_DRAWS) + 0.5) / _DRAWS
            points = np.array([np.searchsorted(row, quantiles) for row in below])
            draws.positions[gaps, q] = points.reshape(-1, _DRAWS)[which, strata[gaps]]
