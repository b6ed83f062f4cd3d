"""A model's raw prediction of a target, and the predictors that take it as their input."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from graphlearn.core import Array
from graphlearn.learners import Inputs, Predictor
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.records import Column


@dataclass
class Belief(ABC):
    """A model's prediction of a target for each record of a batch, before any calibration.

    Attributes
    ----------
    mean : (n, width)
        A point in the target's feature space.
    spread : (n,)
        The relative uncertainty: 1 for a record with no evidence, and towards 0 with more.
    evidence : (n,) of bool
        Whether the record holds anything that is related to the target.
    context : (n, inputs)
        The covariates of the base learners, such as the neighbours' filled features.
    """

    mean: Array
    spread: Array
    evidence: Array
    context: Array

    @abstractmethod
    def score(self, candidates: Array) -> Array:
        """How well each candidate's features suit each record, ``(n, candidates)``."""

    @abstractmethod
    def score_own(self, features: Array) -> Array:
        """The same score for one object a record, ``(n,)``."""


@dataclass
class Evidence(Inputs):
    """A learner's inputs: a ``batch`` of records, and the ``belief`` about their target."""

    batch: FeatureBatch
    belief: Belief

    @property
    def features(self) -> Array:
        return self.belief.context

    @property
    def observed(self) -> Array:
        return self.batch.observed

    def column(self, index: int) -> Column:
        return self.batch.columns[index]


@runtime_checkable
class Routed(Protocol):
    """A predictor that sends each record to one of several regressions.

    The stack fits separate weights for each of the ``routes`` special ones.
    """

    @property
    def routes(self) -> int: ...

    def route(self, batch: FeatureBatch) -> Array:
        """Each record's special route, counted from 1, or 0 for the general one."""


class Calibrated(Predictor[Evidence]):
    """The final predictor of a number's values or a label's logits: a stack, or a pair model.

    It has been calibrated on held-out records. Given the records' ``truth``, it predicts for a
    training record as if it had not been fitted on it.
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
        """The classes, labels included, whose unseen objects it compares with known ones."""
        return []
