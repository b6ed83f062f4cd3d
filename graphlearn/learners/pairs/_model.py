"""The fitted pair model."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from graphlearn.core import Array, cached_property, stored
from graphlearn.learners import Inputs, Predictor
from graphlearn.learners.pairs._held_out import (
    MEASURED,
    UNINFORMED,
    blended,
    case_of,
    pair_keys,
    record_covariates,
    stage_scores,
)
from graphlearn.learners.pairs._identity import find
from graphlearn.learners.pairs._records import PairRecords
from graphlearn.learners.pairs._sides import NEW, Side
from graphlearn.learners.pairs.solver import Stages
from graphlearn.numerics.calibration import Intervals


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


@stored("pair-model")
@dataclass
class PairModel(Predictor[Inputs]):
    """All that two classes and their companions add to a score, main effects included.

    Attributes
    ----------
    sides : [Side, Side]
    stages : (outputs,) of Stages
    blend : (cases, stages)
    measured : (pairs,)
        The sorted `pair_keys` of training, if pairs were measured more than once; else empty.
    records : PairRecords or None
        The training records. Without them, there are no held-out answers.
    intervals : Intervals or None
        Only for a number.
    objects : [(objects + 1, 2), (objects + 1, 2)]
        Only for a number: each side's `object_covariates`.
    """

    sides: list[Side]
    stages: list[Stages]
    blend: Array
    measured: Array
    records: PairRecords | None
    intervals: Intervals | None
    objects: list[Array]

    @property
    def classes(self) -> list[int]:
        """The positions of the classes that the model reads."""
        return sorted(index for side in self.sides for index in side.classes)

    @property
    def compared(self) -> list[int]:
        """The classes whose new objects a kernel compares with the known ones, as for titles."""
        return [
            index
            for side in self.sides
            for index, encoder in zip(side.described, side.encoders, strict=True)
            if encoder.source.kind != "label"
        ]

    @property
    def slopes(self) -> Array:
        """``(covariates, outputs)``."""
        return np.column_stack([output.products.covariates for output in self.stages])

    @cached_property
    def cross_fitted(self) -> tuple[Array, Array]:
        """The held-out scores and cases of the ``records``, which take five more fits."""
        assert self.records is not None
        return self.records.cross_fit(
            self.sides, self.stages[0], self.blend, len(self.measured) > 0
        )

    def __call__(self, inputs: Inputs) -> Array:
        return self.answers(inputs).scores

    def held_out(self, inputs: Inputs, rows: Array) -> Array:
        """The scores of training records, from fits that left them out."""
        return self.answers(inputs, rows).scores

    def answers(self, inputs: Inputs, rows: Array | None = None) -> PairScores:
        """``rows`` gives each record's position in training, or -1. Such a record is held out."""
        described = [side.describe(inputs) for side in self.sides]
        scores, cases = stage_scores(self.stages, described, inputs.features)
        known = [side.known[side.codes] for side in described]
        if len(self.measured):
            cases[find(pair_keys(*known), self.measured)[:-1] >= 0] = MEASURED
        scores = blended(scores, self.blend, cases)
        if rows is not None and (own := rows >= 0).any():
            scores[own], cases[own] = (part[rows[own]] for part in self.cross_fitted)
            scores[own] += inputs.features[own] @ self.slopes
        return PairScores(scores, cases, known)

    def informed(self, inputs: Inputs) -> Array:
        """Which records hold an object that the model knows or can describe."""
        described = [side.describe(inputs) for side in self.sides]
        return np.asarray(case_of(*(side.states[side.codes] for side in described)) != UNINFORMED)

    def training_rows(self, inputs: Inputs, target: Array) -> Array:
        """Each record's position among the ``records``, by its objects and its target; or -1."""
        if self.records is None:
            return np.full(len(target), -1)
        described = [side.describe(inputs) for side in self.sides]
        objects = [
            d.known[d.codes] % len(s.features) for d, s in zip(described, self.sides, strict=True)
        ]
        is_new = np.any([side.states[side.codes] == NEW for side in described], axis=0)
        return np.where(is_new, -1, self.records.find(np.array(objects), target))

    def half_width(self, answers: PairScores, gaps: Array, level: float) -> Array:
        """Half a number's interval. Missing covariates add the standard deviation ``gaps``."""
        assert self.intervals is not None
        objects = [table[rows] for table, rows in zip(self.objects, answers.known, strict=True)]
        covariates = record_covariates(answers.scores[:, 0], answers.cases, objects)
        own = self.intervals.half_width(covariates, level, answers.cases)
        return np.asarray(np.hypot(own, ndtri((1 + level) / 2) * gaps))
