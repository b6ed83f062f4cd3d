"""The protocol of base learners: ``learner.fit(inputs, response, rng)`` gives a `Fit`.

That holds a `Predictor` for new records, and held-out answers for the training records, on which
blends and calibrations are fitted. The networks and the additive models both supply `Inputs`, so
one learner serves both.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from graphlearn.core import Array
from graphlearn.numerics import Loss, Squared
from graphlearn.records import Column


class Inputs(ABC):
    """Some records without their target. Each view is worked out when it is first read."""

    @property
    @abstractmethod
    def features(self) -> Array:
        """``(n, d)``: the classes' features, with each gap at its expectation."""

    @property
    def variances(self) -> Array | None:
        """``(n, d)``: the variance that a gap leaves in each feature, if the family knows it."""
        return None

    @property
    @abstractmethod
    def observed(self) -> Array:
        """``(n, classes)`` of bool."""

    @abstractmethod
    def column(self, index: int) -> Column:
        """One class's objects themselves. Only the ``observed`` ones may be read."""


@dataclass(frozen=True, eq=False)
class ColumnInputs(Inputs):
    """Inputs for a learner that reads the objects themselves.

    Attributes
    ----------
    columns : sequence or dict of Column
        By the index of their class.
    mask : (n, classes) of bool, or None
        The cells to show; by default all that the columns hold.
    covariates : (n, d) or None
        The `features`; by default there are none.
    """

    columns: Sequence[Column] | Mapping[int, Column]
    mask: Array | None = None
    covariates: Array | None = None

    @property
    def features(self) -> Array:
        rows = len(self.columns[0] if self.mask is None else self.mask)
        return np.zeros((rows, 0)) if self.covariates is None else self.covariates

    @property
    def observed(self) -> Array:
        if self.mask is not None:
            return self.mask
        return np.column_stack([self.columns[c].observed for c in range(len(self.columns))])

    def column(self, index: int) -> Column:
        return self.columns[index]


Given = TypeVar("Given", contravariant=True)


class Predictor(ABC, Generic[Given]):
    """A fitted function of the inputs. Subclasses are dataclasses, which model files hold."""

    @abstractmethod
    def __call__(self, inputs: Given) -> Array:
        """``(n, outputs)``."""


@dataclass(frozen=True)
class Response:
    """What a learner is to add to the scores so far, for each training record.

    Attributes
    ----------
    target : (n, outputs)
    weight : (n,)
        About 1 on average.
    groups : (n,) of int
        The records of one group are held out together.
    loss : Loss
    scores : (n, outputs) or 0
        The scores so far, as an offset.
    validation : (n,) of bool, or None
        The validation rows, in whole groups. A learner judges its settings on them, and only they
        are asked for held-out answers. By default it chooses its own, and answers for any row.
    """

    target: Array
    weight: Array
    groups: Array
    loss: Loss = field(default_factory=Squared)
    scores: Array | float = 0.0
    validation: Array | None = None

    def scores_of(self, rows: Array | slice) -> Array:
        """``(rows, outputs)``."""
        return np.array(np.broadcast_to(self.scores, self.target.shape)[rows])


@dataclass(frozen=True)
class Fit:
    """A ``predictor``, and what it would answer had it not seen a record's group.

    ``held_out(inputs, rows)`` answers for inputs that show all or part of the training records at
    the positions ``rows``.
    """

    predictor: Predictor[Inputs]
    held_out: Callable[[Inputs, Array], Array]


class Learner(ABC):
    """A base learner with its settings. It keeps nothing from a fit."""

    @abstractmethod
    def fit(self, inputs: Inputs, response: Response, rng: np.random.Generator) -> Fit | None:
        """None if these records give it nothing to learn."""
