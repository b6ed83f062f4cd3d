"""The dataclasses that a fitted network is made of, which model files store."""

from graphlearn.networks.beliefs._linear_readouts import LinearMap, LinearReadout, ScoreReadout
from graphlearn.networks.decoders._candidates import (
    CandidateDecoder,
    CandidatePosterior,
    Candidates,
)
from graphlearn.networks.decoders._labels import LabelDecoder, LevelClassifier, PriorReadout
from graphlearn.networks.decoders._regression import Regression
from graphlearn.networks.decoders._stack import Stack
from graphlearn.networks.decoders._values import NumberDecoder, VectorDecoder
from graphlearn.networks.encoding._domain import Domain
from graphlearn.networks.encoding._schema import Schema
from graphlearn.networks.gaussian._hyperedges import ProductBlock
from graphlearn.networks.gaussian._kernel_readouts import ContextReadout, WholeKernelReadout
from graphlearn.networks.gaussian._model import GaussianModel
from graphlearn.networks.margin._estimator import MarginFit
from graphlearn.networks.margin._model import VotingModel
from graphlearn.networks.margin._operators import DualOperator, TensorOperator
from graphlearn.networks.perceptron._running_features import RunningFeatures
from graphlearn.networks.perceptron._state import PerceptronState
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.networks.questions._folds import SampleFolds

__all__ = [
    "CandidateDecoder",
    "CandidatePosterior",
    "Candidates",
    "ContextReadout",
    "Domain",
    "DualOperator",
    "FittedNetwork",
    "GaussianModel",
    "LabelDecoder",
    "LevelClassifier",
    "LinearMap",
    "LinearReadout",
    "MarginFit",
    "NumberDecoder",
    "PerceptronState",
    "PriorReadout",
    "ProductBlock",
    "Regression",
    "RunningFeatures",
    "SampleFolds",
    "Schema",
    "ScoreReadout",
    "Stack",
    "TensorOperator",
    "VectorDecoder",
    "VotingModel",
    "WholeKernelReadout",
]
