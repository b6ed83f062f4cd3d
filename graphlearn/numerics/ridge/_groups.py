"""Groups of rows batched by size, so that leaving each out takes one stacked solve."""

from collections.abc import Iterator

import numpy as np

from graphlearn.core import Array


def by_size(groups: Array) -> Iterator[Array]:
    """The rows ``(groups, size)`` of the groups of each size."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(group, kind="stable")
    for size in np.unique(sizes):
        yield order[sizes[group[order]] == size].reshape(-1, size)
