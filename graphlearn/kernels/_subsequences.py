"""Compiled sums over common subsequences, each weighted by decay to the power of its gaps."""

from typing import Any

import numpy as np

from graphlearn.core import Array, blocks, parallel_map
from graphlearn.core._compile import compiled

_FEATURE_CELLS = 2**23
# A cell of the dynamic programme costs about this many multiplications of a matrix product.
_CELL_COST = 20
_CELLS_A_CALL = 10**8


def gap_weighted(a: Any, b: Any, k: int, decay: float) -> tuple[Array, Array, Array]:
    """The block for two sets of CSR rows of letters, and each row's value with itself.

    Over a small alphabet, listing every subsequence and multiplying is quicker than a dynamic
    programme for each pair.
    """
    alphabet, codes = np.unique(np.append(a.data, b.data), return_inverse=True)
    left = codes[: len(a.data)], a.indptr.astype(np.int64)
    right = codes[len(a.data) :], b.indptr.astype(np.int64)
    n, m = a.shape[0], b.shape[0]
    width = len(alphabet) ** k
    cells = k * len(a.data) * len(b.data)
    by_features = width * (n * m + _CELL_COST * (n + m + len(codes) // max(len(alphabet), 1)))
    if width <= _FEATURE_CELLS // 128 and by_features < _CELL_COST * cells:
        return _by_features(left, right, len(alphabet), k, decay)

    def compare(rows: slice) -> Array:
        return _pairs(left[0], left[1][rows.start : rows.stop + 1], *right, k, decay)

    size = _CELLS_A_CALL * n // (cells + 1)
    block = np.vstack(list(parallel_map(compare, blocks(n, size))))
    return block, _own(*left, k, decay), _own(*right, k, decay)


def _by_features(
    left: tuple[Array, Array], right: tuple[Array, Array], letters: int, k: int, decay: float
) -> tuple[Array, Array, Array]:
    def listed(side: tuple[Array, Array], rows: slice) -> Array:
        return _features(side[0], side[1][rows.start : rows.stop + 1], letters, k, decay)

    n, m = len(left[1]) - 1, len(right[1]) - 1
    block, own_left, own_right = np.empty((n, m)), np.empty(n), np.empty(m)
    size = _FEATURE_CELLS // letters**k
    for rows in blocks(n, size):
        first = listed(left, rows)
        own_left[rows] = np.einsum("ij,ij->i", first, first)
        for columns in blocks(m, size):
            second = listed(right, columns)
            own_right[columns] = np.einsum("ij,ij->i", second, second)
            block[rows, columns] = first @ second.T
    return block, own_left, own_right


@compiled
def _features(text: Array, starts: Array, letters: int, k: int, decay: float) -> Array:
    """The weight of every possible subsequence in each string."""
    width = letters ** (k - 1)
    features = np.zeros((len(starts) - 1, width * letters))
    # Row d holds the subsequences of d letters so far, decayed by the letters passed over since.
    prefixes = np.zeros((k, width))
    for row in range(len(starts) - 1):
        prefixes[:] = 0.0
        prefixes[0, 0] = 1.0
        for letter in text[starts[row] : starts[row + 1]]:
            for u in range(width):
                features[row, letter * width + u] += prefixes[k - 1, u]
            for d in range(k - 1, 0, -1):
                shorter = letters ** (d - 1)
                for u in range(shorter * letters):
                    prefixes[d, u] *= decay
                for u in range(shorter):
                    prefixes[d, letter * shorter + u] += prefixes[d - 1, u]
    return features


@compiled
def _pair(s: Array, t: Array, k: int, decay: float, table: Array) -> float:
    """``table[d, j]`` sums the matches of d letters within ``t[:j]`` and what is read of ``s``."""
    if min(len(s), len(t)) < k:
        return 0.0
    table[:, : len(t) + 1] = 0.0
    table[0, : len(t) + 1] = 1.0
    total = 0.0
    for letter in s:
        for j in range(len(t)):
            total += table[k - 1, j] * (t[j] == letter)
        for d in range(k - 1, 0, -1):
            running = 0.0
            for j in range(len(t)):
                running = decay * running + table[d - 1, j] * (t[j] == letter)
                table[d, j + 1] = decay * table[d, j + 1] + running
    return total


@compiled
def _pairs(a: Array, a_starts: Array, b: Array, b_starts: Array, k: int, decay: float) -> Array:
    block = np.empty((len(a_starts) - 1, len(b_starts) - 1))
    for j in range(block.shape[1]):
        t = b[b_starts[j] : b_starts[j + 1]]
        table = np.empty((k, len(t) + 1))
        for i in range(block.shape[0]):
            block[i, j] = _pair(a[a_starts[i] : a_starts[i + 1]], t, k, decay, table)
    return block


@compiled
def _own(text: Array, starts: Array, k: int, decay: float) -> Array:
    own = np.empty(len(starts) - 1)
    for i in range(len(own)):
        s = text[starts[i] : starts[i + 1]]
        own[i] = _pair(s, s, k, decay, np.empty((k, len(s) + 1)))
    return own
