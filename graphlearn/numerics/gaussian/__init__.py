"""Gaussians over blocks of features: conditioning on some, and fitting through gaps."""

from graphlearn.numerics.gaussian._blocks import BlockGaussian, patterns_of
from graphlearn.numerics.gaussian._em import Moments, Structure, expected_moments
from graphlearn.numerics.gaussian._left_out import LeftOut
from graphlearn.numerics.gaussian._small_gaps import FEW_GAPS, condition

__all__ = [
    "FEW_GAPS",
    "BlockGaussian",
    "LeftOut",
    "Moments",
    "Structure",
    "condition",
    "expected_moments",
    "patterns_of",
]
