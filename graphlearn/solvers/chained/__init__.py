"""Multiple imputation by chained equations: each variable is drawn given all the others."""

from graphlearn.solvers.chained._chain import Chain
from graphlearn.solvers.chained._forest import TREES, grow_trees, leaves_of
from graphlearn.solvers.chained._variables import Variable

__all__ = ["TREES", "Chain", "Variable", "grow_trees", "leaves_of"]
