"""All that a new network has to implement."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from graphlearn.core import Array
from graphlearn.networks.beliefs._belief import Belief, Calibrated
from graphlearn.networks.beliefs._training_set import Estimate, TrainingSet
from graphlearn.networks.encoding import FeatureBatch, RelatedEvidence

# For each class that is served, a function from some rows of a batch to their belief about it.
Beliefs = dict[int, Callable[[Array], Belief]]


@dataclass
class Trials:
    """A sample of related records in several passes, each of which hides some of its cells.

    Attributes
    ----------
    shown : (passes, n, classes) of bool
    weight : (passes,)
    related : RelatedEvidence
        For each pass in turn, what the cells that it shows say of the n records.
    served : (classes,) of bool
        The classes of which related records tell: all but the groups and the time.
    """

    shown: Array
    weight: Array
    related: RelatedEvidence
    served: Array


class Model(ABC):
    """A network's parameters, over the features of a `Schema`."""

    # Whether a target's base learners take more than linear time, so that classes share a budget.
    has_costly_learners: ClassVar[bool] = False

    @abstractmethod
    def belief(self, batch: FeatureBatch, target: int) -> Belief:
        """The belief about a class that the batch does not show."""

    @abstractmethod
    def without(self, sample: FeatureBatch, rows: Array) -> "Model":
        """The model as it would be had it not seen the rows of a mask of its sample."""

    @abstractmethod
    def estimates(self, training: TrainingSet) -> list[Estimate]:
        """Fit the base learners that a decoder will blend into a target's outputs."""

    @abstractmethod
    def strengths(self, sample: FeatureBatch) -> Array:
        """The strength of each relation of the schema."""

    def beliefs(self, batch: FeatureBatch, whole: "Model", asked: Array) -> Beliefs:
        """`belief` for many classes from one pass over the batch, if the model can do that.

        Each function takes rows that lack its class, where the mask ``asked`` ``(n, classes)`` is
        set. The spreads are those of the ``whole`` model, of which this may be a fold's.
        """
        return {}

    def left_out(self, batch: FeatureBatch) -> Beliefs:
        """As `beliefs`, given the rest of each row, which may hold the class; with no context."""
        return {}

    @property
    def is_final(self) -> bool:
        """Whether its own order of candidates must stand, so that no other score is blended in."""
        return False

    @property
    def predictors(self) -> Mapping[int, Calibrated]:
        """By target, any predictor that ``fit`` learned and calibrated, in place of a stack."""
        return {}

    @property
    def trials(self) -> Trials | None:
        """For a model of related records, the hidden cells on which it must be validated."""
        return None

    def expectations(self, batch: FeatureBatch) -> Array:
        """The expected features of all missing classes at once, if the model has such."""
        raise NotImplementedError
