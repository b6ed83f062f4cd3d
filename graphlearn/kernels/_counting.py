"""Kernels that count an object's parts and take the dot product of the counts."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse

from graphlearn.core import Array, check_choice, warn
from graphlearn.kernels._base import Kernel, UnsuitableObject, dot
from graphlearn.kernels._keys import Counts, distinct_keys, products, runs_of

# The letters or nodes counted in one step, which bounds the memory and the wait for Ctrl-C.
_STEP_SIZE = 2**16
# Likewise, the multiplications in one step of a product, at most.
_STEP_PRODUCTS = 2**27


class UnsuitableObjects(UnsuitableObject):
    """All the objects that a kernel cannot take for one reason."""

    def __init__(self, positions: list[int], expected: str, remedy: str) -> None:
        super().__init__(positions[0], expected, remedy)
        self.positions, self.args = positions, (positions, expected, remedy)

    def remedy_in(self, column: Any) -> str:
        """The remedy, with any flag that names the ``column`` of these objects."""
        return self.remedy

    def __str__(self) -> str:
        more = f" (and {len(self.positions) - 1} more like it)" if self.positions[1:] else ""
        return f"object {self.position} is not {self.expected}{more}. {self.remedy}"


def warn_blind(kernel: Kernel, reason: str) -> None:
    """The notice for a kernel that finds nothing to compare in the objects of its fit."""
    warn(f"the kernel {kernel!r} sees nothing: " + reason)


def as_list(objects: Any) -> list[Any]:
    """A sequence of objects as a list. One string or graph is iterable, but is not a sequence."""
    if isinstance(objects, str | bytes | set | frozenset) or hasattr(objects, "adjacency"):
        raise TypeError(
            f"a kernel takes a sequence of objects; got one {type(objects).__name__}. "
            "Put it in a list."
        )
    return list(objects)


def require(objects: Any, accepted: type, expected: str, remedy: str) -> None:
    """Refuse the objects that are not of the accepted type."""
    if faulty := [place for place, found in enumerate(objects) if not isinstance(found, accepted)]:
        raise UnsuitableObjects(faulty, expected, remedy)


class CountingKernel(Kernel):
    """Defined by `_count`. Calls need no fit; `transform` needs the vocabulary that fit learns."""

    _implies = "object"
    # Why no object has a part, for the notice.
    _if_blind: ClassVar[str]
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

    def _counted(self, objects: Any) -> Counts:
        return Counts.stacked(list(self._counts(self._screened(objects))))

    def _features(self, objects: Any) -> Counts:
        return Counts.stacked(list(map(self._weigh, self._counts(self._screened(objects)))))

    def _counts(self, objects: list[Any]) -> Iterator[Counts]:
        for rows in runs_of(list(map(len, objects)), _STEP_SIZE):
            yield self._count(objects[rows])

    def __call__(self, A: Any, B: Any = None) -> Array:
        a = self._features(A)
        return products(a, a if B is None else self._features(B))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_vocabulary")

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn the parts that `transform` has columns for."""
        distinct = list(dict.fromkeys(self._screened(objects)))
        found = [np.zeros(0, dtype=np.uint64)]
        for counts in self._counts(distinct):
            found.append(distinct_keys(counts.keys))
            # Merging whenever the new keys outnumber the old bounds both the memory and the work.
            if sum(map(len, found[1:])) > len(found[0]):
                found = [distinct_keys(np.concatenate(found))]
        self._vocabulary = distinct_keys(np.concatenate(found))
        if distinct and not len(self._vocabulary):
            warn_blind(self, self._if_blind)
        return self

    def transform(self, objects: Any) -> Any:
        """Sparse features, whose products with those of training objects are the kernel.

        A part that ``fit`` did not see has no column, but counts in its object's length.
        """
        self._check_fitted()
        counted = map(self._weigh, self._counts(self._screened(objects)))
        return scipy.sparse.vstack([counts.over(self._vocabulary) for counts in counted], "csr")

    def _compare(self, a: Any, b: Any) -> Array:
        runs = runs_of(np.diff(a.indptr), _STEP_PRODUCTS // max(b.shape[0], 1))
        by_column = b.tocsc()
        return np.vstack([dot(a[rows], by_column) for rows in runs])

    def _hashed(self, objects: Any, width: int) -> Array:
        counted = map(self._weigh, self._counts(self._screened(objects)))
        return np.vstack([counts.sketch(width) for counts in counted])
