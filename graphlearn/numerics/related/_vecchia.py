"""The preconditioner: Vecchia's approximation, in which a record depends on a few earlier ones.

Each record's observed cells are regressed on those of its *parents*, and the residuals whitened.
That gives a sparse U with UᵀU near the inverse covariance. It only speeds the solve, whose answer
does not depend on it.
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
    family : (n, m)
        Each record's parents, or -1, and last itself.
    weights : (n, D, m × D)
        Its rows of U.
    """

    family: Array
    weights: Array

    @classmethod
    def of(
        cls, kernels: Sequence[RecordKernel], own: Array, shared: Array, observed: Array
    ) -> "Vecchia":
        (n, width), is_chain = (
            observed.shape,
            np.array([isinstance(k, Markov) for k in kernels], bool),
        )
        chains = [kernel for kernel in kernels if isinstance(kernel, Markov)]
        own, shared = own + _OWN_SHARE * shared[~is_chain].sum(axis=0), shared[is_chain]
        size = min(max(_FAMILY_CELLS // width, _LEAST_FAMILY), _MOST_ENTRIES // (n * width**2))
        parents = _parents(chains, shared / own.diagonal())[: max(size - 1, 0)]
        family = np.column_stack([*parents, np.arange(n)])
        weights = np.zeros((n, width, family.shape[1] * width), np.float32)
        for rows in blocks(n, _BLOCK_ROWS):
            pairs = family[rows, :, None], family[rows, None, :]
            between = np.zeros((*pairs[0].shape[:2], family.shape[1], len(chains)))
            for k, chain in enumerate(chains):
                between[..., k] = chain.between(*pairs)
            _factor(family[rows], between, own, shared, observed, weights[rows])
        return cls(family, weights)

    def __call__(self, values: Array) -> Array:
        return np.asarray(_apply(self.family, self.weights, values))


def _parents(chains: list[Markov], strengths: Array) -> Array:
    """``(parents, n)``, the best first: a step back along each order, and two along the strongest.

    The record that is a step back along two orders cancels what the other two have in common.
    """
    orders: dict[bytes, tuple[float, Array]] = {}
    for chain, strength in zip(chains, strengths, strict=True):
        total = orders.get(key := chain.previous.tobytes(), (0.0,))[0]
        orders[key] = total + float(np.trace(strength) * chain.decay.mean()), chain.previous
    best = [np.append(back, -1) for _, back in sorted(orders.values(), key=lambda each: -each[0])]
    if not best:
        return np.zeros(0, dtype=int)
    first, second = best[0], best[min(1, len(best) - 1)]
    parents = np.array([first, second, first[second], first[first], *best[2:4], second[second]])
    for at in range(1, len(parents)):
        parents[at, (parents[at] == parents[:at]).any(axis=0)] = -1
    return np.asarray(parents[(parents >= 0).any(axis=1), :-1])


@compiled
def _factor(
    family: Array, between: Array, own: Array, shared: Array, observed: Array, weights: Array
) -> None:
    """Each record's rows of the inverse Cholesky factor of its family's observed cells."""
    members, width = family.shape[1], len(own)
    size = members * width
    cells, lower = np.empty((size, 2), np.int64), np.empty((size, size))
    block, row = np.empty((members, members, width * width)), np.empty(size)
    flat = shared.reshape(len(shared), width * width)
    for i in range(len(family)):
        count = 0
        for a in range(members):
            for d in range(width if family[i, a] >= 0 else 0):
                cells[count, 0], cells[count, 1] = a, d
                count += observed[family[i, a], d]
            for b in range(a + 1):
                entries = block[a, b]
                entries[:] = 0.0
                for k in range(len(flat)):
                    for e in range(len(entries)):
                        entries[e] += between[i, a, b, k] * flat[k, e]
        for p in range(count):
            a, d = cells[p, 0], cells[p, 1]
            for q in range(p + 1):
                b, e = cells[q, 0], cells[q, 1]
                total = block[a, b, d * width + e] + (own[d, e] if a == b else 0.0)
                for r in range(q):
                    total -= lower[p, r] * lower[q, r]
                lower[p, q] = total / lower[q, q] if q < p else np.sqrt(max(total, 1e-12))
            if a == members - 1:
                row[:p], row[p] = 0.0, 1.0
                for q in range(p, -1, -1):
                    value = row[q] / lower[q, q]
                    for r in range(q):
                        row[r] -= value * lower[q, r]
                    weights[i, d, cells[q, 0] * width + cells[q, 1]] = value


@compiled
def _apply(family: Array, weights: Array, values: Array) -> Array:
    members, width = family.shape[1], values.shape[1]
    products, given, back = (
        np.zeros_like(values),
        np.empty(members * width),
        np.empty(members * width),
    )
    for i in range(len(family)):
        for a in range(members):
            for d in range(width):
                given[a * width + d], back[a * width + d] = values[family[i, a], d], 0.0
        for d in range(width):
            row, residual = weights[i, d], 0.0
            for e in range(len(row)):
                residual += row[e] * given[e]
            for e in range(len(row)):
                back[e] += row[e] * residual
        for a in range(members):
            for d in range(width):
                products[family[i, a], d] += back[a * width + d]
    return products
