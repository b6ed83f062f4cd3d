"""The three networks and the questions that they share."""

from graphlearn.networks._adapters import NetworkClassifier, NetworkImputer, NetworkRegressor
from graphlearn.networks._base import Network
from graphlearn.networks.decoders._top_k import Ranking
from graphlearn.networks.encoding._domain import Domain
from graphlearn.networks.encoding._schema import Schema
from graphlearn.networks.gaussian._estimator import GaussianNetwork
from graphlearn.networks.gaussian._hyperedges import ProductBlock
from graphlearn.networks.gaussian._model import GaussianModel
from graphlearn.networks.margin._estimator import MarginFit, MarginNetwork
from graphlearn.networks.margin._model import VotingModel
from graphlearn.networks.margin._operators import DualOperator, TensorOperator
from graphlearn.networks.perceptron._estimator import PerceptronNetwork
from graphlearn.networks.perceptron._running_features import RunningFeatures
from graphlearn.networks.perceptron._state import PerceptronState
from graphlearn.networks.questions._fitted_network import FittedNetwork

__all__ = [
    "Domain",
    "DualOperator",
    "FittedNetwork",
    "GaussianModel",
    "GaussianNetwork",
    "MarginFit",
    "MarginNetwork",
    "Network",
    "NetworkClassifier",
    "NetworkImputer",
    "NetworkRegressor",
    "PerceptronNetwork",
    "PerceptronState",
    "ProductBlock",
    "Ranking",
    "RunningFeatures",
    "Schema",
    "TensorOperator",
    "VotingModel",
]
