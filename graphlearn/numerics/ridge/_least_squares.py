"""Weighted least squares on a few dense inputs, at one given ridge."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from graphlearn.core import Array


def least_squares(
    inputs: Array, outputs: Any, weight: Array | None = None, ridge: float = 1e-9
) -> tuple[Array, Array]:
    """The slopes and offset of a regression; ``ridge`` is relative to each input's variance."""
    share = np.ones(len(inputs)) if weight is None else weight
    share = share / share.sum()
    centre, mean = share @ inputs, share @ outputs
    weighted = (inputs - centre) * share[:, None]
    moment = weighted.T @ (inputs - centre)
    # The last terms keep a constant input, or one that is only rounding error, at a slope of 0.
    floor = 1e-16 * np.trace(moment) + 1e-12 * centre**2 + 1e-300
    moment.flat[:: len(moment) + 1] += ridge * moment.diagonal() + floor
    centred = outputs if issparse(outputs) else outputs - mean
    slopes = np.linalg.solve(moment, weighted.T @ centred)
    return slopes, mean - centre @ slopes
