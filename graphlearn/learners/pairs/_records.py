"""A pair model's training records, and their scores by cross-fitting.

A model partly fits a wrong value in its training records, and its errors there are too small.
So an audit or a draw takes a training record's score from a fit that left the record out.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, cached_property, deal, generator, stored, track
from graphlearn.learners.pairs._held_out import (
    MEASURED,
    blended,
    held_out_scores,
    pair_keys,
    solver_for,
)
from graphlearn.learners.pairs._identity import find
from graphlearn.learners.pairs._sides import Side
from graphlearn.learners.pairs.solver import Pairs, Stages
from graphlearn.numerics import Loss

_FOLDS = 5
_LOSSES = {loss.__name__: loss for loss in Loss.__subclasses__()}


def _fingerprints(objects: Array, target: Array) -> Array:
    """A 64-bit hash of each record's two objects and its target."""
    bits = (target.astype(np.float32) + np.float32(0)).view(np.int32)
    cells = np.column_stack([*objects, bits]).astype(np.int64)
    return np.asarray(cells @ (generator(0, "pair hash").integers(2**63, size=cells.shape[1]) | 1))


@stored("pair-records")
@dataclass
class PairRecords:
    """What it takes to fit the objects' part of a pair model again.

    Attributes
    ----------
    objects : (2, n) of int
    target : (n, outputs)
    offset : (n, outputs)
        All else that is in a record's score, the covariates' effect included.
    weight : (n,)
    loss : str
    noise : float or None
        The loss's dispersion, if it is known.
    """

    objects: Array
    target: Array
    offset: Array
    weight: Array
    loss: str
    noise: float | None

    @classmethod
    def of(cls, pairs: Pairs, slopes: Array) -> "PairRecords":
        parts = pairs.target, pairs.offset + pairs.covariates @ slopes, pairs.weight
        target, offset, weight = (part.astype(np.float32) for part in parts)
        loss = type(pairs.loss).__name__
        return cls(pairs.objects.astype(np.int32), target, offset, weight, loss, pairs.noise)

    @cached_property
    def _index(self) -> tuple[Array, ...]:
        """The sorted fingerprints, a record for each, and each record's place among them."""
        keys = _fingerprints(self.objects, self.target)
        return np.unique(keys, return_index=True, return_inverse=True)

    def find(self, objects: Array, target: Array) -> Array:
        """The position of the record with these objects and this target, or -1."""
        # An outlier was clipped for training.
        target = target.clip(self.target.min(axis=0), self.target.max(axis=0))
        keys, rows, _ = self._index
        return np.asarray(np.append(rows, -1)[find(_fingerprints(objects, target), keys)[:-1]])

    def cross_fit(
        self, sides: list[Side], fitted: Stages, blend: Array, repeated: bool
    ) -> tuple[Array, Array]:
        """Each record's score and case, from the stages that are in ``fitted``.

        Copies of a record are held out together. Only if pairs are ``repeated`` is a measured pair
        a case of its own.
        """
        n, rng = len(self.weight), generator(0, "pair folds")
        objects = self.objects.astype(np.int64)
        is_whole = (objects < [[len(side.keys)] for side in sides]).all(axis=0)
        keys = np.where(is_whole, pair_keys(*objects), -1 - np.arange(n))
        codes = np.unique(keys, return_inverse=True)[1]
        target, offset, weight = (a.astype(float) for a in (self.target, self.offset, self.weight))
        loss = _LOSSES[self.loss]()
        pairs = Pairs(objects, codes, np.zeros((n, 0)), target, offset, weight, loss, self.noise)
        solver, fold_of = solver_for(sides, pairs, rng), deal(self._index[2], _FOLDS, rng)
        scores, cases = np.zeros(target.shape), np.zeros(n, dtype=int)
        for fold in track(np.unique(fold_of), "Holding out pairs"):
            out = fold_of == fold
            training, held = pairs.take(~out), pairs.take(out)
            stages = solver.fit(
                training, factors=fitted.factors is not None, profiles=fitted.profiles is not None
            )
            by_stage, found, _ = held_out_scores(stages, sides, training, held)
            cases[out] = np.where((found == MEASURED) & (not repeated), 0, found)
            scores[out] = blended(by_stage, blend, cases[out])
        return scores, cases
