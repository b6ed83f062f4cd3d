"""What records say of a target, and the read-outs that turn that into its outputs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.encoding._schema import FeatureBatch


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
        Whatever else the network's read-outs take.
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


class Readout(ABC):
    """One fitted way to predict a target's outputs. Subclasses are dataclasses, and are saved.

    A read-out that serves only some records names ``routes`` groups of them, and each group gets
    its own weights in the blend.
    """

    @abstractmethod
    def __call__(self, batch: FeatureBatch, belief: Belief) -> Array:
        """The outputs, ``(n, outputs)``."""

    @property
    def routes(self) -> int:
        return 0

    def route(self, batch: FeatureBatch) -> Array:
        """Each record's group, counted from 1, or 0 for none."""
        return np.zeros(len(batch), dtype=int)
