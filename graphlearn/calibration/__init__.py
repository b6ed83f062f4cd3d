"""Held-out scores to probabilities and intervals."""

from graphlearn.calibration._blend import FEW_LEVELS, Blend, Gates
from graphlearn.calibration._intervals import Intervals, ScaleModel, by_weight
from graphlearn.calibration._members import Clues, MemberOdds, MemberTies
from graphlearn.calibration._mixing import fit_mixing
from graphlearn.calibration._probit import probit_inflation
from graphlearn.calibration._support import Support, stops_of
from graphlearn.calibration._temperature import HitRate, fit_temperature

__all__ = [
    "FEW_LEVELS",
    "Blend",
    "Clues",
    "Gates",
    "HitRate",
    "Intervals",
    "MemberOdds",
    "MemberTies",
    "ScaleModel",
    "Support",
    "by_weight",
    "fit_mixing",
    "fit_temperature",
    "probit_inflation",
    "stops_of",
]
