"""A blocked Gibbs step: all the gaps of a row are drawn together from a Gaussian.

The draw does not depend on the row's last fills, so successive imputations are less correlated.
"""

import numpy as np

from graphlearn.core import Array, blocks

# Added to unit variances, so that collinear columns leave the equations well conditioned.
_RIDGE = 0.01
_STEPS, _TOLERANCE = 40, 1e-3
_BLOCK_ROWS = 4096


def redraw_jointly(table: Array, gaps: Array, weight: Array, rng: np.random.Generator) -> Array:
    """A completed table with its ``gaps`` drawn anew, under its own weighted mean and covariance.

    With precision P = RRᵀ, a row's gaps g solve P_gg x = (Rε)_g − P_go x_o. Conjugate gradients
    solve this for all the rows at once, whatever their patterns.
    """
    share = (weight / weight.sum()).astype(np.float32)
    mean = share @ table
    centred = table - mean
    variances, axes = np.linalg.eigh(((centred.T * share) @ centred).astype(float))
    root = (axes / np.sqrt(variances.clip(0) + _RIDGE)).astype(np.float32)
    precision = root @ root.T
    for rows in blocks(len(table), _BLOCK_ROWS):
        x, free = centred[rows], gaps[rows]
        x[free] = 0
        residual = (rng.standard_normal(x.shape, np.float32) @ root.T - x @ precision) * free
        direction, norm = residual.copy(), _dots(residual, residual)
        for _ in range(_STEPS):
            if norm.max(initial=0) < _TOLERANCE:
                break
            image = direction @ precision * free
            length = norm / (_dots(direction, image) + 1e-12)
            x += length * direction
            residual -= length * image
            norm, before = _dots(residual, residual), norm
            direction = residual + norm / (before + 1e-12) * direction
    return np.asarray(centred + mean)


def _dots(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", left, right)[:, None])
