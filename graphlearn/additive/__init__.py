"""The table estimators and their explanations."""

from graphlearn.additive._base import AdditiveModel, named_columns
from graphlearn.additive._components import unused_name
from graphlearn.additive._curves import Curve
from graphlearn.additive._description import (
    blank_terms,
    class_order,
    declared_columns,
    describe,
    inferred_terms,
    pair_margins,
    restore,
    term_curve,
    term_leaves,
    term_values,
    training_columns,
    training_table,
)
from graphlearn.additive._weights import is_table_of_counts
from graphlearn.additive.gam._estimators import AdditiveClassifier, AdditiveRegressor
from graphlearn.additive.svm._lssvc import AdditiveLSSVC
from graphlearn.additive.svm._svc import AdditiveSVC

__all__ = [
    "AdditiveClassifier",
    "AdditiveLSSVC",
    "AdditiveModel",
    "AdditiveRegressor",
    "AdditiveSVC",
    "Curve",
    "blank_terms",
    "class_order",
    "declared_columns",
    "describe",
    "inferred_terms",
    "is_table_of_counts",
    "named_columns",
    "pair_margins",
    "restore",
    "term_curve",
    "term_leaves",
    "term_values",
    "training_columns",
    "training_table",
    "unused_name",
]
