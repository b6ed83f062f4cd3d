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
    term_over_time,
    term_values,
    training_columns,
    training_curve,
    training_table,
)
from graphlearn.additive._weights import is_table_of_counts
from graphlearn.additive.gam._estimators import AdditiveClassifier, AdditiveRegressor
from graphlearn.additive.survival._estimates import concordance, cumulative_hazard
from graphlearn.additive.survival._estimator import AdditiveSurvival
from graphlearn.additive.survival._periods import event_quantiles
from graphlearn.additive.svm._lssvc import AdditiveLSSVC
from graphlearn.additive.svm._svc import AdditiveSVC

__all__ = [
    "AdditiveClassifier",
    "AdditiveLSSVC",
    "AdditiveModel",
    "AdditiveRegressor",
    "AdditiveSVC",
    "AdditiveSurvival",
    "Curve",
    "blank_terms",
    "class_order",
    "concordance",
    "cumulative_hazard",
    "declared_columns",
    "describe",
    "event_quantiles",
    "inferred_terms",
    "is_table_of_counts",
    "named_columns",
    "pair_margins",
    "restore",
    "term_curve",
    "term_leaves",
    "term_over_time",
    "term_values",
    "training_columns",
    "training_curve",
    "training_table",
    "unused_name",
]
