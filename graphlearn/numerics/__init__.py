"""Numerical methods that several models share. They take arrays, and know nothing of records."""

from graphlearn.numerics._censored import CensoredRegression
from graphlearn.numerics._losses import (
    CLogLog,
    Gamma,
    Logistic,
    Loss,
    Multinomial,
    Poisson,
    Squared,
)
from graphlearn.numerics._penalised import (
    LinearInputs,
    Objective,
    Prior,
    choice_loss,
    cox_loss,
    fit_penalised,
    level_loss,
    log_shares,
)
from graphlearn.numerics._truncated import TruncatedNormal

__all__ = [
    "CLogLog",
    "CensoredRegression",
    "Gamma",
    "LinearInputs",
    "Logistic",
    "Loss",
    "Multinomial",
    "Objective",
    "Poisson",
    "Prior",
    "Squared",
    "TruncatedNormal",
    "choice_loss",
    "cox_loss",
    "fit_penalised",
    "level_loss",
    "log_shares",
]
