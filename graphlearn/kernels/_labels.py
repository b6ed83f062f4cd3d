"""The kernel for labels."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.utils.validation import check_is_fitted

from graphlearn.core import Array
from graphlearn.kernels._base import Kernel, UnsuitableObject
from graphlearn.records import sorted_levels


def _as_list(objects: Any) -> list[Any]:
    return objects.tolist() if isinstance(objects, np.ndarray) else list(objects)


def _positions(objects: Any, levels: Any) -> Array:
    position = {level: index for index, level in enumerate(levels)}
    return np.array([position.get(label, -1) for label in _as_list(objects)], dtype=np.int64)


class Categorical(Kernel):
    """One for equal labels and zero for different ones. Its features are the one-hot code.

    Attributes
    ----------
    levels_ : ndarray
        The sorted levels, one for each feature.

    Examples
    --------
    >>> from graphlearn import kernels
    >>> kernels.Categorical()(["red", "blue"], ["red"])
    array([[1.],
           [0.]])
    """

    _implies = "label"

    def _screen(self, objects: Any) -> None:
        for position, label in enumerate(_as_list(objects)):
            if not isinstance(label, Hashable):
                raise UnsuitableObject(
                    position, "a label", "Use Jaccard for sets and lists, or RBF for vectors."
                )

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn the levels."""
        self._screen(objects)
        self.levels_ = sorted_levels(_as_list(objects))
        return self

    def transform(self, objects: Any) -> Any:
        """The sparse one-hot code; a level that ``fit`` did not see is a row of zeros."""
        check_is_fitted(self)
        codes = _positions(objects, self.levels_)
        known = codes >= 0
        return scipy.sparse.csr_array(
            (np.ones(known.sum()), codes[known], np.append(0, np.cumsum(known))),
            shape=(len(codes), len(self.levels_)),
        )

    def __call__(self, A: Any, B: Any = None) -> Array:
        B = A if B is None else B
        self._screen(A)
        self._screen(B)
        levels = dict.fromkeys(_as_list(A))
        return np.equal.outer(_positions(A, levels), _positions(B, levels)).astype(float)
