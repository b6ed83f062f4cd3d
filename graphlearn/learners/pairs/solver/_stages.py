"""The three stages of a fit to pairs: the product kernel, then factors, then profiles.

Any loss is met by Newton's method: each update is a weighted least-squares problem for one output.
The last object of each side stands for a missing one.

Each side's kernel is a constant, plus the kernels that describe its objects, plus the identity.
Factors are fitted in turn with the product kernel. An object's profile is then its row of fitted
scores, and the product is fitted again with a kernel on the profiles mixed in.
"""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array, blocks, pulse, stored
from graphlearn.learners.pairs.solver._factors import Factors
from graphlearn.learners.pairs.solver._products import (
    Basis,
    PairInputs,
    Problem,
    ProductRidge,
    ProductWeights,
    with_mean,
)
from graphlearn.learners.pairs.solver._profiles import ProfileMap
from graphlearn.numerics import Loss

STAGES = 3
# Laplace's approximation understates the variance of effects on a label, and so overstates their
# penalties. Tuning them as if its dispersion were this makes up for it.
_LABEL_DISPERSION = 0.7
# Profiles need a dense kernel on each side, of this many objects with the missing one.
_PROFILED_OBJECTS = 1025
# The updates of the penalties in a first fit and in a later one.
_FIRST_UPDATES, _LATER_UPDATES = 6, 2
# A solve takes the steps that this many multiplications buy, within bounds; the last, three times
# as many. What converges slowly is the split of an effect between features and objects.
_SOLVE_WORK, _FEWEST_STEPS, _MOST_STEPS = 24_000_000, 4, 20
# The number of factors, which doubles if the objects have this many pairs on average.
_RANK, _MANY_PAIRS = 16, 60
# The factors get rounds of a few sweeps, until one moves the scores by this share of the noise.
_ROUNDS, _WARM_ROUNDS, _SWEEPS, _SETTLED = 14, 3, 3, 4e-3
# Where the loss is nearly flat, a Newton step is held to this length.
_LONGEST_STEP = 8.0
_BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class Pairs:
    """Training pairs.

    Attributes
    ----------
    objects : (2, n) of int
    pair_codes : (n,) of int
        A code that the records of one pair share.
    covariates : (n, width)
        Features of whatever else the records hold, which enter linearly.
    target, offset : (n, outputs)
        The scores are added to the offset.
    weight : (n,)
    loss : Loss
    noise : float or None
        The loss's dispersion, if it is known.
    """

    objects: Array
    pair_codes: Array
    covariates: Array
    target: Array
    offset: Array
    weight: Array
    loss: Loss
    noise: float | None

    def take(self, rows: Array) -> "Pairs":
        objects = np.ascontiguousarray(self.objects[:, rows])
        parts = self.pair_codes, self.covariates, self.target, self.offset, self.weight
        codes, covariates, target, offset, weight = (part[rows] for part in parts)
        return Pairs(objects, codes, covariates, target, offset, weight, self.loss, self.noise)

    @property
    def inputs(self) -> PairInputs:
        return PairInputs(self.objects, self.covariates)

    @property
    def ridge_noise(self) -> float | None:
        """The dispersion at which the product kernel's penalties are tuned, if it is known."""
        return self.noise and _LABEL_DISPERSION * self.noise

    def newton(self, scores: Array, output: int) -> tuple[Array, Array]:
        """Each pair's Newton step for one output from some scores, and the step's weight."""
        scores = scores + self.offset
        residual = self.loss(scores, self.target)[1][:, output]
        if self.loss.quadratic:
            return residual, self.weight
        # A loss's own curvature is the mean over its outputs, which is too flat for a common class.
        scores[:, output] += 1e-4
        curvature = (residual - self.loss(scores, self.target)[1][:, output]) / 1e-4
        curvature = np.maximum(curvature, np.abs(residual) / _LONGEST_STEP + 1e-9)
        return residual / curvature, self.weight * curvature


