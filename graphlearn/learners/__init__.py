"""Base learners. A network blends their answers, and an additive model adds them up."""

from graphlearn.learners._forest import RandomForest
from graphlearn.learners._protocol import ColumnInputs, Fit, Inputs, Learner, Predictor, Response
from graphlearn.learners.boosted import Boosted, Trees
from graphlearn.learners.laplace import KernelPoints, Laplace, LaplaceRidge

__all__ = [
    "Boosted",
    "ColumnInputs",
    "Fit",
    "Inputs",
    "KernelPoints",
    "Laplace",
    "LaplaceRidge",
    "Learner",
    "Predictor",
    "RandomForest",
    "Response",
    "Trees",
]
