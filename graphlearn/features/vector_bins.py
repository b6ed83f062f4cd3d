"""The features of very many vectors, a little less exactly and far sooner.

The shortest go through the leaves of a balanced k-d tree, so that the kernel is evaluated once for
each leaf, and not for each row. Others get it in single precision.
"""

from typing import cast

import numpy as np

from graphlearn.core import Array, blocks
from graphlearn.core.compiling import compiled
from graphlearn.features._encoder import Encoder, blaming
from graphlearn.kernels import RBF
from graphlearn.kernels.protocol import acts_as, exponent_factors, mean_and_scale, prepare
from graphlearn.records import Column

_DEPTH = 12
# The tree is grown on so many vectors for each leaf.
_PER_LEAF = 4
_FEWEST = 100_000
# Bins must keep all but this share of the features' variance, which longer vectors cannot.
_MOST_LOST, LONGEST_BINNED = 0.1, 4
_CHECKED = 1024
_RUN = 256
# The kernel's values for so many rows stay in the cache.
_BLOCK_ROWS = 512


def bin_vectors(encoder: Encoder, column: Column) -> tuple[Array, Array] | None:
    """The features of each bin's mean, and each row's bin; a gap's is one past the last.

    None where bins would save no time, or would be too coarse for the kernel.
    """
    costly = encoder.width and encoder.map.landmarks is not None
    if not (
        costly and 0 < encoder.source.width <= LONGEST_BINNED and column.observed.sum() >= _FEWEST
    ):
        return None
    (vectors, places), leaves = encoder.distinct(column), 2**_DEPTH
    sample = vectors[np.linspace(0, len(vectors) - 1, _PER_LEAF * leaves).astype(int)]
    codes, sums = np.empty(len(vectors), np.int32), np.zeros((leaves, vectors.shape[1]))
    _descend(np.ascontiguousarray(vectors), *_grow(sample), codes, sums)
    means = sums / np.bincount(codes, minlength=leaves).clip(1)[:, None]
    checked = slice(1, None, len(vectors) // _CHECKED)
    with blaming(encoder.source):
        table = encoder.map(means.clip(sample.min(axis=0), sample.max(axis=0)))
        exact = encoder.map(vectors[checked])
    if np.square(table[codes[checked]] - exact).mean() > _MOST_LOST * exact.var(axis=0).mean():
        return None
    return table, np.append(codes, np.int32(leaves))[places]


def rough_features(encoder: Encoder, vectors: Array) -> tuple[Array, Array] | None:
    """Two factors of [1, φ]: 1 and the kernel's values in single precision, and their projection.

    None unless the kernel is a default RBF, which keeps its vectors near 0.
    """
    own, kernel = encoder.map, encoder.map.kernel
    if not (own.width and acts_as(kernel, RBF) and kernel.get_params() == RBF().get_params()):
        return None
    with blaming(encoder.source):
        sides = (side.astype(np.float32) for side in (prepare(kernel, vectors), own.landmarks))
    left, right = exponent_factors(cast(RBF, kernel), *sides)
    right = np.pad(right, [(1, 0), (0, 0)]).T
    values = np.empty((len(vectors), right.shape[1]), np.float32)
    for rows in blocks(len(vectors), _BLOCK_ROWS):
        _exponentiate(np.matmul(left[rows], right, out=values[rows]).ravel())
    projection = np.pad(own.projection, [(1, 0), (1, 0)])
    projection[0] = np.append(1.0, -own.offset)
    return values, projection


@compiled
def _exponentiate(values: Array) -> None:
    """In place, for single precision and values up to about 0; three times as quick as NumPy.

    eˣ = 2ᵏ eʳ with |r| ≤ log(2)/2. The power is written as bits, and the rest is Taylor's series.
    """
    f, powers = np.float32, np.empty(len(values), np.int32)
    for i in range(len(values)):
        x = max(values[i], f(-60))
        k = np.floor(x * f(1 / np.log(2)) + f(0.5))
        r = x - k * f(np.log(2))
        tail = f(1 / 6) + r * (f(1 / 24) + r * (f(1 / 120) + r * f(1 / 720)))
        values[i] = f(1) + r * (f(1) + r * (f(0.5) + r * tail))
        powers[i] = (np.int32(k) + 127) << 23
    scales = powers.view(np.float32)
    for i in range(len(values)):
        values[i] *= scales[i]


def _grow(sample: Array) -> tuple[Array, Array]:
    """Each node's axis and cut, in the order of a heap. It halves its widest coordinate."""
    axes, cuts = [np.zeros(1)], [np.zeros(1)]
    scale = mean_and_scale(sample, None)[1][:, None, None]
    nodes = sample.T[:, None, :]
    for _ in range(_DEPTH):
        axis, half = (nodes / scale).std(axis=2).argmax(axis=0), nodes.shape[2] // 2
        order = nodes[axis, np.arange(len(axis))].argpartition(half, axis=1)
        nodes = np.take_along_axis(nodes, order[None], axis=2)
        axes.append(axis)
        cuts.append(nodes[axis, np.arange(len(axis)), half])
        nodes = nodes.reshape(len(nodes), -1, half)
    return np.concatenate(axes).astype(np.uint32), np.concatenate(cuts)


@compiled
def _descend(vectors: Array, axes: Array, cuts: Array, codes: Array, sums: Array) -> None:
    """A run of vectors goes down a level at a time, so that no step waits for the one before."""
    u = np.uint64
    for start in range(0, len(vectors), _RUN):
        part, node = vectors[start : start + _RUN], codes[start : start + _RUN]
        for i in range(len(part)):
            node[i] = 1
        for _ in range(_DEPTH):
            for i in range(len(part)):
                node[i] = 2 * node[i] + (part[i, axes[u(node[i])]] >= cuts[u(node[i])])
        for i in range(len(part)):
            node[i] -= len(sums)
            for j in range(part.shape[1]):
                sums[u(node[i]), j] += part[i, j]
