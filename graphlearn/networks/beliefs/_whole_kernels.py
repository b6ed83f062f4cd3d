"""Ridge regression on the whole kernels of a target's neighbours, not on truncated features.

It needs no model, so any decoder of any network can call `by_whole_kernels`.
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
from graphlearn.networks.beliefs._training_set import Estimate, TrainingSet
from graphlearn.networks.encoding import Schema


def is_lossy(encoder: Encoder) -> bool:
    """Whether a class is an object or a vector whose features keep only part of its kernel."""
    return encoder.source.kind not in ("label", "number") and is_truncated(encoder)


def neighbours_of(schema: Schema, target: int) -> list[int]:
    """The classes that share a relation with the target, and no column."""
    related = {member for members in schema.relations if target in members for member in members}
    return sorted(related & set(np.flatnonzero(schema.apart_from(target)).tolist()))


def _for_regression(encoder: Encoder) -> Encoder:
    """A class's whole kernel, or its features where those are as good and cost less."""
    source = encoder.source
    is_served = source.kind == "label" and not is_truncated(encoder) and not is_hashed(source)
    if is_served or source.kind == "number":
        return encoder
    return whole_kernel(source, source.kernel, encoder.completion)


def ridge_on_neighbours(training: TrainingSet) -> ObjectRidge:
    """The learner on a weighted sum of the neighbours' kernels, with the weights tuned."""
    schema = training.schema
    near = neighbours_of(schema, training.target)
    encoders = {index: _for_regression(schema.encoders[index]) for index in near}
    shares = kernel_shares(encoders, training.inputs, training.outputs, training.rng)
    return ObjectRidge(encoders, shares)


def by_whole_kernels(training: TrainingSet, weight: float = 1.0) -> Estimate:
    """The estimate of `ridge_on_neighbours`, or zeros if no record holds a neighbour."""
    estimates = training.learn(ridge_on_neighbours(training), weight, marked=True)
    return estimates[0] if estimates else no_estimate(training, weight)


def no_estimate(training: TrainingSet, weight: float) -> Estimate:
    """The estimate that predicts zero for every output."""
    return training.held_out.estimate(TermSum({}, np.zeros(training.outputs.shape[1])), weight)
