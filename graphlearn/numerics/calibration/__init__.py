"""Blends, probabilities and intervals, fitted to the scores of validation rows."""

from graphlearn.numerics.calibration._blend import FEW_LEVELS, Blend, Gates
from graphlearn.numerics.calibration._intervals import Intervals, ScaleModel, by_weight
from graphlearn.numerics.calibration._members import Covariates, MemberCorrections, MemberOdds
from graphlearn.numerics.calibration._mixing import fit_mixing
from graphlearn.numerics.calibration._support import Support, stops_of
from graphlearn.numerics.calibration._temperature import (
    HitRate,
    fit_platt,
    fit_temperature,
    probit_inflation,
)

__all__ = [
    "FEW_LEVELS",
    "Blend",
    "Covariates",
    "Gates",
    "HitRate",
    "Intervals",
    "MemberCorrections",
    "MemberOdds",
    "ScaleModel",
    "Support",
    "by_weight",
    "fit_mixing",
    "fit_platt",
    "fit_temperature",
    "probit_inflation",
    "stops_of",
]
