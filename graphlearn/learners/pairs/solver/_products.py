"""Kronecker ridge regression, with penalties that maximise the evidence (marginal likelihood).

The score of objects a and b with features φ and ψ is

    φ(a)ᵀ W ψ(b) + p(a)ᵀ ψ(b) + φ(a)ᵀ q(b) + βᵀ x,

where p and q are the objects' own slopes, and x is the record's covariates. The first feature of
each side is a constant, so the main effects are among these.

The products are never formed: a step of conjugate gradients is two matrix products and a pass over
the pairs. The features of a group are uncorrelated, so a weight's posterior precision is about
s × h + λ, where h is the Hessian's diagonal and λ the penalty. The *spare share* s is the residual
degrees of freedom over the number of distinct pairs:

    s = 1 − Σ s h / (s h + λ) / pairs.

That precision is the preconditioner, and it holds whether or not weights outnumber the pairs.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from graphlearn.core import Array, cached_property, pulse, stored
from graphlearn.learners.pairs.solver._loops import dots, sums
from graphlearn.learners.pairs.solver._penalties import Bands, Penalties

# The evidence cannot tell noise from a kernel's roughest features, and so may leave none. The noise
# is therefore at least this share of an unseen pair's squared error.
_LEAST_NOISE = 0.1
# The first penalties, in units of the noise: on the product of the two kernels, on the objects' own
# slopes, and on a further kernel. The evidence moves slowly, so it starts near Kronecker ridge.
_ON_KERNELS, _ON_SLOPES, _ON_FURTHER = 3.0, 30.0, 90.0
# Hutchinson's estimate is noisy, so a block keeps at least this share of the degrees of freedom
# that uncorrelated features would have.
_LEAST_FREEDOM = 0.05
# Newton's method finds the spare share from below in these steps.
_NEWTON_STEPS = 6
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
    is_banded : bool
        Whether features of like variance learn their relevance; see `Bands`.
    """

    features: Array
    groups: Array
    leading: int
    is_banded: bool = True

    @cached_property
    def head(self) -> Array:
        return np.ascontiguousarray(self.features[:, : self.leading])

    @property
    def bands(self) -> Bands:
        return Bands.of(self.groups, self.features.var(axis=0) * self.is_banded)


class PairInputs(NamedTuple):
    """Each record's ``objects``, ``(2, n)``, and its ``covariates``, ``(n, width)``."""

    objects: Array
    covariates: Array


class Problem(NamedTuple):
    """Weighted least squares. The records of one pair share a code in ``pair_codes``."""

    inputs: PairInputs
    response: Array
    weight: Array
    pair_codes: Array

    @property
    def distinct(self) -> int:
        return int(np.count_nonzero(np.bincount(self.pair_codes)))


