"""Sums of hinge losses under a norm penalty: the problem of `AdditiveSVC`."""

from graphlearn.additive.svm.solver._problem import Examples, HingeProblem
from graphlearn.additive.svm.solver._solve import solve_hinges

__all__ = ["Examples", "HingeProblem", "solve_hinges"]
