"""A target of pairs of objects that repeat: the product kernel, factors and profiles."""

from graphlearn.solvers.pairs._affinities import Affinities
from graphlearn.solvers.pairs._products import Basis, PairInputs
from graphlearn.solvers.pairs._stages import STAGES, Pairs, PairSolver, Stages

__all__ = ["STAGES", "Affinities", "Basis", "PairInputs", "PairSolver", "Pairs", "Stages"]
