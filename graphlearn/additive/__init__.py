"""The table estimators and their explanations."""

from graphlearn.additive._base import AdditiveModel
from graphlearn.additive._components import unused_name
from graphlearn.additive._description import (
    declared_columns,
    describe,
    inferred_terms,
    training_columns,
)
from graphlearn.additive.gam._estimators import AdditiveClassifier, AdditiveRegressor
from graphlearn.additive.svm._lssvc import AdditiveLSSVC
from graphlearn.additive.svm._svc import AdditiveSVC

__all__ = [
    "AdditiveClassifier",
    "AdditiveLSSVC",
    "AdditiveModel",
    "AdditiveRegressor",
    "AdditiveSVC",
    "declared_columns",
    "describe",
    "inferred_terms",
    "training_columns",
    "unused_name",
]
