"""The dataclasses that a fitted table estimator is made of, which model files store."""

from graphlearn.additive._base import FittedStar
from graphlearn.additive._components import Term
from graphlearn.additive._curves import Marginal
from graphlearn.additive.gam._model import AdditivePredictor, TermIndex
from graphlearn.additive.gam.columns._copula import Copula
from graphlearn.additive.gam.columns._encoder import ObjectLeaf, RowEncoder, TensorInteraction
from graphlearn.additive.gam.columns._states import ColumnGrid
from graphlearn.additive.gam.terms._joint import JointTerm
from graphlearn.additive.svm._base import FittedSVM
from graphlearn.additive.svm._features import TermFeatures

__all__ = [
    "AdditivePredictor",
    "ColumnGrid",
    "Copula",
    "FittedSVM",
    "FittedStar",
    "JointTerm",
    "Marginal",
    "ObjectLeaf",
    "RowEncoder",
    "TensorInteraction",
    "Term",
    "TermFeatures",
    "TermIndex",
]
