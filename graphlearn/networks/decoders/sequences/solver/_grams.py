"""Rows of codes, their grams, and the look-up of keys."""

from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array

# The codes that are no tokens of an alphabet, whose own start at FIRST. NOTHING follows the end,
# and fills the row of a missing sequence. OTHER is a token about which nothing is known.
NOTHING, GAP, OTHER, END, FIRST = range(-3, 2)


def found_in(keys: Array, wanted: Array) -> Array:
    """The positions among sorted keys, or -1."""
    at = np.searchsorted(keys, wanted)
    return np.where((at < len(keys)) & (np.append(keys, 0)[at] == wanted), at, -1)


def trimmed(codes: Array) -> Array:
    """Rows of codes without the last places, where all have NOTHING."""
    return codes[..., : (codes != NOTHING).sum(axis=-1).max(initial=1)]


def gram_keys(codes: Array, size: int) -> list[Array]:
    """The keys of the 1-grams and the 2-grams that end at each place, or -1. Both ends count."""
    before = np.concatenate([np.full_like(codes[..., :1], END), codes[..., :-1]], axis=-1)
    pairs = (before.astype(np.int64) + 1) * size + codes
    return [np.where(codes > END, codes, -1), np.where((codes >= END) & (before >= END), pairs, -1)]


def gram_counts(keys: Array, grams: Array) -> Any:
    """Sparse counts ``(n, grams)`` from rows of keys."""
    rows, places = np.nonzero((found := found_in(grams, keys)) >= 0)
    cells = (np.ones(len(rows)), (rows, found[rows, places]))
    return scipy.sparse.csr_array(cells, shape=(len(keys), len(grams)))
