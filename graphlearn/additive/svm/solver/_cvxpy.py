"""The SVM as a quadratic programme for cvxpy, and its worst-case form: (18) to (21).

    min ½‖w‖² + Σ_j c_j ξ_j
    s.t. y_j(b + Σ_{t known} f_t(x_j)) − Σ_{t unknown} M_t ≥ 1 − ξ_j,  |f_t| ≤ M_t,  ξ ≥ 0

With nothing unknown this is the plain SVM, and the reference for the other solvers.
"""

import warnings
from dataclasses import replace

import numpy as np

from graphlearn.additive.svm.solver._problem import HingeProblem, HingeSolution
from graphlearn.core import Array, Remedy, waited


def solve_by_cvxpy(problem: HingeProblem, tol: float) -> HingeSolution:
    """An index of -1 marks a term as unknown; M_t is the largest |f_t| over its whole table."""
    import cvxpy as cp

    examples, held = problem.examples, problem.caps > 0
    signs, caps = problem.signs[held], problem.caps[held]
    coef, bias = cp.Variable(examples.width), cp.Variable()
    margins, constraints = [signs * bias], []
    bounds = {}
    for t, table in enumerate(examples.tables):
        if not table.size:
            continue
        # Values as variables of their own keep the constraints sparse.
        values, index = cp.Variable(len(table)), examples.index[held, t]
        constraints.append(values == table @ coef[examples.columns[t] : examples.columns[t + 1]])
        margins.append(cp.multiply(signs * (index >= 0), values[index.clip(0)]))
        if (index < 0).any():
            variation = cp.Variable()
            bounds[t] = values <= variation, -variation <= values
            constraints += bounds[t]
            margins.append(-1.0 * (index < 0) * variation)
    slack = cp.Variable(len(caps), nonneg=True)
    constraints.append(cp.sum(cp.vstack(margins), axis=0) >= 1 - slack)
    programme = cp.Problem(cp.Minimize(cp.sum_squares(coef) / 2 + caps @ slack), constraints)
    # Scores are only as exact as the root of the gap.
    gap = max(tol / 1e4, 1e-12)
    wanted = dict.fromkeys(["tol_gap_abs", "tol_gap_rel"], gap)
    # Clarabel calls a point inaccurate if it meets these and not those.
    enough = dict.fromkeys(["reduced_tol_gap_abs", "reduced_tol_gap_rel", "reduced_tol_feas"], tol)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            waited(programme.solve, cp.CLARABEL, **wanted, **enough)
    except cp.SolverError as error:
        raise _failure("an error") from error
    if programme.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise _failure(repr(programme.status))
    alpha: Array = np.zeros(len(held))
    alpha[held] = np.clip(constraints[-1].dual_value, 0, caps)
    multipliers = {t: above.dual_value - below.dual_value for t, (above, below) in bounds.items()}
    point = HingeSolution(coef.value, float(bias.value), alpha, np.nan)
    return replace(point, gap=_gap(problem, point, multipliers))


def _gap(problem: HingeProblem, point: HingeSolution, multipliers: dict[int, Array]) -> float:
    """The relative duality gap. On badly scaled features, cvxpy's own status says little of it.

    ``multipliers[t]`` is the dual u of |f_t| ≤ M_t, feasible if ‖u‖₁ ≤ Σ_{j: t unknown} α_j.
    """
    examples, signs = problem.examples, problem.signs
    alpha, margins, length = problem.balanced(point.alpha), signs * point.bias, 0.0
    parts = np.split(point.coef, examples.columns[1:-1])
    for t, (table, coef) in enumerate(zip(examples.tables, parts, strict=True)):
        index, values = examples.index[:, t], table @ coef
        known = index >= 0
        margins += np.where(known, signs * values[index], -np.abs(values).max())
        factors = np.bincount(index[known], (alpha * signs)[known], len(table))
        if t in multipliers and (size := np.abs(multipliers[t]).sum()):
            factors = factors - multipliers[t] * min(1.0, alpha[~known].sum() / size)
        length += np.square(factors @ table).sum()
    primal = point.coef @ point.coef / 2 + problem.caps @ np.maximum(1 - margins, 0)
    return float((primal - alpha.sum() + length / 2) / primal)


def _failure(status: str) -> ValueError:
    return ValueError(
        f"cvxpy stopped with {status}. "
        + Remedy("Use scale_features=True, or lower C.", "Try --method lssvc.")
    )
