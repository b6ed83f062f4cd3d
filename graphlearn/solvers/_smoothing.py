"""Penalised likelihood that chooses its own penalties.

    min  Σ_i weight_i · loss(score_i) / noise + ½ Σ_g λ_g ‖w_g‖²

Steps are L-BFGS on exact gradients, preconditioned by a Hessian H from a sample of the rows.
Between steps each penalty moves towards the greatest marginal likelihood, and is drawn towards
the penalty λ_t of its group's kind t:

    e_g = Σ_j (1 − λ_g [H⁻¹]_jj)                      the group's degrees of freedom
    λ_t ← Σ_g e_g / Σ_g (‖w_g‖² λ_g / λ_t)            by at most a factor of ten
    λ_g ← (e_g + 4) / (‖w_g‖² + 4 / λ_t)
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from graphlearn.core import Array, track
from graphlearn.solvers._curvature import Gram
from graphlearn.solvers._design import Design, Group, Rows
from graphlearn.solvers._lookup import Lookup
from graphlearn.solvers._losses import Loss

# One pass: the sum of a function over all the blocks of rows, wherever they are.
Total = Callable[[Callable[[Rows], Any]], Any]

_POOLING = 4.0
_MEMORY = 8
_FLAT = 1e-2
_LEAST_NOISE = 1e-8
_STEPS = 1


def _statistics(loss: Loss, lookup: Lookup, rows: Rows) -> tuple[float, Any]:
    losses, residual = loss(rows.scores(lookup), rows.target)
    residual = np.multiply(residual, -rows.weight[:, None], order="C")
    return float(rows.weight @ losses), lookup.histograms(rows.positions, rows.dense, residual)


class Smoother:
    """A fit in progress. Groups can be added, and the loss or the rows changed, between fits."""

    def __init__(
        self, starts: Array, loss: Loss, intercept: Array, levels: Mapping[str, float], noise: float
    ) -> None:
        self.design = Design(starts, [])
        self.loss, self.noise = loss, noise
        self.weights = intercept[None, :].astype(float)
        self.levels = dict(levels)
        self.penalties = np.zeros(0)

    @property
    def lookup(self) -> Lookup:
        return self.design.lookup(self.weights)

    def add(self, groups: Sequence[Group]) -> None:
        """Append groups, with weights of zero."""
        self.design = Design(self.design.starts, [*self.design.groups, *groups])
        self.weights = np.pad(self.weights, ((0, self.design.size - len(self.weights)), (0, 0)))
        self.penalties = np.append(self.penalties, [self.levels[group.kind] for group in groups])

    def keep(self, count: int) -> None:
        """Drop all but the first ``count`` groups."""
        self.design = Design(self.design.starts, self.design.groups[:count])
        self.weights, self.penalties = self.weights[: self.design.size], self.penalties[:count]

    def fit(
        self,
        total: Total,
        sample: Rows,
        mass: float,
        *,
        updates: int,
        refresh: Sequence[int],
        hessian_rows: int,
        tolerance: float,
        most_steps: int,
        task: str,
    ) -> None:
        """Fit to the rows of ``total``, whose weights sum to ``mass`` and which ``sample`` mirrors.

        The penalties move after each of the first ``updates`` steps. The Hessian is formed at the
        start, and before the steps in ``refresh``. The fit ends when a step is expected to gain
        less log likelihood than ``tolerance``.
        """
        self._total, self._history = total, list[tuple[Array, Array]]()
        self._value, self._gradient = self._evaluate(self.weights)
        for step in track(range(most_steps), task):
            if step == 0 or (step in refresh and not self.loss.quadratic):
                self._measure(sample, mass, hessian_rows)
            if step <= updates or step in refresh:
                self._invert()
            moved = self._step(tolerance)
            if step < updates:
                for _ in range(_STEPS - 1):
                    self._step(tolerance)
                self._update(mass)
            elif not moved:
                break
        del self._total

    def leverage(self, rows: Rows) -> Array:
        """How far each row's score follows its own target, between 0 and 1."""
        curvature = rows.weight * self.loss.curvature(rows.scores(self.lookup))
        head = curvature * self._inverse.leverage(self.design.matrix(rows))
        tail = curvature * self.design.tail_leverage(rows.positions, self._variances)
        # The head's Hessian may come from other rows, which overstates a rare row's leverage.
        head = np.clip(head, 0, 0.98)
        return head + (1 - head) * np.clip(tail, 0, 0.98)

    def covariance(self, weights: Array) -> Array:
        """The posterior covariance of some of the head's weights."""
        order = np.argsort(self.design.head)
        places = order[np.searchsorted(self.design.head, weights, sorter=order)]
        return self.noise * self._inverse.block(places)

    @property
    def variances(self) -> Array:
        """The posterior variance of each weight."""
        return self.noise * self._variances

    def _evaluate(self, weights: Array) -> tuple[float, Array]:
        value, histograms = self._total(
            partial(_statistics, self.loss, self.design.lookup(weights))
        )
        return value, self.design.gradient(histograms)

    def _measure(self, sample: Rows, mass: float, hessian_rows: int) -> None:
        """The Hessian of the loss, from rows drawn evenly along their cumulative curvature."""
        curvature = sample.weight * self.loss.curvature(sample.scores(self.lookup))
        curvature *= mass / sample.weight.sum()
        thinned = len(sample) > hessian_rows
        self._floor = np.zeros(self.design.size)
        if thinned or len(self.design.tail):
            self._floor = self.design.diagonal(sample.positions, curvature)
        if thinned:
            stride = curvature.sum() / hessian_rows
            small = curvature < stride
            draws = np.diff(np.floor(np.cumsum(curvature * small) / stride + 0.5), prepend=0)
            chosen = np.flatnonzero(~small | (draws > 0))
            sample, curvature = sample.take(chosen), np.maximum(curvature[chosen], stride)
        matrix = self.design.matrix(sample)
        matrix *= np.sqrt(curvature, dtype=np.float32)[:, None]
        self._gram = Gram(matrix)
        # A rare level that the draw missed must not look free to move.
        shortfall = 0.7 * self._floor[self.design.head] - self._gram.diagonal
        self._floor[self.design.head] = np.maximum(shortfall, 0) * thinned
        self._history.clear()

    def _invert(self) -> None:
        widths = np.diff(self.design.bounds)
        self._ridge = self.noise * np.append(0.0, np.repeat(self.penalties, widths))
        diagonal = self._ridge + self._floor
        diagonal[0] = _FLAT
        head = self.design.head
        self._inverse = self._gram.inverse(diagonal[head])
        self._variances = 1 / diagonal
        self._variances[head] = self._inverse.variances
        shrinkage = self._ridge.copy()
        shrinkage[head] += self._inverse.ridge - diagonal[head]
        self._freedom = np.clip(1 - shrinkage * self._variances, 0, 1)

    def _direction(self, gradient: Array) -> Array:
        """The two loops of L-BFGS. The history leaves out the penalty, so it outlives a change."""
        pairs = [(s, y + self._ridge[:, None] * s) for s, y in self._history]
        pairs = [(s, y, 1 / product) for s, y in pairs if (product := np.vdot(s, y)) > 1e-300]
        pulls = []
        for s, y, rho in reversed(pairs):
            pulls.append(rho * np.vdot(s, gradient))
            gradient = gradient - pulls[-1] * y
        direction = gradient * self._variances[:, None]
        direction[self.design.head] = self._inverse.solve(gradient[self.design.head])
        for (s, y, rho), pull in zip(pairs, reversed(pulls), strict=True):
            direction += (pull - rho * np.vdot(y, direction)) * s
        return -direction

    def _step(self, tolerance: float) -> bool:
        """Step, shortening until the objective falls; False if there was too little to gain."""
        ridge = self._ridge[:, None]
        gradient = self._gradient + ridge * self.weights
        direction = self._direction(gradient)
        slope = float(np.vdot(gradient, direction))
        if -slope < 2 * tolerance * self.noise:
            return False
        before = self._value + 0.5 * np.vdot(self.weights, ridge * self.weights)
        length = 1.0
        for _ in range(8):
            weights = self.weights + length * direction
            value, reached = self._evaluate(weights)
            change = value + 0.5 * np.vdot(weights, ridge * weights) - before
            if change <= 0.05 * length * slope:
                self._history.append((weights - self.weights, reached - self._gradient))
                del self._history[:-_MEMORY]
                self.weights, self._value, self._gradient = weights, value, reached
                return True
            length *= float(np.clip(0.5 * length * slope / (length * slope - change), 0.05, 0.6))
        return False

    def _update(self, mass: float) -> None:
        if self.loss.quadratic:
            left = max(mass - self._freedom.sum(), 0.05 * mass)
            noise = 2 * self._value / (left * self.weights.shape[1])
            self.noise = max(noise, _LEAST_NOISE)
        if not self.design.groups:
            return
        firsts = self.design.bounds[:-1]
        freedom = np.add.reduceat(self._freedom, firsts)
        sizes = np.add.reduceat(np.square(self.weights).mean(axis=1), firsts)
        kinds = np.array([group.kind for group in self.design.groups])
        for kind in dict.fromkeys(kinds.tolist()):
            mine, level = kinds == kind, self.levels[kind]
            ratio = (freedom[mine].sum() + 1e-9) / (sizes[mine] @ self.penalties[mine] + 1e-12)
            self.levels[kind] = level = min(level * float(np.clip(ratio, 0.1, 10)), 1e12)
            self.penalties[mine] = (freedom[mine] + _POOLING) / (sizes[mine] + _POOLING / level)