@stored("product-weights", context="covariates")
@dataclass
class ProductWeights:
    """W, p, q and β.

    Attributes
    ----------
    shared : (first's width, second's width)
    first : (first's objects, second's leading features)
    second : (second's objects, first's leading features)
    covariates : (covariates,)
    """

    shared: Array
    first: Array
    second: Array
    covariates: Array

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
    """The weights, as one vector, and their penalties.

    Each solve starts from the one before it. The second side should be the narrower.

    Attributes
    ----------
    vector : (weights,)
    penalties : Penalties
    residual_share : float
        The residual degrees of freedom over the number of records, when it was last tuned.
    """

    def __init__(
        self, first: Basis, second: Basis, covariates: int, rng: np.random.Generator
    ) -> None:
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
        blocks.append(np.full(covariates, 2 * (own + 1) ** 2))
        self._shapes = [block.shape for block in blocks]
        codes = np.unique(np.concatenate(blocks, axis=None), return_inverse=True)[1]
        starts: list[Any] = [
            np.where(np.add.outer(first.groups > 1, second.groups > 1), _ON_FURTHER, _ON_KERNELS),
            *(np.where(groups > 0, _ON_SLOPES, _ON_KERNELS) for groups in columns[1:]),
            _ON_KERNELS,
        ]
        values = np.empty(codes.max() + 1)
        values[codes] = np.concatenate(list(map(np.broadcast_to, starts, self._shapes)), axis=None)
        self.penalties = Penalties(codes, values, (first.bands, second.bands))
        self.vector, self.residual_share = np.zeros(len(codes)), 1.0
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
        weights = self._split(self.vector if vector is None else vector)
        first, second = self.bases
        left = first.features @ weights.shared
        left[:, : second.leading] += weights.first
        a, b = pairs.objects
        scores = dots(a, b, left, second.features) + pairs.covariates @ weights.covariates
        return np.asarray(scores + dots(a, b, first.head, weights.second))

    def _gradient(self, pairs: PairInputs, values: Array, power: int = 1) -> Array:
        """Σ values × (each weight's feature) ** power."""
        first, second = self.bases
        wide, head, narrow, covariates = (
            part if power == 1 else part**power
            for part in (first.features, first.head, second.features, pairs.covariates)
        )
        a, b = pairs.objects
        by_first = sums(a, b, values, narrow, len(wide))
        by_second = sums(b, a, values, head, len(narrow))
        return np.concatenate(
            [wide.T @ by_first, by_first[:, : second.leading], by_second, values @ covariates],
            axis=None,
        )

    def _diagonal(self, problem: Problem) -> tuple[Array, float]:
        """The Hessian's diagonal times the spare share, and that share."""
        diagonal = self._gradient(problem.inputs, problem.weight, 2)
        ratios = diagonal / self.penalties.each
        # Covariates vary within a pair, so they draw on all the records.
        loads = np.full(len(ratios), 1 / problem.distinct)
        loads[len(loads) - problem.inputs.covariates.shape[1] :] = 1 / len(problem.weight)
        loads *= ratios
        spare = 1 / (1 + loads.sum())
        for _ in range(_NEWTON_STEPS):
            shrunk = 1 / (1 + spare * ratios)
            spare -= (spare - 1 + spare * (loads @ shrunk)) / (1 + loads @ shrunk**2)
        return diagonal * spare, float(spare)

    def _conjugate_gradients(
        self, problem: Problem, diagonal: Array, start: Array, steps: int
    ) -> Array:
        pairs, values, weight = problem.inputs, problem.response, problem.weight
        penalty = self.penalties.each
        # A weight that no pair bears on is zero, whatever the last solve made of it.
        solution, inverse = start * (diagonal > 0), 1 / (diagonal + penalty)
        residual = self._gradient(pairs, weight * (values - self.scores(pairs, solution)))
        residual -= penalty * solution
        direction = residual * inverse
        size, enough = residual @ direction, _TOLERANCE**2 * (weight @ values**2)
        for _ in range(steps):
            pulse()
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

    def solve(self, problem: Problem, steps: int) -> None:
        """Minimise Σ weight × (response − score)² + Σ penalty × weights²."""
        diagonal = self._diagonal(problem)[0]
        self.vector = self._conjugate_gradients(problem, diagonal, self.vector, steps)

    def tune(self, problem: Problem, steps: int, noise: float | None) -> None:
        """Solve, and update the penalties once. ``noise`` may be unknown.

        A block's degrees of freedom are the trace of its part of (H + penalties)⁻¹H, which
        Hutchinson's estimator gets from one more solve. That is too rough for what they leave to
        the noise, which is a small difference of large numbers, so the spare share gives that.
        """
        diagonal, spare = self._diagonal(problem)
        scale, n = np.sqrt(diagonal + self.penalties.each), len(problem.weight)
        probe = problem._replace(response=self.scores(problem.inputs, self._signs / scale))
        self.vector = self._conjugate_gradients(problem, diagonal, self.vector, steps)
        self._probed = self._conjugate_gradients(probe, diagonal, self._probed, steps)
        # Were the features uncorrelated, these would be the weights' degrees of freedom.
        most = diagonal / scale**2
        shares = self.penalties.totals(self._signs * scale * self._probed)
        shares /= self.penalties.totals(most) + 1e-30
        freedom = most * shares.clip(_LEAST_FREEDOM, 1)[self.penalties.blocks]

        residuals = problem.response - self.scores(problem.inputs)
        self.residual_share = 1 - (1 - spare) * problem.distinct / n
        noise = noise or problem.weight @ residuals**2 / (n * self.residual_share)
        sums, totals = (np.bincount(problem.pair_codes, problem.weight * v) for v in (residuals, 1))
        # Generalised cross-validation gives the squared error of a pair that was left out.
        unseen = np.sum(sums**2 / (totals + 1e-30)) / (n * spare**2)
        noise = max(noise, _LEAST_NOISE * unseen, 1e-30)
        self.penalties = self.penalties.updated(self.vector, freedom, noise)
