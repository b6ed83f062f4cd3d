"""Ridge regression on the product of two kernels, with penalties learned from the evidence.

The score of objects a and b with features φ and ψ is

    φ(a)ᵀ W ψ(b) + p(a)ᵀ ψ(b) + φ(a)ᵀ q(b) + βᵀ x,

where p and q are the objects' own slopes, and x is whatever else the record holds. The first
feature of each side is a constant, so the main effects are among these.

The products are never formed: a step of conjugate gradients is two
matrix products and a pass over the pairs. Each side's features are uncorrelated, so the diagonal
of the Hessian is a good preconditioner, and on a complete matrix nearly an exact one.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphlearn.core import Array, cached_property, stored

# The penalties start here, in units of the noise, and one update moves them by at most this factor.
_FIRST_PENALTY, _LONGEST_MOVE = 3.0, 8.0
_PENALTY_LIMITS = (1e-4, 1e7)
# Conjugate gradients stop when the preconditioned residual has fallen to this share of the data's.
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Basis:
    """The features of one side's objects.

    Attributes
    ----------
    features : (objects, width)
        The first is 1.
    groups : (width,) of int
        The kernel that each feature comes from, counted from 0 for the constant.
    leading : int
        How many of the first features the other side's objects have slopes on.
    """

    features: Array
    groups: Array
    leading: int

    @cached_property
    def head(self) -> Array:
        return np.ascontiguousarray(self.features[:, : self.leading])


class PairInputs(NamedTuple):
    """Each record's ``objects``, ``(2, n)``, and its other features, ``(n, width)``."""

    objects: Array
    context: Array


@stored("product-weights")
@dataclass
class ProductWeights:
    """W, p, q and β.

    Attributes
    ----------
    shared : (first's width, second's width)
    first : (first's objects, second's leading features)
    second : (second's objects, first's leading features)
    context : (context's width,)
    """

    shared: Array
    first: Array
    second: Array
    context: Array

    def embed(self, features: list[Array], known: list[Array]) -> list[Array]:
        """Points of both sides' objects, whose dot products are the scores.

        ``known`` is each object's row of the own slopes.
        """
        left = features[0] @ self.shared
        left[:, : self.first.shape[1]] += self.first[known[0]]
        return [
            np.hstack([left, features[0][:, : self.second.shape[1]]]),
            np.hstack([features[1], self.second[known[1]]]),
        ]


def with_mean(table: Array, counts: Array) -> Array:
    """A row for each object, in which those without pairs, and the last, get the pairs' mean."""
    idle = np.append(counts[:-1] == 0, True)
    return np.where(idle[:, None], counts @ table / counts.sum(), table)


