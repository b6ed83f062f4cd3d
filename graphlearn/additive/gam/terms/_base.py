"""What a term reads if it is not a table: such a term is a `Predictor` of these inputs."""

from typing import NamedTuple

from graphlearn.additive.gam.columns._encoder import CompletedCells
from graphlearn.core import Array


class TermInputs(NamedTuple):
    """Rows with their gaps ``completed``, and the ``(rows, outputs)`` ``scores`` so far."""

    completed: CompletedCells
    scores: Array
