"""The training set of one target's base learners, and their predictions on validation rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array, cached_property, parallel_map, subsample
from graphlearn.learners import Inputs, Learner, Predictor, Response
from graphlearn.networks.beliefs._belief import Belief, Evidence
from graphlearn.networks.beliefs._subjects import Subjects
from graphlearn.networks.encoding import FeatureBatch, Schema


@dataclass
class Estimate:
    """A fitted base learner, with all that stacking needs of it.

    Attributes
    ----------
    predictor : Predictor
    held_out : (validation rows, outputs)
        Its prediction for each row, from a fit without that row's group.
    weight : float
        The prior mean of its weight in the blend.
    is_final : bool
        Whether its order of a label's levels must stand, so that only its scale is fitted.
    is_probability : bool
        Whether a label's answers are probabilities less the base rates, and not logits.
    variance : (validation rows,) or None
        Its expected squared errors, if it is the *anchor*: the last estimate, whose weight is 1 and
        to which the others are corrections.
    """

    predictor: Predictor[Evidence]
    held_out: Array
    weight: float
    is_final: bool = False
    is_probability: bool = False
    variance: Array | None = None


@dataclass
class HeldOut:
    """The validation rows of one target, with the beliefs of the models that did not see them.

    Attributes
    ----------
    rows : (validation rows,)
        Each row's record in the sample.
    weight : (validation rows,)
        Such that a record counts about once in all.
    is_copy : (validation rows,) of bool
        Whether the row is a copy of its record with further classes hidden.
    folds : list of (FeatureBatch, Belief)
        The rows of each fold, in the order of ``rows``.
    """

    rows: Array
    weight: Array
    is_copy: Array
    folds: list[tuple[FeatureBatch, Belief]]

    def collect(self, answer: Callable[[FeatureBatch, Belief], Array]) -> Array:
        """Apply a function to each fold, and join the results in the order of ``rows``."""
        return np.concatenate(list(parallel_map(lambda fold: answer(*fold), self.folds)))

    def answers_of(self, predictor: Predictor[Evidence]) -> Array:
        return self.collect(lambda batch, belief: predictor(Evidence(batch, belief)))

    @property
    def spread(self) -> Array:
        return np.concatenate([belief.spread for _, belief in self.folds])

    @property
    def evidence(self) -> Array:
        return np.concatenate([belief.evidence for _, belief in self.folds])

    def estimate(self, predictor: Predictor[Evidence], weight: float) -> Estimate:
        """The estimate of a base learner that is too simple to overfit, and so needs no refits."""
        return Estimate(predictor, self.answers_of(predictor), weight)


@dataclass
class TrainingSet:
    """What the base learners of one target are fitted to.

    Attributes
    ----------
    schema : Schema
    sample : FeatureBatch
    target : int
    rows : (m,)
        The sample's records that hold the target, in order.
    outputs : (m, outputs)
        What to predict for them, centred: one-hot levels, or standardised values.
    levels : (outputs, width) or None
        For a label, the features of its levels.
    groups : (n,)
        A code for each record of the sample. A group is always held out whole.
    inputs_of : callable
        From some of those rows to their records without the target.
    held_out : HeldOut
    spare : int
        How many records a costly learner may take beyond those that are held out.
    quick : bool
        Whether costly base learners are to be left out, as in an audit of every class.
    rng : numpy.random.Generator
    subjects : Subjects or None
    """

    schema: Schema
    sample: FeatureBatch
    target: int
    rows: Array
    outputs: Array
    levels: Array | None
    groups: Array
    inputs_of: Callable[[Array], Inputs]
    held_out: HeldOut
    spare: int
    quick: bool
    rng: np.random.Generator
    subjects: Subjects | None

    @property
    def answers(self) -> Array:
        """The true outputs of the validation rows."""
        return self.outputs[np.searchsorted(self.rows, self.held_out.rows)]

    @cached_property
    def inputs(self) -> Inputs:
        return self.inputs_of(self.rows)

    def within_budget(self) -> "TrainingSet":
        """The records of the validation rows, and a random ``spare`` more, for a costly learner."""
        kept = np.isin(self.rows, self.held_out.rows)
        rest = np.flatnonzero(~kept)
        kept[rest[subsample(len(rest), self.spare, self.rng)]] = True
        return replace(self, rows=self.rows[kept], outputs=self.outputs[kept])

    def learn(self, learner: Learner, weight: float, *, marked: bool = False) -> list[Estimate]:
        """Fit a base learner. The list holds its estimate, or is empty if it has nothing to learn.

        With ``marked``, the learner is told which records the validation rows come from, and need
        give held-out predictions only for those.
        """
        groups = self.groups[self.rows]
        validation = np.isin(groups, self.groups[self.held_out.rows]) if marked else None
        response = Response(self.outputs, np.ones(len(groups)), groups, validation=validation)
        if (fit := learner.fit(self.inputs, response, self.rng)) is None:
            return []
        folds = self.held_out.folds
        ends = np.cumsum([len(batch) for batch, _ in folds])
        places = np.split(np.searchsorted(self.rows, self.held_out.rows), ends[:-1])
        asked = [(Evidence(*fold), at) for fold, at in zip(folds, places, strict=True) if len(at)]
        answers = parallel_map(lambda each: fit.held_out(*each), asked)
        return [Estimate(fit.predictor, np.concatenate(list(answers)), weight)]
