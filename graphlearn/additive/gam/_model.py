"""The fitted self-tuning model, whatever the size of the table that it came from."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit, softmax

from graphlearn.additive.gam._lift import GapLift
from graphlearn.additive.gam.columns._encoder import CompletedCells, EncodedCells, RowEncoder
from graphlearn.additive.gam.smoother import Lookup, Mixtures, interpolate
from graphlearn.additive.gam.terms._base import TermInputs
from graphlearn.core import Array, cached_property, stored
from graphlearn.learners import Predictor
from graphlearn.numerics.calibration import probit_inflation


@stored("slots")
@dataclass
class TermIndex:
    """The term that each part of the predictor adds to, by position among the star's terms.

    A term that nothing adds to is zero.

    Attributes
    ----------
    tables : (grids,)
    surfaces : (interactions of two grids,)
    slopes : (objects + tensors,)
    further : (further terms,)
    """

    tables: list[int]
    surfaces: list[int]
    slopes: list[int]
    further: list[int] = field(default_factory=list)


@stored("predictor", leaves="encoder", tables="lookup")
@dataclass
class AdditivePredictor:
    """Scores are ``lookup`` plus ``further``; contributions are their parts, less ``centres``.

    Attributes
    ----------
    encoder : RowEncoder
    lookup : Lookup
        The intercept, the columns' tables, their interactions, and the slopes on dense features.
    further : list of Predictor
        The terms that are not tables, in the order of their fitting, so a joint term is the first.
        A pair model lists the ``leaves`` that it covers, gaps included. The others list the
        ``coordinates`` that they read, whose sizes are checked when a model file is opened.
    slots : TermIndex
    transfers : (states + 1, outputs)
        The part of the joint term that is a sum of functions of single columns. Contributions
        credit it to those columns.
    centres : (terms, outputs)
        Each term's mean in training.
    base : (classes,) or (1,)
        The classes' shares, or the training mean of a number.
    errors : (grids,) of (points,)
        The standard error of each column's term.
    drift : (outputs,)
        The direction in which logits move for a row with unusually many gaps.
    typical_variance, unusual_variance : float
        The mean and the 95th percentile, over training rows, of the variance that gaps leave in the
        score.
    lift : GapLift or None
        If scores are logs of a mean, what gaps add to them. It is credited to the missing leaves.
    """

    encoder: RowEncoder
    lookup: Lookup
    further: list[Predictor[TermInputs]]
    slots: TermIndex
    transfers: Array
    centres: Array
    base: Array
    errors: list[Array]
    drift: Array
    typical_variance: float = 0.0
    unusual_variance: float = 0.0
    lift: GapLift | None = None

    @property
    def intercept(self) -> Array:
        return self.lookup.intercept + self.centres.sum(axis=0)

    @property
    def paired(self) -> list[int]:
        """The leaves that a pair model covers."""
        return [leaf for term in self.further for leaf in getattr(term, "leaves", ())]

    def empty(self, cells: EncodedCells) -> Array:
        """The rows with nothing in them. A pair model may know a level that its grid lacks."""
        rows = cells.empty
        for leaf in self.paired:
            rows = rows[~self.encoder.leaves[leaf].read(cells.table.take(rows)).observed]
        return rows

    @cached_property
    def _mixtures(self) -> Mixtures:
        return self.encoder.mixtures(self.lift.grids if self.lift else ())

    def lifts(self, completed: CompletedCells) -> Array:
        """``(rows, leaves)``: what each missing cell adds to the log of the mean."""
        assert self.lift is not None
        tables = replace(self.lookup, values=self.lookup.values + self.transfers)
        return self.lift(completed, tables, self._mixtures)

    def raw_scores(self, completed: CompletedCells) -> tuple[Array, Array]:
        scores = self.lookup.scores(completed.positions, completed.dense)
        if self.lift is not None:
            scores += self.lifts(completed).sum(axis=1, keepdims=True)
        for term in self.further:
            scores = scores + term(TermInputs(completed, scores))
        return scores, completed.variance

    def raw_contributions(self, completed: CompletedCells) -> Array:
        lookup, positions = self.lookup, completed.positions
        parts = np.zeros((len(self.centres), len(positions), self.centres.shape[1]))
        for q, term in enumerate(self.slots.tables):
            parts[term] = interpolate(self.table(q), positions[:, q])
        for term, surface in zip(self.slots.surfaces, lookup.surfaces, strict=True):
            surface.add_to(parts[term], positions)
        for term, features, slopes in zip(
            self.slots.slopes, completed.dense, lookup.slopes, strict=True
        ):
            parts[term] = features @ slopes
        if self.lift is not None:
            parts[: len(self.encoder.leaves), :, 0] += self.lifts(completed).T
        if self.further:
            moved = Lookup(0 * lookup.intercept, lookup.starts, self.transfers, [], [])
            parts[self.slots.further[0]] -= moved.scores(positions, ())
        for term, further in zip(self.slots.further, self.further, strict=True):
            parts[term] += further(TermInputs(completed, lookup.intercept + parts.sum(axis=0)))
        return parts.transpose(1, 0, 2)

    def table(self, grid: int) -> Array:
        """A grid's term at each of its states."""
        states = slice(*self.lookup.starts[grid : grid + 2])
        return self.lookup.values[states] + self.transfers[states]

    def scores(self, cells: EncodedCells) -> tuple[Array, Array]:
        """``(rows, outputs)`` scores, and the variance that each row's gaps leave in them."""
        scores, variance = self.raw_scores(self.encoder.complete(cells))
        scores[self.empty(cells)] = self.intercept
        return scores, variance

    def contributions(self, cells: EncodedCells) -> Array:
        parts = self.raw_contributions(self.encoder.complete(cells)) - self.centres
        parts[self.empty(cells)] = 0.0
        return parts

    def softened(self, completed: CompletedCells) -> tuple[Array, Array]:
        """Logits shrunk by the probit approximation, and each row's weight of ``drift``.

        That weight is 0 until the variance that the row's gaps leave exceeds ``unusual_variance``.
        """
        scores, unknown = self.raw_scores(completed)
        # With several outputs the logit is a difference of two scores.
        own, typical, unusual = (
            np.sqrt(probit_inflation(variance, min(scores.shape[1], 2)))
            for variance in (unknown, self.typical_variance, self.unusual_variance)
        )
        inverse = 1 / own[:, None]
        return scores * (inverse * typical), np.maximum(1 - inverse * unusual, 0)

    def probabilities(self, cells: EncodedCells) -> Array:
        logits, excess = self.softened(self.encoder.complete(cells))
        probabilities = as_probabilities(logits + excess * self.drift)
        probabilities[self.empty(cells)] = self.base
        return probabilities


def as_probabilities(logits: Array) -> Array:
    """``(rows, classes)``; a single logit is that of the second of two classes."""
    if logits.shape[1] > 1:
        return softmax(logits, axis=1)
    return np.hstack([expit(-logits), expit(logits)])
