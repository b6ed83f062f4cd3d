"""What records say of a target, and the form in which base learners read that."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from graphlearn.core import Array
from graphlearn.learners import Inputs
from graphlearn.networks.encoding._schema import FeatureBatch
from graphlearn.records import Column


@dataclass
class Belief(ABC):
    """What each record of a batch says of a target.

    Attributes
    ----------
    mean : (n, width)
        A point in the target's feature space.
    spread : (n,)
        Falls from 1, for a record that tells nothing, towards 0.
    evidence : (n,) of bool
        Whether the record holds anything that is related to the target.
    context : (n, inputs)
        Whatever else the network's base learners take.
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
    """A predictor that serves ``routes`` groups of records, which the blend weighs apart."""

    @property
    def routes(self) -> int: ...

    def route(self, batch: FeatureBatch) -> Array:
        """Each record's group, counted from 1, or 0 for none."""
