"""Many short vectors to a small table of features, through the leaves of a balanced k-d tree.

The kernel is then evaluated once for each leaf, and not for each row.
"""

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled
from graphlearn.features._encoder import Encoder, blaming
from graphlearn.kernels.protocol import mean_and_scale
from graphlearn.records import Column

_DEPTH = 12
# The tree is grown on so many vectors for each leaf.
_PER_LEAF = 4
_FEWEST = 100_000
# Bins must keep all but this share of the features' variance, which longer vectors cannot.
_MOST_LOST, _LONGEST = 0.1, 8
_CHECKED = 1024
_RUN = 256


def bin_vectors(encoder: Encoder, column: Column) -> tuple[Array, Array] | None:
    """The features of each bin's mean, and each row's bin; a gap's is one past the last.

    None where bins would save no time, or would be too coarse for the kernel.
    """
    costly = encoder.width and encoder.map.landmarks is not None
    if not (costly and 0 < encoder.source.width <= _LONGEST and column.observed.sum() >= _FEWEST):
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
