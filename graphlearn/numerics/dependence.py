"""Mutual information of two blocks of features, from cross-validated canonical correlations ρ.

    I = −½ Σ log(1 − ρ²)

Canonical correlations that are measured on the rows that chose their directions grow with the
blocks' widths, whatever the truth. Here some rows choose the directions and others measure them.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array

# A held-out correlation counts by how far its square exceeds that of this many standard errors.
_ERRORS = 2.0
# Classes that determine each other get a large figure, and not an infinite one.
_MOST_SQUARED = 0.999
_FOLDS = 5
# Ridges, in rows, for features whose variances sum to one. Whitening is only partial, so that
# a block's leading features count for more than its many weak ones.
_REGRESSION_RIDGE, _WHITENING_RIDGE = 0.1, 10.0


def information(correlations: Array, rows: Array | int) -> Array:
    """Nats, from held-out canonical correlations ``(..., directions)`` on ``rows`` rows each.

    Directions count in their order, up to the first that chance would explain.
    """
    chance = _ERRORS**2 / np.maximum(rows, 1)[..., None]
    excess = np.square(correlations.clip(min=0)) - chance
    confirmed = np.logical_and.accumulate(excess > 0, axis=-1)
    return np.asarray(np.log(1 / (1 - excess.clip(0, _MOST_SQUARED) * confirmed)).sum(axis=-1) / 2)


def transferred_correlations(training: Array, validation: Array, width: int) -> Array:
    """The correlations, under one covariance, of the canonical directions of another.

    Both are ``(pairs, size, size)``, over a first block of ``width`` features and a second.
    """
    a, b = slice(width), slice(width, None)
    first, second = (np.linalg.inv(np.linalg.cholesky(training[:, part, part])) for part in (a, b))
    left, _, right = np.linalg.svd(first @ training[:, a, b] @ _t(second), full_matrices=False)
    u, v = _t(first) @ left, _t(right @ second)
    variances = (validation[:, a, a] @ u * u).sum(axis=1) * (validation[:, b, b] @ v * v).sum(
        axis=1
    )
    return np.asarray((validation[:, a, b] @ v * u).sum(axis=1) / np.sqrt(variances))


@dataclass(frozen=True)
class Dependence:
    """``information`` is in nats. ``z`` is in standard errors, and near zero under independence."""

    information: float = 0.0
    z: float = 0.0


def residuals(outputs: Array, inputs: Array) -> Array:
    """What a ridge regression on the inputs leaves of the outputs."""
    outputs, inputs = outputs - outputs.mean(axis=0), inputs - inputs.mean(axis=0)
    gram = inputs.T @ inputs + _REGRESSION_RIDGE * np.eye(inputs.shape[1])
    return np.asarray(outputs - inputs @ np.linalg.solve(gram, inputs.T @ outputs))


def dependence(
    first: Array, second: Array, given: Array, groups: Array | None = None
) -> Dependence:
    """The dependence of two blocks ``(rows, features)`` beyond what a third explains of them.

    Each fold's residuals come from the other folds' regression, and are projected on their
    canonical directions. Residuals of one regression on all the rows would leak between folds.
    Folds are runs of rows. ``groups`` has a code for each row, if rows are not independent.
    """
    n = len(first)
    if n < 3 * _FOLDS or not (first.size and second.size):
        return Dependence()
    a, b, z = (_in_folds(block - block.mean(axis=0)) for block in (first, second, given))
    gram = _of_other_folds(z, z) + _REGRESSION_RIDGE * np.eye(z.shape[2])
    moments = _of_other_folds(z, np.dstack([a, b]))
    slopes_a, slopes_b = np.dsplit(np.linalg.solve(gram, moments), [a.shape[2]])
    crosses = _of_other_folds(a, b) - _t(moments[:, :, : a.shape[2]]) @ slopes_b
    a, b = a - z @ slopes_a, b - z @ slopes_b
    white_a, white_b = _whitener(a), _whitener(b)
    left, values, right = np.linalg.svd(white_a.T @ crosses @ white_b, full_matrices=False)
    u, v = a @ (white_a @ left), b @ (white_b @ _t(right))
    spreads = np.sqrt(np.square(u).sum(axis=(0, 1)) * np.square(v).sum(axis=(0, 1)))
    correlations = (u * v).sum(axis=(0, 1)) / (spreads + 1e-12)
    # A self-normalised sum, so that a few extreme rows prove nothing.
    products = (u * v * np.square(values)[:, None]).sum(axis=2)
    errors = products.sum() / (np.linalg.norm(products) + 1e-12)
    if groups is not None:
        errors /= np.sqrt(design_effect(products.ravel()[:n], groups))
    return Dependence(float(information(correlations, n)), float(errors))


def design_effect(values: Array, groups: Array) -> float:
    """By how much groups inflate the variance of the values' sum."""
    centred = values - values.mean()
    return max(float(np.square(np.bincount(groups, centred)).sum() / (centred @ centred or 1)), 1)


def _t(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2)


def _of_other_folds(first: Array, second: Array) -> Array:
    moments = _t(first) @ second
    return np.asarray(moments.sum(axis=0) - moments)


def _whitener(folds: Array) -> Array:
    gram = (_t(folds) @ folds).sum(axis=0) + _WHITENING_RIDGE * np.eye(folds.shape[2])
    return np.linalg.inv(np.linalg.cholesky(gram)).T


def _in_folds(block: Array) -> Array:
    """``(folds, rows, features)``: runs of rows, the last padded with zeros."""
    padded = np.vstack([block, np.zeros((-len(block) % _FOLDS, block.shape[1]))])
    return padded.reshape(_FOLDS, len(padded) // _FOLDS, block.shape[1])
