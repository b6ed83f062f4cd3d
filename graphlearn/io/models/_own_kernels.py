"""Kernels that run the user's code, which a file cannot hold and `load` is given again.

The file keeps what such a kernel learned, where that is plain data, and its values on a few
training objects, by which `load` knows that it was given the right one.
"""

import copy
import inspect
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from graphlearn.core import PARTS, Array, Remedy, listing, nearest
from graphlearn.features import Encoder
from graphlearn.io._documents import Fault
from graphlearn.io._kernel_names import name_of
from graphlearn.kernels import Kernel
from graphlearn.kernels.protocol import (
    EncoderKernel,
    encodes_as_before,
    fit_kernel,
    has_features,
    parts_of,
)
from graphlearn.networks import Network, network_of, sampled_objects
from graphlearn.relations import ObjectClass

_WITNESSES = 6
# An encoder in single precision gives slightly different vectors on other hardware.
_TOLERANCE = 1e-4


class KernelFault(Fault):
    """What is wrong is the argument ``kernels``, and not a place in the file."""

    def __str__(self) -> str:
        return self.problem


def own_parts(kernel: Kernel) -> list[Kernel]:
    """The parts of a kernel that the format knows neither as kernels nor as stored classes."""
    stored = {part.kind for part in PARTS.values()}
    return [part for part in parts_of(kernel) if name_of(part) is None and type(part) not in stored]


def learned_by(kernel: Kernel) -> dict[str, Any]:
    """The attributes that ``fit`` may have set. Arguments stay out: one could be a secret."""
    if type(kernel).fit in (Kernel.fit, EncoderKernel.fit):
        return {}
    arguments = inspect.signature(type(kernel).__init__).parameters
    # An encoder's vectors have their own place in the file.
    apart = {*arguments, *(("_kept", "_shared") if isinstance(kernel, EncoderKernel) else ())}
    learned = {name: value for name, value in vars(kernel).items() if name not in apart}
    # The user's class need not be one that clones, nor its attributes ones that compare.
    with suppress(Exception):
        for name, value in vars(BaseEstimator.__sklearn_clone__(kernel)).items():
            with suppress(Exception):
                if (value == learned[name]) is True:
                    del learned[name]
    return learned


class Given:
    """The argument ``kernels`` of `load`, checked against the classes that need one."""

    def __init__(self, kernels: Mapping[Any, Kernel], needed: list[Hashable]) -> None:
        if absent := [name for name in needed if name not in kernels]:
            raise KernelFault(
                f"the model uses your own kernel for {listing(absent)}, and a model file holds no "
                "code. "
                + Remedy(
                    f"Pass it again: load(path, kernels={{{absent[0]!r}: kernel}}).",
                    "So only a program that has the kernel can open it.",
                )
            )
        self._kernels = kernels
        # The classes whose kernels learned something that the file could not hold.
        self.incomplete: set[Hashable] = set()
        # Those of them that plainly came without it.
        self.unfitted: list[Hashable] = []

    def check_names(self, classes: list[Hashable], needed: list[Hashable]) -> None:
        for name in self._kernels:
            if name not in classes and name not in needed:
                raise KernelFault(
                    f"kernels names {name!r}, which is no class. {nearest(name, classes)}"
                )

    def part(self, fields: dict[str, Any]) -> Kernel:
        """A copy of one of a class's own kernels, with what it had learned."""
        owner, place, learned = fields["class"], fields["place"], dict(fields["learned"])
        parts = own_parts(self._kernels[owner])
        if place >= len(parts):
            raise KernelFault(
                f"kernels[{owner!r}] is {self._kernels[owner]!r}, which lacks the "
                f"{fields['name']} that the model was fitted with."
            )
        kernel = clone(parts[place])
        if fields["left-out"]:
            kernel = copy.deepcopy(parts[place])
            self.incomplete.add(owner)
            if not all(hasattr(kernel, name) for name in fields["left-out"]):
                self.unfitted.append(owner)
        # What the class defines is its code, and the file may not put data in its place.
        if any(callable(getattr(type(kernel), name, None)) for name in learned):
            raise Fault("it would replace a method of the kernel.", "learned")
        kernel.__dict__.update(learned)
        return kernel


@dataclass
class Witness:
    """A kernel's Gram matrix on a few of the objects that the file holds anyway."""

    source: ObjectClass
    objects: Array
    gram: Array

    def holds(self) -> bool:
        gram = np.asarray(self.source.kernel(self.objects, self.objects), dtype=float)
        slack = _TOLERANCE * np.abs(self.gram).max()
        return (
            gram.shape == self.gram.shape
            and np.allclose(gram, self.gram, rtol=0, atol=slack)
            and encodes_as_before(self.source.kernel, self.objects)
        )


def _samples(model: Any) -> Iterator[tuple[ObjectClass, Array]]:
    """The objects that a network's own kernels were fitted to."""
    if isinstance(network := network_of(model), Network):
        for encoder, column in sampled_objects(network):
            if own_parts(encoder.source.kernel) and encoder.source.seen:
                objects, codes = encoder.distinct(column)
                yield encoder.source, objects[codes[codes >= 0]]


def witnesses(model: Any, encoders: list[Encoder]) -> list[Witness]:
    if not any(own_parts(encoder.source.kernel) for encoder in encoders):
        return []
    kept = {source.name: (source, objects) for source, objects in _samples(model)}
    for encoder in encoders:
        source, landmarks = encoder.source, encoder.map.landmarks
        # Sparse landmarks are a built-in kernel's prepared rows, and not objects.
        has_objects = isinstance(landmarks, np.ndarray) and not has_features(source.kernel)
        if has_objects and own_parts(source.kernel):
            kept.setdefault(source.name, (source, landmarks))
    found = []
    for source, objects in kept.values():
        if len(few := objects[:: max(1, len(objects) // _WITNESSES)][:_WITNESSES]):
            found.append(Witness(source, few, np.asarray(source.kernel(few, few), dtype=float)))
    return found


def _pass_it_fitted(name: Hashable) -> str:
    return (
        "The file cannot hold all that it learned, so pass it fitted, as it is in "
        f"model.graph_.nodes[{name!r}]['kernel']."
    )


def confirm(model: Any, found: list[Witness], given: Given) -> None:
    """Refuse a kernel that is not the one that the model was fitted with."""
    incomplete, witnessed = given.incomplete, [witness.source.name for witness in found]
    for name in (name for name in given.unfitted if name not in witnessed):
        raise KernelFault(f"kernels[{name!r}] is not fitted. {_pass_it_fitted(name)}")
    for witness in found:
        name, cause = witness.source.name, ""
        if name in incomplete:
            # The kernel may have come fitted; if not, it learns again from the same objects.
            with suppress(Exception):
                if witness.holds():
                    continue
        try:
            for source, objects in _samples(model) if name in incomplete else ():
                for part in own_parts(source.kernel) if source.name == name else ():
                    fit_kernel(part, objects, None)
            if witness.holds():
                continue
        except Exception as error:
            cause = f" ({type(error).__name__}: {error})"
        remedy = "Pass the same kernel, with the same parameters."
        if name in incomplete:
            remedy = _pass_it_fitted(name)
        raise KernelFault(
            f"kernels[{name!r}] does not give the values that it gave in training{cause}. {remedy}"
        )
