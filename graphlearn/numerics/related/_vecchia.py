"""The preconditioner: Vecchia's approximation, in which a record depends on a few earlier ones.

Each record's observed cells are regressed on those of its *parents*, and the residuals whitened.
That gives a sparse U with UᵀU near the inverse covariance. It only speeds the solve, whose answer
does not depend on it.

Each feature has its own parents, among the records that hold it. Otherwise one station's outage
would cut the ties between the other stations, for as long as it lasts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, blocks
from graphlearn.core.compiling import compiled
from graphlearn.numerics.related._kernels import Markov, RecordKernel

# Of a kernel that gives no parents, this much is taken as each record's own.
_OWN_SHARE = 0.3
# A family is factored in the cube of its cells, so wide records have fewer parents.
_FAMILY_CELLS, _LEAST_FAMILY = 56, 4
# The most numbers in U. Past that, records get fewer parents.
_MOST_ENTRIES = 2**29
_BLOCK_ROWS = 2**14


@dataclass
class Vecchia:
    """UᵀU.

    Attributes
    ----------
    family : (n, m, D)
        For each record and feature, the parents and last the record itself; -1 for none or a gap.
    weights : (n, D, m × D)
        The record's rows of U.
    """

    family: Array
    weights: Array

    @classmethod
    def of(
        cls, kernels: Sequence[RecordKernel], own: Array, shared: Array, observed: Array
    ) -> "Vecchia":
        n, width = observed.shape
        is_chain = np.array([isinstance(kernel, Markov) for kernel in kernels], bool)
        chains = [kernel for kernel in kernels if isinstance(kernel, Markov)]
        own, shared = own + _OWN_SHARE * shared[~is_chain].sum(axis=0), shared[is_chain]
        size = min(max(_FAMILY_CELLS // width, _LEAST_FAMILY), _MOST_ENTRIES // (n * width**2))
        parents = _parents(chains, shared / own.diagonal(), observed)[: max(size - 1, 0)]
        itself = np.where(observed, np.arange(n)[:, None], -1)
        family = np.stack([*parents, itself], axis=1, dtype=np.int32)
        weights = np.zeros((n, width, family.shape[1] * width), np.float32)
        series, position = np.zeros((2, n, len(chains)))
        for k, chain in enumerate(chains):
            series[:, k], position[:, k] = chain.series, chain.position
        by_cells = shared.transpose(1, 2, 0).copy()
        for rows in blocks(n, _BLOCK_ROWS):
            _factor(family[rows], series, position, own, by_cells, weights[rows])
        return cls(family, weights)

    def __call__(self, values: Array) -> Array:
        return np.asarray(_apply(self.family, self.weights, values))


def _parents(chains: list[Markov], strengths: Array, observed: Array) -> list[Array]:
    """Each ``(n, D)``, the best first: a step back along each order, and two along the strongest.

    The record that is a step back along two orders cancels what the other two have in common.
    """
    orders: dict[bytes, tuple[float, Markov]] = {}
    for chain, strength in zip(chains, strengths, strict=True):
        total = orders.get(key := chain.previous.tobytes(), (0.0,))[0]
        orders[key] = total + float(np.trace(strength) * chain.decay.mean()), chain
    ranked = sorted(orders.values(), key=lambda each: -each[0])[:4]
    if not (best := [_last_holders(chain, observed) for _, chain in ranked]):
        return []
    first, second, each = best[0], best[min(1, len(best) - 1)], np.arange(observed.shape[1])
    parents = np.array(
        [first, second, first[second, each], first[first, each], *best[2:], second[second, each]]
    )
    for at in range(1, len(parents)):
        parents[at, (parents[at] == parents[:at]).any(axis=0)] = -1
    return [parent[:-1] for parent in parents if (parent >= 0).any()]


def _last_holders(chain: Markov, observed: Array) -> Array:
    """``(n + 1, D)``: the last earlier record of the series that holds a feature, or -1.

    The last row is all -1, so that a step back from no record leads to none.
    """
    order, holders = chain.order, np.full((len(observed) + 1, observed.shape[1]), -1, np.int32)
    places = np.where(observed[order], np.arange(len(order))[:, None], -1)
    places = np.maximum.accumulate(places[:-1], axis=0)
    in_series = chain.series[order[places]] == chain.series[order[1:], None]
    holders[order[1:]] = np.where(in_series & (places >= 0), order[places], -1)
    return holders


@compiled
def _factor(
    family: Array, series: Array, position: Array, own: Array, shared: Array, weights: Array
) -> None:
    """Each record's rows of the inverse Cholesky factor of its family's cells."""
    members, width, chains = family.shape[1], len(own), series.shape[1]
    size = members * width
    # A cell has a column in U, a feature, and a place among the family's distinct records.
    cells, records = np.empty((size, 3), np.int64), np.empty(size, np.int64)
    between, lower, row = np.empty((size, size, chains)), np.empty((size, size)), np.empty(size)
    for i in range(len(family)):
        count, distinct = 0, 0
        for column in range(size):
            records[distinct] = family[i, column // width, column % width]
            if records[distinct] < 0:
                continue
            for place in range(distinct + 1):
                if records[place] == records[distinct]:
                    cells[count, 0], cells[count, 1] = column, column % width
                    cells[count, 2] = place
                    break
            distinct += cells[count, 2] == distinct
            count += 1
        for a in range(distinct):
            for b in range(a + 1):
                for k in range(chains):
                    apart = abs(position[records[a], k] - position[records[b], k])
                    is_tied = series[records[a], k] == series[records[b], k]
                    between[a, b, k] = between[b, a, k] = np.exp(-apart) if is_tied else 0.0
        for p in range(count):
            d, a = cells[p, 1], cells[p, 2]
            for q in range(p + 1):
                e, b = cells[q, 1], cells[q, 2]
                total = own[d, e] if a == b else 0.0
                for k in range(chains):
                    total += between[a, b, k] * shared[d, e, k]
                for r in range(q):
                    total -= lower[p, r] * lower[q, r]
                lower[p, q] = total / lower[q, q] if q < p else np.sqrt(max(total, 1e-12))
            if cells[p, 0] >= size - width:
                row[:p], row[p] = 0.0, 1.0
                for q in range(p, -1, -1):
                    value = row[q] / lower[q, q]
                    for r in range(q):
                        row[r] -= value * lower[q, r]
                    weights[i, d, cells[q, 0]] = value


@compiled
def _apply(family: Array, weights: Array, values: Array) -> Array:
    """An absent member has the weight 0, so it does not matter that -1 is the last record."""
    members, width = family.shape[1], values.shape[1]
    products = np.zeros_like(values)
    given, back = np.empty(members * width), np.empty(members * width)
    for i in range(len(family)):
        for a in range(members):
            for d in range(width):
                given[a * width + d], back[a * width + d] = values[family[i, a, d], d], 0.0
        for d in range(width):
            row, residual = weights[i, d], 0.0
            for e in range(len(row)):
                residual += row[e] * given[e]
            for e in range(len(row)):
                back[e] += row[e] * residual
        for a in range(members):
            for d in range(width):
                products[family[i, a, d], d] += back[a * width + d]
    return products
