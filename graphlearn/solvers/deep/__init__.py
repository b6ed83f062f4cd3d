"""What a smooth model leaves unexplained: a kernel in a learned metric, and boosted trees."""

from graphlearn.solvers.deep._blend import DeepBlend, fit_deep
from graphlearn.solvers.deep._boosting import BINS, COARSE_BINS
from graphlearn.solvers.deep._problem import DeepInputs, DeepProblem, hold_out
from graphlearn.solvers.deep._signs import neighbours_agree, quick_trees_help

__all__ = [
    "BINS",
    "COARSE_BINS",
    "DeepBlend",
    "DeepInputs",
    "DeepProblem",
    "fit_deep",
    "hold_out",
    "neighbours_agree",
    "quick_trees_help",
]
