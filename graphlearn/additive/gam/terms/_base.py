"""The protocol of a term that is not tabulated."""

from abc import ABC, abstractmethod

from graphlearn.additive.gam.columns._encoder import CompletedCells
from graphlearn.core import Array
from graphlearn.solvers.smoothing import Coordinates


class FurtherTerm(ABC):
    """A part of the score that follows the lookup. Subclasses are dataclasses, and are saved."""

    @abstractmethod
    def __call__(self, completed: CompletedCells, so_far: Array) -> tuple[Array, Array | float]:
        """What the term adds to the ``(rows, outputs)`` scores so far, and to their variance."""

    @property
    def leaves(self) -> list[int]:
        """The leaves that it answers for wholly, from the records themselves, gaps included."""
        return []

    @property
    def coordinates(self) -> list[Coordinates]:
        """The tables that it reads at the rows' positions, whose sizes a model file must fit."""
        return []
