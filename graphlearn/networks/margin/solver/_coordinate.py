"""Block coordinate ascent on the margin dual.

A step maximises over one record's α exactly, under its record cap. The edge caps couple all the
records, so they enter through an augmented Lagrangian, whose multipliers are the edge slacks ξ_e.
A narrow relation keeps W_e; one with more features than records keeps K_e and K_e α_e instead.
"""

import numpy as np

from graphlearn.core import Array, shuffled_in_runs, track
from graphlearn.networks.margin.solver._problem import MarginProblem, MarginSolution
from graphlearn.networks.margin.solver._steps import Storage, sweep_records

MAX_GRAM_ENTRIES = 1e8
# The operations in one compiled call, between which Ctrl-C is heard.
_CALL_WORK = 2e8


def uses_gram(problem: MarginProblem) -> Array:
    """Which relations run on their Gram matrix: the widest of those where it is cheaper."""
    counts = problem.observes.sum(axis=0).astype(float)
    widths = np.array([problem.width(edge) for edge in range(len(counts))])
    chosen, entries = np.zeros(len(counts), dtype=bool), 0.0
    for edge in np.argsort(-widths, kind="stable"):
        if counts[edge] < widths[edge] and entries + counts[edge] ** 2 <= MAX_GRAM_ENTRIES:
            chosen[edge], entries = True, entries + counts[edge] ** 2
    return chosen


def _storage(problem: MarginProblem) -> Storage:
    counts, on_gram = problem.observes.sum(axis=0), uses_gram(problem)
    sizes = [n if on_gram[e] else int(problem.width(e)) for e, n in enumerate(counts)]
    gram_at = np.append(0, np.cumsum(on_gram * counts**2))
    grams = np.empty(gram_at[-1])
    for edge in np.flatnonzero(on_gram).tolist():
        grams[gram_at[edge] : gram_at[edge + 1]] = problem.gram(edge).ravel()
    # The widest factor goes last, into the inner loop.
    parts = [p for f in problem.factors for p in sorted(f, key=lambda p: p.stop - p.start)]
    return Storage(
        np.ascontiguousarray(problem.features),
        np.append(0, np.cumsum([len(factors) for factors in problem.factors])),
        np.array([[part.start, part.stop] for part in parts], dtype=np.int64),
        np.zeros(sum(sizes)),
        np.append(0, np.cumsum(sizes)),
        grams,
        np.where(on_gram, gram_at[:-1], -1),
        np.empty(max(sizes) + 1),
    )


def solve_by_coordinates(
    problem: MarginProblem, tol: float, max_sweeps: int | None, rng: np.random.Generator
) -> MarginSolution:
    """Sweep until the relative duality gap is at most ``tol``.

    With no ``max_sweeps``, a small problem may take many more sweeps than a large one.
    """
    store, (records, edges) = _storage(problem), problem.incidences
    n, count = problem.observes.shape
    starts = np.searchsorted(records, np.arange(n + 1))
    places = edges
    if (store.gram_at >= 0).any():
        places = (np.cumsum(problem.observes, axis=0) - 1)[problem.observes]
    rho = 0.1 * (float(problem.diagonal.mean()) + problem.nugget) or 1.0
    inverse_curvature = 1 / (problem.diagonal + problem.nugget + rho)
    alpha, scores = np.zeros(len(edges)), np.zeros(len(edges))
    sums, edge_slack = np.zeros(count), np.zeros(count)
    work = float((np.diff(store.at) + 50) @ problem.observes.sum(axis=0))
    max_sweeps = max_sweeps or int(np.clip(3e10 / work, 300, 300_000))
    stride = max(1, int(n * _CALL_WORK / work))

    def run(order: Array, step: bool) -> None:
        for start in range(0, n, stride):
            sweep_records(
                store,
                order[start : start + stride],
                starts,
                edges,
                places,
                alpha,
                inverse_curvature,
                sums,
                edge_slack,
                rho,
                problem.edge_cap,
                problem.record_cap,
                problem.nugget,
                scores,
                step,
            )

    next_check = min(8, max_sweeps)
    for sweep in track(range(1, max_sweeps + 1), "Solving the margin dual"):
        run(shuffled_in_runs(n, 1 if n < 4096 else 16, rng), True)
        np.maximum(edge_slack + rho * (sums - problem.edge_cap), 0.0, out=edge_slack)
        if sweep == next_check:
            run(np.arange(n), False)
            solution = problem.certify(alpha, scores, edge_slack, sweep)
            if solution.gap <= tol:
                break
            next_check = min(sweep + max(3, sweep // 10), max_sweeps)
    return solution
