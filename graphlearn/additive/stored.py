"""The parts of a fitted table estimator whose arrays are checked when a model file is read."""

from graphlearn.additive.gam._model import AdditivePredictor
from graphlearn.additive.gam.columns._copula import Copula
from graphlearn.additive.gam.columns._states import ColumnGrid

__all__ = ["AdditivePredictor", "ColumnGrid", "Copula"]
