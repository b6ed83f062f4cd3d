"""Growing the self-tuning model on rows in memory: main effects, then what residuals ask for.

Every column has a line, and a curve of `Numeric`'s cosines. Score tests then add indicators of
gaps, the next cosines (*detail*), an effect for each knot (*fine*), and products of two columns'
first features (*pairs*). The joint term's metric weighs a column by its importance, and its
landmarks lie where residuals are large. It can express main effects too, so it is regressed on the
columns' own features, and that part is credited to the columns without changing any score.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from graphlearn.additive.gam._groups import DesignEffect
from graphlearn.additive.gam._score_tests import PairTest, Residuals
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
_PAIRS = Schedule("Fitting pairs", updates=2)
_JOINT = Schedule("Fitting interactions", updates=5)
_SHARING = Schedule("Sharing out the joint term", updates=1, tolerance=2e-2)
# Where each kind's penalty starts, for a logit; a standardised number is on half that scale.
_PENALTIES = {"object": 3.0, "line": 10.0, "levels": 10.0, "indicator": 60.0}
_PENALTIES |= dict.fromkeys(["curve", "detail", "fine", "pair"], 30.0)
_JOINT_PENALTY = 2.0
_BLOCK_ROWS = 8192

# Past this many columns, only those that the residuals ask for get a curve or an indicator.
_WIDE = 100
_WIDE_CURVES = 40
# The most levels, of all labels together, that the Hessian takes in full.
_LEVEL_HEADS = 1200
# At most this many numbers get further cosines, and as many an effect for each knot.
_MOST_ROUGH = 12
# A pair is the product of this many features a side, or of more if its χ² is past _STRONG.
_PAIR_RANK, _STRONG_RANK, _STRONG = 4, 8, 200
# So many pairs with sharp edges are refitted with so many features a side.
_SHARP_RANK, _MOST_SHARP = 16, 2
# The joint term's landmarks, and those of the trial that decides whether a large table gets one.
_LANDMARKS, _TRIAL_LANDMARKS = 300, 120
# A pair whose χ² is this many times below the best may be only its shadow.
_SHADOW = 25

# Past this many rows, a term must remove these shares of the loss to be worth its time.
_LARGE = 4000
_LEAST_PAIR_GAIN = 4e-4
_LEAST_SHARP_GAIN = 3e-3
_LEAST_JOINT_GAIN = 4e-3
_LEAST_PRUNED_JOINT_GAIN = 7e-3
# A joint term that promises this much gets twice the landmarks.
_GREAT_JOINT_GAIN = 0.05


class TermSearch:
    """Forward selection of terms by score tests: call `start`, `enrich` and `settle` in turn.

    Attributes
    ----------
    bases : (grids,)
        The features that each column can offer.
    rows : TrainingRows
    smoother : Smoother
        The fit so far.
    pairs : list of (int, int)
        The pairs of grids that were found, in the order of their groups.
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
        groups: Array | None,
        seed: int,
    ) -> None:
        self.effect = None if groups is None else DesignEffect.of(groups, bases, rows.positions)
        self.bases, self.rows, self._seed = bases, rows, seed
        self.pairs: list[tuple[int, int]] = []
        self.joint: JointTerm | None = None
        levels = _PENALTIES | {f"joint {gamma:g}": _JOINT_PENALTY for gamma in GAMMAS}
        noise = 1.0
        if loss.has_dispersion:
            scores = np.tile(intercept, (len(rows), 1))
            noise = loss.dispersion(scores, rows.target, rows.weight) or 1.0
        if loss.quadratic:
            levels = {kind: 4 * level / noise for kind, level in levels.items()}
        self.smoother = Smoother(starts, loss, intercept, levels, noise)

    def start(self, objects: int, declared: Sequence[tuple[int, int]]) -> None:
        """Fit the star's own terms. The first ``objects`` dense arrays are leaves, not tensors."""
        labels = sum(basis.grid.is_label and basis.size > 2 for basis in self.bases)
        head = int(np.clip(_LEVEL_HEADS // max(labels, 1), 2, 64))
        groups: list[Group] = [group for basis in self.bases for group in basis.main(head)]
        if len(self.bases) <= _WIDE:
            groups += [group for basis in self.bases for group in basis.curve()]
        for index, features in enumerate(self.rows.dense):
            groups.append(Dense("object" if index < objects else "pair", features.shape[1]))
        self._fit(groups + [self._product(pair, _STRONG_RANK) for pair in declared], _MAIN)
        if self.effect is not None:
            # At first the residuals held all the signal, which overstates the design effect.
            self._fit([], _MAIN)

    def enrich(self, gaps: Array, most_pairs: int, *, joint: bool) -> None:
        """Add the effects of each column's ``gaps``, rougher curves, pairs and the joint term.

        A small table takes them all at once. In a large one, columns that merely resemble those
        of a true pair pass the test too, so the clearest pairs are fitted before the others are
        tested again; and the joint term, which is most of the cost, is first tried small.
        """
        residuals, importance = self._residuals(), self.importance()
        groups = self._indicators(residuals, importance, gaps) + self._rougher(residuals)
        found = self._find_pairs(residuals, importance) if most_pairs else []
        landmarks = min(_LANDMARKS, len(self.rows) // 2) if joint else 0
        if large := len(self.rows) > _LARGE:
            if groups or found:
                self._fit(groups + self._pair_groups(_clearest(found), most_pairs), _PAIRS)
                residuals, groups = self._residuals(), []
                found = self._find_pairs(residuals, importance) if found else []
            promise = self._promise(residuals, importance) if joint else 0.0
            if promise > _GREAT_JOINT_GAIN:
                landmarks *= 2
            elif not promise > _LEAST_JOINT_GAIN:
                landmarks = 0
            groups += self._sharpened(residuals)
        groups += self._pair_groups(found, most_pairs)
        self.joint = self._draw_joint(residuals, importance, landmarks)
        if self.joint is not None:
            parts = np.hsplit(self.joint.features(self.rows.positions), len(GAMMAS))
            self.rows = replace(self.rows, dense=(*self.rows.dense, *parts))
            groups += [Dense(f"joint {gamma:g}", parts[0].shape[1]) for gamma in GAMMAS]
        if groups:
            self._fit(groups, _PAIRS if large and self.joint is None else _JOINT)

    def settle(self, *, prune: bool) -> None:
        """Fix the joint term as it stands, as an offset to the rows' scores.

        With ``prune``, found terms that would slow every later pass for little are dropped.
        """
        smoother, products, dropped = self.smoother, self._products(), []
        for pair in list(self.pairs) if prune else []:
            if smoother.worth([products[pair]]) < _LEAST_PAIR_GAIN / 2:
                self.pairs.remove(pair)
                dropped.append(products[pair])
        if self.joint is not None:
            count = len(GAMMAS)
            last = range(len(smoother.penalties))[-count:]
            dropped += last
            features, slopes = self.rows.dense[-count:], smoother.lookup.slopes[-count:]
            self.rows = replace(self.rows, dense=self.rows.dense[:-count])
            if prune and smoother.worth(last) < _LEAST_PRUNED_JOINT_GAIN:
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
        """One pass over the rows."""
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
        """The spread of each column's term."""
        lookup, weight = self.smoother.lookup, self.rows.weight
        mass = histogram(self.rows.positions, lookup.starts, weight[:, None] / weight.sum())
        first, second = (
            np.add.reduceat(mass * lookup.values**power, lookup.starts[:-1]) for power in (1, 2)
        )
        return np.sqrt(np.maximum(second - np.square(first), 0).mean(axis=1))

    def _indicators(self, residuals: Residuals, importance: Array, gaps: Array) -> list[Group]:
        """None, unless gaps say something: noise would shift every row once a column is hidden.

        A gap mostly hints at the value that it hides, so it can say more in a stronger column.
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
        """The curves that a wide table put off, and the details and fine effects that pass."""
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

    def _product(self, pair: tuple[int, int], rank: int) -> TensorProduct:
        return TensorProduct("pair", pair, *(self.bases[q].factor(rank) for q in pair))

    def _find_pairs(self, residuals: Residuals, importance: Array) -> list[PairTest]:
        least, taken = 2 * _LEAST_PAIR_GAIN * self.smoother.nats, self._products()
        found = residuals.pairs(self.bases, importance)
        return [pair for pair in found if pair.columns not in taken and pair.statistic > least]

    def _pair_groups(self, found: Sequence[PairTest], most: int) -> list[Group]:
        found = found[: most - len(self.pairs)]
        self.pairs += [pair.columns for pair in found]
        return [
            self._product(pair.columns, _STRONG_RANK if pair.statistic > _STRONG else _PAIR_RANK)
            for pair in found
        ]

    def _sharpened(self, residuals: Residuals) -> list[Group]:
        """Take out the pairs that have edges left to fit, and return them with more features."""
        sharp = {pair: self._product(pair, _SHARP_RANK) for pair in self.pairs[: 2 * _MOST_SHARP]}
        gains = {pair: residuals.surplus(sharp[pair]) / self.smoother.nats for pair in sharp}
        best = sorted(gains, key=gains.__getitem__, reverse=True)[:_MOST_SHARP]
        chosen = [pair for pair in best if gains[pair] > _LEAST_SHARP_GAIN]
        if chosen:
            self.smoother.drop([self._products()[pair] for pair in chosen])
            self.pairs = [pair for pair in self.pairs if pair not in chosen] + chosen
        return [sharp[pair] for pair in chosen]

    def _draw_joint(self, residuals: Residuals, importance: Array, count: int) -> JointTerm | None:
        rng = generator(self._seed, "landmarks", count)
        return fit_joint(self.bases, importance, self.rows.positions, residuals.values, count, rng)

    def _promise(self, residuals: Residuals, importance: Array) -> float:
        """The share of the loss that a small joint term would remove."""
        trial = self._draw_joint(residuals, importance, _TRIAL_LANDMARKS)
        if trial is None:
            return 0.0
        features, effect = trial.features(self.rows.positions), self.effect
        inflation = 1.0 if effect is None else float(effect.factor(effect.correlation(features)))
        return self.smoother.promise(self.rows, features, inflation)


def _clearest(found: Sequence[PairTest]) -> list[PairTest]:
    """The pairs that are no shadow of a much stronger one, or of one that shares a column."""
    chosen: list[PairTest] = []
    for pair in found:
        apart = all(set(pair.columns).isdisjoint(other.columns) for other in chosen)
        if apart and pair.statistic > found[0].statistic / _SHADOW:
            chosen.append(pair)
    return chosen
