"""Penalised regression on tabulated features, each group choosing its own penalty."""

from graphlearn.solvers.smoothing._design import (
    Dense,
    Group,
    Tabulated,
    TensorProduct,
    TrainingRows,
)
from graphlearn.solvers.smoothing._lookup import (
    RANK_STEP,
    Coordinates,
    Lookup,
    Surface,
    histogram,
    interpolate,
)
from graphlearn.solvers.smoothing._losses import Logistic, Loss, Multinomial, Squared
from graphlearn.solvers.smoothing._solver import Schedule, Smoother

__all__ = [
    "RANK_STEP",
    "Coordinates",
    "Dense",
    "Group",
    "Logistic",
    "Lookup",
    "Loss",
    "Multinomial",
    "Schedule",
    "Smoother",
    "Squared",
    "Surface",
    "Tabulated",
    "TensorProduct",
    "TrainingRows",
    "histogram",
    "interpolate",
]
