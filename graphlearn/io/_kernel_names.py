"""Kernels by the names that graph files and model files give them."""

import functools
from collections.abc import Callable
from typing import Any

from graphlearn import kernels
from graphlearn.io._documents import Fault, inside
from graphlearn.kernels import Kernel
from graphlearn.kernels.protocol import Product, Scaled, Sum

KERNELS: dict[str, type[Kernel]] = {
    "Numeric": kernels.Numeric,
    "Linear": kernels.Linear,
    "RBF": kernels.RBF,
    "Polynomial": kernels.Polynomial,
    "Categorical": kernels.Categorical,
    "Ordinal": kernels.Ordinal,
    "Jaccard": kernels.Jaccard,
    "Spectrum": kernels.Spectrum,
    "Positional": kernels.Positional,
    "Subsequence": kernels.Subsequence,
    "Text": kernels.Text,
    "WeisfeilerLehman": kernels.WeisfeilerLehman,
    "ShortestPath": kernels.ShortestPath,
    "Molecule": kernels.Molecule,
    "Pretrained": kernels.Pretrained,
    "Bag": kernels.Bag,
}
_NAMES = {kind: name for name, kind in KERNELS.items()}
_PAIRS: dict[str, Any] = {"Sum": Sum, "Product": Product}

Spec = dict[str, Any]


def name_of(kernel: Kernel) -> str | None:
    """The name of a kernel that is not composed; None if it is the user's own, or a subclass."""
    return _NAMES.get(type(kernel))


def to_spec(kernel: Any, plain: Callable[[Kernel], Spec]) -> Spec:
    """A kernel's composition as JSON, with ``plain`` for each kernel that it is made of."""
    if type(kernel) is Scaled:
        return {"type": "Scaled", "factor": kernel.factor, "kernel": to_spec(kernel.kernel, plain)}
    for name, pair in _PAIRS.items():
        # a + b + c nests to the left, and is written as one list.
        parts = []
        while type(kernel) is pair:
            parts.append(kernel.right)
            kernel = kernel.left
        if parts:
            return {"type": name, "parts": [to_spec(p, plain) for p in [kernel, *parts[::-1]]]}
    return plain(kernel)


def from_spec(spec: Any, plain: Callable[[Spec], Kernel]) -> Kernel:
    """The inverse of `to_spec`. A bare name stands for a kernel with its defaults."""
    spec = {"type": spec} if isinstance(spec, str) else spec
    if spec["type"] == "Scaled":
        with inside("kernel"):
            return from_spec(spec["kernel"], plain) * float(spec["factor"])
    if spec["type"] not in _PAIRS:
        return plain(spec)
    parts = []
    for place, part in enumerate(spec["parts"]):
        with inside("parts", place):
            parts.append(from_spec(part, plain))
    if len(parts) < 2:
        raise Fault("must list two kernels or more.", "parts")
    return functools.reduce(_PAIRS[spec["type"]], parts)