class ProductRidge:
    """The weights, as one vector, and a penalty for each block of them.

    A block joins a group of features, or the objects themselves, of one side with one of the
    other. Each solve starts from the one before it. The second side should be the narrower.
    """

    def __init__(self, first: Basis, second: Basis, context: int, rng: np.random.Generator) -> None:
        self.bases = first, second
        own = max(first.groups.max(), second.groups.max()) + 1
        rows = [
            first.groups,
            np.full(len(first.features), own),
            np.zeros(len(second.features), int),
        ]
        columns = [second.groups, second.groups[: second.leading], first.groups[: first.leading]]
        blocks = [np.add.outer(r * (own + 1), c) for r, c in zip(rows, columns, strict=True)]
        blocks[2] += (own + 1) ** 2
        blocks.append(np.full(context, 2 * (own + 1) ** 2))
        self._shapes = [block.shape for block in blocks]
        self._blocks = np.unique(np.concatenate(blocks, axis=None), return_inverse=True)[1]
        self.penalties = np.full(self._blocks.max() + 1, _FIRST_PENALTY)
        self.vector = np.zeros(len(self._blocks))
        self._signs = rng.choice([-1.0, 1.0], len(self.vector))
        self._probed = np.zeros(len(self.vector))

    def weights(self, counts: list[Array]) -> ProductWeights:
        """The weights, given how many pairs each object of each side has."""
        found = self._split(self.vector.copy())
        return replace(
            found,
            first=with_mean(found.first, counts[0]),
            second=with_mean(found.second, counts[1]),
        )

    def _split(self, vector: Array) -> ProductWeights:
        parts = np.split(vector, np.cumsum([np.prod(shape) for shape in self._shapes[:-1]]))
        return ProductWeights(*map(np.reshape, parts, self._shapes))

    def scores(self, pairs: PairInputs, vector: Array | None = None) -> Array:
        from graphlearn.solvers.pairs._loops import dots

        weights, (first, second) = (
            self._split(self.vector if vector is None else vector),
            self.bases,
        )
        left = first.features @ weights.shared
        left[:, : second.leading] += weights.first
        a, b = pairs.objects
        scores = dots(a, b, left, second.features) + pairs.context @ weights.context
        return np.asarray(scores + dots(a, b, first.head, weights.second))

    def _gradient(self, pairs: PairInputs, values: Array, power: int = 1) -> Array:
        """Σ values × (each weight's feature) ** power."""
        from graphlearn.solvers.pairs._loops import sums

        first, second = self.bases
        wide, head, narrow, context = (
            part if power == 1 else part**power
            for part in (first.features, first.head, second.features, pairs.context)
        )
        a, b = pairs.objects
        by_first = sums(a, b, values, narrow, len(wide))
        by_second = sums(b, a, values, head, len(narrow))
        return np.concatenate(
            [wide.T @ by_first, by_first[:, : second.leading], by_second, values @ context],
            axis=None,
        )

    def _conjugate_gradients(
        self,
        pairs: PairInputs,
        weight: Array,
        diagonal: Array,
        values: Array,
        start: Array,
        steps: int,
    ) -> Array:
        penalty = self.penalties[self._blocks]
        # A weight that no pair bears on is zero, whatever the last solve made of it.
        solution, inverse = start * (diagonal > 0), 1 / (diagonal + penalty)
        residual = self._gradient(pairs, weight * (values - self.scores(pairs, solution)))
        residual -= penalty * solution
        direction = residual * inverse
        size, enough = residual @ direction, _TOLERANCE**2 * (weight @ values**2)
        for _ in range(steps):
            if size <= enough:
                break
            curved = self._gradient(pairs, weight * self.scores(pairs, direction))
            curved += penalty * direction
            length = size / (direction @ curved)
            solution += length * direction
            residual -= length * curved
            size, before = residual @ (residual * inverse), size
            direction = residual * inverse + size / before * direction
        return solution

    def solve(self, pairs: PairInputs, response: Array, weight: Array, steps: int) -> None:
        """Minimise Σ weight × (response − score)² + Σ penalty × weights²."""
        diagonal = self._gradient(pairs, weight, 2)
        self.vector = self._conjugate_gradients(
            pairs, weight, diagonal, response, self.vector, steps
        )

    def tune(
        self, pairs: PairInputs, response: Array, weight: Array, steps: int, noise: float | None
    ) -> None:
        """Solve, and take one of MacKay's updates of the penalties. ``noise`` may be unknown.

        A block's degrees of freedom are the trace of its part of (H + penalties)⁻¹H, which
        Hutchinson's estimator gets from one more solve.
        """
        diagonal = self._gradient(pairs, weight, 2)
        scale = np.sqrt(diagonal + _FIRST_PENALTY)
        probe = self.scores(pairs, self._signs / scale)
        self.vector, self._probed = (
            self._conjugate_gradients(pairs, weight, diagonal, values, start, steps)
            for values, start in [(response, self.vector), (probe, self._probed)]
        )
        # Were the features uncorrelated, this would be exact.
        most = np.bincount(self._blocks, diagonal / (diagonal + self.penalties[self._blocks]))
        freedom = np.bincount(self._blocks, self._signs * scale * self._probed).clip(
            most / 20, most
        )
        if noise is None:
            left = max(len(response) - freedom.sum(), len(response) / 20)
            noise = weight @ (response - self.scores(pairs)) ** 2 / left
        wanted = noise * freedom / (np.bincount(self._blocks, self.vector**2) + 1e-30)
        moved = wanted.clip(self.penalties / _LONGEST_MOVE, self.penalties * _LONGEST_MOVE)
        self.penalties = moved.clip(*_PENALTY_LIMITS)
