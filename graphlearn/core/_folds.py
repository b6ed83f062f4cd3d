"""Grouped and stratified folds, for every cross-validation and hold-out in the package."""

import numpy as np

from graphlearn.core._types import Array


def deal(groups: Array, folds: int, rng: np.random.Generator, strata: Array | None = None) -> Array:
    """Each row's fold, from 0 to ``folds`` - 1, with the rows of a group together.

    ``groups`` is any code for each row; independent rows have one each, as in ``Table.units``.
    The groups go round the folds from the largest down, so the folds are of like size, and none is
    empty unless groups are too few. With ``strata``, a code for each row, each stratum goes round
    in turn, and a group counts under the rarest that it holds.
    """
    _, unit, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    keys = [rng.permutation(len(sizes)), -sizes]
    if strata is not None:
        _, stratum, counts = np.unique(strata, return_inverse=True, return_counts=True)
        rarest = np.full(len(sizes), len(counts))
        np.minimum.at(rarest, unit, np.argsort(np.argsort(counts, kind="stable"))[stratum])
        keys.append(rarest)
    turn = np.empty(len(sizes), dtype=int)
    turn[np.lexsort(keys)] = np.arange(len(sizes))
    return np.asarray(turn[unit] % folds)
