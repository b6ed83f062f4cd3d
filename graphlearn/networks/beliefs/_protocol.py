"""All that a new network has to implement."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar

from graphlearn.core import Array
from graphlearn.networks.beliefs._belief import Belief
from graphlearn.networks.beliefs._calibrated import Calibrated
from graphlearn.networks.beliefs._held_out import Estimate, TrainingSet
from graphlearn.networks.encoding._schema import FeatureBatch


class Model(ABC):
    """A network's parameters, over the features of a `Schema`."""

    has_expectations: ClassVar[bool] = False

    @abstractmethod
    def belief(self, batch: FeatureBatch, target: int) -> Belief:
        """The belief about a class that the batch does not show."""

    @abstractmethod
    def without(self, sample: FeatureBatch, rows: Array) -> "Model":
        """The model as it would be had it not seen the rows of a mask of its sample."""

    @abstractmethod
    def estimates(self, training: TrainingSet) -> list[Estimate]:
        """Fit the read-outs that a decoder will blend into a target's outputs."""

    @abstractmethod
    def strengths(self, sample: FeatureBatch) -> Array:
        """The strength of each relation of the schema."""

    def beliefs(self, batch: FeatureBatch) -> dict[int, Callable[[Array], Belief]]:
        """For the classes that can share the work, a function from some rows to their `belief`.

        It is what the rest of each record says, whether or not the record holds the class. It has
        no context, so it serves only the quick read-outs.
        """
        return {}

    @property
    def predictors(self) -> Mapping[int, Calibrated]:
        """By target, those that the fit learned from all the records, and that need no stack."""
        return {}

    def expects(self, target: int) -> bool:
        """Whether `expectations` holds all that the model knows of a class."""
        return True

    def expectations(self, batch: FeatureBatch) -> Array:
        """The expected features of all missing classes at once, if it ``has_expectations``."""
        raise NotImplementedError
