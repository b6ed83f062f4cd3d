"""Numerical methods that several models share. They take arrays, and know nothing of records."""

from graphlearn.numerics._losses import Gamma, Logistic, Loss, Multinomial, Poisson, Squared
from graphlearn.numerics._penalised import (
    LinearInputs,
    Objective,
    Prior,
    choice_loss,
    fit_penalised,
    level_loss,
    log_shares,
)

__all__ = [
    "Gamma",
    "LinearInputs",
    "Logistic",
    "Loss",
    "Multinomial",
    "Objective",
    "Poisson",
    "Prior",
    "Squared",
    "choice_loss",
    "fit_penalised",
    "level_loss",
    "log_shares",
]
