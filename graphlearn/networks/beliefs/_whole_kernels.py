"""Which of a target's neighbours a network reads through their whole kernels.

The regression needs no model, so any decoder of any network can call `by_whole_kernels`.
"""

import numpy as np

from graphlearn.features import Encoder, is_hashed
from graphlearn.learners.objects import (
    ObjectRidge,
    TermSum,
    is_truncated,
    kernel_shares,
    whole_kernel,
)
from graphlearn.networks.beliefs._held_out import Estimate, TrainingSet
from graphlearn.networks.encoding._schema import Schema


def is_lossy(encoder: Encoder) -> bool:
    """Whether a class's whole kernel is worth a regression: a truncated object's or vector's."""
    return encoder.source.kind not in ("label", "number") and is_truncated(encoder)


def neighbours_of(schema: Schema, target: int) -> list[int]:
    """The classes that share a relation with the target, and no column."""
    related = {member for members in schema.relations if target in members for member in members}
    return sorted(related & set(np.flatnonzero(schema.apart_from(target)).tolist()))


def _for_regression(encoder: Encoder) -> Encoder:
    """A number, or a label with a feature for each level, costs less by its features."""
    source = encoder.source
    is_served = source.kind == "label" and not is_truncated(encoder) and not is_hashed(source)
    if is_served or source.kind == "number":
        return encoder
    return whole_kernel(source, source.kernel, encoder.completion)


def ridge_on_neighbours(training: TrainingSet) -> ObjectRidge:
    """The learner on the target's neighbours, with their shares tuned."""
    schema = training.schema
    near = neighbours_of(schema, training.target)
    encoders = {index: _for_regression(schema.encoders[index]) for index in near}
    shares = kernel_shares(encoders, training.inputs, training.outputs, training.rng)
    return ObjectRidge(encoders, shares)


def by_whole_kernels(training: TrainingSet, weight: float = 1.0) -> Estimate:
    """That learner's estimate, at its usual ``weight`` in a blend; 0 if it finds no records."""
    estimates = training.learn(ridge_on_neighbours(training), weight, marked=True)
    return estimates[0] if estimates else no_estimate(training, weight)


def no_estimate(training: TrainingSet, weight: float) -> Estimate:
    return training.held_out.estimate(TermSum({}, np.zeros(training.outputs.shape[1])), weight)
