"""Nyström's features of a kernel that has none of its own.

With the Gram matrix of some landmarks factored as L Lᵀ, φ(x) = L⁻¹ k(landmarks, x). Their dot
product is the kernel wherever one of the two objects is a landmark.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from graphlearn.core import Array, blocks, parallel_map
from graphlearn.kernels import Kernel
from graphlearn.kernels.protocol import check_gram, checked_block, compare, is_users

_BLOCK_ROWS = 1024


def gram_block(kernel: Kernel, rows: Any, columns: Any) -> Array:
    """The kernel between prepared objects, which is refused unless it is finite."""
    return checked_block(compare(kernel, rows, columns), (rows.shape[0], columns.shape[0]))


@dataclass
class Nystrom:
    """The ``landmarks``, as their kernel prepared them, and the ``factor`` L."""

    landmarks: Any
    factor: Array

    def projection(self, slopes: Array) -> Array:
        """From slopes on the features to slopes on the kernel's values against the landmarks."""
        if not slopes.size:
            return slopes
        return np.asarray(scipy.linalg.solve_triangular(self.factor, slopes, "T", lower=True))


def fit_nystrom(
    kernel: Kernel,
    prepared: Any,
    share: Array,
    count: int,
    rng: np.random.Generator,
    *,
    tolerance: float,
    dtype: type = float,
) -> tuple[Nystrom, Array]:
    """At most ``count`` landmarks among distinct objects, and the features of all the objects.

    An object with a larger ``share`` of the records is a likelier landmark. One is left out if the
    others explain all but ``tolerance`` of it.
    """
    chosen = np.sort(np.argsort(rng.exponential(size=len(share)) / np.sqrt(share))[:count])
    gram = gram_block(kernel, prepared[chosen], prepared[chosen])
    if is_users(kernel):
        check_gram(gram)
    lower, pivots, rank, _ = scipy.linalg.lapack.dpstrf(
        gram, tol=tolerance * gram.diagonal().max(), lower=True
    )
    lower, chosen = np.tril(lower[:, :rank]), chosen[pivots - 1]
    nystrom = Nystrom(prepared[chosen[:rank]], np.asfortranarray(lower[:rank]))
    features: Array = np.empty((len(share), rank), dtype)
    features[chosen] = lower
    others = np.setdiff1d(np.arange(len(share)), chosen)

    def fill(part: slice) -> None:
        against = gram_block(kernel, prepared[others[part]], nystrom.landmarks).T
        solved = scipy.linalg.solve_triangular(nystrom.factor, against, lower=True)
        features[others[part]] = solved.T

    if rank and len(others):
        list(parallel_map(fill, blocks(len(others), _BLOCK_ROWS)))
    return nystrom, features
