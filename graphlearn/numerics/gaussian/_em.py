"""Fitting a `BlockGaussian` to rows with missing blocks, by ridge-penalised EM under a graph.

    E   fill each row with its conditional mean, and sum the conditional covariances
    M   Σ = covariance of the filled rows + that sum / n + λ·diag(n_r / n),
        then the nearest Σ whose precision is zero between blocks that share no edge

n_r rows hold block r. The ridge is λ = c·R/n for R blocks, and c is chosen on held-out rows.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from graphlearn.core import Array, blocks, cached_property, deal, parallel_map, subsample, track
from graphlearn.numerics.gaussian._block_solves import inverse_root
from graphlearn.numerics.gaussian._blocks import BlockGaussian, patterns_of
from graphlearn.numerics.gaussian._selection import CovarianceSelection

_RIDGES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
_TASK_ROWS = 1024
# Tuning takes no more rows than keep an E-step near this many operations.
_TUNING_WORK = 1e10
# About the most operations of all the E-steps of a fit.
_FITTING_WORK = 8e10
# About this many of a held-out row's blocks are enough to judge a ridge by.
_JUDGED_BLOCKS = 256
# EM stops once no feature's covariances move by this share, which is well within sampling error.
_SETTLED = 0.005


@dataclass
class Moments:
    """Expected sufficient statistics. Those of separate chunks add up.

    Attributes
    ----------
    n : int
    held : (blocks,)
        The number of rows that hold each block.
    first : (features,)
    second : (features, features)
        Σ E[x] and Σ E[xxᵀ].
    """

    n: int
    held: Array
    first: Array
    second: Array

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.n + other.n,
            self.held + other.held,
            self.first + other.first,
            self.second + other.second,
        )


def expected_moments(model: BlockGaussian, features: Array, observed: Array) -> Moments:
    """The E-step. Rows are sorted by pattern, so that few patterns are factored twice."""
    order = np.argsort(patterns_of(observed)[1], kind="stable")
    order = order[observed[order].any(axis=1)]
    model.precision  # noqa: B018  (computed once, before the threads need it)

    def task(part: slice) -> Moments:
        rows = order[part]
        result = model.condition(features[rows], observed[rows], spread=True)
        second = result.filled.T @ result.filled
        second += result.covariance
        return Moments(len(rows), observed[rows].sum(axis=0), result.filled.sum(axis=0), second)

    tasks = 2 * -(-len(order) // (2 * _TASK_ROWS))
    return reduce(add, parallel_map(task, blocks(len(order), -(-len(order) // max(tasks, 1)))))


@dataclass
class Structure:
    """A graphical model to fit: the blocks' ``bounds``, and which pairs of them are ``linked``."""

    bounds: Array
    linked: Array

    def start(self, features: Array, observed: Array, ridge: float) -> BlockGaussian:
        """Pairwise moments, scaled so as to stay positive semidefinite."""
        held = observed.sum(axis=0)
        scaled = features / np.sqrt(np.repeat(np.maximum(held, 1), np.diff(self.bounds)))
        covariance = scaled.T @ scaled
        covariance.flat[:: len(covariance) + 1] += ridge * len(held) / max(len(features), 1)
        return BlockGaussian(np.zeros(len(covariance)), self._select(covariance), self.bounds)

    def maximise(self, moments: Moments, ridge: float) -> BlockGaussian:
        """The M-step."""
        n = max(moments.n, 1)
        mean = moments.first / n
        covariance = moments.second / n - np.outer(mean, mean)
        share = np.repeat(np.maximum(moments.held, 1) / n, np.diff(self.bounds))
        covariance.flat[:: len(mean) + 1] += share * ridge * len(moments.held) / n + 1e-8
        return BlockGaussian(mean, self._select((covariance + covariance.T) / 2), self.bounds)

    @cached_property
    def _select(self) -> CovarianceSelection:
        return CovarianceSelection.of(self.bounds, self.linked)

    def fit(
        self,
        features: Array,
        observed: Array,
        ridge: float,
        steps: int,
        model: BlockGaussian | None = None,
        tolerance: float = _SETTLED,
    ) -> BlockGaussian:
        """At most ``steps`` of EM, from ``model`` or from the pairwise moments."""
        if observed.all():
            sums = observed.sum(axis=0), features.sum(axis=0), features.T @ features
            return self.maximise(Moments(len(features), *sums), ridge)
        model = model or self.start(features, observed, ridge)
        for _ in range(steps):
            before = model.covariance
            model = self.maximise(expected_moments(model, features, observed), ridge)
            moved = np.linalg.norm(model.covariance - before, axis=1)
            if np.all(moved < tolerance * np.linalg.norm(before, axis=1)):
                break
        return model

    def _work(self, observed: Array) -> float:
        """The operations that an E-step spends on factoring."""
        held = patterns_of(observed)[0] @ np.diff(self.bounds)
        return float(np.sum(np.minimum(held, self.bounds[-1] - held).astype(float) ** 3))

    def affordable_steps(self, observed: Array) -> int:
        """Eight steps, or down to three when many wide patterns make each one slow."""
        return int(np.clip(_FITTING_WORK / (self._work(observed) + 1), 3, 8))

    def tune(
        self,
        features: Array,
        observed: Array,
        judged: int,
        rng: np.random.Generator,
        groups: Array | None = None,
    ) -> tuple[float, BlockGaussian]:
        """The best ridge c on a fifth of the rows held out, and the model that it gave.

        The error is that of predicting each of the first ``judged`` blocks from the rest.
        """
        work = self._work(observed) / len(observed) + 4.0 * self.bounds[-1] ** 2
        size = int(np.clip(_TUNING_WORK / (work + 1), 1000, 4000))
        rows = subsample(len(features), size, rng)
        held_out = deal(rows if groups is None else groups[rows], 5, rng) == 4
        test, train = rows[held_out], rows[~held_out]
        if len(test) < 3:
            return 0.3, self.start(features, observed, 0.3)
        errors: list[float] = []
        models = [self.start(features[train], observed[train], _RIDGES[0])]
        for ridge in track(_RIDGES, "Choosing the ridge"):
            steps = 2 if errors else 3
            models.append(self.fit(features[train], observed[train], ridge, steps, models[-1]))
            errors.append(_leave_one_block_out(models[-1], features[test], observed[test], judged))
            if errors[-1] > min(errors):
                break
        best, logs = int(np.argmin(errors)), np.log(_RIDGES)
        if not 0 < best < len(errors) - 1:
            return _RIDGES[best], models[best + 1]
        curve, slope, _ = np.polyfit(logs[best - 1 : best + 2], errors[best - 1 : best + 2], 2)
        return float(np.exp(-slope / (2 * curve))), models[best + 1]


