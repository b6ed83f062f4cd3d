"""What the dual and the primal form share: how they read a class, and the predictor they give."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphlearn.core import Array, cached
from graphlearn.features import Encoder, FeatureMap, VectorCompletion, blaming
from graphlearn.kernels import Kernel
from graphlearn.kernels.protocol import prepare
from graphlearn.learners._protocol import Inputs, Predictor
from graphlearn.records import Column
from graphlearn.relations import ObjectClass

# Features that hold this share of a kernel's variance are as good as the kernel.
_NEARLY_ALL = 0.995


def is_truncated(encoder: Encoder) -> bool:
    """Whether a class's features lose some of its kernel."""
    return encoder.map.kept < _NEARLY_ALL


def whole_kernel(
    source: ObjectClass, kernel: Kernel, completion: VectorCompletion | None = None
) -> Encoder:
    """An encoder with no features, which has the regression read a fitted kernel itself."""
    none = np.zeros(0)
    return Encoder(
        source, completion, FeatureMap(kernel, None, np.zeros((0, 0)), none, none, none, 0.0)
    )


def distinct_objects(encoder: Encoder, column: Column) -> tuple[Any, Array]:
    """A column's distinct objects, and each row's index among them or -1.

    They come as the encoder's features or, if it has none, as its kernel prepares them.
    """
    objects, codes = encoder.distinct(column)
    held, places = codes >= 0, np.full(len(codes), -1)
    if not held.any():
        return None, places
    used, places[held] = np.unique(codes[held], return_inverse=True)
    with blaming(encoder.source):
        if encoder.width:
            return encoder.map(objects[used]), places
        return prepare(encoder.map.kernel, objects[used]), places


def shown(inputs: Inputs, index: int, rows: Array | slice = slice(None)) -> Column:
    """A class's column in some rows, with a gap wherever the inputs hide it."""
    return inputs.column(index).take(rows).without(~inputs.observed[rows, index])


def linear_term(encoder: Encoder, landmarks: Any, slopes: Array, offset: Array) -> Encoder:
    """The encoder of x ↦ ψ(x) @ slopes − offset.

    ψ is the given encoder's features; if it has none, its kernel's values against the
    ``landmarks``; and if there are none, the kernel's own features.
    """
    own, zeros = encoder.map, np.zeros(len(offset))
    if encoder.width:
        landmarks, offset = own.landmarks, own.offset @ slopes + offset
        slopes = own.projection @ slopes
    return replace(encoder, map=FeatureMap(own.kernel, landmarks, slopes, offset, zeros, zeros, 1))


@cached
@dataclass
class TermSum(Predictor[Inputs]):
    """``intercept`` + Σ_c ``terms[c]``(x_c), over the classes c that a record holds."""

    terms: dict[int, Encoder]
    intercept: Array

    def __call__(self, inputs: Inputs) -> Array:
        answers = np.tile(self.intercept, (len(inputs.observed), 1))
        for index, term in self.terms.items():
            if len(rows := np.flatnonzero(inputs.observed[:, index])):
                answers[rows] += term.encode(inputs.column(index).take(rows))[0]
        return answers
