"""The parts of a fitted network whose arrays are checked when a model file is read."""

from graphlearn.networks.perceptron._state import PerceptronState
from graphlearn.networks.questions import FittedNetwork

__all__ = ["FittedNetwork", "PerceptronState"]
