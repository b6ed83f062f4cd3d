"""A partly fitted model, to whose residuals each further term is fitted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.additive._base import TrainingData
from graphlearn.additive._components import Term
from graphlearn.additive.gam._model import AdditivePredictor
from graphlearn.additive.gam.columns._encoder import EncodedCells
from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.additive.gam.likelihoods._response import Response
from graphlearn.additive.gam.terms._base import TermInputs
from graphlearn.core import Array
from graphlearn.learners import Predictor
from graphlearn.records import Table


@dataclass
class Draft:
    """The model so far, and the sample that it was grown on.

    Attributes
    ----------
    training : TrainingData
        All the records, for a term that needs more than the sample.
    response : Response
        Gives any table's targets and weights, and the loss of the predictor's scores.
    predictor : AdditivePredictor
    terms : (terms,)
    bases : (grids,)
    cells : EncodedCells
        The sample. Its ``table`` holds the records themselves.
    groups : (rows,)
        A code that the rows of one group share. Every held-out step keeps them together.
    optimism : callable
        From positions of rows to their scores less their leave-one-out scores.
    size : int
        The number of weights that the search fitted, for each output.
    seed : int
    read : callable
        Any of the training records as cells, like those of the sample.
    last_held_out : callable or None
        If the last term interpolates the sample, its held-out answers, as in a `Fit`.
        ``optimism`` is then that of the other terms.
    validation : (m,) or None
        The only rows that have held-out scores; by default all do.
    """

    training: TrainingData
    response: Response
    predictor: AdditivePredictor
    terms: list[Term]
    bases: Sequence[ColumnBasis]
    cells: EncodedCells
    groups: Array
    optimism: Callable[[Array], Array]
    size: int
    seed: int
    read: Callable[[Table], EncodedCells]
    last_held_out: Callable[[TermInputs, Array], Array] | None = None
    validation: Array | None = None

    def held_out(self, shown: EncodedCells, rows: Array, optimism: Array) -> tuple[Array, Array]:
        """`AdditivePredictor.scores` of all or part of some rows, had the model not seen them."""
        predictor = self.predictor
        if self.last_held_out is not None:
            predictor = replace(predictor, further=predictor.further[:-1])
        completed = predictor.encoder.complete(shown)
        scores = predictor.raw_scores(completed)[0] - optimism
        if self.last_held_out is not None:
            scores += self.last_held_out(TermInputs(completed, scores), rows)
        scores[predictor.empty(shown)] = predictor.intercept
        return scores, completed.variance

    def add(self, further: Predictor[TermInputs], term: int) -> None:
        """Append a fitted term, which adds to ``terms[term]``."""
        predictor = self.predictor
        predictor.further.append(further)
        predictor.slots.further.append(term)
        lacking = len(self.terms) - len(predictor.centres)
        predictor.centres = np.pad(predictor.centres, ((0, lacking), (0, 0)))
