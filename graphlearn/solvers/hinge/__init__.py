"""Sums of hinge losses under a norm penalty: the problem of `AdditiveSVC`."""

from graphlearn.solvers.hinge._problem import Examples, HingeProblem
from graphlearn.solvers.hinge._solve import solve_hinges

__all__ = ["Examples", "HingeProblem", "solve_hinges"]
