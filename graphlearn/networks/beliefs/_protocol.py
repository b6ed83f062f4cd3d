"""What a network must supply: a belief about a target, and ways to read values from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.encoding._schema import Batch

if TYPE_CHECKING:
    from graphlearn.networks.beliefs._held_out import Lesson


@dataclass
class Belief(ABC):
    """What each record of a batch says of a target.

    ``mean`` lies in the target's feature space. ``spread`` falls from 1, for knowing nothing,
    towards 0. ``context`` is whatever else the network's read-outs take.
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


Expert = Callable[[Batch, Belief], Array]


@dataclass
class Opinion:
    """A way to predict a target's outputs, its answers on the trials, and its usual weight."""

    expert: Expert
    on_trials: Array
    weight: float


def one_route(batch: Batch) -> Array:
    return np.zeros(len(batch), dtype=int)


@dataclass
class Readout:
    """Opinions to blend. ``route`` sends records to one of ``routes`` special blends, or to 0."""

    opinions: list[Opinion]
    route: Callable[[Batch], Array] = one_route
    routes: int = 0
    # If set, the first opinion's order of the levels is final, and only its scale is fitted.
    as_it_stands: bool = False


class Model(ABC):
    """A network's parameters, over the features of a `Schema`."""

    @abstractmethod
    def belief(self, batch: Batch, target: int) -> Belief:
        """The belief about a class that the batch does not show."""

    @abstractmethod
    def without(self, sample: Batch, rows: Array) -> "Model":
        """The model as it would be had it not seen the rows of a mask of its sample."""

    @abstractmethod
    def readout(self, lesson: "Lesson") -> Readout:
        """Fit the ways of predicting a label, number or vector from a belief."""

    @abstractmethod
    def strengths(self) -> Array:
        """The strength of each relation of the schema."""

    def expectations(self, batch: Batch) -> Array | None:
        """The expected features of all missing classes at once, if the model has them."""
        return None
