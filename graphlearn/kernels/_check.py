"""Whether a function really is a kernel."""

from typing import Any

import numpy as np
from sklearn.base import clone

from graphlearn.core import Array
from graphlearn.kernels._base import Kernel, dot, features, has_features
from graphlearn.kernels._counting import warn_blind
from graphlearn.kernels._custom import FromFunction
from graphlearn.kernels.encoders._embedding import Embedding
from graphlearn.records import object_array

# Loose enough for a kernel that computes in single precision.
_TOLERANCE = 1e-5


def check_kernel(kernel: Kernel, objects: Any) -> None:
    """Raise unless a kernel is finite, symmetric, positive semidefinite and batch-independent.

    Parameters
    ----------
    kernel : Kernel
        A copy is fitted to the objects; the kernel itself is not changed.
    objects : sequence
        Objects like those that it will meet. A few dozen varied ones are enough.

    Raises
    ------
    ValueError
        With the fault that was found.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> kernels.check_kernel(kernels.Spectrum(k=2), ["abab", "baba", "c"])
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(
            f"kernel must be a kernels.Kernel; got {kernel!r}. Wrap a function in kernels.Custom."
        )
    objects = objects if isinstance(objects, np.ndarray) else object_array(objects)
    if not len(objects):
        raise ValueError("objects is empty. Pass a few objects to try the kernel on.")
    kernel = clone(kernel)
    kernel.fit(objects)
    for part in kernel._parts():
        if isinstance(part, Embedding):
            part._check_batches(objects)
    check_fitted_kernel(kernel, objects)


def is_users(kernel: Kernel) -> bool:
    """Whether any part of a kernel runs the user's code."""
    return any(
        isinstance(part, FromFunction) or not type(part).__module__.startswith("graphlearn.")
        for part in kernel._parts()
    )


def checked_block(block: Any, shape: tuple[int, int]) -> Array:
    """A Gram block as an array, if it has the right shape and is finite."""
    gram = np.asarray(block.toarray() if hasattr(block, "toarray") else block, dtype=float)
    if gram.shape != shape:
        raise ValueError(
            f"the kernel returned shape {gram.shape} for {shape[0]} and {shape[1]} objects. "
            "It must return the block of all pairs, (len(A), len(B))."
        )
    if not np.isfinite(gram).all():
        raise ValueError("the kernel is not finite: it returned NaN or inf. Guard its divisions.")
    return gram


def check_gram(gram: Array) -> None:
    """Raise unless a square block is symmetric and positive semidefinite."""
    if (skew := np.abs(gram - gram.T).max()) > _TOLERANCE * np.abs(gram).max():
        raise ValueError(
            f"the kernel is asymmetric: k(a, b) and k(b, a) differ by up to {skew:.3g}. "
            "A kernel must be symmetric."
        )
    spectrum = np.linalg.eigvalsh(gram)
    if spectrum[0] < -_TOLERANCE * np.abs(spectrum).max():
        raise ValueError(
            "the kernel is indefinite, not positive semidefinite: its Gram matrix has the "
            f"eigenvalue {spectrum[0]:.3g}. Many similarities, such as those from edit distance, "
            "are not kernels; use the similarities to some fixed objects as an Embedding instead."
        )


def check_fitted_kernel(kernel: Kernel, objects: Array) -> None:
    n = len(objects)
    gram = checked_block(kernel(objects), (n, n))
    check_gram(gram)
    if is_users(kernel) and not gram.any():
        warn_blind(kernel, f"it is 0 for every pair of the {n} objects that it was tried on.")

    def differs(block: Array, expected: Array) -> bool:
        return bool(np.abs(block - expected).max() > 10 * _TOLERANCE * np.abs(gram).max())

    for rows, columns in [(slice(0, 1), slice(0, n)), (slice(n // 2, n), slice(0, n // 3 + 1))]:
        expected = gram[rows, columns]
        if differs(
            checked_block(kernel(objects[rows], objects[columns]), expected.shape), expected
        ):
            raise ValueError(
                "the kernel depends on the batch: a pair's value changes with the objects passed "
                "beside it. Learn scales and vocabularies in fit, not in the call."
            )
    if has_features(kernel):
        whole, first = features(kernel, objects), features(kernel, objects[:1])
        if whole.shape != (n, first.shape[1]) or differs(dot(first, whole), gram[:1]):
            raise ValueError(
                "the kernel's transform depends on the batch, or its dot products are not the "
                "kernel's values. Make transform(A) @ transform(B).T equal kernel(A, B)."
            )
