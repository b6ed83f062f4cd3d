"""The fitted pair model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, stored
from graphlearn.pairs._held_out import MEASURED, UNINFORMED, PairIntervals, case_of
from graphlearn.pairs._identity import find
from graphlearn.pairs._sides import Described, Side
from graphlearn.records import Column
from graphlearn.solvers.pairs import PairInputs, Stages


@dataclass(frozen=True)
class PairScores:
    """The model's answers for some records.

    Attributes
    ----------
    scores : (n, outputs)
    cases : (n,)
    known : [(n,), (n,)]
        Each object's position in training, or -1.
    """

    scores: Array
    cases: Array
    known: list[Array]

    @property
    def informed(self) -> Array:
        """Which records hold an object that the model knows or can describe."""
        return np.asarray(self.cases != UNINFORMED)


@stored("pair-model")
@dataclass
class PairModel:
    """All that two classes and their companions add to a score, main effects included.

    Attributes
    ----------
    sides : [Side, Side]
    stages : (outputs,) of Stages
    blend : (cases, stages)
    intervals : PairIntervals or None
        For a number.
    measured : (pairs,)
        The sorted `pair_keys` of training, if pairs were measured more than once; else empty.
    """

    sides: list[Side]
    stages: list[Stages]
    blend: Array
    intervals: PairIntervals | None
    measured: Array

    @property
    def classes(self) -> list[int]:
        """The positions of the classes that the model reads."""
        return sorted(index for side in self.sides for index in side.classes)

    @property
    def compared(self) -> list[int]:
        """Those whose new objects it can compare with the known ones, as it does long labels."""
        return [
            index
            for side in self.sides
            for index, encoder in zip(side.described, side.encoders, strict=True)
            if encoder.source.kind != "label"
        ]

    def __call__(self, columns: Sequence[Column], context: Array | None = None) -> PairScores:
        """``columns`` has a place for every class, but only those of `classes` are looked at."""
        described = [side.describe(columns) for side in self.sides]
        context = np.zeros((len(described[0].codes), 0)) if context is None else context
        scores, cases = stage_scores(self.stages, described, context)
        known = [side.known[side.codes] for side in described]
        if len(self.measured):
            cases[find(pair_keys(*known), self.measured)[:-1] >= 0] = MEASURED
        return PairScores(blended(scores, self.blend, cases), cases, known)

    def half_width(self, answers: PairScores, level: float) -> Array:
        """Half the width of the intervals around a number's scores."""
        assert self.intervals is not None
        return self.intervals.half_width(answers.scores[:, 0], answers.cases, answers.known, level)


def pair_keys(first: Array, second: Array) -> Array:
    """A number for each pair of positions, which is negative if either is."""
    return np.asarray(first.astype(np.int64) << 32 | second)


def stage_scores(
    stages: list[Stages], sides: list[Described], context: Array
) -> tuple[Array, Array]:
    """The records' ``(n, outputs, stages)`` scores, and their cases."""
    given = [side.features for side in sides], [side.known for side in sides]
    pairs = PairInputs(np.array([side.codes for side in sides]), context)
    scores = np.stack([output.scores(*given, pairs) for output in stages], axis=1)
    return scores, case_of(*(side.states[side.codes] for side in sides))


def blended(scores: Array, blend: Array, cases: Array) -> Array:
    return np.asarray(np.einsum("nks,ns->nk", scores, blend[cases]))
