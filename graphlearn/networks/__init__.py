"""The three networks and the questions that they share."""

from graphlearn.networks._adapters import NetworkClassifier, NetworkImputer, NetworkRegressor
from graphlearn.networks._base import Network
from graphlearn.networks._gaussian import GaussianNetwork
from graphlearn.networks._margin import MarginNetwork
from graphlearn.networks._perceptron import PerceptronNetwork
from graphlearn.networks._ranking import Ranking

__all__ = [
    "GaussianNetwork",
    "MarginNetwork",
    "Network",
    "NetworkClassifier",
    "NetworkImputer",
    "NetworkRegressor",
    "PerceptronNetwork",
    "Ranking",
]