@stored("pair-stages")
@dataclass
class Stages:
    """One output's fit. A stage that was left out is None.

    Attributes
    ----------
    products : ProductWeights
    factors : [(objects, rank), (objects, rank)] or None
    factored : ProductWeights or None
        The product kernel, fitted again beside the factors.
    profiles : [ProfileMap, ProfileMap] or None
    profiled : ProductWeights or None
        The product kernel, fitted again on the profiles' features.
    """

    products: ProductWeights
    factors: list[Array] | None = None
    factored: ProductWeights | None = None
    profiles: list[ProfileMap] | None = None
    profiled: ProductWeights | None = None

    def scores(self, features: list[Array], known: list[Array], pairs: PairInputs) -> Array:
        """``(n, 3)``: the product kernel's score, and what factors or profiles would add to it.

        ``features`` describe some objects of each side, ``known`` gives their positions in
        training or -1, and the pairs index them.
        """

        def of(weights: ProductWeights, features: list[Array]) -> Array:
            own = _dots(pairs.objects, *weights.embed(features, known))
            return np.asarray(own + pairs.covariates @ weights.covariates)

        plain = of(self.products, features)
        scores = np.column_stack([plain, np.zeros((len(plain), STAGES - 1))])
        if self.factors is not None and self.factored is not None:
            taken = _dots(pairs.objects, self.factors[0][known[0]], self.factors[1][known[1]])
            both = (known[0] >= 0)[pairs.objects[0]] & (known[1] >= 0)[pairs.objects[1]]
            scores[:, 1] = (of(self.factored, features) + taken - plain) * both
        if self.profiles is not None and self.profiled is not None:
            sides = zip(self.profiles, features, self.products.embed(features, known), strict=True)
            scores[:, 2] = of(self.profiled, [mapped(*side) for mapped, *side in sides]) - plain
        return scores


