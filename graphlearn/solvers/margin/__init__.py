"""The maximum-margin problem of the networks, solved exactly or one record at a time."""

from graphlearn.solvers.margin._coordinate import solve_by_coordinates, uses_gram
from graphlearn.solvers.margin._cvxpy import solve_with_cvxpy
from graphlearn.solvers.margin._online import (
    UNOBSERVED,
    Rates,
    score_by_level,
    step_weights,
    sum_by_level,
)
from graphlearn.solvers.margin._problem import MarginProblem, MarginSolution
from graphlearn.solvers.margin._steps import take_steps
from graphlearn.solvers.margin._votes import weigh_votes

__all__ = [
    "UNOBSERVED",
    "MarginProblem",
    "MarginSolution",
    "Rates",
    "score_by_level",
    "solve_by_coordinates",
    "solve_with_cvxpy",
    "step_weights",
    "sum_by_level",
    "take_steps",
    "uses_gram",
    "weigh_votes",
]
