"""Penalised regression on tabulated features, each group choosing its own penalty."""

from graphlearn.additive.gam.smoother._design import (
    Dense,
    Group,
    Tabulated,
    TensorProduct,
    TrainingRows,
)
from graphlearn.additive.gam.smoother._lookup import (
    RANK_STEP,
    Coordinates,
    Lookup,
    Surface,
    histogram,
    interpolate,
)
from graphlearn.additive.gam.smoother._mixtures import Mixtures
from graphlearn.additive.gam.smoother._solver import Schedule, Smoother, Total
from graphlearn.additive.gam.smoother._surface_lifts import interacting_gaps, surface_lifts

__all__ = [
    "RANK_STEP",
    "Coordinates",
    "Dense",
    "Group",
    "Lookup",
    "Mixtures",
    "Schedule",
    "Smoother",
    "Surface",
    "Tabulated",
    "TensorProduct",
    "Total",
    "TrainingRows",
    "histogram",
    "interacting_gaps",
    "interpolate",
    "surface_lifts",
]
