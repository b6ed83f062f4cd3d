"""The compiled steps of the batch and online margin solvers, which share `record_slack`."""

from typing import NamedTuple

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled


@compiled
def record_slack(gains: Array, rates: Array, count: int, cap: float) -> float:
    """The least τ ≥ 0 for which Σ rates·(gains − τ)₊ ≤ cap, over the first ``count`` entries.

    Newton's method on a convex, piecewise linear function ends exactly, in a few steps.
    """
    slack = 0.0
    previous = -1
    while True:
        total, slope, active = 0.0, 0.0, 0
        for j in range(count):
            on = gains[j] > slack
            total += on * gains[j] * rates[j]
            slope += on * rates[j]
            active += on
        if active == previous or active == 0 or total - slack * slope <= cap:
            return slack
        slack, previous = (total - cap) / slope, active


class Storage(NamedTuple):
    """Relation e owns ``state[at[e]:at[e + 1]]``: W_e, or K_e α_e if ``gram_at[e]`` is not -1."""

    features: Array
    factor_at: Array
    bounds: Array
    state: Array
    at: Array
    grams: Array
    gram_at: Array
    scratch: Array


@compiled
def _visit(
    store: Storage,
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
def sweep_records(
    store: Storage,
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


@compiled
def take_steps(
    codes: Array,
    pairs: Array,
    scores: Array,
    weights: Array,
    slack: Array,
    first: int,
    last: int,
    steps: int,
    temperature: float,
    share: float,
) -> None:
    """Step through the records ``first`` to ``last``, adding each a to its cell of ``weights``.

    ``pairs[e]`` is (row, stride, row, offset), and relation e's cell for record i is
    ``codes[row, i] * stride + codes[row, i] + offset``. With ``steps`` below 0, ξ stays as it is.
    """
    count, u = len(slack), np.uint64
    cells, gains = np.empty(count, dtype=np.uint64), np.empty(count)
    rates = np.full(count, 1 / temperature)
    for i in range(first, last):
        for e in range(count):
            cell = codes[u(pairs[e, 0]), u(i)] * pairs[e, 1] + codes[u(pairs[e, 2]), u(i)]
            cells[e] = cell + pairs[e, 3]
            gains[e] = 1.0 - slack[e] - scores[cells[e]]
        floor = record_slack(gains, rates, count, 1.0)
        pace = 2 * max(temperature, 0.05) / np.sqrt(steps + i - first + 1.0) if steps >= 0 else 0.0
        for e in range(count):
            gains[e] = max(gains[e] - floor, 0.0) * rates[e]
            slack[e] = max(slack[e] + (gains[e] - share) * pace, 0.0)
        for e in range(count):
            weights[cells[e]] += gains[e]
