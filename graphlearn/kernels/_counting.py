"""Kernels that count an object's parts and take the dot product of the counts."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from graphlearn.core import Array, blocks, check_choice
from graphlearn.kernels._base import Kernel, UnsuitableObject
from graphlearn.kernels._keys import Counts, products

_FIT_OBJECTS = 8192


def as_list(objects: Any) -> list[Any]:
    """A sequence of objects as a list. One string or graph is iterable, but is not a sequence."""
    if isinstance(objects, str | bytes | set | frozenset) or hasattr(objects, "adjacency"):
        raise TypeError(
            f"a kernel takes a sequence of objects; got one {type(objects).__name__}. "
            "Put it in a list."
        )
    return list(objects)


def require(objects: Any, accepted: type, expected: str, remedy: str) -> None:
    """Refuse the first object that is not of the accepted type."""
    for position, found in enumerate(objects):
        if not isinstance(found, accepted):
            raise UnsuitableObject(position, expected, remedy)


class CountingKernel(Kernel):
    """Defined by `_count`. Calls need no fit; `transform` needs the vocabulary that fit learns."""

    _implies = "object"
    normalize: bool

    @abstractmethod
    def _count(self, objects: list[Any]) -> Counts:
        """The parts of objects that have passed `_screen`."""

    def _weigh(self, counts: Counts) -> Counts:
        check_choice("normalize", self.normalize, [True, False, np.True_, np.False_])
        return counts.normalized() if self.normalize else counts

    def _screened(self, objects: Any) -> list[Any]:
        listed = as_list(objects)
        self._screen(listed)
        return listed

    def _features(self, objects: Any) -> Counts:
        return self._weigh(self._count(self._screened(objects)))

    def __call__(self, A: Any, B: Any = None) -> Array:
        a = self._features(A)
        return products(a, a if B is None else self._features(B))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_vocabulary")

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn the parts that `transform` has columns for."""
        distinct = list(dict.fromkeys(self._screened(objects)))
        found = [
            np.unique(self._count(distinct[rows]).keys)
            for rows in blocks(len(distinct), _FIT_OBJECTS)
        ]
        self._vocabulary = np.unique(np.concatenate(found))
        return self

    def transform(self, objects: Any) -> Any:
        """Sparse features, whose products with those of training objects are the kernel.

        A part that ``fit`` did not see has no column, but counts in its object's length.
        """
        check_is_fitted(self)
        return self._features(objects).over(self._vocabulary)

    def _hashed(self, objects: Any, width: int) -> Array:
        return self._features(objects).sketch(width)
