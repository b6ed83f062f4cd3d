"""The table estimators and their explanations."""

from graphlearn.additive._estimators import AdditiveClassifier, AdditiveRegressor
from graphlearn.additive._lssvc import AdditiveLSSVC
from graphlearn.additive._svc import AdditiveSVC

__all__ = ["AdditiveClassifier", "AdditiveLSSVC", "AdditiveRegressor", "AdditiveSVC"]
