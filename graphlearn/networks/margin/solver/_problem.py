"""The max-margin network's problem: (6) and (8) of Szedmak, Ni and Gunn, with a nugget ε.

    primal  min ½Σ‖W_e‖² + C_R Σξ_e + C_I Σξ_i + Σζ_ie²/(2ε)
            s.t. ⟨W_e, Φ_ie⟩ ≥ 1 − ξ_e − ξ_i − ζ_ie,  ξ ≥ 0
    dual    max Σα − ½Σ_e α_eᵀ(K_e + εI)α_e
            s.t. α ≥ 0,  Σ_i α_ie ≤ C_R (edge cap),  Σ_e α_ie ≤ C_I (record cap)

There is one α for each *incidence*: a record together with a relation that it observes.

The certificate bounds the optimum from both sides: α, scaled down to respect the edge caps, gives a
dual value, and W with the least feasible record slacks gives a primal one.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, cached_property


@dataclass
class MarginProblem:
    """Features ``(n, D)``; each relation's ``factors`` as slices of them; who ``observes`` what."""

    features: Array
    factors: list[list[slice]]
    observes: Array
    edge_cap: float
    record_cap: float
    nugget: float

    @cached_property
    def incidences(self) -> tuple[Array, Array]:
        """The record and the relation of each α, in order of record."""
        records, edges = np.nonzero(self.observes)
        return np.ascontiguousarray(records), np.ascontiguousarray(edges)

    @cached_property
    def diagonal(self) -> Array:
        """K_e(i, i) for each α."""
        lengths: dict[tuple[int, int], Array] = {}
        products = np.ones(self.observes.shape[::-1])
        for product, factors in zip(products, self.factors, strict=True):
            for part in factors:
                if (key := (part.start, part.stop)) not in lengths:
                    block = self.features[:, part]
                    lengths[key] = np.einsum("ij,ij->i", block, block)
                product *= lengths[key]
        return products.T[self.observes]

    def blocks(self, edge: int) -> list[Array]:
        """The features of a relation's classes, in the records that observe it."""
        return [self.features[self.observes[:, edge], part] for part in self.factors[edge]]

    def width(self, edge: int) -> float:
        return float(np.prod([float(part.stop - part.start) for part in self.factors[edge]]))

    def gram(self, edge: int) -> Array:
        """K_e by (10): the element-wise product of its classes' Gram matrices."""
        first, *others = self.blocks(edge)
        gram = first @ first.T
        for block in others:
            gram *= block @ block.T
        return gram

    def certify(
        self, alpha: Array, scores: Array, edge_slack: Array, steps: int
    ) -> "MarginSolution":
        """Bound the optimum from any α ≥ 0 within the record caps, its Ψ, and any ξ_e ≥ 0."""
        records, edges = self.incidences
        count = len(self.factors)
        margins = scores + self.nugget * alpha
        norms = np.bincount(edges, alpha * margins, count)
        sums = np.bincount(edges, alpha, count)
        shrink = self.edge_cap / np.maximum(sums, self.edge_cap)
        starts = np.flatnonzero(np.diff(records, prepend=-1))
        record_slack = np.maximum.reduceat(1 - edge_slack[edges] - margins, starts).clip(0)
        primal = (
            norms.sum() / 2
            + self.edge_cap * edge_slack.sum()
            + self.record_cap * record_slack.sum()
        )
        dual = shrink @ sums - shrink**2 @ norms / 2
        gap = max(primal - dual, 0.0) / primal
        return MarginSolution(alpha * shrink[edges], float(primal), float(gap), steps)


@dataclass
class MarginSolution:
    """A feasible α, a primal value, and the relative gap between them."""

    alpha: Array
    objective: float
    gap: float
    steps: int
