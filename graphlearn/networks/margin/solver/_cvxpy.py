"""The reference solver of the margin dual: cvxpy with Clarabel."""

import warnings
from contextlib import suppress

import numpy as np
import scipy.sparse

from graphlearn.core import Array
from graphlearn.networks.margin.solver._problem import MarginProblem, MarginSolution

_MAX_ENTRIES = 2e7


def _root(problem: MarginProblem, edge: int) -> Array:
    """F with K_e = FFᵀ; cvxpy rejects a Gram matrix that rounding has made indefinite."""
    blocks = problem.blocks(edge)
    if len(blocks) == 2 and problem.width(edge) <= len(blocks[0]):
        return np.einsum("ia,ib->iab", *blocks).reshape(len(blocks[0]), -1)
    spectrum, basis = np.linalg.eigh(problem.gram(edge))
    real = spectrum > 1e-12 * spectrum[-1]
    return basis[:, real] * np.sqrt(spectrum[real])


def solve_with_cvxpy(problem: MarginProblem) -> MarginSolution:
    """Solve the dual (8) by an interior-point method."""
    import cvxpy as cp

    records, edges = problem.incidences
    counts = problem.observes.sum(axis=0)
    entries = sum(n * min(n, problem.width(edge)) for edge, n in enumerate(counts))
    if entries > _MAX_ENTRIES:
        raise ValueError(
            f"solver='cvxpy' would need {entries:,.0f} matrix entries, and the limit is "
            f"{_MAX_ENTRIES:,.0f}. Use solver='coordinate', which solves the same problem."
        )

    def summing(groups: Array) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))

    # α is sought in units of the tighter cap, which keeps the solver's tolerances meaningful.
    unit = min(problem.record_cap, problem.edge_cap)
    share = cp.Variable(len(edges), nonneg=True)
    members = [np.flatnonzero(edges == edge) for edge in range(len(counts))]
    roots = [_root(problem, edge) for edge in range(len(counts))]
    norm = problem.nugget * cp.sum_squares(share) + sum(
        cp.sum_squares(root.T @ share[own])
        for root, own in zip(roots, members, strict=True)
        if root.size
    )
    edge_caps = summing(edges) @ share <= problem.edge_cap / unit
    record_caps = summing(records) @ share <= problem.record_cap / unit
    programme = cp.Problem(cp.Minimize(unit * norm / 2 - cp.sum(share)), [edge_caps, record_caps])
    # Whatever cvxpy makes of its answer, the certificate below says how good it is.
    with suppress(cp.SolverError), warnings.catch_warnings(action="ignore"):
        programme.solve(solver=cp.CLARABEL)
    if share.value is None:
        raise ValueError(
            "solver='cvxpy' found no solution, as happens with features of very different sizes. "
            "Use scale_features=True, or solver='coordinate'."
        )
    alpha = unit * share.value.clip(0)
    alpha *= (problem.record_cap / np.bincount(records, alpha).clip(problem.record_cap))[records]
    scores = np.zeros(len(alpha))
    for root, own in zip(roots, members, strict=True):
        scores[own] = root @ (root.T @ alpha[own])
    edge_slack = np.atleast_1d(edge_caps.dual_value).clip(0)
    return problem.certify(alpha, scores, edge_slack, programme.solver_stats.num_iters)
