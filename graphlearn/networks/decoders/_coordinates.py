"""Gaps inside a vector, filled with help from the other classes and from similar vectors."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, blocks, cached, generator
from graphlearn.features import HeldOutCells, VectorCompletion
from graphlearn.networks.beliefs import Target, each_block
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.records import Table

# The most features of other classes that join a vector. More would crowd out its own factors.
_COMPANIONS = 32
# The most sampled records that serve for validation and as donors, and the rows in a block.
_ROWS, _BLOCK_ROWS = 2000, 512
# The donors of a fill, and the weight that the fill keeps against theirs, so that one distant donor
# cannot decide it.
_NEIGHBOURS, _DOUBT = 12, 0.1
# Distances count a coordinate up to so many deviations, so that a rare spike does not rule them.
_REACH = 3.0
# The values of `CoordinateFiller.share` that are tried.
_SHARES = (0.2, 0.4, 0.6, 0.8, 1.0)
# The share of cells that are hidden to measure errors: enough to count, and leaving most of a row.
_HIDDEN = 0.2


def _beside(vectors: Array, batch: FeatureBatch, picks: Array) -> Array:
    """The vectors, and then some features of their records, NaN where the class is missing."""
    owners = np.searchsorted(batch.bounds, picks, side="right") - 1
    features = np.where(batch.observed[:, owners], batch.features[:, picks], np.nan)
    return np.hstack([vectors, features])


def _most_correlated(features: Array, vectors: Array) -> Array:
    """The positions of the features that correlate most with the vectors' coordinates."""
    features, vectors = (values - values.mean(axis=0) for values in (features, vectors))
    features, vectors = (
        values / np.linalg.norm(values, axis=0).clip(1e-300) for values in (features, vectors)
    )
    power = np.square(features.T @ vectors).sum(axis=1)
    best = np.argsort(-power, kind="stable")[:_COMPANIONS]
    return np.sort(best[power[best] > 0])


def _sampled_rows(target: Target) -> Array:
    rows = np.flatnonzero(target.sample.observed)
    return rows[:: len(rows) // _ROWS + 1]


def completion_errors(target: Target) -> Array:
    """The typical error ``(d,)`` of a coordinate that is filled from the rest of its vector."""
    own, vectors = target.encoder.completion, target.sample.values[_sampled_rows(target)]
    assert own is not None
    rng = generator(target.network.seed, "errors", target.index)
    hidden = (rng.random(vectors.shape) < _HIDDEN) & ~np.isnan(vectors)
    errors = np.where(hidden, own(np.where(hidden, np.nan, vectors)) - vectors, 0.0)
    # One more cell, as wrong as a blind guess, keeps a few lucky ones from claiming certainty.
    return np.asarray(
        np.sqrt((np.sum(errors**2, axis=0) + own.scale**2) / (hidden.sum(axis=0) + 1))
    )


@dataclass
class _Donors:
    """Training vectors, as ``standard`` values that ``own`` completed, and which were ``held``."""

    own: VectorCompletion
    standard: Array
    held: Array

    @classmethod
    def of(cls, own: VectorCompletion, vectors: Array) -> "_Donors":
        return cls(own, own.standard(own(vectors)), ~np.isnan(vectors))

    def shift(self, vectors: Array, filled: Array) -> Array:
        """From each fill to the mean of the nearest donors that hold its coordinate.

        Weights fall smoothly to zero, so that rounding error cannot decide between tied donors.
        """
        start, given = self.own.standard(filled), ~np.isnan(vectors)
        asked, donors = start.clip(-_REACH, _REACH) * given, self.standard.clip(-_REACH, _REACH)
        distances = given @ np.square(donors).T - 2 * asked @ donors.T
        distances += np.square(asked).sum(axis=1, keepdims=True)
        last = min(_NEIGHBOURS, len(donors) - 1)
        weights = (1 - distances / (np.partition(distances, last)[:, [last]] + 1e-3)).clip(0)
        mass = weights @ self.held
        pull = weights @ (self.standard * self.held) - mass * start
        return np.asarray(self.own.scale * pull / (mass + _DOUBT))


@cached
@dataclass
class CoordinateFiller:
    """Two refinements of a vector's own completion, each kept if it does better on hidden cells.

    Attributes
    ----------
    picks : (k,) of int
        Features of other classes, among a batch's.
    joint : VectorCompletion or None
        Of the vector followed by those features.
    share : float
        How far a fill moves towards the nearest training vectors, which know what is not linear.
    """

    picks: Array
    joint: VectorCompletion | None = None
    share: float = 0.0

    @classmethod
    def fit(cls, target: Target) -> "CoordinateFiller":
        own, rows = target.encoder.completion, _sampled_rows(target)
        assert own is not None
        filler, vectors = cls(np.zeros(0, dtype=int)), target.sample.values[rows]
        trial = HeldOutCells.of(vectors, generator(target.network.seed, "cells", target.index))
        # Only a version-1 file has no fence, and it keeps the fills that it gave.
        if not trial.are_enough or own.fence is None:
            return filler
        rest, batch = trial.hidden_in(vectors), target.network.batch.take(rows)
        alone = VectorCompletion.fit(rest)
        filled = alone(rest)
        picks = _most_correlated(batch.showing(target.shown).features, alone.standard(filled))
        if len(picks):
            joint = VectorCompletion.fit(together := _beside(rest, batch, picks))
            if trial.favour(helped := joint(together)[:, : rest.shape[1]], filled, own.scale):
                filler, filled = cls(picks, joint), helped
        shift = _Donors.of(alone, rest).shift(rest, filled)
        share = min(_SHARES, key=lambda s: trial.losses(filled + s * shift, own.scale).sum())
        filler.share = share * trial.favour(filled + share * shift, filled, own.scale)
        return filler

    def __call__(self, target: Target, table: Table) -> Array:
        """The records' vectors, of which only the gaps are to be read."""
        own, joint, cache = target.encoder.completion, self.joint, target.network.cache
        assert own is not None

        def donors() -> _Donors:
            return _Donors.of(own, target.sample.values[_sampled_rows(target)])

        near = cache.get(f"donors of {target.index}", donors) if self.share else None

        def complete(block: Table) -> Array:
            vectors = target.source.read(block).values
            if joint is None:
                filled = own(vectors)
            else:
                together = _beside(vectors, target.schema.encode(block, target.shown), self.picks)
                filled = joint(together)[:, : vectors.shape[1]]
            return filled if near is None else filled + self.share * near.shift(vectors, filled)

        table.prepare(target.schema.columns)
        parts = [table.take(rows) for rows in blocks(len(table), _BLOCK_ROWS)]
        return np.asarray(each_block(parts, complete))
