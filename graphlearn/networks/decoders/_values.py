"""Vectors and numbers: predicted freely, and ranked among candidates like any other object.

A number's misfit is the log ratio of a wide, heavy-tailed density to the predicted one, so that a
wild value scores high even where its features are clipped.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtri
from sklearn.metrics import r2_score

from graphlearn.core import Array, cached
from graphlearn.networks.beliefs import Belief, Target
from graphlearn.networks.decoders._base import Guesser, Misfit
from graphlearn.networks.decoders._candidates import CandidateDecoder
from graphlearn.networks.decoders._coordinates import CoordinateFiller, completion_errors
from graphlearn.networks.decoders._regression import (
    Regression,
    deviation,
    winsorised_values,
)
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.numerics.calibration import Support, stops_of
from graphlearn.records import Column, Fills, Table, is_time, to_cells
from graphlearn.relations import ObjectClass

# The level of the interval that gives an error's deviation. Bounds mostly cut off a tail.
_WIDE = 0.9


@dataclass
class _ValueDecoder(CandidateDecoder):
    """What vectors and numbers share.

    Attributes
    ----------
    regression : Regression or None
    """

    questions: ClassVar[tuple[str, ...]] = ()
    judged_by: ClassVar = "errors"
    copies: ClassVar = False

    regression: Regression | None = None

    def fit(self, target: Target) -> Regression:
        return target.network.cache.fill(self, "regression", lambda: Regression.fit(target))

    def _values(self, target: Target, table: Table) -> Array:
        """Predictions as floats, ``(n, d)``."""
        return self.guess(target, table, None).values

    def score(self, outcomes: Array) -> float:
        return float(r2_score(outcomes[:, 0], outcomes[:, 1]))

    def guesser(self, target: Target, level: float | None) -> Guesser:
        regression = self.fit(target)
        return lambda batch, belief: (regression.predict(batch, belief), np.zeros((len(batch), 0)))


@cached
@dataclass
class VectorDecoder(_ValueDecoder):
    """The decoder of ``kind="vector"``.

    Attributes
    ----------
    filler : CoordinateFiller or None
        For the gaps inside vectors.
    """

    filler: CoordinateFiller | None = None

    def predict(self, target: Target, table: Table) -> Array:
        return self._values(target, table)

    def is_whole(self, truth: Column) -> Array:
        return np.asarray(np.isfinite(truth.values.sum(axis=1)))

    def outcomes(self, target: Target, table: Table, truth: Column) -> Array:
        return np.stack([truth.values, self._values(target, table)], axis=1)

    def errors(self, target: Target, table: Table) -> Array:
        spread = target.ask(table, lambda _, belief: belief.spread)
        tame = winsorised_values(target)
        absent = np.sqrt(spread)[:, None] * deviation(tame - tame.mean(axis=0))
        held = target.source.read(table).observed[:, None]
        return np.where(held, np.fmin(absent, completion_errors(target)), absent)

    def fills(self, target: Target, table: Table, rows: Array, values: Array) -> Fills:
        """Absent vectors as predicted; gaps inside the others, from all that the record holds."""
        source, domain = target.source, target.domain
        given = source.read(table).values
        gaps = np.isnan(given)
        holed = np.flatnonzero(gaps.any(axis=1))
        vectors = given[holed]
        vectors[np.searchsorted(holed, rows)] = values.reshape(len(rows), source.width)
        if len(partial := np.setdiff1d(holed, rows)):
            filler = target.network.cache.fill(self, "filler", lambda: CoordinateFiller.fit(target))
            vectors[np.searchsorted(holed, partial)] = filler(target, table.take(partial))
        vectors = np.where(gaps[holed], domain.valid(vectors), given[holed])
        if not source.stacked:
            flat = source.dtypes[0] in ("int", "float")
            return {source.columns[0]: (holed, vectors[:, 0] if flat else vectors)}
        return {
            name: (holed[gaps[holed, at]], to_cells(vectors[gaps[holed, at], at], dtype))
            for at, (name, dtype) in enumerate(zip(source.columns, source.dtypes, strict=True))
            if not np.isnan(domain.low[at])
        }


@cached
@dataclass
class NumberDecoder(_ValueDecoder):
    """The decoder of ``kind="number"``.

    Attributes
    ----------
    quick_regression : Regression or None
        The one that audits.
    stops : (2,) or None
        The least and the most that is predicted.
    support : Support or None
        For intervals alone, since it reads every other class.
    """

    questions: ClassVar = ("predict_interval", "contributions")
    is_scalar: ClassVar = True

    quick_regression: Regression | None = None
    stops: Array | None = None
    support: Support | None = None

    @classmethod
    def suits(cls, source: ObjectClass) -> bool:
        dtype = source.dtypes[0]
        return not source.stacked and (dtype in ("int", "float") or is_time(dtype))

    def _support(self, target: Target) -> Support:
        def fit() -> Support:
            inputs = {
                index: column.values
                for index, column in enumerate(target.network.sample)
                if target.shown[index]
                and target.schema.encoders[index].source.kind in ("number", "vector")
                and column.observed.any()
            }
            limits = np.append(target.domain.low, target.domain.high)
            # Related records are no fresh draws from one law, so training's range bounds nothing.
            records = 0 if target.network.model.trials else target.domain.held
            return Support.of(
                winsorised_values(target)[:, 0], inputs if records else {}, limits, records
            )

        return target.network.cache.fill(self, "support", fit)

    def predict(self, target: Target, table: Table) -> Array:
        return target.typed(self._values(target, table)[:, 0])

    def _as_given(self, target: Target, candidates: Column) -> Array:
        # Rounding to a training type of whole numbers would change a candidate.
        return candidates.objects()

    def guesser(self, target: Target, level: float | None) -> Guesser:
        regression, cache = self.fit(target), target.network.cache
        stops = cache.fill(self, "stops", lambda: stops_of(winsorised_values(target)[:, 0]))
        support = None if level is None else self._support(target)

        def guess(batch: FeatureBatch, belief: Belief) -> tuple[Array, Array]:
            if support is None or level is None:
                predicted, ends = regression.predict(batch, belief), np.zeros((len(batch), 0))
            else:
                predicted, ends = regression.interval(batch, belief, level)
                ends = _supported(target, regression, support, batch, ends, level)
            return np.clip(predicted, *stops), ends

        return guess

    def predict_interval(self, target: Target, table: Table, level: float) -> Array:
        bounds = self.guess(target, table, level).certainty
        if is_time(target.source.dtypes[0]):
            return target.typed(bounds.ravel()).reshape(-1, 2)
        return bounds

    def quantities(self, target: Target) -> Callable[[FeatureBatch, Belief], Array]:
        """The predictions before any rounding or clipping, with times in days."""
        return self.fit(target).predict

    def misfit(self, target: Target) -> Misfit:
        regression = target.network.cache.fill(
            self, "quick_regression", lambda: Regression.fit(target, quick=True)
        )
        return lambda shown, belief, whole: regression.misfit(
            shown, belief, whole.columns[target.index]
        )

    def outcomes(self, target: Target, table: Table, truth: Column) -> Array:
        predicted = self._values(target, table)
        predicted = np.round(predicted) if target.source.dtypes[0] == "int" else predicted
        return np.stack([truth.values[:, None], predicted], axis=1)

    def errors(self, target: Target, table: Table) -> Array:
        regression = self.fit(target)
        ends = target.ask(table, lambda batch, belief: regression.interval(batch, belief, _WIDE)[1])
        return np.asarray(np.diff(ends) / (2 * ndtri((1 + _WIDE) / 2)))

    def fills(self, target: Target, table: Table, rows: Array, values: Array) -> Fills:
        return super().fills(target, table, rows, target.domain.valid(values.reshape(-1, 1))[:, 0])


def _supported(
    target: Target,
    regression: Regression,
    support: Support,
    batch: FeatureBatch,
    ends: Array,
    level: float,
) -> Array:
    """Intervals that keep to the training range, unless a record's inputs lie beyond theirs."""

    def predict(rows: Array, moved: dict[int, Column]) -> Array:
        columns = [moved.get(q) or c.take(rows) for q, c in enumerate(batch.columns)]
        other = target.schema.encode_columns(columns).showing(batch.observed[rows])
        other.is_known, other.related = (own := batch.take(rows)).is_known, own.related
        return regression.predict(other, target.network.model.belief(other, target.index))[:, 0]

    middle = ends.mean(axis=1)
    trends = support.trends(dict(enumerate(batch.columns)), predict, middle, level)
    return support.bound(ends, middle, trends, level)
