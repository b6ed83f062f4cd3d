"""Penalised regression on tabulated features, each group choosing its own penalty."""

from graphlearn.numerics import (
    Gamma,
    Logistic,
    Loss,
    Multinomial,
    Poisson,
    Squared,
)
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
from graphlearn.solvers.smoothing._mixtures import Mixtures
from graphlearn.solvers.smoothing._solver import Schedule, Smoother, Total

__all__ = [
    "RANK_STEP",
    "Coordinates",
    "Dense",
    "Gamma",
    "Group",
    "Logistic",
    "Lookup",
    "Loss",
    "Mixtures",
    "Multinomial",
    "Poisson",
    "Schedule",
    "Smoother",
    "Squared",
    "Surface",
    "Tabulated",
    "TensorProduct",
    "Total",
    "TrainingRows",
    "histogram",
    "interpolate",
]
