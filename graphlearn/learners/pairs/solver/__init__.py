"""A target of pairs of objects that repeat: the product kernel, factors and profiles."""

from graphlearn.learners.pairs.solver._products import Basis, PairInputs
from graphlearn.learners.pairs.solver._stages import STAGES, Pairs, PairSolver, Stages

__all__ = ["STAGES", "Basis", "PairInputs", "PairSolver", "Pairs", "Stages"]
