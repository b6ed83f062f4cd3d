"""Rao score tests on the residuals, which choose the blocks of features to add to the model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from graphlearn.additive.gam._groups import DesignEffect
from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.additive.gam.smoother import (
    Coordinates,
    Smoother,
    Tabulated,
    TensorProduct,
    TrainingRows,
    histogram,
)
from graphlearn.core import Array, blocks, parallel_map

# The family-wise error rate of the tests of one kind, by Bonferroni's correction.
_LEVEL = 0.01
# With several classes, so many principal components of the residuals are tested.
_MOST_OUTPUTS = 4
# Interactions are sought among this many columns, with so many features of each: the cost is
# quadratic.
_SEARCHED_COLUMNS = 96
_PROBES = 2
# A group is judged by its first features, for the rest would only dilute the test.
_TESTED = 8


class InteractionTest(NamedTuple):
    """An interaction of two columns, and its χ² statistic."""

    columns: tuple[int, int]
    statistic: float


class Residuals:
    """The residuals of a fit, and the score tests on them.

    A row's variance is the mean of its squared residual (the sandwich estimate) and the variance
    that the model implies. The first alone has no power for a rare label, and the second alone is
    wrong when the model is.
    """

    def __init__(self, smoother: Smoother, rows: TrainingRows, effect: DesignEffect | None) -> None:
        self._effect = effect
        scores = rows.scores(smoother.lookup)
        residual = smoother.loss(scores, rows.target)[1]
        if residual.shape[1] > 1:
            axes = np.linalg.eigh(residual.T @ residual)[1][:, ::-1]
            residual = residual @ axes[:, : min(_MOST_OUTPUTS, len(axes) - 1)]
        squares = np.square(residual)
        expected = smoother.loss.curvature(scores)[:, None]
        expected = expected * (squares.mean(axis=0) / expected.mean())
        self.positions, self._starts = rows.positions, smoother.design.starts
        self.values = residual * rows.weight[:, None]
        variances = (squares + expected) / 2 * np.square(rows.weight)[:, None] + 1e-30
        self.outputs = residual.shape[1]
        nearest = np.rint(rows.positions)
        self._sums = histogram(nearest, self._starts, self.values)
        self._sum_variances = histogram(nearest, self._starts, variances)
        unit = np.sqrt(variances.mean(axis=0))
        self._values = (self.values / unit).astype(np.float32)
        self._variances = (variances / unit**2).astype(np.float32)

    def _states(self, column: int) -> tuple[Array, Array]:
        span = slice(self._starts[column], self._starts[column + 1])
        return self._sums[span], self._sum_variances[span] * self._inflation(column)

    def _inflation(self, *columns: Array | int) -> Array | float:
        """By how much groups inflate the χ² of the product of some columns."""
        if self._effect is None:
            return 1.0
        return self._effect.factor(np.prod([self._effect.icc[q] for q in columns], axis=0))

    def _squared_scores(self, group: Tabulated) -> Array:
        """``(features, outputs)``: squared score statistics, each χ²(1) under the null."""
        (sums, spreads), table = self._states(group.column), group.table[:, :_TESTED]
        return np.square(table.T @ sums) / (np.square(table.T) @ spreads + 1e-30)

    def jointly(self, groups: Sequence[Tabulated], weights: Array) -> bool:
        """Whether the weighted χ² of some groups is two standard deviations over its mean."""
        terms = [self._squared_scores(group) for group in groups]
        excess = weights @ [np.sum(part - 1) for part in terms]
        return bool(excess > 2 * np.sqrt(2 * np.square(weights) @ [part.size for part in terms]))

    def best(
        self, groups: Sequence[Tabulated], count: int, *, tested: bool = True
    ) -> list[Tabulated]:
        """At most ``count`` groups with the largest χ²; if ``tested``, only significant ones."""
        level = _LEVEL / max(len(groups), 1) if tested else 1.0
        excess = np.zeros(len(groups))
        for index, group in enumerate(groups):
            terms = self._squared_scores(group)
            excess[index] = terms.sum() - chdtri(terms.size, level)
        return [
            groups[i] for i in np.sort(np.argsort(-excess, kind="stable")[:count]) if excess[i] > 0
        ]

    def rough(self, bases: Sequence[ColumnBasis]) -> list[ColumnBasis]:
        """The numeric columns that fail a lack-of-fit test over their knots, the worst first."""
        numbers = [basis for basis in bases if not basis.grid.is_label and basis.size > 4]
        ratios = np.zeros(len(numbers))
        for index, basis in enumerate(numbers):
            sums, spreads = (part[: basis.size] for part in self._states(basis.column))
            held = spreads > 0
            statistic = np.sum(np.square(sums[held]) / spreads[held])
            ratios[index] = statistic / chdtri(max(held.sum(), 1), _LEVEL / len(numbers))
        return [numbers[i] for i in np.argsort(-ratios, kind="stable") if ratios[i] > 1]

    def surplus(self, product: TensorProduct) -> float:
        """Half of an interaction's χ² above its critical value: a gain in log likelihood."""
        sides = zip(product.columns, (product.left, product.right), strict=True)
        left, right = (Coordinates.of([side])(self.positions, np.float32) for side in sides)
        statistic = 0.0
        for values, variances in zip(self._values.T, self._variances.T, strict=True):
            spreads = (np.square(left).T * variances) @ np.square(right)
            statistic += np.sum(np.square((left.T * values) @ right) / (spreads + 1e-20))
        statistic /= float(self._inflation(*product.columns))
        return float(statistic - chdtri(product.width * self.outputs, _LEVEL)) / 2

    def interactions(
        self, bases: Sequence[ColumnBasis], importance: Array
    ) -> list[InteractionTest]:
        """The significant interactions of two columns, each with its χ², the largest first."""
        ranked = (bases[q] for q in np.argsort(-importance, kind="stable"))
        bases = [basis for basis in ranked if basis.size > 1 and basis.interacts][
            :_SEARCHED_COLUMNS
        ]
        if len(bases) < 2:
            return []
        tables = [(basis.column, basis.probes(_PROBES)) for basis in bases]
        probes = Coordinates.of(tables)

        def moments(rows: slice) -> Array:
            features = probes(self.positions[rows], np.float32)
            both = ((features, self._values[rows]), (np.square(features), self._variances[rows]))
            return np.array([[(x.T * w) @ x for w in amounts.T] for x, amounts in both])

        sums, spreads = np.sum(list(parallel_map(moments, blocks(len(self.values), 8192))), axis=0)
        widths = np.array([table.shape[1] for _, table in tables])
        firsts = np.cumsum(widths) - widths
        terms = np.sum(np.square(sums) / (spreads + 1e-20), axis=0)
        a, b = np.triu_indices(len(bases), 1)
        statistics = np.add.reduceat(np.add.reduceat(terms, firsts), firsts, axis=1)[a, b]
        columns = np.array([basis.column for basis in bases])
        statistics /= self._inflation(columns[a], columns[b])
        freedoms, which = np.unique(widths[a] * widths[b] * self.outputs, return_inverse=True)
        excess = statistics - chdtri(freedoms, _LEVEL / len(a))[which]
        found = []
        for i in np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > 0)]:
            first, second = sorted((bases[a[i]].column, bases[b[i]].column))
            found.append(InteractionTest((first, second), float(statistics[i])))
        return found
