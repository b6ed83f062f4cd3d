"""What a network implements, and the validation rows on which its answers are calibrated.

A `Model` gives a `Belief` about a `Target`, and fits base learners to a `TrainingSet`. Each of them
returns an `Estimate`, which a decoder stacks.
"""

from graphlearn.networks.beliefs._belief import Belief, Calibrated, Evidence, Routed
from graphlearn.networks.beliefs._cache import Cache
from graphlearn.networks.beliefs._kept_records import KeptRecords
from graphlearn.networks.beliefs._linear import (
    LinearMap,
    by_decoding,
    by_logistic_regression,
    by_regression,
    by_score,
)
from graphlearn.networks.beliefs._protocol import Beliefs, Model, Trials
from graphlearn.networks.beliefs._subjects import Subjects, find_groups
from graphlearn.networks.beliefs._target import VALIDATION_CELLS, SampledModel, Target, each_block
from graphlearn.networks.beliefs._training_set import Estimate, HeldOut, TrainingSet
from graphlearn.networks.beliefs._whole_kernels import (
    by_whole_kernels,
    is_lossy,
    neighbours_of,
    ridge_on_neighbours,
)

__all__ = [
    "VALIDATION_CELLS",
    "Belief",
    "Beliefs",
    "Cache",
    "Calibrated",
    "Estimate",
    "Evidence",
    "HeldOut",
    "KeptRecords",
    "LinearMap",
    "Model",
    "Routed",
    "SampledModel",
    "Subjects",
    "Target",
    "TrainingSet",
    "Trials",
    "by_decoding",
    "by_logistic_regression",
    "by_regression",
    "by_score",
    "by_whole_kernels",
    "each_block",
    "find_groups",
    "is_lossy",
    "neighbours_of",
    "ridge_on_neighbours",
]
