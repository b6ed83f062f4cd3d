"""The features of very many vectors, a little less exactly and far sooner.

The shortest go through the leaves of a balanced k-d tree, so that the kernel is evaluated once for
each leaf, and not for each row. Others get it in single precision.
"""

import numpy as np

from graphlearn.core import Array, blocks
from graphlearn.core.compiling import compiled
from graphlearn.features._encoder import Encoder, blaming
from graphlearn.kernels import RBF
from graphlearn.kernels.protocol import acts_as, compare, mean_and_scale, prepare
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
_BLOCK_ROWS = 2048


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


def rough_features(encoder: Encoder, vectors: Array) -> Array | None:
    """[1, φ] in single precision, for a default RBF kernel, which keeps its vectors near 0."""
    own = encoder.map
    if not (
        own.width and acts_as(own.kernel, RBF) and own.kernel.get_params() == RBF().get_params()
    ):
        return None
    landmarks, projection, offset = (
        each.astype(np.float32)
        for each in (own.landmarks, np.pad(own.projection, [(0, 0), (1, 0)]), np.r_[-1, own.offset])
    )
    table = np.empty((len(vectors), 1 + own.width), np.float32)
    with blaming(encoder.source):
        prepared = prepare(own.kernel, vectors).astype(np.float32)
    for rows in blocks(len(vectors), _BLOCK_ROWS):
        np.matmul(compare(own.kernel, prepared[rows], landmarks), projection, out=table[rows])
        table[rows] -= offset
    return table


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
