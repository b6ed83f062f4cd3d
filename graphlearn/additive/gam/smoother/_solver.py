"""Penalised likelihood that chooses its own penalties.

    min  Σ_i weight_i · loss(score_i) / noise + ½ Σ_g d_g λ_g ‖w_g‖²

The inflation d_g is 1 for independent rows. Otherwise it says by how much the rows overstate their
information about group g.

Steps are L-BFGS on exact gradients, preconditioned by a Hessian H from a sample of the rows.
Between steps each penalty moves towards the greatest marginal likelihood, and is drawn towards
the penalty λ_t of its group's kind t:

    e_g = Σ_j (1 − λ_g [H⁻¹]_jj)                      the group's degrees of freedom
    λ_t ← Σ_g e_g / Σ_g (‖w_g‖² λ_g / λ_t)            by at most a factor of ten
    λ_g ← (e_g + 8) / (‖w_g‖² + 8 / λ_t)
"""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from graphlearn.additive.gam.smoother._curvature import Gram
from graphlearn.additive.gam.smoother._design import DesignMatrix, Group, TrainingRows
from graphlearn.additive.gam.smoother._lookup import Lookup
from graphlearn.core import Array, track
from graphlearn.numerics import Loss

# One pass: the sum of a function over all the blocks of rows, wherever they are.
Total = Callable[[Callable[[TrainingRows], Any]], Any]

# The degrees of freedom with which a group's penalty is drawn to that of its kind.
_POOLING = 8.0
# The steps that L-BFGS remembers.
_MEMORY = 8
# The intercept has no penalty, but this much keeps the Hessian invertible.
_FLAT = 1e-2
# An exact fit must not switch the penalties off.
_LEAST_NOISE = 1e-8
# One Newton step overshoots for a surprising row, so its logit moves by no more than this.
_MOST_OPTIMISM = 5.0
_MOST_LEVERAGE = 0.98
# A feature keeps this share of its true curvature, whichever rows are drawn for the Hessian.
_KEPT_CURVATURE = 0.7
# The most steps after the penalties have stopped moving.
_SETTLING_STEPS = 24


@dataclass(frozen=True)
class Schedule:
    """The penalties move after each of the first ``updates`` steps.

    The Hessian is formed from ``hessian_rows`` rows at the start, and again before the steps in
    ``refresh``. The fit ends when a step would gain less than ``tolerance`` nats for each row.
    """

    task: str
    updates: int
    refresh: tuple[int, ...] = ()
    hessian_rows: int = 4000
    tolerance: float = 2e-5


def _statistics(loss: Loss, lookup: Lookup, rows: TrainingRows) -> tuple[float, Any]:
    losses, residual = loss(rows.scores(lookup), rows.target)
    residual = np.multiply(residual, -rows.weight[:, None], order="C")
    return float(rows.weight @ losses), rows.histograms(lookup, residual)


def _diagonal(loss: Loss, design: DesignMatrix, weights: Array, rows: TrainingRows) -> Array:
    curvature = rows.weight * loss.curvature(rows.scores(design.lookup(weights)))
    return design.diagonal(rows.positions, curvature)


