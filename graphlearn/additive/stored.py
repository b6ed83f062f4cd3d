"""The dataclasses that a fitted table estimator is made of, which model files store."""

from graphlearn.additive._base import Layout
from graphlearn.additive._components import Term
from graphlearn.additive._curves import Profile
from graphlearn.additive.gam._model import Predictor, Slots
from graphlearn.additive.gam.columns._copula import Copula
from graphlearn.additive.gam.columns._encoder import Coder, Cross, Objects
from graphlearn.additive.gam.columns._states import Scale
from graphlearn.additive.gam.terms._joint import Joint
from graphlearn.additive.svm._base import Machine
from graphlearn.additive.svm._features import Basis

__all__ = [
    "Basis",
    "Coder",
    "Copula",
    "Cross",
    "Joint",
    "Layout",
    "Machine",
    "Objects",
    "Predictor",
    "Profile",
    "Scale",
    "Slots",
    "Term",
]
