"""The protocol of a decoder, which owns all that differs between kinds of target."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.beliefs import Belief, Target
from graphlearn.networks.decoders._top_k import Ranking
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.records import Column, Fills, Table
from graphlearn.relations import ObjectClass

# From records without the target, their belief, and the whole records, to the audit's scores.
Misfit = Callable[[FeatureBatch, Belief, FeatureBatch], Array]
# From records without the target and their belief, to the fields of a `Guess`.
Guesser = Callable[[FeatureBatch, Belief], tuple[Array, Array]]


class Guess(NamedTuple):
    """What `predict` answers for some gaps, before any rounding or rule.

    Attributes
    ----------
    values : (n,) or (n, d)
        In the form that `Decoder.fills` takes.
    certainty : (n,), (n, 2) or (n, 0)
        Each one's `Decoder.confidence`; or a number's interval as floats, if one was asked for.
    """

    values: Array
    certainty: Array


@dataclass
class Decoder(ABC):
    """Answers about one class.

    A subclass is a dataclass whose fields start as None. Each is fitted by the first question
    that needs it, through ``target.network.cache.fill``, and is then saved with the model.
    """

    # Which of predict_proba, predict_interval, confidence and contributions the kind answers, and
    # "partial" if it can finish an object that a record holds in part.
    questions: ClassVar[tuple[str, ...]] = ()
    # How an evaluation judges the answers: a key of its table of contests.
    judged_by: ClassVar[str] = "ranks"
    # Whether the kind is a plain cell of a table, and not a structured object.
    is_scalar: ClassVar[bool] = False
    # Whether an answer is another record's object, which a fill copies only with care.
    copies: ClassVar[bool] = True

    @classmethod
    def suits(cls, source: ObjectClass) -> bool:
        """Whether a class of another kind could be declared as this one, which errors advise."""
        return False

    @abstractmethod
    def fit(self, target: Target) -> object:
        """What `predict` needs, fitted now if it has not been."""

    @abstractmethod
    def candidates(self, target: Target) -> Array:
        """The objects that are ranked by default, in the training type."""

    def levels(self, target: Target) -> Array | None:
        """What the columns of `predict_proba` stand for."""
        return None

    def predict(self, target: Target, table: Table) -> Array:
        """Each record's answer, in the training type."""
        return self.rank(target, table, None, 1).objects[:, 0]

    def predict_among(self, target: Target, table: Table, candidates: Column) -> Array:
        """The best of the user's candidates, in the shape that `predict` gives."""
        return self.rank(target, table, candidates, 1).objects[:, 0]

    @abstractmethod
    def rank(self, target: Target, table: Table, candidates: Column | None, k: int) -> Ranking:
        """The ``k`` best of the candidates, or of the default ones."""

    def predict_proba(self, target: Target, table: Table) -> Array:
        raise NotImplementedError

    def predict_interval(self, target: Target, table: Table, level: float) -> Array:
        raise NotImplementedError

    def confidence(self, target: Target, table: Table) -> Array:
        """The probability that `predict` is right; NaN for a record with no evidence."""
        return self.guess(target, table, None).certainty

    def quantities(self, target: Target) -> Callable[[FeatureBatch, Belief], Array]:
        """What ``contributions`` compares, ``(n, answers)``; a record's largest is its answer."""
        raise NotImplementedError

    @abstractmethod
    def misfit(self, target: Target) -> Misfit:
        """The function that audits the class, with all that it needs already fitted."""

    def unseen(self, target: Target, column: Column) -> Array:
        """A mask of the objects that an audit flags whatever their records hold."""
        return np.zeros(len(column), dtype=bool)

    def is_whole(self, truth: Column) -> Array:
        """A mask of the rows that hold enough of the target to be scored."""
        return truth.observed

    @abstractmethod
    def outcomes(self, target: Target, table: Table, truth: Column) -> Array:
        """What `score` needs of each record. Those of several partitions are joined."""

    def score(self, outcomes: Array) -> float:
        return float(outcomes.mean())

    def unfinished(self, target: Target, table: Table) -> Array:
        """A mask of the rows whose object is there in part, which `guess` completes."""
        return np.zeros(len(table), dtype=bool)

    def guesser(self, target: Target, level: float | None) -> Guesser:
        """The function that guesses from a belief, with all that it needs already fitted."""
        raise NotImplementedError

    def guess(self, target: Target, table: Table, level: float | None) -> Guess:
        """Each record's answer; for a number, with its interval at any ``level``."""
        return Guess(*target.ask(table, self.guesser(target, level)))

    def fills(self, target: Target, table: Table, rows: Array, values: Array) -> Fills:
        """For each column of the class, the rows to fill and valid values in its type."""
        return {target.source.columns[0]: (rows, target.typed(values))}

    def errors(self, target: Target, table: Table) -> Array:
        """For numbers and vectors, the standard deviation ``(n, d)`` of each fill's error."""
        raise NotImplementedError
