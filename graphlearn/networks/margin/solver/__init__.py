"""The maximum-margin problem of the networks, solved exactly or one record at a time."""

from graphlearn.networks.margin.solver._coordinate import solve_by_coordinates, uses_gram
from graphlearn.networks.margin.solver._cvxpy import solve_with_cvxpy
from graphlearn.networks.margin.solver._online import (
    UNOBSERVED,
    Rates,
    score_by_level,
    step_weights,
    sum_by_level,
)
from graphlearn.networks.margin.solver._problem import MarginProblem, MarginSolution
from graphlearn.networks.margin.solver._steps import take_steps
from graphlearn.networks.margin.solver._votes import weigh_votes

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
