"""Block coordinate ascent on the margin dual.

A step maximises over one record's α exactly, under its record cap. The edge caps couple all the
records, so they enter through an augmented Lagrangian, whose multipliers are the edge slacks ξ_e.
A narrow relation keeps W_e; one with more features than records keeps K_e and K_e α_e instead.
"""

from typing import NamedTuple

import numpy as np

from graphlearn.core import Array, shuffled_in_runs, track
from graphlearn.core.compiling import compiled
from graphlearn.solvers.margin._problem import MarginProblem, MarginSolution
from graphlearn.solvers.margin._simplex import record_slack

MAX_GRAM_ENTRIES = 1e8
# The operations in one compiled call, between which Ctrl-C is heard.
_CALL_WORK = 2e8


class _Storage(NamedTuple):
    """Relation e owns ``state[at[e]:at[e + 1]]``: W_e, or K_e α_e if ``gram_at[e]`` is not -1."""

    features: Array
    factor_at: Array
    bounds: Array
    state: Array
    at: Array
    grams: Array
    gram_at: Array
    scratch: Array


def uses_gram(problem: MarginProblem) -> Array:
    """Which relations run on their Gram matrix: the widest of those where it is cheaper."""
    counts = problem.observes.sum(axis=0).astype(float)
    widths = np.array([problem.width(edge) for edge in range(len(counts))])
    chosen, entries = np.zeros(len(counts), dtype=bool), 0.0
    for edge in np.argsort(-widths, kind="stable"):
        if counts[edge] < widths[edge] and entries + counts[edge] ** 2 <= MAX_GRAM_ENTRIES:
            chosen[edge], entries = True, entries + counts[edge] ** 2
    return chosen


def _storage(problem: MarginProblem) -> _Storage:
    counts, on_gram = problem.observes.sum(axis=0), uses_gram(problem)
    sizes = [n if on_gram[e] else int(problem.width(e)) for e, n in enumerate(counts)]
    gram_at = np.append(0, np.cumsum(on_gram * counts**2))
    grams = np.empty(gram_at[-1])
    for edge in np.flatnonzero(on_gram).tolist():
        grams[gram_at[edge] : gram_at[edge + 1]] = problem.gram(edge).ravel()
    # The widest factor goes last, into the inner loop.
    parts = [p for f in problem.factors for p in sorted(f, key=lambda p: p.stop - p.start)]
    return _Storage(
        np.ascontiguousarray(problem.features),
        np.append(0, np.cumsum([len(factors) for factors in problem.factors])),
        np.array([[part.start, part.stop] for part in parts], dtype=np.int64),
        np.zeros(sum(sizes)),
        np.append(0, np.cumsum(sizes)),
        grams,
        np.where(on_gram, gram_at[:-1], -1),
        np.empty(max(sizes) + 1),
    )


@compiled
def _visit(
    store: _Storage,
    record: int,
    first: int,
    count: int,
    edges: Array,
    places: Array,
    values: Array,
    write: bool | np.bool_,
) -> None:
    """Read a record's Ψ into ``values``, or ``write`` those changes of its α into the state."""
    features, factor_at, bounds, state, at, grams, gram_at, left = store
    # Unsigned indices spare the test for negative ones, which would keep loops scalar.
    u = np.uint64
    for j in range(count):
        edge, change = edges[first + j], values[j]
        if write and change == 0.0:
            continue
        base = at[edge]
        if gram_at[edge] >= 0:
            size = at[edge + 1] - base
            if write:
                row = gram_at[edge] + places[first + j] * size
                for b in range(size):
                    state[u(base + b)] += change * grams[u(row + b)]
            else:
                values[j] = state[base + places[first + j]]
            continue
        last = factor_at[edge + 1] - 1
        # An edge reads its first factor in place; a hyperedge writes out all but its last.
        is_edge, near = factor_at[edge] == last - 1, bounds[last - 1, 0]
        left[0], height = 1.0, bounds[last - 1, 1] - near if is_edge else 1
        for factor in range(last if is_edge else factor_at[edge], last):
            start, width = bounds[factor, 0], bounds[factor, 1] - bounds[factor, 0]
            for a in range(height - 1, -1, -1):
                outer = left[a]
                for b in range(width):
                    left[u(a * width + b)] = outer * features[u(record), u(start + b)]
            height *= width
        start, width = bounds[last, 0], bounds[last, 1] - bounds[last, 0]
        score = 0.0
        for a in range(height):
            row = base + a * width
            outer = features[u(record), u(near + a)] if is_edge else left[u(a)]
            if write:
                outer *= change
                for b in range(width):
                    state[u(row + b)] += outer * features[u(record), u(start + b)]
            else:
                inner = 0.0
                for b in range(width):
                    inner += state[u(row + b)] * features[u(record), u(start + b)]
                score += outer * inner
        if not write:
            values[j] = score


@compiled
def _sweep(
    store: _Storage,
    order: Array,
    starts: Array,
    edges: Array,
    places: Array,
    alpha: Array,
    inverse_curvature: Array,
    sums: Array,
    edge_slack: Array,
    rho: float,
    edge_cap: float,
    record_cap: float,
    nugget: float,
    scores: Array,
    step: bool,
) -> None:
    """Take a ``step`` on each record in ``order``, or only compute its ``scores``."""
    values, gains, rates = np.empty(len(sums)), np.empty(len(sums)), np.empty(len(sums))
    for record in order:
        first, count = starts[record], starts[record + 1] - starts[record]
        # A literal False would make numba compile the visit twice.
        _visit(store, record, first, count, edges, places, values, np.bool_(False))
        if not step:
            for j in range(count):
                scores[first + j] = values[j]
            continue
        for j in range(count):
            k = first + j
            price = max(edge_slack[edges[k]] + rho * (sums[edges[k]] - edge_cap), 0.0)
            rates[j] = inverse_curvature[k]
            gains[j] = 1.0 - values[j] - nugget * alpha[k] - price + alpha[k] / rates[j]
        slack = record_slack(gains, rates, count, record_cap)
        for j in range(count):
            k = first + j
            values[j] = max(gains[j] - slack, 0.0) * rates[j] - alpha[k]
            alpha[k] += values[j]
            sums[edges[k]] += values[j]
        _visit(store, record, first, count, edges, places, values, step)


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
            _sweep(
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
