"""The kernel protocol, and the algebra that composes kernels."""

import copy
import numbers
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self, cast

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from graphlearn.core import Array, check_number
from graphlearn.records import object_array


class UnsuitableObject(ValueError):
    """An object that a kernel cannot take. Its class turns the position into a column and row."""

    def __init__(self, position: int, expected: str, remedy: str) -> None:
        super().__init__(position, expected, remedy)
        self.position, self.expected, self.remedy = position, expected, remedy

    def __str__(self) -> str:
        return f"object {self.position} is not {self.expected}. {self.remedy}"


class Kernel(BaseEstimator, ABC):
    """The base of all kernels. A subclass needs only ``__call__``.

    Two methods are optional. ``fit(objects, sample_weight=None)`` learns a bandwidth or a scale.
    ``transform(objects)`` returns dense or sparse features whose dot products are the kernel,
    and spares the estimators an approximation. ``+``, ``*`` and scaling by a positive number
    compose kernels.

    Examples
    --------
    >>> import numpy as np
    >>> from graphlearn import kernels
    >>> class SameInitial(kernels.Kernel):
    ...     def __call__(self, A, B=None):
    ...         B = A if B is None else B
    ...         return np.equal.outer([a[:1] for a in A], [b[:1] for b in B]).astype(float)
    >>> (2 * SameInitial())(["ant", "bee"], ["ape"])
    array([[2.],
           [0.]])
    """

    # Makes ``np.float64(2) * kernel`` reach ``__rmul__``.
    __array_ufunc__ = None
    # The kind of class that the kernel implies: "label", "object", "numeric" (a number or a
    # vector), or None to go by the data.
    _implies: ClassVar[str | None] = None

    @abstractmethod
    def __call__(self, A: Any, B: Any = None) -> Array:
        """The Gram block ``(len(A), len(B))`` of two sequences; ``B`` defaults to ``A``."""

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn what the kernel needs from observed objects."""
        return self

    def __sklearn_clone__(self) -> "Kernel":
        try:
            return cast(Kernel, super().__sklearn_clone__())
        except (AttributeError, RuntimeError, TypeError):
            # A user's class need not store its arguments as scikit-learn expects.
            return copy.deepcopy(self)

    def _check_fitted(self) -> None:
        """scikit-learn's check builds the tags first, which takes longer than one object does."""
        if not getattr(self, "__sklearn_is_fitted__", bool)():
            check_is_fitted(self)

    def _screen(self, objects: Any) -> Array | None:
        """Before any fit, raise `UnsuitableObject` or give a mask of objects to take as missing."""
        return None

    def _respelled(self, objects: Any) -> list[Any] | None:
        """After a fit, screened objects as training would spell them; None if they are so."""
        return None

    def _foreign(self, objects: Any) -> Array | None:
        """After a fit, a mask of the objects that it can say nothing of."""
        return None

    def _prepare(self, objects: Any) -> Any:
        """The costly work on each object, as rows of an array or CSR matrix for `_compare`."""
        if has_features(self):
            return features(self, objects)
        return objects if isinstance(objects, np.ndarray) else object_array(objects)

    def _compare(self, a: Any, b: Any) -> Array:
        """The Gram block of prepared rows."""
        return dot(a, b) if has_features(self) else self(a, b)

    def _hashed(self, objects: Any, width: int) -> Array | None:
        """Dense features ``(n, width)`` that need no vocabulary, if the kernel has such."""
        return None

    def _parts(self) -> list["Kernel"]:
        """The kernels that this one is composed of, or itself."""
        return [self]

    def __add__(self, other: Any) -> "Kernel":
        if isinstance(other, Kernel):
            return Sum(self, other)
        return self if isinstance(other, int) and other == 0 else NotImplemented

    __radd__ = __add__

    def __mul__(self, other: Any) -> "Kernel":
        if isinstance(other, Kernel):
            return Product(self, other)
        if not isinstance(other, numbers.Real):
            return NotImplemented
        check_number("a kernel's factor", other, above=0)
        return Scaled(self, float(other))

    __rmul__ = __mul__


