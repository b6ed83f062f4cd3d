"""The fitted self-tuning model, whatever the size of the table that it came from."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from graphlearn.additive.gam.columns._encoder import Cells, Coded, Coder
from graphlearn.additive.gam.terms._joint import Joint
from graphlearn.core import Array
from graphlearn.solvers.smoothing import Lookup, interpolate


@dataclass
class Slots:
    """The term that each of the lookup's tables, surfaces and slopes adds to.

    A joint term is the last. A term that nothing adds to is zero.
    """

    tables: list[int]
    surfaces: list[int]
    slopes: list[int]


@dataclass
class Predictor:
    """Scores are ``lookup`` plus ``joint``; contributions are their parts, less ``centres``.

    ``transfers`` has the shape of the lookup's values. It is the part of the joint term that is
    a sum of functions of single columns, and contributions credit it to those columns.

    ``base`` is the training mean of a number, or the classes' shares. Of the variance that their
    gaps leave in the score, training rows have ``typical_variance`` on average, and few have more
    than ``unusual_variance``; a row that does has its logits moved along ``drift``. ``errors``
    holds each scale's standard errors at its points.
    """

    coder: Coder
    lookup: Lookup
    joint: Joint | None
    slots: Slots
    transfers: Array
    centres: Array
    base: Array
    errors: list[Array]
    drift: Array
    typical_variance: float = 0.0
    unusual_variance: float = 0.0

    @property
    def intercept(self) -> Array:
        return self.lookup.intercept + self.centres.sum(axis=0)

    def raw_scores(self, coded: Coded) -> Array:
        scores = self.lookup.scores(coded.positions, coded.dense)
        return scores if self.joint is None else scores + self.joint.scores(coded.positions)

    def raw_contributions(self, coded: Coded) -> Array:
        lookup, positions = self.lookup, coded.positions
        parts = np.zeros((len(self.centres), len(positions), self.centres.shape[1]))
        for q, term in enumerate(self.slots.tables):
            parts[term] = interpolate(self.table(q), positions[:, q])
        for term, surface in zip(self.slots.surfaces, lookup.surfaces, strict=True):
            surface.add_to(parts[term], positions)
        for term, features, slopes in zip(
            self.slots.slopes, coded.dense, lookup.slopes, strict=True
        ):
            parts[term] = features @ slopes
        if self.joint is not None:
            moved = Lookup(0 * lookup.intercept, lookup.starts, self.transfers, [], [])
            parts[-1] = self.joint.scores(positions) - moved.scores(positions, ())
        return parts.transpose(1, 0, 2)

    def table(self, scale: int) -> Array:
        """A scale's term at each of its states."""
        states = slice(*self.lookup.starts[scale : scale + 2])
        return self.lookup.values[states] + self.transfers[states]

    def scores(self, cells: Cells) -> tuple[Array, Array]:
        """``(rows, outputs)`` scores, and the variance that each row's gaps leave in them."""
        coded = self.coder.complete(cells)
        scores = self.raw_scores(coded)
        scores[cells.empty] = self.intercept
        return scores, coded.variance

    def contributions(self, cells: Cells) -> Array:
        parts = self.raw_contributions(self.coder.complete(cells)) - self.centres
        parts[cells.empty] = 0.0
        return parts

    def softened(self, coded: Coded) -> tuple[Array, Array]:
        """Logits that allow for the gaps, and how unusual each row's gaps are, from 0 to 1."""
        scores = self.raw_scores(coded)
        # With several outputs the logit is a difference of two scores.
        spread = np.pi / 8 * min(scores.shape[1], 2)
        inverse = 1 / np.sqrt(1 + spread * coded.variance)[:, None]
        excess = np.maximum(1 - inverse * np.sqrt(1 + spread * self.unusual_variance), 0)
        return scores * (inverse * np.sqrt(1 + spread * self.typical_variance)), excess

    def probabilities(self, cells: Cells) -> Array:
        logits, excess = self.softened(self.coder.complete(cells))
        chances = as_chances(logits + excess * self.drift)
        chances[cells.empty] = self.base
        return chances


def as_chances(logits: Array) -> Array:
    """``(rows, classes)``; a single logit is that of the second of two classes."""
    if logits.shape[1] > 1:
        return softmax(logits, axis=1)
    return np.hstack([expit(-logits), expit(logits)])