def _dots(pairs: Array, left: Array, right: Array) -> Array:
    """The compiled loop would trust the shapes in a model file, and take a second to load."""
    parts = blocks(pairs.shape[1], _BLOCK_CELLS // (left.shape[1] + 1))
    return np.concatenate(
        [np.einsum("ij,ij->i", left[pairs[0, part]], right[pairs[1, part]]) for part in parts]
    )


class PairSolver:
    """Fits to several sets of pairs of the same objects, each from the penalties of the last."""

    def __init__(self, bases: list[Basis], pairs: Pairs, rng: np.random.Generator) -> None:
        self._bases, self._rng = bases, rng
        covariates, outputs = pairs.covariates.shape[1], pairs.target.shape[1]
        self._ridges = [ProductRidge(bases[0], bases[1], covariates, rng) for _ in range(outputs)]
        self._profiled: list[ProductRidge] = []
        self._factored: list[tuple[ProductRidge, Factors]] = []
        self._updates = _FIRST_UPDATES
        work = len(pairs.weight) * (8 + covariates + bases[0].leading + bases[1].features.shape[1])
        self._steps = int(np.clip(_SOLVE_WORK // work, _FEWEST_STEPS, _MOST_STEPS))

    def fit(
        self, pairs: Pairs, *, warm: bool = False, factors: bool = True, profiles: bool = True
    ) -> list[Stages]:
        """Each output's stages. A ``warm`` fit starts from the last, and so has seen its pairs."""
        counts = [
            np.bincount(side, pairs.weight, len(basis.features))
            for side, basis in zip(pairs.objects, self._bases, strict=True)
        ]
        for ridge in self._ridges:
            ridge.vector = ridge.vector * warm
        scores = self._fit_products(self._ridges, pairs)
        found = [Stages(ridge.weights(counts)) for ridge in self._ridges]
        if factors:
            self._fit_factors(pairs, scores, warm)
            for stages, (ridge, fitted) in zip(found, self._factored, strict=True):
                stages.factors = list(map(with_mean, fitted.means, counts))
                stages.factored = ridge.weights(counts)
        # Without features, the product kernel has only main effects, and so flat profiles.
        if (
            profiles
            and found[0].products.shared.size > 1
            and max(map(len, counts)) <= _PROFILED_OBJECTS
        ):
            self._fit_profiles(pairs, found, counts)
        self._updates = _LATER_UPDATES
        return found

    def _fit_products(self, ridges: list[ProductRidge], pairs: Pairs) -> Array:
        scores = np.column_stack([ridge.scores(pairs.inputs) for ridge in ridges])
        for update in range(self._updates + 1):
            for output, ridge in enumerate(ridges):
                step, weight = pairs.newton(scores, output)
                problem = Problem(pairs.inputs, scores[:, output] + step, weight, pairs.pair_codes)
                if update < self._updates:
                    ridge.tune(problem, self._steps, pairs.ridge_noise)
                else:
                    ridge.solve(problem, 3 * self._steps)
                scores[:, output] = ridge.scores(pairs.inputs)
        return scores

    def _fit_factors(self, pairs: Pairs, scores: Array, warm: bool) -> None:
        """Factors, in turn with a copy of the product kernel, which gives up what they take."""
        counts = len(self._bases[0].features), len(self._bases[1].features)
        rank = _RANK * (2 if len(scores) > _MANY_PAIRS * max(counts) else 1)
        self._factored, objects = self._factored if warm else [], pairs.objects
        for output, plain in enumerate(self._ridges):
            if output == len(self._factored):
                first = Factors(objects, *pairs.newton(scores, output), counts, rank, self._rng)
                self._factored.append((copy(plain), first))
            (ridge, factors), moved = self._factored[output], scores.copy()
            moved[:, output] = ridge.scores(pairs.inputs) + factors.scores(objects)
            for _ in range(_WARM_ROUNDS if warm else _ROUNDS):
                step, weight = pairs.newton(moved, output)
                before = moved[:, output].copy()
                left = before + step - ridge.scores(pairs.inputs)
                for _ in range(_SWEEPS):
                    pulse()
                    factors.sweep(objects, left, weight, pairs.noise)
                taken = factors.scores(objects)
                noise = pairs.noise or factors.noise
                problem = Problem(pairs.inputs, before + step - taken, weight, pairs.pair_codes)
                ridge.tune(
                    problem, _FEWEST_STEPS // 2, pairs.ridge_noise or noise / ridge.residual_share
                )
                moved[:, output] = ridge.scores(pairs.inputs) + taken
                change = np.mean(weight * (moved[:, output] - before) ** 2)
                if factors.is_tuned and change < _SETTLED * noise:
                    break
            ridge.solve(problem, 2 * self._steps)

    def _fit_profiles(self, pairs: Pairs, found: list[Stages], counts: list[Array]) -> None:
        features, ridges = [basis.features for basis in self._bases], []
        for stages in found:
            points = stages.products.embed(features, [np.arange(len(each)) for each in counts])
            stages.profiles = list(map(ProfileMap.fit, features, points, points[::-1]))
            mapped = [f(*own) for f, *own in zip(stages.profiles, features, points, strict=True)]
            # The profiles were fitted to these pairs, so the evidence would flatter their bands.
            first, second = (Basis(f, np.arange(f.shape[1]).clip(max=1), 1, False) for f in mapped)
            ridges.append(ProductRidge(first, second, pairs.covariates.shape[1], self._rng))
        for ridge, last in zip(ridges, self._profiled, strict=False):
            if len(ridge.penalties.values) == len(last.penalties.values):
                ridge.penalties = replace(ridge.penalties, values=last.penalties.values)
        self._fit_products(ridges, pairs)
        self._profiled = ridges
        for stages, ridge in zip(found, ridges, strict=True):
            stages.profiled = ridge.weights(counts)
