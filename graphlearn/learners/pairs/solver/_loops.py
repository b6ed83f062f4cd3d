"""The compiled passes over pairs. Pair ``p`` joins the objects ``first[p]`` and ``second[p]``."""

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled


@compiled
def dots(first: Array, second: Array, left: Array, right: Array) -> Array:
    """The entries of ``left @ right.T`` at the pairs."""
    result = np.empty(len(first))
    for pair in range(len(first)):
        a, b, total = left[first[pair]], right[second[pair]], 0.0
        for k in range(len(a)):
            total += a[k] * b[k]
        result[pair] = total
    return result


@compiled
def sums(first: Array, second: Array, values: Array, right: Array, count: int) -> Array:
    """``A @ right``, where A has ``count`` rows and holds the values at the pairs."""
    result = np.zeros((count, right.shape[1]), right.dtype)
    for pair in range(len(first)):
        a, b, value = result[first[pair]], right[second[pair]], right.dtype.type(values[pair])
        for k in range(len(a)):
            a[k] += value * b[k]
    return result


@compiled
def posteriors(moments: Array, linear: Array, prior: Array) -> Array:
    """The means of Gaussians with precision ``moments + diag(prior)`` and these linear terms.

    ``moments`` holds a lower triangle in each row, which becomes that of the second moment.
    """
    count, rank = linear.shape
    means, matrix, row = np.zeros((count, rank)), np.empty((rank, rank)), np.empty(rank)
    for index in range(count):
        packed, place = moments[index], 0
        for i in range(rank):
            for j in range(i + 1):
                matrix[i, j] = matrix[j, i] = packed[place]
                place += 1
            matrix[i, i] += prior[i]
        # Gauss-Jordan inversion in place, which a positive definite matrix allows without pivoting.
        for i in range(rank):
            inverse = 1 / matrix[i, i]
            matrix[i, i] = 1.0
            for k in range(rank):
                row[k] = matrix[i, k] * inverse
            for j in range(rank):
                factor = matrix[j, i]
                matrix[j, i] = 0.0
                for k in range(rank):
                    matrix[j, k] -= factor * row[k]
            for k in range(rank):
                matrix[i, k] = row[k]
        place = 0
        for i in range(rank):
            for k in range(rank):
                means[index, i] += matrix[i, k] * linear[index, k]
            for j in range(i + 1):
                packed[place] = matrix[i, j] + means[index, i] * means[index, j]
                place += 1
    return means
