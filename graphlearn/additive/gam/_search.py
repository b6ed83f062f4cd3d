"""Forward selection of the additive model's terms, on rows in memory.

Every column starts with a linear term, and a number also with a *curve* of `Numeric`'s cosines.
Score tests on the residuals then add missingness indicators, cosines of higher frequency
(*detail*), an effect for each knot (*fine*), and tensor products of two columns' leading features
(*interactions*). The joint term, a Gaussian kernel on all the columns, comes last. It can express
main effects too, so it is regressed on the columns' own features, and that part is credited to the
columns without changing any score.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from graphlearn.additive.gam._groups import DesignEffect
from graphlearn.additive.gam._score_tests import InteractionTest, Residuals
from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.additive.gam.smoother import (
    Dense,
    Group,
    Schedule,
    Smoother,
    Tabulated,
    TensorProduct,
    TrainingRows,
    histogram,
)
from graphlearn.additive.gam.terms._joint import GAMMAS, JointTerm, fit_joint
from graphlearn.core import Array, blocks, generator, parallel_map
from graphlearn.numerics import Loss, Squared
from graphlearn.records import add

# How often each stage of the search updates the penalties.
_MAIN = Schedule("Fitting main effects", updates=4, refresh=(2,))
_TENSORS = Schedule("Fitting pairs", updates=2)
_LIFTING, _LIFT_ROUNDS = Schedule("Allowing for gaps in interactions", updates=2), 2
_JOINT = Schedule("Fitting interactions", updates=5)
_SHARING = Schedule("Sharing out the joint term", updates=1, tolerance=2e-2)
# The initial prior precision of each kind of group, for a logit. A standardised number is on half
# that scale.
_PENALTIES = {"object": 3.0, "line": 10.0, "levels": 10.0, "indicator": 60.0}
_PENALTIES |= dict.fromkeys(["curve", "detail", "fine", "tensor"], 30.0)
_JOINT_PENALTY = 2.0
_BLOCK_ROWS = 8192

# Past this many columns, only those with the largest score statistics get a curve or an indicator.
_WIDE = 100
_WIDE_CURVES = 40
# The most levels, of all labels together, that the Hessian takes in full.
_LEVEL_HEADS = 1200
# At most this many numbers get further cosines, and as many an effect for each knot.
_MOST_ROUGH = 12
# An interaction takes this many features of each column, or more if its χ² exceeds _STRONG.
_TENSOR_RANK, _STRONG_RANK, _STRONG = 4, 8, 200
# The features of each column in an interaction with sharp edges, and the most such interactions.
_SHARP_RANK, _MOST_SHARP = 16, 2
# The joint term's landmarks, and those of the trial that decides whether a large table gets one.
_LANDMARKS, _TRIAL_LANDMARKS = 300, 120
# An interaction whose χ² is this many times below the largest may be only a proxy for that one.
_PROXY_RATIO = 25
# The most batches of interactions that are fitted before the joint term is decided on.
_FORWARD_STEPS = 2

# Past this many rows, a term must remove these shares of the loss to be worth its time.
_LARGE = 4000
_LEAST_TENSOR_GAIN = 4e-4
_LEAST_SHARP_GAIN = 3e-3
_LEAST_JOINT_GAIN = 4e-3
_LEAST_PRUNED_JOINT_GAIN = 7e-3
# A joint term whose trial gains this much gets twice the landmarks.
_GREAT_JOINT_GAIN = 0.03


class TermSearch:
    """Forward selection of terms by score tests: call `start`, `enrich` and `settle` in turn.

    Attributes
    ----------
    bases : (grids,)
        The features that each column can offer.
    rows : TrainingRows
    smoother : Smoother
        The fit so far.
    interactions : list of (int, int)
        The two grids of each one that was found, in the order of their groups.
    joint : JointTerm or None
    effect : DesignEffect or None
        For rows that come in groups.
    """

    def __init__(
        self,
        bases: Sequence[ColumnBasis],
        starts: Array,
        rows: TrainingRows,
        loss: Loss,
        intercept: Array,
        effect: DesignEffect | None,
        seed: int,
    ) -> None:
        self.effect = effect
        self.bases, self.rows, self._seed = bases, rows, seed
        self.interactions: list[tuple[int, int]] = []
        self.joint: JointTerm | None = None
        penalties = _PENALTIES | {f"joint {gamma:g}": _JOINT_PENALTY for gamma in GAMMAS}
        noise = 1.0
        if loss.has_dispersion:
            scores = np.tile(intercept, (len(rows), 1))
            noise = loss.dispersion(scores, rows.target, rows.weight) or 1.0
        if loss.quadratic:
            penalties = {kind: 4 * value / noise for kind, value in penalties.items()}
        self.smoother = Smoother(starts, loss, intercept, penalties, noise)

    def start(self, objects: int, declared: Sequence[tuple[int, int]]) -> None:
        """Fit the star's own terms. The first ``objects`` dense arrays are leaves, not tensors."""
        labels = sum(basis.grid.is_label and basis.size > 2 for basis in self.bases)
        head = int(np.clip(_LEVEL_HEADS // max(labels, 1), 2, 64))
        groups: list[Group] = [group for basis in self.bases for group in basis.main(head)]
        if len(self.bases) <= _WIDE:
            groups += [group for basis in self.bases for group in basis.curve()]
        for index, features in enumerate(self.rows.dense):
            groups.append(Dense("object" if index < objects else "tensor", features.shape[1]))
        self._fit(groups + [self._product(columns, _STRONG_RANK) for columns in declared], _MAIN)
        if self.effect is not None:
            # At first the residuals held all the signal, which overstates the design effect.
            self._fit([], _MAIN)

    def enrich(self, gaps: Array, most_interactions: int, *, joint: bool) -> None:
        """Add missingness indicators, rougher curves, interactions and the joint term.

        ``gaps`` counts each column's missing cells. A small table takes all the terms at once. In
        a large one, proxies of a true interaction pass the test too, so the strongest are fitted
        before the others are tested again. The joint term, which is most of the cost, is then
        first tried with few landmarks; and again after the next strongest, for which it may have
        stood in.
        """
        residuals, importance = self._residuals(), self.importance()
        groups = self._indicators(residuals, importance, gaps) + self._rougher(residuals)
        found = self._test_interactions(residuals, importance) if most_interactions else []
        landmarks = min(_LANDMARKS, len(self.rows) // 2) if joint else 0
        if large := len(self.rows) > _LARGE:
            for _ in range(_FORWARD_STEPS):
                if groups := groups + self._interaction_groups(
                    _without_proxies(found), most_interactions
                ):
                    self._fit(groups, _TENSORS)
                    residuals, groups = self._residuals(), []
                    found = self._test_interactions(residuals, importance) if found else []
                gain = self._trial_gain(residuals, importance) if joint else 0.0
                if not (found and gain > _LEAST_JOINT_GAIN):
                    break
            if gain > _GREAT_JOINT_GAIN:
                landmarks *= 2
            elif not gain > _LEAST_JOINT_GAIN:
                landmarks = 0
            groups += self._sharpened(residuals)
        groups += self._interaction_groups(found, most_interactions)
        self.joint = self._draw_joint(residuals, importance, landmarks)
        if self.joint is not None:
            parts = np.hsplit(self.joint.features(self.rows.positions), len(GAMMAS))
            self.rows = replace(self.rows, dense=(*self.rows.dense, *parts))
            groups += [Dense(f"joint {gamma:g}", parts[0].shape[1]) for gamma in GAMMAS]
        if groups:
            self._fit(groups, _TENSORS if large and self.joint is None else _JOINT)
        # Under a log link, the other terms have so far made up for the gaps in interactions.
        for _ in range(_LIFT_ROUNDS):
            if (lifted := self.rows.lifted(self.smoother.lookup)) is not self.rows:
                self.rows = lifted
                self._fit([], _LIFTING)

    def settle(self, *, prune: bool) -> None:
        """Fix the joint term as it stands, as an offset to the rows' scores.

        With ``prune``, found terms that would slow every later pass for little are dropped.
        """
        smoother, products, dropped = self.smoother, self._products(), []
        for columns in list(self.interactions) if prune else []:
            if smoother.wald_gain([products[columns]]) < _LEAST_TENSOR_GAIN / 2:
                self.interactions.remove(columns)
                dropped.append(products[columns])
        if self.joint is not None:
            count = len(GAMMAS)
            last = range(len(smoother.penalties))[-count:]
            dropped += last
            features, slopes = self.rows.dense[-count:], smoother.lookup.slopes[-count:]
            self.rows = replace(self.rows, dense=self.rows.dense[:-count])
            if prune and smoother.wald_gain(last) < _LEAST_PRUNED_JOINT_GAIN:
                self.joint = None
            else:
                self.joint.maps = list(map(np.matmul, self.joint.maps, slopes))
                parts = (x @ w.astype(np.float32) for x, w in zip(features, slopes, strict=True))
                self.rows.offset = np.asarray(sum(parts))
        if dropped:
            smoother.drop(dropped)

    def additive_part(self, chosen: Array) -> Array:
        """The tables of single columns whose sum comes nearest to the settled joint term."""
        rows, design = self.rows.take(chosen), self.smoother.design
        if rows.offset is None or not (unit := float(rows.offset.std(axis=0).max())):
            return np.zeros((design.starts[-1] + 1, rows.target.shape[1]))
        rows = TrainingRows(rows.positions, (), rows.offset.astype(float) / unit, rows.weight)
        smoother = Smoother(design.starts, Squared(), rows.target.mean(axis=0), _PENALTIES, 0.1)
        smoother.add(
            [
                group
                for group in design.groups
                if isinstance(group, Tabulated) and self.bases[group.column].interacts
            ]
        )
        smoother.fit(lambda function: function(rows), rows, float(rows.weight.sum()), _SHARING)
        return smoother.lookup.values * unit

    def total(self, function: Callable[[TrainingRows], Any]) -> Any:
        """The sum of a function over the blocks of rows."""
        parts = [self.rows.take(rows) for rows in blocks(len(self.rows), _BLOCK_ROWS)]
        return reduce(add, parallel_map(function, parts))

    def _fit(self, groups: Sequence[Group], schedule: Schedule) -> None:
        smoother, rows = self.smoother, self.rows
        smoother.add(groups)
        if self.effect is not None:
            residual = smoother.loss(rows.scores(smoother.lookup), rows.target)[1]
            self.effect.measure(residual * rows.weight[:, None])
            smoother.inflation = self.effect.factors(smoother.design.groups, rows)
        smoother.fit(self.total, rows, float(rows.weight.sum()), schedule)

    def _residuals(self) -> Residuals:
        return Residuals(self.smoother, self.rows, self.effect)

    def importance(self) -> Array:
        """The standard deviation of each column's term."""
        lookup, weight = self.smoother.lookup, self.rows.weight
        mass = histogram(self.rows.positions, lookup.starts, weight[:, None] / weight.sum())
        first, second = (
            np.add.reduceat(mass * lookup.values**power, lookup.starts[:-1]) for power in (1, 2)
        )
        return np.sqrt(np.maximum(second - np.square(first), 0).mean(axis=1))

    def _indicators(self, residuals: Residuals, importance: Array, gaps: Array) -> list[Group]:
        """The missingness indicators, if a test shows that missingness is informative.

        A noisy one would shift every prediction once its column is absent. Missingness mostly
        tells of the missing value, so a more important column's indicator has a wider prior.
        """
        strength = np.square(importance) / (np.sum(np.square(importance)) or 1.0) * len(importance)
        sizes = (strength + 0.5) / 1.5
        groups = [
            group
            for basis, count, size in zip(self.bases, gaps, sizes, strict=True)
            for group in basis.indicator(count, len(self.rows), np.sqrt(size))
        ]
        if len(self.bases) > _WIDE:
            return [*residuals.best(groups, _WIDE_CURVES)]
        return [*groups] if residuals.jointly(groups, sizes[[g.column for g in groups]]) else []

    def _rougher(self, residuals: Residuals) -> list[Group]:
        """The curves that a wide table deferred, and the significant detail and fine groups."""
        curves, curved = [], self.bases
        if len(self.bases) > _WIDE:
            curves = [group for basis in self.bases for group in basis.curve()]
            curves = residuals.best(curves, _WIDE_CURVES, tested=False)
            curved = [self.bases[group.column] for group in curves]
        curved = [basis for basis in curved if basis.free]
        details = [group for basis in curved for group in basis.detail()]
        return [
            *curves,
            *residuals.best(details, _MOST_ROUGH),
            *(basis.fine() for basis in residuals.rough(curved)[:_MOST_ROUGH]),
        ]

    def _products(self) -> dict[tuple[int, int], int]:
        groups = enumerate(self.smoother.design.groups)
        return {group.columns: index for index, group in groups if isinstance(group, TensorProduct)}

    def _product(self, columns: tuple[int, int], rank: int) -> TensorProduct:
        return TensorProduct("tensor", columns, *(self.bases[q].factor(rank) for q in columns))

    def _test_interactions(self, residuals: Residuals, importance: Array) -> list[InteractionTest]:
        least, taken = 2 * _LEAST_TENSOR_GAIN * self.smoother.nats, self._products()
        found = residuals.interactions(self.bases, importance)
        return [test for test in found if test.columns not in taken and test.statistic > least]

    def _interaction_groups(self, found: Sequence[InteractionTest], most: int) -> list[Group]:
        found = found[: most - len(self.interactions)]
        self.interactions += [test.columns for test in found]
        return [
            self._product(test.columns, _STRONG_RANK if test.statistic > _STRONG else _TENSOR_RANK)
            for test in found
        ]

    def _sharpened(self, residuals: Residuals) -> list[Group]:
        """Drop the interactions that lack fit, and return them with more features."""
        found = self.interactions
        sharp = {key: self._product(key, _SHARP_RANK) for key in found[: 2 * _MOST_SHARP]}
        gains = {key: residuals.surplus(sharp[key]) / self.smoother.nats for key in sharp}
        best = sorted(gains, key=gains.__getitem__, reverse=True)[:_MOST_SHARP]
        chosen = [key for key in best if gains[key] > _LEAST_SHARP_GAIN]
        if chosen:
            self.smoother.drop([self._products()[key] for key in chosen])
            self.interactions = [key for key in found if key not in chosen] + chosen
        return [sharp[key] for key in chosen]

    def _draw_joint(self, residuals: Residuals, importance: Array, count: int) -> JointTerm | None:
        rng = generator(self._seed, "landmarks", count)
        return fit_joint(self.bases, importance, self.rows.positions, residuals.values, count, rng)

    def _trial_gain(self, residuals: Residuals, importance: Array) -> float:
        """The share of the loss that a small joint term would remove."""
        trial = self._draw_joint(residuals, importance, _TRIAL_LANDMARKS)
        if trial is None:
            return 0.0
        features, effect = trial.features(self.rows.positions), self.effect
        inflation = 1.0 if effect is None else float(effect.factor(effect.correlation(features)))
        return self.smoother.evidence_gain(self.rows, features, inflation)


def _without_proxies(found: Sequence[InteractionTest]) -> list[InteractionTest]:
    """The interactions that share no column with a stronger one, and are near the strongest."""
    chosen: list[InteractionTest] = []
    for test in found:
        apart = all(set(test.columns).isdisjoint(other.columns) for other in chosen)
        if apart and test.statistic > found[0].statistic / _PROXY_RATIO:
            chosen.append(test)
    return chosen
