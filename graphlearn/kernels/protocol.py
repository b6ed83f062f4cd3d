"""What the layers above use of a kernel, beyond its public methods.

A built-in kernel overrides the private method behind each function here, as `Kernel` describes
them. They are private so that they cannot clash with the methods of a user's subclass.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from graphlearn.core import Array
from graphlearn.kernels._bag import Bag, is_bag, is_frame, rows_of
from graphlearn.kernels._base import (
    FeatureKernel,
    Kernel,
    Product,
    Scaled,
    Sum,
    UnsuitableObject,
    acts_as,
    fit_kernel,
    has_features,
)
from graphlearn.kernels._check import check_fitted_kernel, check_gram, checked_block, is_users
from graphlearn.kernels._counting import CountingKernel, UnsuitableObjects
from graphlearn.kernels._keys import Counts, distinct_keys
from graphlearn.kernels._labels import order_of
from graphlearn.kernels._molecules import import_rdkit
from graphlearn.kernels._numeric import Numeric, NumericStack
from graphlearn.kernels._sets import Jaccard, SharedMembers, jaccard_in, members_in
from graphlearn.kernels._vectors import RBF, Linear, mean_and_scale
from graphlearn.kernels.encoders._base import EncoderKernel
from graphlearn.kernels.encoders._embedding import Embedding
from graphlearn.kernels.encoders._identity import key_of
from graphlearn.kernels.encoders._images import are_images, pixels_of
from graphlearn.kernels.strings._letters import StringKernel
from graphlearn.kernels.strings._notation import Notation
from graphlearn.kernels.strings._text import Text

__all__ = [
    "Counts",
    "EncoderKernel",
    "FeatureKernel",
    "Notation",
    "NumericStack",
    "Product",
    "Scaled",
    "Sum",
    "UnsuitableObject",
    "UnsuitableObjects",
    "acts_as",
    "are_images",
    "check_fitted_kernel",
    "check_gram",
    "checked_block",
    "child_classes",
    "compare",
    "counted",
    "distinct_keys",
    "encodes_as_before",
    "exponent_factors",
    "fit_kernel",
    "foreign",
    "has_features",
    "hashed",
    "implied_kind",
    "import_rdkit",
    "is_bag",
    "is_frame",
    "is_users",
    "jaccard_in",
    "key_of",
    "line_limits",
    "linear_kernel",
    "mean_and_scale",
    "members_in",
    "order_of",
    "parts_of",
    "pixels_of",
    "prepare",
    "rank_of",
    "respelled",
    "restore_vectors",
    "rows_of",
    "screen",
    "set_notation",
    "takes_tokens",
    "vectors_of",
    "words_of",
]


def screen(kernel: Kernel, objects: Any) -> Array | None:
    """Raise `UnsuitableObject`, or give a mask of the objects to take as missing."""
    return kernel._screen(objects)


def respelled(kernel: Kernel, objects: Any) -> list[Any] | None:
    """Screened objects in the case that training had, if any of them is in another."""
    return next(filter(None, (part._respelled(objects) for part in kernel._parts())), None)


def foreign(kernel: Kernel, objects: Any) -> Array | None:
    """A mask of the objects that no part of a fitted kernel can say anything of, or None."""
    masks = [mask for part in kernel._parts() if (mask := part._foreign(objects)) is not None]
    return np.all(masks, axis=0) if masks else None


def prepare(kernel: Kernel, objects: Any) -> Any:
    """The costly work on each object, done once: rows of an array or of a CSR matrix."""
    return kernel._prepare(objects)


def compare(kernel: Kernel, a: Any, b: Any) -> Array:
    """The Gram block of prepared rows."""
    return kernel._compare(a, b)


def hashed(kernel: Kernel, objects: Any, width: int) -> Array | None:
    """Dense features ``(n, width)`` that need no vocabulary, if the kernel has such."""
    return kernel._hashed(objects, width)


def counted(kernel: Kernel, objects: Any) -> Counts:
    """The words, grams or members of each object, which need no fit."""
    assert isinstance(kernel, CountingKernel | Jaccard)
    return kernel._counted(objects)


def parts_of(kernel: Kernel) -> list[Kernel]:
    """The kernels that one is composed of, or itself."""
    return kernel._parts()


def takes_tokens(kernel: Kernel) -> bool:
    """Whether any part of a kernel reads its objects as sequences."""
    return any(isinstance(part, StringKernel) for part in kernel._parts())


def set_notation(kernel: Kernel, notation: Notation) -> None:
    """Tell those parts, in place, how their cells are spelled."""
    for part in kernel._parts():
        if isinstance(part, StringKernel):
            part._notation = notation


def implied_kind(kernel: Kernel) -> str | None:
    """What its objects are: "label", "object", "numeric", or None to go by the data."""
    implied = {part._implies for part in kernel._parts()}
    for winner in ("numeric", "object"):
        if winner in implied:
            return winner
    return "label" if implied == {"label"} else None


def linear_kernel(kernel: Kernel) -> Kernel | None:
    """A kernel that is linear in the coordinates or members in which this one is curved."""
    if isinstance(kernel, RBF) and acts_as(kernel, RBF):
        return Linear(kernel.standardize)
    if isinstance(kernel, Jaccard) and acts_as(kernel, Jaccard):
        return SharedMembers(kernel.separator)
    return None


def exponent_factors(kernel: RBF, a: Array, b: Array) -> tuple[Array, Array]:
    """For prepared rows, L and R such that the kernel is exp(L Rᵀ)."""
    return kernel._factors(a, b)


def rank_of(kernel: Numeric, numbers: Array) -> Array:
    """Where numbers fall among those of training, from 0 to 1."""
    return kernel._rank(numbers)


def line_limits(kernel: Numeric) -> Array:
    """The two numbers beyond which the kernel's straight line is flat."""
    return kernel._limits


def words_of(kernel: Kernel) -> Array | None:
    """For a fitted `Text`, the sorted keys of the words that its features stand for."""
    return kernel._vocabulary if isinstance(kernel, Text) and acts_as(kernel, Text) else None


def child_classes(kernel: Kernel) -> list[Any] | None:
    """For a fitted `Bag`, the `ObjectClass` of each child column that it reads."""
    bags = (part for part in kernel._parts() if isinstance(part, Bag))
    return next((bag._summary.classes for bag in bags if bag.__sklearn_is_fitted__()), None)


def vectors_of(kernel: EncoderKernel, keys: Iterable[bytes]) -> dict[str, Any] | None:
    """The vectors that a fitted encoder has for the objects of these keys, as plain arrays."""
    return kernel._export(keys)


def restore_vectors(kernel: EncoderKernel, vectors: dict[str, Any]) -> None:
    """Have an encoder keep what `vectors_of` gave."""
    kernel._restore(**vectors)


def encodes_as_before(kernel: Kernel, objects: Array) -> bool:
    """Whether each `Embedding` in a kernel still gives its kept vectors of the objects."""
    return all(part._agrees(objects) for part in kernel._parts() if isinstance(part, Embedding))