def _leave_one_block_out(
    model: BlockGaussian, features: Array, observed: Array, judged: int
) -> float:
    """The squared error of each observed block's conditional mean given the rest of its row.

    With Q = Σ_oo⁻¹, block r's residual is Q_rr⁻¹ (Q x)_r. Only the first ``judged`` blocks count.
    """
    patterns, index = patterns_of(observed)
    widths, precision = np.diff(model.bounds), model.precision
    slopes = (model.condition(features, observed).filled - model.mean) @ precision
    stride, is_judged = (
        -(-judged // _JUDGED_BLOCKS),
        (widths > 0) & (np.arange(len(widths)) < judged),
    )
    apart = 0.0
    if (vast := model.vast) is not None and is_judged[vast]:
        # To hide it is quicker than to solve with its Q_rr for each pattern.
        is_judged[vast], rows = False, observed[:, vast]
        found = model.condition(features[rows], observed[rows] & (np.arange(len(widths)) != vast))
        apart = float(np.sum((found.filled - features[rows])[:, model.block(vast)] ** 2)) / stride

    def error(number: int) -> float:
        rows, pattern = np.flatnonzero(index == number), patterns[number]
        seen = np.repeat(pattern, widths)
        # Q is P_oo − P_om P_mm⁻¹ P_mo, which is the quicker way if few features are missing.
        by_precision = 2 * seen.sum() > len(seen)
        side = np.flatnonzero(seen != by_precision)
        root = inverse_root(precision if by_precision else model.covariance, side)
        held = np.flatnonzero(pattern & is_judged)[number % stride :: stride]
        total = 0.0
        for width in np.unique(widths[held]):
            own = model.bounds[held[widths[held] == width], None] + np.arange(width)
            if by_precision:
                part = (precision[np.ix_(side, own.ravel())].T @ root).reshape(
                    *own.shape, len(side)
                )
                marginal = precision[own[:, :, None], own[:, None, :]] - part @ part.swapaxes(1, 2)
            else:
                part = root[np.searchsorted(side, own)]
                marginal = part @ part.swapaxes(1, 2)
            total += np.sum(np.linalg.solve(marginal, slopes[rows].T[own]) ** 2)
        return total

    return apart + float(sum(parallel_map(error, range(len(patterns)))))
