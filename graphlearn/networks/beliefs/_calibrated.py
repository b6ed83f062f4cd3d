"""What gives a number's or a label's final answers: a stack of base learners, or a pair model."""

from abc import abstractmethod

from graphlearn.core import Array
from graphlearn.learners import Predictor
from graphlearn.networks.beliefs._belief import Evidence
from graphlearn.records import Column


class Calibrated(Predictor[Evidence]):
    """A predictor of values or logits that has been calibrated on held-out records.

    Given the records' ``truth``, it answers for a training record as if it had not learned it.
    """

    @abstractmethod
    def __call__(self, inputs: Evidence, truth: Column | None = None) -> Array:
        """``(n, outputs)``."""

    def interval(
        self, inputs: Evidence, level: float, truth: Column | None = None
    ) -> tuple[Array, Array]:
        """A number's predictions ``(n, 1)`` and their intervals ``(n, 2)``, from one pass."""
        raise NotImplementedError

    @property
    def compared(self) -> list[int]:
        """The classes whose unseen objects it compares with known ones, though they be labels."""
        return []
