"""A model in the making, from which each further term learns what is left to explain."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from graphlearn.additive._base import TrainingData
from graphlearn.additive._components import Term
from graphlearn.additive.gam._model import AdditivePredictor
from graphlearn.additive.gam.columns._encoder import EncodedCells
from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.additive.gam.likelihoods._response import Response
from graphlearn.additive.gam.terms._base import FurtherTerm
from graphlearn.core import Array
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
        For some of the rows, how far their scores have moved by the model's having seen them.
    seed : int
    read : callable
        Any of the training records as cells, like those of the sample.
    stand_in : (FurtherTerm, rows) or None
        For a last term that knows the sample by heart: a version of it fitted without some rows,
        and those rows. ``optimism`` is then that of the stand-in, and known only there.
    """

    training: TrainingData
    response: Response
    predictor: AdditivePredictor
    terms: list[Term]
    bases: Sequence[ColumnBasis]
    cells: EncodedCells
    groups: Array
    optimism: Callable[[Array], Array]
    seed: int
    read: Callable[[Table], EncodedCells]
    stand_in: tuple[FurtherTerm, Array] | None = None

    def add(self, further: FurtherTerm, term: int) -> None:
        """Append a fitted term, which adds to ``terms[term]``."""
        predictor = self.predictor
        predictor.further.append(further)
        predictor.slots.further.append(term)
        lacking = len(self.terms) - len(predictor.centres)
        predictor.centres = np.pad(predictor.centres, ((0, lacking), (0, 0)))
