"""Compiled sums over common subsequences, each weighted by decay to the power of its gaps."""

import itertools
import math
from typing import Any

import numpy as np

from graphlearn.core import Array, blocks, parallel_map
from graphlearn.core.compiling import compiled
from graphlearn.kernels._keys import distinct_keys, runs_of

_FEATURE_CELLS = 2**23
# A cell of the dynamic programme costs about this many multiplications of a matrix product.
_CELL_COST = 20
# Ctrl-C waits for a compiled call to end.
_CELLS_A_CALL = 10**8
_MAX_LISTED = 2**16
# The dynamic programme takes seconds for one pair of this length.
_MAX_LETTERS = 20_000

# The letters of all strings, with -1 for a gap, and where each string starts.
Strings = tuple[Array, Array]


def gap_weighted(a: Any, b: Any, k: int, decay: float) -> tuple[Array, Array, Array]:
    """The block for two sets of CSR rows of letters, and each row's value with itself.

    Over a small alphabet, listing every subsequence and multiplying is quicker than a dynamic
    programme for each pair.
    """
    alphabet = distinct_keys(np.concatenate([rows.data[rows.data > 0] for rows in (a, b)]))
    letters, left = max(len(alphabet), 1), _coded(a, alphabet)
    right = left if b is a else _coded(b, alphabet)
    n, m = a.shape[0], b.shape[0]
    longest = int(max(np.diff(side[1]).max(initial=0) for side in (left, right)))
    width = letters**k
    by_features = width * (n * m + _CELL_COST * (n + m + (a.nnz + b.nnz) // letters))
    by_pairs = _CELL_COST * k * a.nnz * b.nnz
    if width <= _MAX_LISTED and (by_features < by_pairs or longest > _MAX_LETTERS):
        return _by_features(left, right, letters, k, decay)
    if longest > _MAX_LETTERS:
        raise ValueError(
            f"a string has {longest:,} letters. With k={k} and {letters:,} different letters, "
            f"Subsequence takes time in the square of the length, and the limit is "
            f"{_MAX_LETTERS:,}. Declare the kernel Spectrum, which is linear."
        )
    return _by_pairs(left, right, k, decay)


def _coded(rows: Any, alphabet: Array) -> Strings:
    codes = np.where(rows.data > 0, np.searchsorted(alphabet, rows.data), -1)
    return codes.astype(np.int32), rows.indptr.astype(np.int64)


def _take(side: Strings, rows: slice) -> Strings:
    return side[0], side[1][rows.start : rows.stop + 1]


def _by_pairs(left: Strings, right: Strings, k: int, decay: float) -> tuple[Array, Array, Array]:
    runs = [runs_of(np.diff(side[1]), math.isqrt(_CELLS_A_CALL // k) + 1) for side in (left, right)]
    tiles = list(itertools.product(*runs))

    def compare(tile: tuple[slice, ...]) -> Array:
        return _pairs(*_take(left, tile[0]), *_take(right, tile[1]), k, decay)

    block = np.empty((len(left[1]) - 1, len(right[1]) - 1))
    for tile, values in zip(tiles, parallel_map(compare, tiles), strict=True):
        block[tile] = values
    own_left, own_right = (
        np.concatenate([_own(*_take(side, rows), k, decay) for rows in parts])
        for side, parts in zip((left, right), runs, strict=True)
    )
    return block, own_left, own_right


def _by_features(
    left: Strings, right: Strings, letters: int, k: int, decay: float
) -> tuple[Array, Array, Array]:
    def listed(side: Strings) -> Array:
        runs = runs_of(np.diff(side[1]), _CELLS_A_CALL // letters ** (k - 1))
        parts = parallel_map(lambda rows: _features(*_take(side, rows), letters, k, decay), runs)
        return np.vstack(list(parts))

    n, m = len(left[1]) - 1, len(right[1]) - 1
    block, own_left, own_right = np.empty((n, m)), np.empty(n), np.empty(m)
    size = _FEATURE_CELLS // letters**k
    for rows in blocks(n, size):
        first = listed(_take(left, rows))
        own_left[rows] = np.einsum("ij,ij->i", first, first)
        for columns in blocks(m, size):
            second = first if left is right and rows == columns else listed(_take(right, columns))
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
            for u in range(width if letter >= 0 else 0):
                features[row, letter * width + u] += prefixes[k - 1, u]
            for d in range(k - 1, 0, -1):
                shorter = letters ** (d - 1)
                for u in range(shorter * letters):
                    prefixes[d, u] *= decay
                for u in range(shorter if letter >= 0 else 0):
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
    for code in s:
        # One gap must not match another.
        letter = code if code >= 0 else -2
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