class FeatureKernel(Kernel):
    """A kernel that is the dot product of its features."""

    @abstractmethod
    def transform(self, objects: Any) -> Any:
        """The features of the objects, a row for each."""

    def __call__(self, A: Any, B: Any = None) -> Array:
        a = self.transform(A)
        return dot(a, a if B is None else self.transform(B))


class PreparedKernel(Kernel):
    """A kernel that defines `_prepare` and `_compare`, and gets ``__call__`` from them."""

    def __call__(self, A: Any, B: Any = None) -> Array:
        a = self._prepare(A)
        return self._compare(a, a if B is None else self._prepare(B))


def acts_as(kernel: Kernel, *kinds: type[Kernel]) -> bool:
    """Whether a kernel is of one of these kinds, or of a subclass that computes the same.

    Only then may an estimator take its own short cut to the kernel's values.
    """
    methods = ("fit", "transform", "__call__")
    return any(
        isinstance(kernel, kind)
        and all(getattr(type(kernel), name, None) is getattr(kind, name, None) for name in methods)
        for kind in kinds
    )


def has_features(kernel: Kernel) -> bool:
    return hasattr(kernel, "transform")


def features(kernel: Any, objects: Any) -> Any:
    """A kernel's own features, as a float array or CSR matrix with a row for each object."""
    rows = kernel.transform(objects)
    if scipy.sparse.issparse(rows):
        return scipy.sparse.csr_array(rows, dtype=float)
    rows = np.asarray(rows, dtype=float)
    return rows[:, None] if rows.ndim == 1 else rows


def dot(a: Any, b: Any) -> Array:
    """The dense block of dot products of dense or sparse rows."""
    return np.asarray(safe_sparse_dot(a, b.T, dense_output=True), dtype=float)


def fit_kernel(kernel: Kernel, objects: Any, weight: Array | None) -> None:
    """Fit in place. A user's ``fit`` need not take weights unless there are some."""
    if weight is None:
        kernel.fit(objects)
    else:
        kernel.fit(objects, sample_weight=weight)


class _Composite(Kernel):
    @abstractmethod
    def _operands(self) -> list[Kernel]: ...

    def _parts(self) -> list[Kernel]:
        return [part for operand in self._operands() for part in operand._parts()]

    def _all_have_features(self) -> bool:
        return all(map(has_features, self._operands()))

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        for operand in self._operands():
            fit_kernel(operand, objects, sample_weight)
        return self

    def _screen(self, objects: Any) -> Array | None:
        masks = [m for part in self._parts() if (m := part._screen(objects)) is not None]
        return np.any(masks, axis=0) if masks else None


class _BinaryKernel(_Composite):
    def __init__(self, left: Kernel, right: Kernel) -> None:
        self.left, self.right = left, right

    def _operands(self) -> list[Kernel]:
        return [self.left, self.right]


class Sum(_BinaryKernel):
    """``left + right``: alike in either respect."""

    def __call__(self, A: Any, B: Any = None) -> Array:
        return np.add(self.left(A, B), self.right(A, B))

    @available_if(_Composite._all_have_features)
    def transform(self, objects: Any) -> Any:
        both = [features(operand, objects) for operand in self._operands()]
        if any(map(scipy.sparse.issparse, both)):
            return scipy.sparse.hstack(list(map(scipy.sparse.csr_array, both)), format="csr")
        return np.hstack(both)


class Product(_BinaryKernel):
    """``left * right``: alike in both respects."""

    def __call__(self, A: Any, B: Any = None) -> Array:
        return np.multiply(self.left(A, B), self.right(A, B))


class Scaled(_Composite):
    """``factor * kernel``."""

    def __init__(self, kernel: Kernel, factor: float) -> None:
        self.kernel, self.factor = kernel, factor

    def _operands(self) -> list[Kernel]:
        return [self.kernel]

    def __call__(self, A: Any, B: Any = None) -> Array:
        return self.factor * np.asarray(self.kernel(A, B))

    @available_if(_Composite._all_have_features)
    def transform(self, objects: Any) -> Any:
        return features(self.kernel, objects) * np.sqrt(self.factor)