class Smoother:
    """A fit in progress. Between fits, groups may be added or dropped, and the rows changed.

    Attributes
    ----------
    weights : (features, outputs)
    penalties, inflation : (groups,)
        λ_g, which is a prior precision, and d_g.
    kind_penalties : dict
        λ_t, by kind.
    noise : float
        The dispersion; 1 for a loss that has none.
    """

    def __init__(
        self,
        starts: Array,
        loss: Loss,
        intercept: Array,
        penalties: Mapping[str, float],
        noise: float,
    ) -> None:
        self.design = DesignMatrix(starts, [])
        self.loss, self.noise = loss, noise
        self.weights = intercept[None, :].astype(float)
        # The scores of several classes have one degree of freedom fewer: only differences count.
        self._outputs = max(len(intercept) - 1, 1)
        self.kind_penalties = dict(penalties)
        self.penalties, self.inflation = np.zeros(0), np.zeros(0)

    def copy(self) -> "Smoother":
        """A fit that goes on without changing this one."""
        twin = copy.copy(self)
        twin.kind_penalties, twin.penalties = dict(self.kind_penalties), self.penalties.copy()
        return twin

    @property
    def lookup(self) -> Lookup:
        return self.design.lookup(self.weights)

    def add(self, groups: Sequence[Group]) -> None:
        """Append groups, with weights of zero."""
        self.design = DesignMatrix(self.design.starts, [*self.design.groups, *groups])
        self.weights = np.pad(self.weights, ((0, self.design.size - len(self.weights)), (0, 0)))
        initial = [self.kind_penalties[group.kind] for group in groups]
        self.penalties = np.append(self.penalties, initial)
        self.inflation = np.append(self.inflation, np.ones(len(groups)))

    def drop(self, groups: Collection[int]) -> None:
        """Remove the groups at some positions."""
        kept = np.array([g not in groups for g in range(len(self.penalties))], dtype=bool)
        self.weights = self.weights[np.append(True, np.repeat(kept, np.diff(self.design.bounds)))]
        self.design = DesignMatrix(self.design.starts, list(compress(self.design.groups, kept)))
        self.penalties, self.inflation = self.penalties[kept], self.inflation[kept]

    def fit(self, total: Total, sample: TrainingRows, mass: float, schedule: Schedule) -> None:
        """Fit to the rows of ``total``, whose weights sum to ``mass``, given a sample of them."""
        self._history: list[tuple[Array, Array]] = []
        self._value, self._gradient = self._evaluate(total, self.weights)
        for step in track(range(schedule.updates + _SETTLING_STEPS), schedule.task):
            fresh = step == 0 or (step in schedule.refresh and not self.loss.quadratic)
            if fresh:
                self._form_hessian(total, sample, mass, schedule.hessian_rows)
            if fresh or step <= schedule.updates:
                self._invert()
            moved = self._step(total, schedule.tolerance * mass)
            if step < schedule.updates:
                self._update_penalties(sample, mass)
            elif not moved:
                break

    def optimism(self, rows: TrainingRows) -> Array:
        """Each row's score less its leave-one-out score, by one Newton step.

        That is h / (1 − h) times the working residual. For grouped rows the leverage h is
        multiplied by the mean inflation, since the whole group is to be left out.
        """
        scores = rows.scores(self.lookup)
        inflation = np.average(self._inflations(), weights=self._freedom + 1e-12)
        leverage = np.minimum(self.leverage(rows) * inflation, _MOST_LEVERAGE)
        step = leverage / (1 - leverage) / self.loss.curvature(scores)
        moved = self.loss(scores, rows.target)[1] * step[:, None]
        return moved if self.loss.quadratic else moved.clip(-_MOST_OPTIMISM, _MOST_OPTIMISM)

    def leverage(self, rows: TrainingRows) -> Array:
        """How far each row's score follows its own target, between 0 and 1."""
        curvature = rows.weight * self.loss.curvature(rows.scores(self.lookup))
        head = curvature * self._inverse.leverage(self.design.matrix(rows))
        variances = self._variances.copy()
        variances[self.design.head] = 0.0
        tail = curvature * self.design.leverage(rows.positions, variances)
        # The head's Hessian may come from other rows, which overstates a rare row's leverage.
        head = np.clip(head, 0, _MOST_LEVERAGE)
        return head + (1 - head) * np.clip(tail, 0, _MOST_LEVERAGE)

    @property
    def nats(self) -> float:
        """The loss over the dispersion, which is a negative log likelihood. It is never zero."""
        return self._value / self.noise + 1e-9

    def wald_gain(self, groups: Sequence[int]) -> float:
        """The share by which the loss on new rows would rise without some groups (Wald)."""
        bounds = self.design.bounds
        chosen = np.concatenate([np.arange(bounds[g], bounds[g + 1]) for g in groups])
        weights = self.weights[chosen]
        statistic = np.vdot(weights, np.linalg.solve(self.covariance(chosen), weights))
        return float(statistic - self._outputs * self._freedom[chosen].sum()) / 2 / self.nats

    def evidence_gain(self, sample: TrainingRows, features: Array, inflation: float) -> float:
        """What more ``features`` of the last sample would gain, as a share of the loss.

        The gain is in log marginal likelihood, for what the present features cannot express.
        """
        scores = sample.scores(self.lookup)
        residual = self.loss(scores, sample.target)[1] * sample.weight[:, None]
        chosen, root, matrix = self._drawn
        drawn = features[chosen] * root
        own = drawn.T @ drawn - np.dot(cross := drawn.T @ matrix, self._inverse.solve(cross.T))
        # A narrow kernel's feature may rest on a few rows that the draw missed.
        curvature = (sample.weight * self.loss.curvature(scores)).astype(np.float32)
        whole = np.einsum("i,ij,ij->j", curvature, features, features)
        own += np.diag(np.maximum(_KEPT_CURVATURE * whole - np.square(drawn).sum(axis=0), 0))
        spectrum, axes = np.linalg.eigh(own / (noise := self.noise * inflation))
        squares = np.square(axes.T @ (features.T @ residual.astype(np.float32)) / noise)
        # The floor stands for the error of a Hessian from a sample.
        spectrum = np.maximum(spectrum, 0) + 1e-4 * spectrum[-1] + 1e-12
        penalties = spectrum[-1] * np.logspace(-3, 1, 9)[:, None]
        fit = squares.sum(axis=1) / (spectrum + penalties)
        cost = self._outputs * np.log1p(spectrum / penalties)
        return float((fit - cost).sum(axis=1).max()) * inflation / 2 / self.nats

    def with_penalties(self, penalties: Array) -> "Smoother":
        """The same weights, with the covariance that other penalties would give them."""
        twin = self.copy()
        twin.penalties = penalties
        twin._invert()
        return twin

    def covariance(self, weights: Array) -> Array:
        """The posterior covariance of some of the head's weights."""
        order = np.argsort(self.design.head)
        places = order[np.searchsorted(self.design.head, weights, sorter=order)]
        root = np.sqrt(self._inflations()[weights])
        return self.noise * np.outer(root, root) * self._inverse.block(places)

    @property
    def variances(self) -> Array:
        """The posterior variance of each weight."""
        return self.noise * self._inflations() * self._variances

    def _evaluate(self, total: Total, weights: Array) -> tuple[float, Array]:
        value, histograms = total(partial(_statistics, self.loss, self.design.lookup(weights)))
        return value, self.design.gradient(histograms)

    def _form_hessian(
        self, total: Total, sample: TrainingRows, mass: float, hessian_rows: int
    ) -> None:
        """The Hessian of the loss, from rows drawn in proportion to curvature and leverage."""
        curvature = sample.weight * self.loss.curvature(sample.scores(self.lookup))
        curvature *= mass / sample.weight.sum()
        thinned = len(sample) > hessian_rows
        self._floor = np.zeros(self.design.size)
        if thinned or len(self.design.tail):
            self._floor = self.design.diagonal(sample.positions, curvature)
        chosen: slice | Array = slice(None)
        if thinned:
            # A row in a rare state may be the only one to determine a weight, so it is favoured.
            inverse = 1 / (self._floor + self._ridges() + _FLAT)
            rarity = self.design.leverage(sample.positions, inverse) + 1e-12
            priority = curvature * (rarity + 0.3 * np.average(rarity, weights=curvature))
            chance = np.minimum(priority * (hessian_rows / priority.sum()), 1.0)
            chosen = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0))
            sample, curvature = sample.take(chosen), curvature[chosen] / chance[chosen]
        matrix = self.design.matrix(sample)
        matrix *= (root := np.sqrt(curvature, dtype=np.float32)[:, None])
        self._drawn, self._gram = (chosen, root, matrix), Gram(matrix)
        # A rare level that the draw missed keeps most of its true curvature.
        shortfall = _KEPT_CURVATURE * self._floor[self.design.head] - self._gram.diagonal
        self._floor[self.design.head] = np.maximum(shortfall, 0) * thinned
        if len(tail := self.design.tail) and mass > 1.001 * sample.weight.sum():
            # A sample misses most of the levels that few rows hold.
            diagonal = total(partial(_diagonal, self.loss, self.design, self.weights))
            self._floor[tail] = diagonal[tail]
        self._history.clear()
        self._overshot = False

    def _inflations(self) -> Array:
        return np.append(1.0, np.repeat(self.inflation, np.diff(self.design.bounds)))

    def _ridges(self) -> Array:
        penalties = np.repeat(self.penalties * self.inflation, np.diff(self.design.bounds))
        return self.noise * np.append(0.0, penalties)

    def _invert(self) -> None:
        self._ridge = self._ridges()
        diagonal = self._ridge + self._floor
        diagonal[0] = _FLAT
        head = self.design.head
        self._inverse = self._gram.inverse(diagonal[head])
        self._variances = 1 / diagonal
        self._variances[head] = self._inverse.variances
        shrinkage = self._ridge.copy()
        shrinkage[head] += self._inverse.ridge - diagonal[head]
        self._freedom = np.clip(1 - shrinkage * self._variances, 0, 1)

    def _precondition(self, gradient: Array) -> Array:
        direction = gradient * self._variances[:, None]
        direction[self.design.head] = self._inverse.solve(gradient[self.design.head])
        return direction

    def _direction(self, gradient: Array) -> Array:
        """The two loops of L-BFGS. The history leaves out the penalty, so it outlives a change."""
        moves = [(s, y + self._ridge[:, None] * s) for s, y in self._history]
        pairs = [(s, y, 1 / product) for s, y in moves if (product := np.vdot(s, y)) > 1e-300]
        alphas = []
        for s, y, rho in reversed(pairs):
            alphas.append(rho * np.vdot(s, gradient))
            gradient = gradient - alphas[-1] * y
        direction = self._precondition(gradient)
        if pairs and self._overshot:
            # The Hessian understates the curvature, so it takes the scale of the last step.
            _, y, rho = pairs[-1]
            direction *= np.clip(1 / (rho * np.vdot(y, self._precondition(y))), 0.1, 1.0)
        for (s, y, rho), alpha in zip(pairs, reversed(alphas), strict=True):
            direction += (alpha - rho * np.vdot(y, direction)) * s
        return -direction

    def _step(self, total: Total, tolerance: float) -> bool:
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
            value, reached = self._evaluate(total, weights)
            change = value + 0.5 * np.vdot(weights, ridge * weights) - before
            if change <= 0.05 * length * slope:
                self._history.append((weights - self.weights, reached - self._gradient))
                del self._history[:-_MEMORY]
                self.weights, self._value, self._gradient = weights, value, reached
                return True
            self._overshot = True
            length *= float(np.clip(0.5 * length * slope / (length * slope - change), 0.05, 0.6))
        return False

    def _update_penalties(self, sample: TrainingRows, mass: float) -> None:
        if self.loss.has_dispersion:
            squares = 2 * self._value / self._outputs
            if not self.loss.quadratic:
                # The dispersion depends on the largest means, which may be overfitted. The deviance
                # of all the rows is its floor.
                scores = sample.scores(self.lookup)
                dispersion = self.loss.dispersion(scores, sample.target, sample.weight)
                squares = max(squares, mass * dispersion)
            left = max(mass - float(self._freedom @ self._inflations()), 0.05 * mass)
            self.noise = max(squares / left, _LEAST_NOISE)
        count = len(self.penalties)
        owners = np.repeat(np.arange(count), np.diff(self.design.bounds))
        freedom = np.bincount(owners, self._freedom[1:], count)
        sizes = np.bincount(owners, np.square(self.weights[1:]).sum(axis=1), count) / self._outputs
        kinds = np.array([group.kind for group in self.design.groups])
        for kind in dict.fromkeys(kinds.tolist()):
            mine, pooled = kinds == kind, self.kind_penalties[kind]
            ratio = (freedom[mine].sum() + 1e-9) / (sizes[mine] @ self.penalties[mine] + 1e-12)
            self.kind_penalties[kind] = pooled = min(pooled * float(np.clip(ratio, 0.1, 10)), 1e12)
            self.penalties[mine] = (freedom[mine] + _POOLING) / (sizes[mine] + _POOLING / pooled)
